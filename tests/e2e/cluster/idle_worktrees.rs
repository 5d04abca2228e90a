//! A session that has waited long for a person gets back the files that no checkpoint has.

use std::path::Path;

use serde_json::json;

use super::{assert_merged_once, merged_file, until_request};
use crate::harness::Phase::Coding;
use crate::harness::model::Reply;
use crate::harness::{Postgres, Servers, TestEnv, assert_mentions, assert_omits};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_on_postgresql_rebuilds_a_released_worktree_with_its_scratch_files() {
    let postgres = Postgres::start();
    let mut env = TestEnv::short_pipeline();
    env.set_env("WORKTRAIN_DATABASE_URL", &postgres.url());
    let issue = queue_session_that_asks(&mut env);
    env.start();
    env.until_waiting_for("person");
    assert_resumes_after_release(&env, issue);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_rebuilds_a_released_worktree_with_its_scratch_files() {
    let servers = Servers::start();
    let mut env = servers.env();
    let issue = queue_session_that_asks(&mut env);
    env.start();
    let mut worker = env.start_worker("only", &[]);
    env.until_waiting_for("person");
    // A worker cleans up when it starts, and then only once a minute.
    worker.restart();
    assert_resumes_after_release(&env, issue);
}

fn queue_session_that_asks(env: &mut TestEnv) -> u64 {
    env.config = json!({ "idleWorktreeMinutes": 0 });
    env.origin.push_file("main", ".gitignore", "ignored\n");
    env.trigger["setup"] = json!(["echo installed > tool"]);
    env.script_first(
        Coding,
        [
            Reply::bash("echo one > draft.txt; echo two > ignored; echo three > $TMPDIR/note; pwd"),
            Reply::ask("In which language?"),
            Reply::bash("cat draft.txt ignored $TMPDIR/note tool"),
        ],
    );
    env.queue_issue()
}

#[track_caller]
fn assert_resumes_after_release(env: &TestEnv, issue: u64) {
    let output = env.turns(Coding)[1].last_result().unwrap();
    let worktree = output.lines().find(|line| line.starts_with('/')).unwrap();
    env.until("the release", || !Path::new(worktree).exists());
    env.on_the_run("tell", &["In English."]).success();

    let resumed = until_request(env, "the session to resume", Coding, 3);
    let files = resumed.last_result().unwrap();
    assert_mentions(&files, &["one\ntwo\nthree\ninstalled"]);
    assert_omits(&resumed.text(), &["another machine"]);
    assert_merged_once(env, issue);
    assert_eq!(merged_file(env, "draft.txt"), "one");
    assert_eq!(env.origin.file("main", "ignored"), None);
    assert_eq!(env.origin.file("main", "tool"), None);
}
