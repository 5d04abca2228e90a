//! The actor that makes one repository's writes, one at a time and in order. It tries each once,
//! and the caller retries, so a write that keeps failing blocks no other.

mod draft_review;
mod escalation;
mod issue;
mod merge;
mod pull_request;
mod status;
mod tracker;

use std::collections::VecDeque;
use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio::sync::watch::Receiver;

use crate::domain::run::{EffectId, Run, Write};
use crate::domain::{CommitId, IssueKey};
use crate::policy::messages;
use crate::policy::pipeline::EffectResult;
use crate::policy::tracker_write::TrackerWrite;
use crate::runtime::{
    ActorKind, ActorState, OpError, OwnedTask, Panicked, Shared, StatusHandle, StoreHandle,
    TriggerContext, ask, panic_point, with_failpoints,
};

pub(crate) struct DeliveryActor;

pub(crate) enum Message {
    Deliver(QueuedWrite),
    Delivered(Result<(), Panicked>),
}

type Reply<T> = RpcReplyPort<Result<T, OpError>>;

/// A queued write, with the reply port for its result.
pub(crate) enum QueuedWrite {
    Run(DeliveryRequest, Reply<EffectResult>),
    Tracker(Arc<TriggerContext>, TrackerWrite, Reply<IssueKey>),
    DeleteBranch(Arc<TriggerContext>, String, CommitId, Reply<()>),
}

/// An operation that a run requests from the delivery actor.
pub(crate) enum Operation {
    /// The write of an `Effect::Deliver`. The id goes into the markers that make it idempotent.
    Write(EffectId, Write),
    /// The remote half of `Effect::Cleanup`. It is queued after the run's other writes.
    Finalize {
        may_have_merged: bool,
        failures: u32,
    },
}

pub(crate) struct DeliveryRequest {
    context: Arc<TriggerContext>,
    run: Arc<Run>,
    /// The run as it stands now. A merge may have been held since it was requested.
    current_run: Receiver<Arc<Run>>,
    operation: Operation,
}

pub(crate) async fn deliver(
    shared: &Shared,
    context: &Arc<TriggerContext>,
    run: &Arc<Run>,
    current_run: &Receiver<Arc<Run>>,
    operation: Operation,
) -> Result<EffectResult, OpError> {
    let request = DeliveryRequest {
        context: context.clone(),
        run: run.clone(),
        current_run: current_run.clone(),
        operation,
    };
    enqueue(shared, context, |reply| QueuedWrite::Run(request, reply)).await
}

/// Returns the key of the issue that was changed or created.
pub(crate) async fn write_to_tracker(
    shared: &Shared,
    context: &Arc<TriggerContext>,
    write: TrackerWrite,
) -> Result<IssueKey, OpError> {
    let queued = |reply| QueuedWrite::Tracker(context.clone(), write, reply);
    enqueue(shared, context, queued).await
}

/// Deletes a merged branch that its run could not delete, if the branch is still at `head`.
pub(crate) async fn delete_expired_branch(
    shared: &Shared,
    context: &Arc<TriggerContext>,
    branch: &str,
    head: &CommitId,
) -> Result<(), OpError> {
    let queued =
        |reply| QueuedWrite::DeleteBranch(context.clone(), branch.to_owned(), head.clone(), reply);
    enqueue(shared, context, queued).await
}

async fn enqueue<T: Send + 'static>(
    shared: &Shared,
    context: &TriggerContext,
    write: impl FnOnce(Reply<T>) -> QueuedWrite + Send,
) -> Result<T, OpError> {
    let restarting = || OpError::transient("the delivery actor is restarting");
    let actor: ActorRef<Message> = shared
        .service(ActorKind::DeliveryActor, context.repo.key())
        .ok_or_else(restarting)?;
    ask(&actor, |reply| Message::Deliver(write(reply)))
        .await
        .ok_or_else(restarting)?
}

pub(crate) struct State {
    store: StoreHandle,
    status: StatusHandle,
    queue: VecDeque<QueuedWrite>,
    current: Option<OwnedTask>,
}

impl Actor for DeliveryActor {
    type Msg = Message;
    type State = State;
    type Arguments = (StoreHandle, StatusHandle);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (store, status): Self::Arguments,
    ) -> Result<State, ActorProcessingErr> {
        Ok(State {
            store,
            status,
            queue: VecDeque::new(),
            current: None,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        panic_point(ActorKind::DeliveryActor);
        match message {
            Message::Deliver(write) => state.queue.push_back(write),
            Message::Delivered(result) => {
                result?;
                state.current = None;
            }
        }
        if state.current.is_none() {
            state.start_next(&myself);
        }
        Ok(())
    }
}

impl State {
    fn start_next(&mut self, myself: &ActorRef<Message>) {
        // Drop the writes of runs that were cancelled while they were queued.
        self.queue.retain(|write| !write.is_abandoned());
        let Some(write) = self.queue.pop_front() else {
            self.status.set(ActorState::Running, "idle");
            return;
        };
        let detail = match &write {
            QueuedWrite::Run(DeliveryRequest { run, .. }, _) => {
                format!("{} {}", messages::run_name(run), run.activity)
            }
            QueuedWrite::Tracker(..) => "updating an issue".to_owned(),
            QueuedWrite::DeleteBranch(_, branch, ..) => format!("deleting {branch}"),
        };
        self.status.set(ActorState::Running, detail);
        let task = write.execute(self.store.clone());
        self.current = Some(OwnedTask::start(myself, task, Message::Delivered));
    }
}

impl QueuedWrite {
    fn is_abandoned(&self) -> bool {
        match self {
            Self::Run(_, reply) => reply.is_closed(),
            Self::Tracker(.., reply) => reply.is_closed(),
            Self::DeleteBranch(.., reply) => reply.is_closed(),
        }
    }

    async fn execute(self, store: StoreHandle) {
        let is_received = match self {
            Self::Run(request, reply) => reply.send(request.perform(store).await).is_ok(),
            Self::Tracker(context, write, reply) => reply
                .send(tracker::apply(&context, &store, write).await)
                .is_ok(),
            Self::DeleteBranch(context, branch, head, reply) => {
                let deletion = context.repo.delete_branch(&branch, &head);
                let result = with_failpoints("git.delete", deletion).await;
                reply.send(result.map_err(OpError::from)).is_ok()
            }
        };
        if !is_received {
            tracing::debug!("the sender of a write no longer waits for its result");
        }
    }
}

impl DeliveryRequest {
    async fn perform(self, store: StoreHandle) -> Result<EffectResult, OpError> {
        let (id, write) = match &self.operation {
            Operation::Write(id, write) => (*id, write),
            Operation::Finalize {
                may_have_merged,
                failures,
            } => {
                return self.finalize(*may_have_merged, *failures, &store).await;
            }
        };
        match write {
            Write::Push { commit } => self.push(commit).await,
            Write::OpenPull => self.open_pull(&store).await,
            Write::AssignPull => self.assign_pull().await,
            Write::AmendPull => self.amend_pull(&store).await,
            Write::DescribePull => self.describe_pull(&store).await,
            Write::MarkReady => self.mark_ready().await,
            Write::PostReview => self.post_review(id).await,
            Write::DraftReview => self.draft_review().await,
            Write::RerunJobs { failed } => self.rerun_jobs(&self.run.branch()?.head, failed).await,
            Write::RerunMergeJobs { commit, failed } => self.rerun_jobs(commit, failed).await,
            Write::Merge {
                commit,
                through_queue,
            } => self.merge(commit, *through_queue, &store).await,
            Write::MergeDirect { commit } => self.merge_direct(commit, &store).await,
            Write::Dequeue => self.dequeue().await.map(|()| EffectResult::Done),
            Write::MarkInProgress => self.mark_in_progress(&store).await,
            Write::ShowProgress { text } => self.show_progress(text).await,
            Write::PostComment { thread, text } => {
                self.post_comment(&store, id, *thread, text).await
            }
        }
    }
}
