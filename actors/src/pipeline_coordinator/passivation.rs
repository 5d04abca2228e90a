//! Passivation: when many runs wait for a person, their coordinators stop, to free their memory.
//!
//! The run supervisor keeps a [`PassiveRun`] for each. It starts the coordinator again from the
//! store when a request arrives, or the pull request must be read.

use super::pull_watcher::PullWatcher;
use super::{State, ToParent};
use crate::policy::pull_request::polling;
use crate::runtime::{OwnedTask, StatusHandle};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Passivation {
    /// The run has changed, or its pull request must be read. A later poll may allow it.
    NotYet,
    Allowed,
    /// The coordinator has stopped its effects, and waits to be stopped.
    Requested,
}

impl Passivation {
    pub fn at_start(is_pull_due: bool) -> Self {
        if is_pull_due {
            Self::NotYet
        } else {
            Self::Allowed
        }
    }
}

/// What stays in memory of a run whose coordinator has stopped.
pub(crate) struct PassiveRun {
    watcher: PullWatcher,
    _status: StatusHandle,
    _release_timer: Option<OwnedTask>,
}

impl PassiveRun {
    pub async fn wait_until_due(mut self) {
        self.watcher.wait_until_due().await;
    }
}

impl State {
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
        let run = PassiveRun {
            watcher,
            _status: self.status.clone(),
            _release_timer: self.release_timer.take().map(|(_, timer)| timer),
        };
        (self.parent)(ToParent::Passivate {
            requests: self.requests,
            run,
        });
        true
    }
}
