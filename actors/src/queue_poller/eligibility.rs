//! Gathers the facts from which `policy::queue::eligibility` decides whether an issue may run.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use chrono::Utc;
use tokio::sync::OnceCell;
use worktrain_config::{Queue, QueuedBy};

use super::poll::Poll;
use super::preview::Start;
use crate::domain::{CommitId, Issue, IssueKey, Job, RunId, RunSummary, Task, Trust};
use crate::policy::pull_request::polling;
use crate::policy::queue::body_log::BodyLog;
use crate::policy::queue::eligibility::{self, Eligible, EndedRun, Facts};
use crate::policy::queue::issue_history::IssueHistory;
use crate::policy::queue::label_log::LabelLog;
use crate::policy::queue::query::QueryMatch;
use crate::policy::queue::repository_choice::{self, Repository};
use crate::policy::queue::selection::{self, Skip};
use crate::ports::{Claim, Identity, Remote, Tracker};
use crate::runtime::{OpError, kv, lookup};

/// The data that one poll shares among its issues. Branches are fetched lazily.
pub(super) struct PollContext<'a> {
    pub tracker: &'a dyn Tracker,
    pub queue: &'a Queue,
    pub identity: Identity,
    pub has_room_for_drafts: bool,
    /// This trigger's unfinished runs, by issue.
    pub running: HashMap<IssueKey, &'a RunId>,
    /// The open issues of this poll's list.
    pub listed: HashSet<IssueKey>,
    /// Whether each author is an outsider. This is kept for one poll only, because a skip that is
    /// based on it is cached until the issue changes.
    pub outsiders: HashMap<Option<String>, bool>,
    /// Set if the tracker does not report every edit. It includes this poll's readings.
    pub body_log: Option<BodyLog>,
    /// Empty unless the queue is a label that an outsider may rename.
    pub label_log: LabelLog,
    /// Empty unless the queue is a query.
    pub query_matches: HashMap<IssueKey, QueryMatch>,
    pub branches: OnceCell<Vec<(String, CommitId)>>,
}

/// The outer error means that the facts could not be read.
type Evaluated<T> = Result<Result<T, Skip>, OpError>;

impl Poll {
    /// Finds the skips that the issue itself shows, with no request.
    pub(super) fn screen(&self, poll_context: &PollContext<'_>, issue: &Issue) -> Result<(), Skip> {
        if self.has_no_writers() {
            return Err(Skip::NoWriters);
        }
        if repository_choice::repository_of(issue, &self.context.trigger) == Repository::Other {
            return Err(Skip::OtherRepository);
        }
        selection::is_eligible(issue, poll_context.queue, poll_context.is_queued(issue))?;
        match poll_context.running.get(&issue.key) {
            Some(run) => Err(Skip::Running(run.to_string())),
            None => Ok(()),
        }
    }

    /// Caches the skip of an outsider's issue that nobody has queued or run. Returns whether the
    /// issue is one.
    pub(super) async fn skip_if_unapproved(
        &mut self,
        poll_context: &mut PollContext<'_>,
        issue: &Issue,
    ) -> Result<bool, OpError> {
        if !poll_context.needs_approval(issue).await?
            || self.earlier_run(poll_context, issue).await?.is_some()
        {
            return Ok(false);
        }
        if eligibility::is_settled(issue.updated_at, Utc::now()) {
            let skip = (poll_context.queue_version(issue), Skip::Unapproved);
            self.cache.skipped.insert(issue.key.clone(), skip);
        }
        Ok(true)
    }

    async fn earlier_run(
        &self,
        poll_context: &PollContext<'_>,
        issue: &Issue,
    ) -> Result<Option<RunSummary>, OpError> {
        let (scope, key) = (&poll_context.identity.scope, issue.key.as_str());
        Ok(self.shared.store.claim_holder(scope, key).await?)
    }

    pub(super) async fn evaluate(
        &mut self,
        poll_context: &mut PollContext<'_>,
        issue: &Issue,
        mut version: u64,
    ) -> Evaluated<Start> {
        if let Err(skip) = self.screen(poll_context, issue) {
            return Ok(Err(skip));
        }
        if let Some(skip) = self.cached_skip(poll_context, issue, version).await? {
            return Ok(Err(skip));
        }
        let earlier = self.earlier_run(poll_context, issue).await?;
        let ended = match earlier.as_ref().map(EndedRun::of).transpose() {
            Ok(ended) => ended,
            Err(skip) => return Ok(Err(skip)),
        };
        // A label that is removed and added again within one timestamp leaves the issue the same.
        let mut is_version_reliable = eligibility::is_settled(issue.updated_at, Utc::now());
        if let Some(run) = &earlier {
            if self.unchecked_runs.contains(&run.id) {
                let reason = format!("the pull request of run {} may have merged", run.id);
                return Ok(Err(Skip::Unusable(reason)));
            }
            // A run or its pull request can change while its issue does not.
            let updated_at = match run.pull_request {
                Some(number) => {
                    let open = self.open_pulls().await?;
                    let pull = open.iter().find(|pull| pull.number == number);
                    pull.map(|pull| pull.updated_at)
                }
                None => None,
            };
            if let Some(at) = updated_at {
                let (now, throttle) = (Utc::now(), self.context.forge()?.update_throttle());
                is_version_reliable &= eligibility::is_settled(at, now)
                    && !polling::may_hide_comments(at, now, throttle);
            }
            version = version_of(&(version, updated_at, run.ended_at));
            if let Some(skip) = self.cached_skip(poll_context, issue, version).await? {
                return Ok(Err(skip));
            }
        }

        self.cache.skipped.remove(&issue.key);
        let decision = if ended.is_none() && poll_context.needs_approval(issue).await? {
            Err(Skip::Unapproved)
        } else {
            self.evaluate_history(poll_context, issue, ended).await?
        };
        if let Err(skip) = &decision
            && eligibility::is_cacheable(skip)
            && is_version_reliable
        {
            self.cache
                .skipped
                .insert(issue.key.clone(), (version, skip.clone()));
        }
        Ok(decision)
    }

    pub(super) fn has_no_writers(&self) -> bool {
        let tracker = self.context.trigger.tracker.as_ref();
        tracker.is_some_and(|it| it.writers.is_empty())
    }

    /// Of a skip whose cause is outside the issue, only that cause is checked again.
    async fn cached_skip(
        &self,
        poll_context: &PollContext<'_>,
        issue: &Issue,
        version: u64,
    ) -> Result<Option<Skip>, OpError> {
        let cached = self.cache.skipped.get(&issue.key);
        let Some((_, skip)) = cached.filter(|(seen, _)| *seen == version) else {
            return Ok(None);
        };
        let still_holds = match skip {
            Skip::Blocked(key) if eligibility::named_blockers(issue).contains(key) => {
                poll_context.is_open(key).await?
            }
            Skip::Blocked(key) => poll_context
                .tracker
                .blockers(&issue.key)
                .await?
                .contains(key),
            Skip::HasPull(_) | Skip::HasBranch(_) => {
                return self.find_duplicate(poll_context, issue).await;
            }
            Skip::DraftLimit => !poll_context.has_room_for_drafts,
            _ => true,
        };
        Ok(still_holds.then(|| skip.clone()))
    }

    async fn evaluate_history(
        &self,
        poll_context: &PollContext<'_>,
        issue: &Issue,
        ended: Option<EndedRun<'_>>,
    ) -> Evaluated<Start> {
        let trigger = &self.context.trigger;
        let mut history =
            lookup::issue_history(&self.shared.store, poll_context.tracker, issue).await?;
        history.query_match = poll_context.query_match(&issue.key);
        let is_label_renamed = match &poll_context.queue.by {
            QueuedBy::Label(name) => poll_context
                .label_log
                .void_approvals(name, &mut history.events),
            QueuedBy::Assignee(_) | QueuedBy::Query(_) => false,
        };
        let mut pull_comments = Vec::new();
        // In a shared project, another trigger's pull request is in another repository.
        let here =
            ended.filter(|run| trigger.tracker.is_none() || run.summary.trigger == trigger.id);
        if let Some(pull) = here.and_then(|run| run.pull_to_read(&history, poll_context.queue)) {
            let forge = self.context.forge()?;
            let comments = forge.pull_comments(pull).await?;
            pull_comments = lookup::writer_comments(forge, &comments).await?;
        }
        let refused = ended.and_then(|run| self.cache.refused_approvals.get(&run.summary.id));
        let eligible = eligibility::decide(Facts {
            trigger: &self.context.trigger.id,
            queue: poll_context.queue,
            has_room_for_drafts: poll_context.has_room_for_drafts,
            history: &history,
            ended,
            pull_comments: &pull_comments,
            refused_approvals: refused.map(Vec::as_slice).unwrap_or_default(),
        });
        match eligible {
            Err(Skip::Unapproved) if is_label_renamed => Ok(Err(Skip::LabelRenamed)),
            Err(skip) => Ok(Err(skip)),
            Ok(Eligible::New { trust, replaces }) => {
                let approved_at = history.approval(&poll_context.queue.by).at;
                if let Err(skip) = repository_choice::check(&history, trigger, approved_at) {
                    return Ok(Err(skip));
                }
                if let Some(skip) = self.find_blocker_or_duplicate(poll_context, issue).await? {
                    return Ok(Err(skip));
                }
                let claim = Claim {
                    scope: poll_context.identity.scope.clone(),
                    item: issue.key.to_string(),
                    replaces,
                };
                let task = self.approved_task(poll_context, &history, trust).await?;
                Ok(task.map(|task| Start::New {
                    job: Job::Pipeline,
                    task,
                    claim,
                }))
            }
            Ok(Eligible::Resume { run, by, trust }) => {
                // After an outsider's edit, the run continues with the text that was approved.
                let task = match trust {
                    Some(trust) => self
                        .approved_task(poll_context, &history, trust)
                        .await?
                        .ok(),
                    None => None,
                };
                Ok(Ok(Start::Retry { run, by, task }))
            }
            Ok(Eligible::Approve { run, comment }) => Ok(Ok(Start::Approve { run, comment })),
        }
    }

    async fn approved_task(
        &self,
        poll_context: &PollContext<'_>,
        history: &IssueHistory,
        trust: Trust,
    ) -> Evaluated<Task> {
        let key = &history.issue.key;
        let is_editable =
            self.context.trigger.tracker.is_some() || history.is_editable_by_an_outsider();
        // The body was read before this request, so an edit in between is detected.
        let edit = match poll_context
            .tracker
            .last_edit(key)
            .await
            .map_err(OpError::from)
        {
            Err(OpError::Permanent(_)) if !is_editable => None,
            Err(OpError::Permanent(reason)) => {
                let Some(log) = &poll_context.body_log else {
                    return Err(OpError::Permanent(reason));
                };
                if !log.is_as_approved(key, history.approval(&poll_context.queue.by).at) {
                    return Ok(Err(Skip::MaybeTampered));
                }
                None
            }
            edit => edit?,
        };
        let pitch = kv::pitch(&poll_context.identity.scope, key)
            .get(&self.shared.store)
            .await?;
        let task = eligibility::approved_task(history, poll_context.queue, trust, edit.as_ref());
        Ok(task.map(|task| Task { pitch, ..task }))
    }

    /// Looks for an open blocker, and for someone else's pull request or branch for the issue.
    async fn find_blocker_or_duplicate(
        &self,
        poll_context: &PollContext<'_>,
        issue: &Issue,
    ) -> Result<Option<Skip>, OpError> {
        let tracker = poll_context.tracker;
        if let Some(blocker) = tracker.blockers(&issue.key).await?.first() {
            return Ok(Some(Skip::Blocked(blocker.clone())));
        }
        for key in eligibility::named_blockers(issue) {
            if poll_context.is_open(&key).await? {
                return Ok(Some(Skip::Blocked(key)));
            }
        }
        self.find_duplicate(poll_context, issue).await
    }

    async fn find_duplicate(
        &self,
        poll_context: &PollContext<'_>,
        issue: &Issue,
    ) -> Result<Option<Skip>, OpError> {
        let open = self.open_pulls().await?;
        if let Some(skip) = eligibility::competing_pull(issue, &open, Utc::now()) {
            return Ok(Some(skip));
        }
        let repo = &self.context.repo;
        let branches = poll_context
            .branches
            .get_or_try_init(|| repo.branches())
            .await?;
        let prefix = &self.context.trigger.delivery.branch_prefix;
        for (name, _) in branches
            .iter()
            .filter(|(name, _)| selection::is_rival_branch(name, prefix, &issue.key))
        {
            if let Some(head) = repo.fetch(Remote::Branch(name)).await?
                && selection::is_recent(repo.committed_at(&head).await?, Utc::now())
            {
                return Ok(Some(Skip::HasBranch(name.clone())));
            }
        }
        Ok(None)
    }
}

impl PollContext<'_> {
    pub(super) fn query_match(&self, issue: &IssueKey) -> QueryMatch {
        let found = self.query_matches.get(issue);
        found.copied().unwrap_or(QueryMatch::Outside)
    }

    /// The count of comments misses one that replaces a deleted one. So the version changes once
    /// more when the tracker's throttle ends, and the comments are then read again.
    pub(super) fn issue_version(&self, issue: &Issue) -> u64 {
        let throttle = self.tracker.update_throttle();
        let is_throttled = polling::may_hide_comments(issue.updated_at, Utc::now(), throttle);
        version_of(&(issue, is_throttled))
    }

    fn is_queued(&self, issue: &Issue) -> bool {
        selection::is_in_queue(issue, &self.queue.by, &self.identity.login)
    }

    /// Whether this poll has already found out if the issue's author is an outsider.
    pub(super) fn knows_author(&self, issue: &Issue) -> bool {
        self.outsiders.contains_key(&author_login(issue))
    }

    /// Changes whenever the issue's rank or a cached skip may have.
    pub(super) fn queue_version(&self, issue: &Issue) -> u64 {
        version_of(&(self.issue_version(issue), self.query_match(&issue.key)))
    }

    /// An issue that cannot be read is not open.
    async fn is_open(&self, key: &IssueKey) -> Result<bool, OpError> {
        if self.listed.contains(key) {
            return Ok(true);
        }
        match self.tracker.issue(key).await.map_err(OpError::from) {
            Ok(issue) => Ok(issue.is_some_and(|it| it.is_open)),
            Err(OpError::Permanent(_)) => Ok(false),
            Err(transient) => Err(transient),
        }
    }

    /// Whether the issue is an outsider's, and not in the queue. This cheap check can only skip an
    /// issue. Starting one needs its `IssueHistory`.
    async fn needs_approval(&mut self, issue: &Issue) -> Result<bool, OpError> {
        if self.is_queued(issue) {
            return Ok(false);
        }
        let login = author_login(issue);
        if let Some(&is_outsider) = self.outsiders.get(&login) {
            return Ok(is_outsider);
        }
        let permissions = lookup::permissions(self.tracker, vec![&issue.author]).await?;
        let is_outsider = permissions.is_outsider(issue.author.as_ref());
        self.outsiders.insert(login, is_outsider);
        Ok(is_outsider)
    }
}

fn author_login(issue: &Issue) -> Option<String> {
    issue.author.as_ref().map(|author| author.login.clone())
}

fn version_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
