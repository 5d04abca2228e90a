//! Where the operator's commands and the webhooks come in.

mod handle;
mod plan;
mod tree;

pub use handle::{Desk, DeskError, pause_of};
pub use plan::Plan;
pub use tree::Tree;
