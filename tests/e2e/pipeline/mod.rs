//! The right path for each task, review that escalates, and a pull request that answers back.

mod choosing;
mod design;
mod learning;
mod people;
mod pull_request;
mod review;
mod routing;

use serde_json::{Value, json};

use crate::harness::{Output, Phase, World};

/// The issues that `trigger test` would take, in order.
#[track_caller]
pub fn picked(world: &World) -> Vec<u64> {
    let report = trigger_test(world);
    let picked = report["picked"].as_array().unwrap();
    picked
        .iter()
        .map(|entry| entry["issue"].as_u64().unwrap())
        .collect()
}

/// `dispatch --json` on the checkout; `arguments` start with the task.
#[track_caller]
pub fn dispatch(world: &World, arguments: &[&str]) -> Value {
    world.write_settings();
    let checkout = world.checkout.path().to_str().unwrap();
    let command = [&["dispatch"], arguments, &["-w", checkout, "--json"]].concat();
    world.cli(&command).json()
}

/// Runs `worktrain COMMAND RUN ARGUMENTS...` on the world's only run.
#[track_caller]
pub fn on_the_run(world: &World, command: &str, arguments: &[&str]) -> Output {
    let run = world.only_run();
    world.cli(&[&[command, run["id"].as_str().unwrap()], arguments].concat())
}

/// The first message of each session of a phase, oldest first.
pub fn openings(world: &World, phase: Phase) -> Vec<String> {
    let turns = world.turns(phase);
    let firsts = turns.iter().filter(|turn| turn.is_first());
    firsts.map(|turn| turn.first_message()).collect()
}

#[track_caller]
fn trigger_test(world: &World) -> Value {
    world.write_settings();
    world.cli(&["trigger", "test", "app", "--json"]).json()
}

/// A world whose runs go from classifying straight to coding, with no session beside them.
fn short_pipeline() -> World {
    let mut world = World::new();
    world.trigger["mode"] = json!("implement");
    world.trigger["rootCauseAnalysis"] = json!(false);
    world.script(
        Phase::Fix,
        Phase::Fix.after_running("echo warmly >> greeting.txt"),
    );
    world
}

fn classify_as(world: &World, complexity: &'static str) {
    world.script(Phase::Classify, move |_| {
        Phase::Classify.finish_with(json!({ "complexity": complexity }))
    });
}

/// Waits until the run has stopped for a person, and requires that nothing has merged.
#[track_caller]
fn assert_held_for_a_person(world: &World) {
    world.until_waiting_for("person");
    world.until_quiet();
    assert!(world.github.merges().is_empty());
}

#[track_caller]
fn until_commented(world: &World, number: u64, text: &str) {
    world.until(&format!("{text:?} on #{number}"), || {
        world.github.issue(number).comments_containing(text) > 0
    });
}
