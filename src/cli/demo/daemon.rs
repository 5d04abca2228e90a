//! The demo's daemon: a child process that runs until its standard input closes. The system closes
//! that pipe however the demo ends, so even `kill -9` leaves no daemon behind.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};
use worktrain_actors::RunMode;
use worktrain_config::{ClusterSettings, Config, Home};

use crate::adapters::home_lock::HomeLock;
use crate::daemon::{self};
use crate::servers::control::{self, Request, Status};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub async fn start(home: &Home, variables: &BTreeMap<OsString, OsString>) -> Result<Self> {
        let log = home.path().join("daemon.stderr.log");
        let child = Command::new(std::env::current_exe()?)
            .args(["demo", "--serve"])
            .current_dir(home.path())
            .env_clear()
            .envs(variables)
            // The demo must not send notifications.
            .env_remove("WORKTRAIN_NOTIFY_WEBHOOK")
            .env("WORKTRAIN_NOTIFY_DESKTOP", "false")
            .env("WORKTRAIN_METRICS_PORT", "off")
            .env("WORKRAIL_HOME", home.path())
            .env("ANTHROPIC_API_KEY", "no-key-is-needed")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?)
            // Ctrl-C must reach only the demo, which stops the daemon and then removes its folder.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .context("cannot start the daemon")?;
        let mut daemon = Self { child, log };
        timeout(START_TIMEOUT, daemon.wait_until_healthy(home))
            .await
            .context("the daemon did not start in time")??;
        Ok(daemon)
    }

    pub fn ensure_alive(&mut self) -> Result<()> {
        if let Some(exit) = self.child.try_wait()? {
            let stderr = fs::read_to_string(&self.log)?;
            bail!("the daemon ended ({exit}): {}", stderr.trim());
        }
        Ok(())
    }

    pub async fn stop(mut self) -> Result<()> {
        drop(self.child.stdin.take());
        timeout(STOP_TIMEOUT, self.child.wait())
            .await
            .context("the daemon did not stop in time, and was killed")??;
        Ok(())
    }

    async fn wait_until_healthy(&mut self, home: &Home) -> Result<()> {
        while control::ask::<Status>(home, &Request::Status)
            .await
            .is_err()
        {
            self.ensure_alive()?;
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }
}

/// Runs the daemon in the child process, until its standard input closes.
pub async fn serve(mut config: Config) -> Result<()> {
    // A rehearsal has the user's environment, and must not join or lead their cluster.
    config.cluster = ClusterSettings::default();
    let lock = HomeLock::acquire(&config.home, Duration::ZERO).await?;
    let demo_ended = async {
        let (mut input, mut sink) = (tokio::io::stdin(), tokio::io::sink());
        anyhow::Ok(tokio::io::copy(&mut input, &mut sink).await?)
    };
    daemon::serve(&lock, config, None, RunMode::Everything, demo_ended).await?;
    Ok(())
}
