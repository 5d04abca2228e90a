//! The wait of a daemon whose store another daemon leads.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::Notify;
use worktrain_actors::{ActorKind, ActorState, ActorStatus};
use worktrain_config::Home;

use crate::adapters::store::{Leader, SqlStore};
use crate::servers::control::{Listener, Request, RequestHandler, Status, Token};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Answers control requests in place of the actors.
#[derive(Clone)]
struct Standby {
    store: Arc<SqlStore>,
    leader: Arc<Mutex<Leader>>,
    token: Token,
    stop: Arc<Notify>,
}

/// Waits until this process leads, and returns the control socket that it served meanwhile.
/// Returns `None` if a request stops it first.
pub async fn wait_for_lead(
    store: &Arc<SqlStore>,
    home: &Home,
    leader: Leader,
    stop: &Arc<Notify>,
) -> Result<Option<Listener>> {
    tracing::info!("waiting as a standby, because {leader} leads");
    let standby = Standby {
        store: Arc::clone(store),
        leader: Arc::new(Mutex::new(leader)),
        token: Token::ensure(home).context("cannot make the home's token")?,
        stop: Arc::clone(stop),
    };
    let mut control = Listener::bind(home).context("cannot open the control socket")?;
    tokio::select! {
        led = standby.take_lead(home) => led?,
        () = standby.stop.notified() => return Ok(None),
        never = control.serve(&standby) => match never {},
    }
    tracing::info!("taking over from {}", standby.leader());
    Ok(Some(control))
}

impl Standby {
    async fn take_lead(&self, home: &Home) -> Result<()> {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let Some(leader) = self.store.lead_or_find_leader(home.path()).await? else {
                return Ok(());
            };
            *self.leader.lock().unwrap_or_else(PoisonError::into_inner) = leader;
        }
    }

    fn leader(&self) -> Leader {
        let leader = self.leader.lock().unwrap_or_else(PoisonError::into_inner);
        leader.clone()
    }

    fn status(&self) -> Status {
        let (leader, outage) = (self.leader(), self.store.outage());
        let mut detail = format!("a standby, because {leader} leads");
        if let Some(outage) = &outage {
            detail = format!("{detail}; {outage}");
        }
        let supervisor = ActorStatus {
            kind: ActorKind::Supervisor,
            id: "standby".to_owned(),
            parent: None,
            state: ActorState::Waiting,
            restarts: 0,
            detail,
            budget: None,
            cost_usd: None,
            tokens: None,
        };
        Status {
            standby_for: Some(leader),
            store_outage: outage,
            ..Status::of_this_process(vec![supervisor])
        }
    }
}

#[async_trait]
impl RequestHandler for Standby {
    fn token(&self) -> &Token {
        &self.token
    }

    async fn answer(&self, request: Request) -> Result<Box<RawValue>> {
        match request {
            Request::Status => Ok(to_raw_value(&self.status())?),
            Request::Stop => Ok(to_raw_value(&())?),
            Request::Reload => {
                bail!("this daemon is a standby, and reads its settings when it takes over")
            }
            _ => bail!(
                "this daemon is a standby, because {} leads; run the command there",
                self.leader()
            ),
        }
    }

    fn request_stop(&self) {
        self.stop.notify_one();
    }
}
