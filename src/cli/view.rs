//! A run as programs and people see it. Its JSON fields are a promise.

use serde::Serialize;
use worktrain_actors::domain::{
    Activity, CommitId, PipelineOutcome, RunId, RunState, RunSummary, Spend, Timestamp, WaitingFor,
};

use super::output::{Tone, tinted};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView<'a> {
    id: &'a RunId,
    trigger: &'a str,
    issue: Option<u64>,
    title: &'a str,
    state: RunState,
    phase: Activity,
    waiting_for: Option<WaitingFor>,
    detail: Option<&'a str>,
    outcome: Option<&'a PipelineOutcome>,
    branch: Option<&'a str>,
    pull_request: Option<u64>,
    commits: &'a [CommitId],
    tokens: u64,
    cost_usd: Option<f64>,
    created_at: Timestamp,
    ended_at: Option<Timestamp>,
}

impl<'a> From<&'a RunSummary> for RunView<'a> {
    fn from(run: &'a RunSummary) -> Self {
        Self {
            id: &run.id,
            trigger: &run.trigger,
            issue: run.issue,
            title: &run.title,
            state: run.state,
            phase: run.phase,
            waiting_for: run.waiting_for,
            detail: run.detail.as_deref(),
            outcome: run.outcome.as_ref(),
            branch: run.branch.as_deref(),
            pull_request: run.pull_request,
            commits: &run.commits,
            tokens: run.spend.tokens,
            cost_usd: run.spend.dollars(),
            created_at: run.created_at,
            ended_at: run.ended_at,
        }
    }
}

/// Where a run stands, in a few coloured words.
pub fn standing(run: &RunSummary) -> String {
    match (&run.outcome, run.waiting_for) {
        (Some(PipelineOutcome::Merged), _) => tinted(Tone::Good, "merged"),
        (Some(PipelineOutcome::Completed { .. }), _) => tinted(Tone::Good, "completed"),
        (Some(PipelineOutcome::Escalated { phase, .. }), _) => {
            tinted(Tone::Bad, format!("escalated in {phase}"))
        }
        (Some(PipelineOutcome::Cancelled { .. }), _) => tinted(Tone::Dim, "cancelled"),
        (None, Some(WaitingFor::Ci)) => tinted(Tone::Waiting, "waiting for CI"),
        (None, Some(WaitingFor::Person)) => tinted(Tone::Waiting, "waiting for a person"),
        (None, Some(WaitingFor::Provider)) => tinted(Tone::Waiting, "waiting for the provider"),
        (None, Some(WaitingFor::Budget)) => tinted(Tone::Waiting, "waiting for the budget"),
        (None, None) if run.state == RunState::Queued => "queued".to_owned(),
        (None, None) => run.phase.to_string(),
    }
}

pub fn cost(spend: Spend) -> String {
    spend
        .dollars()
        .map_or_else(|| "unknown".to_owned(), |dollars| format!("${dollars:.2}"))
}

pub fn number(number: Option<u64>) -> String {
    number.map_or_else(|| "-".to_owned(), |number| format!("#{number}"))
}

pub fn local_time(time: Timestamp) -> String {
    time.with_timezone(&chrono::Local)
        .format("%Y-%m-%d %H:%M")
        .to_string()
}
