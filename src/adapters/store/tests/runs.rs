use super::*;

#[tokio::test]
async fn a_claim_is_taken_over_only_from_its_holder() {
    let (_database, store) = new_store().await;
    let (first, second, third) = (new_run(1), new_run(1), new_run(1));
    let takeover = claim(Some(first.id()));
    assert!(store.create_run(&first, Some(&claim(None))).await.unwrap());
    assert!(store.create_run(&second, Some(&takeover)).await.unwrap());
    assert!(!store.create_run(&third, Some(&takeover)).await.unwrap());
    assert_eq!(
        store.claim_holder("acme/app", "1").await.unwrap(),
        Some(second.summary())
    );
}

#[tokio::test]
async fn runs_and_sessions_are_found_by_their_names() {
    let (_database, store) = new_store().await;
    stored_run(&store, 12).await;
    let run = stored_run(&store, 12).await;
    let id = run.id().as_str();
    for name in ["12", "#12", id, &id[..9]] {
        assert_eq!(store.runs_named(name).await.unwrap(), [run.summary()]);
    }
    for name in ["", "%", "#13"] {
        assert!(store.runs_named(name).await.unwrap().is_empty());
    }
    let first = stored_session(&store, &run, 1).await.session;
    stored_session(&store, &run, 10).await;
    assert_eq!(store.sessions_named(id).await.unwrap().len(), 2);
    assert_eq!(store.sessions_named(first.as_str()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn an_outbox_number_is_never_used_again() {
    let (_database, store) = new_store().await;
    let run = stored_run(&store, 1).await;
    let mut last_read = 0;
    for _ in 0..2 {
        let messages = [notice_of(&run)];
        store.save_run(&run, &[], &messages).await.unwrap();
        let (number, message) = store.outbox_after(last_read).await.unwrap().remove(0);
        assert_eq!(message, messages[0]);
        assert_eq!(store.outbox_after(number).await.unwrap(), []);
        store.remove_from_outbox(number).await.unwrap();
        last_read = number;
    }
    assert_eq!(store.outbox_after(0).await.unwrap(), []);
}

#[tokio::test]
async fn a_step_is_not_stored_without_its_messages() {
    let (_database, store) = new_store().await;
    execute_sql(&store, "DROP TABLE outbox").await;
    let run = new_run(1);
    let saved = store.save_run(&run, &[], &[notice_of(&run)]).await;
    assert!(saved.is_err());
    assert!(store.run(run.id()).await.unwrap().is_none());
}

#[tokio::test]
async fn a_record_that_does_not_decode_stops_all_writes() {
    let (_database, store) = new_store().await;
    let run = stored_run(&store, 1).await;
    execute_sql(&store, "UPDATE run_records SET record = '{'").await;
    let error = store.run(run.id()).await.err().unwrap();
    assert_eq!(store.failure().await.0, error.0);
    assert_eq!(
        store.set_value("key", "value").await.unwrap_err().0,
        error.0
    );
}

#[tokio::test]
async fn a_limit_keeps_the_newest_runs() {
    let (_database, store) = new_store().await;
    stored_run(&store, 1).await;
    let newest = stored_run(&store, 2).await;
    let runs = store.newest_runs(1).await.unwrap();
    assert_eq!(runs.len(), 1);
    assert_eq!(&runs[0].id, newest.id());
}

#[tokio::test]
async fn pages_of_runs_hold_each_run_once_even_if_they_began_together() {
    let (_database, store) = new_store().await;
    for number in [10, 2, 2, 3, 4] {
        stored_run(&store, number).await;
    }
    execute_sql(&store, "UPDATE runs SET created_at = 0").await;
    execute_sql(
        &store,
        "UPDATE runs SET issue = NULL WHERE issue IN ('3', '4')",
    )
    .await;
    let mut paged = store.newest_runs(1).await.unwrap();
    for _ in 0..5 {
        let last = paged.last().unwrap().id.as_str();
        paged.extend(store.runs_after(last, 1).await.unwrap());
    }
    assert_eq!(paged, store.newest_runs(9).await.unwrap());
    assert_eq!(paged[0].issue, Some(10.into()));
}

#[tokio::test]
async fn an_escalation_lists_only_the_newest_run_of_its_issue() {
    let (_database, store) = new_store().await;
    stored_run(&store, 1).await;
    let later = stored_run(&store, 1).await;
    stored_run(&store, 2).await;
    execute_sql(
        &store,
        "UPDATE runs SET closed = 1, ended_at = 1,
             outcome = CASE WHEN created_at = (SELECT MIN(created_at) FROM runs)
                 THEN 'escalated' ELSE 'merged' END",
    )
    .await;
    let runs = store
        .open_and_inbox_runs(Timestamp::UNIX_EPOCH)
        .await
        .unwrap();
    assert_eq!(runs, [later.summary()]);
    assert_eq!(store.open_and_inbox_runs(Utc::now()).await.unwrap(), []);
}

#[tokio::test]
async fn failed_runs_are_one_triggers_recent_escalations_and_cancellations() {
    let (_database, store) = new_store().await;
    let mut summaries = Vec::new();
    for number in 1..=4 {
        summaries.push(stored_run(&store, number).await.summary());
    }
    execute_sql(
        &store,
        "UPDATE runs SET ended_at = CAST(issue AS BIGINT),
             outcome = CASE issue WHEN '3' THEN 'cancelled' WHEN '4' THEN 'merged'
                 ELSE 'escalated' END",
    )
    .await;
    let since = Timestamp::from_timestamp_nanos(2);
    let runs = store.failed_runs("queue", since).await.unwrap();
    assert_eq!(runs, summaries[1..3]);
    assert_eq!(store.failed_runs("other", since).await.unwrap(), []);
}

#[tokio::test]
async fn any_text_is_kept_and_a_key_may_be_long() {
    let (_database, store) = new_store().await;
    let (run, text) = (new_run(1), "a\0b\u{10FFFF}0");
    store.save_run(&run, &[text.into()], &[]).await.unwrap();
    assert_eq!(store.journal(run.id()).await.unwrap()[0].1, text);

    let long: String = (0..1000).map(|_| RunId::random().to_string()).collect();
    let keys = [format!("{long}\0a"), format!("{long}\0b")];
    for key in &keys {
        store.set_value(key, key).await.unwrap();
    }
    for key in &keys {
        assert_eq!(store.get_value(key).await.unwrap().as_ref(), Some(key));
    }
}

#[tokio::test]
async fn the_streamed_list_is_newest_first_and_stops_at_its_visitors_error() {
    let (_database, store) = new_store().await;
    for number in 1..=3 {
        stored_run(&store, number).await;
    }
    let mut issues = Vec::new();
    let visited = store.for_each_run(usize::MAX, |run| -> anyhow::Result<()> {
        issues.push(run.issue.unwrap().get().to_owned());
        anyhow::ensure!(issues.len() < 2, "enough");
        Ok(())
    });
    assert_eq!(visited.await.unwrap_err().to_string(), "enough");
    assert_eq!(issues, ["3", "2"]);
}

#[tokio::test]
async fn the_streamed_list_has_every_run_once_across_its_pages() {
    let (_database, store) = new_store().await;
    let spent = charge(&store, 100).await;
    store
        .reserve(&spent, &spend_limits(500, 500))
        .await
        .unwrap()
        .unwrap();
    let now = Utc::now();
    for number in 0..260 {
        let task = Task::new(
            "Fix it",
            "",
            Origin::Issue {
                key: (number % 7).into(),
            },
        );
        let run = Run::new("queue", "acme/app", Job::Pipeline, task, now);
        assert!(store.create_run(&run, None).await.unwrap());
    }
    for limit in [0, 250, 255, usize::MAX] {
        let mut listed = Vec::new();
        let visited = store.for_each_run(limit, |run| -> anyhow::Result<()> {
            listed.push((run.id.to_owned(), run.spend));
            Ok(())
        });
        visited.await.unwrap();
        let newest = store.newest_runs(limit).await.unwrap();
        let expected = newest.iter().map(|run| (run.id.to_string(), run.spend));
        assert_eq!(listed, Vec::from_iter(expected));
    }
}
