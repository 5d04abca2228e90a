//! PostgreSQL without Temporal: a standby, and moving a home's store.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    assert_merged_once, merged_file, results_by_request, tool_results, transcript, until,
    until_request,
};
use crate::harness::Phase::{Classify, Coding, Fix, Review};
use crate::harness::github::Ci;
use crate::harness::model::Reply;
use crate::harness::{GREETING, Postgres, Scripted, TestEnv};

const DATABASE_URL: &str = "WORKTRAIN_DATABASE_URL";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_with_an_empty_home_takes_over_an_unpushed_commit_and_a_sessions_edits() {
    let postgres = Postgres::start();
    let mut env = TestEnv::short_pipeline();
    env.set_env(DATABASE_URL, &postgres.url());
    // The coding session's commit fails this check, so it is not pushed.
    env.trigger["checks"] = json!(["test ! -f greeting.txt || test -f tally.txt"]);
    env.script_first(
        Fix,
        [
            Reply::bash("echo one >> tally.txt"),
            Reply::hang(),
            Reply::bash("echo two >> tally.txt"),
            Fix.finish(),
        ],
    );
    let mut first = env.start_other_daemon("first-daemon");
    let issue = env.queue_issue();
    let cut_off = until_request(&env, "the first daemon to begin a fix", Fix, 1);

    env.spawn(&[]);
    until(&env, "the second daemon to say it is a standby", || {
        env.log().to_lowercase().contains("standby")
    });
    env.after_polls(5);
    let requests = results_by_request(&env, Fix);
    assert_eq!(requests, [0, 1], "the standby did not wait");
    assert_eq!(env.origin.branches(), ["main"]);

    first.destroy();

    let resumed = until_request(&env, "the standby to resume the fix", Fix, 2);
    assert_eq!(tool_results(&resumed), tool_results(&cut_off));
    assert_merged_once(&env, issue);
    assert_eq!(results_by_request(&env, Fix), [0, 1, 1, 2]);
    assert_eq!(env.phases(), [Classify, Coding, Fix, Review]);
    assert_eq!(merged_file(&env, GREETING), "hello");
    assert_eq!(merged_file(&env, "tally.txt"), "one\ntwo");
    env.until_healthy();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copied_store_has_the_same_history_and_its_waiting_run_goes_on() {
    let postgres = Postgres::start();
    let mut env = TestEnv::short_pipeline();
    env.github.set_ci(|_| Ci::Pending);
    let issue = env.queue_issue();
    env.start();
    env.until_waiting_for("ci");
    env.until_quiet();
    env.stop();
    let (before, model_calls) = (history(&env), env.model.turns().len());

    env.set_env(DATABASE_URL, &postgres.url());
    assert!(env.runs().is_empty(), "the new database has runs");
    env.cli(&["store", "copy"]).success();

    assert_eq!(history(&env), before);
    env.github.set_ci(|_| Ci::Passed);
    env.start();
    assert_merged_once(&env, issue);
    assert_eq!(env.model.turns().len(), model_calls);
    env.stop();

    // A second copy must not put the older state back.
    env.cli(&["store", "copy"]).failure();
    assert_eq!(env.only_run()["outcome"]["kind"], "merged");
    env.unset_env(DATABASE_URL);
    assert_eq!(history(&env), before, "the home's own store has changed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_answers_after_a_sighup_during_an_outage() {
    let mut postgres = Postgres::start();
    let mut env = TestEnv::short_pipeline();
    env.set_env(DATABASE_URL, &postgres.url());
    env.start();
    postgres.restart(|| {
        env.signal(Signal::HUP);
        // The daemon may take the first request before the signal.
        for _ in 0..2 {
            assert!(env.status()["storeOutage"].is_string());
        }
    });
    assert_merged_once(&env, env.queue_issue());
}

/// What the commands show of the only run.
#[track_caller]
fn history(env: &TestEnv) -> (Value, Value, String) {
    let shown = env.on_the_run("show", &["--json"]).json();
    (env.only_run(), shown, transcript(env))
}
