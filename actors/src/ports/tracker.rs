//! The tracker port: issues, with their comments, labels and events.

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};

use super::{Accounts, ForgeError};
use crate::domain::{
    Comment, CommentId, Edit, Image, Issue, IssueEvent, IssueKey, IssueVersions, LabelListing,
    PostedComment,
};

/// One project in an issue tracker. Lists cover every page. The caller retries, and checks for an
/// earlier attempt before it writes.
#[async_trait]
pub trait Tracker: Accounts {
    /// The matching issues, newest first. Pull requests are left out.
    async fn issues(&self, filter: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError>;
    /// The same issues a page at a time, so that a long list need not be in memory at once. They
    /// come in any order, and one may come twice.
    fn issue_pages<'a>(&'a self, filter: IssueFilter<'a>) -> IssuePages<'a> {
        stream::once(self.issues(filter)).boxed()
    }
    /// `None` when the issue was deleted or moved to another project. A plain 404 is an error.
    async fn issue(&self, issue: &IssueKey) -> Result<Option<Issue>, ForgeError>;
    /// The issue's events, oldest first.
    async fn events(&self, issue: &IssueKey) -> Result<Vec<IssueEvent>, ForgeError>;
    /// The labels that have this name now, if an outsider may rename a label and its earlier
    /// [`events`](Self::events) then show the new name.
    async fn renamable_labels(&self, _name: &str) -> Result<Option<LabelListing>, ForgeError> {
        Ok(None)
    }
    /// The last change to the issue's body.
    async fn last_edit(&self, issue: &IssueKey) -> Result<Option<Edit>, ForgeError>;
    /// False if [`last_edit`](Self::last_edit) can tell only for some issues, and is
    /// [`ForgeError::Denied`] for the others.
    fn reports_every_edit(&self) -> bool {
        true
    }
    /// It is [`ForgeError::NotFound`] for a pull request, and [`ForgeError::Denied`] if the tracker
    /// does not say whether the body was edited.
    async fn issue_versions(&self, issue: &IssueKey) -> Result<IssueVersions, ForgeError>;
    /// The open issues that the tracker records as blocking this one.
    async fn blockers(&self, issue: &IssueKey) -> Result<Vec<IssueKey>, ForgeError>;
    /// The issue's comments, oldest first.
    async fn comments(&self, issue: &IssueKey) -> Result<Vec<Comment>, ForgeError>;
    /// Downloads an image that an issue or a comment embeds. An address that is not one of the
    /// tracker's own attachments is [`ForgeError::Invalid`], and gets no request.
    async fn attached_image(&self, address: &str) -> Result<Image, ForgeError>;

    async fn add_comment(&self, issue: &IssueKey, body: &str) -> Result<PostedComment, ForgeError>;
    async fn edit_comment(
        &self,
        issue: &IssueKey,
        comment: &CommentId,
        body: &str,
    ) -> Result<(), ForgeError>;
    /// A label that the tracker silently drops is [`ForgeError::Denied`].
    async fn add_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError>;
    /// Adds the label unless the issue has it, and returns the issue's labels, perhaps without it.
    async fn ensure_label(&self, issue: &IssueKey, label: &str) -> Result<Vec<String>, ForgeError> {
        let present = self
            .issue(issue)
            .await?
            .map(|it| it.labels)
            .unwrap_or_default();
        if !present.iter().any(|it| it.eq_ignore_ascii_case(label)) {
            self.add_label(issue, label).await?;
        }
        Ok(present)
    }
    /// Succeeds if the issue does not have the label.
    async fn remove_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError>;
    async fn close_issue(&self, issue: &IssueKey) -> Result<(), ForgeError>;
    /// Succeeds if the issue is open.
    async fn reopen(&self, issue: &IssueKey) -> Result<(), ForgeError>;
    async fn create_issue(&self, title: &str, body: &str) -> Result<IssueKey, ForgeError>;
    /// Moves the issue to the team's status of this name. Succeeds if it is there already. If it
    /// cannot get there, the error is [`ForgeError::Invalid`], and names the statuses it can reach.
    async fn set_status(&self, _issue: &IssueKey, _status: &str) -> Result<(), ForgeError> {
        let reason = "this tracker's issues have no statuses";
        Err(ForgeError::Invalid(reason.to_owned()))
    }

    /// What `doctor` shows: the token's missing permissions, and the named statuses, labels,
    /// components, groups or teams that do not exist.
    async fn problems(&self, _names: &NamesToCheck<'_>) -> Result<Vec<String>, ForgeError> {
        Ok(Vec::new())
    }

    /// The groups or teams of writers that any user can join, of which `doctor` warns.
    async fn open_writer_groups(&self) -> Result<Vec<String>, ForgeError> {
        Ok(Vec::new())
    }
}

pub type IssuePages<'a> = BoxStream<'a, Result<Vec<Issue>, ForgeError>>;

/// The names in a trigger's settings that the tracker must know.
#[derive(Debug, Clone, Default)]
pub struct NamesToCheck<'a> {
    pub statuses: Vec<&'a str>,
    pub labels: Vec<&'a str>,
    pub components: Vec<&'a str>,
    pub query: Option<&'a str>,
}

#[derive(Debug, Clone, Copy)]
pub enum IssueFilter<'a> {
    Open,
    OpenWithLabel(&'a str),
    OpenAssignedTo(&'a str),
    /// The open issues that match the operator's query. It is [`ForgeError::Invalid`] on a tracker
    /// that has no query language.
    Query(&'a str),
    /// Includes closed issues.
    CreatedBy(&'a str),
}
