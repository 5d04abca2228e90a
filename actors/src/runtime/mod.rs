//! What every actor stands on.

mod board;
mod chore;
mod faults;
mod lookout;
mod outbox;
mod setback;
mod site;
mod world;

pub use board::{ActorKind, ActorState, ActorStatus, BudgetStatus};
pub(crate) use board::{Board, Presence};
pub(crate) use chore::{Chore, Panicked, ask, tell};
pub use faults::failpoint;
pub(crate) use faults::{outside_write, panic_point};
pub(crate) use lookout::Lookout;
pub(crate) use setback::{Setback, persist};
pub use site::Site;
pub(crate) use world::World;
pub use world::{Duty, Limits, Outside};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No holder of these locks leaves its data half changed, so a panic elsewhere spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
