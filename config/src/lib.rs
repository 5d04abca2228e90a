//! WorkTrain's settings, parsed into types that cannot be invalid.
//!
//! [`Config::load`] reads `triggers.yml`, `config.json`, `queue-config.json` and `.env`. It gives
//! either the values in force, or every mistake that it found, each with its file and line.

mod agent;
mod aws;
mod catalog;
mod config;
mod describe;
mod diagnostic;
mod environment;
mod external;
mod forge;
mod git_source;
mod home;
mod keyword;
mod notices;
mod payload;
mod phase;
mod provider;
mod read;
mod schedule;
#[cfg(test)]
mod tests;
mod text;
mod trigger;

pub use agent::{Agent, ModelSettings, Price, Tiers, Vendor, WhenStuck};
pub use aws::{AwsKeys, AwsLogin};
pub use config::{Config, WorkflowMention};
pub use diagnostic::{ConfigError, Diagnostic};
pub use environment::Environment;
pub use external::{ExternalAgent, KnownAgent};
pub use forge::InvalidRepositoryName;
pub use git_source::{GitLogin, GitSource};
pub use home::Home;
pub use notices::{NoticeFormat, NoticeWebhook, Notices};
pub use payload::{InvalidPayloadPath, PayloadPath};
pub use phase::{Phase, UnknownPhase};
pub use provider::{
    DispatchCondition, Errand, GitLabSource, Grooming, ItemPoll, OnComplete, Provider, Queue,
    QueuedBy, RunOn, Scheduled, Webhook, WorkOnAll,
};
pub use read::is_branch_name;
pub use schedule::Schedule;
pub use text::read_text;
pub use trigger::{
    Allowance, Committer, Credentials, Delivery, ForgeKind, ForgeSource, Gates, MergeMethod, Mode,
    PhaseSettings, Recipient, RepositoryName, Sandbox, SandboxMode, Trigger, Verification,
};

/// The JSON Schema of `triggers.yml`, for editors.
pub const TRIGGERS_SCHEMA: &str = include_str!("../schema/triggers.schema.json");
