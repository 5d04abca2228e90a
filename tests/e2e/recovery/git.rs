//! Unusual git setups and git failures. No work is lost, and no branch or worktree is leaked.

use std::fs;
use std::sync::Once;

use serde_json::json;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::STORE;
use crate::harness::client::block_on;
use crate::harness::model::{Latch, Reply};
use crate::harness::{GREETING, Git, Phase, Scripted, TestEnv, snapshot};

#[test]
fn the_remotes_default_branch_is_the_base_whatever_its_name() {
    let mut env = TestEnv::with_default_branch("trunk");
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);
    assert_eq!(env.origin.file("trunk", GREETING).unwrap(), "hello");
    until_no_worktree(&env);
}

#[test]
fn a_checkouts_unpushed_work_hooks_and_locks_are_left_alone_and_left_out() {
    let mut env = TestEnv::short_route();
    env.checkout.run(&["switch", "--create", "mine"]);
    env.write("app/unpushed.txt", "Committed\n");
    env.checkout.run(&["add", "."]);
    env.checkout.run(&["commit", "-m", "Keep this to myself"]);
    env.write("app/staged.txt", "Staged\n");
    env.checkout.run(&["add", "."]);
    env.write("app/README.md", "Unstaged\n");
    env.write("app/.git/config.lock", "");
    env.write_program("app/.git/hooks/pre-commit", "exit 1");
    let before = snapshot(env.checkout.path());
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);

    assert_eq!(snapshot(env.checkout.path()), before);
    assert_eq!(env.origin.files("main"), ["README.md", GREETING]);
    assert_eq!(env.origin.file("main", "README.md").unwrap(), "# App");
}

#[test]
fn a_submodule_is_checked_out_for_the_agent_and_the_checks() {
    let mut env = TestEnv::short_route();
    let library = Git::init(env.root().join("library"), &["-b", "main"]);
    env.write("library/word.txt", "howdy\n");
    library.run(&["add", "."]);
    library.run(&["commit", "-m", "Add a word"]);
    let url = library.path().to_str().unwrap();
    let checkout = &env.checkout;
    checkout.run(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        url,
        "vendor",
    ]);
    checkout.run(&["commit", "-m", "Use the library"]);
    checkout.run(&["push"]);
    env.trigger["checks"] = json!(["test -f vendor/word.txt"]);
    env.script(
        Phase::Coding,
        Phase::Coding.after_running("cp vendor/word.txt greeting.txt"),
    );
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);

    assert_eq!(env.origin.file("main", GREETING).unwrap(), "howdy");
    assert_eq!(
        env.origin.files("main"),
        [".gitmodules", "README.md", GREETING, "vendor"]
    );
}

#[test]
fn a_persons_push_to_our_branch_is_kept_and_reviewed() {
    let mut env = TestEnv::short_route();
    let (github, pushed) = (env.github.clone(), Once::new());
    env.script(Phase::Review, move |_| {
        pushed.call_once(|| {
            let branch = github.only_pull().branch;
            github
                .maintainer()
                .push(&branch, "theirs.txt", "Mine too\n");
        });
        Phase::Review.finish()
    });
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);

    assert_eq!(
        env.origin.files("main"),
        ["README.md", GREETING, "theirs.txt"]
    );
    assert_eq!(env.sessions(Phase::Review), 2);
}

#[test]
fn sixteen_runs_at_once_each_get_a_worktree_and_a_branch_and_leave_no_worktree() {
    const RUNS: usize = 16;
    let mut env = TestEnv::short_route();
    let queue = env.use_local_queue();
    env.unset_setting("autoMerge");
    env.trigger["maxConcurrent"] = json!(RUNS);
    env.trigger["maxOpenRuns"] = json!(RUNS);
    env.config = json!({ "maxConcurrentSessions": RUNS });
    let latch = Latch::closed();
    let held = Phase::Classify.finish().held_by(&latch);
    env.script(Phase::Classify, move |_| held.clone());
    for number in 0..RUNS {
        env.write(
            queue.join(format!("{number}.md")),
            &format!("# Greet guest {number}\n"),
        );
    }
    env.start();
    env.until("every run to be at work", || {
        env.sessions(Phase::Classify) == RUNS
    });
    assert_eq!(worktrees(&env), RUNS);

    latch.open();
    for run in env.until_ended(RUNS) {
        assert_eq!(run["outcome"]["kind"], "completed", "{run:#}");
    }
    assert_eq!(env.origin.branches().len(), RUNS + 1);
    until_no_worktree(&env);
}

#[test]
fn unpushed_work_is_saved_to_a_ref_that_is_pruned_with_the_transcripts_after_the_retention() {
    let mut env = TestEnv::short_route();
    env.config = json!({ "retentionDays": 1 });
    env.script_first(
        Phase::Coding,
        [Reply::bash("echo half > draft.txt"), Reply::hang()],
    );
    let issue = env.queue_issue();
    env.start();
    env.until_turn(Phase::Coding, 1);
    env.cli(&["cancel", &issue.to_string()]).success();
    let run = env.until_ended(1).remove(0);
    env.until_released(issue);
    env.restart();
    env.until_quiet();

    let repository = daemons_repository(&env);
    let refs = format!("refs/worktrain/runs/{}", run["id"].as_str().unwrap());
    assert_eq!(
        repository
            .file(&format!("{refs}/saved"), "draft.txt")
            .unwrap(),
        "half"
    );
    until_no_worktree(&env);
    let transcripts = "SELECT count(*) FROM entries";
    assert!(query_store(&env, transcripts) > 0);

    restart_two_days_later(&mut env);
    env.until("the refs and transcripts to go", || {
        repository.lines(&["for-each-ref", &refs]).is_empty() && query_store(&env, transcripts) == 0
    });
    assert_eq!(env.only_run()["outcome"], run["outcome"]);
}

#[test]
fn a_merged_branch_that_could_not_be_deleted_is_pruned_after_the_retention() {
    let mut env = TestEnv::short_route();
    env.config = json!({ "retentionDays": 1 });
    env.github.run_ci_on_base();
    env.origin.run(&["config", "receive.denyDeletes", "true"]);
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);
    env.until_quiet();
    assert_eq!(env.origin.branches().len(), 2);

    env.origin.run(&["config", "receive.denyDeletes", "false"]);
    restart_two_days_later(&mut env);
    env.until("the branch to go", || env.origin.branches() == ["main"]);
}

fn restart_two_days_later(env: &mut TestEnv) {
    env.stop();
    // The shortest retention period is longer than a test, so backdate the run.
    let end_two_days_earlier =
        "UPDATE runs SET ended_at = ended_at - 2 * 86400 * 1000000000 RETURNING ended_at";
    query_store(env, end_two_days_earlier);
    env.start();
}

#[track_caller]
pub fn until_no_worktree(env: &TestEnv) {
    env.until("the worktrees to go", || worktrees(env) == 0);
}

fn worktrees(env: &TestEnv) -> usize {
    fs::read_dir(env.home.join("worktrees")).unwrap().count()
}

pub(super) fn daemons_repository(env: &TestEnv) -> Git {
    let entries = fs::read_dir(env.home.join("repositories")).unwrap();
    let mut paths = entries.map(|entry| entry.unwrap().path());
    Git::open(paths.find(|path| path.is_dir()).unwrap())
}

/// Runs `sql` on the daemon's database, and returns its integer result.
fn query_store(env: &TestEnv, sql: &'static str) -> i64 {
    let options = SqliteConnectOptions::new().filename(env.home.join(STORE));
    block_on(async {
        let mut connection = options.connect().await.unwrap();
        let rows: Vec<i64> = sqlx::query_scalar(sql)
            .fetch_all(&mut connection)
            .await
            .unwrap();
        connection.close().await.unwrap();
        rows[0]
    })
}
