//! Reporting a run's outcome to those who wait for it. Every step may be repeated.

mod issue;

use std::sync::Arc;

use worktrain_config::{Errand, Provider};

use crate::common::{intake, memos};
use crate::domain::run::Run;
use crate::domain::{Job, Origin, PipelineOutcome, RunId, Settlement};
use crate::policy::follow_up;
use crate::policy::pipeline::Event;
use crate::ports::Claim;
use crate::runtime::{Setback, Site, World, outside_write, persist};
use crate::supervisor::run_supervisor;
use issue::Ending;

pub(super) async fn settle(
    world: Arc<World>,
    site: Arc<Site>,
    id: RunId,
    outcome: PipelineOutcome,
) {
    let on_wait = |reason: &str| tracing::warn!(run = %id, reason = site.secrets.redact(reason), "the outcome is not reported yet");
    if let Err(reason) = persist(
        |failures| try_to_settle(&world, &site, &id, &outcome, failures),
        on_wait,
    )
    .await
    {
        tracing::error!(run = %id, reason, "the outcome could not be reported");
    }
}

async fn try_to_settle(
    world: &World,
    site: &Arc<Site>,
    id: &RunId,
    outcome: &PipelineOutcome,
    failures: u32,
) -> Result<(), Setback> {
    let run = world.stored_run(id).await?;
    let summary = run.summary();
    if summary.outcome.as_ref() != Some(outcome) {
        return Ok(());
    }
    if summary.settlement.is_some() {
        // Only the search for a root cause is left. Polls would hand the run over again and again.
        tokio::time::sleep(site.trigger.poll_interval).await;
        return Ok(());
    }
    memos::standstill(&run.trigger)
        .update(world, |standstill| standstill.count_run(&summary))
        .await?;
    if let Job::Review { pull } = run.job {
        memos::reviewed_head(&run.repository, pull)
            .set(world, &summary.head)
            .await?;
    }
    let settlement = match run.task.issue() {
        Some(issue) => {
            Ending {
                world,
                site,
                run: &run,
                outcome,
                issue,
            }
            .report(failures)
            .await?
        }
        None => Settlement::default(),
    };
    if let Some(errand) = site
        .trigger
        .provider
        .errand()
        .filter(|_| run.task.origin != Origin::Operator)
    {
        finish_errand(world, site, &run, outcome, errand).await?;
    }
    if *outcome == PipelineOutcome::Merged {
        groom_after_merge(world, site, &run).await?;
    }
    run_supervisor::send(world, site, id, Event::Settled(settlement))
        .await
        .map(drop)
}

async fn finish_errand(
    world: &World,
    site: &Site,
    run: &Run,
    outcome: &PipelineOutcome,
    errand: &Errand,
) -> Result<(), Setback> {
    if let Some((job, task)) = follow_up::sequel(run, outcome, errand) {
        let claim = Claim {
            scope: "sequel".to_owned(),
            item: format!("{}/{}", run.id, run.retries),
            replaces: None,
        };
        let sequel = site.new_run(job, task);
        world.store.create_run(&sequel, Some(&claim)).await?;
    }

    // A callback has no marker to look for, so it is sent at most once.
    let sent = memos::called_back(run);
    if let Some(url) = errand.callback_url.as_ref()
        && !sent.get(world).await?
    {
        sent.set(world, &true).await?;
        let body = follow_up::callback(run, outcome, &site.secrets);
        if let Err(error) = outside_write("callback", world.web.post(url, &body)).await {
            tracing::warn!(run = %run.id, %error, "the callback failed");
        }
    }
    Ok(())
}

async fn groom_after_merge(world: &World, site: &Site, run: &Run) -> Result<(), Setback> {
    for neighbour in world.neighbours(site) {
        if matches!(&neighbour.trigger.provider, Provider::Grooming(settings) if settings.after_merge)
        {
            intake::fire(
                world,
                &neighbour,
                intake::Occasion::Once(format!("merge/{}", run.id)),
            )
            .await?;
        }
    }
    Ok(())
}
