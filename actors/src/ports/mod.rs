//! Where the outside world begins. Adapters implement these traits, and decide nothing.

mod agents;
mod forge;
mod model;
mod sources;
mod store;
mod tools;
mod workspace;

pub use agents::*;
pub use forge::*;
pub use model::*;
pub use sources::*;
pub use store::*;
pub use tools::*;
pub use workspace::*;
