//! A worker whose settings, secrets or time zone differ from the daemon's.

use chrono::{Timelike, Utc};
use rustix::process::Signal;
use serde_json::json;

use super::{assert_merged_once, until};
use crate::harness::Phase::Coding;
use crate::harness::model::Reply;
use crate::harness::{Machine, Output, Servers, TestEnv, assert_mentions};

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_refuses_other_checks_until_sighup_and_stops_on_command() {
    let servers = Servers::start();
    let mut env = servers.env();
    env.start();
    let checks = std::mem::replace(&mut env.trigger["checks"], json!(["true"]));
    let mut worker = env.start_worker("outdated", &[]);
    let issue = env.queue_issue();
    until(&env, "the run to say why it waits", || {
        let runs = env.cli(&["runs", "--json"]).success();
        runs.contains("the worker outdated has other `setup`, `checks`")
    });
    assert_eq!(env.model.turns().len(), 0);

    env.trigger["checks"] = checks;
    let triggers = json!({ "triggers": [env.trigger] }).to_string();
    env.write(worker.home().join("triggers.yml"), &triggers);
    worker.signal(Signal::HUP);
    assert_merged_once(&env, issue);

    let report = cli_on(&mut env, &worker, &["doctor", "--worker"]).success();
    assert_mentions(&report, &["PostgreSQL", "outdated"]);
    cli_on(&mut env, &worker, &["worker", "stop"]).success();
    assert!(worker.wait_for_exit().success());
    assert_eq!(env.worker_status("outdated"), None);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_worker_with_another_date_charges_the_daemons_day() {
    let servers = Servers::start();
    let mut env = servers.env();
    // It is noon for the daemon, so its date does not change during the test.
    let hours_west = i64::from(Utc::now().hour()) - 12;
    env.set_env("TZ", &format!("NOON{hours_west}"));
    env.start();
    let hours_apart = if hours_west > 0 { -13 } else { 13 };
    env.set_env("TZ", &format!("FAR{}", hours_west + hours_apart));
    let _worker = env.start_worker("far", &[]);
    assert_merged_once(&env, env.queue_issue());

    let tokens = &env.only_run()["tokens"];
    assert!(tokens.as_u64().unwrap() > 0);
    assert_eq!(&env.actors("Supervisor")[0]["tokens"], tokens);
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_secret_that_only_the_worker_knows_is_not_pushed() {
    let servers = Servers::start();
    let mut env = servers.env();
    let leak = "echo only-the-worker-$(echo has)-this > notes.txt";
    env.script_first(Coding, [Reply::bash(leak), Reply::bash("touch later.txt")]);
    env.start();
    env.set_env("OPENAI_API_KEY", "only-the-worker-has-this");
    let _worker = env.start_worker("only", &[]);
    env.queue_issue();

    let outcome = env.until_ended(1)[0]["outcome"].to_string();
    assert_mentions(&outcome, &["one of a worker's secrets at notes.txt:1"]);
    assert_eq!(env.origin.branches(), ["main"]);
}

fn cli_on(env: &mut TestEnv, machine: &Machine, arguments: &[&str]) -> Output {
    env.set_env("WORKRAIL_HOME", machine.home().to_str().unwrap());
    let output = env.cli(arguments);
    let home = env.home.clone();
    env.set_env("WORKRAIL_HOME", home.to_str().unwrap());
    output
}
