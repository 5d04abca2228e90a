//! Lists a tracker's queue a page at a time, and keeps only the issues that the poll still needs.

use futures::{StreamExt, TryStreamExt, stream};
use worktrain_config::QueuedBy;

use crate::domain::{Issue, RunSummary};
use crate::policy::labels;
use crate::policy::queue::body_log::BodyLog;
use crate::policy::queue::selection::{self, Skip};
use crate::ports::IssueFilter;
use crate::queue_poller::eligibility::PollContext;
use crate::queue_poller::poll::Poll;
use crate::runtime::{OpError, kv};

/// A poll asks about this many authors while it lists. It asks about the others in the order of
/// their issues' rank, so that they do not delay a claim.
const MAX_AUTHOR_LOOKUPS: usize = 20;

/// What a poll lists the queue for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PollKind {
    /// To give a reason for every issue, and store nothing.
    Preview,
    /// To follow the runs that exist. There is no room for another.
    FollowRuns,
    Claim,
}

#[derive(Default)]
pub(super) struct KeptIssues {
    pub issues: Vec<Issue>,
    /// The number of issues that are left out.
    pub skipped: usize,
}

impl Poll {
    /// Lists the queue, and records the key of every open issue in `poll_context.listed`.
    pub(super) async fn list_queue(
        &mut self,
        poll_context: &mut PollContext<'_>,
        open: &[RunSummary],
        kind: PollKind,
    ) -> Result<KeptIssues, OpError> {
        let (tracker, queue) = (poll_context.tracker, poll_context.queue);
        let own_login = poll_context.identity.login.clone();
        let needs_body_log = !tracker.reports_every_edit();
        let filter = match &queue.by {
            QueuedBy::Query(query) => IssueFilter::Query(query),
            _ if queue.work_on_all.is_some() || needs_body_log => IssueFilter::Open,
            QueuedBy::Label(label) => IssueFilter::OpenWithLabel(label),
            QueuedBy::Assignee(login) => {
                IssueFilter::OpenAssignedTo(login.as_deref().unwrap_or(&own_login))
            }
        };
        let mut pages = if queue.by.query().is_some() || needs_body_log {
            let issues = self.list_whole_queue(poll_context, filter, open, kind);
            stream::iter([Ok(issues.await?)]).boxed()
        } else {
            tracker.issue_pages(filter)
        };

        let (mut kept, mut lookups_left) = (KeptIssues::default(), MAX_AUTHOR_LOOKUPS);
        while let Some(page) = pages.try_next().await? {
            for issue in page {
                // An issue added during pagination makes another appear on two pages.
                if issue.is_open && !poll_context.listed.insert(issue.key.clone()) {
                    continue;
                }
                if self
                    .is_needed(poll_context, &issue, kind, &mut lookups_left)
                    .await
                {
                    kept.issues.push(issue);
                } else {
                    kept.skipped += 1;
                }
            }
        }
        Ok(kept)
    }

    /// Lists the queue in one piece, and updates the stored records that need all of it.
    async fn list_whole_queue(
        &self,
        poll_context: &mut PollContext<'_>,
        filter: IssueFilter<'_>,
        open: &[RunSummary],
        kind: PollKind,
    ) -> Result<Vec<Issue>, OpError> {
        let (tracker, queue) = (poll_context.tracker, poll_context.queue);
        let is_preview = kind == PollKind::Preview;
        let mut issues = tracker.issues(filter).await?;
        if queue.by.query().is_some() {
            poll_context.query_matches = self
                .extend_query_results(&mut issues, open, is_preview)
                .await?;
        }
        if !tracker.reports_every_edit() {
            let (stored, store) = (kv::body_log(&self.context.trigger.id), &self.shared.store);
            let record = |log: &mut BodyLog| log.record(&issues);
            poll_context.body_log =
                Some(stored.update_or_preview(store, is_preview, record).await?);
            let own_login = &poll_context.identity.login;
            issues.retain(|issue| {
                queue.work_on_all.is_some() || selection::is_in_queue(issue, &queue.by, own_login)
            });
        }
        Ok(issues)
    }

    async fn is_needed(
        &mut self,
        poll_context: &mut PollContext<'_>,
        issue: &Issue,
        kind: PollKind,
        lookups_left: &mut usize,
    ) -> bool {
        // An open issue with the done label may have been reopened after its merge.
        if poll_context.running.contains_key(&issue.key) || labels::has(&issue.labels, labels::DONE)
        {
            return true;
        }
        if kind != PollKind::Claim {
            return kind == PollKind::Preview;
        }
        if self.screen(poll_context, issue).is_err() {
            return false;
        }
        if let Some((version, skip)) = self.cache.skipped.get(&issue.key) {
            return *skip != Skip::Unapproved || *version != poll_context.queue_version(issue);
        }
        if !poll_context.knows_author(issue) {
            let Some(left) = lookups_left.checked_sub(1) else {
                return true;
            };
            *lookups_left = left;
        }
        match self.skip_if_unapproved(poll_context, issue).await {
            Ok(is_skipped) => !is_skipped,
            // The runs must be synced first. The issue's evaluation then reports the error.
            Err(error) => {
                tracing::debug!(%error, "an issue's author cannot be looked up");
                *lookups_left = 0;
                true
            }
        }
    }
}
