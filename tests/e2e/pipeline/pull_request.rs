//! What a run does about CI, a moving base and people's reviews, and what it writes for them.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::assert_held_for_a_person;
use crate::harness::github::{Ci, Rules};
use crate::harness::{BODY, GREETING, NOTES, Phase, Scripted, World, assert_mentions};

#[test]
fn ci_that_passes_on_a_rerun_needs_no_fix() {
    let mut world = World::short_pipeline();
    world.github.set_ci(|commit| match commit.reruns {
        0 => Ci::Failed("The runner was lost".to_owned()),
        _ => Ci::Passed,
    });
    let issue = world.queue_issue();
    world.start();
    world.assert_merged_once(issue);
    assert_eq!((reruns(&world), world.sessions(Phase::Fix)), (1, 0));
}

#[test]
fn ci_that_stays_red_gets_a_fix_with_the_log_and_a_new_review() {
    let mut world = World::short_pipeline();
    world
        .github
        .set_ci(|commit| match commit.file(GREETING).as_deref() {
            Some("hello") => Ci::Failed("expected more warmth".to_owned()),
            _ => Ci::Passed,
        });
    let issue = world.queue_issue();
    world.start();
    world.assert_merged_once(issue);

    assert_eq!((reruns(&world), world.sessions(Phase::Review)), (1, 2));
    let fix = world.until_begun(Phase::Fix);
    assert_mentions(&fix.first_message(), &["expected more warmth"]);
}

#[test]
fn two_runs_that_edit_one_line_both_merge_and_no_marker_is_committed() {
    let mut world = World::short_pipeline();
    world.script(Phase::Coding, |turn| {
        let is_french = turn.first_message().contains("In French");
        let word = if is_french { "bonjour" } else { "hello" };
        Phase::Coding.run_then_finish(turn, &format!("echo {word} > README.md"))
    });
    let leaves_the_markers = AtomicBool::new(true);
    world.script(Phase::Fix, move |turn| {
        if leaves_the_markers.swap(false, Ordering::SeqCst) {
            return Phase::Fix.finish();
        }
        Phase::Fix.run_then_finish(turn, "echo hello, bonjour > README.md")
    });
    world.github.set_ci(|_| Ci::Pending);
    world.queue("In English", BODY);
    world.queue("In French", BODY);
    world.start();
    world.until("both pull requests", || world.github.pulls().len() == 2);
    world.github.set_ci(|_| Ci::Passed);
    world.until_ended(2);

    assert_eq!(world.github.merges().len(), 2);
    let merged = world.origin.file("main", "README.md").unwrap();
    assert_eq!(merged, "hello, bonjour");
    assert_eq!(world.sessions(Phase::Fix), 2);
    for merge in world.github.merges() {
        let history = world.origin.run(&["log", "-m", "--patch", &merge.head]);
        assert!(!history.contains("<<<<<<<"), "{history}");
    }
}

#[test]
fn a_branch_that_must_be_up_to_date_takes_the_base_in_and_is_reviewed_again() {
    let mut world = World::short_pipeline();
    world.github.set_rules(Rules {
        up_to_date: true,
        ..Rules::default()
    });
    world.github.set_ci(|commit| match commit.file("news.txt") {
        Some(_) => Ci::Passed,
        None => Ci::Pending,
    });
    let issue = world.queue_issue();
    world.start();
    world.until_waiting_for("ci");
    let news = world.github.maintainer().push("main", "news.txt", "New\n");
    world.assert_merged_once(issue);

    let merged = &world.github.merges()[0].head;
    assert!(world.origin.is_ancestor(&news, merged));
    assert_eq!(world.phases()[2..], [Phase::Review, Phase::Review]);
}

#[test]
fn each_batch_of_a_writers_remarks_gets_one_fix_and_a_reply() {
    let mut world = World::short_pipeline();
    world.unset_setting("autoMerge");
    world.unset_setting("rootCauseAnalysis");
    world.queue_issue();
    world.start();
    world.until_waiting_for("person");
    let (pull, maintainer) = (world.github.only_pull().number, world.github.maintainer());
    let until_answered = |batches: usize| {
        world.until("a reply and a new review", || {
            world.github.issue(pull).comments_containing(NOTES) == batches
                && world.sessions(Phase::Review) == batches + 1
        });
        assert_held_for_a_person(&world);
    };

    let outsider = world.github.outsider();
    outsider.request_changes(pull, "Use capitals.", &[]);
    let remarks = [(GREETING, 1, "Too curt"), (GREETING, 1, "No full stop")];
    maintainer.request_changes(pull, "Be kinder.", &remarks);
    until_answered(1);
    maintainer.comment_on_lines(pull, &[(GREETING, 2, "Once more")]);
    until_answered(2);

    let fixes = world.openings(Phase::Fix);
    assert_eq!(fixes.len(), 2);
    assert_mentions(&fixes[0], &["Be kinder.", "Too curt", "No full stop"]);
    assert_mentions(&fixes[1], &["Once more"]);
    assert!(!fixes.concat().contains("Use capitals."));
    let analysis = world.until_begun(Phase::RootCause);
    assert_mentions(&analysis.first_message(), &["Be kinder."]);
}

#[test]
fn one_comment_shows_progress_and_the_pull_request_explains_itself() {
    let mut world = World::short_pipeline();
    world.script(Phase::Coding, |turn| {
        if turn.is_first() {
            return Phase::Coding.run_then_finish(turn, "echo hello > greeting.txt");
        }
        Phase::Coding.finish_with(json!({ "prBody": "Newcomers felt ignored." }))
    });
    world.github.set_ci(|_| Ci::Pending);
    let issue = world.queue_issue();
    world.start();
    world.until_commented(issue, "CI");
    assert_eq!(world.github.issue(issue).comments.len(), 1);
    world.github.set_ci(|_| Ci::Passed);
    world.assert_merged_once(issue);

    let comments = world.github.issue(issue).comments;
    let tell_the_outcome: Vec<bool> = comments
        .iter()
        .map(|comment| comment.body.contains("Merged"))
        .collect();
    assert_eq!(tell_the_outcome, [false, true], "{comments:#?}");
    let body = world.github.issue(world.github.only_pull().number).body;
    assert_mentions(
        &body.unwrap(),
        &["Newcomers felt ignored.", "test -f README.md", "$"],
    );
}

fn reruns(world: &World) -> usize {
    let writes = world.github.writes();
    let paths = writes.iter().map(|write| &write.request.path);
    paths.filter(|path| path.contains("rerun")).count()
}

#[test]
fn a_crowd_of_waiting_pull_requests_shares_one_list_and_still_hears_an_approval() {
    const CROWD: usize = 21;
    let mut world = World::short_pipeline();
    world.trigger["autoMerge"] = json!(false);
    world.trigger["maxOpenRuns"] = json!(CROWD);
    // Until there is a crowd, frequent looks would only slow its making.
    world.trigger["source"]["pollIntervalSeconds"] = json!(2);
    for _ in 0..CROWD {
        world.queue_issue();
    }
    world.start();
    for count in 1..=CROWD {
        world.until("another pull request", || {
            world.github.pulls().len() >= count
        });
    }
    world.until("all to wait", || {
        world.runs().iter().all(|run| run["waitingFor"] == "person")
    });
    world.until("polls that read only a few pull requests", || {
        let before = world.github.log().len();
        world.after_polls(3);
        let log = world.github.log();
        let looks = log[before..]
            .iter()
            .filter(|it| it.request.is("GET", "/reviews"));
        looks.count() < CROWD / 3
    });

    let pulls = world.github.pulls();
    world
        .github
        .maintainer()
        .comment(pulls[0].number, "/worktrain approve");
    world.cli(&["approve", &pulls[1].number.to_string()]);
    world.until("both merges", || world.github.merges().len() == 2);
}
