//! The daemon is killed, each server is restarted, or the store fails, while workers run.

use super::{assert_no_stray_refs, merged_file, until, until_done};
use crate::harness::Phase::{Classify, Coding};
use crate::harness::model::{Latch, Reply, Turn};
use crate::harness::{DONE, Scripted, Servers, TestEnv};

/// Each issue asks for one of these files.
const FILES: [&str; 2] = ["apples.txt", "pears.txt"];

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn sessions_outlast_the_daemon_and_a_restart_of_each_server() {
    let mut servers = Servers::start();
    let mut env = servers.env();
    let edits = script_held_edits(&env);
    env.start();
    let _workers = env.start_two_workers();
    let issues = FILES.map(|file| env.queue("Count the fruit", &task(file)));
    edits[0].open();
    until_edits(&env, 1, "at the start");

    env.kill();
    edits[1].open();
    until_edits(&env, 2, "with no daemon");
    env.start();
    edits[2].open();
    until_edits(&env, 3, "under the new daemon");
    for file in FILES {
        let requests = requests_about(&env, file);
        assert_eq!(requests, [0, 1, 2, 3], "the daemon's restart repeated one");
    }

    servers.postgres.restart(|| edits[3].open());
    until_edits(&env, 4, "after PostgreSQL's restart");
    servers.temporal.restart(|| edits[4].open());
    until_edits(&env, 5, "after Temporal's restart");

    for (issue, file) in issues.into_iter().zip(FILES) {
        until_done(&env, issue);
        assert_eq!(merged_file(&env, file), "0\n1\n2\n3\n4");
        // An outage may cut off a request, which is then sent again. None goes further back.
        let requests = requests_about(&env, file);
        assert!(requests.is_sorted(), "recorded work was lost: {requests:?}");
    }
    assert_eq!(env.until_ended(2).len(), 2);
    env.until_quiet();
    assert_eq!(env.runs().len(), 2);
    assert_eq!(env.github.pulls().len(), 2);
    assert_eq!(env.github.merges().len(), 2);
    assert_eq!((env.sessions(Classify), env.sessions(Coding)), (2, 2));
    for issue in issues {
        assert_eq!(env.github.issue(issue).times_labelled(DONE), 1);
    }
    assert_no_stray_refs(&env);
    assert_eq!(env.model.refusals(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_exits_when_its_store_fails_so_that_it_is_restarted() {
    let servers = Servers::start();
    let mut env = servers.env();
    env.start();
    let mut worker = env.start_worker("only", &[]);
    servers.postgres.execute("DROP TABLE workers");
    assert_eq!(worker.wait_for_exit().code(), Some(1));
}

fn task(file: &str) -> String {
    format!("Write the count in {file}, one number on each line.")
}

fn file_of(turn: &Turn) -> &'static str {
    let brief = turn.first_message();
    let mut files = FILES.into_iter();
    files.find(|file| brief.contains(&task(file))).unwrap()
}

/// Each session appends the numbers from zero to its file, each once its latch is open.
fn script_held_edits(env: &TestEnv) -> [Latch; 5] {
    let latches: [Latch; 5] = std::array::from_fn(|_| Latch::closed());
    let held = latches.clone();
    env.script(Coding, move |turn| {
        let (number, file) = (turn.calls().len(), file_of(turn));
        match held.get(number) {
            Some(latch) => Reply::bash(&format!("echo {number} | tee -a {file}")).held_by(latch),
            None => Coding.finish(),
        }
    });
    latches
}

/// How many tool results each request of the file's session held.
fn requests_about(env: &TestEnv, file: &str) -> Vec<usize> {
    let turns = env.turns(Coding);
    let own = turns.iter().filter(|turn| file_of(turn) == file);
    own.map(|turn| turn.calls().len()).collect()
}

#[track_caller]
fn until_edits(env: &TestEnv, count: usize, when: &str) {
    let what = format!("edit {count} of both sessions, {when}");
    until(env, &what, || {
        let mut files = FILES.into_iter();
        files.all(|file| requests_about(env, file).contains(&count))
    });
}
