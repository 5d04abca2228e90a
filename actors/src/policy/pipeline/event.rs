//! The inputs of `step`: events, and the results of effects.

use crate::domain::run::{
    Access, Batch, CheckFailure, CommandResult, EffectId, Inspection, Parked, ReviewFocus,
    RunCommand, StepFailure, Unwanted, WriterComment,
};
use crate::domain::{
    BranchRules, CiCheck, CommentId, CommitCiChecks, CommitId, Correction, Cursor, MergeResponse,
    OutcomeReport, Pull, QueueStatus, RunId, SessionEnd, Task,
};
use crate::policy::pull_request::feedback::Feedback;
use crate::ports::{DirectMergeResult, FlaggedLine, Merged, Pushed, Uncommittable};

#[derive(Debug, Clone)]
pub(crate) enum Event {
    /// The run has its first slot.
    Admitted,
    /// An effect is about to start. `recorded` counts the entries in the session logs.
    Starting {
        id: EffectId,
        recorded: u64,
    },
    EffectFinished {
        id: EffectId,
        result: EffectResult,
    },
    /// The report of a failure that this effect found. The effect's result follows.
    StepFailed {
        id: EffectId,
        failure: StepFailure,
    },
    /// This `Prepare` effect has started the classifier's session, under its own id.
    ClassifierStarted(EffectId),
    /// A parked session's delay is over, or the coordinator has started or got new settings.
    Woken,
    /// No worker has this remote effect, or with no `detail`, one has. It is only shown.
    WaitingForWorker {
        id: EffectId,
        detail: Option<String>,
    },
    /// A session that was parked got a reply from its model.
    Resumed,
    /// This model or external agent replied in one of the run's sessions.
    ModelUsed(String),
    IssueComments(Vec<WriterComment>),
    /// The issue has the label that asks for a plan, which it may have got after the claim.
    PlanRequested,
    Command {
        by: String,
        command: RunCommand,
    },
    Crashed {
        reason: String,
    },
    OutcomeReported(OutcomeReport),
    /// A person merged the pull request of a run that had escalated or was cancelled.
    MergedByPerson,
    /// The run's merge was reverted or corrected. `details` is for the analysis, and without it
    /// there is none.
    Corrected {
        correction: Correction,
        details: Option<String>,
    },
}

/// The result of performing an `Effect`. `record` says which results each effect may have.
#[derive(Debug, Clone)]
pub(crate) enum EffectResult {
    /// The effect failed with an error that a retry would not fix.
    Failed {
        reason: String,
    },
    /// The effect succeeded, and has no data to return.
    Done,
    /// The worktree was deleted, or the store was restored without it.
    WorktreeLost,
    /// `spec` is the text of the spec that the task links, if that is in the repository.
    Prepared {
        prepared: Box<Prepared>,
        spec: Option<String>,
    },
    SetupFailed {
        reason: String,
    },
    SessionEnded(SessionEnd),
    SessionParked(Parked),
    /// Every session of a parallel review has ended.
    ReviewersEnded(Vec<(ReviewFocus, SessionEnd)>),
    Committed(Committed, Uncommittable),
    Inspected(Inspection),
    /// `flaky` has the checks that failed, and passed when they ran once more.
    ChecksPassed {
        flaky: Vec<String>,
    },
    CheckFailed(CheckFailure),
    CommandRan(CommandResult),
    TestsProbed {
        not_run: Vec<String>,
    },
    /// The effect did nothing, because the branch must first take the newest base.
    BaseChanged(NewestBase),
    /// The merge was not tried, because another run must merge first.
    NotFirst {
        detail: String,
    },
    /// The merge was not tried, because of something that a person has said or changed.
    MergeHeld {
        issue_comments: Vec<WriterComment>,
        is_paused: bool,
    },
    FeedbackRead(Box<Feedback>),
    MergedIn(MergedIn),
    MergeCommitPolled(Box<MergeCommitSnapshot>),
    RevertStarted(RunId),
    Pushed(Pushed),
    PullOpened {
        number: u64,
        url: String,
    },
    PullPolled(Box<PullSnapshot>),
    Logs(String),
    MergeResponded(MergeResponse),
    /// The issue was closed or taken out of the queue since the last poll.
    Withdrawn {
        reason: String,
    },
    DirectMergeResult(DirectMergeResult),
    BacklogRead(Vec<Batch>),
    Applied {
        report: Vec<String>,
        writes: usize,
        to_shape: Vec<Task>,
    },
    CleanedUp {
        merged: bool,
        made_draft: bool,
    },
    ProgressShown(CommentId),
    CommentPosted {
        /// The comment's position on the issue, if that is known.
        comment: Option<Cursor>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NewestBase {
    pub commit: CommitId,
    pub state: BaseState,
}

/// How the remote's base branch stands to a run's branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BaseState {
    /// The branch has all of the base.
    Current,
    Moved,
    /// The branch has a commit that it took from the base, and that the base has since dropped.
    Rewritten,
}

#[derive(Debug, Clone)]
pub(crate) struct MergedIn {
    /// `None` when the branch is gone from the remote.
    pub other: Option<CommitId>,
    pub base: CommitId,
    pub merged: Merged,
    pub commits: Vec<CommitId>,
    /// The run's own diff is as it was, or the base now has all of it.
    pub is_same_change: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Prepared {
    pub branch: String,
    pub base_branch: String,
    pub base: CommitId,
    /// The start commit of a new branch, if it is not the base.
    pub start: Option<CommitId>,
    /// The head of the run's branch on the remote.
    pub pushed: Option<CommitId>,
    pub foreign: Option<ForeignPull>,
    pub pull_template: Option<String>,
}

/// A pull request that the run did not open, and is to review.
#[derive(Debug, Clone)]
pub(crate) struct ForeignPull {
    pub number: u64,
    pub url: String,
    /// The title and body, if a writer wrote them.
    pub text: Option<(String, String)>,
    pub access: Access,
    pub only_bumps: bool,
    pub lines_to_review: u64,
    /// The newest comment at checkout. Comments up to it are not commands to this run.
    pub last_comment: Cursor,
    pub comments: Vec<WriterComment>,
    pub had_critical_finding: bool,
    pub commits: Vec<CommitId>,
}

#[derive(Debug, Clone)]
pub(crate) enum Committed {
    Nothing,
    Commit {
        commit: CommitId,
        commits: Vec<CommitId>,
        /// The files that differ from the base.
        changed: Vec<String>,
        /// The CI configuration files that this commit changes.
        ci_files: Vec<String>,
        /// The first added line that is a conflict marker, in a file that had conflicts.
        conflict_marker: Option<Box<FlaggedLine>>,
        /// The first added line that holds a secret. Always `None` if `secretScan` is off.
        secret: Option<Box<FlaggedLine>>,
        unwanted: Vec<Unwanted>,
    },
}

/// The result of one poll of a pull request. `checks` are those of the run's own head.
#[derive(Debug, Clone)]
pub(crate) struct PullSnapshot {
    pub pull: Pull,
    pub checks: CommitCiChecks,
    pub base_checks: BaseChecks,
    /// Read only after the run has asked to join the merge queue.
    pub queue: Option<QueueStatus>,
    pub rules: BranchRules,
    pub feedback: Feedback,
    /// The operator has paused the trigger.
    pub is_paused: bool,
}

/// CI on the base branch. It is read only when the head's checks alone decide nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct BaseChecks {
    /// Those of the base commit that the run's branch has.
    pub own: Vec<CiCheck>,
    /// Those of the newest base commit, if that is another.
    pub newer: Option<Vec<CiCheck>>,
}

/// CI on the commit that a merge made. `before` and `newer` are read only if a check is red.
#[derive(Debug, Clone)]
pub(crate) struct MergeCommitSnapshot {
    pub commit: CommitId,
    pub checks: Vec<CiCheck>,
    /// The checks of the base just before the merge.
    pub before: Vec<CiCheck>,
    /// The checks of the newest base commit, if that is another.
    pub newer: Option<Vec<CiCheck>>,
}
