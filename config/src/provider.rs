//! The ways in which work arrives.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use crate::{ForgeKind, PayloadPath, Schedule};

#[derive(Debug, Clone)]
pub enum Provider {
    /// A queue of issues on any forge.
    GitHubQueue(Queue),
    LocalQueue {
        folder: PathBuf,
        queue: Queue,
    },
    Webhook(Webhook),
    Schedule(Scheduled),
    Grooming(Grooming),
    GitHubIssues(ItemPoll),
    GitHubPulls(ItemPoll),
    GitLab(GitLabSource, ItemPoll),
    /// A checkout with no trigger in the file: its runs come from `dispatch`.
    Manual,
}

impl Provider {
    /// The value of the `provider` key.
    pub fn name(&self) -> &'static str {
        match self {
            Self::GitHubQueue(queue) if queue.named_for == ForgeKind::Gitea => "gitea_queue_poll",
            Self::GitHubQueue(_) => "github_queue_poll",
            Self::LocalQueue { .. } => "local_queue_poll",
            Self::Webhook(_) => "generic",
            Self::Schedule(_) => "schedule",
            Self::Grooming(_) => "grooming",
            Self::GitHubIssues(_) => "github_issues_poll",
            Self::GitHubPulls(_) => "github_prs_poll",
            Self::GitLab(..) => "gitlab_poll",
            Self::Manual => "manual",
        }
    }

    pub fn queue(&self) -> Option<&Queue> {
        match self {
            Self::GitHubQueue(queue) | Self::LocalQueue { queue, .. } => Some(queue),
            _ => None,
        }
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        match self {
            Self::Schedule(scheduled) => Some(&scheduled.schedule),
            Self::Grooming(grooming) => Some(&grooming.schedule),
            _ => self.queue()?.schedule.as_ref(),
        }
    }

    pub fn errand(&self) -> Option<&Errand> {
        match self {
            Self::Webhook(webhook) => Some(&webhook.errand),
            Self::Schedule(scheduled) => Some(&scheduled.errand),
            Self::GitHubIssues(poll) | Self::GitHubPulls(poll) | Self::GitLab(_, poll) => {
                Some(&poll.errand)
            }
            _ => None,
        }
    }

    pub(crate) fn secret(&self) -> Option<&SecretString> {
        match self {
            Self::Webhook(webhook) => webhook.hmac_secret.as_ref(),
            Self::GitLab(source, _) => Some(&source.token),
            _ => self.queue()?.hmac_secret.as_ref(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Queue {
    /// The forge in the name of a forge queue's provider.
    pub(crate) named_for: ForgeKind,
    pub by: QueuedBy,
    /// Always holds `worktrain:skip`.
    pub exclude_labels: Vec<String>,
    /// Most urgent first.
    pub priority_labels: Vec<String>,
    pub work_on_all: Option<WorkOnAll>,
    /// With a schedule, work is claimed only when it fires.
    pub schedule: Option<Schedule>,
    /// A GitHub webhook for this queue wakes its poller. Setting this opens the port.
    pub hmac_secret: Option<SecretString>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum QueuedBy {
    Label(String),
    /// `None` means the token's user.
    Assignee(Option<String>),
}

#[derive(Debug, Clone)]
pub struct WorkOnAll {
    /// Labels that keep an issue out, unless a writer has queued it.
    pub exclusions: Vec<String>,
}

/// What a run of one workflow is told, and who hears how it ended.
#[derive(Clone)]
pub struct Errand {
    pub goal: String,
    pub goal_template: Option<String>,
    pub context_mapping: BTreeMap<String, PayloadPath>,
    pub callback_url: Option<Url>,
    pub on_complete: Option<OnComplete>,
}

impl Errand {
    /// The part of the callback's address that may be shown: its path is often its secret.
    pub(crate) fn callback_origin(&self) -> Option<String> {
        let url = self.callback_url.as_ref()?;
        Some(url.origin().ascii_serialization())
    }
}

impl fmt::Debug for Errand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Errand")
            .field("goal", &self.goal)
            .field("goal_template", &self.goal_template)
            .field("context_mapping", &self.context_mapping)
            .field("callback_url", &self.callback_origin())
            .field("on_complete", &self.on_complete)
            .finish()
    }
}

#[derive(Debug, Clone)]
pub struct OnComplete {
    pub run_on: RunOn,
    pub workflow_id: String,
    pub goal: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunOn {
    Success,
    Failure,
    Always,
}

/// `concurrencyMode: serial` is a trigger whose `max_concurrent` is 1.
#[derive(Debug, Clone)]
pub struct Webhook {
    pub errand: Errand,
    pub hmac_secret: Option<SecretString>,
    pub dispatch_condition: Option<DispatchCondition>,
    /// `None` for a parallel trigger that sets no depth.
    pub max_queue_depth: Option<NonZeroUsize>,
}

#[derive(Debug, Clone)]
pub struct DispatchCondition {
    pub payload_path: PayloadPath,
    pub equals: String,
}

#[derive(Debug, Clone)]
pub struct Scheduled {
    pub schedule: Schedule,
    pub errand: Errand,
    pub file_issues: bool,
    pub max_writes: usize,
}

#[derive(Debug, Clone)]
pub struct Grooming {
    pub schedule: Schedule,
    pub after_merge: bool,
    /// Relative to the repository's root.
    pub backlog_paths: Vec<String>,
    pub proactive: bool,
    pub max_writes: usize,
    pub max_shapings: usize,
    /// What counts as queued when the file has no queue for the repository.
    pub assumed_queue: Queue,
}

#[derive(Debug, Clone)]
pub struct ItemPoll {
    pub errand: Errand,
    pub on_opened: bool,
    pub on_updated: bool,
    pub exclude_authors: Vec<String>,
    pub not_labels: Vec<String>,
    pub label_filter: Vec<String>,
    pub reviewer_login: Option<String>,
}

#[derive(Debug, Clone)]
pub struct GitLabSource {
    pub base_url: Url,
    pub project_id: String,
    pub token: SecretString,
}
