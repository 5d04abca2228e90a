//! Frees a worker's disk.

use chrono::Utc;

use super::Worker;
use crate::domain::{RunId, Timestamp};
use crate::policy::cluster::affinity::{self, WorktreeAction, WorktreeCopy};
use crate::ports::StoreError;
use crate::runtime::checkpoints::Checkpoints;
use crate::runtime::{OpError, TriggerContext, kv, lock};

impl Worker {
    /// Frees the worktrees of runs that have ended, moved elsewhere or waited long for a person, and
    /// prunes the caches.
    pub async fn clean_up(&self) {
        match kv::worker_runs(&self.name).get(&self.shared.store).await {
            Ok(runs) => {
                for (run, used_at) in runs {
                    if let Err(error) = self.clean_up_run(&run, used_at).await {
                        tracing::warn!(%run, %error, "a worktree could not be removed yet");
                    }
                }
            }
            Err(error) => tracing::warn!(%error, "the worker's runs could not be listed"),
        }
        let Some(context) = lock(&self.last_context).clone() else {
            return;
        };
        let limits = self.shared.limits().for_caches();
        if let Err(error) = context.repo.prune_caches(limits).await {
            tracing::warn!(%error, "the download caches could not be pruned");
        }
    }

    pub(super) async fn record_use(&self, run: &RunId) -> Result<(), StoreError> {
        let record = kv::worker_runs(&self.name);
        let updated = record.update(&self.shared.store, |runs| {
            runs.insert(run.clone(), Utc::now());
        });
        updated.await.map(drop)
    }

    async fn clean_up_run(&self, run: &RunId, used_at: Timestamp) -> Result<(), OpError> {
        let Ok(_worktrees) = self.run_lock(run).try_lock_owned() else {
            return Ok(self.record_use(run).await?);
        };
        if let Some(run) = self.shared.store.run(run).await? {
            let context = self.context(&run.trigger, &run.repository).await;
            let context = context.map_err(OpError::Permanent)?;
            let copy = self.worktree_copy(&context, &run.id, used_at).await?;
            let (state, limit) = (run.summary().state, self.shared.limits().idle_worktree);
            match affinity::worktree_action(state, run.waiting_since, copy, limit) {
                WorktreeAction::Keep => return Ok(()),
                WorktreeAction::Release(since) => {
                    return self.release_once(&context, &run.id, since).await;
                }
                WorktreeAction::Remove => context.repo.forget(&run.id).await?,
            }
        }
        lock(&self.released).remove(run);
        let record = kv::worker_runs(&self.name);
        let updated = record.update(&self.shared.store, |runs| {
            runs.remove(run);
        });
        updated.await?;
        Ok(())
    }

    async fn release_once(
        &self,
        context: &TriggerContext,
        run: &RunId,
        since: Timestamp,
    ) -> Result<(), OpError> {
        if lock(&self.released).get(run) != Some(&since) {
            self.shared.try_release(context, run, since).await?;
            lock(&self.released).insert(run.clone(), since);
        }
        Ok(())
    }

    async fn worktree_copy(
        &self,
        context: &TriggerContext,
        run: &RunId,
        used_at: Timestamp,
    ) -> Result<WorktreeCopy, OpError> {
        let cluster = self.cluster().map_err(OpError::Permanent)?;
        let checkpoints = Checkpoints::load(cluster, context, run, None).await?;
        Ok(WorktreeCopy {
            is_holder: checkpoints.last_worker().is_none_or(|it| it == self.name),
            has_newest_files: checkpoints.has_newest_files().await?,
            unused_for: (Utc::now() - used_at).to_std().unwrap_or_default(),
        })
    }
}
