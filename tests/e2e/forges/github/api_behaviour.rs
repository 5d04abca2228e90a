//! GitHub's API behaviour and faults.

use std::collections::BTreeSet;
use std::env;
use std::process::Command;
use std::time::Duration;

use chrono::Utc;
use serde_json::json;

use crate::harness::github::{APP, Fault, Response, Rules};
use crate::harness::model::Reply;
use crate::harness::{BODY, Phase, QUEUED, Scripted, TITLE, TestEnv, assert_mentions};

#[test]
fn an_idle_poll_costs_no_quota() {
    let mut env = TestEnv::short_route();
    env.github.outsider().open_issue(TITLE, BODY, &[QUEUED]);
    env.start();
    env.after_polls(3);
    let before = env.github.log().len();
    env.after_polls(3);

    for exchange in &env.github.log()[before..] {
        assert_eq!(exchange.status, Some(304), "{exchange:#?}");
    }
}

#[test]
fn a_second_merge_pays_for_no_empty_list() {
    let mut env = TestEnv::short_pipeline();
    env.script(Phase::Coding, |turn| {
        Phase::Coding.run_then_finish(turn, "echo hello >> greeting.txt")
    });
    env.start();
    env.assert_merged_once(env.queue_issue());
    let before = env.github.log().len();
    let issue = env.queue("Say goodbye", BODY);
    env.until_ended(2);

    let pull = env.github.pulls()[1].number;
    let log = env.github.log();
    for path in [
        format!("/issues/{issue}/dependencies/blocked_by"),
        format!("/issues/{pull}/comments"),
        format!("/pulls/{pull}/comments"),
        format!("/pulls/{pull}/reviews"),
        "/statuses".to_owned(),
    ] {
        let reads = log[before..]
            .iter()
            .filter(|it| it.request.is("GET", &path));
        let statuses: BTreeSet<_> = reads.map(|it| it.status).collect();
        assert_eq!(statuses, BTreeSet::from([Some(304)]), "{path}");
    }
}

#[test]
fn a_new_issue_costs_only_the_last_page_of_the_list() {
    let env = env_after_polling_outsiders_issues(250);
    let before = env.github.log().len();
    env.github.outsider().open_issue(TITLE, BODY, &[]);
    env.after_polls(2);

    let log = env.github.log();
    let charged: Vec<_> = log[before..]
        .iter()
        .filter(|exchange| exchange.request.is("GET", "/issues") && exchange.status == Some(200))
        .map(|exchange| exchange.request.parameter("page"))
        .collect();
    assert_eq!(charged, [Some("3")]);
}

#[test]
fn an_issue_is_found_though_it_leaves_the_full_page_before_it_unchanged() {
    let env = env_after_polling_outsiders_issues(100);
    let issue = env.queue_issue();
    env.assert_merged_once(issue);
}

fn env_after_polling_outsiders_issues(count: usize) -> TestEnv {
    let mut env = TestEnv::short_route();
    let outsider = env.github.outsider();
    env.trigger["workOnAll"] = json!(true);
    for _ in 0..count {
        outsider.open_issue(TITLE, BODY, &[]);
    }
    env.start();
    env.after_polls(2);
    env
}

#[test]
fn the_primary_rate_limit_pauses_all_requests() {
    assert_requests_pause_after(|| {
        Response::error(403, "API rate limit exceeded")
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", Utc::now().timestamp() + 4)
    });
}

#[test]
fn the_secondary_rate_limit_pauses_all_requests() {
    assert_requests_pause_after(|| {
        Response::error(403, "A secondary rate limit").header("retry-after", 2)
    });
}

/// Refuses the first pull request with `limit`, which asks for at least two seconds.
fn assert_requests_pause_after(limit: fn() -> Response) {
    let mut env = TestEnv::short_route();
    let mut unused = Some(limit);
    env.github.intercept(move |request| {
        let limit = unused.take_if(|_| request.is("POST", "/pulls"))?;
        Some(Fault::Refuse(limit()))
    });
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);

    let log = env.github.log();
    let refused = log
        .iter()
        .position(|exchange| exchange.request.is("POST", "/pulls"))
        .unwrap();
    let (last, next) = (&log[refused].request, &log[refused + 1].request);
    assert!(
        next.received - last.received >= Duration::from_secs(2),
        "{next:#?}"
    );
}

#[test]
fn an_apps_token_that_expires_during_a_run_is_renewed() {
    let mut env = TestEnv::short_route();
    let key = env.root().join("app.pem");
    let made = Command::new("openssl")
        .args(["genrsa", "-out", key.to_str().unwrap(), "2048"])
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap())
        .output()
        .expect("this test needs openssl");
    assert!(made.status.success(), "{made:?}");
    env.unset_env("GITHUB_TOKEN");
    let source = &mut env.trigger["source"];
    source.as_object_mut().unwrap().shift_remove("token");
    source["app"] = json!({ "id": 1, "installationId": 2, "privateKeyPath": key });
    let github = env.github.clone();
    env.script(Phase::Review, move |_| {
        github.revoke_tokens(APP);
        Phase::Review.finish()
    });
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);

    assert_eq!(env.github.merges()[0].by, APP);
    let mut token_requests = env.github.log();
    token_requests.retain(|exchange| exchange.request.is("POST", "/access_tokens"));
    assert_eq!(token_requests.len(), 2);
}

#[test]
fn a_repository_renamed_during_a_run_keeps_its_one_run() {
    let mut env = TestEnv::short_route();
    env.script_first(Phase::Coding, [Reply::hang()]);
    let issue = env.queue_issue();
    env.start();
    env.until_begun(Phase::Coding);
    env.github.rename("acme/renamed");
    env.restart();
    env.assert_merged_once(issue);
}

#[test]
fn an_issue_with_neither_body_nor_author_runs() {
    let mut env = TestEnv::short_route();
    let issue = env.github.outsider().open_issue(TITLE, "", &[]);
    env.github.maintainer().label(issue, QUEUED);
    env.github.outsider().delete_account();
    env.start();
    env.assert_merged_once(issue);
}

#[test]
fn denied_labels_and_comments_neither_stop_the_run_nor_start_it_again() {
    let mut env = TestEnv::short_route();
    env.github.intercept(|request| {
        let is_label_or_comment = ["/labels", "/comments"]
            .iter()
            .any(|part| request.path.contains(part));
        (request.is_write() && is_label_or_comment).then(|| denial("issues=write"))
    });
    env.queue_issue();
    env.start();
    assert_eq!(env.until_ended(1)[0]["outcome"]["kind"], "merged");
    env.until_quiet();
    let turns = env.model.turns().len();

    env.restart();
    env.until_quiet();
    assert_eq!(env.runs().len(), 1);
    assert_eq!(env.model.turns().len(), turns);
    assert_mentions(&env.log(), &["issues=write"]);
}

#[test]
fn a_missing_permission_is_named_once_and_not_tried_again() {
    let mut env = TestEnv::short_route();
    env.github.intercept(|request| {
        request
            .is("POST", "/pulls")
            .then(|| denial("pull_requests=write"))
    });
    let issue = env.queue_issue();
    env.start();

    assert_mentions(&env.escalation_reason(issue), &["pull_requests=write"]);
    assert_eq!(env.github.writes_to("POST", "/pulls"), 1);
}

fn denial(permission: &str) -> Fault {
    let response = Response::error(403, "Resource not accessible by integration");
    Fault::Refuse(response.header("x-accepted-github-permissions", permission))
}

#[test]
fn a_branch_that_requires_a_review_merges_only_after_a_writers_approval() {
    let mut env = TestEnv::short_route();
    env.github.set_rules(Rules {
        required_approvals: 1,
        ..Rules::default()
    });
    let issue = env.queue_issue();
    env.start();
    env.until_waiting_for("person");
    let pull = env.github.only_pull().number;
    env.github.outsider().approve(pull);
    env.until_quiet();
    assert_eq!(env.github.writes_to("PUT", "/merge"), 0);

    env.github.maintainer().approve(pull);
    env.assert_merged_once(issue);
}

#[test]
fn a_pull_request_in_the_merge_queue_is_not_yet_merged() {
    let (env, issue) = in_the_merge_queue();
    assert!(env.only_run()["outcome"].is_null());

    env.github.drain_merge_queue();
    env.assert_merged_once(issue);
}

#[test]
fn a_cancel_takes_the_pull_request_out_of_the_merge_queue() {
    let (env, issue) = in_the_merge_queue();
    env.on_the_run("cancel", &[]).success();
    env.until_released(issue);

    env.github.drain_merge_queue();
    assert!(env.github.merges().is_empty());
}

fn in_the_merge_queue() -> (TestEnv, u64) {
    let mut env = TestEnv::short_route();
    env.github.set_rules(Rules {
        merge_queue: true,
        ..Rules::default()
    });
    let issue = env.queue_issue();
    env.start();
    env.until("the merge queue to take it", || {
        env.github.pulls().iter().any(|pull| pull.in_merge_queue)
    });
    env.until_quiet();
    (env, issue)
}
