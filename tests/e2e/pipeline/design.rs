//! A design comes before the code of a task that touches the UI.

use serde_json::json;

use super::{assert_held_for_a_person, classify_as};
use crate::harness::{BODY, Phase, QUEUED, Scripted, TITLE, World, assert_mentions};

const DESIGN: &str = "One centred line of large type, with nothing else to distract from it.";

#[test]
fn a_medium_task_that_names_a_screen_is_coded_from_a_design() {
    let mut world = designing("medium");
    let issue = world.queue(TITLE, "The first screen should say hello.");
    world.start();
    world.assert_merged_once(issue);

    assert_eq!(
        world.phases(),
        [Phase::Classify, Phase::Ux, Phase::Coding, Phase::Review]
    );
    assert_mentions(&world.until_begun(Phase::Coding).first_message(), &[DESIGN]);
}

#[test]
fn a_large_design_waits_for_approval_across_a_restart_and_holds_no_slot() {
    let mut world = designing("large");
    world.trigger["maxConcurrent"] = json!(1);
    world.config = json!({ "maxConcurrentSessions": 1 });
    let maintainer = world.github.maintainer();
    let issue = maintainer.open_issue(TITLE, BODY, &[QUEUED, "frontend"]);
    world.start();
    world.until_commented(issue, DESIGN);
    world.restart();
    assert_held_for_a_person(&world);
    assert_eq!(world.phases(), [Phase::Classify, Phase::Ux]);

    world.queue("Another task", BODY);
    assert_eq!(world.until_ended(1)[0]["outcome"]["kind"], "merged");

    world.script(
        Phase::Coding,
        Phase::Coding.after_running("echo hello > welcome.txt"),
    );
    world.cli(&["approve", &issue.to_string()]).success();
    world.until_ended(2);
    assert_eq!(world.origin.file("main", "welcome.txt").unwrap(), "hello");
    assert_eq!(world.sessions(Phase::Ux), 1);
}

#[test]
fn a_writers_comment_rejects_a_design() {
    let mut world = designing("large");
    let issue = world.queue(TITLE, "Say hello in web/Welcome.tsx.");
    world.start();
    world.until_commented(issue, DESIGN);
    let maintainer = world.github.maintainer();
    maintainer.comment(issue, "/worktrain reject Too plain");

    let outcome = world.until_ended(1)[0]["outcome"].clone();
    assert_eq!(outcome["kind"], "cancelled");
    assert_mentions(&outcome.to_string(), &["Too plain"]);
    assert_eq!(world.sessions(Phase::Coding), 0);
    world.on_the_run("approve", &[]).failure();
}

fn designing(complexity: &'static str) -> World {
    let world = World::short_pipeline();
    classify_as(&world, complexity);
    world.script(Phase::Ux, |_| Phase::Ux.finish_with_notes(DESIGN));
    world
}
