//! Hands an effect to a worker, or finds the one that was handed over before a restart.

use std::time::Duration;

use chrono::{Local, Utc};
use serde_json::Value;
use uuid::Uuid;

use super::waiting::Ending;
use crate::domain::run::Effect;
use crate::pipeline_coordinator::EffectRunner;
use crate::policy::cluster::protocol::{RemoteError, RemoteRequest, Setup};
use crate::policy::cluster::{affinity, effects};
use crate::policy::pipeline::EffectResult;
use crate::policy::session::settings;
use crate::policy::supervision::backoff;
use crate::ports::{Placement, RemoteEffect, RemoteEffectId, Skill, WorkQueue};
use crate::runtime::{Cluster, OpError, kv};

/// An effect that kills its workers must not be retried for ever.
const MAX_ABANDONMENTS: u32 = 5;
const MAX_REFUSAL_DELAY: Duration = Duration::from_secs(15);
/// After this many failures the worker that has the worktree may be their cause.
const MAX_FAILURES_WITH_AFFINITY: u32 = 2;

impl EffectRunner {
    /// A remote effect whose result the run will record stays until then, so that a daemon that
    /// dies in between does not run it again.
    pub(super) async fn run_on_worker(
        &self,
        cluster: &Cluster,
        queue: &dyn WorkQueue,
        setup: Option<Setup>,
        failures: u32,
    ) -> Result<EffectResult, OpError> {
        // A reload restarts this effect, so workers have a lowered daily cap within a second.
        let daily = Some(self.shared.limits().daily);
        kv::daily_limit()
            .update(&self.shared.store, |it| *it = daily)
            .await?;
        let utc_offset = Local::now().offset().local_minus_utc();
        kv::utc_offset()
            .update(&self.shared.store, |it| *it = utc_offset)
            .await?;
        let input = self.request(setup.clone())?;
        let (mut abandonments, mut refusals, mut has_repacked) = (0, 0, false);
        let mut refusal: Option<String> = None;
        loop {
            let effect = self.find_or_create(cluster, &input).await?;
            let has_affinity = refusal.is_none() && failures < MAX_FAILURES_WITH_AFFINITY;
            let placement = self.placement(cluster, has_affinity).await?;
            let ending = self.wait(cluster, queue, &effect.id, &placement, refusal.as_deref());
            let result = match ending.await? {
                Ending::Reported(result) => result.map(EffectResult::from),
                Ending::Abandoned(reason) => {
                    cluster.withdraw(&effect).await?;
                    abandonments += 1;
                    tracing::warn!(reason, "a remote effect was given up");
                    if abandonments < MAX_ABANDONMENTS {
                        continue;
                    }
                    self.show_worker_wait(None);
                    return Err(OpError::Permanent(format!(
                        "no worker could finish it in {MAX_ABANDONMENTS} tries: {reason}"
                    )));
                }
            };
            if matches!(result, Err(_) | Ok(EffectResult::SessionParked(_))) {
                cluster.store.delete_remote_effect(&effect.id).await?;
            }
            if !matches!(result, Err(RemoteError::Refused(_))) {
                self.show_worker_wait(None);
            }
            match result {
                Ok(result) => return Ok(result),
                Err(RemoteError::Permanent(reason)) => return Err(OpError::Permanent(reason)),
                Err(RemoteError::Transient {
                    reason,
                    retry_after,
                }) => {
                    return Err(OpError::Transient {
                        reason,
                        retry_after,
                    });
                }
                Err(RemoteError::Refused(reason)) => {
                    if refusal.as_ref() != Some(&reason) {
                        tracing::warn!(reason, "a worker refused the effect");
                    }
                    let label = placement.label.as_deref();
                    self.show_worker_wait(Some(affinity::describe_wait(label, Some(&reason))));
                    (refusal, refusals) = (Some(reason), refusals + 1);
                    tokio::time::sleep(backoff::delay(refusals, None).min(MAX_REFUSAL_DELAY)).await;
                }
                Err(RemoteError::MissingCommits) if has_repacked => {
                    let reason = "a worker lacks commits of the base branch; check that its \
                                  trigger names the same repository";
                    return Err(OpError::Permanent(reason.to_owned()));
                }
                Err(RemoteError::MissingCommits) => {
                    has_repacked = true;
                    self.repack(cluster, setup.as_ref()).await?;
                }
            }
        }
    }

    fn request(&self, setup: Option<Setup>) -> Result<Value, OpError> {
        let (trigger, ceiling) = (&self.context.trigger, self.run.cost_ceiling);
        let session = match &self.pending.effect {
            Effect::Session(it) => Some(settings::resolve(trigger, it.phase, ceiling)),
            _ => None,
        };
        serde_json::to_value(RemoteRequest::new(trigger, session, setup))
            .map_err(|error| OpError::Permanent(format!("the request cannot be sent: {error}")))
    }

    /// Replaces an effect that was requested with other settings.
    async fn find_or_create(
        &self,
        cluster: &Cluster,
        input: &Value,
    ) -> Result<RemoteEffect, OpError> {
        let wanted = RemoteEffect {
            id: RemoteEffectId(Uuid::new_v4().simple().to_string()),
            run: self.run.id.clone(),
            key: effects::key(&self.pending),
            label: self.context.trigger.worker_label.clone(),
            input: input.to_string(),
            worker: None,
            progress: None,
            result: None,
            created_at: Utc::now(),
        };
        self.share_briefs(cluster).await?;
        let stored = cluster.store.create_remote_effect(&wanted).await?;
        // Both are parsed, because a number may not come back from its text exactly.
        let parse = |effect: &RemoteEffect| serde_json::from_str::<Value>(&effect.input).ok();
        if stored.label == wanted.label && parse(&stored) == parse(&wanted) {
            return Ok(stored);
        }
        cluster.withdraw(&stored).await?;
        Ok(cluster.store.create_remote_effect(&wanted).await?)
    }

    /// Only the daemon has the forge, so it builds the input of each session that is not stored.
    async fn share_briefs(&self, cluster: &Cluster) -> Result<(), OpError> {
        for (id, assignment) in effects::sessions(&self.run.id, &self.pending) {
            if self.shared.store.session(&id).await?.is_some() {
                continue;
            }
            let mut checkpoints = self.load_checkpoints(cluster).await?;
            if checkpoints.brief_number(&id).is_none() {
                let guides = self.base_guides(assignment.phase).await?;
                let skills: &[Skill] = guides.as_ref().map_or(&[], |it| &it.index.skills);
                let (input, workflow) = self.input(&id, &assignment, skills).await?;
                checkpoints.add_brief(&input, workflow.pinned()).await?;
            }
        }
        Ok(())
    }

    async fn placement(&self, cluster: &Cluster, has_affinity: bool) -> Result<Placement, OpError> {
        let mut holder = None;
        if has_affinity && !effects::is_background_session(&self.pending.effect) {
            let checkpoints = self.load_checkpoints(cluster).await?;
            holder = checkpoints.last_worker().map(str::to_owned);
        }
        let (label, live) = (
            self.context.trigger.worker_label.as_deref(),
            cluster.store.workers().await?,
        );
        Ok(affinity::placement(label, holder.as_deref(), &live))
    }

    async fn repack(&self, cluster: &Cluster, setup: Option<&Setup>) -> Result<(), OpError> {
        let checkout = match setup {
            Some(setup) => setup.checkout.clone(),
            None => self.branch_checkout()?,
        };
        let mut checkpoints = self.load_checkpoints(cluster).await?;
        let commits = effects::commits(&self.run);
        Ok(checkpoints.repack(&checkout, commits).await?)
    }
}
