//! The model proposes; the daemon checks each proposal, and writes.

use serde_json::json;

use super::{NEW_YEAR, create, fire, groomed_world, issue_titles, propose};
use crate::harness::{BODY, DONE, Phase, QUEUED, Scripted, TITLE, assert_mentions};

#[test]
fn sound_proposals_are_applied_and_the_rest_are_dropped_and_reported() {
    let mut world = groomed_world();
    world.trigger["cron"] = json!(NEW_YEAR);
    let maintainer = world.github.maintainer();
    let [done, undone, twin, stale] = [(); 4].map(|()| maintainer.open_issue(TITLE, BODY, &[]));
    let ranked = maintainer.open_issue(TITLE, BODY, &["priority:low"]);
    let queued = world.queue_issue();
    maintainer.push("greet", "greeting.txt", "hello\n");
    let pull = maintainer.open_pull("greet", "Add a greeting", &format!("See #{done}."));
    maintainer.merge(pull);
    propose(
        &world,
        json!([
            { "action": "close", "issue": undone, "mergedPullRequest": pull },
            { "action": "close", "issue": done, "mergedPullRequest": pull },
            { "action": "duplicate", "issue": twin, "of": undone },
            { "action": "obsolete", "issue": stale, "reason": "Nobody is new now." },
            { "action": "priority", "issue": ranked, "level": "high" },
            { "action": "priority", "issue": queued, "level": "high" },
            { "action": "maturity", "issue": undone, "level": "ready" },
            { "action": "maturity", "issue": queued, "level": "specced" },
        ]),
    );
    world.start();
    let report = fire(&world, "groom").to_string();

    let issue = |number| world.github.issue(number);
    assert!(!issue(done).is_open());
    assert!(issue(undone).is_open() && issue(undone).labels.is_empty());
    for (flagged, label) in [(twin, "worktrain:duplicate"), (stale, "worktrain:obsolete")] {
        assert!(issue(flagged).is_open() && issue(flagged).has_label(label));
        assert_eq!(issue(flagged).comments.len(), 1);
    }
    assert_eq!(issue(ranked).labels, ["priority:low"]);
    assert_eq!(
        issue(queued).labels,
        [QUEUED, "worktrain:priority:high", "worktrain:specced"]
    );
    assert_mentions(&report, &[&format!("#{ranked}")]);
    assert_mentions(&world.openings(Phase::Grooming)[0], &["Add a greeting"]);
}

#[test]
fn a_shaped_issue_is_later_implemented_from_its_pitch() {
    const PITCH: &str = "One file at the root holds one word, and nothing has to read it yet.";
    let mut world = groomed_world();
    world.trigger["cron"] = json!(NEW_YEAR);
    world.script(Phase::Shaping, |_| Phase::Shaping.finish_with_notes(PITCH));
    let issue = world.queue_issue();
    propose(&world, json!([{ "action": "shape", "issue": issue }]));
    world.start();
    fire(&world, "groom");
    assert!(world.github.issue(issue).has_label("worktrain:specced"));
    assert_eq!(world.github.issue(issue).comments_containing(PITCH), 1);

    assert_eq!(fire(&world, "app")["kind"], "merged");
    assert_eq!(
        world.phases()[3..],
        [Phase::Classify, Phase::Coding, Phase::Review]
    );
    assert_mentions(&world.openings(Phase::Coding)[0], &[PITCH]);
}

#[test]
fn writes_are_capped_our_own_are_no_news_and_nothing_is_filed_twice() {
    let mut world = groomed_world();
    world.other_triggers[0]["maxWrites"] = json!(1);
    world.other_triggers[0]["backlogPaths"] = json!(["TODO.md"]);
    world.origin.push_file("main", "TODO.md", "- Say hello\n");
    propose(&world, json!([create("Say hello"), create("Say goodbye")]));
    world.start();
    fire(&world, "groom");
    assert_eq!(issue_titles(&world), ["Say hello"]);
    fire(&world, "groom");
    assert_eq!(issue_titles(&world), ["Say hello", "Say goodbye"]);
    assert_eq!(world.sessions(Phase::Grooming), 1);

    let maintainer = world.github.maintainer();
    maintainer.close(world.github.issues()[0].number);
    maintainer.push("main", "TODO.md", "- Say hello, soon\n");
    fire(&world, "groom");
    assert_eq!(world.sessions(Phase::Grooming), 2);
    assert_eq!(issue_titles(&world), ["Say hello", "Say goodbye"]);
}

#[test]
fn an_outsiders_issue_is_neither_shown_nor_made_runnable() {
    let mut world = groomed_world();
    world.trigger["workOnAll"] = json!(true);
    let (maintainer, outsider) = (world.github.maintainer(), world.github.outsider());
    maintainer.open_issue(TITLE, BODY, &["worktrain:skip"]);
    let issue = outsider.open_issue("A stranger's title", "A stranger's wish", &[]);
    propose(
        &world,
        json!([
            { "action": "maturity", "issue": issue, "level": "ready" },
            { "action": "priority", "issue": issue, "level": "high" },
            { "action": "shape", "issue": issue },
        ]),
    );
    world.start();
    fire(&world, "groom");
    world.until_quiet();

    assert_eq!(world.phases(), [Phase::Grooming]);
    assert!(!world.openings(Phase::Grooming)[0].contains("stranger"));
    assert!(world.github.issue(issue).labels.is_empty());
}

#[test]
fn a_large_backlog_is_covered_in_batches() {
    let mut world = groomed_world();
    let titles: Vec<String> = (0..1_400).map(|index| format!("Wish {index:04}")).collect();
    let maintainer = world.github.maintainer();
    for title in &titles {
        maintainer.open_issue(title, BODY, &[]);
    }
    world.start();
    assert_eq!(fire(&world, "groom")["kind"], "completed");

    let batches = world.openings(Phase::Grooming);
    assert!(batches.len() > 1);
    let shown = batches.concat();
    assert_eq!(titles.iter().find(|title| !shown.contains(*title)), None);
}

#[test]
fn a_dry_run_prints_the_proposals_and_leaves_them_for_a_real_pass() {
    let mut world = groomed_world();
    world.github.maintainer().open_issue(TITLE, BODY, &[]);
    propose(&world, json!([create("Say goodbye")]));
    world.start();
    let printed = world.cli(&["run", "schedule", "groom", "--dry-run"]);
    assert_mentions(&printed.success(), &["Say goodbye"]);
    assert!(world.github.writes().is_empty());

    fire(&world, "groom");
    assert_eq!(issue_titles(&world), [TITLE, "Say goodbye"]);
}

#[test]
fn a_merge_starts_a_pass_if_that_is_asked_for() {
    let mut world = groomed_world();
    world.other_triggers[0]["afterMerge"] = json!(true);
    world.trigger["mode"] = json!("implement");
    let issue = world.queue_issue();
    world.start();
    world.until_begun(Phase::Grooming);
    world.until_settled(issue, DONE);
    assert_eq!(world.phases()[2..], [Phase::Review, Phase::Grooming]);
}
