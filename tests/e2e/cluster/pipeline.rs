//! Everything that runs a project's code does so on a worker, and the pipeline works as it does on
//! one machine.

use serde_json::json;

use super::{assert_merged_once, assert_ran_on, busy_and_idle, merged_file, until, until_request};
use crate::harness::Phase::{Coding, Fix, Review};
use crate::harness::model::{Latch, Reply};
use crate::harness::{
    Collector, GREETING, LivenessProbe, Postgres, Scripted, Servers, TestEnv, assert_mentions,
    assert_omits,
};

const ADVICE: &str = "Keep the greeting short.";
/// The greeting fails the check, and the README's new line conflicts with the base's.
const CODE: &str = "echo coldly > greeting.txt; echo Ours >> README.md
mkdir tests; echo 'pwd; test -f greeting.txt' > tests/greeting_test.sh
env; cat prepared";
const CHECK: &str = "if grep -qs coldly greeting.txt; then echo \"cold-in-$(pwd)\"; exit 1; fi";
const MEND: &str = "if grep -q '^<<<' README.md
then grep -v '^[<|=>]' README.md > kept; mv kept README.md
else echo hello > greeting.txt
fi; pwd";

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn advice_setup_checks_a_proof_and_fixes_all_run_on_the_worker_that_has_the_worktree() {
    let servers = Servers::start();
    let mut env = servers.env();
    let machines = env.machines_folder().display().to_string();
    // A failure would not do as the sign, since the daemon might ignore it.
    let elsewhere = LivenessProbe::new();
    let guard = format!("pwd | grep -q {machines} || {}", elsewhere.short_command());
    env.origin.push_file("main", ".gitignore", "prepared\n");
    env.trigger["setup"] = json!([guard, "pwd >> prepared"]);
    env.trigger["checks"] = json!([guard, "test -s prepared", CHECK]);
    let collector = Collector::start();
    for (name, value) in collector.variables() {
        env.set_env(name, &value);
    }
    let is_told = Latch::closed();
    script_sessions(&env, &is_told);
    env.start();
    let workers = env.start_two_workers();
    let issue = env.queue_issue();

    let coded = until_request(&env, "the first command on a worker", Coding, 1);
    let (worker, _idle) = busy_and_idle(workers, &coded);
    assert_omits(&coded.text(), &[Postgres::PASSWORD]);
    assert_mentions(&coded.system(), &["test -s prepared"]);
    env.origin.push_file("main", "README.md", "# App\nTheirs\n");
    env.on_the_run("tell", &[ADVICE]).success();
    is_told.open();
    until_request(&env, "the advice to end the session, and a fix", Fix, 0);
    assert_merged_once(&env, issue);

    assert!(
        elsewhere.started().is_none(),
        "`setup` or a check ran outside the workers"
    );
    assert_eq!((env.sessions(Coding), env.sessions(Fix)), (1, 2));
    assert_eq!(merged_file(&env, GREETING), "hello");
    assert_eq!(merged_file(&env, "README.md"), "# App\nOurs\nTheirs");
    let briefs = env.first_messages(Fix).join("\n");
    assert_mentions(&briefs, &[&format!("cold-in-{machines}/{}/", worker.name)]);
    let evidence = env.on_the_run("show", &["--json"]).json()["evidence"].clone();
    for (side, passed) in [("onBase", false), ("onCommit", true)] {
        let proof = &evidence["proof"][side];
        assert_eq!(proof["passed"], passed, "{side} in {evidence:#}");
        assert_mentions(proof["output"].as_str().unwrap(), &[&machines]);
    }
    for turn in [env.turns(Fix), env.turns(Review)].concat() {
        if !turn.is_first() {
            assert_ran_on(&worker, &turn);
        }
    }
    assert_one_trace(&env, &collector);
}

/// The daemon exports the run's span, and the worker those of the tools.
fn assert_one_trace(env: &TestEnv, collector: &Collector) {
    let named = |name: &str| collector.spans().into_iter().find(|it| it["name"] == name);
    until(env, "the spans of the daemon and the worker", || {
        named("run").is_some() && named("execute_tool Bash").is_some()
    });
    let root = named("run").unwrap();
    for span in collector.spans() {
        assert_eq!(span["traceId"], root["traceId"], "{span:#}");
    }
}

/// Coding makes its change, waits for the latch, and ends only once it has read the advice.
fn script_sessions(env: &TestEnv, is_told: &Latch) {
    let is_told = is_told.clone();
    let test = "tests/greeting_test.sh";
    let handoff = json!({ "proof": { "command": format!("sh {test}"), "files": [test] } });
    env.script(Coding, move |turn| match turn.calls().len() {
        0 => Reply::bash(CODE),
        _ if turn.text().contains(ADVICE) => Coding.finish_with(handoff.clone()),
        calls => Reply::bash(&format!("sleep 0.2; echo {calls}")).held_by(&is_told),
    });
    env.script(Fix, Fix.after_running(MEND));
    env.script(Review, Review.after_running("pwd"));
}
