//! The settings in force.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use crate::keyword::Keyword;
use crate::read::{self, TriggersFile};
use crate::{
    Allowance, ConfigError, Credentials, Diagnostic, Environment, GitSource, Home, Notices,
    Recipient, Trigger, Vendor, forge,
};

#[derive(Debug, Clone)]
pub struct Config {
    pub home: Home,
    /// With the home's `.env`.
    pub env: Environment,
    /// The triggers file, if there is one.
    pub file: Option<PathBuf>,
    pub triggers: Vec<Arc<Trigger>>,
    pub max_concurrent_sessions: NonZeroUsize,
    pub daily: Allowance,
    pub retention: Duration,
    pub webhook_address: SocketAddr,
    pub notices: Notices,
    /// Repositories of workflows, lowest priority first.
    pub git_sources: Vec<GitSource>,
    pub git_sync_interval: Duration,
    pub warnings: Vec<Diagnostic>,
    /// A trigger that sets nothing.
    pub(crate) default_trigger: Trigger,
    pub(crate) workflow_storage: Vec<PathBuf>,
    pub(crate) mentions: Vec<WorkflowMention>,
}

impl Config {
    /// Reads `file`, or else the first `triggers.yml` of the home, the default workspace and the
    /// current folder. With none of them there is a warning, and no trigger.
    pub fn load(
        home: &Home,
        env: &Environment,
        file: Option<&Path>,
    ) -> Result<Config, ConfigError> {
        read::config(
            home,
            env,
            file.map_or(TriggersFile::Search, TriggersFile::At),
        )
    }

    /// As [`Config::load`], if `file` held `yaml`.
    pub fn parse(
        home: &Home,
        env: &Environment,
        file: &Path,
        yaml: &str,
    ) -> Result<Config, ConfigError> {
        read::config(home, env, TriggersFile::Text { file, yaml })
    }

    /// The settings for a checkout that has no trigger.
    pub fn manual_trigger(&self, workspace: &Path) -> Trigger {
        let workspace: PathBuf = self
            .env
            .current_dir()
            .join(workspace)
            .components()
            .collect();
        Trigger {
            id: format!("{}{}", read::MANUAL_PREFIX, workspace.display()),
            workspace,
            ..self.default_trigger.clone()
        }
    }

    /// Where workflows are looked for, lowest priority first. The folders need not exist.
    pub fn workflow_folders(&self, workspace: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = vec![self.home.path().join("workflows")];
        folders.extend_from_slice(&self.workflow_storage);
        folders.extend(workspace.map(|workspace| workspace.join(".workrail/workflows")));
        folders
    }

    /// Every workflow that the file names. Whether it exists is for the caller to check.
    pub fn workflow_mentions(&self) -> &[WorkflowMention] {
        &self.mentions
    }

    /// Everything that must be redacted from logs, transcripts and comments.
    pub fn secrets(&self) -> Vec<SecretString> {
        // A file that cannot be read leaks nothing, and a call to Bedrock reports it.
        let aws = crate::AwsKeys::stored(&self.env).unwrap_or_default();
        // A checkout with no trigger uses these, whatever the file says.
        let ambient: Vec<_> = Vendor::ALL
            .iter()
            .filter_map(|vendor| vendor.key(&self.env))
            .chain(self.env.secret(forge::TOKEN_VARIABLE))
            .chain(aws.iter().flat_map(crate::AwsKeys::secrets))
            .collect();
        let mut secrets: BTreeSet<&str> = ambient.iter().map(|key| key.expose_secret()).collect();
        let mut variables: Vec<_> = self.env.assignments().collect();
        let logins = self
            .git_sources
            .iter()
            .filter_map(|source| source.login.as_ref());
        variables.extend(logins.map(|login| ("PASSWORD", login.password.expose_secret())));
        secrets.extend(self.notices.webhook.iter().map(|hook| hook.url.as_str()));
        for trigger in &self.triggers {
            if let Some(Recipient::DraftReview { token, .. }) = &trigger.delivery.recipient {
                secrets.insert(token.expose_secret());
            }
            secrets.extend(
                trigger
                    .provider
                    .secret()
                    .map(|secret| secret.expose_secret()),
            );
            let credentials = trigger.forge.as_ref().map(|forge| &forge.credentials);
            if let Some(Credentials::Token(token)) = credentials {
                secrets.insert(token.expose_secret());
            }
            let passed = trigger.sandbox.env.iter();
            variables.extend(passed.map(|(name, value)| (name.as_str(), value.as_str())));
        }
        variables.retain(|(name, value)| looks_secret(name, value));
        secrets.extend(variables.into_iter().map(|(_, value)| value));
        secrets.into_iter().map(SecretString::from).collect()
    }
}

/// A short value is left out: redacting `TOKEN_LIMIT=10` would garble every text with a 10 in it.
fn looks_secret(name: &str, value: &str) -> bool {
    const SIGNS: [&str; 6] = ["TOKEN", "SECRET", "KEY", "PASS", "CREDENTIAL", "WEBHOOK"];
    let name = name.to_ascii_uppercase();
    value.len() >= 8 && SIGNS.iter().any(|sign| name.contains(sign))
}

/// A place where the file names a workflow.
#[derive(Debug, Clone)]
pub struct WorkflowMention {
    pub trigger: String,
    pub id: String,
    pub(crate) place: Diagnostic,
}

impl WorkflowMention {
    pub fn diagnostic(&self, message: String) -> Diagnostic {
        Diagnostic {
            message,
            ..self.place.clone()
        }
    }
}
