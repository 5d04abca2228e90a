//! The session effect. It stores the session's input once, and runs a new attempt at each start.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{NaiveDate, Utc};
use ractor::ActorRef;
use worktrain_config::{Phase, SpendLimit};
use worktrain_workflows::{Catalog, Contract, Workflow};

use super::worktree_watch::WorktreeWatch;
use super::{EffectRunner, Site};
use crate::domain::run::{Effect, Purpose, SessionAssignment};
use crate::domain::{Handoff, Job, SessionEnd, SessionId, SessionInput, SpendLimits};
use crate::pipeline_coordinator::Message;
use crate::policy::cluster::relocation::WorktreeOrigin;
use crate::policy::pipeline::{EffectResult, Event};
use crate::policy::session::brief::{self, BriefInputs};
use crate::policy::session::{
    classifier, images, mcp_tools, review_brief, settings, system_prompt, tool_permissions,
    workflow_context,
};
use crate::policy::{lessons, messages};
use crate::ports::{Skill, WriteError};
use crate::runtime::{
    ActorKind, OpError, Shared, StatusHandle, TriggerContext, or_default_logged, tell,
};
use crate::session_runner::{self, SessionDeps, SessionHost, SpawnOptions, Stop};

impl EffectRunner {
    pub(super) async fn run_session(
        &self,
        assignment: &SessionAssignment,
        restarts: u32,
    ) -> Result<EffectResult, OpError> {
        self.start_services_for_session(assignment.phase).await?;
        if assignment.purpose == Purpose::ParallelReview {
            return self.run_reviewers(restarts).await;
        }
        let early = self.run.work.early_classifier;
        let early = early.filter(|_| assignment.phase == Phase::Classify);
        let id = self.run.id.session(early.unwrap_or(self.pending.id));
        let is_background = assignment.phase.is_background();
        let Some(stop) = self.attempt_session(&id, assignment, restarts).await? else {
            return Ok(EffectResult::WorktreeLost);
        };
        self.stop_services().await;
        match stop {
            Stop::Parked(parked) if is_background => {
                let retry_after = parked
                    .until()
                    .and_then(|until| (until - Utc::now()).to_std().ok());
                Err(OpError::Transient {
                    reason: format!("the {} session is parked", assignment.phase),
                    retry_after,
                })
            }
            Stop::Parked(parked) => Ok(EffectResult::SessionParked(parked)),
            Stop::Ended(end) => {
                match &end {
                    SessionEnd::Finished(handoff) if is_background => {
                        self.save_lesson(id, &assignment.purpose, handoff).await?
                    }
                    SessionEnd::Finished(_) if !assignment.phase.writes() => {
                        self.reset_worktree().await?
                    }
                    _ => {}
                }
                Ok(EffectResult::SessionEnded(end))
            }
        }
    }

    /// Starts or resumes a session. `None` if the worktree was lost meanwhile.
    pub(super) async fn attempt_session(
        &self,
        id: &SessionId,
        assignment: &SessionAssignment,
        restarts: u32,
    ) -> Result<Option<Stop>, OpError> {
        let is_background = assignment.phase.is_background();
        let watch = if is_background || self.pending.effect == Effect::Prepare {
            None
        } else {
            Some(WorktreeWatch::start(&self.context, &self.run.id).await)
        };
        let guides = self.base_guides(assignment.phase).await?;
        let skills: &[Skill] = guides.as_ref().map_or(&[], |it| &it.index.skills);
        let mut deps = self.deps(is_background, watch);
        deps.guides.clone_from(&guides);
        deps.mcp =
            mcp_tools::is_offered(&self.run, assignment.phase).then(|| self.context.mcp.clone());
        let host = deps.host.clone();
        let settings = settings::resolve(
            &self.context.trigger,
            assignment.phase,
            self.run.cost_ceiling,
        );
        let settings = self.site.session_settings().unwrap_or(settings);
        let new_session = self.input(id, assignment, skills);
        let spec = session_runner::load_or_create(&*deps.store, id, settings, new_session).await?;
        let options = SpawnOptions {
            parent: self.coordinator.get_cell(),
            parent_id: self.status.id(),
            parent_attempt: None,
            restarts,
            time_left: None,
        };
        let stop = session_runner::run(deps, spec, options).await?;
        Ok((!host.is_worktree_lost().await).then_some(stop))
    }

    fn deps(&self, is_background: bool, watch: Option<WorktreeWatch>) -> SessionDeps {
        let context = &self.context;
        SessionDeps {
            store: self.site.fence(self.shared.store.adapter.clone()),
            model: context.model.clone(),
            tools: context.tools.clone(),
            agents: context.agents.clone(),
            mcp: None,
            guides: None,
            host: Arc::new(DaemonHost {
                shared: self.shared.clone(),
                context: context.clone(),
                coordinator: (!is_background).then(|| self.coordinator.clone()),
                watch,
                site: self.site.clone(),
            }),
            worktree: context.repo.worktree(&self.run.id),
            tracker: context.tracker.clone(),
            task_screenshots: images::in_task(&self.run),
            secrets: context.secrets.clone(),
            run_name: messages::run_name(&self.run),
            user_messages: self.user_messages.clone(),
        }
    }

    pub(super) async fn input(
        &self,
        id: &SessionId,
        assignment: &SessionAssignment,
        skills: &[Skill],
    ) -> Result<session_runner::NewSession, OpError> {
        let (run, context, phase) = (&self.run, &self.context, assignment.phase);
        let workflow = match (&run.job, phase) {
            (Job::Workflow { id }, Phase::Workflow) => context.workflow(id).await?,
            _ => context.phase_workflow(phase).await?,
        };
        let background = self.load_background(assignment).await;
        let worktree = context.repo.worktree(&run.id);
        let tools = context.tools.open(id, worktree.clone()).definitions();
        let base = run.work.branch.as_ref().map(|branch| &branch.base);
        let allowed_tools = tool_permissions::for_workflow(run, phase, &workflow, &tools);
        let model_tier = if classifier::is_bundled(phase, &workflow) {
            classifier::model_tier(&context.trigger)
        } else {
            settings::model_tier(phase)
        };
        let verification = system_prompt::can_run_commands(&tools, allowed_tools.as_deref())
            .then_some(&context.trigger.verification);
        let rules = context.session_rules(phase, base, skills).await?;
        let system = context
            .secrets
            .redact(&system_prompt::render(&rules, verification));
        let input = SessionInput {
            id: id.clone(),
            run: run.id.clone(),
            parent: None,
            depth: 0,
            phase,
            workflow_id: workflow.id().to_owned(),
            model_tier,
            system,
            brief: context.secrets.redact(&brief::brief(
                run,
                assignment,
                &context.trigger,
                &background,
            )),
            context: review_brief::add_context(
                workflow_context::context(run, &worktree.path.to_string_lossy()),
                run,
                assignment,
                &background,
            ),
            allowed_tools,
            required: settings::required(run, phase, &context.trigger),
            user_messages_in_brief: run.task.user_messages.len(),
            created_at: Utc::now(),
        };
        Ok((input, workflow))
    }

    /// A source that fails is logged and left out.
    async fn load_background(&self, assignment: &SessionAssignment) -> BriefInputs {
        let (run, store, repo) = (&self.run, &self.shared.store, &self.context.repo);
        let base = run.work.branch.as_ref().map(|branch| &branch.base);
        let mut background = self
            .context
            .brief_inputs(&*store.adapter, run, assignment.phase, base)
            .await;
        if let Some(branch) = run
            .work
            .branch
            .as_ref()
            .filter(|branch| branch.head != branch.base)
        {
            background.diff = or_default_logged(
                "the diff",
                repo.diff(&branch.base, &branch.head).await.map(Some),
            );
            if brief::sees_patch(assignment) {
                let changes = repo.changes(&branch.base, &branch.head).await;
                background.changes = or_default_logged("the list of changes", changes);
            }
        }
        background.fix_diff = self.load_fix_diff(assignment).await;
        background.linked_pages = self.linked_pages(assignment.phase).await;
        background
    }

    async fn save_lesson(
        &self,
        id: SessionId,
        purpose: &Purpose,
        handoff: &Handoff,
    ) -> Result<(), OpError> {
        let Some(cause) = handoff.artifact(Contract::RootCause) else {
            return Ok(());
        };
        let correction = match purpose {
            Purpose::Correction { correction, .. } => Some(correction),
            _ => None,
        };
        let earlier = self
            .shared
            .store
            .lessons(Some(&self.run.repository))
            .await?;
        let lesson = lessons::analysed(&self.run, id, correction, cause, &earlier, Utc::now());
        self.site.check_lease().await?;
        Ok(self.shared.store.save_lesson(&lesson).await?)
    }
}

/// Connects a session to the daemon, and to its run's coordinator.
struct DaemonHost {
    shared: Arc<Shared>,
    context: Arc<TriggerContext>,
    /// `None` for a background session, whose replies do not end the run's wait.
    coordinator: Option<ActorRef<Message>>,
    /// `None` for a background session or an early classifier, which need no worktree.
    watch: Option<WorktreeWatch>,
    site: Arc<Site>,
}

#[async_trait]
impl SessionHost for DaemonHost {
    async fn workflow(&self, id: &str) -> Result<Arc<Workflow>, OpError> {
        self.context.workflow(id).await
    }

    async fn judge_workflow(&self) -> Result<Arc<Workflow>, OpError> {
        self.context.phase_workflow(Phase::Gate).await
    }

    async fn catalog(&self) -> Result<Arc<Catalog>, OpError> {
        let catalog = self.context.files.workflows().await;
        catalog.map_err(OpError::transient)
    }

    async fn is_worktree_lost(&self) -> bool {
        match &self.watch {
            Some(watch) => watch.is_lost().await,
            None => false,
        }
    }

    fn worktree_origin(&self) -> Option<WorktreeOrigin> {
        self.site.worktree_origin()
    }

    async fn checkpoint(&self) -> Result<Option<String>, WriteError> {
        // A checkpoint of a deleted worktree would delete every file on the other machines.
        if self.shared.cluster.is_none() || self.is_worktree_lost().await {
            return Ok(None);
        }
        self.site.checkpoint().await
    }

    fn is_draining(&self) -> bool {
        self.site.is_draining()
    }

    fn today(&self) -> NaiveDate {
        self.site.today()
    }

    fn spend_limits(&self, run: SpendLimit) -> SpendLimits {
        let limits = self.shared.limits();
        SpendLimits {
            run,
            day: limits.daily,
            allowance: limits.allowance,
        }
    }

    fn register_status(&self, session: &SessionId, parent: &str, restarts: u32) -> StatusHandle {
        let (kind, id) = (ActorKind::SessionRunner, session.as_str());
        self.shared
            .statuses
            .register(kind, id, Some(parent), restarts)
    }

    fn on_first_reply(&self, model: &str) {
        if let Some(coordinator) = &self.coordinator {
            tell(coordinator, Message::Event(Event::Resumed));
            tell(
                coordinator,
                Message::Event(Event::ModelUsed(model.to_owned())),
            );
        }
    }
}
