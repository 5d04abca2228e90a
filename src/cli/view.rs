//! A run as people see it.

use worktrain_actors::domain::{
    PipelineOutcome, RunState, RunSummary, Spend, Timestamp, WaitingFor,
};

use super::output::{Tone, tinted};
pub use crate::history::RunView;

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
    dollars(spend.dollars())
}

pub fn dollars(amount: Option<f64>) -> String {
    amount.map_or_else(|| "unknown".to_owned(), |dollars| format!("${dollars:.2}"))
}

pub fn number(number: Option<u64>) -> String {
    number.map_or_else(|| "-".to_owned(), |number| format!("#{number}"))
}

pub fn local_time(time: Timestamp) -> String {
    time.with_timezone(&chrono::Local)
        .format("%Y-%m-%d %H:%M")
        .to_string()
}

pub fn clock(time: Timestamp) -> String {
    time.with_timezone(&chrono::Local)
        .format("%H:%M:%S")
        .to_string()
}

/// A titled block, or nothing if it has no lines.
pub fn section(title: &str, body: &str) -> Option<String> {
    (!body.is_empty()).then(|| format!("{}\n{}", tinted(Tone::Bold, title), indented(body)))
}

pub fn indented(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| format!("  {line}")).collect();
    lines.join("\n")
}

pub fn title(run: &RunSummary) -> String {
    match run.issue {
        Some(issue) => format!("#{issue} {}", run.title),
        None => run.title.clone(),
    }
}
