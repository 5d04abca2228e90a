//! Writes and reads a run's checkpoints. The newest one with files is the state of its worktree,
//! and each machine brings its own copy up to that before it uses it.

mod briefs;
mod error;
mod logs;
mod restore;
mod save;
mod secrets;

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

pub(crate) use error::CheckpointError;
pub(crate) use save::Tracked;

use super::{Cluster, Lease, OpError, TriggerContext};
use crate::domain::{CommitId, RunId};
use crate::policy::cluster::checkpoint::{Checkpoint, Files, Folders, Subject};
use crate::policy::cluster::relocation::PathTranslator;
use crate::policy::text::secrets::Secrets;
use crate::ports::{ClusterStore, GitError, GitRepo, WorktreeMarker};
use error::damaged;

/// A pack is held in memory, and stored as one value.
const MAX_PACK_MIB: usize = 128;

pub(crate) struct Checkpoints {
    store: Arc<dyn ClusterStore>,
    repo: Arc<dyn GitRepo>,
    secrets: Secrets,
    run: RunId,
    /// `None` on a daemon.
    lease: Option<Lease>,
    /// With their numbers, oldest first.
    list: Vec<(u64, Checkpoint)>,
    /// Whether this machine is known to have the objects of every pack in `list`.
    has_unpacked: bool,
}

impl Checkpoints {
    pub async fn load(
        cluster: &Cluster,
        context: &TriggerContext,
        run: &RunId,
        lease: Option<Lease>,
    ) -> Result<Self, OpError> {
        let mut list = Vec::new();
        for (number, state) in cluster.store.checkpoints(run).await? {
            list.push((number, serde_json::from_str(&state).map_err(damaged)?));
        }
        Ok(Self {
            list,
            store: cluster.store.clone(),
            repo: context.repo.clone(),
            secrets: context.secrets.clone(),
            run: run.clone(),
            lease,
            has_unpacked: false,
        })
    }

    /// The worker that last had the run's worktree or ran its checks.
    pub fn last_worker(&self) -> Option<&str> {
        self.newest_first().find_map(|it| it.worker.as_deref())
    }

    pub fn files(&self) -> Option<&Files> {
        self.newest_files().map(|(_, files)| files)
    }

    fn newest_files(&self) -> Option<(&str, &Files)> {
        self.newest_first().find_map(|it| match &it.subject {
            Subject::Files(files) => Some((it.id.as_str(), files)),
            _ => None,
        })
    }

    fn newest_first(&self) -> impl Iterator<Item = &Checkpoint> {
        self.list.iter().rev().map(|(_, checkpoint)| checkpoint)
    }

    /// Records that this worker now has the run, and where.
    pub async fn record_arrival(&mut self) -> Result<(), CheckpointError> {
        let worker = self.lease.as_ref().map(|it| it.worker.as_str());
        if worker.is_some() && worker != self.last_worker() {
            self.add(Subject::Commits, Vec::new(), &[]).await?;
        }
        Ok(())
    }

    /// Replaces the paths of the run's folders on other machines by those here.
    pub fn translate_value<T: Serialize + DeserializeOwned>(&self, of: &T) -> Result<T, OpError> {
        let mut others: Vec<&Folders> = Vec::new();
        for checkpoint in self.newest_first() {
            if !others.contains(&&checkpoint.folders) {
                others.push(&checkpoint.folders);
            }
        }
        let mut value = serde_json::to_value(of).map_err(damaged)?;
        let here = self.folders();
        PathTranslator::new(&others, &here)
            .map_err(|error| OpError::Permanent(error.to_string()))?
            .translate(&mut value);
        serde_json::from_value(value).map_err(damaged)
    }

    fn folders(&self) -> Folders {
        Folders::of(&self.repo.worktree(&self.run))
    }

    /// Returns the new checkpoint's id.
    async fn add(
        &mut self,
        subject: Subject,
        commits: Vec<CommitId>,
        pack: &[u8],
    ) -> Result<String, CheckpointError> {
        let id = Uuid::new_v4().simple().to_string();
        let checkpoint = Checkpoint {
            id: id.clone(),
            worker: self.lease.as_ref().map(|it| it.worker.clone()),
            folders: self.folders(),
            commits,
            subject,
        };
        let state = serde_json::to_string(&checkpoint).map_err(damaged)?;
        let attempt = self.lease.as_ref().map(|it| &it.attempt);
        let number = self.store.add_checkpoint(&self.run, attempt, &state, pack);
        let number = number.await?;
        if self.has_unpacked && !checkpoint.commits.is_empty() {
            self.mark(WorktreeMarker::Unpacked, &id).await?;
        }
        self.list.push((number, checkpoint));
        Ok(id)
    }

    async fn read_pack(&self, number: u64) -> Result<Vec<u8>, OpError> {
        let pack = self.store.checkpoint_pack(&self.run, number).await?;
        pack.ok_or_else(|| OpError::transient("the run's checkpoints were deleted"))
    }

    async fn mark(&self, marker: WorktreeMarker, value: &str) -> Result<(), GitError> {
        self.repo.set_marker(&self.run, marker, value).await
    }
}
