//! One trigger: finds its work, claims it, hands it over, and settles every outcome.

mod folder;
mod forge_queue;
mod items;
mod judge;
mod message;
mod poll;
mod preview;
mod recollection;
mod settle;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot::error::RecvError;

use super::run_supervisor;
use crate::domain::{PipelineOutcome, RunId};
use crate::policy::backoff;
use crate::runtime::{
    ActorKind, ActorState, Chore, Presence, Setback, Site, World, panic_point, tell,
};
use message::{Message, Mood};
use poll::Poll;
use recollection::Recollection;

pub(crate) use poll::rehearse;
pub use preview::{Candidate, Preview};

pub(crate) struct QueuePoller;

pub(crate) struct State {
    world: Arc<World>,
    site: Arc<Site>,
    presence: Presence,
    /// For each run that was handed over: the wait for its outcome, and then its settling.
    runs: HashMap<RunId, Chore>,
    /// Away while a poll has it.
    recollection: Option<Box<Recollection>>,
    /// The poll, or the wait for the next.
    polling: Option<Chore>,
    is_woken: bool,
    failures: u32,
}

impl Actor for QueuePoller {
    type Msg = Message;
    type State = State;
    type Arguments = (Arc<World>, Arc<Site>, Presence);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (world, site, presence): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        tell(&myself, Message::Wake);
        world.set_waker(&site.trigger.id, move || tell(&myself, Message::Wake));
        let recollection = Some(Box::default());
        Ok(State {
            world,
            site,
            presence,
            runs: HashMap::new(),
            recollection,
            polling: None,
            is_woken: false,
            failures: 0,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        panic_point(ActorKind::QueuePoller);
        match message {
            Message::Wake => state.is_woken = true,
            Message::Polled(polled) => {
                let (recollection, result) = polled?;
                state.recollection = Some(recollection);
                state.rest(&myself, result);
            }
            Message::HandOver(runs) => runs
                .into_iter()
                .for_each(|run| state.hand_over(&myself, run)),
            Message::Outcome { run, outcome } => state.settle(&myself, run, outcome?),
            Message::Settled { run, result } => {
                result?;
                state.runs.remove(&run);
                state.is_woken = true;
            }
        }
        state.poll_if_woken(&myself);
        Ok(())
    }
}

impl State {
    fn poll_if_woken(&mut self, myself: &ActorRef<Message>) {
        let Some(recollection) = self.recollection.take_if(|_| self.is_woken) else {
            return;
        };
        self.is_woken = false;
        let handed_over: HashSet<_> = self.runs.keys().cloned().collect();
        let poll = Poll::new(self.world.clone(), self.site.clone(), recollection);
        self.polling = Some(Chore::start(
            myself,
            poll.run(myself.clone(), handed_over),
            Message::Polled,
        ));
    }

    fn rest(&mut self, myself: &ActorRef<Message>, result: Result<Mood, Setback>) {
        let mut pause = self.site.trigger.poll_interval;
        match result {
            Ok((state, detail)) => {
                self.failures = 0;
                if self.presence.show(state, &detail) && state == ActorState::Paused {
                    tracing::warn!(trigger = self.site.trigger.id, "{detail}");
                }
            }
            Err(setback) => {
                self.failures += 1;
                let asked = if let Setback::Passing { retry_after, .. } = setback {
                    retry_after
                } else {
                    None
                };
                pause = backoff::delay(self.failures, asked);
                let detail = format!(
                    "the poll failed: {}",
                    self.site.secrets.redact(&setback.to_string())
                );
                if self.presence.show(ActorState::Waiting, &detail) {
                    tracing::warn!(trigger = self.site.trigger.id, "{detail}");
                }
            }
        }
        self.polling = Some(Chore::after(myself, pause, Message::Wake));
    }

    fn hand_over(&mut self, myself: &ActorRef<Message>, run: RunId) {
        self.runs.entry(run.clone()).or_insert_with(|| {
            let outcome = run_supervisor::adopt(&self.world, &self.site, &run);
            Chore::start(myself, outcome, |outcome| Message::Outcome { run, outcome })
        });
    }

    fn settle(
        &mut self,
        myself: &ActorRef<Message>,
        run: RunId,
        outcome: Result<PipelineOutcome, RecvError>,
    ) {
        let id = run.clone();
        let done = |result| Message::Settled { run: id, result };
        let chore = match outcome {
            Ok(outcome) => Chore::start(
                myself,
                settle::settle(self.world.clone(), self.site.clone(), run.clone(), outcome),
                done,
            ),
            // The run supervisor died. Once it is back, a poll hands the run over again.
            Err(_) => Chore::start(myself, tokio::time::sleep(backoff::delay(1, None)), done),
        };
        self.runs.insert(run, chore);
    }
}
