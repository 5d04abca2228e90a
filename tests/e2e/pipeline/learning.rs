//! What one run passes on to the next: notes, and lessons from what it missed.

use serde_json::json;

use crate::harness::github::Ci;
use crate::harness::model::Reply;
use crate::harness::{BODY, Phase, Scripted, TITLE, World, assert_mentions, assert_omits, finding};

#[test]
fn a_session_opens_with_the_diffs_size_and_a_bounded_share_of_earlier_notes() {
    let mut world = World::new();
    let notes = format!("keepsake {}", "~".repeat(10_000));
    for phase in [
        Phase::Classify,
        Phase::Discovery,
        Phase::Shaping,
        Phase::Review,
    ] {
        world.script_first(phase, [phase.finish_with_notes(&notes)]);
    }
    let issue = world.queue_issue();
    world.start();
    world.assert_merged_once(issue);
    assert_mentions(&world.openings(Phase::Review)[0], &["1 file changed"]);

    let opening = next_runs_opening(&world, "upstream_spec: docs/missing.md");
    let sessions = opening.matches("keepsake").count();
    assert!((1..=3).contains(&sessions), "{opening}");
    assert!(opening.matches('~').count() <= 8 * 1024);
}

#[test]
fn a_session_starts_without_a_source_of_context_that_fails() {
    let mut world = World::short_route();
    world.trigger["checks"] = json!(["sleep 600"]);
    let issue = world.queue_issue();
    world.start();
    // The commit needs the diff, and the daemon remembers it. So git fails after a restart.
    world.until("the commit", || world.log().contains("committed"));
    let no_stat = r#"case "$*" in *--stat*) exit 128 ;; esac; PATH=${PATH#*:} exec git "$@""#;
    world.install_program("git", no_stat);
    world.trigger["checks"] = json!(["true"]);
    world.restart();
    world.assert_merged_once(issue);

    assert_mentions(&world.log(), &["the session starts without the diff"]);
    assert_omits(&world.openings(Phase::Review)[0], &["1 file changed"]);
}

#[test]
fn misses_are_grouped_by_gap_and_only_an_accepted_lesson_is_taught() {
    let mut world = missing_twice();
    world.github.set_ci(|_| Ci::Pending);
    let issue = world.queue_issue();
    world.start();
    let groups = world.until_some("two lessons", || {
        let groups = world.cli(&["lessons", "--json"]).json();
        (groups[0]["count"] == 2).then_some(groups)
    });
    assert_eq!(groups[0]["gap"], "prompt");
    world.github.set_ci(|_| Ci::Passed);
    world.assert_merged_once(issue);

    let shown = world.on_the_run("show", &["--json"]).json();
    let mut analyses = shown["sessions"].as_array().unwrap().clone();
    analyses.retain(|session| session["phase"] == Phase::RootCause.name());
    assert_eq!(analyses.len(), 2, "{shown:#}");
    let story = world.on_the_run("show", &[]).success();
    for analysis in &analyses {
        assert_eq!(analysis["workflowId"], Phase::RootCause.workflow_id());
        assert_eq!(analysis["state"], "finished");
        assert_mentions(&story, &[analysis["id"].as_str().unwrap()]);
    }

    let lesson = &groups[0]["lessons"][0];
    let proposal = lesson["proposal"].as_str().unwrap();
    assert_eq!(lesson["accepted"], false);
    world.script(Phase::Classify, |_| Reply::hang());
    assert!(!next_runs_opening(&world, BODY).contains(proposal));

    let id = lesson["id"].to_string();
    let accepting = world.cli(&["lessons", "accept", id.trim_matches('"')]);
    accepting.success();
    assert_mentions(&next_runs_opening(&world, BODY), &[proposal]);
}

#[test]
fn a_failed_analysis_changes_nothing() {
    let mut world = missing_twice();
    world.script(Phase::RootCause, |_| Reply::fail(400));
    let issue = world.queue_issue();
    world.start();
    world.until_begun(Phase::RootCause);
    world.assert_merged_once(issue);
    let groups = world.cli(&["lessons", "--json"]).json();
    assert!(groups.as_array().unwrap().is_empty(), "{groups:#}");
}

/// A world whose first two reviews each find a major fault.
fn missing_twice() -> World {
    let mut world = World::short_pipeline();
    world.unset_setting("rootCauseAnalysis");
    let faults = ["Too curt", "Still too curt"];
    world.script_first(
        Phase::Review,
        faults.map(|fault| finding("major", "correctness", fault)),
    );
    world
}

/// Queues one more issue, and gives the first message of its first session.
#[track_caller]
fn next_runs_opening(world: &World, body: &str) -> String {
    let earlier = world.sessions(Phase::Classify);
    world.queue(TITLE, body);
    world.until_some("the next run to begin", || {
        world.openings(Phase::Classify).into_iter().nth(earlier)
    })
}
