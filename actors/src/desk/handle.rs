//! What the binary may ask of the actors.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::Local;
use serde_json::Value;
use worktrain_config::Provider;

use crate::common::intake::{self, Admission, Occasion};
use crate::common::memos;
use crate::domain::run::Order;
use crate::domain::{Job, Origin, RunId, Spend, Task};
use crate::policy::pause::Pause;
use crate::policy::pipeline::{Event, Refusal};
use crate::ports::{Store, StoreError};
use crate::runtime::{ActorKind, ActorStatus, Limits, Outside, Setback, Site, World};
use crate::supervisor::queue_poller::{self, Preview};
use crate::supervisor::{self, run_supervisor};

/// How long a command waits for a step that is about to be done anyway.
const PATIENCE: (u32, Duration) = (200, Duration::from_millis(50));

/// It works with or without a running [`Tree`](crate::Tree). Without one, only the holder of the
/// home's lock may change anything.
#[derive(Clone)]
pub struct Desk(pub(super) Arc<World>);

#[derive(Debug, thiserror::Error)]
pub enum DeskError {
    #[error("there is no trigger {0:?} in the daemon's triggers.yml")]
    UnknownTrigger(String),
    #[error("there is no run {0}")]
    UnknownRun(RunId),
    #[error("the trigger {0} has no `cron`")]
    NoSchedule(String),
    #[error(
        "only a grooming trigger has a dry run; `worktrain trigger test {0}` shows what a queue would pick"
    )]
    NoDryRun(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Failed(String),
}

impl Desk {
    pub fn new(outside: Outside, limits: Limits, sites: Vec<Site>) -> Self {
        let world = World::new(outside, limits);
        sites.into_iter().for_each(|site| world.add_site(site));
        Self(Arc::new(world))
    }

    pub fn site(&self, trigger: &str) -> Option<Arc<Site>> {
        self.0.site(trigger)
    }

    /// Gives the notices that are on their way a moment to arrive.
    pub async fn flush_notices(&self) {
        self.0.outbox.flush().await;
    }

    pub fn sites(&self) -> Vec<Arc<Site>> {
        self.0.sites()
    }

    pub fn add_site(&self, site: Site) {
        self.0.add_site(site);
        supervisor::sites_changed(&self.0, false);
    }

    /// Runs that are at work keep the settings that they have.
    pub fn replace_sites(&self, limits: Limits, sites: Vec<Site>) {
        for old in self
            .0
            .sites()
            .iter()
            .filter(|old| sites.iter().all(|new| new.trigger.id != old.trigger.id))
        {
            self.0.remove_site(&old.trigger.id);
        }
        sites.into_iter().for_each(|site| self.0.add_site(site));
        self.0.set_limits(limits);
        supervisor::sites_changed(&self.0, true);
    }

    pub async fn status(&self) -> Result<Vec<ActorStatus>, DeskError> {
        let mut actors = self.0.board.read();
        let today = self.0.store.spent_on(Local::now().date_naive()).await?;
        let spent = self.0.store.spent_by_open_runs().await?;
        for actor in &mut actors {
            let spend = match actor.kind {
                ActorKind::Supervisor => {
                    actor.detail = format!("today's cap is ${:.2}", self.0.limits().daily.dollars);
                    Some(today)
                }
                ActorKind::PipelineCoordinator => spent.get(&actor.id).copied(),
                _ => None,
            };
            (actor.cost_usd, actor.tokens) = (
                spend.and_then(Spend::dollars),
                spend.map(|spend| spend.tokens),
            );
        }
        Ok(actors)
    }

    pub async fn order(&self, run: &RunId, order: Order) -> Result<(), DeskError> {
        let summary = self
            .0
            .store
            .summary(run)
            .await?
            .ok_or_else(|| DeskError::UnknownRun(run.clone()))?;
        let site = self.find(&summary.trigger)?;
        for _ in 0..PATIENCE.0 {
            let event = Event::Ordered {
                by: "the operator".to_owned(),
                order: order.clone(),
            };
            match run_supervisor::send(&self.0, &site, run, event).await? {
                Err(Refusal::Unsettled) if self.is_live() => tokio::time::sleep(PATIENCE.1).await,
                answer => {
                    self.0.wake_poller(&summary.trigger);
                    return Ok(answer?);
                }
            }
        }
        Err(Refusal::Unsettled.into())
    }

    /// The repository and the ref that hold the work of a run that has been cancelled or has ended.
    pub async fn save_work(&self, id: &RunId) -> Result<(PathBuf, String), DeskError> {
        let run = self
            .0
            .store
            .summary(id)
            .await?
            .ok_or_else(|| DeskError::UnknownRun(id.clone()))?;
        let workspace = &self.find(&run.trigger)?.workspace;
        // A live coordinator does this itself, before the run ends.
        if let Some(head) = run
            .head
            .filter(|_| !self.is_live() || run.outcome.is_some())
        {
            workspace.retire(id, &head).await.map_err(Setback::from)?;
        }
        Ok(workspace.saved_work(id))
    }

    /// No new run begins. Those that have begun go on.
    pub async fn pause(&self, trigger: &str) -> Result<(), DeskError> {
        self.find(trigger)?;
        memos::standstill(trigger)
            .update(&self.0, |standstill| {
                standstill.pause = Some(Pause::ByOperator)
            })
            .await?;
        self.0.wake_poller(trigger);
        Ok(())
    }

    /// Also lets the runs that wait for a provider or a budget try again now.
    pub async fn resume(&self, trigger: &str) -> Result<(), DeskError> {
        let site = self.find(trigger)?;
        memos::standstill(trigger)
            .update(&self.0, |standstill| standstill.resume())
            .await?;
        for run in self
            .0
            .store
            .open_runs(Some(trigger))
            .await?
            .iter()
            .filter(|run| run.waiting_for.is_some())
        {
            run_supervisor::send(&self.0, &site, &run.id, Event::Woken).await??;
        }
        self.0.wake_poller(trigger);
        Ok(())
    }

    pub async fn dispatch(
        &self,
        trigger: &str,
        job: Job,
        goal: &str,
    ) -> Result<Admission, DeskError> {
        let site = self.find(trigger)?;
        self.check(&site, &job).await?;
        Ok(intake::store(
            &self.0,
            &site,
            job,
            Task::from_goal(goal, Origin::Operator),
            None,
        )
        .await?)
    }

    /// Fires a trigger's `cron` now. For a queue, it returns once the poll has claimed.
    pub async fn fire(&self, trigger: &str, dry_run: bool) -> Result<Admission, DeskError> {
        let site = self.find(trigger)?;
        site.trigger
            .provider
            .schedule()
            .ok_or_else(|| DeskError::NoSchedule(trigger.to_owned()))?;
        if dry_run && !matches!(site.trigger.provider, Provider::Grooming(_)) {
            return Err(DeskError::NoDryRun(trigger.to_owned()));
        }
        let admission = intake::fire(&self.0, &site, Occasion::Operator { dry_run }).await?;
        for _ in 0..PATIENCE.0 {
            if !self.is_live() || !memos::may_claim(trigger).get(&self.0).await? {
                break;
            }
            tokio::time::sleep(PATIENCE.1).await;
        }
        Ok(admission)
    }

    /// For any trigger but a `generic` one, a webhook only wakes the poller.
    pub async fn accept(
        &self,
        trigger: &str,
        payload: &Value,
        delivery: Option<&str>,
    ) -> Result<Admission, DeskError> {
        let site = self.find(trigger)?;
        if let Provider::Webhook(webhook) = &site.trigger.provider {
            return Ok(intake::accept(&self.0, &site, webhook, payload, delivery).await?);
        }
        self.0.wake_poller(trigger);
        Ok(Admission::QueueWoken)
    }

    pub async fn preview(&self, trigger: &str) -> Result<Preview, DeskError> {
        Ok(queue_poller::rehearse(self.0.clone(), self.find(trigger)?).await?)
    }

    pub(super) fn find(&self, trigger: &str) -> Result<Arc<Site>, DeskError> {
        self.0
            .site(trigger)
            .ok_or_else(|| DeskError::UnknownTrigger(trigger.to_owned()))
    }

    /// Refuses now what would escalate at once.
    pub(super) async fn check(&self, site: &Site, job: &Job) -> Result<(), DeskError> {
        match job {
            Job::Workflow { id } => Ok(site.workflow(id).await.map(drop)?),
            Job::Review { .. } | Job::Grooming { .. } => Ok(site.forge().map(drop)?),
            Job::Pipeline => Ok(()),
        }
    }

    fn is_live(&self) -> bool {
        self.0.duty.get().is_some()
    }
}

/// Why the trigger is paused, if it is.
pub async fn pause_of(store: &dyn Store, trigger: &str) -> Result<Option<String>, StoreError> {
    Ok(memos::standstill(trigger)
        .read(store)
        .await?
        .pause
        .map(|pause| pause.to_string()))
}

impl From<Setback> for DeskError {
    fn from(setback: Setback) -> Self {
        Self::Failed(setback.to_string())
    }
}

impl From<StoreError> for DeskError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}
