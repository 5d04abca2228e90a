//! The labels and comments that a run writes while it works.

use super::{DeliveryRequest, tracker};
use crate::domain::run::{ApprovalRequest, EffectId, Missing, Thread};
use crate::domain::{Cursor, IssueKey};
use crate::policy::labels;
use crate::policy::pipeline::EffectResult;
use crate::policy::queue::status_log::{Milestone, StatusChange};
use crate::policy::text::disarm_issue_keys;
use crate::policy::tracker_write::{MarkedComment, TrackerWrite};
use crate::runtime::{OpError, StoreHandle, kv, lookup, with_failpoints};

impl DeliveryRequest {
    /// The status comes last, so that one which cannot be reached stops no label.
    pub(super) async fn mark_in_progress(
        &self,
        store: &StoreHandle,
    ) -> Result<EffectResult, OpError> {
        let key = self.issue()?;
        let labelling = self
            .context
            .tracker()?
            .ensure_label(key, labels::IN_PROGRESS);
        let present = with_failpoints("forge.label", labelling).await?;
        for outdated in [labels::FAILED, labels::DONE] {
            if labels::has(&present, outdated) {
                let write = TrackerWrite::RemoveLabel(key.clone(), outdated);
                tracker::apply(&self.context, store, write).await?;
            }
        }
        let has_pull =
            self.run.work.pull.is_some() || self.current_run.borrow().work.pull.is_some();
        let milestone = if has_pull {
            Milestone::InReview
        } else {
            Milestone::InProgress
        };
        let write = TrackerWrite::SetStatus(key.clone(), StatusChange::new(&self.run, milestone));
        tracker::apply(&self.context, store, write).await?;
        Ok(EffectResult::Done)
    }

    pub(super) async fn show_progress(&self, text: &str) -> Result<EffectResult, OpError> {
        let comment = MarkedComment::progress(&self.run, text);
        let id = tracker::upsert_comment(&self.context, self.issue()?, &comment).await?;
        Ok(EffectResult::ProgressShown(id))
    }

    pub(super) async fn post_comment(
        &self,
        store: &StoreHandle,
        id: EffectId,
        thread: Thread,
        text: &str,
    ) -> Result<EffectResult, OpError> {
        let comment = MarkedComment::new(format!("{}:{id}", self.run.id), text);
        let cursor = match thread {
            Thread::Issue => {
                Some(tracker::post_comment(&self.context, self.issue()?, &comment).await?)
            }
            Thread::Pull => self.post_on_pull(store, id, &comment).await?,
            Thread::Line(line_comment) => {
                self.reply_on_line(line_comment, &comment).await?;
                None
            }
        };
        Ok(EffectResult::CommentPosted { comment: cursor })
    }

    pub(super) async fn comment_on_pull(&self, comment: &MarkedComment) -> Result<(), OpError> {
        let (forge, pull) = (self.context.forge()?, self.run.pull()?.number);
        let thread = forge.pull_comments(pull).await?;
        if tracker::find_own(forge, thread, comment).await?.is_none() {
            let body = self.without_other_keys(&comment.body(&self.context.secrets));
            with_failpoints("forge.comment", forge.add_pull_comment(pull, &body)).await?;
        }
        Ok(())
    }

    /// If the line comment is gone or takes no reply, the reply goes in the conversation.
    async fn reply_on_line(&self, id: u64, comment: &MarkedComment) -> Result<(), OpError> {
        let (forge, pull) = (self.context.forge()?, self.run.pull()?.number);
        let (lines, permissions) = (
            forge.line_comments(pull).await?,
            lookup::permissions(forge, Vec::new()).await?,
        );
        if lines
            .iter()
            .any(|it| comment.marker.is_on(&it.body) && permissions.is_daemon(it.author.as_ref()))
        {
            return Ok(());
        }
        if let Some(line) = lines.iter().find(|it| it.id == id) {
            let body = self.without_other_keys(&comment.body(&self.context.secrets));
            let reply = with_failpoints(
                "forge.comment",
                forge.reply_to_line_comment(pull, line, &body),
            );
            match reply.await.map_err(OpError::from) {
                Err(OpError::Permanent(reason)) => {
                    tracing::warn!(reason, "a line comment takes no reply")
                }
                result => return result,
            }
        }
        self.comment_on_pull(comment).await
    }

    /// A request on the pull request can be approved on the issue, but the two threads share no
    /// order. This returns the issue's cursor from just before such a request was posted.
    async fn post_on_pull(
        &self,
        store: &StoreHandle,
        id: EffectId,
        comment: &MarkedComment,
    ) -> Result<Option<Cursor>, OpError> {
        let (forge, pull) = (self.context.forge()?, self.run.pull()?.number);
        let stored_cursor = kv::approval_cursor(&self.run, id);
        let thread = forge.pull_comments(pull).await?;
        if tracker::find_own(forge, thread, comment).await?.is_some() {
            // The issue's current cursor could be past an approval that answered the request.
            return Ok(stored_cursor.get(store).await?);
        }
        let cursor = self.issue_cursor_for_approval(id).await?;
        let cursor = stored_cursor
            .update(store, |stored| *stored = cursor)
            .await?;
        let body = self.without_other_keys(&comment.body(&self.context.secrets));
        with_failpoints("forge.comment", forge.add_pull_comment(pull, &body)).await?;
        Ok(cursor)
    }

    /// Returns `None` if the effect is not an approval request, or there is no readable issue.
    async fn issue_cursor_for_approval(&self, effect: EffectId) -> Result<Option<Cursor>, OpError> {
        let issue = match (self.run.task.issue(), &self.run.approval_request) {
            (Some(issue), Some(ApprovalRequest::Posting { id, .. })) if *id == effect => issue,
            _ => return Ok(None),
        };
        let comments = self.context.tracker()?.comments(issue).await;
        match comments.map_err(OpError::from) {
            Ok(comments) => Ok(Some(Cursor::end_of(&comments))),
            Err(OpError::Permanent(reason)) => {
                tracing::warn!(%issue, reason, "the issue cannot be read, so an approval there will not count");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// For text on the pull request, which must link no issue but the run's own.
    pub(super) fn without_other_keys(&self, text: &str) -> String {
        disarm_issue_keys(text, &self.context.trigger, self.run.task.issue())
    }

    fn issue(&self) -> Result<&IssueKey, Missing> {
        self.run.task.issue().ok_or(Missing("issue"))
    }
}
