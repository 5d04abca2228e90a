//! Sessions that start other sessions: delegated routines, and the judges of gates.

mod gates;
mod routines;

use serde_json::Value;

use crate::harness::{Phase, World};

const PARENT: Phase = Phase::Single;

/// Starts a daemon, and the parent's workflow in it.
#[track_caller]
fn begin(world: &mut World) {
    world.start();
    world.dispatch(&["An errand", "--workflow", &PARENT.workflow_id()]);
}

/// Runs the parent's workflow with no daemon, and requires that it completes.
#[track_caller]
fn run_to_the_end(world: &World) -> Value {
    let workflow = PARENT.workflow_id();
    let run = world.dispatch(&["An errand", "--workflow", &workflow, "--wait"]);
    assert_completes(world);
    run
}

#[track_caller]
fn assert_completes(world: &World) {
    let run = &world.until_ended(1)[0];
    assert_eq!(run["outcome"]["kind"], "completed", "{run:#}");
    assert_eq!(world.model.refusals(), [""; 0]);
}
