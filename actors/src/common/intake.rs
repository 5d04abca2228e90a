//! Runs that are asked for rather than found: firings and webhooks. Each is stored, and its
//! trigger's poller is woken to hand it over.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use worktrain_config::{Provider, Webhook};

use super::memos;
use crate::domain::{Job, Origin, RunId, RunState, Task};
use crate::policy::{errand, text};
use crate::ports::{Claim, StoreError};
use crate::runtime::{Site, World};

/// With no delivery id, the same payload this soon is a sender's retry.
const REPEAT: TimeDelta = TimeDelta::seconds(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Admission {
    Stored(RunId),
    /// The trigger is a queue, and its poller claims what there is.
    QueueWoken,
    /// It was stored before, or its `dispatchCondition` does not hold.
    Ignored,
    /// The schedule's last run is still going.
    Overlaps(RunId),
    Full {
        depth: usize,
        limit: usize,
    },
}

pub(crate) enum Occasion {
    /// Names the firing, so that it makes one run however often it is seen.
    Once(String),
    Operator {
        dry_run: bool,
    },
}

pub(crate) async fn fire(
    world: &World,
    site: &Site,
    occasion: Occasion,
) -> Result<Admission, StoreError> {
    let trigger = &site.trigger;
    let dry_run = matches!(occasion, Occasion::Operator { dry_run: true });
    let (job, task) = match &trigger.provider {
        Provider::Schedule(scheduled) => {
            let mut task = errand::task_for(&scheduled.errand, &json!({}), Origin::Event);
            task.context.clear();
            (errand::job_of(&site.trigger), task)
        }
        Provider::Grooming(_) => {
            let origin = if dry_run {
                Origin::Operator
            } else {
                Origin::Event
            };
            let job = Job::Grooming { dry_run };
            let task = Task::new(job.title(), "", origin);
            (job, task)
        }
        _ => {
            memos::may_claim(&trigger.id).set(world, &true).await?;
            world.wake_poller(&trigger.id);
            return Ok(Admission::QueueWoken);
        }
    };
    let _turn = world.turnstile.lock().await;
    let open = world.store.open_runs(Some(&trigger.id)).await?;
    if let Some(run) = open
        .into_iter()
        .find(|run| run.state != RunState::Ended && run.origin != Origin::Operator)
    {
        return Ok(Admission::Overlaps(run.id));
    }
    let claim = match occasion {
        Occasion::Once(item) => Some(Claim {
            scope: format!("firing/{}", trigger.id),
            item,
            replaces: None,
        }),
        Occasion::Operator { .. } => None,
    };
    store(world, site, job, task, claim).await
}

pub(crate) async fn accept(
    world: &World,
    site: &Site,
    webhook: &Webhook,
    payload: &Value,
    delivery: Option<&str>,
) -> Result<Admission, StoreError> {
    if webhook
        .dispatch_condition
        .as_ref()
        .is_some_and(|condition| !condition.holds(payload))
    {
        return Ok(Admission::Ignored);
    }
    let scope = format!("webhook/{}", site.trigger.id);
    let item = delivery.map_or_else(
        || format!("payload/{}", text::fingerprint(&payload.to_string())),
        |id| format!("delivery/{id}"),
    );
    let _turn = world.turnstile.lock().await;
    let replaces = match world.store.claimant(&scope, &item).await? {
        Some(earlier) if delivery.is_some() || Utc::now() - earlier.created_at < REPEAT => {
            return Ok(Admission::Ignored);
        }
        earlier => earlier.map(|run| run.id),
    };
    if let Some(limit) = webhook.max_queue_depth.map(usize::from) {
        let open = world.store.open_runs(Some(&site.trigger.id)).await?;
        let depth = open
            .iter()
            .filter(|run| run.state != RunState::Ended)
            .count();
        if depth >= limit {
            return Ok(Admission::Full { depth, limit });
        }
    }
    let task = errand::task_for(&webhook.errand, payload, Origin::Event);
    store(
        world,
        site,
        errand::job_of(&site.trigger),
        task,
        Some(Claim {
            scope,
            item,
            replaces,
        }),
    )
    .await
}

pub(crate) async fn store(
    world: &World,
    site: &Site,
    job: Job,
    task: Task,
    claim: Option<Claim>,
) -> Result<Admission, StoreError> {
    let run = site.new_run(job, task);
    if !world.store.create_run(&run, claim.as_ref()).await? {
        return Ok(Admission::Ignored);
    }
    world.wake_poller(&site.trigger.id);
    Ok(Admission::Stored(run.id))
}
