//! Old runs give up their transcripts, their refs and the branch that they merged.

use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};

use crate::domain::{Job, PipelineOutcome, RunSummary};
use crate::runtime::{Setback, World, outside_write};

pub async fn enforce(world: Arc<World>) {
    loop {
        let retention = world.limits().retention;
        let cutoff = TimeDelta::from_std(retention)
            .ok()
            .and_then(|age| Utc::now().checked_sub_signed(age));
        match world.store.expired_runs(cutoff.unwrap_or_default()).await {
            Ok(runs) => {
                for run in runs {
                    if let Err(error) = expire(&world, &run).await {
                        tracing::warn!(run = %run.id, %error, "an old run could not be cleaned up");
                    }
                }
            }
            Err(error) => tracing::warn!(%error, "old runs could not be listed"),
        }
        tokio::time::sleep(
            (retention / 2).clamp(Duration::from_secs(1), Duration::from_secs(3600)),
        )
        .await;
    }
}

async fn expire(world: &World, run: &RunSummary) -> Result<(), Setback> {
    if let Some(site) = world.site(&run.trigger) {
        let is_spent = run.outcome == Some(PipelineOutcome::Merged) && run.job == Job::Pipeline;
        if is_spent && let (Some(branch), Some(head)) = (&run.branch, &run.head) {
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
