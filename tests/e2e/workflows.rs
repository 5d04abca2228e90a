//! `worktrain workflow`, and where workflows are found.

use std::process::Stdio;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Git, World, assert_mentions, assert_omits};

const ID: &str = "team.sample";

#[test]
fn list_sees_the_checkout_from_a_subfolder_whatever_else_is_broken() {
    let world = World::new();
    world.write(world.home.join("triggers.yml"), "triggers: [");
    world.write(world.home.join("config.json"), "{");
    world.write("app/.workrail/workflows/own.json", &sample("Own"));
    world.write("app/.workrail/workflows/torn.json", "{\n  oops");
    world.write("app/src/main.rs", "");

    let mut command = world.command(&["workflow", "list"]);
    let output = command
        .current_dir(world.root().join("app/src"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let listed = String::from_utf8_lossy(&output.stdout);
    assert_mentions(&listed, &[ID, "own.json", "wr.coding-task"]);
    assert_omits(&listed, &["coding-task-workflow-agentic"]);
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["torn.json:2:3"]);
}

#[test]
fn show_resolves_an_alias_and_names_the_routine_behind_a_step() {
    let world = World::new();
    let shown = world.cli(&["workflow", "show", "exploration-workflow"]);
    assert_mentions(
        &shown.success(),
        &["wr.discovery", "wr.routine-tension-driven-design"],
    );
    let diagram = world.cli(&["workflow", "show", "wr.discovery", "--mermaid"]);
    assert!(diagram.success().starts_with("flowchart TD\n"));
    let unknown = world.cli(&["workflow", "show", "wr.discovry"]);
    assert_mentions(&unknown.failure(), &["did you mean `wr.discovery`"]);
}

#[test]
fn validate_places_errors_and_only_an_error_fails_it() {
    let world = World::new();
    world.write("loose.json", &sample("Loose").replace("goal", "gaol"));
    world.write("torn.json", "{\n  oops");

    let warned = world.cli(&["workflow", "validate", "loose.json"]).success();
    assert_mentions(&warned, &["warning", "`gaol`", "loose.json is valid"]);

    let files = ["torn.json", "absent.json", "loose.json"];
    let failed = world.cli(&[["workflow", "validate", "--json"], files].concat());
    assert_eq!(failed.code, Some(1));
    let verdict: Value = serde_json::from_str(&failed.stdout).unwrap();
    assert_eq!(verdict["valid"], false);
    assert_eq!(verdict["problems"][0]["line"], 2);
    assert_eq!(verdict["problems"][1]["file"], "absent.json");
}

#[test]
fn files_that_are_validated_together_may_use_each_other() {
    let world = World::new();
    let mut caller: Value = serde_json::from_str(&sample("Caller")).unwrap();
    caller["steps"] =
        json!([{"id": "call", "title": "Call", "templateCall": {"templateId": "routine-mine"}}]);
    world.write("caller.json", &caller.to_string());
    world.write("mine.json", &sample("Mine").replace(ID, "routine-mine"));

    let alone = world.cli(&["workflow", "validate", "caller.json"]);
    assert_eq!(alone.code, Some(1));
    let together = world.cli(&["workflow", "validate", "caller.json", "mine.json"]);
    together.success();
}

#[test]
fn schema_prints_a_json_schema() {
    let schema = World::new().cli(&["workflow", "schema"]).json();
    assert!(schema["properties"]["steps"].is_object());
}

#[test]
fn a_git_source_is_fetched_again_only_when_it_is_due() {
    let (mut world, source) = with_git_source();
    assert_eq!(name(&world), "First");
    source.push_file("main", "workflows/sample.json", &sample("Second"));
    assert_eq!(name(&world), "First");
    world.set_env("WORKFLOW_GIT_SYNC_INTERVAL", "0");
    assert_eq!(name(&world), "Second");
}

#[test]
fn a_git_source_beats_the_home_and_gives_way_to_the_checkout() {
    let (world, _) = with_git_source();
    world.write(world.home.join("workflows/sample.json"), &sample("Home"));
    assert_eq!(name(&world), "First");
    world.write(".workrail/workflows/sample.json", &sample("Checkout"));
    assert_eq!(name(&world), "Checkout");
}

#[test]
fn config_json_names_a_source_and_its_branch() {
    let (mut world, source) = with_git_source();
    source.push_file("next", "workflows/sample.json", &sample("Next"));
    world.unset_env("WORKFLOW_GIT_REPOS");
    world.config =
        json!({"WORKFLOW_GIT_REPO_URL": source.path(), "WORKFLOW_GIT_REPO_BRANCH": "next"});
    world.write_settings();
    assert_eq!(name(&world), "Next");
}

#[test]
fn an_unreachable_source_warns_and_its_last_copy_is_used() {
    let (mut world, source) = with_git_source();
    world.set_env("WORKFLOW_GIT_SYNC_INTERVAL", "0");
    assert_eq!(name(&world), "First");
    fs::remove_dir_all(source.path()).unwrap();

    let output = world.cli(&["workflow", "show", ID, "--json"]);
    assert_mentions(&output.stderr, &["cannot fetch", "the last copy is used"]);
    assert_eq!(output.json()["name"], "First");
}

#[test]
fn a_token_in_a_sources_address_is_not_shown() {
    let mut world = World::new();
    let address = world.github.url().replace("://", "://robot:hunter2@");
    world.set_env("WORKFLOW_GIT_REPOS", &format!("{address}/absent.git"));
    let output = world.cli(&["workflow", "list"]);
    assert_mentions(&output.stderr, &["absent.git", "its workflows are missing"]);
    assert_omits(&output.stderr, &["hunter2"]);
    assert_mentions(&output.success(), &["wr.coding-task"]);
}

#[test]
fn processes_that_fetch_at_once_each_see_a_whole_copy() {
    let (mut world, _) = with_git_source();
    world.set_env("WORKFLOW_GIT_SYNC_INTERVAL", "0");
    thread::scope(|scope| {
        for _ in 0..4 {
            let mut command = world.command(&["workflow", "show", ID]);
            command.stdout(Stdio::null());
            scope.spawn(move || assert!(command.status().unwrap().success()));
        }
    });
}

fn with_git_source() -> (World, Git) {
    let mut world = World::new();
    let source = world.origin.clone();
    source.push_file("main", "workflows/sample.json", &sample("First"));
    world.set_env("WORKFLOW_GIT_REPOS", source.path().to_str().unwrap());
    (world, source)
}

#[track_caller]
fn name(world: &World) -> Value {
    world.cli(&["workflow", "show", ID, "--json"]).json()["name"].take()
}

fn sample(name: &str) -> String {
    let workflow = json!({
        "id": ID,
        "name": name,
        "description": "Plans the work.",
        "version": "1.0.0",
        "steps": [{"id": "plan", "title": "Plan", "prompt": "Plan {{goal}}."}],
    });
    format!("{workflow:#}")
}
