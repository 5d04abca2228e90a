//! What every actor stands on.

mod board;
mod chore;
mod faults;
mod lock;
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
