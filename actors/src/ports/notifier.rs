use async_trait::async_trait;
use serde::Serialize;

use crate::domain::Timestamp;

/// One way to reach the operator.
#[async_trait]
pub trait Notifier: Send + Sync {
    /// Tries once.
    async fn send(&self, notice: &Notice) -> Result<(), NoticeError>;
}

/// It holds no secret. The fields bear the names that a webhook gets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub event: NoticeEvent,
    /// `None` unless the run is of one workflow.
    pub workflow_id: Option<String>,
    pub outcome: &'static str,
    pub detail: String,
    pub goal: String,
    pub timestamp: Timestamp,
    /// All of it on one line, for a person.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeEvent {
    PersonNeeded,
    SessionCompleted,
}

/// The message holds no secret part of an address.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct NoticeError(pub String);
