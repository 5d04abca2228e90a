//! The keys that depend on a trigger's provider.

use std::num::NonZeroUsize;
use std::path::{Component, Path};

use super::daemon::Daemon;
use super::field::Field;
use super::section::Section;
use super::{errand, queue, schedule, source};
use crate::keyword::keywords;
use crate::provider::ProviderKind;
use crate::{DispatchCondition, ForgeSource, Grooming, ItemPoll, Provider, Scheduled, Webhook};

const MAX_QUEUE_DEPTH: NonZeroUsize = NonZeroUsize::new(10).expect("10 is not zero");
const MAX_WRITES: usize = 20;
const BACKLOG_PATHS: [&str; 2] = ["docs/ideas/backlog.md", "docs/roadmap/now-next-later.md"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Concurrency {
    Serial,
    Parallel,
}

keywords!(Concurrency { Serial => "serial", Parallel => "parallel" });

/// How a trigger's work comes in.
pub(super) struct Intake {
    pub provider: Provider,
    pub forge: Option<ForgeSource>,
    /// Set where the provider overrules the usual value.
    pub max_concurrent: Option<NonZeroUsize>,
}

pub(super) fn kind(section: Section<'_>) -> Option<ProviderKind> {
    let field = section.require("provider", "github_queue_poll")?;
    field.one_of(ProviderKind::all(), ProviderKind::keyword)
}

pub(super) fn read(
    kind: ProviderKind,
    section: Section<'_>,
    daemon: &Daemon<'_>,
) -> Option<Intake> {
    let source = section.section("source");
    let forge = source::forge(kind, source, daemon);
    let poll = |subject| item_poll(kind, section, subject);
    let provider = match kind {
        ProviderKind::ForgeQueue(host) => {
            Provider::ForgeQueue(host, queue::on_forge(section, daemon))
        }
        ProviderKind::LocalQueue => Provider::LocalQueue {
            queue: queue::local(section, daemon),
            folder: source
                .require("dir", "~/issues")?
                .existing_path(daemon.env)?,
        },
        ProviderKind::Webhook => Provider::Webhook(webhook(section, daemon)),
        ProviderKind::Schedule => Provider::Schedule(scheduled(section, daemon)?),
        ProviderKind::Grooming => Provider::Grooming(grooming(section, daemon)?),
        ProviderKind::GitHubIssues => Provider::GitHubIssues(poll("issues")),
        ProviderKind::GitHubPulls => Provider::GitHubPulls(poll("pull_request")),
        ProviderKind::GitLab => {
            let poll = poll("merge_request");
            Provider::GitLab(source::gitlab(source, daemon.env)?, poll)
        }
    };
    let max_concurrent =
        (kind == ProviderKind::Webhook).then(|| webhook_concurrency(section, daemon));
    Some(Intake {
        provider,
        forge,
        max_concurrent,
    })
}

fn webhook(section: Section<'_>, daemon: &Daemon<'_>) -> Webhook {
    let host = daemon.webhook_address.ip();
    if section.get("hmacSecret").is_none() && !host.is_loopback() {
        section.field.report.error(section.field.diagnostic(format!(
            "`hmacSecret` is missing, so anyone who reaches {host} could start a run; add \
             `hmacSecret: $NAME`, or unset WORKRAIL_TRIGGER_HOST"
        )));
    }
    let usual_depth = (concurrency(section) == Concurrency::Serial).then_some(MAX_QUEUE_DEPTH);
    Webhook {
        errand: errand::from_payload(section),
        hmac_secret: section.secret("hmacSecret", daemon.env),
        dispatch_condition: section.read("dispatchCondition", dispatch_condition),
        max_queue_depth: section
            .read("maxQueueDepth", Field::capacity)
            .or(usual_depth),
    }
}

fn concurrency(section: Section<'_>) -> Concurrency {
    let mode = section.read("concurrencyMode", Field::keyword);
    mode.unwrap_or(Concurrency::Serial)
}

fn webhook_concurrency(section: Section<'_>, daemon: &Daemon<'_>) -> NonZeroUsize {
    let field = section.get("maxConcurrent");
    if concurrency(section) == Concurrency::Parallel {
        return field
            .and_then(Field::capacity)
            .unwrap_or(daemon.max_concurrent_sessions);
    }
    if let Some(field) = field {
        field.warn("has no effect on a serial webhook; add `concurrencyMode: parallel`");
    }
    NonZeroUsize::MIN
}

fn dispatch_condition(field: Field<'_>) -> Option<DispatchCondition> {
    let section = field.section();
    let payload_path = section
        .require("payloadPath", "$.action")
        .and_then(Field::parsed);
    let equals = section.require("equals", "opened")?.verbatim()?.to_owned();
    Some(DispatchCondition {
        payload_path: payload_path?,
        equals,
    })
}

fn scheduled(section: Section<'_>, daemon: &Daemon<'_>) -> Option<Scheduled> {
    if section.get("workflowId").is_none() {
        // The goal is all that the pipeline would be told.
        section.require("goal", "Update the dependencies");
    }
    let file_issues = section.read("fileIssues", Field::flag).unwrap_or(false);
    let max_writes = file_issues
        .then(|| section.read("maxWrites", Field::count))
        .flatten();
    Some(Scheduled {
        errand: errand::fixed(section),
        file_issues,
        max_writes: max_writes.unwrap_or(MAX_WRITES),
        schedule: schedule::required(section, daemon.env)?,
    })
}

fn grooming(section: Section<'_>, daemon: &Daemon<'_>) -> Option<Grooming> {
    Some(Grooming {
        after_merge: section.read("afterMerge", Field::flag).unwrap_or(false),
        backlog_paths: section
            .read("backlogPaths", backlog_paths)
            .unwrap_or_else(|| BACKLOG_PATHS.map(str::to_owned).into()),
        proactive: section.read("proactive", Field::flag).unwrap_or(false),
        max_writes: section
            .read("maxWrites", Field::count)
            .unwrap_or(MAX_WRITES),
        max_shapings: section.read("maxShapings", Field::count).unwrap_or(2),
        assumed_queue: queue::assumed(section, daemon),
        schedule: schedule::required(section, daemon.env)?,
    })
}

fn backlog_paths(field: Field<'_>) -> Option<Vec<String>> {
    let inside = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
    let paths = field.names()?;
    if let Some(path) = paths
        .iter()
        .find(|path| !Path::new(path).components().all(inside))
    {
        return field.refuse(format!(
            "has {path}, which is outside the repository; write a path from its root, as in \
             docs/backlog.md"
        ));
    }
    Some(paths)
}

/// `subject` is the first half of this provider's event names.
fn item_poll(kind: ProviderKind, section: Section<'_>, subject: &str) -> ItemPoll {
    let is_pulls = kind == ProviderKind::GitHubPulls;
    if !is_pulls {
        section.require("workflowId", "wr.discovery");
    }
    let errand = errand::from_payload(section);
    let source = section.section("source");
    let names = |key| source.read(key, Field::names).unwrap_or_default();
    let actions = source.read("events", |field| actions(field, subject));
    let wants = |action: &str| {
        actions
            .as_ref()
            .is_none_or(|all| all.iter().any(|each| each == action))
    };
    ItemPoll {
        errand,
        on_opened: wants("opened"),
        on_updated: wants("updated"),
        exclude_authors: names("excludeAuthors"),
        not_labels: names("notLabels"),
        label_filter: names("labelFilter"),
        reviewer_login: is_pulls
            .then(|| source.read("reviewerLogin", Field::text))
            .flatten(),
    }
}

fn actions(field: Field<'_>, subject: &str) -> Option<Vec<String>> {
    let cure = format!("use {subject}.opened, {subject}.updated or both");
    let mut actions = Vec::new();
    for event in field.names()? {
        match event.split_once('.').filter(|(first, _)| *first == subject) {
            Some((_, action @ ("opened" | "updated"))) => actions.push(action.to_owned()),
            _ => field.warn(format!("has {event}, which is never seen here; {cure}")),
        }
    }
    if actions.is_empty() {
        return field.refuse(format!("has no event that can start a run; {cure}"));
    }
    Some(actions)
}
