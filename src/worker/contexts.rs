//! The trigger contexts of a worker, built when an effect first needs them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::sync::Mutex;
use worktrain_actors::{Limits, TriggerContext, WorkerContexts};
use worktrain_config::{Config, Trigger};

use crate::adapters::acp::ExternalAgents;
use crate::adapters::sandbox::Sandbox;
use crate::adapters::wiring::Wiring;
use crate::adapters::workflow_library;

pub struct Contexts(Mutex<Cache>);

struct Cache {
    wiring: Wiring,
    /// By trigger and origin.
    built: HashMap<(String, String), Arc<TriggerContext>>,
}

impl Contexts {
    pub fn new(wiring: Wiring) -> Self {
        let built = HashMap::new();
        Self(Mutex::new(Cache { wiring, built }))
    }

    /// Gives new effects the triggers as the files have them now, and returns the files' limits. On an
    /// error, nothing changes.
    pub async fn reload(&self, config_file: Option<&Path>, labels: &[String]) -> Result<Limits> {
        let before = self.0.lock().await.wiring.config.clone();
        let config = Config::load(&before.home, &before.env, config_file)?;
        check(&config, labels).await?;
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }
        if !config.cluster.is_same_as(&before.cluster) {
            tracing::warn!("the cluster's settings have changed; restart the worker to use them");
        }
        let mut cache = self.0.lock().await;
        cache.wiring.config = config;
        cache.built.clear();
        Ok(cache.wiring.limits())
    }
}

#[async_trait]
impl WorkerContexts for Contexts {
    async fn context(&self, trigger: &str, origin: &str) -> Result<Arc<TriggerContext>, String> {
        let mut cache = self.0.lock().await;
        let key = (trigger.to_owned(), origin.to_owned());
        if let Some(context) = cache.built.get(&key) {
            return Ok(Arc::clone(context));
        }
        let settings = find_trigger(&cache.wiring.config, trigger).ok_or_else(|| {
            format!(
                "its triggers.yml has no trigger {trigger}; copy the daemon's, and send the \
                 worker SIGHUP"
            )
        })?;
        let built = cache.wiring.worker_context(settings, origin).await;
        let context = Arc::new(built.map_err(|error| format!("{error:#}"))?);
        cache.built.insert(key, Arc::clone(&context));
        Ok(context)
    }
}

fn find_trigger(config: &Config, id: &str) -> Option<Trigger> {
    match config.triggers.iter().find(|trigger| trigger.id == id) {
        Some(trigger) => Some(Trigger::clone(trigger)),
        None => config.manual_trigger_named(id),
    }
}

/// Fails if this machine lacks a workflow, a sandbox or an agent for a trigger that it would serve.
/// Such a worker would always be idle, and so would draw and fail the whole queue.
pub async fn check(config: &Config, labels: &[String]) -> Result<()> {
    let mut config = config.clone();
    config.triggers.retain(|trigger| {
        let label = trigger.worker_label.as_ref();
        label.is_none_or(|label| labels.contains(label))
    });
    workflow_library::check_workflows(&config).await?;
    let (home, env) = (config.home.path(), &config.env);
    for trigger in &config.triggers {
        let problem = || format!("the trigger {} cannot run here", trigger.id);
        let sandbox = Sandbox::choose(&trigger.sandbox, home, &trigger.workspace, env).await;
        let agents = ExternalAgents::find(trigger, sandbox.with_context(problem)?, &config).await;
        agents.with_context(problem)?;
    }
    Ok(())
}
