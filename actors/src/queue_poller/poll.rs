//! One poll: starts stored runs, syncs running issues, follows ended runs, and claims new work for
//! the free slots.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::Local;
use ractor::ActorRef;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until};
use worktrain_config::{LocalQueue, TriggerSource};

use super::preview::{Preview, Start};
use super::{Message, PollStatus};
use crate::domain::run::{Retry, RunCommand};
use crate::domain::{IssueKey, Origin, Pull, RunId, RunState, RunSummary};
use crate::policy::messages;
use crate::policy::pipeline::{Event, Refusal};
use crate::policy::queue::eligibility::ApprovalComment;
use crate::policy::queue::ended_runs::ReadSchedule;
use crate::policy::queue::pause::{Pause, PauseState};
use crate::policy::queue::selection::Skip;
use crate::policy::routing::Maturity;
use crate::policy::supervision::admission::{self, Shortage};
use crate::policy::supervision::{backoff, slots};
use crate::ports::PullFilter;
use crate::run_supervisor;
use crate::runtime::kv;
use crate::runtime::{ActorState, OpError, Shared, TriggerContext, tell};

pub(super) struct Poll {
    pub shared: Arc<Shared>,
    pub context: Arc<TriggerContext>,
    pub cache: Box<PollCache>,
    /// True once this poll has created or changed a run, so its list of open runs is stale.
    has_changed_runs: bool,
    /// What the machine was short of when this poll began.
    shortage: Option<Shortage>,
    /// An error is kept too, so that a poll asks only once.
    pull_list: OnceCell<Result<Arc<[Pull]>, OpError>>,
    /// The ended runs that this poll could not check for a merge, and so must not restart.
    pub unchecked_runs: HashSet<RunId>,
}

/// The results of earlier polls, so that an unchanged issue costs no request.
#[derive(Default)]
pub(crate) struct PollCache {
    pub(super) synced_versions: HashMap<IssueKey, u64>,
    pub(super) skipped: HashMap<IssueKey, (u64, Skip)>,
    pub(super) ranked: HashMap<IssueKey, (u64, (usize, Maturity))>,
    /// When to read the issue and the pull request of each ended run.
    pub(super) read_schedules: HashMap<RunId, ReadSchedule>,
    /// The listed issues with the done label that have been dealt with.
    pub(super) reopened: HashSet<IssueKey>,
    pub(super) refused_approvals: HashMap<RunId, Vec<ApprovalComment>>,
    /// Files of a local queue that the last poll did not find.
    pub(super) missing: HashSet<String>,
    pub(super) logged_warnings: HashSet<String>,
    /// This poll's latest warning, which `status` shows.
    pub(super) warning: Option<String>,
    pub(super) earliest_next_poll: Option<Instant>,
}

/// A dry run of a poll with unlimited slots. It writes nothing.
pub(crate) async fn preview_poll(
    shared: Arc<Shared>,
    context: Arc<TriggerContext>,
) -> Result<Preview, OpError> {
    Poll::new(shared, context, Box::default())
        .find_candidates(None, usize::MAX)
        .await
}

impl Poll {
    pub fn new(shared: Arc<Shared>, context: Arc<TriggerContext>, cache: Box<PollCache>) -> Self {
        Self {
            shared,
            context,
            cache,
            has_changed_runs: false,
            shortage: None,
            pull_list: OnceCell::new(),
            unchecked_runs: HashSet::new(),
        }
    }

    pub async fn run(
        mut self,
        poller: ActorRef<Message>,
        mut started: HashSet<RunId>,
    ) -> (Box<PollCache>, Result<PollStatus, OpError>) {
        if let Some(earliest) = self.cache.earliest_next_poll.take() {
            sleep_until(earliest).await;
        }
        let result = self.poll_once(&poller, &mut started).await;
        (self.cache, result)
    }

    async fn poll_once(
        &mut self,
        poller: &ActorRef<Message>,
        started: &mut HashSet<RunId>,
    ) -> Result<PollStatus, OpError> {
        self.shortage = admission::shortage(self.shared.machine.capacity().await);
        let (open, pause) = self.start_stored_runs(poller, started).await?;
        self.cache.earliest_next_poll =
            Some(Instant::now() + backoff::min_poll_interval(open.len()));
        if !self.shared.polls_for_work() {
            return Ok((ActorState::Running, "only dispatched runs".to_owned()));
        }
        if matches!(pause, Some(Pause::Fault { .. })) && self.has_base_moved().await? {
            tell(poller, Message::Wake);
        }
        let blocked_reason = self.blocked_reason(&open, pause.as_ref()).await?;
        let trigger = &self.context.trigger;
        let waits_for_cron = trigger
            .provider
            .queue()
            .is_some_and(|queue| queue.schedule.is_some());
        let may_claim = kv::may_claim(&trigger.id);
        let has_fired = waits_for_cron && may_claim.get(&self.shared.store).await?;
        let room = if blocked_reason.is_none() && (has_fired || !waits_for_cron) {
            slots::remaining_capacity(trigger, open.iter())
        } else {
            0
        };

        let found = self.find_candidates(Some(&open), room).await?;
        let skipped = found.skip_count();
        for start in found.into_starts() {
            // The next poll finds again what is left unclaimed here.
            if self.shortage.is_none() || matches!(start, Start::Approve { .. }) {
                self.claim_or_retry(start).await?;
            }
        }
        if has_fired && self.shortage.is_none() {
            may_claim.set(&self.shared.store, &false).await?;
        }
        let open = if self.has_changed_runs {
            self.start_stored_runs(poller, started).await?.0
        } else {
            open
        };
        let warning = self
            .cache
            .warning
            .take()
            .map(|it| format!("; {it}"))
            .unwrap_or_default();
        let unfinished = open
            .iter()
            .filter(|run| run.state != RunState::Ended)
            .count();
        let detail = format!("{unfinished} open, {skipped} skipped{warning}");
        Ok(match blocked_reason {
            Some(reason) => (ActorState::Paused, reason),
            None => (ActorState::Running, detail),
        })
    }

    /// Starts every run that is in progress, and one queued run for each free slot. This is how
    /// runs resume after the daemon crashes or restarts.
    async fn start_stored_runs(
        &self,
        poller: &ActorRef<Message>,
        started: &mut HashSet<RunId>,
    ) -> Result<(Vec<RunSummary>, Option<Pause>), OpError> {
        let trigger = &self.context.trigger;
        let mut open = self.shared.store.open_runs(Some(&trigger.id)).await?;
        open.retain(|run| self.shared.polls_for_work() || run.origin == Origin::Operator);
        let count =
            |pause_state: &mut PauseState| open.iter().for_each(|run| pause_state.count_run(run));
        let pause = kv::pause_state(&trigger.id)
            .update(&self.shared.store, count)
            .await?
            .pause;

        let runs = slots::runs_to_start(trigger, &open, started, pause.as_ref(), self.shortage);
        started.extend(runs.iter().cloned());
        tell(poller, Message::StartRuns(runs));
        Ok((open, pause))
    }

    async fn has_base_moved(&self) -> Result<bool, OpError> {
        let base_branch = self.context.base_branch().await?;
        let branches = self.context.repo.branches().await?;
        let Some((_, base)) = branches.into_iter().find(|(name, _)| *name == base_branch) else {
            return Ok(false);
        };
        let pause_state = kv::pause_state(&self.context.trigger.id)
            .update(&self.shared.store, |it| it.observe_base(base))
            .await?;
        Ok(pause_state.pause.is_none())
    }

    /// The reason, if any, that no work may be claimed even with free slots.
    async fn blocked_reason(
        &self,
        open: &[RunSummary],
        pause: Option<&Pause>,
    ) -> Result<Option<String>, OpError> {
        if let Some(pause) = pause {
            return Ok(Some(pause.to_string()));
        }
        if let Some(shortage) = self.shortage {
            return Ok(Some(shortage.to_string()));
        }
        if let Some(run) = slots::blocking_run(open) {
            return Ok(Some(format!(
                "paused: {}",
                run.detail.as_deref().unwrap_or_default()
            )));
        }
        let today = self
            .shared
            .store
            .spent_on(Local::now().date_naive())
            .await?;
        let is_spent = today.exhausts(self.shared.limits().daily);
        Ok(is_spent.then(|| "paused: the daily budget is used up".to_owned()))
    }

    /// `open` is `None` for a preview, which syncs no run and stores nothing.
    async fn find_candidates(
        &mut self,
        open: Option<&[RunSummary]>,
        room: usize,
    ) -> Result<Preview, OpError> {
        let context = self.context.clone();
        // A tracker's queue follows its ended runs itself, once it has listed its issues.
        if open.is_some() && !matches!(context.trigger.provider, TriggerSource::ForgeQueue(_)) {
            self.follow_ended_runs(&HashSet::new()).await?;
        }
        match &context.trigger.provider {
            TriggerSource::ForgeQueue(queue) => self.find_in_tracker(queue, open, room).await,
            TriggerSource::LocalQueue(LocalQueue { folder, queue }) => {
                self.find_in_folder(folder, queue, open.unwrap_or_default(), room)
                    .await
            }
            TriggerSource::GitHubIssues(poll) => self.find_new_issues(poll, open).await,
            TriggerSource::GitHubPulls(poll) => self.find_new_pulls(poll, open).await,
            TriggerSource::GitLab(project) => self.find_new_merge_requests(project, open).await,
            TriggerSource::Webhook(_)
            | TriggerSource::Schedule(_)
            | TriggerSource::Grooming(_)
            | TriggerSource::Manual => Ok(Preview::default()),
        }
    }

    /// The repository's open pull requests, which are fetched at a poll's first need.
    pub(super) async fn open_pulls(&self) -> Result<Arc<[Pull]>, OpError> {
        let list = self.pull_list.get_or_init(|| self.fetch_open_pulls()).await;
        list.clone()
    }

    async fn fetch_open_pulls(&self) -> Result<Arc<[Pull]>, OpError> {
        let pulls = self.context.forge()?.pulls(PullFilter::Open).await?;
        Ok(pulls.into())
    }

    async fn claim_or_retry(&mut self, start: Start) -> Result<(), OpError> {
        self.has_changed_runs = true;
        match start {
            Start::New { job, task, claim } => {
                let mut run = self.context.new_run(job, task);
                if self.shared.create_run(&mut run, Some(&claim)).await? {
                    tracing::info!(run = %run.id, trigger = run.trigger, "claimed {}", messages::run_name(&run));
                }
                Ok(())
            }
            Start::Retry { run, by, task } => {
                let command = RunCommand::Retry(Retry {
                    task: task.map(Box::new),
                    ..Retry::default()
                });
                self.send(&run, Event::Command { by, command }).await
            }
            Start::Approve { run, comment } => self.approve(run, comment).await,
        }
    }

    async fn approve(&mut self, run: RunId, comment: ApprovalComment) -> Result<(), OpError> {
        let event = Event::Command {
            by: comment.by.clone(),
            command: RunCommand::Approve {
                target: comment.target.clone(),
            },
        };
        if let Err(refusal) = self.try_send(&run, event).await? {
            tracing::warn!(%run, by = comment.by, %refusal, "a writer's approval was refused");
            let refused = self.cache.refused_approvals.entry(run).or_default();
            refused.push(comment);
        }
        Ok(())
    }

    pub(super) async fn cancel(&mut self, run: &RunId, reason: &str) -> Result<(), OpError> {
        let command = RunCommand::Cancel {
            reason: reason.to_owned(),
        };
        self.command(run, command).await
    }

    pub(super) async fn command(
        &mut self,
        run: &RunId,
        command: RunCommand,
    ) -> Result<(), OpError> {
        let by = "the queue".to_owned();
        self.send(run, Event::Command { by, command }).await
    }

    pub(super) async fn send(&mut self, run: &RunId, event: Event) -> Result<(), OpError> {
        if let Err(refusal) = self.try_send(run, event).await? {
            tracing::debug!(%run, %refusal, "the run refused the event");
        }
        Ok(())
    }

    async fn try_send(
        &mut self,
        run: &RunId,
        event: Event,
    ) -> Result<Result<(), Refusal>, OpError> {
        self.has_changed_runs = true;
        run_supervisor::send(&self.shared, &self.context, run, event).await
    }

    /// Shows a warning in `status`, and logs it the first time that it occurs.
    pub(super) fn warn_once(&mut self, warning: String) {
        if !self.cache.logged_warnings.contains(&warning) {
            tracing::warn!(trigger = self.context.trigger.id, "{warning}");
            self.cache.logged_warnings.insert(warning.clone());
        }
        self.cache.warning = Some(warning);
    }
}
