//! The agent's questions, and the operator's controls.

use serde_json::json;

use crate::harness::model::{Latch, Reply};
use crate::harness::{Phase, Scripted, World, assert_mentions};

#[test]
fn a_writers_answer_resumes_the_session_that_asked() {
    const QUESTION: &str = "In which language?";
    let mut world = World::short_pipeline();
    world.script_first(Phase::Coding, [Reply::ask(QUESTION)]);
    let issue = world.queue_issue();
    world.start();
    world.until_commented(issue, QUESTION);
    let inbox = world.cli(&["inbox", "--json"]).json();
    assert_eq!(inbox[0]["issue"], issue);
    assert_mentions(inbox[0]["message"].as_str().unwrap(), &[QUESTION]);

    assert_mentions(&world.on_the_run("approve", &[]).stderr, &["`tell`"]);

    world.restart();
    world.github.outsider().comment(issue, "In Latin.");
    world.until_quiet();
    assert_eq!(world.turns(Phase::Coding).len(), 1);

    world.github.maintainer().comment(issue, "In English.");
    world.assert_merged_once(issue);
    assert_eq!(world.sessions(Phase::Coding), 1);
    let resumed = world.turns(Phase::Coding)[1].text();
    assert_mentions(&resumed, &["In English."]);
    assert!(!resumed.contains("In Latin."));
    assert_eq!(world.github.issue(issue).comments_containing(QUESTION), 1);
    assert_eq!(world.cli(&["inbox", "--json"]).json(), json!([]));
}

#[test]
fn tell_reaches_the_session_that_status_shows_under_the_run() {
    const ADVICE: &str = "Keep it short.";
    let mut world = World::short_pipeline();
    let latch = Latch::closed();
    let told = latch.clone();
    world.script(Phase::Coding, move |turn| {
        if turn.text().contains(ADVICE) {
            return Phase::Coding.run_then_finish(turn, "echo hi > greeting.txt");
        }
        Reply::bash(&format!("echo {}", turn.calls().len())).held_by(&told)
    });
    let issue = world.queue_issue();
    world.start();
    world.until_begun(Phase::Coding);
    assert_eq!(
        world.actors("SessionRunner")[0]["parent"],
        world.actors("PipelineCoordinator")[0]["id"]
    );

    world.on_the_run("tell", &[ADVICE]).success();
    latch.open();
    world.assert_merged_once(issue);
    assert_eq!(world.sessions(Phase::Coding), 1);
}

#[test]
fn cancel_ends_the_run_and_leaves_its_pull_request() {
    let mut world = World::short_pipeline();
    world.script(Phase::Review, |_| Reply::hang());
    let issue = world.queue_issue();
    world.start();
    world.until_begun(Phase::Review);
    world.on_the_run("cancel", &[]).success();
    world.until_let_go(issue);

    assert_eq!(world.only_run()["outcome"]["kind"], "cancelled");
    let pull = world.github.only_pull();
    assert!(world.github.issue(pull.number).is_open());
    assert_eq!(world.origin.resolve(&pull.branch), Some(pull.head));
}

#[test]
fn takeover_prints_a_fetch_that_brings_the_uncommitted_work() {
    let mut world = World::short_pipeline();
    let replies = [Reply::bash("echo halfway > draft.txt"), Reply::hang()];
    world.script_first(Phase::Coding, replies);
    world.queue_issue();
    world.start();
    world.until_turn(Phase::Coding, 1);
    let printed = world.on_the_run("takeover", &[]).success();

    let (_, rest) = printed.split_once("git fetch").unwrap();
    let words = rest.lines().next().unwrap().split_whitespace();
    let arguments = words
        .take_while(|word| *word != "&&")
        .map(|word| word.trim_matches(['\'', '`']));
    let fetch: Vec<&str> = ["fetch"].into_iter().chain(arguments).collect();
    world.checkout.run(&fetch);
    let draft = world.checkout.file("FETCH_HEAD", "draft.txt");
    assert_eq!(draft.unwrap(), "halfway");
    assert_eq!(world.only_run()["outcome"]["kind"], "cancelled");
}

#[test]
fn a_pause_outlasts_a_restart_and_ends_with_resume() {
    let mut world = World::short_pipeline();
    world.start();
    world.cli(&["pause"]).success();
    world.restart();
    let issue = world.queue_issue();
    world.until_quiet();
    assert!(world.model.turns().is_empty());

    world.cli(&["resume"]).success();
    world.assert_merged_once(issue);
}

#[test]
fn a_retry_goes_on_at_the_failed_phase_unless_it_is_fresh() {
    let mut world = World::short_pipeline();
    world.script(Phase::Coding, |_| Phase::Coding.finish());
    let issue = world.queue_issue();
    world.start();
    world.assert_escalated_once(issue);

    world.github.maintainer().comment(issue, "/worktrain retry");
    world.until("coding again", || world.sessions(Phase::Coding) == 2);
    world.until_ended(1);
    assert_eq!(world.sessions(Phase::Classify), 1);

    world.unscript(Phase::Coding);
    world.retry(&["--fresh"]);
    world.assert_merged_once(issue);
    assert_eq!(world.sessions(Phase::Classify), 2);
}
