//! Reading the backlog, and writing what the checked proposals say.

use serde::Deserialize;
use serde_json::Value;
use worktrain_config::{Phase, Provider, Queue};
use worktrain_workflows::Contract;

use super::perform::Performance;
use crate::domain::{Job, Origin, Task};
use crate::lookup::{self, Note};
use crate::memos;
use crate::policy::backlog::{self, Backlog};
use crate::policy::pipeline::{Batch, Report};
use crate::policy::proposals::{Action, Facts, Proposal};
use crate::policy::text::{self, Marker};
use crate::policy::{brief, labels};
use crate::ports::{Issue, IssueFilter, PullFilter};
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
            let current: std::collections::HashSet<_> =
                batches.iter().flat_map(|batch| &batch.covers).collect();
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

    pub(super) async fn apply_proposals(&self) -> Result<Report, Setback> {
        let (forge, world) = (self.site.forge()?, &self.world);
        let pass = self.run.work.pass.clone().unwrap_or_default();
        let batch = pass.batches.front().cloned().unwrap_or_default();
        let (max_writes, max_shapings) = match &self.site.trigger.provider {
            Provider::Grooming(settings) => (settings.max_writes, settings.max_shapings),
            Provider::Schedule(settings) => (settings.max_writes, 0),
            _ => (0, 0),
        };
        let identity = forge.identity().await?;
        let open = forge.issues(IssueFilter::Open).await?;
        let mut filed = forge
            .issues(IssueFilter::CreatedBy(&identity.login))
            .await?;
        let roster =
            lookup::roster(forge, open.iter().map(|issue| &issue.author).collect()).await?;
        let queues = self.queues();

        let mut tally = memos::tally(&self.run, self.pending.ticket)
            .get(world)
            .await?;
        for raw in batch
            .proposals
            .iter()
            .chain(&self.models_proposals())
            .skip(tally.proposals)
        {
            let line = match Proposal::deserialize(raw) {
                Err(error) => format!("dropped {}: {error}", text::one_line(&raw.to_string(), 200)),
                Ok(proposal)
                    if self.run.job
                        != (Job::Grooming {
                            dry_run: self.is_dry_run(),
                        })
                        && proposal.issue().is_some() =>
                {
                    format!("dropped: {proposal}: a schedule only files issues")
                }
                Ok(proposal) => {
                    let number = proposal.issue().unwrap_or(0);
                    let pull = match proposal {
                        Proposal::Close {
                            merged_pull_request,
                            ..
                        } => forge.pull(merged_pull_request).await?,
                        _ => None,
                    };
                    let own_labels = memos::own_labels(&identity.scope, number)
                        .get(world)
                        .await?;
                    let has_pitch = memos::pitch(&identity.scope, number)
                        .get(world)
                        .await?
                        .is_some()
                        || pass
                            .to_shape
                            .iter()
                            .chain(&tally.to_shape)
                            .any(|task| task.issue() == Some(number));
                    let facts = Facts {
                        open: &open,
                        filed: &filed,
                        roster: &roster,
                        queues: &queues,
                        pull: pull.as_ref(),
                        own_labels: &own_labels,
                        has_pitch,
                    };
                    match proposal.check(facts) {
                        Err(reason) => format!("dropped: {proposal}: {reason}"),
                        Ok(Action::Shape(issue))
                            if pass.shapings + tally.to_shape.len() < max_shapings =>
                        {
                            tally.to_shape.push(task_to_shape(&issue));
                            proposal.to_string()
                        }
                        Ok(action)
                            if !matches!(action, Action::Shape(_))
                                && pass.writes + tally.writes < max_writes =>
                        {
                            tally.writes += 1;
                            match self.carry_out(action, &identity.scope, &mut filed).await {
                                Err(Setback::Lasting(reason)) => {
                                    format!("failed: {proposal}: {reason}")
                                }
                                done => done.map(|()| proposal.to_string())?,
                            }
                        }
                        Ok(_) => {
                            tally.deferred.push(raw.clone());
                            format!("left for the next pass, being past the cap: {proposal}")
                        }
                    }
                }
            };
            tally.report.push(line);
            tally.proposals += 1;
            memos::tally(&self.run, self.pending.ticket)
                .set(world, &tally)
                .await?;
        }
        if self.run.job == (Job::Grooming { dry_run: false }) {
            memos::grooming(&self.run.trigger)
                .update(world, |memory| memory.absorb(&batch, &tally.deferred))
                .await?;
        }
        Ok(Report::Applied {
            report: tally.report,
            writes: tally.writes,
            to_shape: tally.to_shape,
        })
    }

    /// The write that the proposal's check looks for comes last, so a repeat finishes the rest.
    async fn carry_out(
        &self,
        action: Action,
        scope: &str,
        filed: &mut Vec<Issue>,
    ) -> Result<(), Setback> {
        let forge = self.site.forge()?;
        match action {
            _ if self.is_dry_run() => {}
            Action::Close { issue, comment } => {
                self.comment(issue, "closed", &comment).await?;
                outside_write("forge.close", forge.close_issue(issue)).await?;
            }
            Action::Flag {
                issue,
                label,
                comment,
            } => {
                self.comment(issue, label, &comment).await?;
                outside_write("forge.label", forge.add_label(issue, label)).await?;
                self.remember_label(scope, issue, label).await?;
            }
            Action::Relabel { issue, add, remove } => {
                self.relabel(scope, issue, add, &remove).await?
            }
            Action::Create {
                title,
                body,
                marker,
            } => {
                let secrets = &self.site.secrets;
                let body = marker.body(&secrets.redact_for_public(&body), "Filed by WorkTrain.");
                let number = outside_write(
                    "forge.create",
                    forge.create_issue(&secrets.redact_for_public(&title), &body),
                )
                .await?;
                filed.extend(forge.issue(number).await?);
            }
            Action::Shape(_) => {}
        }
        Ok(())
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

    async fn relabel(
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

    async fn remember_label(&self, scope: &str, issue: u64, label: &str) -> Result<(), Setback> {
        let add = |own: &mut Vec<String>| {
            own.extend((!labels::has(own, label)).then(|| label.to_owned()))
        };
        memos::own_labels(scope, issue)
            .update(&self.world, add)
            .await?;
        Ok(())
    }

    async fn comment(&self, issue: u64, topic: &str, text: &str) -> Result<u64, Setback> {
        Note {
            on: issue,
            marker: Marker::new(format!("grooming:{topic}")),
            text,
            closing: "",
        }
        .post(&self.site)
        .await
    }

    fn models_proposals(&self) -> Vec<Value> {
        let handoffs = &self.run.work.handoffs;
        let handoff = handoffs
            .get(&Phase::Grooming)
            .or(handoffs.get(&Phase::Workflow));
        let artifact = handoff.and_then(|handoff| handoff.artifact(Contract::GroomingProposals));
        let mut proposals = artifact
            .and_then(|it| it["proposals"].as_array())
            .cloned()
            .unwrap_or_default();
        // With a key of its choosing, a model could file one item many times.
        for proposal in proposals.iter_mut().filter_map(Value::as_object_mut) {
            proposal.remove("key");
        }
        proposals
    }

    /// The repository's queues, or the default one if another daemon runs those.
    fn queues(&self) -> Vec<Queue> {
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

    fn is_dry_run(&self) -> bool {
        self.run.job == Job::Grooming { dry_run: true }
    }
}

fn task_to_shape(issue: &Issue) -> Task {
    Task::new(
        text::visible(&issue.title),
        text::visible(&issue.body),
        Origin::Issue {
            number: issue.number,
        },
    )
}
