//! Follows escalated and cancelled runs on the forge: a person may merge the pull request, or close
//! the issue.

use std::collections::HashSet;

use chrono::Utc;

use super::poll::Poll;
use crate::domain::run::RunCommand;
use crate::domain::{IssueKey, PullState, RunId, RunSummary};
use crate::policy::pipeline::Event;
use crate::policy::queue::ended_runs::{self, Action, ReadSchedule};
use crate::ports::StoreError;
use crate::runtime::OpError;

impl Poll {
    /// `listed` has the open issues of the trigger's queue. A failure of the forge is only a
    /// warning, so that the poll goes on to claim work.
    pub(super) async fn follow_ended_runs(
        &mut self,
        listed: &HashSet<IssueKey>,
    ) -> Result<(), StoreError> {
        if self.context.forge.is_none() {
            return Ok(());
        }
        let since = Utc::now() - ended_runs::FOLLOWED_FOR;
        let trigger = &self.context.trigger.id;
        let mut runs = self.shared.store.failed_runs(trigger, since).await?;
        // A report that is still being written would put its label on after the merge's.
        runs.retain(|run| run.outcome_report.is_some());
        let ids: HashSet<RunId> = runs.iter().map(|run| run.id.clone()).collect();
        self.cache.read_schedules.retain(|id, _| ids.contains(id));

        // Issues are read before pull requests, so that a merge which closed an issue is seen.
        let mut with_closed_issue = HashSet::new();
        for run in &runs {
            match self.has_closed_issue(run, listed).await {
                Ok(true) => {
                    with_closed_issue.insert(run.id.clone());
                }
                Ok(false) => {}
                Err(error) => self.note_failure(&run.id, &error),
            }
        }
        for run in &runs {
            let is_issue_closed = with_closed_issue.contains(&run.id);
            if let Err(error) = self.follow(run, is_issue_closed).await {
                self.note_failure(&run.id, &error);
                self.unchecked_runs.insert(run.id.clone());
            }
        }
        Ok(())
    }

    async fn follow(&mut self, run: &RunSummary, is_issue_closed: bool) -> Result<(), OpError> {
        let pull = match self.unlisted_pull_state(run, is_issue_closed).await {
            Err(error @ OpError::Permanent(_)) => {
                self.note_failure(&run.id, &error);
                None
            }
            state => state?,
        };
        if pull == Some(PullState::Open) {
            // Pagination missed it, so it can still merge at any time.
            self.cache.read_schedules.remove(&run.id);
        }
        match ended_runs::decide(pull, is_issue_closed) {
            Some(Action::MarkMerged) => self.send(&run.id, Event::MergedByPerson).await,
            Some(Action::Dismiss) => self.command(&run.id, RunCommand::Dismiss).await,
            None => Ok(()),
        }
    }

    /// False also if the issue is not read at this poll.
    async fn has_closed_issue(
        &mut self,
        run: &RunSummary,
        listed: &HashSet<IssueKey>,
    ) -> Result<bool, OpError> {
        let Some(key) = ended_runs::watched_issue(run) else {
            return Ok(false);
        };
        let is_listed = listed.contains(key);
        if !self.read_schedule(&run.id).is_issue_due(is_listed) {
            return Ok(false);
        }
        let tracker = self.context.tracker()?;
        let scope = tracker.identity().await?.scope;
        let holder = self.shared.store.claim_holder(&scope, key.as_str()).await?;
        if ended_runs::is_superseded(&run.id, holder.as_ref()) {
            return Ok(false);
        }
        let issue = tracker.issue(key).await?;
        Ok(ended_runs::is_closed(issue.as_ref()))
    }

    /// `None` if the run's pull request is not read at this poll, or does not exist.
    async fn unlisted_pull_state(
        &mut self,
        run: &RunSummary,
        is_issue_closed: bool,
    ) -> Result<Option<PullState>, OpError> {
        let Some(number) = ended_runs::own_pull(run) else {
            return Ok(None);
        };
        let open = self.open_pulls().await?;
        let is_listed = open.iter().any(|pull| pull.number == number);
        let schedule = self.read_schedule(&run.id);
        if !schedule.is_pull_due(is_listed, is_issue_closed) {
            return Ok(None);
        }
        let pull = self.context.forge()?.pull(number).await?;
        Ok(pull.map(|pull| pull.state))
    }

    fn read_schedule(&mut self, run: &RunId) -> &mut ReadSchedule {
        self.cache.read_schedules.entry(run.clone()).or_default()
    }

    /// After a transient error, the next poll reads again.
    fn note_failure(&mut self, run: &RunId, error: &OpError) {
        if matches!(error, OpError::Transient { .. }) {
            self.cache.read_schedules.remove(run);
        }
        let reason = self.context.secrets.redact(&error.to_string());
        self.warn_once(format!("ended runs cannot be followed: {reason}"));
    }
}
