use futures::FutureExt;
use worktrain_actors::domain::Exceeded;
use worktrain_actors::ports::WriteError;

use super::*;

#[tokio::test]
async fn racing_openers_all_open_and_one_wins_the_claim() {
    let database = Database::new().await;
    let race = || async {
        let store = database.open().await;
        store
            .create_run(&new_run(1), Some(&claim(None)))
            .await
            .unwrap()
    };
    let results = join_all((0..8).map(|_| race())).await;
    assert_eq!(results.into_iter().filter(|won| *won).count(), 1);
    let store = SqlStore::open_existing_at(&database.location)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(store.count_runs().await.unwrap(), 1);
}

#[tokio::test]
async fn racing_reservations_stop_at_the_spend_limits() {
    let (_database, store) = new_store().await;
    let (first, second) = (charge(&store, 100).await, charge(&store, 100).await);
    let spend_limits = spend_limits(300, 350);
    let results = join_all((0..8).map(|_| store.reserve(&first, &spend_limits))).await;
    assert_eq!(
        results
            .iter()
            .filter(|result| matches!(result, Ok(Ok(()))))
            .count(),
        3
    );
    let result = store.reserve(&second, &spend_limits).await.unwrap();
    assert!(matches!(result, Err(Exceeded::Day(_))));
    assert_eq!(store.spent_on(first.day).await.unwrap(), tokens(300));
}

#[tokio::test]
async fn concurrent_connections_lose_no_charge_and_stop_at_the_daily_limit() {
    let (database, store) = new_store().await;
    let limits = spend_limits(10_000, 1_000);
    let mut clients = Vec::new();
    for _ in 0..4 {
        let client = database.open().await;
        clients.push((client, charge(&store, 100).await));
    }
    let reservations = clients.iter().cycle().take(20).map(|(client, charge)| {
        let reservation = client.reserve(charge, &limits);
        async move { reservation.await.unwrap().ok().map(|()| (client, charge)) }
    });
    let granted: Vec<_> = join_all(reservations).await.into_iter().flatten().collect();
    assert_eq!(granted.len(), 10);
    let day = NaiveDate::default();
    assert_eq!(store.spent_on(day).await.unwrap(), tokens(1_000));

    let entry = Entry::OutputLimitReached;
    let settlements = granted
        .into_iter()
        .map(|(client, charge)| client.settle(charge, tokens(30), &entry));
    assert!(join_all(settlements).await.iter().all(Result::is_ok));
    assert_eq!(store.spent_on(day).await.unwrap(), tokens(300));
}

#[tokio::test]
async fn a_dropped_write_leaves_nothing_and_frees_the_writer() {
    let (_database, store) = new_store().await;
    let mut writer = store.writer().await.unwrap();
    let mut tx = writer.begin().await.unwrap();
    tx.execute(query("INSERT INTO memos VALUES ('dropped', '')"))
        .await
        .unwrap();
    drop(tx);
    drop(writer);
    store.set_value("kept", "yes").await.unwrap();
    assert_eq!(store.get_value("dropped").await.unwrap(), None);
    assert_eq!(store.get_value("kept").await.unwrap().unwrap(), "yes");
}

async fn clients(database: &Database) -> Vec<SqlStore> {
    join_all((0..4).map(|_| database.open())).await
}

#[tokio::test]
async fn of_racing_takeovers_of_a_claim_one_wins() {
    let (database, store) = new_store().await;
    let first = new_run(1);
    assert!(store.create_run(&first, Some(&claim(None))).await.unwrap());
    let (clients, takeover) = (clients(&database).await, &claim(Some(first.id())));
    let races = clients.iter().map(|client| async move {
        let run = new_run(1);
        client.create_run(&run, Some(takeover)).await.unwrap()
    });
    let results = join_all(races).await;
    assert_eq!(results.into_iter().filter(|won| *won).count(), 1);
    assert_eq!(store.count_runs().await.unwrap(), 2);
}

#[tokio::test]
async fn a_new_attempt_reads_every_entry_that_racing_writers_were_granted() {
    let (database, store) = new_store().await;
    let (attempt, entry) = (charge(&store, 0).await.attempt, Entry::OutputLimitReached);
    let clients = clients(&database).await;
    let (attempt, entry) = (&attempt, &entry);
    let writers = join_all(clients.iter().map(|client| async move {
        let mut granted = 0_usize;
        loop {
            match client.append(attempt, entry).await {
                Ok(()) => granted += 1,
                Err(WriteError::StaleAttempt) => return granted,
                Err(WriteError::Store(error)) => panic!("{error}"),
            }
            // SQLite's lock is not fair, so the new attempt needs a gap.
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }));
    let take_over = async {
        until(async || store.entries(&attempt.session).await.unwrap().len() > 8).await;
        store.start_attempt(&attempt.session, None).await.unwrap().1
    };
    let (granted, log) = tokio::join!(writers, take_over);
    assert_eq!(granted.iter().sum::<usize>(), log.entries.len());
}

#[tokio::test]
async fn a_reader_of_the_outbox_skips_no_message_of_racing_writers() {
    let (database, store) = new_store().await;
    let clients = clients(&database).await;
    let writers = join_all(clients.iter().map(|client| async move {
        let run = new_run(1);
        for _ in 0..5 {
            let messages = [notice_of(&run), notice_of(&run)];
            client.save_run(&run, &[], &messages).await.unwrap();
        }
    }));
    let read = std::cell::Cell::new((0_u64, 0_usize));
    let reader = until(async || {
        let (last, count) = read.get();
        let messages = store.outbox_after(last).await.unwrap();
        let last = messages.last().map_or(last, |(number, _)| *number);
        read.set((last, count + messages.len()));
        read.get().1 == 40
    });
    tokio::join!(writers, reader);
}

#[tokio::test]
async fn a_refused_or_stale_write_does_not_affect_those_that_are_committed_with_it() {
    let (_database, store) = new_store().await;
    let (small, large) = (charge(&store, 100).await, charge(&store, 1000).await);
    let stale = charge(&store, 10).await;
    let session = &stale.attempt.session;
    store.start_attempt(session, None).await.unwrap();
    let (limits, entry) = (spend_limits(500, 5000), Entry::OutputLimitReached);

    let (appended, refused, fenced, reserved) = tokio::join!(
        store.append(&small.attempt, &entry),
        store.reserve(&large, &limits),
        store.reserve(&stale, &limits),
        store.reserve(&small, &limits),
    );

    appended.unwrap();
    assert!(matches!(refused, Ok(Err(Exceeded::Run(_)))), "{refused:?}");
    assert!(
        matches!(fenced, Err(WriteError::StaleAttempt)),
        "{fenced:?}"
    );
    reserved.unwrap().unwrap();
    assert_eq!(store.entry_count(&small.run).await.unwrap(), 1);
    assert_eq!(store.spent_on(small.day).await.unwrap(), tokens(100));
}

#[tokio::test]
async fn a_cancelled_write_does_not_hold_up_the_next() {
    let (_database, store) = new_store().await;
    let (cancelled, kept) = (charge(&store, 100).await, charge(&store, 10).await);
    let limits = spend_limits(500, 500);
    assert!(store.reserve(&cancelled, &limits).now_or_never().is_none());
    store.reserve(&kept, &limits).await.unwrap().unwrap();
    assert_eq!(store.spent_on(kept.day).await.unwrap(), tokens(10));
}

#[tokio::test]
async fn more_writes_than_one_group_holds_are_all_committed() {
    let (_database, store) = new_store().await;
    let (charge, entry) = (charge(&store, 0).await, Entry::OutputLimitReached);
    let appended = join_all((0..40).map(|_| store.append(&charge.attempt, &entry))).await;
    assert!(appended.iter().all(Result::is_ok), "{appended:?}");
    assert_eq!(store.entry_count(&charge.run).await.unwrap(), 40);
}
