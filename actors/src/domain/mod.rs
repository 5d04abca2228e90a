//! The data types that policies, ports and actors share.

mod change;
mod ci_check;
pub(crate) mod run;

mod comment;
mod ids;
mod image;
mod issue;
mod lesson;
mod money;
mod outbox;
mod outcome;
mod pull;
mod removal;
mod session;
mod summary;
mod task;
mod transcript;

pub use change::{ChangeKind, ChangeSize, FileChange};
pub use ci_check::{CiCheck, CiCheckState, WorkflowRun};
pub use comment::{Comment, CommentId, Cursor, PostedComment, TextHashes, User};
pub use ids::{CommitId, NotACommitId, RunId, SessionId};
pub use image::{CaptionedImage, Image, ImageFormat, Screenshot};
pub use issue::{
    Change, DatedLabel, Edit, Issue, IssueEvent, IssueKey, IssueVersions, LabelListing, Rename,
    Revision,
};
pub use lesson::{Correction, CorrectionSource, Lesson, NoProposal, Recurrence};
pub use money::{Exceeded, Spend, SpendLimits, Usage};
pub use outbox::{Destination, NoticeChannel, OutboxMessage};
pub use outcome::{Activity, OutcomeKind, PipelineOutcome};
pub use pull::{
    Alert, BranchRules, CommitCiChecks, CommitRules, LineComment, MergeResponse, Mergeability,
    MergedPull, NewLineComment, Pull, PullState, QueueStatus, Review, ReviewState, pull_reference,
};
pub(crate) use pull::{is_merge_request, numbered_pull};
pub(crate) use removal::PendingRemoval;
pub use run::{
    ApprovalTarget, CheckResult, CommandResult, Confidence, Criterion, CriterionStatus,
    EvidenceRecord, FailureReport, Finding, OldTestsResult, Proof, ProofResult, ReviewSummary,
    Severity, Verdict, VerdictName,
};
pub use session::{
    BASELINE_WORKFLOW, Compaction, Entry, FailureKind, Handoff, MCP_TOOL_PREFIX, SESSION_TOOLS,
    SessionEnd, SessionInput, SessionSummary,
};
pub(crate) use session::{
    COMPLETE_STEP, LOAD_SKILL, REPORT_ISSUE, SPAWN_AGENT, SessionSettings, SessionSpec,
};
pub use summary::{OutcomeReport, RunState, RunSummary, ThreadCursors, WaitKind, WaitingFor};
pub(crate) use task::ASSESSMENT_WORKFLOW;
pub use task::{Decision, Job, Origin, Revert, Task, Trust, UserMessage};
pub use transcript::{Content, Message, Part, ToolCall, ToolResult};

pub type Timestamp = chrono::DateTime<chrono::Utc>;
