//! The model that a session talks to, and the session's limits.

use std::fmt;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use crate::keyword::{Keyword, keywords};
use crate::{AwsLogin, Environment, ExternalAgent};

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
pub enum Vendor {
    Anthropic,
    OpenAi,
    Gemini,
    Bedrock,
    Ollama,
}

keywords!(Vendor {
    Anthropic => "anthropic",
    OpenAi => "openai",
    Gemini => "gemini",
    Bedrock => "amazon-bedrock",
    Ollama => "ollama",
});

impl Vendor {
    /// The variable that holds the vendor's key, if it needs one.
    pub fn key_variable(self) -> Option<&'static str> {
        self.key_variables().first().copied()
    }

    pub(crate) fn key(self, env: &Environment) -> Option<SecretString> {
        self.key_variables()
            .iter()
            .find_map(|name| env.secret(name))
    }

    fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY"],
            Self::Bedrock => &["BEDROCK_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"],
            Self::Ollama => &[],
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.keyword())
    }
}

/// Dollars a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenStuck {
    Abort,
    NotifyOnly,
}

keywords!(WhenStuck { Abort => "abort", NotifyOnly => "notify_only" });
