//! What all actors share: the adapters, the limits, the sites and each other's addresses.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use ractor::{ActorCell, ActorRef};
use worktrain_config::Allowance;

use super::lock::lock;
use super::outbox::Outbox;
use super::{ActorKind, Board, Lookout, Site};
use crate::domain::run::Run;
use crate::domain::{RunId, Spend};
use crate::ports::{Model, Store, StoreError, Web};

/// The adapters that all triggers share.
pub struct Outside {
    pub store: Arc<dyn Store>,
    pub model: Arc<dyn Model>,
    pub web: Arc<dyn Web>,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub concurrent_runs: NonZeroUsize,
    pub daily: Allowance,
    pub retention: Duration,
}

/// What a tree of actors works on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Everything,
    /// Only the operator's own runs, for a command that waits with no daemon running.
    Dispatches,
}

pub(crate) struct World {
    pub store: Arc<dyn Store>,
    pub model: Arc<dyn Model>,
    pub web: Arc<dyn Web>,
    pub board: Board,
    pub outbox: Outbox,
    /// Set when the tree starts.
    pub duty: OnceLock<Duty>,
    /// Held from a look at the store to the write that depends on it, where several actors write.
    pub turnstile: tokio::sync::Mutex<()>,
    limits: Mutex<Limits>,
    sites: Mutex<BTreeMap<String, Arc<Site>>>,
    /// A restart gives a service a new address, so senders look it up each time.
    services: Mutex<BTreeMap<(ActorKind, String), ActorCell>>,
    /// By trigger. Those who wake a poller need not know it, though it knows them.
    wakers: Mutex<BTreeMap<String, Waker>>,
    lookouts: Mutex<BTreeMap<String, Weak<Lookout>>>,
}

type Waker = Box<dyn Fn() + Send>;

impl World {
    pub fn new(outside: Outside, limits: Limits) -> Self {
        Self {
            store: outside.store,
            model: outside.model,
            web: outside.web,
            board: Board::default(),
            outbox: Outbox::default(),
            duty: OnceLock::new(),
            turnstile: tokio::sync::Mutex::default(),
            limits: Mutex::new(limits),
            sites: Mutex::default(),
            services: Mutex::default(),
            wakers: Mutex::default(),
            lookouts: Mutex::default(),
        }
    }

    pub fn finds_work(&self) -> bool {
        self.duty.get() == Some(&Duty::Everything)
    }

    pub fn limits(&self) -> Limits {
        *lock(&self.limits)
    }

    pub fn set_limits(&self, limits: Limits) {
        *lock(&self.limits) = limits;
    }

    pub fn site(&self, trigger: &str) -> Option<Arc<Site>> {
        lock(&self.sites).get(trigger).cloned()
    }

    pub fn sites(&self) -> Vec<Arc<Site>> {
        lock(&self.sites).values().cloned().collect()
    }

    /// The triggers that work on the same repository as `site`, itself included.
    pub fn neighbours(&self, site: &Site) -> Vec<Arc<Site>> {
        let mut sites = self.sites();
        sites.retain(|other| other.workspace.key() == site.workspace.key());
        sites
    }

    pub fn add_site(&self, site: Site) {
        lock(&self.sites).insert(site.trigger.id.clone(), Arc::new(site));
    }

    pub fn remove_site(&self, trigger: &str) {
        lock(&self.sites).remove(trigger);
    }

    /// `name` is empty for a service of which there is only one.
    pub fn service<Message>(&self, kind: ActorKind, name: &str) -> Option<ActorRef<Message>> {
        lock(&self.services)
            .get(&(kind, name.to_owned()))
            .cloned()
            .map(ActorRef::from)
    }

    pub fn register(&self, kind: ActorKind, name: &str, actor: ActorCell) {
        lock(&self.services).insert((kind, name.to_owned()), actor);
    }

    pub fn set_waker(&self, trigger: &str, wake: impl Fn() + Send + 'static) {
        lock(&self.wakers).insert(trigger.to_owned(), Box::new(wake));
    }

    /// Has the trigger's poller read the facts again, if it has one.
    pub fn wake_poller(&self, trigger: &str) {
        if let Some(wake) = lock(&self.wakers).get(trigger) {
            wake();
        }
    }

    /// The trigger's lookout. Its holders are the runs that watch a pull request.
    pub fn lookout(&self, trigger: &str) -> Arc<Lookout> {
        let mut lookouts = lock(&self.lookouts);
        let shared = lookouts.entry(trigger.to_owned()).or_default();
        let lookout = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&lookout);
        lookout
    }

    pub async fn stored_run(&self, id: &RunId) -> Result<Run, StoreError> {
        let run = self.store.run(id).await?;
        run.ok_or_else(|| StoreError(format!("the store has no run {id}")))
    }

    pub async fn spend_of(&self, run: &RunId) -> Result<Spend, StoreError> {
        let summary = self.store.summary(run).await?;
        Ok(summary.map(|summary| summary.spend).unwrap_or_default())
    }
}
