//! A worker: it performs a daemon's remote effects, with the code that a daemon without workers
//! runs itself.

mod attempt;
mod clean_up;
mod relay;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_trait::async_trait;

use crate::domain::{RunId, Timestamp};
use crate::policy::supervision::admission::{self, Shortage};
use crate::ports::{RemoteEffectId, WORKER_TIMEOUT, WriteError};
use crate::runtime::{Adapters, Cluster, Lease, Limits, Shared, TriggerContext, lock};

/// A cancelled run's commands end within this time.
const LEASE_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const DRAINING: &str = "the worker is stopping";

/// Gives a worker its own copy of a trigger.
#[async_trait]
pub trait WorkerContexts: Send + Sync {
    /// `origin` is the remote's address without credentials, as the daemon has it. The implementer
    /// caches the result.
    async fn context(&self, trigger: &str, origin: &str) -> Result<Arc<TriggerContext>, String>;
}

/// The entry point of a worker's process.
#[derive(Clone)]
pub struct Worker {
    name: String,
    shared: Arc<Shared>,
    contexts: Arc<dyn WorkerContexts>,
    is_draining: Arc<AtomicBool>,
    /// A run's lock is held while its worktrees are in use.
    run_locks: Arc<Mutex<HashMap<RunId, Weak<RunLock>>>>,
    /// The start of the wait for which each run's worktree was released.
    released: Arc<Mutex<HashMap<RunId, Timestamp>>>,
    /// The caches belong to the home, so any trigger's repository prunes them all.
    last_context: Arc<Mutex<Option<Arc<TriggerContext>>>>,
}

type RunLock = tokio::sync::Mutex<()>;

impl Worker {
    /// `adapters` must have a cluster.
    pub fn new(
        name: String,
        adapters: Adapters,
        limits: Limits,
        contexts: Arc<dyn WorkerContexts>,
    ) -> Self {
        Self {
            name,
            shared: Arc::new(Shared::new(adapters, limits)),
            contexts,
            is_draining: Arc::default(),
            run_locks: Arc::default(),
            released: Arc::default(),
            last_context: Arc::default(),
        }
    }

    /// Performs one attempt, and stores its result. It succeeds too if the effect was withdrawn,
    /// has its result or has gone to another worker. An error asks the queue to try again, perhaps
    /// elsewhere. Dropping the future ends its actors and processes.
    pub async fn perform(&self, effect: &RemoteEffectId) -> Result<(), String> {
        if self.is_draining() {
            return Err(DRAINING.to_owned());
        }
        let cluster = self.cluster()?;
        // Until the store has this attempt, the daemon cannot tell that the effect is stuck here.
        let starting = cluster.store.start_remote_attempt(effect, &self.name);
        let Ok(started) = tokio::time::timeout(WORKER_TIMEOUT, starting).await else {
            return Err("the store does not answer".to_owned());
        };
        let Some((attempt, effect)) = started.map_err(|error| error.to_string())? else {
            return Ok(());
        };
        let lease = Lease {
            store: cluster.store.clone(),
            worker: self.name.clone(),
            attempt,
        };
        let report = tokio::select! {
            biased;
            () = until_lost(&lease) => None,
            report = Box::pin(self.attempt(cluster, &effect, &lease)) => report?,
        };
        let Some(report) = report else {
            tracing::info!(run = %effect.run, "the effect was withdrawn, or went to another worker");
            return Ok(());
        };
        let report = serde_json::to_string(&report).map_err(|error| error.to_string())?;
        let store = &cluster.store;
        match store.finish_remote_effect(&lease.attempt, &report).await {
            Ok(()) | Err(WriteError::StaleAttempt) => Ok(()),
            Err(WriteError::Store(error)) => Err(error.to_string()),
        }
    }

    /// Makes the running sessions stop after their current tool call or model reply, so that
    /// another worker goes on with them. Other effects run to their end.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::SeqCst);
    }

    /// Applies reloaded limits. The daily cap stays the daemon's.
    pub fn set_limits(&self, limits: Limits) {
        let daily = self.shared.limits().daily;
        self.shared.set_limits(Limits { daily, ..limits });
    }

    /// Says what the machine lacks, if it should take no new effect.
    pub async fn shortage(&self) -> Option<String> {
        let text = match admission::shortage(self.shared.machine.capacity().await)? {
            Shortage::Memory => "short of memory",
            Shortage::Disk => "short of disk space for the home",
        };
        Some(text.to_owned())
    }

    fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::SeqCst)
    }

    fn cluster(&self) -> Result<&Cluster, String> {
        let cluster = self.shared.cluster.as_ref();
        cluster.ok_or_else(|| "a worker needs a shared store".to_owned())
    }

    async fn context(&self, trigger: &str, origin: &str) -> Result<Arc<TriggerContext>, String> {
        let context = self.contexts.context(trigger, origin).await?;
        *lock(&self.last_context) = Some(context.clone());
        Ok(context)
    }

    fn run_lock(&self, run: &RunId) -> Arc<RunLock> {
        let mut locks = lock(&self.run_locks);
        locks.retain(|_, it| it.strong_count() > 0);
        let run_lock = locks.get(run).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(run.clone(), Arc::downgrade(&run_lock));
        run_lock
    }
}

async fn until_lost(lease: &Lease) {
    loop {
        tokio::time::sleep(LEASE_CHECK_INTERVAL).await;
        match lease.check().await {
            Ok(()) => {}
            Err(WriteError::StaleAttempt) => return,
            Err(WriteError::Store(error)) => tracing::debug!(%error, "the lease cannot be checked"),
        }
    }
}
