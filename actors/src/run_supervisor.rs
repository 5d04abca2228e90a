//! Supervises every run's coordinator, and grants the slots that limit concurrent runs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use chrono::Utc;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use tokio::sync::oneshot;

use crate::domain::{PipelineOutcome, RunId};
use crate::pipeline_coordinator;
use crate::pipeline_coordinator::{
    PassiveRun, PipelineCoordinator, PullWatcher, RunRequest, ToParent,
};
use crate::policy::pipeline::{self, Event, Refusal};
use crate::policy::supervision::backoff;
use crate::policy::supervision::slots::Slots;
use crate::ports::StoreError;
use crate::runtime::{
    ActorKind, ActorState, OpError, OwnedTask, Panicked, Shared, StatusHandle, TriggerContext, ask,
    panic_point, save_step, tell,
};

pub(crate) struct RunSupervisor;

pub(crate) enum Message {
    /// Starts the run's coordinator if it has none, and forwards the request to it.
    Forward {
        run: RunId,
        context: Arc<TriggerContext>,
        request: RunRequest,
    },
    StartRun {
        run: RunId,
        context: Arc<TriggerContext>,
        outcome: RpcReplyPort<PipelineOutcome>,
    },
    FromCoordinator(RunId, ToParent),
    /// The triggers were replaced. The reply comes once each coordinator has been sent its own.
    Reload(RpcReplyPort<()>),
    Restart {
        run: RunId,
        recorded: Result<Result<(), StoreError>, Panicked>,
    },
    /// A passive run's pull request must be read.
    ReadDue(RunId),
    /// Starts the first coordinator of the start queue.
    StartNext,
}

/// Stores an event in a run, through its coordinator if actors are running.
pub(crate) async fn send(
    shared: &Shared,
    context: &Arc<TriggerContext>,
    run: &RunId,
    event: Event,
) -> Result<Result<(), Refusal>, OpError> {
    let Some(supervisor) = shared.service(ActorKind::RunSupervisor, "") else {
        return Ok(step_in_store(shared, context, run, event).await?);
    };
    let (run, context) = (run.clone(), context.clone());
    let forward = |reply| Message::Forward {
        run,
        context,
        request: RunRequest::Event(Box::new(event), reply),
    };
    ask(&supervisor, forward)
        .await
        .ok_or_else(|| OpError::transient("the run's actors are restarting"))
}

/// Starts the run, and returns a receiver for its outcome. If the supervisor dies first, the
/// receiver fails, and the caller must call this again.
pub(crate) fn start_run(
    shared: &Shared,
    context: &Arc<TriggerContext>,
    run: &RunId,
) -> oneshot::Receiver<PipelineOutcome> {
    let (reply, outcome) = oneshot::channel();
    if let Some(supervisor) = shared.service(ActorKind::RunSupervisor, "") {
        tell(
            &supervisor,
            Message::StartRun {
                run: run.clone(),
                context: context.clone(),
                outcome: reply.into(),
            },
        );
    }
    outcome
}

pub(crate) async fn reload(shared: &Shared) {
    // A supervisor that is restarting starts each run with the new settings anyway.
    if let Some(supervisor) = shared.service(ActorKind::RunSupervisor, "") {
        ask(&supervisor, Message::Reload).await;
    }
}

/// Applies an event directly in the store. The run must have no coordinator.
async fn step_in_store(
    shared: &Shared,
    context: &TriggerContext,
    run: &RunId,
    event: Event,
) -> Result<Result<(), Refusal>, StoreError> {
    let run = shared.store.stored_run(run).await?;
    match pipeline::step(run.clone(), event, &context.trigger, Utc::now()) {
        Ok(next) => {
            let next = next.redacted(&context.secrets);
            save_step(shared, context, &run, &next).await.map(Ok)
        }
        Err(refusal) => Ok(Err(refusal)),
    }
}

struct Child {
    context: Arc<TriggerContext>,
    state: ChildState,
    outcome: Option<RpcReplyPort<PipelineOutcome>>,
    restarts: u32,
    slot_request: u32,
    /// Set from the coordinator's passivation until the next one starts.
    passive: Option<PassiveRun>,
}

enum ChildState {
    Alive {
        actor: ActorRef<pipeline_coordinator::Message>,
        requests: u64,
    },
    /// The coordinator waits in the start queue, or for its restart after a crash.
    Starting {
        buffered: Vec<RunRequest>,
        _timer: Option<OwnedTask>,
    },
    Passive {
        _watch: OwnedTask,
    },
}

impl ChildState {
    fn starting(buffered: Vec<RunRequest>, timer: Option<OwnedTask>) -> Self {
        Self::Starting {
            buffered,
            _timer: timer,
        }
    }
}

pub(crate) struct State {
    shared: Arc<Shared>,
    status: StatusHandle,
    children: HashMap<RunId, Child>,
    /// Coordinators start one per message, so that those which passivate stop before the rest start.
    start_queue: VecDeque<RunId>,
    slots: Slots,
}

impl Actor for RunSupervisor {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<Shared>, StatusHandle);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (shared, status): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            shared,
            status,
            children: HashMap::new(),
            start_queue: VecDeque::new(),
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
            Message::Forward {
                run,
                context,
                request,
            } => state.forward(&myself, &run, context, request),
            Message::StartRun {
                run,
                context,
                outcome,
            } => {
                state.forward(&myself, &run, context, RunRequest::ReportOutcome);
                if let Some(child) = state.children.get_mut(&run) {
                    child.outcome = Some(outcome);
                }
            }
            Message::FromCoordinator(run, ToParent::Ended(outcome)) => {
                state.send_outcome(&run, outcome)
            }
            Message::FromCoordinator(run, ToParent::Idle { requests }) => {
                if state.stop_if_idle(&run, requests) {
                    state.children.remove(&run);
                }
            }
            Message::FromCoordinator(
                run,
                ToParent::Passivate {
                    requests,
                    passive,
                    watcher,
                },
            ) => {
                if state.stop_if_idle(&run, requests) {
                    state.passivate(&myself, run, passive, watcher);
                }
            }
            Message::FromCoordinator(run, ToParent::RequestSlot { request }) => {
                if let Some(child) = state.children.get_mut(&run) {
                    child.slot_request = request;
                    state.slots.request(run, &child.context.trigger);
                }
            }
            Message::FromCoordinator(run, ToParent::ReleaseSlot) => {
                state.slots.release(&run);
                state.wake_poller(&run);
            }
            Message::Reload(reply) => {
                state.reload(&myself);
                if reply.send(()).is_err() {
                    tracing::debug!("the sender of a reload no longer waits");
                }
            }
            Message::Restart { run, recorded } => {
                recorded??;
                state.enqueue_start(&myself, run);
            }
            Message::ReadDue(run) => state.start_for_read(&myself, run),
            Message::StartNext => state.start_next(&myself).await?,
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
            state.schedule_restart(&myself, &actor, error.to_string());
            state.grant_slots();
        }
        Ok(())
    }
}

impl State {
    /// The run of a removed trigger stops until the trigger returns, as after a restart.
    fn reload(&mut self, myself: &ActorRef<Message>) {
        for (run, mut child) in std::mem::take(&mut self.children) {
            let Some(context) = self.shared.context(&child.context.trigger.id) else {
                if let ChildState::Alive { actor, .. } = &child.state {
                    actor.kill();
                }
                self.slots.release(&run);
                continue;
            };
            child.context = context.clone();
            self.children.insert(run.clone(), child);
            self.forward(myself, &run, context.clone(), RunRequest::Reload(context));
        }
    }

    fn forward(
        &mut self,
        myself: &ActorRef<Message>,
        run: &RunId,
        context: Arc<TriggerContext>,
        request: RunRequest,
    ) {
        match self.children.get_mut(run).map(|child| &mut child.state) {
            Some(ChildState::Alive { actor, requests }) => {
                *requests += 1;
                tell(actor, pipeline_coordinator::Message::RunRequest(request));
            }
            Some(ChildState::Starting { buffered, .. }) => buffered.push(request),
            Some(passive @ ChildState::Passive { .. }) => {
                *passive = ChildState::starting(vec![request], None);
                self.enqueue_start(myself, run.clone());
            }
            None => {
                let child = Child {
                    // The sender may be a poller that a reload is about to replace.
                    context: self.shared.context(&context.trigger.id).unwrap_or(context),
                    state: ChildState::starting(vec![request], None),
                    outcome: None,
                    restarts: 0,
                    slot_request: 0,
                    passive: None,
                };
                self.children.insert(run.clone(), child);
                self.enqueue_start(myself, run.clone());
            }
        }
    }

    fn passivate(
        &mut self,
        myself: &ActorRef<Message>,
        run: RunId,
        passive: PassiveRun,
        mut watcher: Box<PullWatcher>,
    ) {
        let Some(child) = self.children.get_mut(&run) else {
            return;
        };
        let watch = async move { watcher.wait_until_due().await };
        let _watch = OwnedTask::start(myself, watch, |watched| {
            // If it panics again in the coordinator, that fails only this run.
            if let Err(panic) = watched {
                tracing::error!(%run, %panic, "the watch on a pull request failed");
            }
            Message::ReadDue(run)
        });
        (child.state, child.passive) = (ChildState::Passive { _watch }, Some(passive));
    }

    fn start_for_read(&mut self, myself: &ActorRef<Message>, run: RunId) {
        if let Some(Child {
            state: state @ ChildState::Passive { .. },
            passive: Some(passive),
            ..
        }) = self.children.get_mut(&run)
        {
            passive.is_read_due = true;
            *state = ChildState::starting(Vec::new(), None);
            self.enqueue_start(myself, run);
        }
    }

    fn enqueue_start(&mut self, myself: &ActorRef<Message>, run: RunId) {
        if self.start_queue.is_empty() {
            tell(myself, Message::StartNext);
        }
        self.start_queue.push_back(run);
    }

    async fn start_next(&mut self, myself: &ActorRef<Message>) -> Result<(), ActorProcessingErr> {
        if let Some(run) = self.start_queue.pop_front() {
            self.start(myself, &run).await?;
        }
        if !self.start_queue.is_empty() {
            tell(myself, Message::StartNext);
        }
        Ok(())
    }

    async fn start(
        &mut self,
        myself: &ActorRef<Message>,
        run: &RunId,
    ) -> Result<(), ActorProcessingErr> {
        let Some(child) = self.children.get_mut(run) else {
            return Ok(());
        };
        let ChildState::Starting { buffered, .. } = &mut child.state else {
            return Ok(());
        };
        let status = match &child.passive {
            Some(passive) => passive.status.clone(),
            None => self.shared.statuses.register(
                ActorKind::PipelineCoordinator,
                run.as_str(),
                Some(&self.status.id()),
                child.restarts,
            ),
        };
        let (parent, id) = (myself.clone(), run.clone());
        let arguments = pipeline_coordinator::Arguments {
            shared: self.shared.clone(),
            context: child.context.clone(),
            run: self.shared.store.stored_run(run).await?,
            parent: Box::new(move |message| {
                tell(&parent, Message::FromCoordinator(id.clone(), message))
            }),
            status,
            passive: child.passive.take(),
        };
        let (actor, _) =
            Actor::spawn_linked(None, PipelineCoordinator, arguments, myself.get_cell()).await?;
        let requests = buffered.len() as u64;
        for request in buffered.drain(..) {
            tell(&actor, pipeline_coordinator::Message::RunRequest(request));
        }
        child.state = ChildState::Alive { actor, requests };
        Ok(())
    }

    /// The crash is counted in the store, so that the count survives a restart of the daemon.
    fn schedule_restart(&mut self, myself: &ActorRef<Message>, failed: &ActorCell, reason: String) {
        let has_failed = |child: &Child| matches!(&child.state, ChildState::Alive { actor, .. } if actor.get_id() == failed.get_id());
        let Some((run, child)) = self
            .children
            .iter_mut()
            .find(|(_, child)| has_failed(child))
        else {
            return;
        };
        tracing::error!(%run, reason, "a coordinator failed");
        self.slots.release(run);
        child.restarts += 1;
        let (shared, context, id) = (self.shared.clone(), child.context.clone(), run.clone());
        let delay = backoff::delay(child.restarts.min(3), None);
        let record_crash = async move {
            tokio::time::sleep(delay).await;
            step_in_store(&shared, &context, &id, Event::Crashed { reason })
                .await
                .map(drop)
        };
        let run = run.clone();
        let wait = OwnedTask::start(myself, record_crash, |recorded| Message::Restart {
            run,
            recorded,
        });
        child.state = ChildState::starting(vec![RunRequest::ReportOutcome], Some(wait));
    }

    fn send_outcome(&mut self, run: &RunId, outcome: PipelineOutcome) {
        let port = self
            .children
            .get_mut(run)
            .and_then(|child| child.outcome.take());
        if port.is_none_or(|port| port.send(outcome).is_err()) {
            self.wake_poller(run);
        }
    }

    /// Stops the coordinator only if it has handled every request forwarded to it. Returns whether
    /// it did.
    fn stop_if_idle(&self, run: &RunId, handled: u64) -> bool {
        match self.children.get(run).map(|child| &child.state) {
            Some(ChildState::Alive { actor, requests }) if *requests == handled => {
                actor.stop(None);
                true
            }
            _ => false,
        }
    }

    fn grant_slots(&mut self) {
        let capacity = self.shared.limits().concurrent_runs.get();
        for run in self.slots.grant(capacity) {
            if let Some(Child {
                state: ChildState::Alive { actor, .. },
                slot_request,
                ..
            }) = self.children.get(&run)
            {
                tell(
                    actor,
                    pipeline_coordinator::Message::SlotGranted {
                        request: *slot_request,
                    },
                );
            }
        }
        self.status.set(
            ActorState::Running,
            format!("{} of {capacity} slots in use", self.slots.in_use()),
        );
    }

    fn wake_poller(&self, run: &RunId) {
        if let Some(child) = self.children.get(run) {
            self.shared.wake_poller(&child.context.trigger.id);
        }
    }
}
