//! The setup commands: `demo`, `init`, `doctor` and `daemon install`.

use std::fs::{self, File};
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::github::{self, Permission};
use crate::harness::model;
use crate::harness::{
    ChildGuard, LivenessProbe, TestEnv, assert_mentions, assert_omits, reserve_port, snapshot,
};

/// Sets `TMPDIR` to a new empty folder, and returns that folder.
fn use_own_temp(env: &mut TestEnv) -> PathBuf {
    let temp = env.root().join("t");
    fs::create_dir(&temp).unwrap();
    env.set_env("TMPDIR", temp.to_str().unwrap());
    temp
}

fn checkout(env: &TestEnv) -> &str {
    env.checkout.path().to_str().unwrap()
}

#[test]
fn the_demo_merges_a_real_fix_and_leaves_nothing_behind() {
    let mut env = TestEnv::new();
    env.unset_env("GITHUB_TOKEN");
    env.unset_env("ANTHROPIC_API_KEY");
    let temp = use_own_temp(&mut env);
    let before = snapshot(env.root());

    let shown = env.cli(&["demo"]).success();

    assert_mentions(&shown, &["discovery", "shaping", "the checks passed"]);
    assert_eq!(shown.matches("edits slug.sh").count(), 1, "{shown}");
    assert_mentions(
        &shown,
        &["diff --git a/slug.sh", "scripted", "worktrain init"],
    );
    assert_eq!(snapshot(env.root()), before);
    assert_eq!(fs::read_dir(temp).unwrap().count(), 0);
    assert!(env.model.turns().is_empty());
}

#[test]
fn a_rehearsal_uses_the_triggers_commands_and_writes_only_to_a_copy() {
    let mut env = TestEnv::new();
    env.trigger["sandbox"] = json!({"env": {"FLAVOUR": "mint"}});
    env.trigger["setup"] = json!(["echo $FLAVOUR > installed"]);
    env.trigger["checks"] = json!(["grep mint installed"]);
    env.write_settings();
    let before = snapshot(env.root());

    let result = env
        .cli(&["demo", "--json", "--repo", checkout(&env)])
        .json();

    assert_eq!(result["run"]["outcome"]["kind"], "merged");
    assert_mentions(result["diff"].as_str().unwrap(), &["rehearsal.txt"]);
    assert_eq!(snapshot(env.root()), before);
    assert!(env.github.log().is_empty() && env.model.turns().is_empty());
}

#[test]
fn a_rehearsal_does_not_use_the_users_cluster() {
    let mut env = TestEnv::new();
    let (closed_port, _reservation) = reserve_port();
    let address = format!("127.0.0.1:{closed_port}");
    env.set_env(
        "WORKTRAIN_DATABASE_URL",
        &format!("postgres://{address}/runs"),
    );
    env.set_env("WORKTRAIN_TEMPORAL_ADDRESS", &address);
    env.write_settings();

    let result = env.cli(&["demo", "--json", "--repo", checkout(&env)]);

    assert_eq!(result.json()["run"]["outcome"]["kind"], "merged");
}

#[test]
fn a_rehearsal_fails_when_a_check_does() {
    let mut env = TestEnv::new();
    env.trigger["checks"] = json!(["test -f absent.txt"]);
    env.write_settings();

    let output = env.cli(&["demo", "--repo", checkout(&env)]);

    assert_eq!(output.code, Some(1), "{output:#?}");
    assert_mentions(&output.stdout, &["escalated", "worktrain doctor"]);
}

/// Signals `demo --repo` during its setup command, and returns the demo's `TMPDIR`.
fn signal_a_rehearsal(env: &mut TestEnv, signal: Signal) -> PathBuf {
    let (temp, probe) = (use_own_temp(env), LivenessProbe::new());
    env.trigger["setup"] = json!([format!("{}\nwait", probe.command())]);
    env.write_settings();
    let log = File::create(env.root().join("demo.log")).unwrap();
    let mut command = env.command(&["demo", "--repo", checkout(env)]);
    command.stdout(log.try_clone().unwrap()).stderr(log);
    let mut demo = ChildGuard(command.spawn().unwrap());
    let setup = probe.until_started(env);

    kill_process(Pid::from_child(&demo.0), signal).unwrap();

    let exit = env.until_some("the demo to end", || demo.0.try_wait().unwrap());
    assert!(!exit.success());
    setup.until_gone(env);
    temp
}

#[test]
fn ctrl_c_ends_the_demo_and_removes_its_folder() {
    let mut env = TestEnv::new();
    let temp = signal_a_rehearsal(&mut env, Signal::INT);
    assert_eq!(fs::read_dir(temp).unwrap().count(), 0);
}

#[test]
fn the_daemon_ends_even_with_a_demo_that_is_killed() {
    signal_a_rehearsal(&mut TestEnv::new(), Signal::KILL);
}

#[test]
fn init_writes_a_trigger_that_doctor_passes() {
    let env = TestEnv::new();
    env.write("app/Makefile", "test:\n\ttrue\n");
    env.checkout.run(&["add", "Makefile"]);

    let result = env.cli(&["init", "--yes", "--json", "-w", "app"]).json();

    assert_eq!(result["trigger"]["checks"], json!(["make test"]));
    let file = env.home.join("triggers.yml");
    let text = fs::read_to_string(&file).unwrap();
    fs::write(file, text.replace("make test", "test -f README.md")).unwrap();
    assert_omits(&env.cli(&["doctor"]).success(), &["triggers.yml:"]);
}

#[test]
fn init_appends_once_and_keeps_what_was_there() {
    let mut env = TestEnv::new();
    env.unset_env("GITHUB_TOKEN");
    let address = "git@github.com:acme/app.git";
    env.checkout.run(&["remote", "set-url", "origin", address]);
    let old = "\u{feff}triggers:\r\n- id: app # Mine\r\n  provider: generic\r\n  workspacePath: .";
    let file = env.home.join("triggers.yml");
    env.write(&file, old);

    let printed = env.cli(&["init", "--yes", "-w", "app"]).success();

    assert_mentions(&printed, &["GITHUB_TOKEN=", "worktrain doctor app-2"]);
    let text = fs::read_to_string(&file).unwrap();
    assert_mentions(
        text.strip_prefix(old).unwrap(),
        &["acme/app", "$GITHUB_TOKEN\r\n"],
    );
    assert_mentions(
        &env.cli(&["init", "--yes", "-w", "app"]).success(),
        &["already"],
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
}

#[test]
fn init_writes_nothing_without_confirmation() {
    let env = TestEnv::new();
    assert_mentions(&env.cli(&["init", "-w", "app"]).failure(), &["--yes"]);
    assert!(!env.home.join("triggers.yml").exists());
}

#[test]
fn doctor_works_beside_a_daemon_and_writes_nothing() {
    let mut env = TestEnv::new();
    env.start();
    let origin = snapshot(env.origin.path());

    let output = env.cli(&["doctor"]);

    assert_mentions(&output.stderr, &["trying", "test -f README.md"]);
    assert_mentions(
        &output.success(),
        &["acts as operator", "dry run", "`test -f README.md` passes"],
    );
    let turns = env.model.turns();
    assert!(turns.len() == 2 && turns.iter().all(|turn| turn.is_ping()));
    assert!(env.github.writes().is_empty());
    assert_eq!(snapshot(env.origin.path()), origin);
}

#[test]
fn doctor_gives_every_failure_its_remedy() {
    let mut env = TestEnv::new();
    env.unset_env("ANTHROPIC_API_KEY");
    env.github.grant(github::OPERATOR, Permission::Read);
    env.trigger["checks"] = json!(["echo the-cause; exit 3"]);
    env.write_settings();

    let output = env.cli(&["doctor", "--json"]);

    assert_eq!(output.code, Some(1), "{output:#?}");
    let result: Value = serde_json::from_str(&output.stdout).unwrap();
    let findings = result["findings"].as_array().unwrap();
    for subject in ["model", "role", "checks"] {
        let finding = findings.iter().find(|it| it["subject"] == subject).unwrap();
        assert_eq!(finding["status"], "failed", "{finding}");
        assert!(finding["remedy"].is_string(), "{finding}");
    }
    assert_mentions(&output.stdout, &["ANTHROPIC_API_KEY", "code 3\\nthe-cause"]);
}

#[test]
fn a_service_is_installed_without_secrets_and_removed() {
    let env = TestEnv::new();
    env.write_settings();

    let result = env.cli(&["daemon", "install", "--json"]).json();

    let file = PathBuf::from(result["file"].as_str().unwrap());
    assert!(file.starts_with(env.root()));
    let text = fs::read_to_string(&file).unwrap();
    assert_mentions(&text, &["--foreground", env.home.to_str().unwrap()]);
    assert_omits(&text, &[github::TOKEN, model::KEY]);
    assert_mentions(&result["warnings"].to_string(), &["GITHUB_TOKEN", ".env"]);
    env.cli(&["daemon", "uninstall"]).success();
    assert!(!file.exists());
}

#[test]
fn the_service_of_another_home_is_left_alone() {
    let mut env = TestEnv::new();
    env.cli(&["daemon", "install"]).success();
    let other = env.root().join("other");
    env.set_env("WORKRAIL_HOME", other.to_str().unwrap());
    for command in ["install", "uninstall"] {
        assert_mentions(&env.cli(&["daemon", command]).failure(), &["another home"]);
    }
}
