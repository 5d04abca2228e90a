//! Adapters for the services that host repositories.

mod github;
pub(crate) mod net;

pub use github::GitHub;
