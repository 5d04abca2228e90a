//! Failures outside, sorted by what to do about them.

use std::time::Duration;

use crate::domain::run::Missing;
use crate::policy::backoff;
use crate::ports::{ForgeError, GitError, SandboxError, StoreError};

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Setback {
    /// It is not the run's fault, and is waited out.
    #[error("{reason}")]
    Passing {
        reason: String,
        retry_after: Option<Duration>,
    },
    /// It would happen again.
    #[error("{0}")]
    Lasting(String),
}

impl Setback {
    pub fn passing(reason: impl ToString) -> Self {
        Self::Passing {
            reason: reason.to_string(),
            retry_after: None,
        }
    }
}

/// Repeats `attempt`, with backoff, until it succeeds or fails for good. Each attempt must look
/// before it writes. `on_wait` hears why there will be another.
pub(crate) async fn persist<T, Attempt>(
    mut attempt: impl FnMut(u32) -> Attempt,
    on_wait: impl Fn(&str),
) -> Result<T, String>
where
    Attempt: Future<Output = Result<T, Setback>>,
{
    let mut failures = 0;
    loop {
        match attempt(failures).await {
            Ok(value) => return Ok(value),
            Err(Setback::Lasting(reason)) => return Err(reason),
            Err(Setback::Passing {
                reason,
                retry_after,
            }) => {
                failures += 1;
                on_wait(&reason);
                tokio::time::sleep(backoff::delay(failures, retry_after)).await;
            }
        }
    }
}

impl From<ForgeError> for Setback {
    fn from(error: ForgeError) -> Self {
        match error {
            ForgeError::Unavailable {
                reason,
                retry_after,
            } => Self::Passing {
                reason,
                retry_after,
            },
            ForgeError::Unauthorized(_) => Self::passing(error),
            ForgeError::Denied(_) | ForgeError::NotFound(_) | ForgeError::Invalid(_) => {
                Self::Lasting(error.to_string())
            }
        }
    }
}

impl From<GitError> for Setback {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Unavailable(reason) => Self::passing(reason),
            GitError::Failed(reason) => Self::Lasting(reason),
        }
    }
}

impl From<SandboxError> for Setback {
    fn from(error: SandboxError) -> Self {
        Self::Lasting(error.to_string())
    }
}

/// The daemon stops when its store fails, so the run goes on at the next start.
impl From<StoreError> for Setback {
    fn from(error: StoreError) -> Self {
        Self::passing(error)
    }
}

impl From<Missing> for Setback {
    fn from(missing: Missing) -> Self {
        Self::Lasting(missing.to_string())
    }
}
