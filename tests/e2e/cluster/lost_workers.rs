//! A worker is killed, frozen or told to stop in the middle of a session.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use super::{
    assert_merged_once, assert_no_stray_refs, assert_ran_on, busy_and_idle, merged_file,
    results_by_request, tool_results, transcript, until, until_request,
};
use crate::agents::external::set_agent_arguments;
use crate::harness::Phase::{Classify, Coding, Review};
use crate::harness::model::{Latch, Reply};
use crate::harness::{LivenessProbe, Scripted, Servers, assert_mentions, assert_omits};

/// The promise is about a minute, and the bound leaves room for a busy machine.
const LONGEST_TAKEOVER: Duration = Duration::from_secs(75);

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_that_is_killed_with_its_disk_loses_no_finished_edit() {
    let servers = Servers::start();
    let mut env = servers.env();
    env.origin.push_file("main", ".gitignore", "prepared\n");
    env.origin.push_file("main", "obsolete.txt", "old\n");
    env.trigger["setup"] = json!(["pwd > prepared"]);
    let new_file = json!({ "filePath": "notes/new.txt", "content": "written\n" });
    env.script_first(
        Coding,
        [
            Reply::bash("echo one >> tally.txt; rm obsolete.txt"),
            Reply::call("Write", new_file),
            Reply::bash("echo two >> tally.txt; chmod +x notes/new.txt; pwd"),
            Reply::hang(),
            Reply::bash("echo three >> tally.txt; cat prepared"),
            Coding.finish(),
        ],
    );
    env.start();
    let workers = env.start_two_workers();
    let issue = env.queue_issue();
    let cut_off = until_request(&env, "three edits on a worker", Coding, 3);
    let (mut lost, other) = busy_and_idle(workers, &cut_off);
    assert_no_stray_refs(&env);

    lost.destroy();
    let killed = Instant::now();

    let resumed = until_request(&env, "the session to move", Coding, 4);
    let takeover = resumed.received.duration_since(killed);
    assert!(takeover < LONGEST_TAKEOVER, "it moved after {takeover:?}");
    assert_eq!(tool_results(&resumed), tool_results(&cut_off));
    assert_eq!(resumed.first_message(), cut_off.first_message());
    // No checkpoint has the ignored file, so `setup` must have run again.
    let prepared = until_request(&env, "an edit on the other worker", Coding, 5);
    assert_ran_on(&other, &prepared);

    assert_merged_once(&env, issue);
    assert_eq!(results_by_request(&env, Coding), [0, 1, 2, 3, 3, 4]);
    assert_eq!(env.phases(), [Classify, Coding, Review]);
    assert_eq!(
        env.origin.files("main"),
        [".gitignore", "README.md", "notes/new.txt", "tally.txt"]
    );
    assert_eq!(merged_file(&env, "tally.txt"), "one\ntwo\nthree");
    assert_eq!(merged_file(&env, "notes/new.txt"), "written");
    let entry = env.origin.run(&["ls-tree", "main", "notes/new.txt"]);
    assert_mentions(&entry, &["100755"]);
    until(&env, "status to drop the killed worker", || {
        env.worker_status(&lost.name).is_none()
    });
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn an_external_agent_goes_on_elsewhere_with_its_edits_and_its_transcript() {
    let servers = Servers::start();
    let mut env = servers.env();
    // The agent runs both commands in each conversation, and only the first one hangs.
    let edit = "echo one >> tally.txt";
    let hang = r#"test $(wc -l < tally.txt) = 2 || sleep 600; cp "$TMPDIR/prompt" prompt.txt"#;
    set_agent_arguments(&mut env, &["forget", edit, hang]);
    env.start();
    let mut lost = env.start_worker("lost", &[]);
    let issue = env.queue_issue();
    env.until_begun(Classify);
    until(&env, "the first call to be stored", || {
        transcript(&env).contains("echo one")
    });

    lost.destroy();
    let _other = env.start_worker("other", &[]);

    assert_merged_once(&env, issue);
    assert_eq!(merged_file(&env, "tally.txt"), "one\none");
    let prompt = merged_file(&env, "prompt.txt");
    assert_mentions(&prompt, &[edit]);
    assert_omits(&prompt, &["is not allowed here"]);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_frozen_worker_that_wakes_writes_nothing_and_spends_nothing() {
    let servers = Servers::start();
    let mut env = servers.env();
    let (is_frozen, has_woken) = (Latch::closed(), Latch::closed());
    let probe = LivenessProbe::new();
    let stale = format!("echo stale-edit >> tally.txt; {}", probe.short_command());
    env.script_first(
        Coding,
        [
            Reply::bash("echo one >> tally.txt; pwd"),
            Reply::bash(&stale).held_by(&is_frozen),
            Reply::bash("echo two >> tally.txt; pwd"),
            Coding.finish().held_by(&has_woken),
        ],
    );
    env.start();
    let workers = env.start_two_workers();
    let issue = env.queue_issue();
    let cut_off = until_request(&env, "an edit on a worker", Coding, 1);
    let (mut frozen, other) = busy_and_idle(workers, &cut_off);

    frozen.signal(Signal::STOP);
    // The reply waits in the frozen worker's socket.
    is_frozen.open();
    let moved = until_request(&env, "an edit on the other worker", Coding, 3);
    assert_ran_on(&other, &moved);
    until(&env, "status to drop the frozen worker", || {
        env.worker_status(&frozen.name).is_none()
    });

    frozen.signal(Signal::CONT);
    until(&env, "the woken worker to report that it is idle", || {
        let status = env.worker_status(&frozen.name);
        status.is_some_and(|worker| worker["running"] == 0)
    });
    let requests = results_by_request(&env, Coding);
    assert_eq!(requests, [0, 1, 1, 2], "the woken worker called the model");

    has_woken.open();
    assert_merged_once(&env, issue);
    assert!(probe.started().is_none(), "the woken worker ran a command");
    assert_eq!(results_by_request(&env, Coding), requests);
    assert_eq!(merged_file(&env, "tally.txt"), "one\ntwo");
    let transcript = transcript(&env);
    assert_mentions(&transcript, &["echo two"]);
    assert_omits(&transcript, &["stale-edit"]);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn sigterm_lets_the_command_finish_and_hands_the_session_over() {
    const HELD_EDIT: &str = "touch started; until [ -e go ]; do sleep 0.05; done
rm started go; echo two >> tally.txt; pwd";
    let servers = Servers::start();
    let mut env = servers.env();
    env.script_first(
        Coding,
        [
            Reply::bash("echo one >> tally.txt; pwd"),
            Reply::bash(HELD_EDIT),
            Reply::bash("echo three >> tally.txt; pwd"),
            Coding.finish(),
        ],
    );
    env.start();
    let workers = env.start_two_workers();
    let issue = env.queue_issue();
    let first = until_request(&env, "an edit on a worker", Coding, 1);
    let (mut draining, other) = busy_and_idle(workers, &first);
    let worktree = draining.path_in(&first.last_result().unwrap()).unwrap();
    until(&env, "the second command to start", || {
        worktree.join("started").exists()
    });

    draining.signal(Signal::TERM);
    until(&env, "status to show that the worker drains", || {
        let status = env.worker_status(&draining.name);
        status.is_some_and(|worker| worker["paused"].is_string())
    });
    env.write(worktree.join("go"), "");

    let exit = draining.wait_for_exit();
    assert!(exit.success(), "the drained worker ended with {exit}");
    let listed = env.worker_status(&draining.name);
    assert_eq!(listed, None, "status still lists the drained worker");
    let finished = until_request(&env, "the session to move", Coding, 2);
    assert_ran_on(&draining, &finished);
    let moved = until_request(&env, "an edit on the other worker", Coding, 3);
    assert_ran_on(&other, &moved);
    assert_merged_once(&env, issue);
    assert_eq!(results_by_request(&env, Coding), [0, 1, 2, 3]);
    assert_eq!(merged_file(&env, "tally.txt"), "one\ntwo\nthree");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_session_that_a_draining_worker_hands_back_shows_as_waiting() {
    let servers = Servers::start();
    let mut env = servers.env();
    env.trigger["maxConcurrent"] = json!(2);
    let is_draining = Latch::closed();
    let held = Reply::bash("true").held_by(&is_draining);
    // The call that hangs keeps the worker draining, and so listed.
    env.script_first(Coding, [Reply::hang(), held]);
    env.start();
    let mut worker = env.start_worker("only", &["--slots", "2"]);
    env.queue_issue();
    env.queue_issue();
    until_request(&env, "two sessions on the worker", Coding, 1);

    worker.signal(Signal::TERM);
    until(&env, "status to show that the worker drains", || {
        env.worker_status("only").unwrap()["paused"].is_string()
    });
    is_draining.open();

    until(&env, "one run to wait for a worker", || {
        env.runs().iter().any(|run| run["waitingFor"] == "worker")
    });
    assert_eq!(env.status()["queueDepth"], 1);
    assert!(env.worker_status("only").is_some());
}
