//! Parents every run, whoever asked for it, and hands out the slots.

mod coordinator;
mod message;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use tokio::sync::oneshot;

use crate::domain::{PipelineOutcome, RunId};
use crate::policy::backoff;
use crate::policy::pipeline::{self, Event, Refusal};
use crate::policy::slots::Slots;
use crate::ports::StoreError;
use crate::runtime::{
    ActorKind, ActorState, Chore, Presence, Setback, Site, World, ask, panic_point, tell,
};
use coordinator::PipelineCoordinator;
use message::{Letter, Message};

pub(crate) struct RunSupervisor;

/// Stores an event in a run, through its coordinator if actors are running.
pub(crate) async fn send(
    world: &World,
    site: &Arc<Site>,
    run: &RunId,
    event: Event,
) -> Result<Result<(), Refusal>, Setback> {
    let Some(supervisor) = world.service(ActorKind::RunSupervisor, "") else {
        return Ok(step_in_store(world, site, run, event).await?);
    };
    let (run, site) = (run.clone(), site.clone());
    let forward = |reply| Message::Forward {
        run,
        site,
        letter: Letter::Event(event, reply),
    };
    ask(&supervisor, forward)
        .await
        .ok_or_else(|| Setback::passing("the run's actors are restarting"))
}

/// The port is dropped if the supervisor dies first. The asker then asks again.
pub(crate) fn adopt(
    world: &World,
    site: &Arc<Site>,
    run: &RunId,
) -> oneshot::Receiver<PipelineOutcome> {
    let (reply, outcome) = oneshot::channel();
    if let Some(supervisor) = world.service(ActorKind::RunSupervisor, "") {
        tell(
            &supervisor,
            Message::Adopt {
                run: run.clone(),
                site: site.clone(),
                outcome: reply.into(),
            },
        );
    }
    outcome
}

/// Only for a run that has no coordinator.
async fn step_in_store(
    world: &World,
    site: &Site,
    run: &RunId,
    event: Event,
) -> Result<Result<(), Refusal>, StoreError> {
    let run = world.stored_run(run).await?;
    match pipeline::step(run, event, &site.trigger, Utc::now()) {
        Ok(next) => {
            let next = next.redacted(&site.secrets);
            world.store.save_run(&next.run, &next.story).await.map(Ok)
        }
        Err(refusal) => Ok(Err(refusal)),
    }
}

struct Child {
    site: Arc<Site>,
    life: Life,
    outcome: Option<RpcReplyPort<PipelineOutcome>>,
    restarts: u32,
    slot_request: u32,
}

enum Life {
    Alive {
        actor: ActorRef<coordinator::Message>,
        letters: u64,
    },
    Restarting {
        held: Vec<Letter>,
        _wait: Option<Chore>,
    },
}

pub(crate) struct State {
    world: Arc<World>,
    presence: Presence,
    children: HashMap<RunId, Child>,
    slots: Slots,
}

impl Actor for RunSupervisor {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<World>, Presence);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (world, presence): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            world,
            presence,
            children: HashMap::new(),
            slots: Slots::default(),
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        panic_point(ActorKind::RunSupervisor);
        match message {
            Message::Forward { run, site, letter } => {
                state.forward(&myself, &run, site, letter).await?
            }
            Message::Adopt { run, site, outcome } => {
                state
                    .forward(&myself, &run, site, Letter::ReportOutcome)
                    .await?;
                if let Some(child) = state.children.get_mut(&run) {
                    child.outcome = Some(outcome);
                }
            }
            Message::Ended { run, outcome } => state.reply(&run, outcome),
            Message::Idle { run, letters } => state.dismiss(&run, letters),
            Message::WantSlot { run, request } => {
                if let Some(child) = state.children.get_mut(&run) {
                    child.slot_request = request;
                    state.slots.request(run, &child.site.trigger);
                }
            }
            Message::ReleaseSlot(run) => {
                state.slots.release(&run);
                state.wake_poller(&run);
            }
            Message::Restart { run, counted } => {
                counted??;
                state.start(&myself, &run).await?;
            }
        }
        state.grant_slots();
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if let SupervisionEvent::ActorFailed(actor, error) = event {
            state.plan_restart(&myself, &actor, error.to_string());
            state.grant_slots();
        }
        Ok(())
    }
}

impl State {
    async fn forward(
        &mut self,
        myself: &ActorRef<Message>,
        run: &RunId,
        site: Arc<Site>,
        letter: Letter,
    ) -> Result<(), ActorProcessingErr> {
        match self.children.get_mut(run).map(|child| &mut child.life) {
            Some(Life::Alive { actor, letters }) => {
                *letters += 1;
                tell(actor, coordinator::Message::Letter(letter));
            }
            Some(Life::Restarting { held, .. }) => held.push(letter),
            None => {
                let life = Life::Restarting {
                    held: vec![letter],
                    _wait: None,
                };
                self.children.insert(
                    run.clone(),
                    Child {
                        site,
                        life,
                        outcome: None,
                        restarts: 0,
                        slot_request: 0,
                    },
                );
                self.start(myself, run).await?;
            }
        }
        Ok(())
    }

    async fn start(
        &mut self,
        myself: &ActorRef<Message>,
        run: &RunId,
    ) -> Result<(), ActorProcessingErr> {
        let Some(Child {
            site,
            life: life @ Life::Restarting { .. },
            restarts,
            ..
        }) = self.children.get_mut(run)
        else {
            return Ok(());
        };
        let arguments = coordinator::Arguments {
            world: self.world.clone(),
            site: site.clone(),
            run: self.world.stored_run(run).await?,
            parent: myself.clone(),
            presence: self.world.board.enter(
                ActorKind::PipelineCoordinator,
                run.as_str(),
                Some(&self.presence.id()),
                *restarts,
            ),
        };
        let (actor, _) =
            Actor::spawn_linked(None, PipelineCoordinator, arguments, myself.get_cell()).await?;
        let mut letters = 0;
        if let Life::Restarting { held, .. } = life {
            for letter in held.drain(..) {
                letters += 1;
                tell(&actor, coordinator::Message::Letter(letter));
            }
        }
        *life = Life::Alive { actor, letters };
        Ok(())
    }

    /// The crash is counted in the store, where no restart of the daemon forgets it.
    fn plan_restart(&mut self, myself: &ActorRef<Message>, failed: &ActorCell, reason: String) {
        let is_it = |child: &Child| matches!(&child.life, Life::Alive { actor, .. } if actor.get_id() == failed.get_id());
        let Some((run, child)) = self.children.iter_mut().find(|(_, child)| is_it(child)) else {
            return;
        };
        tracing::error!(%run, reason, "a coordinator failed");
        self.slots.release(run);
        child.restarts += 1;
        let (world, site, id) = (self.world.clone(), child.site.clone(), run.clone());
        let delay = backoff::delay(child.restarts.min(3), None);
        let count = async move {
            tokio::time::sleep(delay).await;
            step_in_store(&world, &site, &id, Event::Crashed { reason })
                .await
                .map(drop)
        };
        let run = run.clone();
        let wait = Chore::start(myself, count, |counted| Message::Restart { run, counted });
        child.life = Life::Restarting {
            held: vec![Letter::ReportOutcome],
            _wait: Some(wait),
        };
    }

    fn reply(&mut self, run: &RunId, outcome: PipelineOutcome) {
        let port = self
            .children
            .get_mut(run)
            .and_then(|child| child.outcome.take());
        if port.is_none_or(|port| port.send(outcome).is_err()) {
            self.wake_poller(run);
        }
    }

    /// A letter that crossed the coordinator's message keeps it alive.
    fn dismiss(&mut self, run: &RunId, read: u64) {
        if let Some(Child {
            life: Life::Alive { actor, letters },
            ..
        }) = self.children.get(run)
            && *letters == read
        {
            actor.stop(None);
            self.children.remove(run);
        }
    }

    fn grant_slots(&mut self) {
        let capacity = self.world.limits().concurrent_runs.get();
        for run in self.slots.grant(capacity) {
            if let Some(Child {
                life: Life::Alive { actor, .. },
                slot_request,
                ..
            }) = self.children.get(&run)
            {
                tell(
                    actor,
                    coordinator::Message::SlotGranted {
                        request: *slot_request,
                    },
                );
            }
        }
        self.presence.show(
            ActorState::Running,
            format!("{} of {capacity} slots in use", self.slots.in_use()),
        );
    }

    fn wake_poller(&self, run: &RunId) {
        if let Some(child) = self.children.get(run) {
            self.world.wake_poller(&child.site.trigger.id);
        }
    }
}
