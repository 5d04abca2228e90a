use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use ractor::{ActorCell, ActorRef};
use worktrain_config::{Allowance, Phase, Trigger};
use worktrain_workflows::Workflow;

use super::outbox::Outbox;
use super::{ActorKind, Board, Setback, lock};
use crate::Secrets;
use crate::ports::{Agents, Files, Forge, Model, Notifier, Reviewer, Store, Tools, Web, Workspace};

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

/// A trigger, with the adapters that its settings call for.
pub struct Site {
    pub trigger: Trigger,
    pub workspace: Arc<dyn Workspace>,
    /// Set exactly when the trigger's `forge` is.
    pub forge: Option<Arc<dyn Forge>>,
    /// Set exactly when the trigger delivers draft reviews.
    pub reviewer: Option<Arc<dyn Reviewer>>,
    pub notifiers: Vec<Arc<dyn Notifier>>,
    pub tools: Arc<dyn Tools>,
    pub agents: Arc<dyn Agents>,
    pub files: Arc<dyn Files>,
    pub secrets: Secrets,
}

impl Site {
    pub(crate) fn forge(&self) -> Result<&dyn Forge, Setback> {
        let missing = || {
            Setback::Lasting(format!(
                "the trigger {} needs `source.repo` and a token for this",
                self.trigger.id
            ))
        };
        self.forge.as_deref().ok_or_else(missing)
    }

    pub(crate) async fn workflow(&self, id: &str) -> Result<Arc<Workflow>, Setback> {
        let catalog = self.files.workflows().await.map_err(Setback::passing)?;
        catalog
            .get(id)
            .map_err(|error| Setback::Lasting(error.to_string()))
    }

    /// A phase keeps its bundled workflow unless the trigger names another.
    pub(crate) async fn workflow_of(&self, phase: Phase) -> Result<Arc<Workflow>, Setback> {
        if let Some(id) = &self.trigger.phase(phase).workflow_id {
            return self.workflow(id).await;
        }
        let catalog = self.files.workflows().await.map_err(Setback::passing)?;
        let bundled = catalog.bundled(phase.bundled_workflow().unwrap_or_default());
        bundled.map_err(|error| Setback::Lasting(error.to_string()))
    }

    pub(crate) async fn base_branch(&self) -> Result<String, Setback> {
        match &self.trigger.delivery.base_branch {
            Some(branch) => Ok(branch.clone()),
            None => Ok(self.workspace.default_branch().await?),
        }
    }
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
}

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
}
