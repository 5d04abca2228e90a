//! The root: starts the services, and restarts the one that fails.

pub(crate) mod queue_poller;
pub(crate) mod run_supervisor;

mod delivery;
mod grooming_scheduler;
mod retention;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SpawnErr, SupervisionEvent};

use crate::policy::restarts::Streak;
use crate::runtime::{ActorKind, ActorState, Chore, Panicked, Presence, World, tell};
use delivery::DeliveryActor;
use grooming_scheduler::GroomingScheduler;
use queue_poller::QueuePoller;
use run_supervisor::RunSupervisor;

const ID: &str = "supervisor";

pub(crate) struct Supervisor;

pub(crate) enum Message {
    /// The world's sites have changed. With `renew`, so have their settings.
    SitesChanged {
        renew: bool,
    },
    Restart(ServiceKey),
    RetentionEnded(Result<(), Panicked>),
}

/// The kind, and which one of that kind.
type ServiceKey = (ActorKind, String);

struct Service {
    presence: Presence,
    actor: Option<ActorCell>,
    restarts: u32,
    failures: Streak,
    started: Instant,
    restart: Option<Chore>,
}

pub(crate) struct State {
    world: Arc<World>,
    services: BTreeMap<ServiceKey, Service>,
    _presence: Presence,
    _retention: Chore,
}

impl Actor for Supervisor {
    type Msg = Message;
    type State = State;
    type Arguments = Arc<World>;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        world: Arc<World>,
    ) -> Result<State, ActorProcessingErr> {
        world.register(ActorKind::Supervisor, "", myself.get_cell());
        let mut state = State {
            services: BTreeMap::new(),
            _presence: world.board.enter(ActorKind::Supervisor, ID, None, 0),
            _retention: Chore::start(
                &myself,
                retention::enforce(world.clone()),
                Message::RetentionEnded,
            ),
            world,
        };
        state.match_sites(&myself, false).await?;
        Ok(state)
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::SitesChanged { renew } => state.match_sites(&myself, renew).await?,
            Message::Restart(key) => state.restart(&myself, key).await?,
            Message::RetentionEnded(result) => {
                tracing::error!(?result, "old runs are no longer cleaned up")
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(actor, error) = event {
            state.plan_restart(&myself, &actor, &error.to_string());
        }
        Ok(())
    }
}

impl State {
    /// Starts the services that the sites need, and stops those that they do not.
    async fn match_sites(
        &mut self,
        myself: &ActorRef<Message>,
        renew: bool,
    ) -> Result<(), SpawnErr> {
        let mut wanted = BTreeSet::from([(ActorKind::RunSupervisor, String::new())]);
        if self.world.finds_work() {
            wanted.insert((ActorKind::GroomingScheduler, String::new()));
        }
        for site in self.world.sites() {
            wanted.insert((ActorKind::DeliveryActor, site.workspace.key().to_owned()));
            wanted.insert((ActorKind::QueuePoller, site.trigger.id.clone()));
        }
        self.services.retain(|key, service| {
            let holds_settings =
                matches!(key.0, ActorKind::QueuePoller | ActorKind::GroomingScheduler);
            let stays = wanted.contains(key) && !(renew && holds_settings);
            if !stays && let Some(actor) = &service.actor {
                actor.kill();
            }
            stays
        });
        // In reverse, each service starts after those that it sends to.
        for key in wanted.into_iter().rev() {
            if !self.services.contains_key(&key) {
                self.start(myself, key).await?;
            }
        }
        Ok(())
    }

    /// A reload may have replaced or removed the service while its restart was in the mailbox.
    async fn restart(
        &mut self,
        myself: &ActorRef<Message>,
        key: ServiceKey,
    ) -> Result<(), SpawnErr> {
        let is_due = self
            .services
            .get_mut(&key)
            .is_some_and(|service| service.restart.take().is_some());
        if is_due {
            self.start(myself, key).await?;
        }
        Ok(())
    }

    async fn start(&mut self, myself: &ActorRef<Message>, key: ServiceKey) -> Result<(), SpawnErr> {
        let (kind, name) = &key;
        let world = self.world.clone();
        let service = self.services.entry(key.clone()).or_insert_with(|| Service {
            presence: world
                .board
                .enter(*kind, &service_id(*kind, name), Some(ID), 0),
            actor: None,
            restarts: 0,
            failures: Streak::default(),
            started: Instant::now(),
            restart: None,
        });
        service.presence.show(ActorState::Running, "idle");
        let (presence, parent) = (service.presence.clone(), myself.get_cell());
        let actor = match kind {
            ActorKind::RunSupervisor => spawn(RunSupervisor, (world, presence), parent).await?,
            ActorKind::GroomingScheduler => {
                spawn(GroomingScheduler, (world, presence), parent).await?
            }
            ActorKind::DeliveryActor => spawn(DeliveryActor, (world, presence), parent).await?,
            _ => match world.site(name) {
                Some(site) => spawn(QueuePoller, (world, site, presence), parent).await?,
                None => return Ok(()),
            },
        };
        self.world.register(*kind, name, actor.clone());
        (service.actor, service.started) = (Some(actor), Instant::now());
        Ok(())
    }

    fn plan_restart(&mut self, myself: &ActorRef<Message>, failed: &ActorCell, reason: &str) {
        let found = self
            .services
            .iter_mut()
            .find(|(_, service)| service.actor.as_ref() == Some(failed));
        let Some((key, service)) = found else { return };
        tracing::error!(actor = service.presence.id(), reason, "an actor failed");
        let Some(delay) = service.failures.count(service.started.elapsed()) else {
            service.presence.show(
                ActorState::Failed,
                format!("{reason}; restart the daemon to try again"),
            );
            return;
        };
        service.restarts += 1;
        service.presence.show_restarts(service.restarts);
        service.presence.show(ActorState::Restarting, reason);
        service.restart = Some(Chore::after(myself, delay, Message::Restart(key.clone())));
    }
}

async fn spawn<A: Actor>(
    actor: A,
    arguments: A::Arguments,
    parent: ActorCell,
) -> Result<ActorCell, SpawnErr> {
    Ok(Actor::spawn_linked(None, actor, arguments, parent)
        .await?
        .0
        .get_cell())
}

fn service_id(kind: ActorKind, name: &str) -> String {
    match kind {
        ActorKind::RunSupervisor => "runs".to_owned(),
        ActorKind::GroomingScheduler => "scheduler".to_owned(),
        ActorKind::DeliveryActor => format!("delivery:{name}"),
        _ => format!("poller:{name}"),
    }
}

pub(crate) fn sites_changed(world: &World, renew: bool) {
    if let Some(root) = world.service(ActorKind::Supervisor, "") {
        tell(&root, Message::SitesChanged { renew });
    }
}
