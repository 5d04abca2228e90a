//! The model that a session talks to, and the session's limits.

use std::time::Duration;

use secrecy::SecretString;
use url::Url;
use worktrain_workflows::ModelTier;

use crate::keyword::keywords;
use crate::{AwsLogin, ExternalAgent, Price, Vendor};

#[derive(Debug, Clone)]
pub struct Agent {
    /// When set, it does the work in place of `model`, of which only the stall timeout applies.
    pub external: Option<ExternalAgent>,
    pub model: ModelSettings,
    pub tiers: Tiers,
    /// Tried in this order when `model` fails.
    pub fallbacks: Vec<ModelSettings>,
    pub session_time: Duration,
    pub max_turns: u32,
    pub when_stuck: WhenStuck,
}

/// The models for steps and routines that ask for a size. `None` leaves the phase's own.
#[derive(Debug, Clone)]
pub struct Tiers {
    pub lightweight: Option<ModelSettings>,
    pub mid: Option<ModelSettings>,
    pub heavy: Option<ModelSettings>,
}

impl Tiers {
    pub fn model_of(&self, tier: ModelTier) -> Option<&ModelSettings> {
        match tier {
            ModelTier::Lightweight => self.lightweight.as_ref(),
            ModelTier::Mid => self.mid.as_ref(),
            ModelTier::Heavy => self.heavy.as_ref(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ModelSettings {
    pub vendor: Vendor,
    /// The vendor's own name for the model.
    pub name: String,
    /// Always explicit, and ends with `/`. Anthropic's has no `/v1`.
    pub base_url: Url,
    /// `None` when the vendor's variable is unset.
    pub key: Option<SecretString>,
    /// Set for Bedrock without a key.
    pub aws: Option<AwsLogin>,
    /// `None` when the price is unknown.
    pub price: Option<Price>,
    pub context_window: u64,
    pub max_output_tokens: u32,
    pub stall_timeout: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenStuck {
    Abort,
    NotifyOnly,
}

keywords!(WhenStuck { Abort => "abort", NotifyOnly => "notify_only" });
