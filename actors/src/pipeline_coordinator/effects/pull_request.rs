//! Polls a run's pull request.

use std::sync::Arc;

use super::EffectRunner;
use crate::domain::{CommitCiChecks, Job, PullState, WaitKind};
use crate::pipeline_coordinator::{Message, PullWatcher};
use crate::policy::pipeline::{BaseChecks, EffectResult, Event, PullSnapshot};
use crate::policy::pull_request::ci_status::{self, CiStatus};
use crate::policy::pull_request::feedback::Feedback;
use crate::policy::pull_request::polling;
use crate::policy::supervision::backoff;
use crate::ports::ForgeError;
use crate::runtime::lookup;
use crate::runtime::{OpError, tell};

impl EffectRunner {
    /// Sends each snapshot as a result, until the run moves on and this task is aborted.
    pub(super) async fn poll_pull(&self, at_once: bool) -> Result<EffectResult, OpError> {
        let interval = self.context.trigger.poll_interval;
        let mut is_due = self.is_read_due;
        let mut delay = if at_once || is_due {
            std::time::Duration::ZERO
        } else {
            interval
        };
        let mut failures = 0;
        let mut watcher = PullWatcher::new(&self.shared, &self.context, self.run.pull()?);
        loop {
            tokio::select! {
                () = tokio::time::sleep(delay) => {}
                () = self.shared.pause_changed.notified(), if self.follows_pause() => {}
            }
            match self.read_pull_if_due(&mut watcher, is_due).await {
                Ok(None) => {
                    (delay, failures) = (interval, 0);
                    tell(&self.coordinator, Message::PullUnchanged);
                }
                Ok(Some(snapshot)) => {
                    (delay, failures, is_due) = (interval, 0, false);
                    watcher.record_read(snapshot.pull.updated_at);
                    self.send_event(Event::EffectFinished {
                        id: self.pending.id,
                        result: EffectResult::PullPolled(Box::new(snapshot)),
                    });
                }
                Err(OpError::Transient {
                    reason,
                    retry_after,
                }) => {
                    failures += 1;
                    delay = backoff::delay(failures, retry_after);
                    self.report_retry(&reason);
                }
                Err(permanent) => return Err(permanent),
            }
        }
    }

    /// Whether a pause or a resume changes what the run does next.
    fn follows_pause(&self) -> bool {
        let run = self.current_run.borrow();
        run.is_waiting(WaitKind::Paused) || run.work.evidence.merge.enqueued_at.is_some()
    }

    pub(super) async fn watch_pull(&self) -> Result<EffectResult, OpError> {
        loop {
            tokio::time::sleep(self.context.trigger.poll_interval).await;
            let pull = self.run.pull()?;
            match lookup::feedback(self.context.forge()?, pull).await {
                Ok(feedback) if feedback.has_new_text(pull) => {
                    return Ok(EffectResult::FeedbackRead(Box::new(feedback)));
                }
                Ok(_) => {}
                // The poll before the merge reads it again, and reports an error that lasts.
                Err(OpError::Permanent(reason)) => {
                    tracing::debug!(reason, "the pull request cannot be read")
                }
                Err(transient) => return Err(transient),
            }
        }
    }

    async fn read_pull_if_due(
        &self,
        watcher: &mut PullWatcher,
        is_due: bool,
    ) -> Result<Option<PullSnapshot>, OpError> {
        let may_skip = !is_due && polling::is_idle(&self.current_run.borrow());
        if may_skip && !watcher.is_read_due().await? {
            return Ok(None);
        }
        // Boxed, because the run holds this future between its polls too.
        Box::pin(self.read_pull()).await.map(Some)
    }

    async fn read_pull(&self) -> Result<PullSnapshot, OpError> {
        let (forge, branch, record) = (self.context.forge()?, self.run.branch()?, self.run.pull()?);
        // A token that has lost its access also gets a 404, so the error is transient.
        let not_visible = || {
            OpError::transient(format!(
                "pull request {} is hidden from the token",
                record.reference()
            ))
        };
        // Read first, so that a pull request which left the queue by merging is seen as merged.
        let evidence = &self.run.work.evidence;
        let queue = match evidence.merge.enqueued_at {
            Some(_) => Some(
                forge
                    .queue_status(record.number, evidence.merge.queue_request.as_deref())
                    .await?,
            ),
            None => None,
        };
        let pull = match forge.pull(record.number).await {
            Err(ForgeError::NotFound(_)) => return Err(not_visible()),
            pull => pull?.ok_or_else(not_visible)?,
        };
        let mut snapshot = PullSnapshot {
            pull,
            checks: CommitCiChecks::default(),
            base_checks: BaseChecks::default(),
            queue,
            rules: <_>::default(),
            feedback: Feedback::default(),
            is_paused: lookup::are_merges_paused(&self.shared.store, &self.run.trigger).await?,
        };
        if snapshot.pull.state != PullState::Open {
            return Ok(snapshot);
        }
        snapshot.checks = forge.checks(&branch.head).await?;
        snapshot.rules = forge.branch_rules(&snapshot.pull.base_branch).await?;
        let ignored = &self.context.trigger.verification.ignored_checks;
        let status = CiStatus::of(
            &snapshot.checks.checks,
            &snapshot.rules.required_checks,
            ignored,
        );
        // A revert is needed only while the newest base is red.
        let is_revert = matches!(self.run.job, Job::Revert(_));
        if is_revert || ci_status::needs_base_checks(&status, !evidence.ci.passed.is_empty()) {
            snapshot.base_checks = self
                .read_base_checks(is_revert || !status.failed.is_empty())
                .await?;
        }
        let current = Arc::clone(&self.current_run.borrow());
        snapshot.feedback = lookup::feedback(forge, current.pull()?).await?;
        Ok(snapshot)
    }

    async fn read_base_checks(&self, with_newest: bool) -> Result<BaseChecks, OpError> {
        let (forge, branch) = (self.context.forge()?, self.run.branch()?);
        let own = match forge.checks(&branch.base).await {
            // The forge may have forgotten a commit that was removed from the base.
            Err(ForgeError::NotFound(_) | ForgeError::Invalid(_)) => Vec::new(),
            checks => checks?.checks,
        };
        let mut newer = None;
        if with_newest {
            let newest = lookup::fetch_base(&*self.context.repo, &branch.base_branch).await?;
            if newest != branch.base {
                newer = Some(forge.checks(&newest).await?.checks);
            }
        }
        Ok(BaseChecks { own, newer })
    }
}
