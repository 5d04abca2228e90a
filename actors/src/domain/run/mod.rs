//! A run's stored state, and the commands that people give it. `policy::pipeline` changes it.

mod approval;
mod command;
mod effect;
mod evidence;
mod evidence_record;
mod failure;
mod grooming;
mod messages;
mod plan;
mod proof;
mod review;
mod unwanted;
mod verdict;
mod work;

use serde::{Deserialize, Serialize};

use super::{
    Activity, CommentId, CommitId, FailureKind, Job, Origin, OutcomeReport, PipelineOutcome, RunId,
    RunState, RunSummary, Spend, Task, Timestamp, Trust, WaitKind,
};

pub(crate) use approval::{ApprovalKind, ApprovalRequest, Holds, MergeSettings};
pub use command::{ApprovalTarget, Retry, RunCommand};
pub(crate) use command::{WriterComment, digest};
pub(crate) use effect::{
    CheckFailure, Effect, EffectId, Incoming, Parked, Pending, Purpose, SessionAssignment, Thread,
    Write,
};
pub(crate) use evidence::{CriticalReview, Evidence, Inspection};
pub use evidence_record::{CheckResult, EvidenceRecord};
pub use failure::FailureReport;
pub(crate) use failure::{StepFailure, VerificationStep};
pub(crate) use grooming::{Batch, GroomingState};
pub(crate) use messages::{MessageProgress, Reply, TriageAction};
pub(crate) use plan::PlanReason;
pub(crate) use proof::ProofClaim;
pub use proof::{CommandResult, OldTestsResult, Proof, ProofResult};
pub(crate) use review::{LastReview, ReviewFocus, ReviewResult};
pub(crate) use unwanted::{Unwanted, UnwantedKind};
pub use verdict::{
    Confidence, Criterion, CriterionStatus, Finding, ReviewSummary, Severity, Verdict, VerdictName,
};
pub(crate) use work::{
    Access, Amendments, Answered, Branch, Fix, MergeTurn, PullRecord, Rounds, Route, RouteKind,
    Work, WorktreeState,
};

/// One execution of a task, from queueing to its outcome.
///
/// A `Run` is the whole state of that work, pending effects included, and is stored as one record.
/// Only `policy::pipeline::step` changes it. After a restart, a coordinator loads the run and
/// performs what is pending, so recovery needs no other state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub(crate) id: RunId,
    pub(crate) trigger: String,
    pub(crate) repository: String,
    pub(crate) job: Job,
    pub(crate) task: Task,
    pub(crate) created_at: Timestamp,
    /// The run's place in its lifecycle, with its main effect.
    pub(crate) stage: Stage,
    /// Effects that run alongside the main one and may fail: labels, comments, root-cause analysis.
    pub(crate) background: Vec<Pending>,
    pub(crate) activity: Activity,
    pub(crate) work: Work,
    /// A review has made a critical finding. No retry clears this flag.
    pub(crate) ever_critical: bool,
    pub(crate) retries: u32,
    /// The number of fresh retries. Each has its own branch.
    pub(crate) fresh_starts: u32,
    pub(crate) crashes: u32,
    /// Why the run escalated, for notices and callbacks.
    pub(crate) failure_kind: FailureKind,
    /// The spend limit that `retry --budget` set, in dollars.
    pub(crate) cost_ceiling: Option<f64>,
    pub(crate) for_inbox: bool,
    pub(crate) is_dismissed: bool,
    pub(crate) approval_request: Option<ApprovalRequest>,
    pub(crate) holds: Holds,
    /// Why this effect has no worker. It counts only while that is the main effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) worker_wait: Option<(EffectId, String)>,
    pub(crate) messages: MessageProgress,
    /// `None` until the run starts.
    pub(crate) settings: Option<MergeSettings>,
    /// The last text requested for the progress comment.
    pub(crate) progress_shown: String,
    /// Known once the comment is posted, so that an edit need not search the thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) progress_comment: Option<CommentId>,
    /// The forge has refused the progress comment, so it is not asked again.
    pub(crate) is_progress_refused: bool,
    pub(crate) post_merge: Option<PostMerge>,
    /// When the run began to wait for a person. No effect has used its worktree since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) waiting_since: Option<Timestamp>,
    last_effect_id: EffectId,
}

/// The state of the watch on CI after a run's merge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PostMerge {
    /// When the watch began, or the failed jobs were rerun.
    pub since: Timestamp,
    /// The ids of the failed jobs that were rerun.
    pub rerun_jobs: Vec<u64>,
    /// The ids of the workflow runs that have been rerun.
    pub rerun_workflows: Vec<u64>,
    pub is_rerun_refused: bool,
    pub reverted_by: Option<RunId>,
    /// Why the base needs a person, if it is red and the merge may or may not be the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub red_base: Option<String>,
}

/// A run's lifecycle: `Queued`, then `Working` or `AwaitingApproval`, then `Ending` and `Ended`.
///
/// A stage holds at most one pending effect, the main effect. A retry goes from `Ended` to `Queued`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// The run waits for its first slot.
    Queued,
    /// The main effect is pending. `wait` is set while it is parked or polls the pull request.
    Working {
        pending: Pending,
        wait: Option<Wait>,
    },
    /// No main effect is pending until a person approves or rejects.
    AwaitingApproval(ApprovalKind),
    /// Cleanup is pending. If it finds that the work merged, `Merged` replaces the outcome.
    Ending {
        outcome: PipelineOutcome,
        cleanup: Pending,
    },
    /// The outcome is final. `outcome_report` is set once the poller has reported it.
    Ended {
        outcome: PipelineOutcome,
        at: Timestamp,
        outcome_report: Option<OutcomeReport>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub kind: WaitKind,
    /// The explanation that people see.
    pub detail: String,
}

/// An effect needs something that the run does not have.
#[derive(Debug, thiserror::Error)]
#[error("the run has no {0}")]
pub(crate) struct Missing(pub &'static str);

impl Run {
    pub fn new(trigger: &str, repository: &str, job: Job, task: Task, now: Timestamp) -> Self {
        Self {
            id: RunId::random(),
            trigger: trigger.to_owned(),
            repository: repository.to_owned(),
            job,
            messages: MessageProgress::default(),
            task,
            created_at: now,
            stage: Stage::Queued,
            background: Vec::new(),
            activity: Activity::Checkout,
            work: Work::default(),
            ever_critical: false,
            retries: 0,
            fresh_starts: 0,
            crashes: 0,
            failure_kind: FailureKind::Error,
            cost_ceiling: None,
            for_inbox: false,
            is_dismissed: false,
            approval_request: None,
            holds: Holds::default(),
            worker_wait: None,
            settings: None,
            progress_shown: String::new(),
            progress_comment: None,
            is_progress_refused: false,
            post_merge: None,
            waiting_since: None,
            last_effect_id: 0,
        }
    }

    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// The route's name, and why it was taken.
    pub fn route(&self) -> Option<(&'static str, &str)> {
        self.work
            .route
            .as_ref()
            .map(|route| (route.kind.name(), route.reason.as_str()))
    }

    /// The base and head commits of the run's branch.
    pub fn base_and_head(&self) -> Option<(&CommitId, &CommitId)> {
        self.work
            .branch
            .as_ref()
            .map(|branch| (&branch.base, &branch.head))
    }

    pub fn pull_request_url(&self) -> Option<&str> {
        self.work.pull.as_ref().map(|pull| pull.url.as_str())
    }

    /// The verdict on the branch's head.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.work.evidence.verdict.as_ref()
    }

    /// Whether a session is suspended until a person decides on one of its steps.
    pub fn is_parked_at_gate(&self) -> bool {
        matches!(self.parked(), Some(Parked::Gate { .. }))
    }

    /// When a session that is parked for an outage or a budget will be tried again.
    pub fn parked_until(&self) -> Option<Timestamp> {
        self.parked()?.until()
    }

    pub fn has_background_session(&self) -> bool {
        let mut effects = self.background.iter();
        effects.any(|it| matches!(it.effect, Effect::Session(_)))
    }

    /// Whether a session has written to the worktree since the branch's head.
    pub fn has_uncommitted_work(&self) -> bool {
        self.work.has_uncommitted_work()
    }

    pub fn summary(&self) -> RunSummary {
        let wait = self.shown_wait();
        let (outcome, ended_at, outcome_report) = match &self.stage {
            Stage::Ended {
                outcome,
                at,
                outcome_report,
            } => (Some(outcome.clone()), Some(*at), outcome_report.clone()),
            _ => (None, None, None),
        };
        let branch = self.work.branch.as_ref();
        RunSummary {
            id: self.id.clone(),
            trigger: self.trigger.clone(),
            repository: self.repository.clone(),
            job: self.job.clone(),
            origin: self.task.origin.clone(),
            trust: self.task.trust,
            issue: self.task.key(),
            title: self.task.title.clone(),
            state: match self.stage {
                Stage::Queued => RunState::Queued,
                Stage::Ended { .. } => RunState::Ended,
                _ if wait.is_some() => RunState::Waiting,
                _ => RunState::Running,
            },
            phase: match &outcome {
                Some(PipelineOutcome::Escalated { phase, .. }) => *phase,
                _ => self.activity,
            },
            wait_kind: wait.as_ref().map(|wait| wait.kind),
            failure_kind: self.failure_kind,
            detail: wait.map(|wait| wait.detail),
            outcome,
            closed: outcome_report.is_some() && self.background.is_empty(),
            outcome_report,
            branch: branch.map(|branch| branch.name.clone()),
            head: branch.map(|branch| branch.head.clone()),
            pull_request: self.work.pull.as_ref().map(|pull| pull.number),
            is_merge_request: self
                .work
                .pull
                .as_ref()
                .is_some_and(|pull| crate::domain::is_merge_request(pull.number, &pull.url)),
            commits: branch
                .map(|branch| branch.commits.clone())
                .unwrap_or_default(),
            ever_critical: self.ever_critical,
            for_inbox: self.for_inbox,
            is_dismissed: self.is_dismissed,
            approval_target: self.approval_target(),
            merge_requested_at: self.work.merge_turn.map(|turn| turn.requested_at),
            reverted_by: self
                .post_merge
                .as_ref()
                .and_then(|it| it.reverted_by.clone()),
            red_base: self.post_merge.as_ref().and_then(|it| it.red_base.clone()),
            created_at: self.created_at,
            ended_at,
            spend: Spend::default(),
        }
    }

    pub(crate) fn branch(&self) -> Result<&Branch, Missing> {
        self.work.branch.as_ref().ok_or(Missing("branch"))
    }

    pub(crate) fn pull(&self) -> Result<&PullRecord, Missing> {
        self.work.pull.as_ref().ok_or(Missing("pull request"))
    }

    /// The pull request that the run starts from, if the run did not open it.
    pub(crate) fn foreign_pull(&self) -> Option<u64> {
        match (&self.job, &self.task.origin) {
            (Job::Review { pull: number }, _) | (_, Origin::Pull { number }) => Some(*number),
            _ => None,
        }
    }

    /// Whether the run treats its branch as its own work, rather than as a person's pull request.
    pub(crate) fn owns_branch(&self) -> bool {
        self.foreign_pull().is_none()
    }

    pub(crate) fn access(&self) -> Access {
        match self.task.trust {
            Trust::Untrusted => Access::Read,
            Trust::Requested | Trust::SelfFiled => self.work.access(),
        }
    }

    pub(crate) fn wait(&self) -> Option<Wait> {
        match &self.stage {
            Stage::Working { wait, .. } => wait.clone(),
            Stage::AwaitingApproval(kind) => Some(Wait {
                kind: WaitKind::Approval,
                detail: match (kind, &self.work.evidence.merge.approval_reason) {
                    (ApprovalKind::Merge, Some(reason)) => format!("{}: {reason}", kind.request()),
                    (ApprovalKind::Design, _) => self.work.plan_reason.map_or_else(
                        || kind.request().to_owned(),
                        |reason| format!("the plan needs approval: {}", reason.describe()),
                    ),
                    _ => kind.request().to_owned(),
                },
            }),
            Stage::Queued | Stage::Ending { .. } | Stage::Ended { .. } => None,
        }
    }

    pub(crate) fn worker_wait(&self) -> Option<&str> {
        let ((id, detail), main) = (self.worker_wait.as_ref()?, self.main_effect()?);
        (main.id == *id && main.parked.is_none()).then_some(detail.as_str())
    }

    /// The wait that people see. No decision of the pipeline depends on a wait for a worker.
    pub(crate) fn shown_wait(&self) -> Option<Wait> {
        let for_worker = self.worker_wait().map(|detail| Wait {
            kind: WaitKind::Worker,
            detail: detail.to_owned(),
        });
        for_worker.or_else(|| self.wait())
    }

    pub(crate) fn is_waiting(&self, kind: WaitKind) -> bool {
        self.wait().is_some_and(|wait| wait.kind == kind)
    }

    pub(crate) fn parked(&self) -> Option<&Parked> {
        self.main_effect()?.parked.as_ref()
    }

    pub(crate) fn is_polling_pull(&self) -> bool {
        let main = self.main_effect();
        main.is_some_and(|it| matches!(it.effect, Effect::PollPull { .. }))
    }

    /// The reason of an escalation whose cleanup is pending.
    pub(crate) fn escalation(&self) -> Option<&str> {
        match &self.stage {
            Stage::Ending {
                outcome: PipelineOutcome::Escalated { reason, .. },
                ..
            } => Some(reason),
            _ => None,
        }
    }

    pub(crate) fn outcome(&self) -> Option<&PipelineOutcome> {
        match &self.stage {
            Stage::Ended { outcome, .. } => Some(outcome),
            _ => None,
        }
    }

    pub(crate) fn main_effect(&self) -> Option<&Pending> {
        match &self.stage {
            Stage::Working { pending, .. }
            | Stage::Ending {
                cleanup: pending, ..
            } => Some(pending),
            Stage::Queued | Stage::AwaitingApproval(_) | Stage::Ended { .. } => None,
        }
    }

    pub(crate) fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.background.iter().chain(self.main_effect())
    }

    /// Whether the outcome is decided, though cleanup may still be pending.
    pub(crate) fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Ending { .. } | Stage::Ended { .. })
    }

    /// A run holds a slot while it uses the machine or a model, and never while it waits.
    pub(crate) fn needs_slot(&self) -> bool {
        match &self.stage {
            Stage::Queued => true,
            Stage::Working { pending, .. } => {
                let only_calls_forge = matches!(
                    pending.effect,
                    Effect::Deliver(
                        Write::RerunJobs { .. }
                            | Write::MarkReady
                            | Write::Merge { .. }
                            | Write::Dequeue
                    )
                );
                pending.parked.is_none() && !only_calls_forge && !pending.effect.is_wait()
            }
            Stage::AwaitingApproval(_) | Stage::Ending { .. } | Stage::Ended { .. } => false,
        }
    }

    /// Whether cleanup must check for a merge, which would override this failed outcome.
    pub(crate) fn may_have_merged(&self, outcome: &PipelineOutcome) -> bool {
        let is_merging_directly = self
            .main_effect()
            .is_some_and(|it| matches!(it.effect, Effect::Deliver(Write::MergeDirect { .. })));
        let has_asked_to_merge = is_merging_directly || self.work.merge_turn.is_some();
        outcome.failure().is_some() && (has_asked_to_merge || self.work.pull.is_some())
    }

    /// Whether this is a revert that ends unmerged because the base was repaired.
    pub(crate) fn is_needless_revert(&self) -> bool {
        let is_completed = matches!(
            self.stage,
            Stage::Ending {
                outcome: PipelineOutcome::Completed { .. },
                ..
            }
        );
        is_completed && matches!(self.job, Job::Revert(_)) && self.work.pull.is_some()
    }

    pub(crate) fn pending_mut(&mut self, id: EffectId) -> Option<&mut Pending> {
        let main = match &mut self.stage {
            Stage::Working { pending, .. }
            | Stage::Ending {
                cleanup: pending, ..
            } => Some(pending),
            Stage::Queued | Stage::AwaitingApproval(_) | Stage::Ended { .. } => None,
        };
        self.background
            .iter_mut()
            .chain(main)
            .find(|pending| pending.id == id)
    }

    pub(crate) fn new_pending(&mut self, effect: Effect) -> Pending {
        self.last_effect_id += 1;
        Pending {
            id: self.last_effect_id,
            effect,
            starts: 0,
            recorded: 0,
            parked: None,
        }
    }
}
