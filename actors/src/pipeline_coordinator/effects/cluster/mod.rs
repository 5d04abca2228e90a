//! Performs effects when the store is shared.
//!
//! - `daemon`: keeps the daemon's worktree and the checkpoints in step around each effect.
//! - `remote`: hands an effect to a worker, and `waiting` waits for its result.
//! - `commands`: runs sessions and commands from the checkpoints, on a worker or a daemon without
//!   workers.
//! - `site`: what a running effect knows about its machine.

mod commands;
mod daemon;
mod remote;
mod site;
mod waiting;

use futures::future::BoxFuture;

use super::EffectRunner;
use crate::policy::cluster::checkpoint;
use crate::policy::pipeline::EffectResult;
use crate::policy::text::secrets::Secrets;
use crate::ports::Checkout;
use crate::runtime::checkpoints::Checkpoints;
use crate::runtime::{Cluster, OpError};

pub(crate) use site::{Site, WorkerSite};

impl EffectRunner {
    /// Performs the effect as a single machine does. Boxed, because many futures would hold it.
    fn attempt_here(&self, failures: u32) -> BoxFuture<'_, Result<EffectResult, OpError>> {
        Box::pin(self.attempt(failures))
    }

    async fn load_checkpoints(&self, cluster: &Cluster) -> Result<Checkpoints, OpError> {
        let lease = self.site.lease().cloned();
        Checkpoints::load(cluster, &self.context, &self.run.id, lease).await
    }

    fn branch_checkout(&self) -> Result<Checkout, OpError> {
        let prefix = &self.context.trigger.delivery.branch_prefix;
        Ok(checkpoint::checkout_of(self.run.branch()?, prefix))
    }

    pub(super) async fn secrets_found_by_workers(&self) -> Result<Secrets, OpError> {
        match &self.shared.cluster {
            Some(cluster) => Ok(self.load_checkpoints(cluster).await?.found_secrets()),
            None => Ok(Secrets::default()),
        }
    }

    /// Lets the fix session read a log on whichever machine it runs.
    pub(super) async fn share_log(&self, name: &str, log: &str) -> Result<(), OpError> {
        if let Some(cluster) = &self.shared.cluster {
            let mut checkpoints = self.load_checkpoints(cluster).await?;
            checkpoints.add_log(name, log).await?;
        }
        Ok(())
    }
}
