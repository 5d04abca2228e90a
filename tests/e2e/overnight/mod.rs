//! Left alone, the daemon comes to no harm from crashes, spending, outages or outsiders.

mod crashes;
mod git;
mod github;
mod money;
mod providers;
#[cfg(target_os = "linux")]
mod sandbox;
mod secrets;
mod stuck;
mod trust;

use serde_json::{Value, json};

use crate::harness::model::{Reply, Turn};
use crate::harness::{Phase, World};

const STORE: &str = "worktrain.db";

/// A world whose runs only classify, code and review.
fn short_route() -> World {
    let mut world = World::new();
    world.trigger["mode"] = json!("implement");
    world
}

/// Has the running daemon's agent make these calls in a new run, and gives their results.
#[track_caller]
fn results_of<const N: usize>(world: &World, calls: [Reply; N]) -> [String; N] {
    world.script_first(Phase::Coding, calls.into_iter().chain([Reply::hang()]));
    world.queue_issue();
    let calls = until_coding_turn(world, N).calls();
    std::array::from_fn(|index| calls[index].result.clone())
}

/// Counts from zero.
#[track_caller]
fn until_coding_turn(world: &World, index: usize) -> Turn {
    world.until_some(&format!("coding's request {index}"), || {
        world.turns(Phase::Coding).into_iter().nth(index)
    })
}

/// Until some actor's `detail` holds one of these lower-case words.
#[track_caller]
fn until_status_names(world: &World, any_of: &[&str]) {
    let names_it = |actor: &Value| {
        let detail = actor["detail"].as_str().unwrap_or_default().to_lowercase();
        any_of.iter().any(|word| detail.contains(word))
    };
    world.until(&format!("status to name one of {any_of:?}"), || {
        world.status()["actors"]
            .as_array()
            .unwrap()
            .iter()
            .any(names_it)
    });
}

#[track_caller]
fn escalation_reason(world: &World, issue: u64) -> String {
    let outcome = world.assert_escalated_once(issue);
    outcome["reason"].as_str().unwrap().to_owned()
}
