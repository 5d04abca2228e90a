//! The right path for each task, review that escalates, and a pull request that answers back.

mod choosing;
mod design;
mod learning;
mod people;
mod pull_request;
mod review;
mod review_only;
mod routing;

use serde_json::json;

use crate::harness::github::Person;
use crate::harness::{Phase, Scripted, World};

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

fn open_pull(author: &Person, branch: &str, path: &str) -> u64 {
    author.push(branch, path, "hi\n");
    author.open_pull(branch, "A change", "One file.")
}
