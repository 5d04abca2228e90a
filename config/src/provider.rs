//! The ways in which work arrives.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use crate::keyword::Keyword;
use crate::{DispatchCondition, Errand, ForgeKind, Schedule};

#[derive(Debug, Clone)]
pub enum Provider {
    /// The kind is the one in the provider's name. The trigger's `forge` says which is used.
    ForgeQueue(ForgeKind, Queue),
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
        let kind = match self {
            Self::ForgeQueue(forge, _) => ProviderKind::ForgeQueue(*forge),
            Self::LocalQueue { .. } => ProviderKind::LocalQueue,
            Self::Webhook(_) => ProviderKind::Webhook,
            Self::Schedule(_) => ProviderKind::Schedule,
            Self::Grooming(_) => ProviderKind::Grooming,
            Self::GitHubIssues(_) => ProviderKind::GitHubIssues,
            Self::GitHubPulls(_) => ProviderKind::GitHubPulls,
            Self::GitLab(..) => ProviderKind::GitLab,
            Self::Manual => return "manual",
        };
        kind.keyword()
    }

    pub fn queue(&self) -> Option<&Queue> {
        match self {
            Self::ForgeQueue(_, queue) | Self::LocalQueue { queue, .. } => Some(queue),
            Self::Webhook(_)
            | Self::Schedule(_)
            | Self::Grooming(_)
            | Self::GitHubIssues(_)
            | Self::GitHubPulls(_)
            | Self::GitLab(..)
            | Self::Manual => None,
        }
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        match self {
            Self::Schedule(scheduled) => Some(&scheduled.schedule),
            Self::Grooming(grooming) => Some(&grooming.schedule),
            Self::ForgeQueue(_, queue) | Self::LocalQueue { queue, .. } => queue.schedule.as_ref(),
            Self::Webhook(_)
            | Self::GitHubIssues(_)
            | Self::GitHubPulls(_)
            | Self::GitLab(..)
            | Self::Manual => None,
        }
    }

    pub fn errand(&self) -> Option<&Errand> {
        match self {
            Self::Webhook(webhook) => Some(&webhook.errand),
            Self::Schedule(scheduled) => Some(&scheduled.errand),
            Self::GitHubIssues(poll) | Self::GitHubPulls(poll) | Self::GitLab(_, poll) => {
                Some(&poll.errand)
            }
            Self::ForgeQueue(..) | Self::LocalQueue { .. } | Self::Grooming(_) | Self::Manual => {
                None
            }
        }
    }

    pub(crate) fn secret(&self) -> Option<&SecretString> {
        match self {
            Self::Webhook(webhook) => webhook.hmac_secret.as_ref(),
            Self::GitLab(source, _) => Some(&source.token),
            Self::ForgeQueue(_, queue) | Self::LocalQueue { queue, .. } => {
                queue.hmac_secret.as_ref()
            }
            Self::Schedule(_)
            | Self::Grooming(_)
            | Self::GitHubIssues(_)
            | Self::GitHubPulls(_)
            | Self::Manual => None,
        }
    }
}

/// What the `provider` key may say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProviderKind {
    ForgeQueue(ForgeKind),
    LocalQueue,
    Webhook,
    Schedule,
    Grooming,
    GitHubIssues,
    GitHubPulls,
    GitLab,
}

impl ProviderKind {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let forge_queues = ForgeKind::ALL.iter().copied().map(Self::ForgeQueue);
        forge_queues.chain([
            Self::LocalQueue,
            Self::Webhook,
            Self::Schedule,
            Self::Grooming,
            Self::GitHubIssues,
            Self::GitHubPulls,
            Self::GitLab,
        ])
    }

    pub fn keyword(self) -> &'static str {
        match self {
            Self::ForgeQueue(forge) => forge.row().queue_provider,
            Self::LocalQueue => "local_queue_poll",
            Self::Webhook => "generic",
            Self::Schedule => "schedule",
            Self::Grooming => "grooming",
            Self::GitHubIssues => "github_issues_poll",
            Self::GitHubPulls => "github_prs_poll",
            Self::GitLab => "gitlab_poll",
        }
    }

    pub fn has_errand(self) -> bool {
        match self {
            Self::Webhook
            | Self::Schedule
            | Self::GitHubIssues
            | Self::GitHubPulls
            | Self::GitLab => true,
            Self::ForgeQueue(_) | Self::LocalQueue | Self::Grooming => false,
        }
    }

    /// Whether `source` must name a repository and its credentials.
    pub fn needs_forge(self) -> bool {
        match self {
            Self::ForgeQueue(_) | Self::GitHubIssues | Self::GitHubPulls => true,
            Self::LocalQueue | Self::Webhook | Self::Schedule | Self::Grooming | Self::GitLab => {
                false
            }
        }
    }

    /// Whether `queue-config.json` gives its repository, token and poll interval.
    pub fn inherits_source(self) -> bool {
        self == Self::ForgeQueue(ForgeKind::GitHub)
    }
}

#[derive(Debug, Clone)]
pub struct Queue {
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
