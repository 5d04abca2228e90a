//! A branch's way to the base: push, pull request, merge. Each write looks first.

use super::Parcel;
use crate::common::lookup;
use crate::domain::CommitId;
use crate::domain::run::{Missing, Ticket};
use crate::policy::pipeline::Report;
use crate::policy::text::{self, Marker};
use crate::policy::{selection, trust, verdict, wording};
use crate::ports::{
    Check, CheckState, Landing, MergeAnswer, MergeRequest, NewPull, NewReview, Pull, PullFilter,
    PullState,
};
use crate::runtime::{Setback, World, outside_write};

impl Parcel {
    pub(super) async fn push(&self, commit: &CommitId) -> Result<Report, Setback> {
        let branch = self.run.branch()?;
        let push = self
            .site
            .workspace
            .push(commit, &branch.name, branch.pushed.as_ref());
        Ok(Report::Pushed(outside_write("git.push", push).await?))
    }

    pub(super) async fn open_pull(&self, world: &World) -> Result<Report, Setback> {
        let (forge, run, branch) = (self.site.forge()?, &self.run, self.run.branch()?);
        let existing = forge.pulls(PullFilter::FromBranch(&branch.name)).await?;
        let is_current = |pull: &&Pull| {
            pull.state == PullState::Open || !run.work.closed_pulls.contains(&pull.number)
        };
        let pull = match existing.iter().find(is_current) {
            Some(pull) => pull.clone(),
            None => {
                let new = NewPull {
                    branch: &branch.name,
                    base_branch: &branch.base_branch,
                    title: &self
                        .site
                        .secrets
                        .redact_for_public(&wording::pull_title(run)),
                    body: &self.pull_body(world).await?,
                    is_draft: trust::is_unasked_work(&run.task, &self.site.trigger),
                };
                outside_write("forge.pull", forge.open_pull(new)).await?
            }
        };
        Ok(Report::PullOpened {
            number: pull.number,
            url: pull.url,
        })
    }

    pub(super) async fn describe_pull(&self, world: &World) -> Result<Report, Setback> {
        let (number, body) = (self.run.pull()?.number, self.pull_body(world).await?);
        let forge = self.site.forge()?;
        if forge
            .pull(number)
            .await?
            .is_some_and(|pull| pull.body.trim() != body)
        {
            outside_write("forge.describe", forge.describe_pull(number, &body)).await?;
        }
        Ok(Report::Done)
    }

    async fn pull_body(&self, world: &World) -> Result<String, Setback> {
        let spend = world.spend_of(&self.run.id).await?;
        let text = self.site.secrets.redact_for_public(&wording::pull_body(
            &self.run,
            &self.site.trigger,
            spend,
        ));
        let closing = self
            .run
            .task
            .issue()
            .map(|issue| format!("Closes #{issue}"))
            .unwrap_or_default();
        Ok(Marker::new(format!("{}:pull", self.run.id)).body(&text, &closing))
    }

    pub(super) async fn post_review(&self, ticket: Ticket) -> Result<Report, Setback> {
        let (forge, branch, number) = (
            self.site.forge()?,
            self.run.branch()?,
            self.run.pull()?.number,
        );
        let marker = Marker::new(format!("{}:{ticket}", self.run.id));
        let us = lookup::roster(forge, Vec::new()).await?;
        if forge
            .reviews(number)
            .await?
            .iter()
            .any(|it| marker.is_on(&it.body) && us.is_us(it.author.as_ref()))
        {
            return Ok(Report::Done);
        }
        let verdict = self
            .run
            .work
            .evidence
            .verdict
            .as_ref()
            .ok_or(Missing("verdict"))?;
        let public = |text: &str| marker.body(&self.site.secrets.redact_for_public(text), "");
        let patch = self
            .site
            .workspace
            .diff(&branch.base, &branch.head)
            .await?
            .patch;
        let notes = verdict::line_notes(&verdict.findings, &patch, public);
        let body =
            public(&wording::inquiry_trail(&self.run).unwrap_or_else(|| verdict.to_string()));
        let review = NewReview {
            commit: &branch.head,
            body: &body,
            notes: &notes,
        };
        outside_write("forge.review", forge.post_review(number, review)).await?;
        Ok(Report::Done)
    }

    pub(super) async fn rerun_jobs(&self, failed: &[Check]) -> Result<Report, Setback> {
        let forge = self.site.forge()?;
        let now = forge.checks(&self.run.branch()?.head).await?;
        let is_still_failed = |job: &u64| {
            now.iter()
                .any(|it| it.job == Some(*job) && it.state == CheckState::Failed)
        };
        let mut any_started = false;
        for job in failed
            .iter()
            .filter_map(|check| check.job)
            .filter(is_still_failed)
        {
            match outside_write("forge.rerun", forge.rerun_job(job))
                .await
                .map_err(Setback::from)
            {
                // A job cannot start again while another of its workflow run does.
                Err(Setback::Lasting(reason)) if any_started => {
                    tracing::info!(job, reason, "a job was not run again")
                }
                started => any_started = started.map(|()| true)?,
            }
        }
        Ok(Report::Done)
    }

    pub(super) async fn merge(
        &self,
        commit: &CommitId,
        through_queue: bool,
    ) -> Result<Report, Setback> {
        let (forge, number) = (self.site.forge()?, self.run.pull()?.number);
        let pull = forge.pull(number).await?;
        if pull
            .as_ref()
            .is_some_and(|pull| pull.state == PullState::Merged)
        {
            return Ok(Report::MergeAnswered(MergeAnswer::Merged));
        }
        if let (Some(issue), Some(queue)) =
            (self.run.task.issue(), self.site.trigger.provider.queue())
        {
            let (issue, us) = (forge.issue(issue).await?, forge.identity().await?.login);
            if let Some(reason) = selection::reason_to_cancel(issue.as_ref(), queue, &us) {
                return Ok(Report::Withdrawn {
                    reason: reason.to_owned(),
                });
            }
        }
        // Only a person's approval gets a draft this far.
        if pull.is_some_and(|pull| pull.is_draft) {
            outside_write("forge.ready", forge.mark_ready(number)).await?;
        }
        let request = MergeRequest {
            head: commit,
            method: self.site.trigger.delivery.merge_method,
            through_queue,
        };
        Ok(Report::MergeAnswered(
            outside_write("forge.merge", forge.merge(number, request)).await?,
        ))
    }

    pub(super) async fn land(&self, head: &CommitId) -> Result<Report, Setback> {
        let message = text::clip(&wording::pull_title(&self.run), 200);
        let landing = Landing {
            head,
            base_branch: &self.run.branch()?.base_branch,
            method: self.site.trigger.delivery.merge_method,
            message: &self.site.secrets.redact_for_public(&message),
        };
        Ok(Report::Landed(
            outside_write("git.land", self.site.workspace.land(&self.run.id, landing)).await?,
        ))
    }

    pub(super) async fn has_merged(&self) -> Result<bool, Setback> {
        // In the merge queue it would merge after the run has ended.
        if self.run.work.evidence.enqueued_at.is_some() {
            let dequeue = self.site.forge()?.dequeue(self.run.pull()?.number);
            match outside_write("forge.dequeue", dequeue)
                .await
                .map_err(Setback::from)
            {
                Err(Setback::Lasting(reason)) => {
                    tracing::warn!(reason, "the pull request stays in the merge queue")
                }
                dequeued => dequeued?,
            }
        }
        match &self.run.work.pull {
            Some(pull) => Ok(self
                .site
                .forge()?
                .pull(pull.number)
                .await?
                .is_some_and(|it| it.state == PullState::Merged)),
            None => Ok(self
                .site
                .workspace
                .has_landed(&self.run.id, &self.run.branch()?.base_branch)
                .await?),
        }
    }
}
