//! Work that the clock starts. What is due, and when, is tested beside the policy.

use std::fs;

use chrono::{Datelike, Utc};
use serde_json::json;

use super::{NEW_YEAR, create, fire, issue_titles, single_workflow_world};
use crate::harness::model::{Latch, Reply};
use crate::harness::{GREETING, NOTES, Phase, Scripted, TITLE, World, assert_mentions};

#[test]
fn a_schedule_shows_its_next_firing_and_skips_one_while_its_run_goes_on() {
    let mut world = scheduled_world();
    let latch = Latch::closed();
    world.script_first(Phase::Workflow, [Phase::Workflow.finish().held_by(&latch)]);
    world.start();
    let next_year = (Utc::now().year() + 1).to_string();
    let validated = world.cli(&["trigger", "validate"]).success();
    assert_mentions(&validated, &[&next_year]);
    world.until("the next firing in the status", || {
        let scheduler = json!(world.actors("GroomingScheduler"));
        scheduler.to_string().contains(&next_year)
    });
    assert!(world.runs().is_empty());

    world.cli(&["run", "schedule", "app"]).success();
    assert_mentions(
        &world.until_begun(Phase::Workflow).first_message(),
        &[TITLE],
    );
    world.cli(&["run", "schedule", "app"]).failure();
    latch.open();
    world.until_ended(1);
    assert_eq!(world.only_run()["outcome"]["kind"], "completed");
}

#[test]
fn a_scheduled_audit_files_each_finding_once() {
    let mut world = scheduled_world();
    world.trigger["fileIssues"] = json!(true);
    world.script(Phase::Workflow, |_| {
        let mut findings = Phase::Grooming.handoff().unwrap();
        findings["proposals"] = json!([create("Say hello")]);
        let step = json!({ "notes": NOTES, "artifacts": [findings] });
        Reply::call("complete_step", step)
    });
    world.start();
    for _ in 0..2 {
        assert_eq!(fire(&world, "app")["kind"], "completed");
        assert_eq!(issue_titles(&world), ["Say hello"]);
    }
}

#[test]
fn a_schedule_with_no_workflow_takes_its_goal_through_the_pipeline() {
    let mut world = World::new();
    world.trigger["provider"] = json!("schedule");
    world.trigger["cron"] = json!(NEW_YEAR);
    world.trigger["goal"] = json!(TITLE);
    world.start();
    assert_eq!(fire(&world, "app")["kind"], "merged");
    assert_eq!(world.sessions(Phase::Shaping), 1);
    assert_eq!(world.origin.file("main", GREETING).unwrap(), "hello");
}

#[test]
fn a_queue_with_a_cron_claims_only_when_it_fires() {
    let mut world = World::new();
    world.trigger["cron"] = json!(NEW_YEAR);
    // Its polls measure the time in which the first queue must do nothing.
    let mut idle = world.queue_trigger("idle");
    idle["queueLabel"] = json!("unused");
    world.other_triggers.push(idle);
    let issue = world.queue_issue();
    world.start();
    world.until_quiet();
    assert!(world.runs().is_empty());

    world.cli(&["run", "schedule", "app"]).success();
    world.assert_merged_once(issue);
}

#[test]
fn a_wrong_cron_or_zone_stops_the_start_with_its_line_and_an_example() {
    for (key, wrong, example) in [
        ("cron", "61 25 1 1 1", "* *"),
        ("timezone", "Mars/Olympus", "America/"),
    ] {
        let mut world = scheduled_world();
        world.trigger[key] = json!(wrong);
        world.write_settings();
        let settings = fs::read_to_string(world.home.join("triggers.yml")).unwrap();
        let index = settings.lines().position(|line| line.contains(wrong));
        let place = format!("triggers.yml:{}", index.unwrap() + 1);

        let error = world.cli(&["daemon", "start", "--foreground"]).failure();
        assert_mentions(&error, &[&place, example]);
    }
}

fn scheduled_world() -> World {
    let mut world = single_workflow_world("schedule");
    world.trigger["cron"] = json!(NEW_YEAR);
    world.trigger["timezone"] = json!("UTC");
    world.trigger["goal"] = json!(TITLE);
    world
}
