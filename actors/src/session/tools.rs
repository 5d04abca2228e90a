//! The tools that a session is offered, and where each call goes.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::agent::{Agent, Made};
use super::moves::result;
use crate::domain::{Entry, SessionInput, ToolCall};
use crate::policy::pipeline::Parked;
use crate::policy::{brief, text};
use crate::ports::ToolDefinition;

const COMPLETE_STEP: &str = "complete_step";
const SPAWN_AGENT: &str = "spawn_agent";
const REPORT_ISSUE: &str = "report_issue";

/// Whether the session itself answers this tool, whichever agent calls it.
pub(super) fn is_own(tool: &str) -> bool {
    [COMPLETE_STEP, SPAWN_AGENT, REPORT_ISSUE].contains(&tool)
}

pub(super) fn offered(
    input: &SessionInput,
    on_the_worktree: Vec<ToolDefinition>,
) -> Vec<ToolDefinition> {
    let child = json!({
        "workflowId": {"type": "string"},
        "goal": {"type": "string", "description": "All that the child needs to know. It sees nothing of your session."},
        "context": {"type": "object"},
        "agentConfig": {"type": "object", "properties": {"modelTier": {"type": "string", "enum": ["lightweight", "mid", "heavy"]}}},
        "allowedTools": {"type": "array", "items": {"type": "string"}},
    });
    let mut spawn = child.clone();
    spawn["agents"] =
        json!({"type": "array", "maxItems": 10, "items": {"type": "object", "properties": child}});
    let own = [
        ToolDefinition {
            name: COMPLETE_STEP,
            description: "Finish the current step. The result is the next step, or what to correct.",
            parameters: json!({"type": "object", "required": ["notes"], "properties": {
                "notes": {"type": "string", "description": "What you did and found, for those who come after you."},
                "artifacts": {"type": "array", "items": {"type": "object"}, "description": "The typed output that the step asks for."},
                "context": {"type": "object", "description": "Variables that the step asks you to set."},
            }}),
        },
        ToolDefinition {
            name: SPAWN_AGENT,
            description: "Run a workflow in a fresh session in this worktree, and wait for its notes. `agents` runs several side by side.",
            parameters: json!({"type": "object", "properties": spawn}),
        },
        ToolDefinition {
            name: REPORT_ISSUE,
            description: "Put a problem on record. `needs_human` asks a person and waits for the answer: use it only when the task is too unclear to build.",
            parameters: json!({"type": "object", "required": ["kind", "severity", "summary"], "properties": {
                "kind": {"type": "string", "enum": ["tool_failure", "blocked", "unexpected_behavior", "needs_human", "self_correction"]},
                "severity": {"type": "string", "enum": ["info", "warn", "error", "fatal"]},
                "summary": {"type": "string"},
                "context": {"type": "string"},
            }}),
        },
    ];
    let is_allowed = |tool: &ToolDefinition| {
        tool.name == COMPLETE_STEP
            || input
                .allowed_tools
                .as_ref()
                .is_none_or(|allowed| allowed.iter().any(|name| name == tool.name))
    };
    own.into_iter()
        .chain(on_the_worktree)
        .filter(is_allowed)
        .collect()
}

/// The error is for the model, and names the field.
pub(super) fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, String> {
    let mut arguments = call.arguments.clone();
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| format!("The arguments are wrong: {error}"))
}

#[derive(Deserialize)]
struct IssueReport {
    kind: String,
    summary: String,
    #[serde(default)]
    context: Value,
}

impl Agent {
    pub(super) async fn call(&mut self, call: &ToolCall) -> Made {
        if !self.tools.iter().any(|tool| tool.name == call.name) {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
            return self
                .answer(
                    call,
                    format!(
                        "The tool {} is not allowed here. You have: {}.",
                        call.name,
                        names.join(", ")
                    ),
                )
                .await;
        }
        match call.name.as_str() {
            COMPLETE_STEP => self.complete_step(call).await,
            SPAWN_AGENT => self.spawn_agents(call).await,
            REPORT_ISSUE => self.report_issue(call).await,
            tool => {
                if !brief::READ_ONLY_TOOLS.contains(&tool) {
                    self.record(Entry::Began {
                        call: call.id.clone(),
                    })
                    .await?;
                }
                let site = self.surroundings.site.clone();
                let worktree = site.workspace.worktree(&self.conversation.input.run);
                let output = site.tools.call(&worktree, tool, &call.arguments).await;
                self.answer(call, site.secrets.redact(&output)).await
            }
        }
    }

    pub(super) async fn answer(&mut self, call: &ToolCall, text: impl Into<String>) -> Made {
        self.record(Entry::Returned(result(call, text))).await
    }

    async fn report_issue(&mut self, call: &ToolCall) -> Made {
        let report: IssueReport = match arguments(call) {
            Ok(report) => report,
            Err(complaint) => return self.answer(call, complaint).await,
        };
        if report.kind != "needs_human" {
            tracing::info!(
                kind = report.kind,
                summary = text::one_line(&report.summary, 200),
                "the agent reported an issue"
            );
            return self.answer(call, "Recorded.").await;
        }
        let heard = self.conversation.heard;
        let answer = self
            .surroundings
            .remarks
            .borrow()
            .get(heard..)
            .map(brief::remarks)
            .unwrap_or_default();
        if answer.is_empty() {
            let question = format!(
                "{}\n\n{}",
                report.summary,
                report.context.as_str().unwrap_or_default()
            );
            return Ok(Some(Parked::Question {
                text: text::clip(question.trim(), 8_000),
                heard,
            }));
        }
        self.answer(
            call,
            format!(
                "A person answered.\n\n{}",
                text::clip(answer.trim_end(), 2_000)
            ),
        )
        .await
    }
}
