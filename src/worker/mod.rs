//! The worker process, which performs a cluster's remote effects.

mod contexts;
mod intake;
mod name;
mod slots;
mod state_file;
mod upkeep;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ConstantBuilder, Retryable};
use secrecy::ExposeSecret;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use worktrain_actors::ports::{ClusterStore, WorkerStatus};
use worktrain_actors::{Secrets, Worker};
use worktrain_config::{Config, TemporalSettings};

pub use state_file::WorkerState;

use crate::adapters::home_lock::HomeLock;
use crate::adapters::sandbox;
use crate::adapters::signals::{StopSignals, handle_file_too_large};
use crate::adapters::store::{SqlStore, StoreLocation};
use crate::adapters::temporal::{Activities, QueueNames};
use crate::adapters::wiring::Wiring;
use contexts::Contexts;
use intake::Intake;
use slots::{ShutdownStage, WorkerSlots};
use state_file::StateFile;
use upkeep::Reporter;

/// How long running effects get to end after the first signal.
pub const DRAIN_LIMIT: Duration = Duration::from_secs(5 * 60);
/// How long a stopping worker waits to hand its effects back, and then to leave the store's list.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct WorkerOptions {
    pub name: Option<String>,
    pub labels: Vec<String>,
    pub slots: Option<u32>,
    /// From `--config`.
    pub config_file: Option<PathBuf>,
}

pub fn temporal_settings(config: &Config) -> Result<&TemporalSettings> {
    config.cluster.temporal.as_ref().context(
        "a worker needs WORKTRAIN_TEMPORAL_ADDRESS and WORKTRAIN_DATABASE_URL; export them, or \
         add them to .env in WorkTrain's home",
    )
}

/// Runs the worker until a signal has drained it, or the store fails.
pub async fn serve(lock: &HomeLock, config: Config, options: WorkerOptions) -> Result<()> {
    let mut stop = StopSignals::install()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let _file_too_large = handle_file_too_large()?;
    let home = lock.home();
    let identity = identity(&config, &options)?;
    let activities = Arc::new(Activities::new(
        temporal_settings(&config)?,
        &identity.name,
    )?);
    let mut state_file = StateFile::create(home, identity.clone())?;
    sandbox::sweep(home.path());
    sandbox::use_delegated_cgroup();
    contexts::check(&config, &identity.labels).await?;

    let (store, queues) = tokio::select! {
        joined = join(&config, &identity, &activities, &mut state_file) => joined?,
        () = stop.recv() => return Ok(()),
    };
    let secrets = config.secrets();
    let secrets = Secrets::new(secrets.iter().map(|it| it.expose_secret().to_owned()));
    let wiring = Wiring::new(config);
    let (adapters, limits) = (wiring.worker_adapters(store.clone()), wiring.limits());
    let contexts = Arc::new(Contexts::new(wiring));
    let worker = Worker::new(identity.name.clone(), adapters, limits, contexts.clone());
    let slots = WorkerSlots::new(identity.slots);
    upkeep::check_shortage(&worker, &slots).await;
    let intake = Arc::new(Intake {
        worker: worker.clone(),
        activities: activities.clone(),
        slots: slots.clone(),
        labels: identity.labels.clone(),
        secrets,
    });
    let reporter = Reporter {
        identity: &identity,
        slots: &slots,
        activities: &activities,
        store: &*store,
    };
    tracing::info!(home = %home.path().display(), worker = %identity.name, slots = identity.slots, "started");

    let reloads = async {
        while hangup.recv().await.is_some() {
            match contexts
                .reload(options.config_file.as_deref(), &identity.labels)
                .await
            {
                Ok(limits) => {
                    worker.set_limits(limits);
                    tracing::info!("reloaded");
                }
                Err(error) => tracing::error!("the settings in force are kept: {error:#}"),
            }
        }
        std::future::pending::<()>().await;
    };
    tokio::select! {
        () = intake.run(&queues, &identity.name) => {}
        () = drain_on_signal(&mut stop, &worker, &slots) => {}
        () = reloads => {}
        // A failed store refuses every later write, so only a restart can repair the worker.
        failure = store.failure() => return Err(failure).context("work has stopped"),
        never = reporter.run(&mut state_file) => match never {},
        never = upkeep::watch_machine(&worker, &slots) => match never {},
        never = upkeep::clean_up(&worker) => match never {},
    }

    match timeout(SHUTDOWN_TIMEOUT, store.remove_worker(&identity.name)).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!("the worker stays listed for a while: {error}"),
        Err(_) => tracing::warn!("the worker stays listed for a while: the store does not answer"),
    }
    tracing::info!("stopped");
    Ok(())
}

fn identity(config: &Config, options: &WorkerOptions) -> Result<WorkerStatus> {
    let mut labels = options.labels.clone();
    labels.sort();
    labels.dedup();
    let default_slots = u32::try_from(config.max_concurrent_sessions.get())?;
    Ok(WorkerStatus {
        name: name::choose(&config.home, options.name.clone())?,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        labels,
        slots: options.slots.unwrap_or(default_slots),
        running: 0,
        paused: None,
    })
}

/// Waits for the store, and claims the worker's name. The polls wait for Temporal.
async fn join(
    config: &Config,
    identity: &WorkerStatus,
    activities: &Activities,
    state_file: &mut StateFile,
) -> Result<(Arc<SqlStore>, QueueNames)> {
    let location = StoreLocation::of(&config.home, &config.cluster);
    let mut last_problem: Option<String> = None;
    let store = (|| SqlStore::open_at(&location))
        .retry(
            ConstantBuilder::new()
                .with_delay(RETRY_DELAY)
                .without_max_times(),
        )
        .notify(|error, _| {
            let problem = format!("waiting for the store: {error}");
            if last_problem.as_ref() != Some(&problem) {
                tracing::warn!("{problem}");
            }
            state_file.publish(WorkerStatus {
                paused: Some(problem.clone()),
                ..identity.clone()
            });
            last_problem = Some(problem);
        })
        .await?;
    let queues = QueueNames::of_cluster(&store.cluster_id().await?);
    name::claim(&config.home, &identity.name, &store).await?;
    // The probe records an outage of Temporal, so that the first report has it.
    activities.probe().await;
    Ok((Arc::new(store), queues))
}

/// Returns only if the effects are not all handed back in time.
async fn drain_on_signal(stop: &mut StopSignals, worker: &Worker, slots: &WorkerSlots) {
    stop.recv().await;
    let limit = humantime::format_duration(DRAIN_LIMIT);
    tracing::info!("draining, for at most {limit}; another signal stops the worker at once");
    slots.enter(ShutdownStage::Draining);
    worker.drain();
    tokio::select! {
        () = stop.recv() => {}
        () = sleep(DRAIN_LIMIT) => {}
    }
    tracing::warn!("the effects that still run are left to other workers");
    slots.enter(ShutdownStage::Stopping);
    sleep(SHUTDOWN_TIMEOUT).await;
}
