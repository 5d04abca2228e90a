//! Old runs give up their transcripts, their refs and the branch that they merged.

use std::sync::Arc;

use chrono::Utc;

use crate::domain::RunSummary;
use crate::policy::retention::{between_sweeps, cutoff, spent_branch};
use crate::runtime::{Setback, World, outside_write};

pub async fn enforce(world: Arc<World>) {
    loop {
        let retention = world.limits().retention;
        match world
            .store
            .expired_runs(cutoff(Utc::now(), retention))
            .await
        {
            Ok(runs) => {
                for run in runs {
                    if let Err(error) = expire(&world, &run).await {
                        tracing::warn!(run = %run.id, %error, "an old run could not be cleaned up");
                    }
                }
            }
            Err(error) => tracing::warn!(%error, "old runs could not be listed"),
        }
        tokio::time::sleep(between_sweeps(retention)).await;
    }
}

async fn expire(world: &World, run: &RunSummary) -> Result<(), Setback> {
    if let Some(site) = world.site(&run.trigger) {
        if let Some((branch, head)) = spent_branch(run) {
            let deletion = site.workspace.delete_branch(branch, head);
            match outside_write("git.delete", deletion)
                .await
                .map_err(Setback::from)
            {
                Err(Setback::Lasting(reason)) => {
                    tracing::warn!(branch, reason, "a merged branch stays")
                }
                other => other?,
            }
        }
        // A retry may have taken the run up again since it was listed.
        if world
            .store
            .summary(&run.id)
            .await?
            .is_some_and(|now| now.closed)
        {
            site.workspace.forget(&run.id).await?;
        }
    }
    Ok(world.store.drop_transcripts(&run.id).await?)
}
