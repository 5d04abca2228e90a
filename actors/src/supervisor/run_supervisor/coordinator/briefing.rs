//! A phase's session: its input is stored once, and then it runs, as often as it takes.

use std::fmt::Display;
use std::sync::Arc;

use chrono::Utc;
use worktrain_config::{Allowance, Phase};
use worktrain_workflows::Contract;

use super::message::Message;
use super::perform::Performance;
use super::session::{self, Placement, Stop, Surroundings};
use crate::domain::run::Assignment;
use crate::domain::{Handoff, Job, Lesson, SessionEnd, SessionId, SessionInput};
use crate::policy::brief::{self, Background};
use crate::policy::pipeline::{Event, Report};
use crate::policy::wording;
use crate::runtime::{Setback, tell};

impl Performance {
    pub(super) async fn hold_session(
        &self,
        assignment: &Assignment,
        restarts: u32,
    ) -> Result<Report, Setback> {
        let id = self.run.id.session(self.pending.ticket);
        let stored = session::open(&self.world, &id, self.input(&id, assignment)).await?;
        let placement = Placement {
            parent: self.coordinator.get_cell(),
            parent_id: self.presence.id(),
            restarts,
            time_left: None,
        };
        let is_beside = assignment.phase.is_beside();
        match session::run(self.surroundings(is_beside), stored, placement).await? {
            Stop::Parked(parked) if is_beside => {
                let retry_after = parked
                    .until()
                    .and_then(|until| (until - Utc::now()).to_std().ok());
                Err(Setback::Passing {
                    reason: "the search for a root cause must wait".to_owned(),
                    retry_after,
                })
            }
            Stop::Parked(parked) => Ok(Report::SessionParked(parked)),
            Stop::Ended(end) => {
                match &end {
                    SessionEnd::Finished(handoff) if is_beside => self.learn(id, handoff).await?,
                    SessionEnd::Finished(_) if !assignment.phase.writes() => {
                        self.put_back().await?
                    }
                    _ => {}
                }
                Ok(Report::SessionEnded(end))
            }
        }
    }

    fn surroundings(&self, is_beside: bool) -> Surroundings {
        let budget = self.site.trigger.budget;
        let coordinator = self.coordinator.clone();
        Surroundings {
            world: self.world.clone(),
            site: self.site.clone(),
            run_name: wording::run_name(&self.run),
            allowance: Allowance {
                dollars: self.run.cost_ceiling.unwrap_or(budget.dollars),
                ..budget
            },
            remarks: self.remarks.clone(),
            on_first_reply: Arc::new(move || {
                if !is_beside {
                    tell(&coordinator, Message::Happened(Event::Resumed));
                }
            }),
        }
    }

    async fn input(
        &self,
        id: &SessionId,
        assignment: &Assignment,
    ) -> Result<session::Blueprint, Setback> {
        let (run, site, phase) = (&self.run, &self.site, assignment.phase);
        let workflow = match (&run.job, phase) {
            (Job::Workflow { id }, Phase::Workflow) => site.workflow(id).await?,
            _ => site.workflow_of(phase).await?,
        };
        let background = self.background().await;
        let worktree = site.workspace.worktree(&run.id).path;
        let input = SessionInput {
            id: id.clone(),
            run: run.id.clone(),
            parent: None,
            depth: 0,
            phase,
            workflow_id: workflow.id().to_owned(),
            model_tier: None,
            system: site
                .secrets
                .redact(&brief::system(&site.files.house_rules().await)),
            brief: site
                .secrets
                .redact(&brief::brief(run, assignment, &site.trigger, &background)),
            context: brief::context(run, &worktree.to_string_lossy()),
            allowed_tools: brief::allowed_tools(run, phase, &site.tools.definitions()),
            required: brief::required(phase, &site.trigger),
            remarks_known: run.task.remarks.len(),
            created_at: Utc::now(),
        };
        Ok((input, workflow))
    }

    /// Each source may fail alone.
    async fn background(&self) -> Background {
        let (run, store, workspace) = (&self.run, &self.world.store, &self.site.workspace);
        let mut background = Background::default();
        if let Some(branch) = run
            .work
            .branch
            .as_ref()
            .filter(|branch| branch.head != branch.base)
        {
            background.diff = or_nothing(
                "the diff",
                workspace.diff(&branch.base, &branch.head).await.map(Some),
            );
        }
        let earlier = store
            .finished_sessions(
                &run.repository,
                run.task.number(),
                brief::SESSIONS_CONSIDERED,
            )
            .await;
        background.earlier = or_nothing("earlier sessions", earlier);
        background.lessons = or_nothing("the lessons", store.lessons(Some(&run.repository)).await);
        background
    }

    async fn learn(&self, id: SessionId, handoff: &Handoff) -> Result<(), Setback> {
        let Some(cause) = handoff.artifact(Contract::RootCause) else {
            return Ok(());
        };
        let field = |name: &str| cause[name].as_str().unwrap_or_default().to_owned();
        let lesson = Lesson {
            id,
            run: self.run.id.clone(),
            repository: self.run.repository.clone(),
            missed_by: field("missedBy"),
            gap: field("gap"),
            summary: field("summary"),
            proposal: field("proposal"),
            accepted: false,
            created_at: Utc::now(),
        };
        Ok(self.world.store.save_lesson(&lesson).await?)
    }
}

fn or_nothing<T: Default>(what: &str, result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| {
        tracing::warn!(%error, "the session starts without {what}");
        T::default()
    })
}
