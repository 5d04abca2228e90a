//! Performs one pending effect, and retries it after transient errors.

mod checks;
mod cluster;
mod commit;
mod early_classifier;
mod failure;
mod grooming;
mod inspect;
mod knowledge;
mod logs;
mod merge_order;
mod post_merge;
mod pull_request;
mod rebuild;
mod review;
mod services;
mod session;
mod update;
mod worktree;
mod worktree_watch;

use std::sync::Arc;

use futures::future::BoxFuture;
use ractor::ActorRef;
use tokio::sync::Mutex;
use tokio::sync::watch::Receiver;
use tracing::Instrument;

use super::Message;
use crate::delivery::{self, Operation};
use crate::domain::run::{Effect, Pending, Run, Write};
use crate::domain::{RunId, UserMessage};
use crate::policy::messages;
use crate::policy::pipeline::{EffectResult, Event};
use crate::runtime::services::RunningServices;
use crate::runtime::{
    ActorState, OpError, Shared, StatusHandle, TriggerContext, retry_transient, tell,
};

pub(crate) use cluster::{Site, WorkerSite};

pub(crate) struct EffectRunner {
    pub shared: Arc<Shared>,
    pub context: Arc<TriggerContext>,
    /// The run as it stood when the effect started.
    pub run: Arc<Run>,
    pub pending: Pending,
    pub coordinator: ActorRef<Message>,
    pub status: StatusHandle,
    pub user_messages: Receiver<Vec<UserMessage>>,
    /// The run as it stands now.
    pub current_run: Receiver<Arc<Run>>,
    /// The services that this effect has started, with the id of their worktree.
    pub services: Mutex<Option<(RunId, RunningServices)>>,
    pub site: Arc<Site>,
    /// The coordinator was started to read the pull request, so a poll does that first.
    pub is_read_due: bool,
}

impl EffectRunner {
    pub async fn execute(self) -> EffectResult {
        // As a child of the effect whose result started it, a run's spans would nest without end.
        let span = tracing::info_span!(parent: None, "effect", run = %self.run.id);
        let result = retry_transient(
            |failures| self.attempt_then_stop_services(failures),
            |reason| self.report_retry(reason),
        )
        .instrument(span)
        .await;
        result.unwrap_or_else(|reason| EffectResult::Failed {
            reason: self.context.secrets.redact(&reason),
        })
    }

    async fn attempt(&self, failures: u32) -> Result<EffectResult, OpError> {
        // In a cluster, a missing or released worktree has been restored from the checkpoints.
        if self.shared.cluster.is_none()
            && !Box::pin(self.rebuild_if_released()).await?
            && self.pending.effect.needs_worktree()
            && !self.context.repo.has_worktree(&self.run.id).await
        {
            return Ok(EffectResult::WorktreeLost);
        }
        self.perform(failures).await
    }

    /// Each arm is boxed by itself, so that a run which waits holds no room for a larger effect.
    fn perform(&self, failures: u32) -> BoxFuture<'_, Result<EffectResult, OpError>> {
        match &self.pending.effect {
            Effect::Prepare => Box::pin(self.prepare()),
            Effect::Session(assignment) => Box::pin(self.run_session(assignment, failures)),
            Effect::Commit { message } => Box::pin(self.commit(message)),
            Effect::Squash { message } => Box::pin(self.squash(message)),
            Effect::Revert { message } => Box::pin(self.revert(message)),
            Effect::Inspect => Box::pin(self.inspect()),
            Effect::RunChecks => Box::pin(self.run_checks()),
            Effect::RunChecksOnBase(failure) => Box::pin(self.run_checks_on_base(failure)),
            Effect::RunProof {
                proof,
                follows_checks,
            } => Box::pin(async move {
                self.run_proof(&self.run.branch()?.head, proof, *follows_checks)
                    .await
            }),
            Effect::RunProofOnBase {
                proof,
                follows_checks,
                ..
            } => Box::pin(self.run_proof_on_base(proof, *follows_checks)),
            Effect::RunOldTests => Box::pin(self.run_old_tests()),
            Effect::ProbeTests { files } => Box::pin(self.probe_tests(files)),
            Effect::WaitForBase(_) => Box::pin(self.wait_for_base()),
            Effect::WaitForTurn => Box::pin(self.wait_for_turn()),
            Effect::WaitForResume => Box::pin(self.wait_for_resume()),
            Effect::WaitForTriage => Box::pin(std::future::pending()),
            Effect::WatchPull => Box::pin(self.watch_pull()),
            Effect::Rebase { message } => Box::pin(self.rebase(message)),
            Effect::MergeIn(incoming) => Box::pin(self.merge_in(*incoming)),
            Effect::ResetToRemote => Box::pin(self.reset_to_remote()),
            Effect::PollPull { at_once } => Box::pin(self.poll_pull(*at_once)),
            Effect::ReadLogs { failed } => Box::pin(self.read_logs(failed)),
            Effect::PollMergeCommit => Box::pin(self.poll_merge_commit()),
            Effect::StartRevert {
                commit,
                failed,
                is_confirmed,
            } => Box::pin(self.start_revert(commit, failed, *is_confirmed)),
            Effect::ReadBacklog => Box::pin(self.read_backlog()),
            Effect::ApplyProposals => Box::pin(self.apply_proposals()),
            Effect::AttachPitch => Box::pin(self.attach_pitch()),
            Effect::Cleanup { may_have_merged } => {
                Box::pin(self.cleanup(*may_have_merged, failures))
            }
            Effect::Deliver(write) => Box::pin(self.deliver_write(write)),
        }
    }

    async fn deliver_write(&self, write: &Write) -> Result<EffectResult, OpError> {
        let is_merge = matches!(write, Write::Merge { .. } | Write::MergeDirect { .. });
        if is_merge && let Some(delay) = self.merge_delay().await? {
            return Ok(delay);
        }
        self.deliver(Operation::Write(self.pending.id, write.clone()))
            .await
    }

    async fn deliver(&self, operation: Operation) -> Result<EffectResult, OpError> {
        delivery::deliver(
            &self.shared,
            &self.context,
            &self.run,
            &self.current_run,
            operation,
        )
        .await
    }

    pub fn send_event(&self, event: Event) {
        tell(&self.coordinator, Message::Event(event));
    }

    pub fn report_retry(&self, reason: &str) {
        let reason = self.context.secrets.redact(reason);
        if self.status.set(
            ActorState::Waiting,
            format!(
                "{}: trying again after: {reason}",
                messages::run_name(&self.run)
            ),
        ) {
            tracing::warn!(reason, "will try again");
        }
    }
}
