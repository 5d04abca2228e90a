//! Telling the operator that a run needs them, or has ended.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::single_workflow_world;
use crate::harness::model::Reply;
use crate::harness::{Phase, Recorder, TITLE, World, assert_mentions, assert_omits};

const PATH: &str = "/notice-path-canary";

#[test]
fn a_wait_for_a_person_and_the_end_are_each_told_once_across_restarts() {
    let mut world = World::new();
    let hook = notice_hook(&mut world, StatusCode::OK);
    world.script_first(Phase::Coding, [Reply::ask("Which language?")]);
    let issue = world.queue_issue();
    world.start();
    world.until("the first notice", || !hook.bodies().is_empty());

    world.restart();
    world.until_quiet();
    world
        .cli(&["tell", &issue.to_string(), "English"])
        .success();
    world.assert_merged_once(issue);
    world.stop();
    world.start();
    world.until_quiet();

    let [asked, ended] = <[Value; 2]>::try_from(hook.bodies()).unwrap();
    assert_eq!(asked["event"], "person_needed");
    assert_mentions(asked["text"].as_str().unwrap(), &[TITLE, "Which language?"]);
    assert_eq!(ended["event"], "session_completed");
    assert_eq!(ended["outcome"], "success");
    assert_eq!(ended["goal"], TITLE);
}

#[test]
fn slack_gets_only_escaped_text_even_from_a_dispatch_with_no_daemon() {
    let mut world = single_workflow_world("generic");
    let hook = notice_hook(&mut world, StatusCode::OK);
    world.config["WORKTRAIN_NOTIFY_FORMAT"] = json!("slack");

    world.complete_errand("Wake <!channel> & all");

    let [body] = <[Value; 1]>::try_from(hook.bodies()).unwrap();
    assert_eq!(body.as_object().unwrap().len(), 1);
    assert_mentions(
        body["text"].as_str().unwrap(),
        &["Wake &lt;!channel&gt; &amp; all"],
    );
}

#[test]
fn a_failing_webhook_changes_nothing_and_its_address_is_not_logged() {
    let mut world = World::new();
    let hook = notice_hook(&mut world, StatusCode::INTERNAL_SERVER_ERROR);
    let issue = world.queue_issue();
    world.start();

    world.assert_merged_once(issue);
    world.until("the warning", || {
        world.log().contains("a notice was not sent")
    });
    assert_eq!(hook.bodies().len(), 1);
    assert_omits(&world.log(), &[PATH]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_gets_the_text_as_one_argument_and_no_token() {
    let mut world = single_workflow_world("generic");
    let script = r#"printf '%s\n' "$#" "$4$GITHUB_TOKEN" > "$0.heard""#;
    let program = world.install_program("notify-send", script);
    world.config = json!({"WORKTRAIN_NOTIFY_DESKTOP": true});

    world.complete_errand("Say \"$(echo hi)\" in <b>");

    let heard = std::fs::read_to_string(program.with_extension("heard")).unwrap();
    assert!(heard.starts_with("4\n"), "{heard}");
    assert_mentions(&heard, &["Say \"$(echo hi)\" in &lt;b&gt;"]);
    assert_omits(&heard, &[crate::harness::github::TOKEN]);
}

fn notice_hook(world: &mut World, answer: StatusCode) -> Recorder {
    let hook = Recorder::start(PATH, answer);
    world.config = json!({"WORKTRAIN_NOTIFY_WEBHOOK": hook.url});
    hook
}
