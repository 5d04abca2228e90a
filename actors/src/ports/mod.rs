//! Where the outside world begins. Adapters implement these traits, and decide nothing.

mod agents;
mod forge;
mod model;
mod notifier;
mod reviewer;
mod sources;
mod store;
mod tools;
mod workspace;

pub use agents::*;
pub use forge::*;
pub use model::*;
pub use notifier::*;
pub use reviewer::*;
pub use sources::*;
pub use store::*;
pub use tools::*;
pub use workspace::*;
