//! What a running effect and its sessions know about the machine of a cluster that they are on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use chrono::{Local, NaiveDate, TimeDelta, Utc};

use crate::domain::SessionSettings;
use crate::policy::cluster::relocation::WorktreeOrigin;
use crate::ports::{Checkout, SessionStore, WriteError};
use crate::runtime::checkpoints::{CheckpointError, Checkpoints};
use crate::runtime::{FencedStore, Lease, OpError, lock};

/// A background command may delete a file while git reads it.
const CHECKPOINT_TRIES: u32 = 3;

/// Outside a cluster, it stays empty.
#[derive(Default)]
pub(crate) struct Site {
    worker: Option<Box<WorkerSite>>,
    origin: Mutex<Option<WorktreeOrigin>>,
    /// Set while a session that may write runs.
    pub(super) writer: tokio::sync::Mutex<Option<(Checkpoints, Checkout)>>,
}

pub(crate) struct WorkerSite {
    pub lease: Lease,
    /// The daemon's settings, which replace those of the worker's copy of the trigger.
    pub settings: Option<SessionSettings>,
    /// The offset of the daemon's time zone.
    pub utc_offset: TimeDelta,
    pub is_draining: Arc<AtomicBool>,
}

impl Site {
    pub fn on_worker(worker: WorkerSite) -> Self {
        Self {
            worker: Some(Box::new(worker)),
            ..Self::default()
        }
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.worker.as_ref().map(|it| &it.lease)
    }

    /// Fails on a worker whose effect was deleted or has gone to another.
    pub async fn check_lease(&self) -> Result<(), OpError> {
        match self.lease() {
            Some(lease) => lease.check().await.map_err(OpError::transient),
            None => Ok(()),
        }
    }

    pub fn fence(&self, store: Arc<dyn SessionStore>) -> Arc<dyn SessionStore> {
        match self.lease().cloned() {
            Some(lease) => Arc::new(FencedStore { store, lease }),
            None => store,
        }
    }

    pub fn session_settings(&self) -> Option<SessionSettings> {
        self.worker.as_ref()?.settings.clone()
    }

    /// The date on the daemon's machine.
    pub fn today(&self) -> NaiveDate {
        match &self.worker {
            Some(worker) => (Utc::now() + worker.utc_offset).date_naive(),
            None => Local::now().date_naive(),
        }
    }

    pub fn is_draining(&self) -> bool {
        let worker = self.worker.as_ref();
        worker.is_some_and(|it| it.is_draining.load(Ordering::SeqCst))
    }

    pub fn worktree_origin(&self) -> Option<WorktreeOrigin> {
        lock(&self.origin).clone()
    }

    pub(super) fn set_worktree_origin(&self, origin: WorktreeOrigin) {
        *lock(&self.origin) = Some(origin);
    }

    /// Stores a session's files if they have changed. Returns a warning for the model if that
    /// fails, since the model may be able to remove the cause.
    pub async fn checkpoint(&self) -> Result<Option<String>, WriteError> {
        let mut writer = self.writer.lock().await;
        let Some((checkpoints, checkout)) = writer.as_mut() else {
            return Ok(None);
        };
        let mut tries = 1;
        let error = loop {
            match checkpoints.save_if_changed(checkout).await {
                Ok(()) => return Ok(None),
                Err(CheckpointError::StaleAttempt) => return Err(WriteError::StaleAttempt),
                Err(CheckpointError::Other(_)) if tries < CHECKPOINT_TRIES => tries += 1,
                Err(error) => break error,
            }
        };
        tracing::warn!(%error, "a checkpoint could not be stored");
        Ok(Some(format!(
            "Warning: your edits since the last checkpoint could not be stored: {error}"
        )))
    }
}
