use serde::{Deserialize, Serialize};

use super::{RunId, SessionId, Timestamp};

/// Why a fault got past coding or review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lesson {
    /// The session that drew it.
    pub id: SessionId,
    pub run: RunId,
    pub repository: String,
    pub missed_by: String,
    pub gap: String,
    pub summary: String,
    pub proposal: String,
    /// An accepted lesson joins later sessions' briefs.
    pub accepted: bool,
    pub created_at: Timestamp,
}
