//! Makes the writes to the issue tracker, for runs, outcome reports and grooming.

use worktrain_config::RepositorySelector;

use super::status;
use crate::domain::{Comment, CommentId, Cursor, IssueKey, PostedComment};
use crate::policy::tracker_write::{MarkedComment, TrackerWrite};
use crate::ports::{Accounts, IssueFilter};
use crate::runtime::{OpError, StoreHandle, TriggerContext, kv, lookup, with_failpoints};

/// Returns the key of the issue that was changed or created.
pub(super) async fn apply(
    context: &TriggerContext,
    store: &StoreHandle,
    write: TrackerWrite,
) -> Result<IssueKey, OpError> {
    let tracker = context.tracker()?;
    Ok(match write {
        TrackerWrite::PostComment(issue, comment) => {
            post_comment(context, &issue, &comment).await?;
            issue
        }
        TrackerWrite::UpsertComment(issue, comment) => {
            upsert_comment(context, &issue, &comment).await?;
            issue
        }
        TrackerWrite::EditComment(issue, comment) => {
            edit_comment(context, &issue, &comment).await?;
            issue
        }
        TrackerWrite::AddLabel(issue, label) => {
            with_failpoints("forge.label", tracker.add_label(&issue, label)).await?;
            issue
        }
        TrackerWrite::RemoveLabel(issue, label) => {
            with_failpoints("forge.unlabel", tracker.remove_label(&issue, label)).await?;
            issue
        }
        TrackerWrite::SetStatus(issue, change) => {
            status::set(context, store, &issue, &change).await?;
            issue
        }
        TrackerWrite::Close(issue) => {
            if tracker.issue(&issue).await?.is_some_and(|it| it.is_open) {
                status::record_own_move(context, store, &issue).await?;
                with_failpoints("forge.close", tracker.close_issue(&issue)).await?;
            }
            issue
        }
        TrackerWrite::Reopen(issue) => {
            if tracker.issue(&issue).await?.is_some_and(|it| !it.is_open) {
                status::record_own_move(context, store, &issue).await?;
                with_failpoints("forge.reopen", tracker.reopen(&issue)).await?;
            }
            issue
        }
        TrackerWrite::Create {
            marker,
            title,
            body,
        } => {
            // A write outlives its sender, so the sender's list of filed issues may be out of date.
            let login = tracker.identity().await?.login;
            let filed = tracker.issues(IssueFilter::CreatedBy(&login)).await?;
            let issue = match filed.into_iter().find(|issue| marker.is_on(&issue.body)) {
                Some(issue) => issue.key,
                None => {
                    with_failpoints("forge.create", tracker.create_issue(&title, &body)).await?
                }
            };
            let settings = context.trigger.tracker.as_ref();
            let selector = settings.and_then(|it| it.selector.as_ref());
            if let Some(RepositorySelector::Label(label)) = selector {
                kv::own_labels(&tracker.identity().await?.scope, &issue)
                    .update(store, |own| {
                        if !own.contains(label) {
                            own.push(label.clone());
                        }
                    })
                    .await?;
                with_failpoints("forge.label", tracker.add_label(&issue, label)).await?;
            }
            issue
        }
    })
}

/// Returns the comment's position, whether this attempt posted it or an earlier one.
pub(super) async fn post_comment(
    context: &TriggerContext,
    issue: &IssueKey,
    comment: &MarkedComment,
) -> Result<Cursor, OpError> {
    let tracker = context.tracker()?;
    if let Some(posted) = find_own(tracker, tracker.comments(issue).await?, comment).await? {
        return Ok(posted.cursor);
    }
    Ok(add_comment(context, issue, comment).await?.cursor)
}

pub(super) async fn upsert_comment(
    context: &TriggerContext,
    issue: &IssueKey,
    comment: &MarkedComment,
) -> Result<CommentId, OpError> {
    match edit_comment(context, issue, comment).await? {
        Some(id) => Ok(id),
        None => Ok(add_comment(context, issue, comment).await?.id),
    }
}

async fn add_comment(
    context: &TriggerContext,
    issue: &IssueKey,
    comment: &MarkedComment,
) -> Result<PostedComment, OpError> {
    let (tracker, body) = (context.tracker()?, comment.body(&context.secrets));
    Ok(with_failpoints("forge.comment", tracker.add_comment(issue, &body)).await?)
}

/// Returns `None` if the issue does not have the comment.
async fn edit_comment(
    context: &TriggerContext,
    issue: &IssueKey,
    comment: &MarkedComment,
) -> Result<Option<CommentId>, OpError> {
    let (tracker, body) = (context.tracker()?, comment.body(&context.secrets));
    if let Some(id) = &comment.id {
        let edited = with_failpoints("forge.edit", tracker.edit_comment(issue, id, &body)).await;
        match edited.map_err(OpError::from) {
            // A person may have deleted it, and the search below finds that out.
            Err(OpError::Permanent(reason)) => {
                tracing::debug!(reason, "the comment cannot be edited by its id")
            }
            edited => return edited.map(|()| Some(id.clone())),
        }
    }
    let Some(posted) = find_own(tracker, tracker.comments(issue).await?, comment).await? else {
        return Ok(None);
    };
    if posted.body.trim() != body {
        with_failpoints("forge.edit", tracker.edit_comment(issue, &posted.id, &body)).await?;
    }
    Ok(Some(posted.id))
}

/// Finds the daemon's comment in a thread. Anyone can type a marker, so the author must match too.
pub(super) async fn find_own(
    accounts: &dyn Accounts,
    thread: Vec<Comment>,
    wanted: &MarkedComment,
) -> Result<Option<Comment>, OpError> {
    let permissions = lookup::permissions(accounts, Vec::new()).await?;
    Ok(thread.into_iter().find(|comment| {
        wanted.marker.is_on(&comment.body) && permissions.is_daemon(comment.author.as_ref())
    }))
}
