//! Reading the backlog, and attaching a pitch to the issue that it was written for.

use std::collections::HashSet;

use worktrain_config::{Phase, Provider, Queue};

use super::perform::Performance;
use crate::common::comment::MarkedComment;
use crate::common::{lookup, memos};
use crate::domain::Job;
use crate::domain::run::Batch;
use crate::policy::backlog::{self, Backlog};
use crate::policy::pipeline::Report;
use crate::policy::text::Marker;
use crate::policy::{brief, labels};
use crate::ports::{IssueFilter, PullFilter};
use crate::runtime::{Setback, outside_write};

const COMMITS_SHOWN: usize = 40;

impl Performance {
    pub(super) async fn survey_backlog(&self) -> Result<Report, Setback> {
        let Provider::Grooming(settings) = &self.site.trigger.provider else {
            return Err(Setback::Lasting("the trigger no longer grooms".to_owned()));
        };
        let (forge, workspace, branch) =
            (self.site.forge()?, &self.site.workspace, self.run.branch()?);
        let issues = forge.issues(IssueFilter::Open).await?;
        let merged = forge.pulls(PullFilter::LatelyMerged).await?;
        let authors = issues
            .iter()
            .map(|issue| &issue.author)
            .chain(merged.iter().map(|pull| &pull.author));
        let roster = lookup::roster(forge, authors.collect()).await?;
        let mut backlog = Backlog {
            issues,
            merged,
            roster,
            ..Backlog::default()
        };
        for path in &settings.backlog_paths {
            backlog.files.extend(
                workspace
                    .read(&branch.base, path)
                    .await?
                    .map(|text| (path.clone(), text)),
            );
        }
        let memo = memos::grooming(&self.run.trigger);
        let memory = memo.get(&self.world).await?;
        let mut own = Batch {
            proposals: memory.deferred,
            ..Batch::default()
        };
        if settings.proactive {
            backlog.history = Some(workspace.history(&branch.base, COMMITS_SHOWN).await?);
            let checks = forge.checks(&branch.base).await?;
            let alerts = match forge.alerts().await.map_err(Setback::from) {
                Err(Setback::Lasting(reason)) => {
                    tracing::warn!(reason, "Dependabot's alerts cannot be read");
                    Vec::new()
                }
                alerts => alerts?,
            };
            own.proposals.extend(backlog::proactive_proposals(
                &branch.base_branch,
                &branch.base,
                &checks,
                &alerts,
            ));
        }

        // A dry run shows what the model would say now, news or no news.
        let seen = if self.is_dry_run() {
            <_>::default()
        } else {
            memory.seen
        };
        let mut batches = backlog::batches(&backlog, &self.queues(), &seen);
        if !self.is_dry_run() {
            let current: HashSet<_> = batches.iter().flat_map(|batch| &batch.covers).collect();
            memo.update(&self.world, |memory| {
                memory.seen.retain(|print| current.contains(print))
            })
            .await?;
        }
        batches.retain(|batch| batch.brief.is_some());
        if !own.proposals.is_empty() {
            batches.insert(0, own);
        }
        Ok(Report::Surveyed(batches))
    }

    pub(super) async fn attach_pitch(&self) -> Result<Report, Setback> {
        let (forge, task) = (self.site.forge()?, brief::subject(&self.run));
        let (Some(issue), Some(handoff)) =
            (task.issue(), self.run.work.handoffs.get(&Phase::Shaping))
        else {
            return Ok(Report::Done);
        };
        let scope = forge.identity().await?.scope;
        memos::pitch(&scope, issue)
            .set(&self.world, &Some(brief::handoff(handoff)))
            .await?;
        let text = format!(
            "A pitch for this issue, which its run will build from.\n\n{}",
            handoff.notes
        );
        self.comment(issue, "pitch", &text).await?;
        let own = memos::own_labels(&scope, issue).get(&self.world).await?;
        let outdated: Vec<_> = labels::MATURITIES
            .into_iter()
            .filter(|it| *it != labels::SPECCED && labels::has(&own, it))
            .collect();
        self.relabel(&scope, issue, labels::SPECCED, &outdated)
            .await?;
        Ok(Report::Done)
    }

    pub(super) async fn relabel(
        &self,
        scope: &str,
        issue: u64,
        add: &str,
        remove: &[&str],
    ) -> Result<(), Setback> {
        let forge = self.site.forge()?;
        // Remembered first, so that the label's event is never taken for a writer's.
        self.remember_label(scope, issue, add).await?;
        for label in remove {
            outside_write("forge.unlabel", forge.remove_label(issue, label)).await?;
        }
        outside_write("forge.label", forge.add_label(issue, add)).await?;
        let forget_removed =
            |own: &mut Vec<String>| own.retain(|label| !remove.contains(&label.as_str()));
        memos::own_labels(scope, issue)
            .update(&self.world, forget_removed)
            .await?;
        Ok(())
    }

    pub(super) async fn remember_label(
        &self,
        scope: &str,
        issue: u64,
        label: &str,
    ) -> Result<(), Setback> {
        let add = |own: &mut Vec<String>| {
            own.extend((!labels::has(own, label)).then(|| label.to_owned()))
        };
        memos::own_labels(scope, issue)
            .update(&self.world, add)
            .await?;
        Ok(())
    }

    pub(super) async fn comment(
        &self,
        issue: u64,
        topic: &str,
        text: &str,
    ) -> Result<u64, Setback> {
        MarkedComment {
            on: issue,
            marker: Marker::new(format!("grooming:{topic}")),
            text,
            closing: "",
        }
        .post(&self.site)
        .await
    }

    /// The repository's queues, or the default one if another daemon runs those.
    pub(super) fn queues(&self) -> Vec<Queue> {
        let neighbours = self.world.neighbours(&self.site);
        let queue = |provider: &Provider| {
            if let Provider::GitHubQueue(queue) = provider {
                Some(queue.clone())
            } else {
                None
            }
        };
        let queues: Vec<_> = neighbours
            .iter()
            .filter_map(|site| queue(&site.trigger.provider))
            .collect();
        match &self.site.trigger.provider {
            Provider::Grooming(settings) if queues.is_empty() => {
                vec![settings.assumed_queue.clone()]
            }
            _ => queues,
        }
    }

    pub(super) fn is_grooming(&self) -> bool {
        matches!(self.run.job, Job::Grooming { .. })
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.run.job == Job::Grooming { dry_run: true }
    }
}
