use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use worktrain_config::Home;

/// The right to run actors in a home. The system takes it back when the process ends.
pub struct HomeLock {
    home: Home,
    _file: File,
}

impl HomeLock {
    /// `None` while another process holds it.
    pub fn try_take(home: &Home) -> Result<Option<Self>> {
        home.create()?;
        let path = home.path().join("daemon.lock");
        let file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self {
                home: home.clone(),
                _file: file,
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// Waits out a command that holds the lock for a moment, or a daemon that is ending.
    pub async fn take(home: &Home, patience: Duration) -> Result<Self> {
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            if let Some(lock) = Self::try_take(home)? {
                return Ok(lock);
            }
            if tokio::time::Instant::now() > deadline {
                bail!(
                    "a daemon is already running in {}; `worktrain daemon stop` ends it",
                    home.path().display()
                );
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }
}
