//! A daemon with workers or a standby, on a real PostgreSQL and a real Temporal server.
//!
//! The tests are ignored unless asked for, since they need WORKTRAIN_TEST_POSTGRES and
//! WORKTRAIN_TEST_TEMPORAL.

mod idle_worktrees;
mod lost_workers;
mod operating;
mod outages;
mod pipeline;
mod postgres;
mod settings;

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::model::Turn;
use crate::harness::{DONE, Machine, Phase, TestEnv};

const RUN_CHECK_INTERVAL: Duration = Duration::from_secs(3);

/// As [`TestEnv::until_some`], but fails soon if a run has escalated or waits for a person.
#[track_caller]
fn until_some<T>(env: &TestEnv, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let mut checked = Instant::now();
    let ending = env.until_some(what, || {
        if let Some(value) = probe() {
            return Some(Ok(value));
        }
        if checked.elapsed() < RUN_CHECK_INTERVAL {
            return None;
        }
        checked = Instant::now();
        stopped_run(env).map(Err)
    });
    match ending {
        Ok(value) => value,
        Err(run) => panic!("a run stopped while the test waited for {what}: {run:#}"),
    }
}

#[track_caller]
fn until(env: &TestEnv, what: &str, mut condition: impl FnMut() -> bool) {
    until_some(env, what, || condition().then_some(()));
}

fn stopped_run(env: &TestEnv) -> Option<Value> {
    // The command fails while the database is down.
    let runs: Vec<Value> = serde_json::from_str(&env.cli(&["runs", "--json"]).stdout).ok()?;
    runs.into_iter()
        .find(|run| run["outcome"]["kind"] == "escalated" || run["waitingFor"] == "person")
}

/// Waits for one of the phase's requests, counted from zero.
#[track_caller]
fn until_request(env: &TestEnv, what: &str, phase: Phase, index: usize) -> Turn {
    until_some(env, what, || env.turns(phase).into_iter().nth(index))
}

#[track_caller]
fn until_done(env: &TestEnv, issue: u64) {
    until(env, &format!("#{issue} to merge"), || {
        env.has_final_label(issue, DONE)
    });
}

#[track_caller]
fn assert_merged_once(env: &TestEnv, issue: u64) {
    until_done(env, issue);
    env.assert_merged_once(issue);
    assert_no_stray_refs(env);
}

/// Requires that the origin has no ref but its default branch and those of the pull requests.
#[track_caller]
fn assert_no_stray_refs(env: &TestEnv) {
    let mut refs = env.origin.lines(&["for-each-ref", "--format=%(refname)"]);
    for pull in env.github.pulls() {
        let branch = format!("refs/heads/{}", pull.branch);
        refs.retain(|name| *name != branch && !name.starts_with("refs/pull/"));
    }
    assert_eq!(refs, ["refs/heads/main"], "stray refs on the origin");
}

/// How many tool results each of the phase's requests held. A repeated request repeats a number.
fn results_by_request(env: &TestEnv, phase: Phase) -> Vec<usize> {
    let turns = env.turns(phase);
    turns.iter().map(|turn| turn.calls().len()).collect()
}

fn tool_results(turn: &Turn) -> Vec<String> {
    turn.calls().into_iter().map(|call| call.result).collect()
}

/// The worker on which the conversation's last command printed its folder, and then the other one.
#[track_caller]
fn busy_and_idle(workers: [Machine; 2], turn: &Turn) -> (Machine, Machine) {
    let output = turn.last_result().unwrap();
    let [first, second] = workers;
    if first.path_in(&output).is_some() {
        return (first, second);
    }
    assert_ran_on(&second, turn);
    (second, first)
}

/// Requires that the conversation's last command printed a folder of this worker.
#[track_caller]
fn assert_ran_on(worker: &Machine, turn: &Turn) {
    let (name, output) = (&worker.name, turn.last_result().unwrap());
    assert!(
        worker.path_in(&output).is_some(),
        "the command did not run on {name}:\n{output}"
    );
}

#[track_caller]
fn merged_file(env: &TestEnv, path: &str) -> String {
    let Some(text) = env.origin.file("main", path) else {
        panic!("the merge lacks {path}: {:?}", env.origin.files("main"));
    };
    text
}

/// Every session of the only run.
#[track_caller]
fn transcript(env: &TestEnv) -> String {
    let run = env.only_run();
    let id = run["id"].as_str().unwrap();
    env.cli(&["session", "events", id, "--full"]).success()
}
