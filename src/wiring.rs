//! Joins the settings to the adapters that they call for.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};
use worktrain_actors::ports::{Forge, Reviewer, Store};
use worktrain_actors::{Desk, Limits, Outside, Secrets, Site};
use worktrain_config::{Config, Credentials, ForgeKind, ForgeSource, Recipient, Trigger};

use crate::acp::ExternalAgents;
use crate::catalog::{self, Library};
use crate::files::OperatorFiles;
use crate::forge::{GitHub, Host, host};
use crate::git::{self, Repositories, TokenSource};
use crate::model::Vendors;
use crate::sandbox::Sandbox;
use crate::store::SqlStore;
use crate::tools::Toolbox;
use crate::web::Internet;

pub struct Wiring {
    pub config: Config,
    repositories: Repositories,
    library: Arc<Library>,
    /// One client for each repository and login, so that its rate limit and its cache are shared.
    forges: HashMap<String, Arc<dyn Host>>,
}

impl Wiring {
    pub fn new(config: Config) -> Self {
        Self {
            repositories: Repositories::new(config.home.path()),
            forges: HashMap::new(),
            library: Arc::new(Library::new(config.home.clone(), config.env.clone())),
            config,
        }
    }

    pub async fn desk(&mut self, store: Arc<SqlStore>) -> Result<Desk> {
        let sites = self.sites(&store).await?;
        Ok(self.desk_with(store, sites))
    }

    /// For a command that only looks at one trigger.
    pub async fn desk_for(&mut self, store: Arc<SqlStore>, trigger: Trigger) -> Result<Desk> {
        let site = self.site(trigger).await?;
        Ok(self.desk_with(store, vec![site]))
    }

    fn desk_with(&self, store: Arc<SqlStore>, sites: Vec<Site>) -> Desk {
        let outside = Outside {
            store,
            model: Arc::new(Vendors::new()),
            web: Arc::new(Internet),
        };
        Desk::new(outside, self.limits(), sites)
    }

    pub fn limits(&self) -> Limits {
        let config = &self.config;
        Limits {
            concurrent_runs: config.max_concurrent_sessions,
            daily: config.daily,
            retention: config.retention,
        }
    }

    /// The file's triggers, and those of the dispatched runs that are still open.
    pub async fn sites(&mut self, store: &SqlStore) -> Result<Vec<Site>> {
        catalog::check_workflows(&self.config).await?;
        let mut sites = Vec::new();
        for trigger in self.config.triggers.clone() {
            sites.push(self.site(Trigger::clone(&trigger)).await?);
        }
        for run in store.open_runs(None).await? {
            if sites.iter().all(|site| site.trigger.id != run.trigger) {
                match self.site_named(&run.trigger).await {
                    Ok(site) => sites.push(site),
                    Err(error) => tracing::warn!(run = %run.id, "the run cannot go on: {error:#}"),
                }
            }
        }
        Ok(sites)
    }

    /// For a run's trigger that is not in the file.
    pub async fn site_named(&mut self, trigger: &str) -> Result<Site> {
        let missing = || format!("the trigger {trigger} is no longer in triggers.yml; put it back");
        let manual = self.config.manual_trigger_named(trigger);
        self.site(manual.with_context(missing)?).await
    }

    pub async fn site(&mut self, trigger: Trigger) -> Result<Site> {
        let context = format!("the trigger {} cannot start", trigger.id);
        self.build_site(trigger).await.context(context)
    }

    async fn build_site(&mut self, mut trigger: Trigger) -> Result<Site> {
        let origin = git::origin_of(&trigger.workspace).await?;
        if trigger.infers_forge() {
            trigger.forge = ForgeSource::from_origin(&origin, &self.config.env);
        }
        let forge = trigger
            .forge
            .as_ref()
            .map(|source| self.forge(source))
            .transpose()?;
        let (home, env) = (&self.config.home, &self.config.env);
        let token = forge.clone().map(|forge| forge as Arc<dyn TokenSource>);
        let sandbox =
            Sandbox::choose(&trigger.sandbox, home.path(), &trigger.workspace, env).await?;
        let own_token = trigger.forge.iter().filter_map(token_of).cloned();
        let agents = ExternalAgents::find(&trigger, sandbox.clone(), env)?;
        let secrets = self.config.secrets().into_iter().chain(own_token);
        let secrets = secrets.chain(agents.secrets());
        Ok(Site {
            workspace: Arc::new(self.repositories.workspace(
                &origin,
                trigger.delivery.committer.clone(),
                token,
            )),
            forge: forge.map(|forge| forge as Arc<dyn Forge>),
            reviewer: reviewer(&trigger, &origin)?,
            notifiers: crate::notify::notifiers(&self.config),
            tools: Arc::new(Toolbox::new(sandbox)),
            files: Arc::new(OperatorFiles::new(&trigger, self.library.clone())),
            agents: Arc::new(agents),
            secrets: Secrets::new(secrets.map(|secret| secret.expose_secret().to_owned())),
            trigger,
        })
    }

    fn forge(&mut self, source: &ForgeSource) -> Result<Arc<dyn Host>> {
        let token = token_of(source).map_or("", |token| token.expose_secret());
        let key = format!("{source:?} {token}");
        if let Some(forge) = self.forges.get(&key) {
            return Ok(forge.clone());
        }
        let forge = host(source)?;
        self.forges.insert(key, forge.clone());
        Ok(forge)
    }
}

/// The trigger's repository, with the token of the person whose reviews are drafted.
fn reviewer(trigger: &Trigger, origin: &str) -> Result<Option<Arc<dyn Reviewer>>> {
    let Some(Recipient::DraftReview { token, .. }) = &trigger.delivery.recipient else {
        return Ok(None);
    };
    let mut source = trigger
        .forge
        .clone()
        .or_else(|| ForgeSource::on_github(origin, token.clone()))
        .filter(|source| source.kind == ForgeKind::GitHub)
        .context("github_draft_review needs a repository on GitHub; set `source.repo`, or remove `delivery`")?;
    source.credentials = Credentials::Token(token.clone());
    Ok(Some(Arc::new(GitHub::new(&source)?)))
}

fn token_of(source: &ForgeSource) -> Option<&SecretString> {
    match &source.credentials {
        Credentials::Token(token) => Some(token),
        Credentials::App { .. } => None,
    }
}
