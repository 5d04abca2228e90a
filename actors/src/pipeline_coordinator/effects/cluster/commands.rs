//! Runs sessions and the operator's commands on a machine whose worktrees may be missing or stale.

use serde_json::json;
use worktrain_config::Phase;
use worktrain_workflows::Workflow;

use crate::domain::SessionEnd;
use crate::domain::run::{Effect, VerificationStep};
use crate::pipeline_coordinator::EffectRunner;
use crate::policy::cluster::effects::{self, Build};
use crate::policy::cluster::protocol::{self, Setup};
use crate::policy::cluster::relocation::WorktreeOrigin;
use crate::policy::messages;
use crate::policy::pipeline::EffectResult;
use crate::ports::{Checkout, ReleaseState, WorktreeMarker};
use crate::runtime::checkpoints::{CheckpointError, Checkpoints, Tracked};
use crate::runtime::services::ServiceData;
use crate::runtime::{Cluster, OpError};

/// A `setup` command or a service that failed.
struct SetupFailure {
    command: String,
    output: String,
    reason: String,
}

impl EffectRunner {
    /// Makes one attempt. The daemon decides on a retry, which may go to another worker.
    pub(crate) async fn attempt_on_worker(
        mut self,
        cluster: &Cluster,
        setup: Option<Setup>,
    ) -> Result<EffectResult, CheckpointError> {
        let checkpoints = self.load_checkpoints(cluster).await?;
        // A proof may name the worktree of the machine on which it was written.
        self.pending.effect = checkpoints.translate_value(&self.pending.effect)?;
        self.create_sessions(&checkpoints).await?;
        let result = match setup {
            Some(setup) => self.prepare_on_worker(checkpoints, &setup).await,
            None if effects::is_background_session(&self.pending.effect) => {
                self.attempt_here(0).await.map_err(CheckpointError::from)
            }
            None => self.run_from_checkpoints(checkpoints, 0).await,
        };
        self.stop_services().await;
        result
    }

    async fn create_sessions(&self, checkpoints: &Checkpoints) -> Result<(), OpError> {
        let store = self.site.fence(self.shared.store.adapter.clone());
        for (id, _) in effects::sessions(&self.run.id, &self.pending) {
            if store.session(&id).await?.is_none() {
                let (input, pinned) = checkpoints.brief(&id).await?;
                let workflow = Workflow::from_pinned(&pinned)
                    .map_err(|error| OpError::Permanent(error.to_string()))?;
                store.create_session(&input, &workflow).await?;
            }
        }
        Ok(())
    }

    async fn prepare_on_worker(
        &self,
        mut checkpoints: Checkpoints,
        setup: &Setup,
    ) -> Result<EffectResult, CheckpointError> {
        // An earlier attempt may have left files, its agent's among them.
        self.context.repo.discard_worktree(&self.run.id).await?;
        checkpoints.import(&setup.checkout, &[]).await?;
        checkpoints.record_arrival().await?;
        if let Some(failure) = self.set_up(&setup.checkout).await? {
            self.report_failed_command(VerificationStep::Setup, &failure.command, &failure.output)
                .await?;
            let reason = failure.reason;
            return Ok(EffectResult::SetupFailed { reason });
        }
        if setup.publishes_cache {
            self.publish_cache(&setup.checkout.names.base).await;
        }
        self.mark_set_up().await?;
        Ok(EffectResult::Done)
    }

    /// Runs a session that has a worktree, or an effect of the checks.
    pub(super) async fn run_from_checkpoints(
        &self,
        mut checkpoints: Checkpoints,
        failures: u32,
    ) -> Result<EffectResult, CheckpointError> {
        let checkout = self.branch_checkout()?;
        let phase = match &self.pending.effect {
            Effect::Session(assignment) => Some(assignment.phase),
            _ => None,
        };
        if phase.is_some() {
            self.discard_outdated_worktree().await?;
            self.rebuild_from_release(&checkpoints).await?;
            checkpoints.forget_missing_worktree().await?;
        }
        let commits = effects::commits(&self.run);
        checkpoints.import(&checkout, &commits).await?;
        checkpoints.record_arrival().await?;
        let Some(phase) = phase else {
            return Ok(self.run_on_checks_worktree(failures).await?);
        };
        self.restore_for_session(&checkpoints, &checkout, phase)
            .await?;
        if phase.writes() {
            return self
                .run_writing_session(checkpoints, checkout, failures)
                .await;
        }
        let result = self.attempt_here(failures).await?;
        if matches!(
            result,
            EffectResult::SessionEnded(SessionEnd::Finished(_)) | EffectResult::ReviewersEnded(_)
        ) {
            // The worktree was reset, and another machine's may have this session's leftovers.
            checkpoints
                .save(&checkout, Tracked::All, Vec::new(), None)
                .await?;
        }
        Ok(result)
    }

    async fn run_writing_session(
        &self,
        checkpoints: Checkpoints,
        checkout: Checkout,
        failures: u32,
    ) -> Result<EffectResult, CheckpointError> {
        *self.site.writer.lock().await = Some((checkpoints, checkout));
        let result = self.attempt_here(failures).await;
        let writer = self.site.writer.lock().await.take();
        let result = result?;
        let Some((mut checkpoints, checkout)) = writer else {
            return Ok(result);
        };
        // Background commands may have written since the last tool call.
        match &result {
            EffectResult::SessionEnded(SessionEnd::Finished(_)) => {
                let left_out = self.context.repo.uncommittable(&self.run.id).await?;
                checkpoints
                    .save(&checkout, Tracked::AsBefore, Vec::new(), Some(left_out))
                    .await?;
            }
            EffectResult::WorktreeLost => {}
            // An error here must not hide why the session stopped.
            _ => {
                if let Err(error) = checkpoints.save_if_changed(&checkout).await {
                    tracing::warn!(%error, "the session's last checkpoint could not be stored");
                }
            }
        }
        Ok(result)
    }

    /// Removes a worktree that was set up before a retry, or with other settings.
    async fn discard_outdated_worktree(&self) -> Result<(), OpError> {
        let (repo, id) = (&self.context.repo, &self.run.id);
        let marker = repo.marker(id, WorktreeMarker::SetUp).await?;
        if !marker.is_empty() && marker != self.setup_marker() {
            repo.discard_worktree(id).await?;
        }
        Ok(())
    }

    /// A release keeps files that no checkpoint has, such as an external agent's conversation. It is
    /// of use only if no other machine has changed the worktree since.
    async fn rebuild_from_release(&self, checkpoints: &Checkpoints) -> Result<(), OpError> {
        let state = self.context.repo.release_state(&self.run.id).await?;
        if state == Some(ReleaseState::Released) && checkpoints.has_newest_files().await? {
            Box::pin(self.rebuild_if_released()).await?;
            self.mark_set_up().await?;
        }
        Ok(())
    }

    async fn restore_for_session(
        &self,
        checkpoints: &Checkpoints,
        checkout: &Checkout,
        phase: Phase,
    ) -> Result<(), OpError> {
        let (repo, id, trigger) = (&self.context.repo, &self.run.id, &self.context.trigger);
        let mut origin = WorktreeOrigin::Kept;
        if checkpoints.is_worktree_behind().await? {
            origin = WorktreeOrigin::Restored;
        }
        let is_set_up = repo.marker(id, WorktreeMarker::SetUp).await? == self.setup_marker();
        let has_setup =
            !trigger.verification.setup.is_empty() && self.run.work.access().may_run_code();
        let only_classifies =
            phase == Phase::Classify && trigger.phase(phase).workflow_id.is_none();
        if !is_set_up && has_setup && !only_classifies {
            origin = WorktreeOrigin::SetUpAgain;
            // A failure does not end the run, since the session may be there to fix its cause.
            if let Some(SetupFailure { reason, .. }) = self.set_up(checkout).await? {
                tracing::warn!(reason, "the session starts without all of `setup`");
                repo.keep_untracked(id, &checkout.head).await?;
                origin = WorktreeOrigin::SetupFailed(self.context.secrets.redact(&reason));
            }
        }
        let defers_setup = has_setup && only_classifies;
        if !is_set_up && !defers_setup {
            self.mark_set_up().await?;
        }
        checkpoints.restore(checkout).await?;
        checkpoints.write_logs().await?;
        self.site.set_worktree_origin(origin);
        Ok(())
    }

    /// Checks out the head, and runs `setup` beside new services.
    async fn set_up(&self, checkout: &Checkout) -> Result<Option<SetupFailure>, OpError> {
        let (repo, id) = (&self.context.repo, &self.run.id);
        let Checkout {
            head, base, names, ..
        } = checkout;
        repo.set_marker(id, WorktreeMarker::Restored, "").await?;
        repo.check_out(id, head, base, names).await?;
        if let Some(failure) = self.start_services(id, ServiceData::Discard).await? {
            return Ok(Some(SetupFailure {
                reason: messages::service_reason(&failure.name, &failure.ending, &failure.output),
                command: failure.command,
                output: failure.output,
            }));
        }
        let failure = self.run_setup(id, head, base, names).await?;
        self.stop_services().await;
        Ok(failure.map(|failure| SetupFailure {
            reason: messages::setup_reason(&failure),
            command: failure.command,
            output: failure.output,
        }))
    }

    pub(super) async fn mark_set_up(&self) -> Result<(), OpError> {
        let (repo, marker) = (&self.context.repo, self.setup_marker());
        Ok(repo
            .set_marker(&self.run.id, WorktreeMarker::SetUp, &marker)
            .await?)
    }

    fn setup_marker(&self) -> String {
        let settings = &self.context.trigger.verification;
        let services = settings.service_commands();
        protocol::digest(&json!([self.run.retries, services, settings.setup]))
    }

    /// A proof or a probe may use what the effect before it has built. If another machine ran that
    /// one, it is built here first.
    async fn run_on_checks_worktree(&self, failures: u32) -> Result<EffectResult, OpError> {
        let (repo, id) = (&self.context.repo, self.run.id.for_checks());
        let found = repo.marker(&id, WorktreeMarker::Built).await?;
        repo.set_marker(&id, WorktreeMarker::Built, "").await?;
        if let Some(build) = effects::build_needed(&self.pending.effect)
            && (found != self.build_marker(build)? || !repo.has_worktree(&id).await)
        {
            let commit = match build {
                Build::Checks => self.commit_to_check().await?,
                Build::OldTests => self.with_old_tests().await?,
            };
            if let Err(failure) = self.check_with_reruns(&commit).await? {
                // A proof on the base and a probe take a failure as evidence, so this one would
                // count for the change.
                let (command, ending) = (failure.command, failure.ending);
                return Err(OpError::Permanent(format!(
                    "the checks had passed, but when they were repeated `{command}` {ending}; \
                     give every machine the same toolchain"
                )));
            }
        }
        let result = self.attempt_here(failures).await?;
        if let Some(build) = effects::build_left(&self.pending.effect) {
            let marker = self.build_marker(build)?;
            repo.set_marker(&id, WorktreeMarker::Built, &marker).await?;
        }
        Ok(result)
    }

    fn build_marker(&self, build: Build) -> Result<String, OpError> {
        let settings = self.context.trigger.verification.fingerprint();
        let (retries, head) = (self.run.retries, &self.run.branch()?.head);
        Ok(protocol::digest(&json!([build, retries, head, settings])))
    }
}
