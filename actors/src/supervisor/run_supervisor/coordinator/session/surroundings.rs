use std::sync::Arc;

use tokio::sync::watch;
use worktrain_config::Allowance;

use crate::domain::Remark;
use crate::runtime::{Site, World};

/// What all the sessions of one phase share.
#[derive(Clone)]
pub(crate) struct Surroundings {
    pub world: Arc<World>,
    pub site: Arc<Site>,
    pub run_name: String,
    pub allowance: Allowance,
    pub remarks: watch::Receiver<Vec<Remark>>,
    /// Tells the run that its provider and its budget have let a call through.
    pub on_first_reply: Arc<dyn Fn() + Send + Sync>,
}
