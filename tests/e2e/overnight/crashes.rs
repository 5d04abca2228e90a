//! The daemon is killed, is stopped, or finds its store damaged. `crash_sweep` tries every moment.

use std::fs;

use serde_json::json;

use super::STORE;
use crate::harness::model::{Latch, Reply};
use crate::harness::{DONE, Phase, Tether, World, assert_mentions, snapshot};

#[test]
fn after_a_kill_the_session_goes_on_in_the_same_conversation_and_worktree() {
    let mut world = World::short_route();
    world.script_first(
        Phase::Coding,
        [Reply::bash("echo once >> tally.txt"), Reply::hang()],
    );
    let issue = world.queue_issue();
    world.start();
    let cut_off = world.until_turn(Phase::Coding, 1);
    world.restart();
    world.assert_merged_once(issue);

    assert_eq!(world.turns(Phase::Coding)[2].body, cut_off.body);
    assert_eq!(
        world.phases(),
        [Phase::Classify, Phase::Coding, Phase::Review]
    );
    assert_eq!(world.origin.file("main", "tally.txt").unwrap(), "once");
}

#[test]
fn a_command_that_a_kill_cut_off_is_reported_and_not_run_again() {
    interrupt_a_command(World::kill);
}

#[test]
fn stop_ends_a_running_command_and_leaves_the_run_resumable() {
    interrupt_a_command(|world| assert!(world.stop().success()));
}

#[test]
fn sigterm_ends_a_running_command_and_leaves_the_run_resumable() {
    interrupt_a_command(|world| assert!(world.terminate().success()));
}

fn interrupt_a_command(end_daemon: fn(&mut World)) {
    let mut world = World::short_route();
    let tether = Tether::new();
    let command = format!("echo once >> tally.txt\n{}\nwait", tether.command());
    world.script_first(Phase::Coding, [Reply::bash(&command)]);
    let issue = world.queue_issue();
    world.start();
    let process = tether.until_started(&world);
    assert!(process.is_alive());

    end_daemon(&mut world);
    process.until_gone(&world);
    assert!(world.only_run()["outcome"].is_null());

    world.start();
    world.assert_merged_once(issue);
    let result = world.turns(Phase::Coding)[1].last_result().unwrap();
    assert_mentions(&result.to_lowercase(), &["interrupted"]);
    assert_eq!(world.origin.file("main", "tally.txt").unwrap(), "once");
}

#[test]
fn runs_killed_in_different_phases_each_resume_and_repeat_no_finished_phase() {
    const STOPS: [Phase; 3] = [Phase::Classify, Phase::Coding, Phase::Review];
    let body = |phase: Phase| format!("Pause during {}", phase.name());
    let mut world = World::short_route();
    world.trigger["maxConcurrent"] = json!(3);
    let write_a_note = "echo hello > $(mktemp note-XXXXXXXX)";
    for phase in STOPS {
        world.script(phase, move |turn| match phase {
            _ if turn.first_message().contains(&body(phase)) => Reply::hang(),
            Phase::Coding => phase.run_then_finish(turn, write_a_note),
            _ => phase.finish(),
        });
    }
    let issues = STOPS.map(|phase| world.queue("Leave a note", &body(phase)));
    let sessions = |world: &World| STOPS.map(|phase| world.sessions(phase));
    world.start();
    world.until("each run to reach its phase", || {
        sessions(&world) == [3, 2, 1]
    });

    world.kill();
    world.unscript(Phase::Classify);
    world.script(Phase::Coding, Phase::Coding.after_running(write_a_note));
    world.unscript(Phase::Review);
    world.start();
    for issue in issues {
        world.until_settled(issue, DONE);
    }
    // One for each run, and the request that the kill cut off.
    assert_eq!(sessions(&world), [4, 4, 4]);
    assert_eq!(world.github.pulls().len(), 3);
}

#[test]
fn a_damaged_store_stops_work_is_named_and_destroys_nothing() {
    let mut world = World::short_route();
    world.script_first(
        Phase::Coding,
        [Reply::bash("echo half > draft.txt"), Reply::hang()],
    );
    world.queue_issue();
    world.start();
    world.until_turn(Phase::Coding, 1);
    world.kill();
    let garbage = "no database ".repeat(1_000);
    for name in [STORE.to_owned(), format!("{STORE}-wal")] {
        world.write(world.home.join(name), &garbage);
    }
    let worktrees = snapshot(&world.home.join("worktrees"));
    let turns = world.model.turns().len();

    let complaint = world.cli(&["daemon", "start", "--foreground"]).failure();
    assert_mentions(&complaint, &[STORE, "damaged"]);
    assert_mentions(&world.cli(&["runs"]).failure(), &[STORE]);
    assert_eq!(fs::read_to_string(world.home.join(STORE)).unwrap(), garbage);
    assert_eq!(snapshot(&world.home.join("worktrees")), worktrees);
    assert_eq!(world.model.turns().len(), turns);
}

#[cfg(target_os = "linux")]
#[test]
fn a_store_that_cannot_grow_stops_work_and_the_run_goes_on_once_it_can() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let mut world = World::short_route();
    let latch = Latch::closed();
    let overlong = Reply::bash(&format!("# {}", "padding ".repeat(20_000))).held_by(&latch);
    world.script_first(Phase::Coding, [overlong]);
    let issue = world.queue_issue();
    world.start();
    world.until_turn(Phase::Coding, 0);
    let size = fs::metadata(world.home.join(format!("{STORE}-wal")))
        .unwrap()
        .len();
    let limit = Rlimit {
        current: Some(size),
        maximum: None,
    };
    prlimit(
        Pid::from_raw(world.pid().cast_signed()),
        Resource::Fsize,
        limit,
    )
    .unwrap();
    latch.open();

    let exit = world.until_some("the daemon to stop", || world.exit_status());
    assert_eq!(exit.code(), Some(1));
    assert_mentions(&world.log(), &["work has stopped", STORE, "disk"]);
    world.restart();
    world.assert_merged_once(issue);
    assert_eq!(world.sessions(Phase::Classify), 1);
}

#[test]
fn an_emptied_store_is_not_taken_for_a_new_one() {
    let mut world = World::short_route();
    let issue = world.queue_issue();
    world.start();
    world.until_settled(issue, DONE);
    world.stop();
    world.write(world.home.join(STORE), "");
    assert_mentions(
        &world.cli(&["daemon", "start", "--foreground"]).failure(),
        &[STORE, "empty"],
    );
}
