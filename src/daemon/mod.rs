//! The process that holds the home's lock and runs the actors.

pub mod background;
pub mod logging;
mod metrics_port;
pub mod service;
mod standby;

use std::future::IntoFuture;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;
use worktrain_actors::{RunMode, SupervisorHandle};
use worktrain_config::Config;

use crate::adapters::sandbox;
use crate::adapters::signals::{StopSignals, handle_file_too_large};
use crate::servers::control::{ControlService, Listener};
use crate::servers::webhook;

use crate::adapters::home_lock::HomeLock;

/// Runs the daemon until `done` resolves. Returns `None` if a signal or a request stops it first.
pub async fn serve<T>(
    lock: &HomeLock,
    mut config: Config,
    config_file: Option<PathBuf>,
    mode: RunMode,
    done: impl Future<Output = Result<T>>,
) -> Result<Option<T>> {
    let mut stop = StopSignals::install()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let _file_too_large = handle_file_too_large()?;
    let home = lock.home();
    sandbox::sweep(home.path());
    sandbox::use_delegated_cgroup();
    let store = Arc::new(ControlService::open_store(&config).await?);
    // A stop that a standby accepts as it takes over must still stop the daemon.
    let (mut standby_socket, stop_request) = (None, Arc::<Notify>::default());
    if let Some(leader) = store.lead_or_find_leader(home.path()).await? {
        if mode != RunMode::Everything {
            return Err(ControlService::led_elsewhere(&leader));
        }
        standby_socket = tokio::select! {
            socket = standby::wait_for_lead(&store, home, leader, &stop_request) => socket?,
            () = stop.recv() => None,
        };
        if standby_socket.is_none() {
            tracing::info!("stopped");
            return Ok(None);
        }
        config = current_settings(config, config_file.as_deref());
    }
    let (address, metrics_address) = (config.webhook_address, config.metrics_address);
    let mut control_service = ControlService::with_store(store, config, config_file).await?;
    control_service.stop = stop_request;
    let mut webhooks = JoinSet::new();
    listen_if_needed(&control_service, mode, address, &mut webhooks).await?;
    let mut metrics = JoinSet::new();
    if mode == RunMode::Everything {
        let bound = metrics_port::listen(&control_service, metrics_address, &mut metrics).await?;
        control_service.metrics_address = bound;
    }
    let mut supervisor = SupervisorHandle::start(&control_service.handle, mode)
        .await
        .map_err(|error| anyhow!(error))?;
    let mut control = match standby_socket {
        Some(socket) => socket,
        None => Listener::bind(home).context("cannot open the control socket")?,
    };
    tracing::info!(home = %home.path().display(), triggers = control_service.handle.contexts().len(), "started");

    control_service.store.check_in_background();

    let mut done = std::pin::pin!(done);
    let ending = loop {
        tokio::select! {
            result = &mut done => break result.map(Some),
            () = stop.recv() => break Ok(None),
            () = control_service.stop.notified() => break Ok(None),
            failure = control_service.store.failure() => break Err(anyhow!(failure).context("work has stopped")),
            () = supervisor.failure() => break Err(anyhow!("the supervisor failed")),
            Some(ended) = webhooks.join_next() => break Err(anyhow!("the webhook port closed: {ended:?}")),
            Some(ended) = metrics.join_next() => break Err(anyhow!("the metrics port closed: {ended:?}")),
            never = control.serve(&control_service) => match never {},
            // A reload may wait for the store, so it gets a task and this loop goes on.
            _ = hangup.recv() => drop(tokio::spawn(reload(control_service.clone()))),
            () = control_service.reloaded.notified() => {
                if let Err(error) = listen_if_needed(&control_service, mode, address, &mut webhooks).await {
                    tracing::error!("{error:#}");
                }
            }
        }
    };
    drop(control);
    drop(metrics);
    supervisor.stop().await;
    // Closing checkpoints the write-ahead log into the database file, or gives up the lead.
    if ending.is_ok()
        && timeout(Duration::from_secs(1), control_service.store.close())
            .await
            .is_err()
    {
        tracing::debug!("the store was still busy");
    }
    tracing::info!("stopped");
    ending
}

async fn reload(control_service: ControlService) {
    if let Err(error) = control_service.reload().await {
        tracing::error!("the settings in force are kept: {error:#}");
    }
}

/// A standby may have waited for long, so it reads the settings again. Its servers stay the same.
fn current_settings(config: Config, config_file: Option<&Path>) -> Config {
    match Config::load(&config.home, &config.env, config_file) {
        Ok(mut current) => {
            current.cluster = config.cluster;
            current
        }
        Err(error) => {
            tracing::error!("the settings in force are kept: {error:#}");
            config
        }
    }
}

async fn listen_if_needed(
    control_service: &ControlService,
    mode: RunMode,
    address: SocketAddr,
    server: &mut JoinSet<std::io::Result<()>>,
) -> Result<()> {
    let needs_listener = control_service
        .handle
        .contexts()
        .iter()
        .any(|context| webhook::needs_listener(&context.trigger));
    if mode == RunMode::Everything && needs_listener && server.is_empty() {
        match TcpListener::bind(address).await {
            Ok(listener) => drop(server.spawn(
                axum::serve(listener, webhook::routes(control_service.clone())).into_future(),
            )),
            Err(error) => bail!(
                "cannot listen for webhooks on {address}: {error}; WORKRAIL_TRIGGER_PORT chooses another port"
            ),
        }
    }
    Ok(())
}
