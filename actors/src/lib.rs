//! WorkTrain's supervision tree, the pure decisions that it acts on, and its ports.
//!
//! ```text
//! supervisor
//! ├── queue_poller          one a trigger
//! ├── grooming_scheduler
//! ├── delivery              one a repository
//! └── run_supervisor
//!     └── coordinator       one a run
//!         └── session       one a session
//! ```

pub mod domain;
pub mod ports;

mod coordinator;
mod delivery;
mod desk;
mod grooming_scheduler;
mod intake;
mod lookup;
mod memos;
mod policy;
mod queue_poller;
mod retention;
mod run_supervisor;
mod runtime;
mod session;
mod supervisor;

pub use desk::{Desk, DeskError, Plan, pause_of};
pub use intake::Admission;
pub use policy::pipeline::{Order, Refusal, Retry, Run};
pub use policy::secrets::Secrets;
pub use policy::wording::duration as describe_duration;
pub use queue_poller::{Candidate, Preview};
pub use runtime::{
    ActorKind, ActorState, ActorStatus, BudgetStatus, Duty, Limits, Outside, Site, failpoint,
};
pub use supervisor::Tree;
