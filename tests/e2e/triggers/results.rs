//! Where a run of one workflow starts, and where its result goes.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::single_workflow_world;
use crate::harness::github::{Fault, MAINTAINER};
use crate::harness::{GREETING, NOTES, Phase, Scripted, World, assert_mentions, finding};

const REVIEWER_TOKEN: &str = "reviewer-token-canary";

#[test]
fn a_run_starts_from_the_named_branch_and_commits_to_its_own() {
    let mut world = mapping_world();
    world.trigger["autoCommit"] = json!(true);
    world.script(
        Phase::Workflow,
        Phase::Workflow.after_running("cp greeting.txt copy.txt"),
    );
    let head = world.github.maintainer().push("feature", GREETING, "hello");
    world.start();

    let outcome = outcome_of(&world, &json!({"branch": "feature"}));

    assert_eq!(outcome["kind"], "completed", "{outcome}");
    let branches = world.origin.branches();
    let own = branches.iter().find(|name| name.starts_with("worktrain/"));
    assert_eq!(
        world.origin.file(own.unwrap(), "copy.txt").as_deref(),
        Some("hello")
    );
    assert_eq!(world.origin.resolve("feature"), Some(head));
}

#[test]
fn a_branch_that_is_misnamed_or_absent_escalates_before_any_session() {
    let mut world = mapping_world();
    world.start();
    for (branch, reason) in [
        ("--all", "not a branch name"),
        ("absent", "no branch absent"),
    ] {
        let outcome = outcome_of(&world, &json!({"branch": branch}));
        assert_mentions(outcome["reason"].as_str().unwrap(), &["prBranch", reason]);
    }
    assert!(world.model.turns().is_empty());
}

#[test]
fn a_verdict_becomes_one_pending_review_even_if_the_answer_is_lost() {
    let (mut world, pull) = drafting_world(MAINTAINER);
    let was_lost = AtomicBool::new(false);
    world.github.intercept(move |request| {
        let is_review = request.method == "POST" && request.path.ends_with("/reviews");
        (is_review && !was_lost.swap(true, Ordering::SeqCst)).then_some(Fault::LoseReply)
    });
    world.start();

    let outcome = outcome_of(&world, &json!({"branch": "feature", "number": pull}));

    assert_eq!(outcome["kind"], "completed", "{outcome}");
    let pull = world.github.only_pull();
    assert_eq!((pull.reviews.len(), pull.line_comments.len()), (1, 1));
    assert_eq!(pull.reviews[0].state, "PENDING");
    assert_eq!(pull.reviews[0].comment.author, MAINTAINER);
    assert_eq!(pull.line_comments[0].path, GREETING);
    assert_mentions(&pull.line_comments[0].comment.body, &["Too curt"]);
}

#[test]
fn no_review_is_drafted_with_another_persons_token() {
    let (mut world, pull) = drafting_world("someone-else");
    world.start();

    let outcome = outcome_of(&world, &json!({"number": pull}));

    assert_mentions(outcome["reason"].as_str().unwrap(), &["delivery.login"]);
    assert!(world.github.only_pull().reviews.is_empty());
}

#[test]
fn no_review_is_drafted_for_an_event_from_another_repository() {
    let (mut world, pull) = drafting_world(MAINTAINER);
    world.start();

    let url = format!("https://github.invalid/acme/other/pull/{pull}");
    let outcome = outcome_of(&world, &json!({"number": pull, "url": url}));

    assert_mentions(outcome["reason"].as_str().unwrap(), &["itemUrl"]);
    assert!(world.github.only_pull().reviews.is_empty());
}

#[test]
fn a_completed_run_is_in_the_inbox_only_if_its_trigger_says_so() {
    let mut world = mapping_world();
    world.start();
    outcome_of(&world, &json!({"goal": "Unlisted"}));
    world.trigger["delivery"] = json!({"kind": "cli_inbox"});
    world.stop();
    world.start();
    outcome_of(&world, &json!({"goal": "Listed"}));

    let inbox = world.cli(&["inbox", "--json"]).json();

    assert_eq!(inbox.as_array().unwrap().len(), 1, "{inbox:#}");
    assert_eq!(inbox[0]["title"], "Listed");
    assert_eq!(inbox[0]["message"], NOTES);
}

fn mapping_world() -> World {
    let mut world = single_workflow_world("generic");
    world.trigger["contextMapping"] =
        json!({"prBranch": "$.branch", "itemNumber": "$.number", "itemUrl": "$.url"});
    world
}

/// With an open pull request, whose number it gives.
fn drafting_world(login: &str) -> (World, u64) {
    let mut world = mapping_world();
    world.trigger["workflowId"] = json!(Phase::Review.workflow_id());
    world.trigger["delivery"] =
        json!({"kind": "github_draft_review", "token": REVIEWER_TOKEN, "login": login});
    world.github.issue_token(REVIEWER_TOKEN, MAINTAINER);
    world.script(Phase::Review, |_| {
        finding("minor", "correctness", "Too curt")
    });
    let author = world.github.maintainer();
    author.push("feature", GREETING, "hello");
    let pull = author.open_pull("feature", "Greet", "");
    (world, pull)
}

#[track_caller]
fn outcome_of(world: &World, payload: &Value) -> Value {
    let earlier = world.runs().len();
    assert_eq!(world.post_webhook("app", &[], &payload.to_string()).0, 202);
    world.until_ended(earlier + 1)[0]["outcome"].clone()
}
