//! Starts the classifier while `Prepare` makes the worktree and runs `setup`.
//!
//! The classify effect later resumes that session. One that has ended gives its result from its
//! log, so a failure or a park takes the usual path, and no call is paid for twice.

use std::sync::Arc;

use chrono::Utc;
use worktrain_config::Phase;

use super::EffectRunner;
use crate::domain::run::{Effect, Run, SessionAssignment};
use crate::policy::pipeline::{self, EffectResult, Event};
use crate::policy::session::classifier;
use crate::runtime::OpError;

impl EffectRunner {
    /// `result` is what `Prepare` gives if `setup` passes.
    pub(super) async fn classify_early(&self, result: EffectResult) {
        if let Err(error) = self.try_to_classify_early(result).await {
            let reason = self.context.secrets.redact(&error.to_string());
            tracing::warn!(reason, "the task is classified after `setup` instead");
        }
    }

    async fn try_to_classify_early(&self, result: EffectResult) -> Result<(), OpError> {
        let (trigger, id) = (&self.context.trigger, self.pending.id);
        let is_external = trigger.phase(Phase::Classify).agent.external.is_some();
        if trigger.verification.setup.is_empty() || is_external || self.shared.has_workers() {
            return Ok(());
        }
        let event = Event::EffectFinished { id, result };
        let Ok(next) = pipeline::step(Run::clone(&self.run), event, trigger, Utc::now()) else {
            return Ok(());
        };
        let (run, assignment) = (next.run, SessionAssignment::usual(Phase::Classify));
        let effect = Effect::Session(assignment.clone());
        if run.main_effect().is_none_or(|main| main.effect != effect) {
            return Ok(());
        }
        let workflow = self.context.phase_workflow(Phase::Classify).await?;
        if !classifier::is_bundled(Phase::Classify, &workflow) {
            return Ok(());
        }
        self.send_event(Event::ClassifierStarted(id));
        let runner = Self {
            run: Arc::new(run),
            shared: self.shared.clone(),
            context: self.context.clone(),
            pending: self.pending.clone(),
            coordinator: self.coordinator.clone(),
            status: self.status.clone(),
            user_messages: self.user_messages.clone(),
            current_run: self.current_run.clone(),
            services: Default::default(),
            site: self.site.clone(),
            is_read_due: false,
        };
        let session = self.run.id.session(id);
        Box::pin(runner.attempt_session(&session, &assignment, 0)).await?;
        Ok(())
    }
}
