//! An external agent does the coding. It is `tests/acp_agent.py`, told how to behave.

use serde_json::{Value, json};

use crate::harness::{
    GREETING, LivenessProbe, Phase, Scripted, TITLE, TestEnv, assert_mentions, assert_omits,
    with_enough_minutes,
};

const PYTHON: &str = "/usr/bin/python3";
const AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/acp_agent.py");
const GREET: &str = "echo hello > greeting.txt";
const KEEP_PROMPT: &str = r#"cp "$TMPDIR/prompt" prompt.txt; echo "$OPENED_BY" > opened.txt"#;

#[test]
fn an_agents_work_is_merged_and_its_cost_is_counted() {
    let mut env = env_with_agent(&["work", GREET]);
    env.trigger["agentConfig"] = json!({ "price": { "input": 0, "output": 0 } });
    merge(&mut env);

    assert_eq!(file(&env, GREETING), "hello");
    assert_eq!(env.only_run()["costUsd"], 0.25);
    assert!(env.turns(Phase::Coding).is_empty());
}

#[test]
fn an_agent_gets_the_nearest_effort_that_it_offers() {
    let mut env = env_with_agent(&["work", r#"echo "$CHOSEN" > greeting.txt"#]);
    env.trigger["agentConfig"] = json!({ "effort": "max" });
    merge(&mut env);
    assert_eq!(file(&env, GREETING), "thinking=high");
}

#[test]
fn an_agents_refusal_fails_the_run_and_is_named_in_the_reason() {
    let mut env = env_with_agent(&["refuse"]);
    let issue = env.queue_issue();
    env.start();
    assert_mentions(&env.escalation_reason(issue), &["refused"]);
}

#[test]
fn an_agents_tool_calls_are_in_the_transcript() {
    let mut env = env_with_agent(&["work", GREET]);
    merge(&mut env);
    assert_mentions(&transcript(&env), &[GREET, "The greeting is written"]);
}

#[test]
fn advice_interrupts_the_turn_and_is_the_next_prompt() {
    let mut env = env_with_agent(&["dawdle", KEEP_PROMPT]);
    let issue = env.queue_issue();
    env.start();
    env.until("the agent to dawdle", || {
        !env.runs().is_empty() && transcript(&env).contains("dawdling")
    });

    env.cli(&["tell", &issue.to_string(), "Hurry up."])
        .success();

    env.assert_merged_once(issue);
    assert_mentions(&file(&env, "prompt.txt"), &["Hurry up."]);
}

#[test]
fn an_agents_question_waits_for_a_person_whose_answer_is_the_next_prompt() {
    let mut env = env_with_agent(&["ask", KEEP_PROMPT]);
    let issue = env.queue_issue();
    env.start();
    env.until_waiting_for("person");
    env.until_commented(issue, "Which language?");

    env.on_the_run("tell", &["Use Cornish"]).success();

    env.assert_merged_once(issue);
    assert_mentions(&file(&env, "prompt.txt"), &["Use Cornish"]);
}

#[test]
fn the_end_of_a_turn_is_not_success() {
    let reason = escalate(&mut env_with_agent(&["idle"]));
    assert_mentions(&reason, &["without finishing", "reminders"]);
}

#[test]
fn a_running_tool_is_no_stall() {
    let mut env = env_with_agent(&["work", "sleep 3", KEEP_PROMPT]);
    coding_settings(&mut env)["stallTimeoutSeconds"] = json!(2);
    merge(&mut env);
}

#[test]
fn a_timeout_ends_all_of_the_agents_processes() {
    with_enough_minutes(|minutes| {
        let probe = LivenessProbe::new();
        let command = format!("setsid {}\nsleep 600", probe.command());
        let mut env = env_with_agent(&["work", &command]);
        coding_settings(&mut env)["maxSessionMinutes"] = json!(minutes);

        assert_mentions(&escalate(&mut env), &["timed out"]);
        let Some(process) = probe.started() else {
            return false;
        };
        process.until_gone(&env);
        true
    });
}

#[test]
fn a_cancel_ends_all_of_the_agents_processes() {
    let probe = LivenessProbe::new();
    let command = format!("setsid {}\nsleep 600", probe.command());
    let mut env = env_with_agent(&["work", &command]);
    let issue = env.queue_issue();
    env.start();
    let process = probe.until_started(&env);

    env.cli(&["cancel", &issue.to_string()]).success();

    process.until_gone(&env);
    assert_eq!(env.until_ended(1)[0]["outcome"]["kind"], "cancelled");
}

#[test]
fn a_prompt_of_300_kilobytes_arrives_whole() {
    let mut env = env_with_agent(&["work", KEEP_PROMPT]);
    let text = "Mind the café's \"sign\". ".repeat(12_500);
    let queue = env.use_local_queue();
    env.write(queue.join("sign.md"), &format!("# {TITLE}\n\n{text}\n"));
    env.start();
    assert_eq!(env.until_ended(1)[0]["outcome"]["kind"], "merged");

    assert!(file(&env, "prompt.txt").contains(text.trim()));
}

#[test]
fn noise_on_standard_output_is_an_error_with_the_end_of_standard_error() {
    let reason = escalate(&mut env_with_agent(&["noise"]));
    assert_mentions(
        &reason,
        &["Welcome to the agent!", "a warning, as scripted"],
    );
}

#[test]
fn an_agent_that_dies_is_an_error_with_its_standard_error() {
    let reason = escalate(&mut env_with_agent(&["die"]));
    assert_mentions(&reason, &["out of memory, as scripted"]);
}

#[test]
fn what_an_agent_said_before_it_died_is_stored_and_its_cost_is_unknown() {
    let mut env = env_with_agent(&["die"]);
    escalate(&mut env);
    assert_mentions(&transcript(&env), &["I will load the whole file."]);
    assert!(env.only_run()["costUsd"].is_null());
}

#[test]
fn after_a_crash_the_conversation_is_loaded_again() {
    let env = merged_after_a_crash(TestEnv::short_route(), "work");
    assert_eq!(file(&env, "opened.txt"), "session/load");
    assert_mentions(&file(&env, "prompt.txt"), &["Step 1 of 1"]);
    assert_omits(&file(&env, "prompt.txt"), &[TITLE]);
}

#[test]
fn an_agent_that_cannot_load_starts_at_the_current_step_and_its_cost_is_unknown() {
    let env = merged_after_a_crash(TestEnv::short_route(), "forget");
    assert_eq!(file(&env, "opened.txt"), "session/new");
    assert_mentions(&file(&env, "prompt.txt"), &[TITLE, "Step 1 of 1", GREET]);
    assert!(env.only_run()["costUsd"].is_null());
}

#[test]
fn an_agent_that_cannot_load_goes_on_from_step_two_with_the_notes_of_step_one() {
    let env = TestEnv::short_route();
    let mut workflow = Phase::Coding.workflow();
    let first = json!({ "id": "survey", "title": "Survey", "prompt": "List what is there." });
    workflow["steps"].as_array_mut().unwrap().insert(0, first);
    env.add_workflow(&workflow);

    let env = merged_after_a_crash(env, "forget");

    assert_eq!(file(&env, "opened.txt"), "session/new");
    let prompt = file(&env, "prompt.txt");
    let notes = "The repository holds a README and nothing else, so the file is new.";
    assert_mentions(&prompt, &[TITLE, notes, "Step 2 of 2: The step"]);
    assert_omits(&prompt, &["Step 1 of 2"]);
}

#[test]
fn a_cumulative_cost_is_counted_once_and_ends_the_run_at_its_ceiling() {
    let mut env = env_with_agent(&["spend"]);
    env.trigger["agentConfig"] = json!({ "price": { "input": 0, "output": 0 } });
    env.trigger["budget"] = json!({ "maxCostUsd": 1.2 });

    assert_mentions(&escalate(&mut env), &["$1.20"]);
    assert_eq!(env.only_run()["costUsd"], 1.5);
}

#[test]
fn a_usage_limit_pauses_work_and_fails_no_issue() {
    let mut env = env_with_agent(&["limited"]);
    let issue = env.queue_issue();
    env.start();
    env.until_waiting_for("provider");

    set_agent_arguments(&mut env, &["work", GREET]);
    env.restart();
    env.assert_merged_once(issue);
}

#[test]
fn a_subscribed_agent_sees_its_own_login_and_no_other_secret() {
    let inspect_environment = r#"compgen -e > seen.txt; ls -A ~/.claude "$USERS/.claude" >> seen.txt
        grep -c accessToken ~/.claude/.credentials.json > login.txt"#;
    let mut env = env_with_agent(&["work", inspect_environment]);
    coding_settings(&mut env)["agent"] = json!("claude");
    coding_settings(&mut env)["login"] = json!("subscription");
    env.trigger["sandbox"] = json!({ "env": { "USERS": env.root().join("user") } });
    env.write("user/.claude/.credentials.json", r#"{"accessToken": "x"}"#);
    env.write("user/.claude/history.jsonl", "{}");
    merge(&mut env);

    assert_eq!(file(&env, "login.txt"), "1");
    let secrets = ["GITHUB_TOKEN", "ANTHROPIC_API_KEY", "history.jsonl"];
    assert_omits(&file(&env, "seen.txt"), &secrets);
}

#[test]
fn a_missing_program_or_login_is_named_before_any_issue_is_claimed() {
    let mut env = env_with_agent(&["work"]);
    env.queue_issue();
    let error_text = |env: &TestEnv| {
        env.write_settings();
        env.cli(&["daemon", "start", "--foreground"]).failure()
    };
    coding_settings(&mut env)["agent"] = json!("codex");
    env.write("user/.codex/auth.json", "{}");
    let remedies = ["codex has no API key", "agentConfig.login: subscription"];
    assert_mentions(&error_text(&env), &remedies);
    coding_settings(&mut env)["agent"] = json!("opencode");
    coding_settings(&mut env)["login"] = json!("subscription");
    assert_mentions(&error_text(&env), &["opencode has no login"]);
    env.trigger["sandbox"] = json!({ "network": false });
    assert_mentions(&error_text(&env), &["sandbox.network: false"]);
    coding_settings(&mut env)["command"] = json!(["no-such-agent"]);
    assert_mentions(&error_text(&env), &["no-such-agent"]);
    assert!(env.github.writes().is_empty());
}

pub(super) fn env_with_agent(arguments: &[&str]) -> TestEnv {
    let mut env = TestEnv::short_route();
    set_agent_arguments(&mut env, arguments);
    env
}

pub fn set_agent_arguments(env: &mut TestEnv, arguments: &[&str]) {
    let command = [PYTHON, AGENT].into_iter().chain(arguments.iter().copied());
    coding_settings(env)["command"] = command.collect();
}

pub(super) fn coding_settings(env: &mut TestEnv) -> &mut Value {
    &mut env.trigger["phases"]["coding"]
}

#[track_caller]
fn merged_after_a_crash(mut env: TestEnv, behaviour: &str) -> TestEnv {
    let probe = LivenessProbe::new();
    let hang = format!("{}\nsleep 600", probe.command());
    set_agent_arguments(&mut env, &[behaviour, GREET, &hang]);
    let issue = env.queue_issue();
    env.start();
    let process = probe.until_started(&env);
    env.until("the first action to be stored", || {
        transcript(&env).contains(GREET)
    });
    // Two more polls give the daemon time to store the action's result.
    env.after_polls(2);

    set_agent_arguments(&mut env, &[behaviour, KEEP_PROMPT]);
    env.restart();
    env.assert_merged_once(issue);
    process.until_gone(&env);
    assert_eq!(file(&env, GREETING), "hello");
    env
}

#[track_caller]
pub(super) fn merge(env: &mut TestEnv) {
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);
}

#[track_caller]
pub(super) fn escalate(env: &mut TestEnv) -> String {
    let issue = env.queue_issue();
    env.start();
    env.escalation_reason(issue)
}

/// Empty until the run has a session.
#[track_caller]
fn transcript(env: &TestEnv) -> String {
    let run = env.only_run();
    let id = run["id"].as_str().unwrap();
    env.cli(&["session", "events", id, "--full"]).stdout
}

#[track_caller]
pub(super) fn file(env: &TestEnv, name: &str) -> String {
    env.origin.file("main", name).unwrap()
}
