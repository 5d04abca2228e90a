//! Passivation: when many runs wait for a person, their coordinators stop, to free their memory.
//!
//! The run supervisor keeps a [`PassiveRun`] and a [`PullWatcher`] for each. It starts the
//! coordinator again from the store when a request arrives, or the pull request must be read.

use std::sync::Arc;

use super::pull_watcher::PullWatcher;
use super::{State, ToParent};
use crate::domain::Timestamp;
use crate::domain::run::Effect;
use crate::policy::pull_request::polling;
use crate::runtime::{OwnedTask, StatusHandle};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Passivation {
    /// The coordinator was started to read the pull request, and its poll has not begun.
    ReadDue,
    /// The run has changed or has been read. A later poll may allow it.
    NotYet,
    Allowed,
    /// The coordinator has stopped its effects, and waits to be stopped.
    Requested,
}

/// The timer that releases the worktree, with the start of the wait that it was set for.
pub(super) type ReleaseTimer = (Timestamp, Arc<OwnedTask>);

/// What a stopped coordinator leaves for the run's next one.
pub(crate) struct PassiveRun {
    pub status: StatusHandle,
    /// Set once the pull request must be read.
    pub is_read_due: bool,
    pub(super) release_timer: Option<ReleaseTimer>,
}

impl State {
    /// Whether `effect` is the poll that this coordinator was started for.
    pub(super) fn take_due_read(&mut self, effect: &Effect) -> bool {
        let is_due =
            self.passivation == Passivation::ReadDue && matches!(effect, Effect::PollPull { .. });
        if is_due {
            self.passivation = Passivation::NotYet;
        }
        is_due
    }

    /// Asks the parent to stop this coordinator, if it may. Returns whether it has.
    pub(super) fn try_passivate(&mut self) -> bool {
        let may_passivate =
            self.passivation == Passivation::Allowed && polling::can_passivate(&self.run);
        let Some(pull) = self.run.work.pull.as_ref().filter(|_| may_passivate) else {
            return false;
        };
        let watcher = PullWatcher::new(&self.shared, &self.context, pull);
        if !watcher.is_batched() {
            return false;
        }
        self.passivation = Passivation::Requested;
        self.running.clear();
        self.update_status();
        let passive = PassiveRun {
            status: self.status.clone(),
            is_read_due: false,
            release_timer: self.release_timer.clone(),
        };
        (self.parent)(ToParent::Passivate {
            requests: self.requests,
            passive,
            watcher: Box::new(watcher),
        });
        true
    }
}
