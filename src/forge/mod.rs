//! Adapters for the services that host repositories.

mod gitea;
mod github;
pub(crate) mod net;

pub use gitea::Gitea;
pub use github::GitHub;
