//! What all the work on one remote shares.

use std::path::PathBuf;
use std::sync::Arc;

use worktrain_config::Committer;

use super::TokenSource;
use super::address::Address;
use super::repository::Repository;

/// One trigger's use of a remote: its repository, with that trigger's name and login.
pub struct GitWorkspace {
    pub(super) home: PathBuf,
    pub(super) repository: Arc<Repository>,
    pub(super) origin: Address,
    pub(super) committer: Committer,
    pub(super) token: Option<Arc<dyn TokenSource>>,
}
