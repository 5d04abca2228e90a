//! A queue of issues in a tracker.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use chrono::Utc;
use tokio::sync::OnceCell;
use worktrain_config::{Queue, QueuedBy};

use super::listing::{KeptIssues, PollKind};
use crate::delivery;
use crate::domain::{Issue, IssueKey, Origin, RunState, RunSummary};
use crate::policy::grooming::scoring::NEUTRAL_TOTAL;
use crate::policy::labels;
use crate::policy::pipeline::Event;
use crate::policy::pull_request::polling;
use crate::policy::queue::label_log::LabelLog;
use crate::policy::queue::repository_choice::{self, QuestionState};
use crate::policy::queue::selection::{self, Skip};
use crate::policy::routing::Maturity;
use crate::policy::supervision::slots;
use crate::policy::text;
use crate::queue_poller::eligibility::PollContext;
use crate::queue_poller::poll::Poll;
use crate::queue_poller::preview::Preview;
use crate::runtime::OpError;
use crate::runtime::{kv, lookup};

impl Poll {
    pub(in crate::queue_poller) async fn find_in_tracker(
        &mut self,
        queue: &Queue,
        open: Option<&[RunSummary]>,
        room: usize,
    ) -> Result<Preview, OpError> {
        let (is_preview, open) = (open.is_none(), open.unwrap_or_default());
        let context = self.context.clone();
        let tracker = context.tracker()?;
        let mut poll_context = PollContext {
            tracker,
            queue,
            identity: tracker.identity().await?,
            has_room_for_drafts: slots::has_room_for_drafts(&context.trigger, open),
            running: running_issues(open)
                .map(|(key, run)| (key.clone(), &run.id))
                .collect(),
            listed: HashSet::new(),
            outsiders: HashMap::new(),
            body_log: None,
            label_log: LabelLog::default(),
            query_matches: HashMap::new(),
            branches: OnceCell::new(),
        };
        let kind = match room {
            _ if is_preview => PollKind::Preview,
            0 => PollKind::FollowRuns,
            _ => PollKind::Claim,
        };
        let KeptIssues { issues, skipped } = self.list_queue(&mut poll_context, open, kind).await?;
        if let QueuedBy::Label(name) = &queue.by {
            let scope = &poll_context.identity.scope;
            poll_context.label_log = self.record_label(scope, name, is_preview).await?;
        }
        let kept: HashMap<_, _> = issues.iter().map(|issue| (&issue.key, issue)).collect();
        self.sync_running_issues(&poll_context, open, &kept).await?;
        let listed = &poll_context.listed;
        if !is_preview {
            self.follow_ended_runs(listed).await?;
            self.record_reopened_issues(&kept).await?;
        }
        self.cache.skipped.retain(|key, _| listed.contains(key));
        self.cache.ranked.retain(|key, _| listed.contains(key));

        if self.has_no_writers() {
            self.warn_once(Skip::NoWriters.to_string());
        }
        let mut preview = Preview::default();
        if room == 0 {
            return Ok(preview);
        }
        preview.unlisted_skips = skipped;
        let mut ranked = Vec::with_capacity(issues.len());
        for issue in &issues {
            let version = poll_context.queue_version(issue);
            ranked.push((self.rank(queue, issue, version), issue, version));
        }
        let scores = kv::scores(&poll_context.identity.scope);
        let scores = scores.get(&self.shared.store).await?;
        let has_priorities = context.trigger.tracker.is_some();
        ranked.sort_by_key(|&(rank, issue, _)| {
            let total = scores.total(&issue.key).unwrap_or(NEUTRAL_TOTAL);
            let urgency = has_priorities.then(|| selection::urgency(queue, issue));
            (urgency, rank, Reverse(total), issue.created_at, &issue.key)
        });
        for ((_, maturity), issue, version) in ranked {
            let decision = match self.evaluate(&mut poll_context, issue, version).await {
                Err(OpError::Permanent(reason)) => {
                    self.warn_once(format!("issues cannot be evaluated: {reason}"));
                    Err(Skip::Unusable(reason))
                }
                Ok(Err(skip @ (Skip::MaybeTampered | Skip::LabelRenamed))) => {
                    self.warn_once(format!("{} is skipped: {skip}", issue.key.reference()));
                    Err(skip)
                }
                Ok(Err(skip @ Skip::NoRepository)) if !is_preview => {
                    let scope = &poll_context.identity.scope;
                    if let Err(error) = self.ask_for_repository(scope, &issue.key).await {
                        let reason = context.secrets.redact(&error.to_string());
                        let key = &issue.key;
                        self.warn_once(format!(
                            "{key} cannot be asked for its repository: {reason}"
                        ));
                    }
                    Err(skip)
                }
                decision => decision?,
            };
            if decision.is_err() && !is_preview {
                preview.unlisted_skips += 1;
                continue;
            }
            preview.add(Some(issue.key.clone()), &issue.title, maturity, decision);
            if preview.picked.len() == room {
                break;
            }
        }
        preview.add_scores(&scores);
        Ok(preview)
    }

    /// Each repository has its own `DeliveryActor`, so the store decides which trigger asks.
    async fn ask_for_repository(&self, scope: &str, issue: &IssueKey) -> Result<(), OpError> {
        let (stored, store) = (kv::repository_question(scope, issue), &self.shared.store);
        let own = QuestionState::ClaimedBy(self.context.trigger.id.clone());
        let claim = |state: &mut QuestionState| {
            if *state == QuestionState::Unasked {
                state.clone_from(&own);
            }
        };
        if stored.update(store, claim).await? == own {
            let question = repository_choice::question(issue, &self.context.trigger);
            delivery::write_to_tracker(&self.shared, &self.context, question).await?;
            stored.set(store, &QuestionState::Asked).await?;
        }
        Ok(())
    }

    async fn record_label(
        &self,
        scope: &str,
        name: &str,
        is_preview: bool,
    ) -> Result<LabelLog, OpError> {
        let Some(listing) = self.context.tracker()?.renamable_labels(name).await? else {
            return Ok(LabelLog::default());
        };
        let (stored, store) = (kv::label_log(scope, name), &self.shared.store);
        let record = |log: &mut LabelLog| log.record(&listing, Utc::now());
        Ok(stored.update_or_preview(store, is_preview, record).await?)
    }

    async fn sync_running_issues(
        &mut self,
        poll_context: &PollContext<'_>,
        open: &[RunSummary],
        kept: &HashMap<&IssueKey, &Issue>,
    ) -> Result<(), OpError> {
        // With many runs, rereading each issue after a restart would use much of the rate limit.
        let stored_versions = (open.len() > polling::BATCH_THRESHOLD)
            .then(|| kv::synced_versions(&self.context.trigger.id));
        if let Some(stored_versions) = &stored_versions
            && self.cache.synced_versions.is_empty()
        {
            self.cache.synced_versions = stored_versions.get(&self.shared.store).await?;
        }
        for (key, run) in running_issues(open) {
            self.cache.skipped.remove(key);
            match self
                .sync_issue(poll_context, run, key, kept.get(key).copied())
                .await
            {
                Err(OpError::Permanent(reason)) => self.warn_once(format!(
                    "{} cannot be checked for changes: {reason}",
                    key.reference()
                )),
                synced => synced?,
            }
        }
        let synced = &mut self.cache.synced_versions;
        synced.retain(|key, _| poll_context.listed.contains(key));
        if let Some(stored_versions) = stored_versions {
            stored_versions
                .update(&self.shared.store, |stored| stored.clone_from(synced))
                .await?;
        }
        Ok(())
    }

    /// Cancels the run if its issue is closed or withdrawn. Forwards writers' comments to it, and
    /// the label that asks for a plan.
    async fn sync_issue(
        &mut self,
        poll_context: &PollContext<'_>,
        run: &RunSummary,
        key: &IssueKey,
        listed: Option<&Issue>,
    ) -> Result<(), OpError> {
        // Pagination can miss an issue, so one that is not listed is fetched by its key.
        let issue = match listed {
            Some(issue) => Some(issue.clone()),
            None => poll_context.tracker.issue(key).await?,
        };

        if let Some(reason) = selection::reason_to_cancel(
            issue.as_ref(),
            poll_context.queue,
            &poll_context.identity.login,
        ) {
            return self.cancel(&run.id, reason).await;
        }
        let version = issue
            .as_ref()
            .map_or(0, |it| poll_context.issue_version(it));
        if self.cache.synced_versions.get(key) != Some(&version) {
            if issue.is_some_and(|it| labels::has(&it.labels, labels::PLAN)) {
                self.send(&run.id, Event::PlanRequested).await?;
            }
            let comments = poll_context.tracker.comments(key).await?;
            let from_writers = lookup::writer_comments(poll_context.tracker, &comments).await?;
            self.send(&run.id, Event::IssueComments(from_writers))
                .await?;
            self.cache.synced_versions.insert(key.clone(), version);
        }
        Ok(())
    }

    fn rank(&mut self, queue: &Queue, issue: &Issue, version: u64) -> (usize, Maturity) {
        if let Some(&(seen, rank)) = self.cache.ranked.get(&issue.key)
            && seen == version
        {
            return rank;
        }
        let rank = selection::rank(queue, &text::visible(&issue.body), &issue.labels);
        self.cache.ranked.insert(issue.key.clone(), (version, rank));
        rank
    }
}

/// The issue of each run that has not ended.
fn running_issues(open: &[RunSummary]) -> impl Iterator<Item = (&IssueKey, &RunSummary)> {
    open.iter().filter_map(|run| match &run.origin {
        Origin::Issue { key } if run.state != RunState::Ended => Some((key, run)),
        _ => None,
    })
}
