//! Reporting a run's outcome to those who wait for it. Every step may be repeated.

use std::sync::Arc;

use chrono::Utc;
use serde_json::json;
use worktrain_config::{Errand, Phase, Provider, RunOn};

use crate::common::comment::{MarkedComment, progress_marker};
use crate::common::{intake, memos};
use crate::domain::run::Run;
use crate::domain::{Job, Origin, PipelineOutcome, RunId, SessionEnd, Settlement, Task};
use crate::policy::pipeline::Event;
use crate::policy::text::Marker;
use crate::policy::{labels, selection, wording};
use crate::ports::{Change, Claim, IssueEvent};
use crate::runtime::{Setback, Site, World, outside_write, persist};
use crate::supervisor::run_supervisor;

const COMMENT_TRIES: u32 = 5;

pub(super) async fn settle(
    world: Arc<World>,
    site: Arc<Site>,
    id: RunId,
    outcome: PipelineOutcome,
) {
    let on_wait = |reason: &str| tracing::warn!(run = %id, reason = site.secrets.redact(reason), "the outcome is not reported yet");
    if let Err(reason) = persist(
        |failures| try_to_settle(&world, &site, &id, &outcome, failures),
        on_wait,
    )
    .await
    {
        tracing::error!(run = %id, reason, "the outcome could not be reported");
    }
}

async fn try_to_settle(
    world: &World,
    site: &Arc<Site>,
    id: &RunId,
    outcome: &PipelineOutcome,
    failures: u32,
) -> Result<(), Setback> {
    let run = world.stored_run(id).await?;
    let summary = run.summary();
    if summary.outcome.as_ref() != Some(outcome) {
        return Ok(());
    }
    if summary.settlement.is_some() {
        // Only the search for a root cause is left. Polls would hand the run over again and again.
        tokio::time::sleep(site.trigger.poll_interval).await;
        return Ok(());
    }
    memos::standstill(&run.trigger)
        .update(world, |standstill| standstill.count_run(&summary))
        .await?;
    if let Job::Review { pull } = run.job {
        memos::reviewed_head(&run.repository, pull)
            .set(world, &summary.head)
            .await?;
    }
    let settlement = match run.task.issue() {
        Some(issue) => {
            Ending {
                world,
                site,
                run: &run,
                outcome,
                issue,
            }
            .report(failures)
            .await?
        }
        None => Settlement::default(),
    };
    if let Some(errand) = site
        .trigger
        .provider
        .errand()
        .filter(|_| run.task.origin != Origin::Operator)
    {
        follow_up(world, site, &run, outcome, errand).await?;
    }
    if *outcome == PipelineOutcome::Merged {
        groom_after_merge(world, site, &run).await?;
    }
    run_supervisor::send(world, site, id, Event::Settled(settlement))
        .await
        .map(drop)
}

struct Ending<'a> {
    world: &'a World,
    site: &'a Site,
    run: &'a Run,
    outcome: &'a PipelineOutcome,
    issue: u64,
}

impl Ending<'_> {
    async fn report(&self, failures: u32) -> Result<Settlement, Setback> {
        let (settlement, events) = match self.mark_time().await {
            // With no mark, nothing that has happened so far may count as an order.
            Err(Setback::Lasting(reason)) => {
                tracing::warn!(
                    issue = self.issue,
                    reason,
                    "the issue cannot be read; only `retry` runs it again"
                );
                return Ok(Settlement {
                    last_event: u64::MAX,
                    last_comment: u64::MAX,
                });
            }
            marked => marked?,
        };
        let since: Vec<_> = events
            .into_iter()
            .filter(|event| event.id > settlement.last_event)
            .collect();
        let (comment, mut writes) = match self.outcome {
            PipelineOutcome::Merged => (
                self.comment().await,
                vec![self.close().await, self.label(labels::DONE, &since).await],
            ),
            PipelineOutcome::Escalated { .. } => (
                self.comment().await,
                vec![self.label(labels::FAILED, &since).await],
            ),
            PipelineOutcome::Completed { .. } => (self.comment().await, Vec::new()),
            PipelineOutcome::Cancelled { .. } => (self.close_progress().await, Vec::new()),
        };
        let unlabel = self
            .site
            .forge()?
            .remove_label(self.issue, labels::IN_PROGRESS);
        writes.push(
            outside_write("forge.unlabel", unlabel)
                .await
                .map_err(Setback::from),
        );
        // A comment that fails while all else works must not keep the run from being retried.
        let gives_up = failures >= COMMENT_TRIES && writes.iter().all(Result::is_ok);
        writes.push(comment.map_err(|setback| {
            if gives_up {
                Setback::Lasting(setback.to_string())
            } else {
                setback
            }
        }));
        let mut refusal = None;
        for write in writes {
            match write {
                Err(Setback::Lasting(reason)) => refusal = refusal.or(Some(reason)),
                write => write?,
            }
        }
        // A muted run has named its refusal already.
        if let Some(reason) = refusal.filter(|_| !self.run.is_muted) {
            tracing::warn!(
                issue = self.issue,
                reason,
                "part of the outcome cannot be written"
            );
        }
        Ok(settlement)
    }

    /// Notes the newest event and comment before our first write, so that no later order is missed.
    async fn mark_time(&self) -> Result<(Settlement, Vec<IssueEvent>), Setback> {
        let forge = self.site.forge()?;
        let events = forge.events(self.issue).await?;
        let memo = memos::settling(self.run);
        if let Some(settlement) = memo.get(self.world).await? {
            return Ok((settlement, events));
        }
        let mut comments = forge.comments(self.issue).await?;
        if let Some(pull) = &self.run.work.pull {
            comments.extend(forge.comments(pull.number).await?);
        }
        let last_comment = comments.iter().map(|comment| comment.id).max().unwrap_or(0);
        let settlement = Settlement {
            last_event: selection::last_spent_event(&events, self.outcome),
            last_comment,
        };
        memo.set(self.world, &Some(settlement)).await?;
        Ok((settlement, events))
    }

    async fn comment(&self) -> Result<(), Setback> {
        let progress = if self.run.is_muted {
            Ok(())
        } else {
            self.edit_progress().await
        };
        let spend = self.world.spend_of(&self.run.id).await?;
        let (text, closing) = wording::closing(self.run, self.outcome, spend);
        let marker = Marker::new(format!("{}:end{}", self.run.id, self.run.retries));
        MarkedComment {
            on: self.issue,
            marker,
            text: &text,
            closing: &closing,
        }
        .post(self.site)
        .await?;
        progress
    }

    async fn close_progress(&self) -> Result<(), Setback> {
        match comment::find(self.site.forge()?, self.issue, &progress_marker(self.run)).await? {
            Some(_) => self.edit_progress().await,
            None => Ok(()),
        }
    }

    async fn edit_progress(&self) -> Result<(), Setback> {
        let text = wording::last_progress(self.run);
        MarkedComment {
            on: self.issue,
            marker: progress_marker(self.run),
            text: &text,
            closing: "",
        }
        .post_or_edit(self.site)
        .await
    }

    /// Closing keywords work only on the default branch.
    async fn close(&self) -> Result<(), Setback> {
        let forge = self.site.forge()?;
        if forge
            .issue(self.issue)
            .await?
            .is_some_and(|issue| issue.is_open)
        {
            outside_write("forge.close", forge.close_issue(self.issue)).await?;
        }
        Ok(())
    }

    /// A label that was put on once is not put back: a writer may have removed it to ask for a retry.
    async fn label(&self, label: &str, since: &[IssueEvent]) -> Result<(), Setback> {
        if !since.iter().any(
            |event| matches!(&event.change, Change::Labelled(added) if labels::same(added, label)),
        ) {
            outside_write(
                "forge.label",
                self.site.forge()?.add_label(self.issue, label),
            )
            .await?;
        }
        Ok(())
    }
}

async fn follow_up(
    world: &World,
    site: &Site,
    run: &Run,
    outcome: &PipelineOutcome,
    errand: &Errand,
) -> Result<(), Setback> {
    let (tag, message) = match outcome {
        PipelineOutcome::Merged | PipelineOutcome::Completed { .. } => ("success", None),
        PipelineOutcome::Escalated { reason, .. } => {
            (SessionEnd::kind_of_failure(reason), Some(reason))
        }
        PipelineOutcome::Cancelled { reason } => ("error", Some(reason)),
    };
    let handoff = run
        .work
        .handoffs
        .get(&Phase::Workflow)
        .cloned()
        .unwrap_or_default();
    let is_due =
        |run_on| run_on == RunOn::Always || (run_on == RunOn::Success) == message.is_none();
    let is_cancelled = matches!(outcome, PipelineOutcome::Cancelled { .. });
    if let Some(next) = errand
        .on_complete
        .as_ref()
        .filter(|it| is_due(it.run_on) && !is_cancelled && run.task.origin != Origin::Sequel)
    {
        let mut task = Task {
            origin: Origin::Sequel,
            remarks: Vec::new(),
            ..run.task.clone()
        };
        task.title = next.goal.clone().unwrap_or(task.title);
        task.body = format!(
            "{}\n\nThe run before this one ended so: {outcome}",
            task.body
        );
        let sequel = Run::new(
            &run.trigger,
            &run.repository,
            Job::Workflow {
                id: next.workflow_id.clone(),
            },
            task,
            Utc::now(),
        );
        let claim = Claim {
            scope: "sequel".to_owned(),
            item: format!("{}/{}", run.id, run.retries),
            replaces: None,
        };
        world.store.create_run(&sequel, Some(&claim)).await?;
    }

    // A callback has no marker to look for, so it is sent at most once.
    let sent = memos::called_back(run);
    if let Some(url) = errand.callback_url.as_ref()
        && !sent.get(world).await?
    {
        sent.set(world, &true).await?;
        let workflow = if let Job::Workflow { id } = &run.job {
            Some(id)
        } else {
            None
        };
        let body = json!({
            "_tag": tag, "workflowId": workflow, "stopReason": if message.is_none() { "stop" } else { tag },
            "sessionId": run.id, "lastStepNotes": site.secrets.redact_for_public(&handoff.notes),
            "lastStepArtifacts": handoff.artifacts, "message": message, "reason": message, "outcome": outcome,
        });
        if let Err(error) = outside_write("callback", world.web.post(url, &body)).await {
            tracing::warn!(run = %run.id, %error, "the callback failed");
        }
    }
    Ok(())
}

async fn groom_after_merge(world: &World, site: &Site, run: &Run) -> Result<(), Setback> {
    for neighbour in world.neighbours(site) {
        if matches!(&neighbour.trigger.provider, Provider::Grooming(settings) if settings.after_merge)
        {
            intake::fire(
                world,
                &neighbour,
                intake::Occasion::Once(format!("merge/{}", run.id)),
            )
            .await?;
        }
    }
    Ok(())
}
