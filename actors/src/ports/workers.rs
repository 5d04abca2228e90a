//! The ports of a cluster: the store that its machines share, and the queue that finds a worker.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{StoreError, WriteError};
use crate::domain::{RunId, Timestamp};

/// A worker that has not reported for this long counts as lost.
pub const WORKER_TIMEOUT: Duration = Duration::from_secs(15);

/// Hands remote effects to workers, at least once each. It carries only ids.
#[async_trait]
pub trait WorkQueue: Send + Sync {
    /// Queues the effect, or finds it if it is queued already, and returns once a worker has ended
    /// it. Dropping the future leaves it running. After an error, the caller asks again.
    async fn run(&self, effect: &RemoteEffectId, placement: &Placement) -> Result<(), QueueError>;
    /// Withdraws the effect. Succeeds if it has ended or was never queued.
    async fn cancel(&self, effect: &RemoteEffectId) -> Result<(), QueueError>;
}

/// The queue cannot be reached, or gave the effect up.
#[derive(Debug, Clone, thiserror::Error)]
pub enum QueueError {
    /// The effect may still be queued or running.
    #[error("{0}")]
    Unavailable(String),
    /// The effect will not run again under this id.
    #[error("{0}")]
    Abandoned(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Placement {
    /// Only a worker with this label may run the effect.
    pub label: Option<String>,
    /// The worker that has the run's worktree. If it does not take the effect soon, another does.
    pub preferred_worker: Option<String>,
}

/// What a daemon and its workers tell each other. Each method is one transaction.
#[async_trait]
pub trait ClusterStore: Send + Sync {
    /// Stores the effect, unless the run has one with the same `key`. Returns the stored one.
    async fn create_remote_effect(&self, effect: &RemoteEffect)
    -> Result<RemoteEffect, StoreError>;
    async fn remote_effect(&self, id: &RemoteEffectId) -> Result<Option<RemoteEffect>, StoreError>;
    /// Those of one run or of all, oldest first, with an empty `input` and `progress`.
    async fn remote_effects(&self, run: Option<&RunId>) -> Result<Vec<RemoteEffect>, StoreError>;
    /// Also makes its attempts stale.
    async fn delete_remote_effect(&self, id: &RemoteEffectId) -> Result<(), StoreError>;
    /// Makes the earlier attempts stale, and records `worker`. `None` if the effect was deleted or
    /// has its result.
    async fn start_remote_attempt(
        &self,
        id: &RemoteEffectId,
        worker: &str,
    ) -> Result<Option<(RemoteAttempt, RemoteEffect)>, StoreError>;
    /// Replaces `progress`. With `None`, it only checks that the attempt is not stale.
    async fn report_progress(
        &self,
        attempt: &RemoteAttempt,
        progress: Option<&str>,
    ) -> Result<(), WriteError>;
    /// Clears `worker`, so that the effect counts as waiting until its next attempt starts.
    async fn hand_back_remote_effect(&self, attempt: &RemoteAttempt) -> Result<(), WriteError>;
    async fn finish_remote_effect(
        &self,
        attempt: &RemoteAttempt,
        result: &str,
    ) -> Result<(), WriteError>;

    /// Appends to the run's checkpoints, and returns the new one's number. The daemon has no
    /// `attempt`. Numbers rise, and a run never uses one twice.
    async fn add_checkpoint(
        &self,
        run: &RunId,
        attempt: Option<&RemoteAttempt>,
        state: &str,
        pack: &[u8],
    ) -> Result<u64, WriteError>;
    /// Each checkpoint's number and state, oldest first.
    async fn checkpoints(&self, run: &RunId) -> Result<Vec<(u64, String)>, StoreError>;
    async fn checkpoint_pack(
        &self,
        run: &RunId,
        number: u64,
    ) -> Result<Option<Vec<u8>>, StoreError>;
    async fn delete_checkpoints(&self, run: &RunId) -> Result<(), StoreError>;

    /// Adds or replaces the worker with this name, and stamps it with the database's time.
    async fn report_worker(&self, worker: &WorkerStatus) -> Result<(), StoreError>;
    async fn remove_worker(&self, name: &str) -> Result<(), StoreError>;
    /// The workers that have reported within [`WORKER_TIMEOUT`], by name.
    async fn workers(&self) -> Result<Vec<WorkerStatus>, StoreError>;
}

/// Random, and safe as an id in the queue.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RemoteEffectId(pub String);

/// An effect, or the part of one, that a worker performs. The texts are JSON that only the actors
/// read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteEffect {
    pub id: RemoteEffectId,
    pub run: RunId,
    /// Unique among the run's remote effects, so that a restarted daemon finds this one again.
    pub key: String,
    pub label: Option<String>,
    pub input: String,
    /// The worker of the newest attempt. `None` until one has started.
    pub worker: Option<String>,
    pub progress: Option<String>,
    pub result: Option<String>,
    pub created_at: Timestamp,
}

/// One start of a remote effect. The number is a fencing token: only the newest may write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteAttempt {
    pub effect: RemoteEffectId,
    pub number: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerStatus {
    /// The same across restarts of one home, and unique in the cluster.
    pub name: String,
    pub version: String,
    pub labels: Vec<String>,
    /// How many effects it performs at once, at most.
    pub slots: u32,
    pub running: u32,
    /// Why it takes no new work, such as draining or a shortage of memory.
    pub paused: Option<String>,
}
