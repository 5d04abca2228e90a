//! Chooses the worker that an effect should go to first, and how long a worker keeps a worktree.

use std::time::Duration;

use crate::domain::{RunState, Timestamp};
use crate::ports::{Placement, WorkerStatus};

/// The queue replaces a dead worker well before this.
const MAX_ABSENCE: Duration = Duration::from_secs(20);

/// Prefers `holder`, the worker with the run's worktree, if it could start the effect now.
pub(crate) fn placement(
    label: Option<&str>,
    holder: Option<&str>,
    live: &[WorkerStatus],
) -> Placement {
    let preferred = live
        .iter()
        .find(|worker| Some(worker.name.as_str()) == holder && can_start(worker, label));
    Placement {
        label: label.map(str::to_owned),
        preferred_worker: preferred.map(|worker| worker.name.clone()),
    }
}

/// Whether to queue an effect anew, whose worker has not been live for `absence`. A worker that
/// reaches the queue but not the store would keep it for ever.
pub(crate) fn is_stranded(absence: Duration, label: Option<&str>, live: &[WorkerStatus]) -> bool {
    absence >= MAX_ABSENCE && live.iter().any(|worker| can_start(worker, label))
}

fn can_start(worker: &WorkerStatus, label: Option<&str>) -> bool {
    label.is_none_or(|label| worker.labels.iter().any(|it| it == label))
        && worker.paused.is_none()
        && worker.running < worker.slots
}

/// A worker's copy of a run's worktree.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WorktreeCopy {
    /// False once another worker has had the run.
    pub is_holder: bool,
    pub has_newest_files: bool,
    pub unused_for: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorktreeAction {
    Keep,
    /// Holds the time at which the run began to wait.
    Release(Timestamp),
    Remove,
}

/// A worker frees the worktree of a run that waits for a person, as one machine does. A session never
/// comes back to a copy that lacks the newest files.
pub(crate) fn worktree_action(
    state: RunState,
    waiting_since: Option<Timestamp>,
    copy: WorktreeCopy,
    idle_limit: Duration,
) -> WorktreeAction {
    if state == RunState::Ended || !copy.is_holder {
        return WorktreeAction::Remove;
    }
    match waiting_since.filter(|_| copy.unused_for >= idle_limit) {
        None => WorktreeAction::Keep,
        Some(since) if copy.has_newest_files => WorktreeAction::Release(since),
        Some(_) => WorktreeAction::Remove,
    }
}

/// What a run shows while no worker has its effect.
pub(crate) fn describe_wait(label: Option<&str>, problem: Option<&str>) -> String {
    let mut text = "waiting for a worker".to_owned();
    if let Some(label) = label {
        text += &format!(" with the label {label}");
    }
    if let Some(problem) = problem {
        text += &format!(": {problem}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_stays_until_its_run_ends_moves_or_waits_long_for_a_person() {
        let (since, limit) = (Timestamp::UNIX_EPOCH, Duration::from_secs(60));
        let idle = WorktreeCopy {
            is_holder: true,
            has_newest_files: true,
            unused_for: limit,
        };
        let (mut recent, mut outdated, mut moved) = (idle, idle, idle);
        (
            recent.unused_for,
            outdated.has_newest_files,
            moved.is_holder,
        ) = (limit / 2, false, false);
        let for_person = |copy| worktree_action(RunState::Waiting, Some(since), copy, limit);
        assert_eq!(for_person(recent), WorktreeAction::Keep);
        assert_eq!(for_person(idle), WorktreeAction::Release(since));
        assert_eq!(for_person(outdated), WorktreeAction::Remove);

        let otherwise = |state, copy| worktree_action(state, None, copy, limit);
        assert_eq!(otherwise(RunState::Waiting, idle), WorktreeAction::Keep);
        assert_eq!(otherwise(RunState::Running, moved), WorktreeAction::Remove);
        assert_eq!(otherwise(RunState::Ended, recent), WorktreeAction::Remove);
    }

    fn ready_worker() -> WorkerStatus {
        WorkerStatus {
            name: "one".to_owned(),
            version: String::new(),
            labels: vec!["gpu".to_owned()],
            slots: 2,
            running: 1,
            paused: None,
        }
    }

    #[test]
    fn an_absent_workers_effect_is_queued_anew_once_another_could_start_it() {
        let live = [ready_worker()];
        assert!(is_stranded(MAX_ABSENCE, None, &live));
        assert!(!is_stranded(MAX_ABSENCE / 2, None, &live));
        assert!(!is_stranded(MAX_ABSENCE, Some("arm"), &live));
        assert!(!is_stranded(MAX_ABSENCE, None, &[]));
    }

    #[test]
    fn the_holder_is_preferred_only_if_it_could_start_now() {
        let ready = ready_worker();
        let is_preferred = |label, holder, worker: &WorkerStatus| {
            let placement = placement(label, holder, std::slice::from_ref(worker));
            placement.preferred_worker.is_some()
        };
        assert!(is_preferred(None, Some("one"), &ready));
        assert!(is_preferred(Some("gpu"), Some("one"), &ready));
        assert!(!is_preferred(Some("arm"), Some("one"), &ready));
        assert!(!is_preferred(None, Some("lost"), &ready));
        assert!(!is_preferred(None, None, &ready));

        let (mut full, mut draining) = (ready.clone(), ready);
        (full.running, draining.paused) = (2, Some("draining".to_owned()));
        assert!(!is_preferred(None, Some("one"), &full));
        assert!(!is_preferred(None, Some("one"), &draining));
    }
}
