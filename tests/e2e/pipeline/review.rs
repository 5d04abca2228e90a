//! A review passes, asks for a fix, or calls for audits and a person.

use serde_json::json;

use super::assert_held_for_a_person;
use crate::harness::Phase::{
    self, ArchitectureAudit, Classify, Coding, Fix, ProductionAudit, Review, Ux,
};
use crate::harness::github::Ci;
use crate::harness::{GREETING, NOTES, Scripted, World, assert_mentions, finding};

#[test]
fn a_major_finding_is_fixed_and_a_fresh_review_with_only_nits_passes() {
    let mut world = World::short_pipeline();
    world.script_first(
        Review,
        [
            finding("major", "correctness", "Too curt"),
            finding("nit", "style", "No full stop"),
        ],
    );
    let issue = world.queue_issue();
    world.start();
    world.assert_merged_once(issue);

    assert_eq!(world.phases(), [Classify, Coding, Review, Fix, Review]);
    assert_mentions(&world.until_begun(Fix).first_message(), &["Too curt"]);
    let merged = world.origin.file("main", GREETING).unwrap();
    assert_eq!(merged, "hello\nwarmly");
}

#[test]
fn a_blocking_verdict_needs_a_writers_approval_of_the_very_commit() {
    let mut world = World::short_pipeline();
    world.script(Review, |_| {
        Review.finish_with(json!({ "verdict": "blocking" }))
    });
    let issue = world.queue_issue();
    world.start();
    assert_held_for_a_person(&world);
    let (pull, maintainer) = (world.github.only_pull(), world.github.maintainer());

    hold_ci(&world);
    world.on_the_run("approve", &[]).success();
    let newer = maintainer.push(&pull.branch, "extra.txt", "After the approval\n");
    world.github.set_ci(|_| Ci::Passed);
    world.until_commented(pull.number, &newer[..7]);
    let outsider = world.github.outsider();
    outsider.comment(pull.number, "/worktrain approve");
    assert_held_for_a_person(&world);

    maintainer.comment(pull.number, "/worktrain approve");
    world.assert_merged_once(issue);
    assert_eq!(world.github.merges()[0].head, newer);
    assert_eq!(world.phases(), [Classify, Coding, Review, Review]);
}

#[test]
fn critical_findings_get_a_second_review_their_audits_in_order_and_a_person() {
    let mut world = World::short_pipeline();
    let findings = ["ux", "design", "security"].map(|category| {
        json!({ "severity": "critical", "findingCategory": category, "summary": "A grave fault" })
    });
    let verdict = json!({ "verdict": "blocking", "findings": findings });
    world.script_first(Review, [Review.finish_with(verdict)]);
    let audits = [ProductionAudit, ArchitectureAudit, Ux];
    for audit in audits {
        world.script(audit, move |_| audit.finish_with_notes(&notes_of(audit)));
    }
    let issue = world.queue_issue();
    world.start();
    assert_held_for_a_person(&world);

    assert_eq!(world.phases()[..4], [Classify, Coding, Review, Review]);
    assert_eq!(world.phases()[4..], audits);
    assert_mentions(
        &world.until_begun(Ux).first_message(),
        &[&notes_of(ProductionAudit), &notes_of(ArchitectureAudit)],
    );
    for audit in audits {
        world.until_commented(world.github.only_pull().number, &notes_of(audit));
    }

    world.github.set_ci(|_| Ci::Pending);
    world.restart();
    world.on_the_run("approve", &[]).success();
    world.until_waiting_for("ci");
    assert!(world.github.merges().is_empty());
    world.github.set_ci(|_| Ci::Passed);
    world.assert_merged_once(issue);
}

#[test]
fn once_critical_neither_a_clean_fix_nor_a_retry_merges_by_itself() {
    let mut world = World::short_pipeline();
    world.script_first(
        Review,
        [
            finding("minor", "style", "Too curt"),
            finding("critical", "performance", "It never ends"),
        ],
    );
    world.queue_issue();
    world.start();
    assert_held_for_a_person(&world);
    assert_eq!(world.phases()[3..], [Fix, Review, Review, ProductionAudit]);

    let (pull, maintainer) = (world.github.only_pull().number, world.github.maintainer());
    maintainer.request_changes(pull, "Make it end.", &[]);
    until_reviews(&world, 4);
    // With the request withdrawn, only the critical finding stands in the way.
    maintainer.approve(pull);
    assert_held_for_a_person(&world);
    assert_eq!(world.sessions(Fix), 2);

    world.on_the_run("reject", &["Not like this"]).success();
    assert_eq!(world.until_ended(1)[0]["outcome"]["kind"], "cancelled");
    world.retry(&["--from", "review"]);
    until_reviews(&world, 5);
    assert_held_for_a_person(&world);
    let inbox = world.cli(&["inbox", "--json"]).success();
    assert_mentions(&inbox, &["critical"]);
}

#[test]
fn a_critical_change_can_be_approved_by_comment_while_ci_still_runs() {
    let mut world = World::short_pipeline();
    world.script_first(Review, [finding("critical", "security", "It leaks")]);
    world.github.set_ci(|_| Ci::Pending);
    let issue = world.queue_issue();
    world.start();
    world.until_waiting_for("person");
    world
        .github
        .maintainer()
        .comment(world.github.only_pull().number, "/worktrain approve");
    world.until_waiting_for("ci");
    assert!(world.github.merges().is_empty());
    world.github.set_ci(|_| Ci::Passed);
    world.assert_merged_once(issue);
}

#[test]
fn a_rejection_written_during_the_review_stops_the_merge() {
    let mut world = World::short_pipeline();
    let github = world.github.clone();
    world.script(Review, move |_| {
        github
            .maintainer()
            .comment(github.only_pull().number, "/worktrain reject not now");
        Review.finish()
    });
    world.queue_issue();
    world.start();
    assert_eq!(world.until_ended(1)[0]["outcome"]["kind"], "cancelled");
    assert!(world.github.merges().is_empty());
}

fn notes_of(audit: Phase) -> String {
    format!("From {}: {NOTES}", audit.name())
}

#[track_caller]
fn until_reviews(world: &World, count: usize) {
    world.until(&format!("{count} reviews"), || {
        world.sessions(Review) == count
    });
}

/// Sets CI running, and waits until no look that found it green can still be on its way.
#[track_caller]
fn hold_ci(world: &World) {
    world.github.set_ci(|_| Ci::Pending);
    let before = world.github.log().len();
    world.until("two more looks at CI", || {
        let log = world.github.log();
        let since = log[before..].iter();
        let looks = since.filter(|exchange| exchange.request.is("GET", "/check-runs"));
        looks.count() >= 2
    });
}
