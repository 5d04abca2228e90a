use serde::{Deserialize, Serialize};

/// One result of CI on a commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// Set for an Actions job, which has a log and can run again.
    pub job: Option<u64>,
    /// What the check says of itself.
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckState {
    /// Not finished, or in a state that we do not know.
    Pending,
    /// Succeeded, was skipped or is neutral.
    Passed,
    Failed,
}
