//! Finds out from the shared list of open pull requests whether an idle run must read its own.

use std::sync::Arc;

use chrono::Utc;

use crate::domain::Timestamp;
use crate::domain::run::PullRecord;
use crate::policy::pull_request::polling::{self, PullPollSchedule};
use crate::runtime::{OpError, OpenPullCache, Shared, TriggerContext};

pub(crate) struct PullWatcher {
    context: Arc<TriggerContext>,
    open_pulls: Arc<OpenPullCache>,
    number: u64,
    schedule: PullPollSchedule,
}

impl PullWatcher {
    pub fn new(shared: &Shared, context: &Arc<TriggerContext>, pull: &PullRecord) -> Self {
        let trigger = &context.trigger;
        Self {
            context: context.clone(),
            open_pulls: shared.open_pull_cache(&trigger.id),
            number: pull.number,
            schedule: PullPollSchedule::new(pull.number, pull.updated_at, trigger.poll_interval),
        }
    }

    /// Whether so many runs poll that the idle ones rely on the list.
    pub fn is_batched(&self) -> bool {
        self.watchers() > polling::BATCH_THRESHOLD
    }

    /// Call it once per poll.
    pub async fn is_read_due(&mut self) -> Result<bool, OpError> {
        if !self.is_batched() {
            return Ok(true);
        }
        let (forge, interval) = (self.context.forge()?, self.context.trigger.poll_interval);
        let listed = self.open_pulls.updated_at(forge, self.number, interval);
        let (listed, now) = (listed.await.map_err(OpError::from), Utc::now());
        match listed {
            Ok(Some(at))
                if polling::may_hide_comments(at, now - interval, forge.update_throttle()) =>
            {
                Ok(true)
            }
            Ok(listed) => Ok(self.schedule.is_read_due(listed, self.watchers(), now)),
            // A failure of the shared list must not end this run.
            Err(OpError::Permanent(reason)) => {
                tracing::debug!(reason, "open pull requests cannot be listed");
                Ok(true)
            }
            Err(transient) => Err(transient),
        }
    }

    pub fn record_read(&mut self, updated_at: Timestamp) {
        self.schedule.record_read(updated_at);
    }

    /// Polls for a passive run. An outage does not end the wait, since a read would fail too.
    pub async fn wait_until_due(&mut self) {
        loop {
            let retry_after = match self.is_read_due().await {
                Ok(false) => None,
                Ok(true) | Err(OpError::Permanent(_)) => return,
                Err(OpError::Transient {
                    reason,
                    retry_after,
                }) => {
                    tracing::debug!(reason, "open pull requests cannot be listed yet");
                    retry_after
                }
            };
            let interval = self.context.trigger.poll_interval;
            tokio::time::sleep(interval.max(retry_after.unwrap_or_default())).await;
        }
    }

    fn watchers(&self) -> usize {
        Arc::strong_count(&self.open_pulls)
    }
}
