//! Releases the worktrees of runs that have waited long for a person.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio::sync::{Mutex, watch};

use super::{OpError, OwnedTask, Shared, TriggerContext};
use crate::domain::{RunId, Timestamp};
use crate::policy::supervision::idle_worktrees;

const RETRY_DELAY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Releases {
    /// One release at a time, since a restart may find a thousand that are due.
    turn: Arc<Mutex<()>>,
    in_progress: watch::Sender<Option<RunId>>,
}

/// Ends `Releases::in_progress` when it is dropped.
struct InProgress<'a>(&'a watch::Sender<Option<RunId>>);

impl Drop for InProgress<'_> {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

impl Shared {
    /// Releases the worktrees of a run whose wait for a person began at `since`, once that is due.
    pub fn schedule_release(
        self: &Arc<Self>,
        context: &Arc<TriggerContext>,
        run: &RunId,
        since: Timestamp,
    ) -> OwnedTask {
        let limit = self.limits().idle_worktree;
        let delay = idle_worktrees::time_until_release(since, limit, Utc::now());
        let (shared, context, run) = (self.clone(), context.clone(), run.clone());
        OwnedTask::spawn(async move {
            tokio::time::sleep(delay).await;
            while let Err(error) = shared.release_in_turn(&context, &run, since).await {
                tracing::warn!(%run, %error, "the waiting run's worktree could not be removed yet");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        })
    }

    async fn release_in_turn(
        self: &Arc<Self>,
        context: &Arc<TriggerContext>,
        run: &RunId,
        since: Timestamp,
    ) -> Result<(), OpError> {
        let turn = self.releases.turn.clone().lock_owned().await;
        let (shared, context, run) = (self.clone(), context.clone(), run.clone());
        // The attempt has its own task, so that it is never aborted. Its removal would otherwise
        // continue in another thread while the worktree is rebuilt.
        let attempt = tokio::spawn(async move {
            let _turn = turn;
            shared.try_release(&context, &run, since).await
        });
        attempt
            .await
            .map_err(|panic| OpError::transient(panic.to_string()))?
    }

    /// Returns once no release of this run is under way. The coordinator has stored the end of
    /// the run's wait by then, so none begins later.
    pub async fn wait_for_release(&self, run: &RunId) {
        let mut in_progress = self.releases.in_progress.subscribe();
        let ended = in_progress.wait_for(|it| it.as_ref() != Some(run));
        if ended.await.is_err() {
            tracing::debug!(%run, "releases have stopped");
        }
    }

    /// Does nothing if the wait that began at `since` is over.
    pub async fn try_release(
        &self,
        context: &TriggerContext,
        id: &RunId,
        since: Timestamp,
    ) -> Result<(), OpError> {
        // The release is announced before the run is read, so an effect that starts sees one of them.
        self.releases.in_progress.send_replace(Some(id.clone()));
        let _in_progress = InProgress(&self.releases.in_progress);
        let run = self.store.stored_run(id).await?;
        let is_due = run.waiting_since == Some(since);
        let Some(branch) = run.work.branch.as_ref().filter(|_| is_due) else {
            return Ok(());
        };
        let repo = &context.repo;
        // The checks' worktree goes first, since on a full disk that makes room to save the work.
        repo.discard_worktree(&id.for_checks()).await?;
        let scope = idle_worktrees::scope(&run, &context.trigger);
        if repo.release_worktree(id, &branch.head, scope).await? {
            tracing::info!(run = %id, "the worktree was released while the run waits");
        }
        Ok(())
    }
}
