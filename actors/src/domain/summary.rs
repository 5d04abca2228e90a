use serde::{Deserialize, Serialize};

use super::{
    Activity, ApprovalTarget, CommitId, Cursor, FailureKind, IssueKey, Job, Origin,
    PipelineOutcome, RunId, Spend, Timestamp, Trust,
};

/// The fields of a run that lists and pollers need, without its handoffs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: RunId,
    pub trigger: String,
    /// The repository's key, shared by all runs on it.
    pub repository: String,
    pub job: Job,
    pub origin: Origin,
    pub trust: Trust,
    /// The key by which people know the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueKey>,
    pub title: String,
    pub state: RunState,
    pub phase: Activity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_kind: Option<WaitKind>,
    /// Why the run waits, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub failure_kind: FailureKind,
    pub outcome: Option<PipelineOutcome>,
    pub outcome_report: Option<OutcomeReport>,
    /// True once the outcome is reported and no effect is pending.
    pub closed: bool,
    pub branch: Option<String>,
    pub head: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
    /// The pull request is one of GitLab's merge requests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_merge_request: bool,
    pub commits: Vec<CommitId>,
    pub ever_critical: bool,
    /// The run's trigger delivers results to the inbox, or the base turned red after its merge.
    pub for_inbox: bool,
    pub is_dismissed: bool,
    /// Set while the run would accept an approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_target: Option<ApprovalTarget>,
    /// Set while the run has a place in its repository's merge order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_requested_at: Option<Timestamp>,
    /// The run that was started to revert this one's merge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<RunId>,
    /// Why the base needs a person, if it is red and the merge may or may not be the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub red_base: Option<String>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The store fills this in from its ledger when it loads the summary.
    #[serde(skip)]
    pub spend: Spend,
}

impl RunSummary {
    /// A key shared by all runs on the same issue or goal.
    pub fn subject(&self) -> String {
        match &self.issue {
            Some(key) => format!("issue {key} of {}", self.repository),
            None => format!("goal of {}\n{}", self.trigger, self.title),
        }
    }

    /// The run's pull request as people write it: `#12`, or `!12` on GitLab.
    pub fn pull_reference(&self) -> Option<String> {
        let number = self.pull_request?;
        Some(super::numbered_pull(number, self.is_merge_request))
    }

    /// The budget that a retry needs, if the budget stopped the run.
    pub fn suggested_budget(&self) -> Option<u64> {
        let FailureKind::Budget { suggested_dollars } = self.failure_kind else {
            return None;
        };
        // An external agent can spend well past the limit before it reports.
        Some(suggested_dollars.max(self.spend.microdollars.div_ceil(1_000_000) * 2))
    }

    pub fn retry_command(&self) -> String {
        match self.suggested_budget() {
            Some(dollars) => format!("worktrain retry {} --budget {dollars}", self.id),
            None => format!("worktrain retry {}", self.id),
        }
    }

    pub fn approve_command(&self) -> Option<String> {
        let flag = self.approval_target.as_ref()?.flag();
        Some(format!("worktrain approve {} {flag}", self.id))
    }

    pub fn waiting_for(&self) -> Option<WaitingFor> {
        self.wait_kind.map(WaitKind::waiting_for)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunState {
    Queued,
    Running,
    Waiting,
    Ended,
}

/// What ends a run's wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitKind {
    Ci,
    /// A person must approve, reject or merge.
    Approval,
    /// A person must answer the agent's question with `tell`.
    Answer,
    /// A person must unblock a CI check, for example by starting a runner.
    BlockedCheck,
    /// A person must repair the base, which fails the same checks as the change.
    RedBase,
    /// Other runs of the repository must merge first.
    MergeOrder,
    /// A session must first read a person's message.
    Message,
    /// The operator must resume the trigger.
    Paused,
    ModelOutage,
    Budget,
    /// A worker must take the run's remote effect. The run keeps its slot.
    Worker,
}

impl WaitKind {
    pub fn waiting_for(self) -> WaitingFor {
        match self {
            Self::Ci | Self::MergeOrder | Self::Message => WaitingFor::Ci,
            Self::Approval | Self::Answer | Self::BlockedCheck | Self::RedBase | Self::Paused => {
                WaitingFor::Person
            }
            Self::ModelOutage => WaitingFor::Provider,
            Self::Budget => WaitingFor::Budget,
            Self::Worker => WaitingFor::Worker,
        }
    }
}

/// The coarser form of [`WaitKind`] that `--json` and the metrics show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitingFor {
    Ci,
    Person,
    Provider,
    Budget,
    Worker,
}

/// The record that a run's outcome has been reported.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutcomeReport {
    /// `None` if the run has no issue, or the issue could not be read. Only the operator can
    /// restart such a run.
    pub cursors: Option<ThreadCursors>,
}

/// The end of each thread when the outcome was reported. Only a later event or comment can restart
/// the run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadCursors {
    pub issue_event: Cursor,
    pub issue_comment: Cursor,
    pub pull_comment: Cursor,
}

#[cfg(test)]
mod tests {
    use crate::domain::run::Run;
    use crate::domain::{Job, Origin, Task, Timestamp};

    #[test]
    fn a_merge_request_is_written_with_an_exclamation_mark() {
        let task = Task::new("Tidy", "", Origin::Operator);
        let run = Run::new(
            "app",
            "acme/app",
            Job::Pipeline,
            task,
            Timestamp::UNIX_EPOCH,
        );
        let mut summary = run.summary();
        summary.pull_request = Some(12);
        assert_eq!(summary.pull_reference().unwrap(), "#12");
        summary.is_merge_request = true;
        assert_eq!(summary.pull_reference().unwrap(), "!12");
    }
}
