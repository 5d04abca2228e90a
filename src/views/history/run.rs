//! The JSON form of a run. Its fields are part of the stable `--json` output.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use worktrain_actors::domain::{
    Activity, CommitId, IssueKey, PipelineOutcome, RunId, RunState, RunSummary, Timestamp,
    WaitKind, WaitingFor,
};

use crate::adapters::store::ListedRun;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView<'a> {
    id: &'a RunId,
    trigger: &'a str,
    issue: Option<&'a IssueKey>,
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
            issue: run.issue.as_ref(),
            title: &run.title,
            state: run.state,
            phase: run.phase,
            waiting_for: run.waiting_for(),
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

/// The same JSON as [`RunView`], for long lists. It passes stored values on without decoding them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedRunView<'a> {
    id: &'a str,
    trigger: &'a RawValue,
    issue: Option<&'a RawValue>,
    title: &'a RawValue,
    state: &'a RawValue,
    phase: &'a RawValue,
    waiting_for: Option<WaitingFor>,
    detail: Option<&'a RawValue>,
    outcome: Option<&'a PipelineOutcome>,
    branch: Option<&'a RawValue>,
    pull_request: Option<u64>,
    commits: &'a [&'a RawValue],
    tokens: u64,
    cost_usd: Option<f64>,
    created_at: &'a RawValue,
    ended_at: Option<&'a RawValue>,
}

impl<'a, 'b: 'a> From<&'a ListedRun<'b>> for ListedRunView<'a> {
    fn from(run: &'a ListedRun<'b>) -> Self {
        Self {
            id: run.id,
            trigger: run.trigger,
            issue: run.issue,
            title: run.title,
            state: run.state,
            phase: run.phase,
            waiting_for: run.wait_kind.map(WaitKind::waiting_for),
            detail: run.detail,
            outcome: run.outcome.as_ref(),
            branch: run.branch,
            pull_request: run.pull_request,
            commits: &run.commits,
            tokens: run.spend.tokens,
            cost_usd: run.spend.dollars(),
            created_at: run.created_at,
            ended_at: run.ended_at,
        }
    }
}

pub(super) fn as_view<S: Serializer>(run: &RunSummary, serializer: S) -> Result<S::Ok, S::Error> {
    RunView::from(run).serialize(serializer)
}

pub fn as_views<S: Serializer>(runs: &[RunSummary], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(runs.iter().map(RunView::from))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::views::history::fixtures::{escalated, open};

    #[test]
    fn a_listed_run_has_the_same_json_as_a_decoded_one() {
        let full = RunSummary {
            issue: Some(IssueKey::new("PROJ-7")),
            title: "Say \"héllo\"\n\0".to_owned(),
            wait_kind: Some(WaitKind::Approval),
            detail: Some("why".to_owned()),
            branch: Some("worktrain/7".to_owned()),
            pull_request: Some(8),
            commits: vec!["a".repeat(40).parse().unwrap(); 2],
            ..escalated(7, 2)
        };
        for run in [open(1, 1), full] {
            let stored = serde_json::to_string(&run).unwrap();
            let listed: ListedRun<'_> = serde_json::from_str(&stored).unwrap();
            assert_eq!(
                serde_json::to_string_pretty(&ListedRunView::from(&listed)).unwrap(),
                serde_json::to_string_pretty(&RunView::from(&run)).unwrap()
            );
        }
    }
}
