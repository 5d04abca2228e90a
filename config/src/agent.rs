//! The model that a session talks to, and the session's limits.

use std::time::Duration;

use secrecy::SecretString;
use url::Url;

#[derive(Debug, Clone)]
pub struct Agent {
    pub model: ModelSettings,
    pub session_time: Duration,
    pub max_turns: u32,
    pub when_stuck: WhenStuck,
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
