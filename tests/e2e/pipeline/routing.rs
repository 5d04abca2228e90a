//! The four routes, and `dispatch` in its forms.

use serde_json::{Value, json};

use super::classify_as;
use crate::harness::github::Person;
use crate::harness::{GREETING, Phase, TITLE, World, assert_mentions, finding};

const IMPLEMENT_ROUTE: [Phase; 3] = [Phase::Classify, Phase::Coding, Phase::Review];

#[test]
fn a_small_task_goes_straight_to_coding_even_if_it_names_a_button() {
    let mut world = World::new();
    classify_as(&world, "small");
    let issue = world.queue(TITLE, "The text for the button should be hello.");
    world.start();
    world.assert_merged_once(issue);

    assert_eq!(world.phases(), IMPLEMENT_ROUTE);
    let shown = world.on_the_run("show", &["--json"]).json();
    assert_eq!(shown["route"]["name"], "IMPLEMENT");
    assert_mentions(shown["route"]["reason"].as_str().unwrap(), &["small"]);
    assert_eq!(shown["sessions"].as_array().unwrap().len(), 3);
}

#[test]
fn a_ready_task_skips_discovery_and_coding_gets_its_spec() {
    let mut world = World::new();
    let spec = "The greeting is in lower case.";
    world.origin.push_file("main", "docs/greeting.md", spec);
    let issue = world.queue(TITLE, "upstream_spec: docs/greeting.md");
    world.start();
    world.assert_merged_once(issue);

    assert_eq!(world.phases(), IMPLEMENT_ROUTE);
    assert_mentions(&world.until_begun(Phase::Coding).first_message(), &[spec]);
}

#[test]
fn a_dry_run_names_the_route_and_does_nothing() {
    let world = World::new();
    let change = open_pull(&world.github.maintainer(), "greet", GREETING).to_string();
    let bump = open_pull(&world.github.bot(), "bump", "Cargo.lock").to_string();
    let cases: [(&[&str], &str); 5] = [
        (&["Greet. Acceptance criteria: it says hello."], "FULL"),
        (&["Fix the build after PR #12"], "FULL"),
        (&["Greet. upstream_spec: docs/greeting.md"], "IMPLEMENT"),
        (&["Bump a dependency", "--pr", &change], "REVIEW_ONLY"),
        (&["Look it over", "--pr", &bump], "QUICK_REVIEW"),
    ];
    for (arguments, route) in cases {
        let plan = world.dispatch(&[arguments, &["--dry-run"]].concat());
        assert_eq!(plan["route"], route, "{arguments:?}: {plan:#}");
    }
    assert!(world.runs().is_empty());
    assert!(world.model.turns().is_empty());
    assert!(world.github.writes().is_empty());
}

#[test]
fn a_dispatched_task_is_merged_with_no_daemon() {
    let world = World::new();
    classify_as(&world, "small");
    let run = world.dispatch(&[TITLE, "--wait"]);
    assert_eq!(run["outcome"]["kind"], "merged", "{run:#}");
    assert_eq!(world.origin.file("main", GREETING).unwrap(), "hello");
}

#[test]
fn a_review_puts_its_findings_on_their_lines_and_changes_nothing() {
    let world = World::new();
    world.script(Phase::Review, |_| finding("major", "style", "Too curt"));
    let number = open_pull(&world.github.maintainer(), "greet", GREETING);
    let head = world.github.only_pull().head;
    assert_eq!(review(&world, number), "completed");

    assert_eq!(world.phases(), [Phase::Review]);
    let pull = world.github.only_pull();
    assert_eq!((pull.reviews.len(), pull.line_comments.len()), (1, 1));
    let note = &pull.line_comments[0];
    assert_eq!((note.path.as_str(), note.line), (GREETING, 1));
    assert_mentions(&note.comment.body, &["Too curt"]);
    assert_eq!(pull.head, head);
    assert!(pull.merge.is_none());
}

#[test]
fn a_review_fixes_and_merges_only_a_writers_change_or_a_bots_bump() {
    let mut world = World::new();
    world.trigger["provider"] = json!("github_prs_poll");
    world.trigger["autoCommit"] = json!(true);
    world.script(
        Phase::Fix,
        Phase::Fix.after_running("echo hello > greeting.txt"),
    );
    let (bot, outsider) = (world.github.bot(), world.github.outsider());

    let bots_code = open_pull(&bot, "script", "build.sh");
    assert_eq!(review(&world, bots_code), "completed");
    let bump = open_pull(&bot, "bump", "Cargo.lock");
    assert_eq!(review(&world, bump), "merged");

    world.script_first(Phase::Review, [finding("minor", "style", "Too curt")]);
    let outsiders = outsider.open_pull_from_fork(TITLE, GREETING, "hi\n");
    assert_eq!(review(&world, outsiders), "completed");
    assert_eq!(world.sessions(Phase::Fix), 0);

    world.script_first(Phase::Review, [finding("minor", "style", "Too curt")]);
    let writers = open_pull(&world.github.maintainer(), "greet", GREETING);
    assert_eq!(review(&world, writers), "merged");
    assert_eq!(world.origin.file("main", GREETING).unwrap(), "hello");
}

fn open_pull(author: &Person, branch: &str, path: &str) -> u64 {
    author.push(branch, path, "hi\n");
    author.open_pull(branch, "A change", "One file.")
}

/// Reviews a pull request to the end, and gives the kind of the outcome.
#[track_caller]
fn review(world: &World, pull: u64) -> Value {
    let mut run = world.dispatch(&["Look it over", "--pr", &pull.to_string(), "--wait"]);
    run["outcome"]["kind"].take()
}
