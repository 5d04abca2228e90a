//! The actor that drives one run: it calls `step`, stores the result, then performs the effects.
//!
//! After every event it starts and aborts tasks to match the run's pending effects. Recovery after
//! a restart is the same code, with no task running yet.

mod effects;
mod passivation;
mod pull_watcher;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use tokio::sync::watch::Sender;

use crate::domain::run::{Effect, EffectId, Pending, Run, Stage};
use crate::domain::{PipelineOutcome, UserMessage};
use crate::policy::messages;
use crate::policy::pipeline::{self, EffectResult, Event, Refusal};
use crate::policy::session::settings;
use crate::ports::StoreError;
use crate::runtime::{
    ActorKind, ActorState, OwnedTask, Panicked, Shared, StatusHandle, TriggerContext, panic_point,
    save_step, tell,
};
use crate::telemetry::EffectSpan;
pub(crate) use effects::{EffectRunner, Site, WorkerSite};
pub(crate) use passivation::PassiveRun;
use passivation::{Passivation, ReleaseTimer};
pub(crate) use pull_watcher::PullWatcher;

pub(crate) struct PipelineCoordinator;

pub(crate) enum Message {
    RunRequest(RunRequest),
    SlotGranted {
        request: u32,
    },
    EffectFinished {
        id: EffectId,
        result: Result<EffectResult, Panicked>,
    },
    /// An event from a running effect, or from the wake-up timer.
    Event(Event),
    /// A poll has found no need to read the pull request.
    PullUnchanged,
}

/// A request from outside the run, which the supervisor forwards.
pub(crate) enum RunRequest {
    Event(Box<Event>, RpcReplyPort<Result<(), Refusal>>),
    ReportOutcome,
    Reload(Arc<TriggerContext>),
}

/// A message from a coordinator to its parent.
pub(crate) enum ToParent {
    Ended(PipelineOutcome),
    /// The coordinator has nothing left to do, and has handled this many `RunRequest`s.
    Idle {
        requests: u64,
    },
    /// Like `Idle`, until the run's pull request must be read.
    Passivate {
        requests: u64,
        passive: PassiveRun,
        watcher: Box<PullWatcher>,
    },
    /// `request` numbers the slot requests, so that a stale grant can be ignored.
    RequestSlot {
        request: u32,
    },
    ReleaseSlot,
}

/// Sends to the parent. A closure avoids a dependency on the parent's message type.
pub(crate) type ParentSender = Box<dyn Fn(ToParent) + Send + Sync>;

pub(crate) struct Arguments {
    pub shared: Arc<Shared>,
    pub context: Arc<TriggerContext>,
    pub run: Run,
    pub parent: ParentSender,
    pub status: StatusHandle,
    pub passive: Option<PassiveRun>,
}

pub(crate) struct State {
    shared: Arc<Shared>,
    context: Arc<TriggerContext>,
    run: Arc<Run>,
    parent: ParentSender,
    status: StatusHandle,
    running: HashMap<EffectId, OwnedTask>,
    user_messages: Sender<Vec<UserMessage>>,
    current_run: Sender<Arc<Run>>,
    slot: Slot,
    slot_requests: u32,
    wake_timer: Option<OwnedTask>,
    release_timer: Option<ReleaseTimer>,
    requests: u64,
    passivation: Passivation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Slot {
    None,
    Requested,
    Held,
}

impl Actor for PipelineCoordinator {
    type Msg = Message;
    type State = State;
    type Arguments = Arguments;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        arguments: Arguments,
    ) -> Result<State, ActorProcessingErr> {
        let Arguments {
            shared,
            context,
            run,
            parent,
            status,
            passive,
        } = arguments;
        // The operator may have restarted the daemon with a new key or a higher cap.
        tell(&myself, Message::Event(Event::Woken));
        let run = Arc::new(run);
        let passivation = match &passive {
            Some(passive) if passive.is_read_due => Passivation::ReadDue,
            _ => Passivation::Allowed,
        };
        Ok(State {
            shared,
            context,
            user_messages: Sender::new(run.task.user_messages.clone()),
            current_run: Sender::new(run.clone()),
            run,
            parent,
            status,
            running: HashMap::new(),
            slot: Slot::None,
            slot_requests: 0,
            wake_timer: None,
            release_timer: passive.and_then(|it| it.release_timer),
            requests: 0,
            passivation,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        if state.run.outcome().is_none() {
            panic_point(ActorKind::PipelineCoordinator);
        }
        // Unboxed, the handler's large future would stay allocated while the run waits.
        Box::pin(state.handle_message(&myself, message)).await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        _: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        // The session's effect is still pending, and starts it again unless this ends the run.
        if let SupervisionEvent::ActorFailed(_, error) = event {
            tell(
                &myself,
                Message::Event(Event::Crashed {
                    reason: error.to_string(),
                }),
            );
        }
        Ok(())
    }
}

impl State {
    async fn handle_message(
        &mut self,
        myself: &ActorRef<Message>,
        message: Message,
    ) -> Result<(), ActorProcessingErr> {
        if self.passivation == Passivation::Requested {
            // The parent stops this actor unless a request is on its way, so nothing else may
            // change the run.
            if !matches!(message, Message::RunRequest(_)) {
                return Ok(());
            }
            self.passivation = Passivation::Allowed;
        }
        match message {
            Message::RunRequest(request) => self.handle_request(request).await?,
            Message::SlotGranted { request } => {
                if self.slot == Slot::Requested && request == self.slot_requests {
                    self.slot = Slot::Held;
                    self.apply(Event::Admitted).await?;
                }
            }
            Message::EffectFinished { id, result } => {
                self.running.remove(&id);
                self.apply(Event::EffectFinished {
                    id,
                    result: result?,
                })
                .await?;
            }
            Message::Event(event) => self.apply(event).await?,
            Message::PullUnchanged => self.passivation = Passivation::Allowed,
        }
        self.reconcile_release_timer();
        if self.try_passivate() {
            return Ok(());
        }
        Ok(self.reconcile_effects(myself).await?)
    }

    async fn handle_request(&mut self, request: RunRequest) -> Result<(), StoreError> {
        self.requests += 1;
        match request {
            RunRequest::Event(event, reply) => {
                if reply.send(self.step_and_save(*event).await?).is_err() {
                    tracing::debug!(run = %self.run.id, "an event's sender no longer waits for the reply");
                }
            }
            RunRequest::ReportOutcome => self.report_outcome(),
            RunRequest::Reload(context) => self.reload(context).await?,
        }
        Ok(())
    }

    /// Starts the running effects again with the new settings, as a restart would. A session whose
    /// settings are the same goes on, since stopping it would waste its model call.
    async fn reload(&mut self, context: Arc<TriggerContext>) -> Result<(), StoreError> {
        let old = std::mem::replace(&mut self.context, context);
        self.release_timer = None;
        for pending in self.run.pending() {
            let is_unaffected = matches!(&pending.effect, Effect::Session(assignment)
                if !settings::differ(&old.trigger, &self.context.trigger, assignment.phase));
            // A remote effect goes on while its task starts again, unless its request changes.
            if !is_unaffected || self.shared.has_workers() {
                self.running.remove(&pending.id);
            }
        }
        self.apply(Event::Woken).await
    }

    /// Applies one of the run's own events, which are never refused.
    async fn apply(&mut self, event: Event) -> Result<(), StoreError> {
        if let Err(refusal) = self.step_and_save(event).await? {
            tracing::warn!(run = %self.run.id, %refusal, "an event was refused");
        }
        Ok(())
    }

    async fn step_and_save(&mut self, event: Event) -> Result<Result<(), Refusal>, StoreError> {
        let next = match pipeline::step(
            Run::clone(&self.run),
            event,
            &self.context.trigger,
            Utc::now(),
        ) {
            Ok(next) if next.run == *self.run => return Ok(Ok(())),
            Ok(next) => next.redacted(&self.context.secrets),
            Err(refusal) => return Ok(Err(refusal)),
        };
        save_step(&self.shared, &self.context, &self.run, &next).await?;
        for line in &next.journal {
            tracing::info!(run = %self.run.id, issue = self.run.task.key().map(crate::telemetry::issue_field), "{line}");
        }
        self.notify_merge_order(&next.run);
        self.passivation = Passivation::NotYet;
        let had_ended = self.run.outcome().is_some();
        self.run = Arc::new(next.run);
        if self.user_messages.borrow().len() != self.run.task.user_messages.len() {
            self.user_messages
                .send_replace(self.run.task.user_messages.clone());
        }
        self.current_run.send_replace(self.run.clone());
        if !had_ended {
            self.report_outcome();
        }
        self.update_status();
        Ok(Ok(()))
    }

    fn notify_merge_order(&self, next: &Run) {
        let (before, after) = (self.run.summary(), next.summary());
        if before.merge_requested_at > after.merge_requested_at || before.outcome != after.outcome {
            self.shared.merge_order_changed.notify_waiters();
        }
    }

    fn report_outcome(&self) {
        if let Some(outcome) = self.run.outcome() {
            (self.parent)(ToParent::Ended(outcome.clone()));
        }
    }

    async fn reconcile_effects(&mut self, myself: &ActorRef<Message>) -> Result<(), StoreError> {
        loop {
            let run = self.run.clone();
            self.running
                .retain(|id, _| run.pending().any(|pending| pending.id == *id));
            self.reconcile_slot();
            let Some(pending) = run.pending().find(|pending| self.may_start(pending)) else {
                break;
            };
            self.start(myself, pending.clone()).await?;
        }
        let until = self.run.parked().and_then(|parked| parked.until());
        self.wake_timer = until.map(|until| {
            let delay = (until - Utc::now()).to_std().unwrap_or_default();
            OwnedTask::after(myself, delay, Message::Event(Event::Woken))
        });
        if self.run.outcome().is_some() && self.running.is_empty() {
            (self.parent)(ToParent::Idle {
                requests: self.requests,
            });
        }
        Ok(())
    }

    fn reconcile_release_timer(&mut self) {
        if self.release_timer.as_ref().map(|(since, _)| *since) == self.run.waiting_since {
            return;
        }
        self.release_timer = self.run.waiting_since.map(|since| {
            let timer = self
                .shared
                .schedule_release(&self.context, &self.run.id, since);
            (since, Arc::new(timer))
        });
    }

    fn reconcile_slot(&mut self) {
        match (self.run.needs_slot(), self.slot) {
            (true, Slot::None) => {
                (self.slot, self.slot_requests) = (Slot::Requested, self.slot_requests + 1);
                (self.parent)(ToParent::RequestSlot {
                    request: self.slot_requests,
                });
                self.update_status();
            }
            (false, Slot::Requested | Slot::Held) => {
                self.slot = Slot::None;
                (self.parent)(ToParent::ReleaseSlot);
            }
            (true, Slot::Requested | Slot::Held) | (false, Slot::None) => {}
        }
    }

    fn may_start(&self, pending: &Pending) -> bool {
        let is_main = self
            .run
            .main_effect()
            .is_some_and(|main| main.id == pending.id);
        let lacks_slot = is_main && self.slot == Slot::Requested;
        !self.running.contains_key(&pending.id) && pending.parked.is_none() && !lacks_slot
    }

    /// Records the attempt before running the effect, so that an effect that crashes the daemon is
    /// not retried forever.
    async fn start(
        &mut self,
        myself: &ActorRef<Message>,
        pending: Pending,
    ) -> Result<(), StoreError> {
        let id = pending.id;
        if !pending.effect.is_wait() {
            let recorded = self.shared.store.entry_count(&self.run.id).await?;
            self.apply(Event::Starting { id, recorded }).await?;
        }
        if self.run.pending().any(|pending| pending.id == id) {
            let span = EffectSpan::start(&self.run.id, &pending.effect);
            let is_read_due = self.take_due_read(&pending.effect);
            let runner = EffectRunner {
                shared: self.shared.clone(),
                context: self.context.clone(),
                run: self.run.clone(),
                pending,
                coordinator: myself.clone(),
                status: self.status.clone(),
                user_messages: self.user_messages.subscribe(),
                current_run: self.current_run.subscribe(),
                services: Default::default(),
                site: Arc::default(),
                is_read_due,
            };
            let task = OwnedTask::start(myself, runner.execute(), move |result| {
                span.finish(result.as_ref().ok());
                Message::EffectFinished { id, result }
            });
            self.running.insert(id, task);
            self.update_status();
        }
        Ok(())
    }

    fn update_status(&self) {
        let name = messages::run_name(&self.run);
        let (state, detail) = match (self.run.shown_wait(), &self.run.stage) {
            (Some(wait), _) => (ActorState::Waiting, format!("{name}: {}", wait.detail)),
            (_, Stage::Ended { outcome, .. }) => (ActorState::Running, format!("{name} {outcome}")),
            _ if self.slot == Slot::Requested => {
                (ActorState::Waiting, format!("{name}: waiting for a slot"))
            }
            _ => (ActorState::Running, format!("{name} {}", self.run.activity)),
        };
        self.status.set(state, detail);
    }
}
