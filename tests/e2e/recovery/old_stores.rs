//! A store from an earlier release opens, shows the same history, and its runs finish.
//!
//! A fixture is a store, a bundle of its origin and, from format 3 on, `history.json`: the `--json`
//! output of each command in the release that wrote it. Add a fixture before a format changes, and
//! never rewrite one.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::harness::model::{Reply, Turn};
use crate::harness::{Phase, Scripted, TestEnv, finding};

/// Each task leaves its run in a different state.
const TASKS: [&str; 6] = ["merges", "escalates", "designs", "hangs", "asks", "alarms"];

#[test]
fn every_stored_fixture_opens_and_its_runs_finish() {
    let fixtures: Vec<_> = fs::read_dir(fixtures())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        let mut env = env_with_tasks();
        fs::copy(fixture.join("worktrain.db"), env.home.join("worktrain.db")).unwrap();
        let bundle = fixture.join("origin.bundle");
        env.origin.run(&[
            "fetch",
            bundle.to_str().unwrap(),
            "+refs/heads/*:refs/heads/*",
        ]);

        let runs = env.runs();
        let count = |state: &str| runs.iter().filter(|run| run["state"] == state).count();
        assert_eq!(["ended", "running", "waiting"].map(count), [2, 1, 3]);
        let shown = history(&env);
        if !fixture.ends_with("0.1.0") {
            let recorded = fs::read_to_string(fixture.join("history.json")).unwrap();
            let recorded: Map<String, Value> = serde_json::from_str(&recorded).unwrap();
            assert_eq!(shown.len(), recorded.len());
            for (command, output) in &recorded {
                let mut shown = shown[command].clone();
                if command.starts_with("show") && output.get("evidence").is_none() {
                    // The version that wrote the store recorded no evidence.
                    assert_eq!(shown.get("evidence"), Some(&Value::Null));
                }
                remove_new_fields(&mut shown, output);
                assert_eq!(&shown, output, "{command} in {fixture:?}");
            }
        }
        env.start();
        for command in [
            &["retry", "2"][..],
            &["approve", "3"],
            &["tell", "5", "In English."],
            &["approve", "6"],
        ] {
            env.cli(command).success();
        }
        env.until("every run to merge", || {
            env.runs()
                .iter()
                .all(|run| run["outcome"]["kind"] == "merged")
        });
        assert_eq!(env.runs().len(), TASKS.len());
        assert_eq!(env.origin.files("main").len(), 1 + TASKS.len());
    }
}

#[test]
#[ignore = "writes a new fixture, named by WORKTRAIN_NEW_FIXTURE"]
fn write_a_fixture() {
    let name = std::env::var("WORKTRAIN_NEW_FIXTURE").expect("WORKTRAIN_NEW_FIXTURE names it");
    let mut env = env_with_tasks();
    env.script(Phase::Classify, |turn| match task_in(turn) {
        "escalates" => Reply::fail(400),
        "designs" => {
            Phase::Classify.finish_with(json!({ "complexity": "large", "touchesUI": true }))
        }
        _ => Phase::Classify.finish(),
    });
    env.script(Phase::Coding, |turn| match task_in(turn) {
        "hangs" => Reply::hang(),
        "asks" => Reply::ask("Which language?"),
        _ => write_a_file(turn),
    });
    env.script(Phase::Review, |turn| match task_in(turn) {
        "alarms" => finding("critical", "security", "It is alarming"),
        _ => Phase::Review.finish(),
    });
    env.start();
    env.until("each run to reach its state", || {
        let count = |state| {
            env.runs()
                .iter()
                .filter(|run| run["state"] == state)
                .count()
        };
        count("ended") == 2
            && count("waiting") == 3
            && env
                .turns(Phase::Coding)
                .iter()
                .any(|it| task_in(it) == "hangs")
    });
    env.until("the ended runs to be reported", || {
        env.actors("PipelineCoordinator").len() == 4
    });
    env.kill();

    let fixture = fixtures().join(name);
    fs::create_dir(&fixture).unwrap();
    let recorded = Value::Object(history(&env)).to_string();
    fs::write(fixture.join("history.json"), recorded).unwrap();
    env.cli(&["backup", fixture.join("worktrain.db").to_str().unwrap()])
        .success();
    env.origin.run(&[
        "bundle",
        "create",
        fixture.join("origin.bundle").to_str().unwrap(),
        "--branches",
    ]);
}

/// The `--json` output of the commands that show history, by command.
fn history(env: &TestEnv) -> Map<String, Value> {
    let mut commands = vec!["runs".to_owned()];
    for run in 1..=TASKS.len() {
        commands.extend([format!("show {run}"), format!("session events {run}")]);
    }
    let mut outputs = Map::new();
    for command in commands {
        let arguments: Vec<&str> = command.split(' ').chain(["--json"]).collect();
        let output = env.cli(&arguments).json();
        outputs.insert(command, output);
    }
    outputs
}

/// Removes the fields that `recorded` lacks, since a release may add fields to its output.
fn remove_new_fields(shown: &mut Value, recorded: &Value) {
    match (shown, recorded) {
        (Value::Object(shown), Value::Object(recorded)) => {
            shown.retain(|name, _| recorded.contains_key(name));
            for (name, value) in shown {
                remove_new_fields(value, &recorded[name]);
            }
        }
        (Value::Array(shown), Value::Array(recorded)) => {
            for (shown, recorded) in shown.iter_mut().zip(recorded) {
                remove_new_fields(shown, recorded);
            }
        }
        _ => {}
    }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stores")
}

fn env_with_tasks() -> TestEnv {
    let mut env = TestEnv::new();
    let queue = env.use_local_queue();
    env.trigger["maxConcurrent"] = json!(3);
    env.trigger["rootCauseAnalysis"] = json!(false);
    for (task, number) in TASKS.into_iter().zip(1..) {
        env.write(
            queue.join(format!("{number}-{task}.md")),
            &format!("# The task that {task}\n"),
        );
    }
    env.script(Phase::Coding, write_a_file);
    env
}

fn task_in(turn: &Turn) -> &'static str {
    TASKS
        .into_iter()
        .find(|task| turn.text().contains(&format!("The task that {task}")))
        .unwrap()
}

fn write_a_file(turn: &Turn) -> Reply {
    Phase::Coding.run_then_finish(turn, &format!("echo done > {}.txt", task_in(turn)))
}
