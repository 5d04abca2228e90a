//! The writes to the issue tracker that policies ask for and `DeliveryActor` makes.

use super::queue::status_log::StatusChange;
use super::text::Marker;
use super::text::secrets::Secrets;
use crate::domain::run::Run;
use crate::domain::{CommentId, IssueKey};

/// Every write is idempotent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TrackerWrite {
    /// Posts the comment, unless the issue has it already.
    PostComment(IssueKey, MarkedComment),
    /// Edits the comment, or posts it if the issue does not have it.
    UpsertComment(IssueKey, MarkedComment),
    /// Edits the comment, if the issue has it.
    EditComment(IssueKey, MarkedComment),
    AddLabel(IssueKey, &'static str),
    RemoveLabel(IssueKey, &'static str),
    /// Moves the issue, unless a person has moved it since the run began.
    SetStatus(IssueKey, StatusChange),
    Close(IssueKey),
    Reopen(IssueKey),
    /// Creates the issue, unless the daemon has filed one with `marker`. The title and the body are
    /// sent as they are, so they must be redacted, and the body must start with the marker.
    Create {
        marker: Marker,
        title: String,
        body: String,
    },
}

impl TrackerWrite {
    pub fn is_comment(&self) -> bool {
        matches!(
            self,
            Self::PostComment(..) | Self::UpsertComment(..) | Self::EditComment(..)
        )
    }
}

/// A comment with a marker, by which a repeated write finds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MarkedComment {
    pub marker: Marker,
    pub text: String,
    /// The daemon's own last line, which is never cut or escaped.
    pub footer: String,
    /// Set if an earlier write is known to have posted it.
    pub id: Option<CommentId>,
}

impl MarkedComment {
    pub fn new(marker: impl std::fmt::Display, text: impl Into<String>) -> Self {
        Self {
            marker: Marker::new(marker),
            text: text.into(),
            footer: String::new(),
            id: None,
        }
    }

    /// The one comment in which a run shows its progress.
    pub fn progress(run: &Run, text: impl Into<String>) -> Self {
        Self {
            id: run.progress_comment.clone(),
            ..Self::new(format!("{}:progress", run.id), text)
        }
    }

    pub fn body(&self, secrets: &Secrets) -> String {
        self.marker
            .body(&secrets.redact_for_public(&self.text), &self.footer)
    }
}
