use tokio::sync::oneshot::error::RecvError;

use super::recollection::Recollection;
use crate::domain::{PipelineOutcome, RunId};
use crate::runtime::{ActorState, Panicked, Setback};

pub(crate) enum Message {
    /// The timer, a webhook, a command and a freed slot all send this. The poll rereads the facts.
    Wake,
    Polled(Result<(Box<Recollection>, Result<Mood, Setback>), Panicked>),
    HandOver(Vec<RunId>),
    Outcome {
        run: RunId,
        outcome: Result<Result<PipelineOutcome, RecvError>, Panicked>,
    },
    Settled {
        run: RunId,
        result: Result<(), Panicked>,
    },
}

pub(super) type Mood = (ActorState, String);
