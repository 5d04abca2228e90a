//! Takes effects from a worker's queues while it has room, and performs them.
//!
//! An open poll is never cancelled while the worker runs, because an effect that Temporal had just
//! given to it would wait for the heartbeat timeout. What arrives with no slot free is refused.

use std::iter;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use tokio::sync::Mutex;
use tokio::task::{JoinError, JoinSet};
use tokio::time::timeout;
use worktrain_actors::{Secrets, Worker, clip};

use super::slots::{ShutdownStage, WorkerSlot, WorkerSlots};
use crate::adapters::temporal::{Activities, Activity, ActivityOutcome, QueueNames};

/// How long a shared queue has to answer before the next one is polled too. Taking turns keeps a
/// long queue from starving the others, and one free slot from drawing an effect from each.
const TURN_TIMEOUT: Duration = Duration::from_millis(100);
/// How long an effect that prefers this worker waits for a slot. The run's previous effect may
/// have stored its result, and not yet have returned.
const AFFINITY_WAIT: Duration = Duration::from_millis(250);
/// Temporal limits the size of a failure.
const MAX_ERROR_LENGTH: usize = 1_500;

pub struct Intake {
    pub worker: Worker,
    pub activities: Arc<Activities>,
    pub slots: WorkerSlots,
    pub labels: Vec<String>,
    pub secrets: Secrets,
}

enum Queue {
    Own(String),
    Shared(String),
}

impl Intake {
    /// Returns once the worker drains and its last effect has ended.
    pub async fn run(self: Arc<Self>, names: &QueueNames, name: &str) {
        let labels = self.labels.iter().map(|label| Some(label.as_str()));
        let shared = labels
            .chain([None])
            .map(|label| Queue::Shared(names.shared(label)));
        let queues: Vec<Queue> = shared.chain([Queue::Own(names.of_worker(name))]).collect();
        let turn = Mutex::new(());
        join_all(queues.iter().map(|queue| self.serve(queue, &turn))).await;
    }

    async fn serve(self: &Arc<Self>, queue: &Queue, turn: &Mutex<()>) {
        let mut effects = JoinSet::new();
        loop {
            let polled = tokio::select! {
                biased;
                () = self.slots.until_stage(ShutdownStage::Draining) => break,
                polled = self.poll(queue, turn) => polled,
            };
            if let Some(activity) = polled {
                let slot = self.slot_for(&activity, queue).await;
                effects.spawn(Arc::clone(self).answer(activity, slot));
            }
            iter::from_fn(|| effects.try_join_next()).for_each(log_panic);
        }
        while let Some(ended) = effects.join_next().await {
            log_panic(ended);
        }
    }

    async fn poll(&self, queue: &Queue, turn: &Mutex<()>) -> Option<Activity> {
        let name = match queue {
            // A full worker polls its own queue too, so that a refusal moves the effect at once.
            Queue::Own(name) => return self.activities.poll(name).await,
            Queue::Shared(name) => name,
        };
        let turn = turn.lock().await;
        self.slots.until_room().await;
        let mut poll = std::pin::pin!(self.activities.poll(name));
        if let Ok(polled) = timeout(TURN_TIMEOUT, &mut poll).await {
            return polled;
        }
        drop(turn);
        poll.await
    }

    async fn slot_for(&self, activity: &Activity, queue: &Queue) -> Result<WorkerSlot, String> {
        if let Some(label) = &activity.label
            && !self.labels.contains(label)
        {
            return Err(format!("it has no label {label}"));
        }
        let max_wait = match queue {
            Queue::Own(_) => AFFINITY_WAIT,
            Queue::Shared(_) => Duration::ZERO,
        };
        self.slots.take(max_wait).await
    }

    async fn answer(self: Arc<Self>, activity: Activity, slot: Result<WorkerSlot, String>) {
        let outcome = match slot {
            Ok(_slot) => tokio::select! {
                outcome = self.perform(&activity) => outcome,
                () = self.slots.until_stage(ShutdownStage::Stopping) => {
                    ActivityOutcome::Refused("it has stopped".to_owned())
                }
            },
            Err(reason) => ActivityOutcome::Refused(reason),
        };
        let effect = activity.effect.0.as_str();
        match &outcome {
            ActivityOutcome::Completed => tracing::debug!(effect, "an effect has ended"),
            ActivityOutcome::Refused(reason) => tracing::debug!(effect, "refused: {reason}"),
            ActivityOutcome::Failed(error) => tracing::warn!(effect, "an effect failed: {error}"),
        }
        self.activities.finish(&activity, &outcome).await;
    }

    async fn perform(&self, activity: &Activity) -> ActivityOutcome {
        let taken_away = || ActivityOutcome::Refused("it is no longer this worker's".to_owned());
        if !self.activities.is_current(activity).await {
            return taken_away();
        }
        let attempt = AssertUnwindSafe(self.worker.perform(&activity.effect)).catch_unwind();
        let result = tokio::select! {
            result = attempt => result.unwrap_or_else(|_| Err("it panicked".to_owned())),
            () = self.activities.heartbeat_until_lost(activity) => return taken_away(),
        };
        let Err(error) = result else {
            return ActivityOutcome::Completed;
        };
        let error = clip(&self.secrets.redact(&error), MAX_ERROR_LENGTH);
        if self.slots.has_reached(ShutdownStage::Draining) {
            ActivityOutcome::Refused(error)
        } else {
            ActivityOutcome::Failed(error)
        }
    }
}

/// Temporal gives the effect to another worker once its heartbeats stop.
fn log_panic(ended: Result<(), JoinError>) {
    if let Err(error) = ended {
        tracing::error!(%error, "a remote effect stopped without a result");
    }
}
