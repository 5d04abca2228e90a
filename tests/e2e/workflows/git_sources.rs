//! Workflows that are fetched from a git repository.

use std::process::Stdio;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{ID, sample};
use crate::harness::{Git, World, assert_mentions, assert_omits};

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
fn a_token_in_a_sources_address_is_in_no_message_and_no_command_line() {
    let mut world = World::new();
    let trace = world.root().join("trace");
    let tracing = format!("[trace2]\nnormalTarget = {}\n", trace.display());
    world.write("user/.gitconfig", &tracing);
    let address = world.github.url().replace("://", "://robot:hunter2@");
    world.set_env("WORKFLOW_GIT_REPOS", &format!("{address}/absent.git"));
    let output = world.cli(&["workflow", "list"]);
    assert_mentions(&output.stderr, &["absent.git", "its workflows are missing"]);
    assert_omits(&output.stderr, &["hunter2"]);
    assert_mentions(&output.success(), &["wr.coding-task"]);
    let commands = fs::read_to_string(trace).unwrap();
    assert_mentions(&commands, &["clone"]);
    assert_omits(&commands, &["hunter2"]);
}

#[test]
fn a_link_in_a_git_source_is_not_followed() {
    let mut world = World::new();
    world.write("private.json", &sample("Private"));
    let link = world.checkout.path().join("sample.json");
    std::os::unix::fs::symlink(world.root().join("private.json"), link).unwrap();
    world.checkout.run(&["add", "."]);
    world.checkout.run(&["commit", "-m", "Add a link"]);
    let source = world.checkout.path().display().to_string();
    world.set_env("WORKFLOW_GIT_REPOS", &source);

    let output = world.cli(&["workflow", "list"]);
    assert_mentions(&output.stderr, &["sample.json"]);
    assert_omits(&output.success(), &[ID]);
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
