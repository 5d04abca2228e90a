//! Traces and metrics over OTLP.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::model::{self, Reply};
use crate::harness::{Collector, Phase, TestEnv, assert_mentions, assert_omits, github};

const MARKER: &str = "private-marker";
const COLLECTOR_KEY: &str = Collector::KEY;

/// The attribute's value as text, whatever its type. Empty if the span lacks it.
fn attribute(span: &Value, name: &str) -> String {
    let mut attributes = span["attributes"].as_array().unwrap().iter();
    let found = attributes.find(|it| it["key"] == name);
    let value = found.and_then(|it| it["value"].as_object()?.values().next());
    value.map_or_else(String::new, |it| it.to_string().replace('"', ""))
}

fn time(span: &Value, field: &str) -> u64 {
    span[field].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_run_is_one_trace_across_a_kill_and_holds_no_text_or_secret() {
    let collector = Collector::start();
    let mut env = TestEnv::short_route();
    let lines = collector
        .variables()
        .map(|(name, value)| format!("{name}={value}\n"));
    let dotenv = lines.concat() + "OTEL_SERVICE_NAME=night-shift\n";
    env.write("home/.env", &dotenv);
    env.set_env("WORKRAIL_LOG_LEVEL", "error");
    env.script_first(
        Phase::Coding,
        [
            Reply::call(MARKER, json!({})),
            Reply::bash(&format!("echo {MARKER} {COLLECTOR_KEY}")),
            Reply::hang(),
        ],
    );
    let issue = env.queue(&format!("Greet {MARKER}"), &format!("Say {MARKER}."));
    let named = |name: &str| collector.spans().into_iter().find(|it| it["name"] == name);
    env.start();
    let cut_off = env.until_turn(Phase::Coding, 2);
    let before_kill = env.until_some("a tool's span", || named("execute_tool Bash"));
    env.restart();
    env.assert_merged_once(issue);
    env.until("the merge in the gauges", || {
        let is_ended = |metric: &Value| metric["name"] == "worktrain.runs_ended";
        let is_merge = |point: &Value| {
            attribute(point, "outcome") == "merged" && point["asDouble"].as_f64() == Some(1.0)
        };
        collector
            .metrics()
            .into_iter()
            .filter(is_ended)
            .any(|metric| {
                let points = metric["gauge"]["dataPoints"].as_array();
                points.is_some_and(|points| points.iter().any(is_merge))
            })
    });
    assert!(env.stop().success());

    let (spans, root) = (collector.spans(), named("run").unwrap());
    let ids: BTreeSet<_> = spans.iter().map(|it| it["spanId"].as_str()).collect();
    assert_eq!(ids.len(), spans.len(), "{spans:#?}");
    for span in spans.iter().filter(|span| **span != root) {
        assert_eq!(span["traceId"], root["traceId"]);
        assert!(ids.contains(&span["parentSpanId"].as_str()), "{span:#}");
    }
    assert_eq!(env.only_run()["id"], attribute(&root, "worktrain.run.id"));
    assert_eq!(attribute(&root, "worktrain.run.outcome"), "merged");
    let session = spans
        .iter()
        .find(|it| it["spanId"] == before_kill["parentSpanId"]);
    let session = session.unwrap();
    assert_eq!(attribute(session, "worktrain.phase"), "coding");
    for parent in [&root, session] {
        assert!(time(parent, "startTimeUnixNano") < time(&before_kill, "startTimeUnixNano"));
    }
    let calls: Vec<_> = spans
        .iter()
        .filter(|it| it["parentSpanId"] == session["spanId"])
        .filter(|it| attribute(it, "gen_ai.operation.name") == "chat")
        .collect();
    // The call that the kill cut off has no span.
    assert_eq!(calls.len(), env.turns(Phase::Coding).len() - 1);
    assert_eq!(attribute(calls[0], "gen_ai.provider.name"), "anthropic");
    for name in ["gen_ai.usage.input_tokens", "worktrain.cost_usd"] {
        assert!(attribute(calls[0], name).parse::<f64>().unwrap() > 0.0);
    }
    assert!(named("Prepare").is_some() && named("Merge").is_some());
    assert!(named("PollPull").is_none());

    let exported = collector.text();
    let duration = "gen_ai.client.inference.duration";
    let tokens = "gen_ai.client.inference.usage.input_tokens";
    assert_mentions(&exported, &["night-shift", duration, tokens]);
    let secrets = [MARKER, COLLECTOR_KEY, model::KEY, github::TOKEN];
    assert_omits(&exported, &secrets);
    let output = cut_off.last_result().unwrap();
    assert_mentions(&output, &[MARKER]);
    assert_omits(&output, &[COLLECTOR_KEY]);
}
