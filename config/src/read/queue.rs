//! Which issues a queue takes, and in what order.

use super::daemon::Daemon;
use super::field::Field;
use super::schedule;
use super::section::Section;
use crate::keyword::keywords;
use crate::{QUEUE_LABEL, Queue, QueuedBy, WorkOnAll};

const SKIP_LABEL: &str = "worktrain:skip";
const PRIORITY_LABELS: [&str; 3] = ["priority:high", "priority:medium", "priority:low"];

#[derive(Clone, Copy)]
enum QueueType {
    Label,
    Assignee,
}

keywords!(QueueType { Label => "label", Assignee => "assignee" });

pub(super) fn on_forge(section: Section<'_>, daemon: &Daemon<'_>) -> Queue {
    Queue {
        by: queued_by(section, daemon),
        work_on_all: work_on_all(section, daemon),
        hmac_secret: section.secret("hmacSecret", daemon.env),
        ..local(section, daemon)
    }
}

/// The queue that a grooming trigger works for, when another daemon runs it.
pub(super) fn assumed(section: Section<'_>, daemon: &Daemon<'_>) -> Queue {
    Queue {
        by: queued_by(section, daemon),
        exclude_labels: vec![SKIP_LABEL.to_owned()],
        priority_labels: PRIORITY_LABELS.map(str::to_owned).into(),
        work_on_all: work_on_all(section, daemon),
        schedule: None,
        hmac_secret: None,
    }
}

/// A file is queued by being in the folder.
pub(super) fn local(section: Section<'_>, daemon: &Daemon<'_>) -> Queue {
    let excluded = section
        .get("excludeLabels")
        .or(daemon.inherited.exclude_labels);
    let mut exclude_labels = excluded.and_then(Field::names).unwrap_or_default();
    if !exclude_labels.iter().any(|label| label == SKIP_LABEL) {
        exclude_labels.push(SKIP_LABEL.to_owned());
    }
    Queue {
        by: QueuedBy::Label(QUEUE_LABEL.to_owned()),
        exclude_labels,
        priority_labels: section
            .read("priorityLabels", Field::names)
            .unwrap_or_else(|| PRIORITY_LABELS.map(str::to_owned).into()),
        work_on_all: None,
        schedule: schedule::optional(section, daemon.env),
        hmac_secret: None,
    }
}

fn queued_by(section: Section<'_>, daemon: &Daemon<'_>) -> QueuedBy {
    let inherited = &daemon.inherited;
    let queue_type = section.get("queueType").or(inherited.queue_type);
    let (label, user) = (section.get("queueLabel"), section.get("queueUser"));
    match queue_type
        .and_then(Field::keyword)
        .unwrap_or(QueueType::Label)
    {
        QueueType::Label => {
            if let Some(user) = user {
                user.warn("has no effect on a queue by label; add `queueType: assignee`");
            }
            let label = label.or(inherited.queue_label).and_then(Field::text);
            QueuedBy::Label(label.unwrap_or_else(|| QUEUE_LABEL.to_owned()))
        }
        QueueType::Assignee => {
            if let Some(label) = label {
                label.warn("has no effect on a queue by assignee; set `queueType: label`");
            }
            QueuedBy::Assignee(user.or(inherited.queue_user).and_then(Field::text))
        }
    }
}

fn work_on_all(section: Section<'_>, daemon: &Daemon<'_>) -> Option<WorkOnAll> {
    let inherited = &daemon.inherited;
    let exclusions = section.get("workOnAllExclusions");
    let switch = section.get("workOnAll").or(inherited.work_on_all);
    if switch.and_then(Field::flag) != Some(true) {
        exclusions?
            .warn("has no effect without `workOnAll: true`; add that, or use `excludeLabels`");
        return None;
    }
    let exclusions = exclusions.or(inherited.work_on_all_exclusions);
    let exclusions = exclusions.and_then(Field::names).unwrap_or_default();
    Some(WorkOnAll { exclusions })
}
