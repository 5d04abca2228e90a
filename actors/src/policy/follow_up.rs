//! What follows an errand's end: its `onComplete` run and its callback.

use serde_json::{Value, json};
use worktrain_config::{Errand, Phase, RunOn};

use super::secrets::Secrets;
use crate::domain::run::Run;
use crate::domain::{Job, Origin, PipelineOutcome, Task};

/// A cancelled run has none, and neither has a sequel.
pub fn sequel(run: &Run, outcome: &PipelineOutcome, errand: &Errand) -> Option<(Job, Task)> {
    let next = errand.on_complete.as_ref()?;
    let has_succeeded = failure(outcome).is_none();
    let is_due = next.run_on == RunOn::Always || (next.run_on == RunOn::Success) == has_succeeded;
    let is_cancelled = matches!(outcome, PipelineOutcome::Cancelled { .. });
    if !is_due || is_cancelled || run.task.origin == Origin::Sequel {
        return None;
    }
    let task = Task {
        title: next.goal.clone().unwrap_or_else(|| run.task.title.clone()),
        body: format!(
            "{}\n\nThe run before this one ended so: {outcome}",
            run.task.body
        ),
        origin: Origin::Sequel,
        remarks: Vec::new(),
        ..run.task.clone()
    };
    let id = next.workflow_id.clone();
    Some((Job::Workflow { id }, task))
}

/// The body, with WorkRail's field names.
pub fn callback(run: &Run, outcome: &PipelineOutcome, secrets: &Secrets) -> Value {
    let (tag, message) = (outcome.tag(), failure(outcome));
    let stop_reason = if message.is_none() { "stop" } else { tag };
    let handoff = run
        .work
        .handoffs
        .get(&Phase::Workflow)
        .cloned()
        .unwrap_or_default();
    json!({
        "_tag": tag,
        "workflowId": run.job.workflow_id(),
        "stopReason": stop_reason,
        "sessionId": run.id,
        "lastStepNotes": secrets.redact_for_public(&handoff.notes),
        "lastStepArtifacts": handoff.artifacts,
        "message": message,
        "reason": message,
        "outcome": outcome,
    })
}

fn failure(outcome: &PipelineOutcome) -> Option<&str> {
    match outcome {
        PipelineOutcome::Merged | PipelineOutcome::Completed { .. } => None,
        PipelineOutcome::Escalated { reason, .. } | PipelineOutcome::Cancelled { reason } => {
            Some(reason)
        }
    }
}
