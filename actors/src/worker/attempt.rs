//! One attempt at a remote effect, and its exchange with the daemon through the store.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use futures::FutureExt;
use tokio::sync::watch::Sender;
use tracing::Instrument;

use super::relay::Relay;
use super::{DRAINING, Worker};
use crate::domain::run::{Effect, Pending, Run};
use crate::domain::{SessionId, UserMessage};
use crate::pipeline_coordinator::{EffectRunner, Site, WorkerSite};
use crate::policy::cluster::effects;
use crate::policy::cluster::protocol::{
    RemoteError, RemoteEvent, RemoteReport, RemoteRequest, RemoteResult,
};
use crate::policy::text::secrets::Secrets;
use crate::ports::{RemoteEffect, StoreError};
use crate::runtime::checkpoints::CheckpointError;
use crate::runtime::{ActorKind, Cluster, Lease, Limits, OpError, Progress, TriggerContext, kv};

const EXCHANGE_INTERVAL: Duration = Duration::from_millis(500);

/// What a running effect's sessions and the daemon tell each other.
struct Exchange<'a> {
    lease: &'a Lease,
    relay: &'a Relay,
    run: &'a Run,
    session: SessionId,
    user_messages: Sender<Vec<UserMessage>>,
}

impl Worker {
    /// `None` if the run no longer wants the effect.
    pub(super) async fn attempt(
        &self,
        cluster: &Cluster,
        effect: &RemoteEffect,
        lease: &Lease,
    ) -> Result<Option<RemoteReport>, String> {
        let store_failed = |error: StoreError| error.to_string();
        let run = self.shared.store.stored_run(&effect.run).await;
        let run = Arc::new(run.map_err(store_failed)?);
        let Some(pending) = effects::find_active(&run, &effect.key).cloned() else {
            let deleted = cluster.store.delete_remote_effect(&effect.id).await;
            return deleted.map(|()| None).map_err(store_failed);
        };
        let (context, request) = match self.accept(&run, effect).await {
            Ok(accepted) => accepted,
            Err(reason) => {
                let reason = format!("the worker {} {reason}", self.name);
                tracing::warn!(run = %run.id, "{reason}");
                let (events, result) = (Vec::new(), Err(RemoteError::Refused(reason)));
                return Ok(Some(RemoteReport { events, result }));
            }
        };
        self.adopt_daily_limit().await.map_err(store_failed)?;

        let uses_worktrees = !effects::is_background_session(&pending.effect);
        let is_session = matches!(pending.effect, Effect::Session(_));
        // A stale attempt on this worker may still be ending its commands.
        let mut _worktrees = None;
        if uses_worktrees {
            _worktrees = Some(self.run_lock(&run.id).lock_owned().await);
            self.record_use(&run.id).await.map_err(store_failed)?;
        }
        let span = tracing::info_span!("effect", run = %run.id);
        let work = self.run_effect(cluster, lease, context, &run, pending, request);
        let report = work.instrument(span).await?;
        let has_stopped_early = matches!(
            report.result,
            Ok(RemoteResult::SessionParked(_)) | Err(RemoteError::Transient { .. })
        );
        if is_session && has_stopped_early && self.is_draining() {
            // This worker stays listed while its other effects finish.
            if let Err(error) = cluster.store.hand_back_remote_effect(&lease.attempt).await {
                tracing::debug!(%error, "the effect still names this worker");
            }
            return Err(DRAINING.to_owned());
        }
        Ok(Some(report))
    }

    /// The error completes a sentence whose subject is the worker.
    async fn accept(
        &self,
        run: &Run,
        effect: &RemoteEffect,
    ) -> Result<(Arc<TriggerContext>, RemoteRequest), String> {
        let context = self.context(&run.trigger, &run.repository).await;
        let context = context
            .map_err(|reason| format!("cannot use the trigger {}: {reason}", run.trigger))?;
        let request = RemoteRequest::accept(&effect.input, &context.trigger)?;
        Ok((context, request))
    }

    async fn run_effect(
        &self,
        cluster: &Cluster,
        lease: &Lease,
        context: Arc<TriggerContext>,
        run: &Arc<Run>,
        pending: Pending,
        request: RemoteRequest,
    ) -> Result<RemoteReport, String> {
        let utc_offset = kv::utc_offset().get(&self.shared.store).await;
        let utc_offset = utc_offset.map_err(|error| error.to_string())?;
        let relay = Relay::start().await.map_err(|error| error.to_string())?;
        let exchange = Exchange {
            lease,
            relay: &relay,
            run,
            session: run.id.session(pending.id),
            user_messages: Sender::new(run.task.user_messages.clone()),
        };
        let is_session = matches!(pending.effect, Effect::Session(_));
        let (statuses, kind) = (&self.shared.statuses, ActorKind::PipelineCoordinator);
        let runner = EffectRunner {
            shared: self.shared.clone(),
            context: context.clone(),
            run: run.clone(),
            pending,
            coordinator: relay.actor.clone(),
            status: statuses.register(kind, run.id.as_str(), None, 0),
            user_messages: exchange.user_messages.subscribe(),
            current_run: Sender::new(run.clone()).subscribe(),
            services: Default::default(),
            site: Arc::new(Site::on_worker(WorkerSite {
                lease: lease.clone(),
                settings: request.session,
                utc_offset: TimeDelta::seconds(utc_offset.into()),
                is_draining: self.is_draining.clone(),
            })),
            is_read_due: false,
        };
        let work = Box::pin(runner.attempt_on_worker(cluster, request.setup));
        let outcome = tokio::select! {
            outcome = AssertUnwindSafe(work).catch_unwind() => outcome,
            never = self.keep_exchanging(&exchange), if is_session => match never {},
        };
        drop(exchange);
        let mut events = relay.finish().await;
        let result = match outcome {
            Ok(Ok(result)) => RemoteResult::try_from(result),
            Ok(Err(error)) => Err(self.describe(error, &context.secrets)),
            Err(_) => {
                let reason = format!("a task panicked on the worker {}", self.name);
                events.push(RemoteEvent::Crashed(reason.clone()));
                let retry_after = None;
                Err(RemoteError::Transient {
                    reason,
                    retry_after,
                })
            }
        };
        Ok(RemoteReport { events, result })
    }

    /// The daemon does not know this worker's secrets, so they are redacted here.
    fn describe(&self, error: CheckpointError, secrets: &Secrets) -> RemoteError {
        if matches!(error, CheckpointError::MissingCommits) {
            return RemoteError::MissingCommits;
        }
        let error = OpError::from(error);
        let reason = secrets.redact(&format!("on the worker {}: {error}", self.name));
        match error {
            OpError::Permanent(_) => RemoteError::Permanent(reason),
            OpError::Transient { retry_after, .. } => RemoteError::Transient {
                reason,
                retry_after,
            },
        }
    }

    async fn keep_exchanging(&self, exchange: &Exchange<'_>) -> Infallible {
        let mut reported = Progress::default();
        loop {
            tokio::time::sleep(EXCHANGE_INTERVAL).await;
            if let Err(error) = self.receive(exchange).await {
                tracing::warn!(%error, "the run's messages cannot be read");
            }
            let progress = self.progress(exchange);
            if progress != reported {
                match send(exchange.lease, &progress).await {
                    Ok(()) => reported = progress,
                    Err(reason) => tracing::debug!(reason, "the progress was not stored"),
                }
            }
        }
    }

    async fn receive(&self, exchange: &Exchange<'_>) -> Result<(), StoreError> {
        self.adopt_daily_limit().await?;
        let run = self.shared.store.stored_run(&exchange.run.id).await?;
        let known = exchange.user_messages.borrow().len();
        if known != run.task.user_messages.len() {
            exchange.user_messages.send_replace(run.task.user_messages);
        }
        Ok(())
    }

    fn progress(&self, exchange: &Exchange<'_>) -> Progress {
        let mut sessions = self.shared.statuses.snapshot();
        // A reviewer's or a child's id is that of the effect's session, a dot and a name.
        sessions.retain(|it| it.id.split('.').next() == Some(exchange.session.as_str()));
        Progress {
            events: exchange.relay.events(),
            sessions,
        }
    }

    /// The cap is the daemon's, whatever this worker's file says.
    async fn adopt_daily_limit(&self) -> Result<(), StoreError> {
        if let Some(daily) = kv::daily_limit().get(&self.shared.store).await? {
            let limits = self.shared.limits();
            self.shared.set_limits(Limits { daily, ..limits });
        }
        Ok(())
    }
}

async fn send(lease: &Lease, progress: &Progress) -> Result<(), String> {
    let json = serde_json::to_string(progress).map_err(|error| error.to_string())?;
    let sent = lease.store.report_progress(&lease.attempt, Some(&json));
    sent.await.map_err(|error| error.to_string())
}
