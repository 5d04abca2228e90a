use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use worktrain_config::Phase;
use worktrain_workflows::{Context, Contract, ModelTier, Submission};

use super::{Part, RunId, SessionId, Spend, Timestamp, ToolResult, Usage};

/// Everything that a session starts from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionInput {
    pub id: SessionId,
    pub run: RunId,
    pub parent: Option<SessionId>,
    /// How many sessions stand above this one.
    pub depth: u32,
    pub phase: Phase,
    pub workflow_id: String,
    pub workflow_hash: String,
    pub model_tier: Option<ModelTier>,
    pub system: String,
    pub brief: String,
    pub context: Context,
    /// `None` allows every tool. `complete_step` is always allowed.
    pub allowed_tools: Option<Vec<String>>,
    /// What the session must hand over, whatever its workflow asks for.
    pub required: Option<Contract>,
    /// How many of the task's remarks the brief holds.
    pub remarks_known: usize,
    pub created_at: Timestamp,
}

/// One fact in a session's log. The log, replayed, is the session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Replied {
        parts: Vec<Part>,
        usage: Usage,
    },
    /// The reply reached the output limit, and was dropped.
    Overran,
    /// A call that must not run twice is about to run.
    Began {
        call: String,
    },
    Returned(ToolResult),
    /// `complete_step` was refused.
    Blocked(ToolResult),
    Advanced {
        submission: Submission,
        result: ToolResult,
    },
    /// The sessions of a parallel step reported this.
    Delegated {
        report: String,
    },
    /// The daemon's own words to the model.
    Nudged {
        text: String,
    },
    /// The task's remarks up to `count` have been passed on, as `text` if it is set.
    Heard {
        count: usize,
        text: Option<String>,
    },
    /// Only the last `keep` replies stay in the conversation, with results cut to `result_bytes`.
    Compacted {
        keep: usize,
        result_bytes: usize,
    },
    Outage {
        reason: String,
        retry_at: Timestamp,
    },
    Ended(SessionEnd),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum SessionEnd {
    Finished(Handoff),
    Failed { reason: String },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Handoff {
    /// The last step's.
    pub notes: String,
    /// The newest of each kind.
    pub artifacts: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SessionSummary {
    pub id: SessionId,
    pub run: RunId,
    pub parent: Option<SessionId>,
    pub phase: Phase,
    pub workflow_id: String,
    pub created_at: Timestamp,
    pub used: Duration,
    pub spend: Spend,
    pub end: Option<SessionEnd>,
}
