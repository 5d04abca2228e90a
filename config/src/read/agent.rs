//! The keys of `agentConfig`, which a phase may override.

use std::time::Duration;

use url::Url;

use super::field::{Field, base_address};
use super::section::Section;
use crate::catalog::{self, Tier};
use crate::diagnostic::Report;
use crate::keyword::Keyword;
use crate::{
    Agent, Diagnostic, Environment, ExternalAgent, ModelSettings, Phase, Price, Vendor, WhenStuck,
};

const NOT_BUILT: [&str; 1] = ["fallbackModels"];

/// What one block sets.
#[derive(Clone)]
pub(super) struct AgentKeys {
    external: Option<ExternalAgent>,
    model: Option<Model>,
    base_url: Option<Url>,
    price: Option<Price>,
    context_window: Option<u64>,
    session_time: Option<Duration>,
    max_turns: Option<u32>,
    max_output_tokens: Option<u32>,
    stall_timeout: Option<Duration>,
    when_stuck: Option<WhenStuck>,
}

impl AgentKeys {
    pub fn read(section: Section<'_>, env: &Environment) -> Self {
        for field in NOT_BUILT
            .into_iter()
            .filter_map(|key| section.get_unlisted(key))
        {
            field.refuse::<()>(
                "is not built yet; remove it, to use the built-in agent with one model",
            );
        }
        Self {
            external: super::external::read(section, env),
            model: chosen_model(section),
            base_url: section.read("baseUrl", Field::base_url),
            price: section.read("price", price),
            context_window: section.read("contextWindow", |field| field.whole(1_000..=100_000_000)),
            session_time: section.read("maxSessionMinutes", Field::minutes),
            max_turns: section.read("maxTurns", Field::positive),
            max_output_tokens: section.read("maxOutputTokens", Field::positive),
            stall_timeout: section.read("stallTimeoutSeconds", Field::seconds),
            when_stuck: section.read("stuckAbortPolicy", Field::keyword),
        }
    }

    /// A phase's keys over the trigger's. Minutes are never inherited; an address only by the same
    /// vendor, whose key goes there; a price and a window only by the same model.
    pub fn over(self, shared: &Self) -> Self {
        // A phase that names a model wants the built-in agent.
        let inherited = shared.external.clone().filter(|_| self.model.is_none());
        let shared_model = shared.model.clone().unwrap_or_default();
        let model = self.model.unwrap_or_else(|| shared_model.clone());
        let (same_vendor, same_model) =
            (model.vendor == shared_model.vendor, model == shared_model);
        Self {
            external: self.external.or(inherited),
            model: Some(model),
            base_url: self
                .base_url
                .or(shared.base_url.clone().filter(|_| same_vendor)),
            price: self.price.or(shared.price.filter(|_| same_model)),
            context_window: self
                .context_window
                .or(shared.context_window.filter(|_| same_model)),
            session_time: self.session_time,
            max_turns: self.max_turns.or(shared.max_turns),
            max_output_tokens: self.max_output_tokens.or(shared.max_output_tokens),
            stall_timeout: self.stall_timeout.or(shared.stall_timeout),
            when_stuck: self.when_stuck.or(shared.when_stuck),
        }
    }

    pub fn complete(self, phase: Phase, env: &Environment, report: &Report) -> Option<Agent> {
        let Model { vendor, name } = self.model.unwrap_or_default();
        let base_url = self
            .base_url
            .or_else(|| report.check(usual_address(vendor, env)))?;
        let model = ModelSettings {
            vendor,
            base_url: without_anthropic_version(vendor, base_url),
            key: vendor.key(env),
            price: self.price.or_else(|| catalog::price(vendor, &name)),
            context_window: self
                .context_window
                .unwrap_or_else(|| catalog::context_window(vendor, &name)),
            max_output_tokens: self.max_output_tokens.unwrap_or(8192),
            stall_timeout: self.stall_timeout.unwrap_or(Duration::from_mins(2)),
            name,
        };
        Some(Agent {
            external: self.external,
            model,
            session_time: self.session_time.unwrap_or(phase.default_time()),
            max_turns: self.max_turns.unwrap_or(200),
            when_stuck: self.when_stuck.unwrap_or(WhenStuck::Abort),
        })
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Model {
    vendor: Vendor,
    name: String,
}

impl Model {
    /// `name` may be a tier.
    fn new(vendor: Vendor, name: &str) -> Self {
        let name = match (vendor, Tier::from_keyword(name)) {
            (Vendor::Anthropic, Some(tier)) => tier.on_anthropic(),
            (Vendor::Bedrock, Some(tier)) => tier.on_bedrock(),
            _ => name,
        };
        Self {
            vendor,
            name: name.to_owned(),
        }
    }

    fn of_tier(tier: Tier) -> Self {
        Self::new(Vendor::Anthropic, tier.keyword())
    }
}

impl Default for Model {
    fn default() -> Self {
        Self::of_tier(Tier::Mid)
    }
}

fn chosen_model(section: Section<'_>) -> Option<Model> {
    let tier = section.get("modelTier");
    let Some(field) = section.get("model") else {
        return tier?.keyword().map(Model::of_tier);
    };
    if let Some(tier) = tier {
        tier.warn("has no effect beside `model`; remove one of them");
    }
    let text = field.text()?;
    let Some((vendor, name)) = text.split_once('/').filter(|(_, name)| !name.is_empty()) else {
        return field.refuse("must be provider/model, as in anthropic/claude-sonnet-4-6");
    };
    match Vendor::from_keyword(vendor) {
        Some(vendor) => Some(Model::new(vendor, name)),
        // WorkRail took every provider that it did not know for Anthropic.
        None if name.starts_with("claude-") => {
            field.warn(format!(
                "has the unknown provider `{vendor}`; write anthropic/{name}, which is used"
            ));
            Some(Model::new(Vendor::Anthropic, name))
        }
        None => field.refuse(format!(
            "has the unknown provider `{vendor}`; use one of {}",
            Vendor::choices()
        )),
    }
}

fn price(field: Field<'_>) -> Option<Price> {
    let section = field.section();
    let input = section.require("input", "3").and_then(Field::dollars);
    let output = section.require("output", "15").and_then(Field::dollars);
    let cache_read = section.read("cacheRead", Field::dollars).or(input);
    let cache_write = section.read("cacheWrite", Field::dollars).or(input);
    Some(Price {
        input: input?,
        output: output?,
        cache_read: cache_read?,
        cache_write: cache_write?,
    })
}

fn usual_address(vendor: Vendor, env: &Environment) -> Result<Url, Diagnostic> {
    let from_variable = |name: &str, default: &str| {
        let address = base_address(env.get(name).unwrap_or(default));
        address.map_err(|problem| env.diagnostic(name, problem))
    };
    let constant = |address: &str| Url::parse(address).expect("the address is a valid constant");
    match vendor {
        Vendor::Anthropic => from_variable("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
        Vendor::OpenAi => from_variable("OPENAI_BASE_URL", "https://api.openai.com/v1"),
        Vendor::Gemini => Ok(constant(
            "https://generativelanguage.googleapis.com/v1beta/",
        )),
        Vendor::Ollama => Ok(constant("http://localhost:11434/")),
        Vendor::Bedrock => bedrock_address(env),
    }
}

fn bedrock_address(env: &Environment) -> Result<Url, Diagnostic> {
    let (variable, region) = ["AWS_REGION", "AWS_DEFAULT_REGION"]
        .into_iter()
        .find_map(|variable| Some((variable, env.get(variable)?.trim())))
        .unwrap_or(("AWS_REGION", "us-east-1"));
    let is_region = region
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    Url::parse(&format!("https://bedrock-runtime.{region}.amazonaws.com/"))
        .ok()
        .filter(|_| is_region)
        .ok_or_else(|| env.diagnostic(variable, "must be a region, such as us-east-1"))
}

/// People write Anthropic's address both with `/v1` and without.
fn without_anthropic_version(vendor: Vendor, mut url: Url) -> Url {
    let root = url
        .path()
        .strip_suffix("/v1/")
        .map(|root| format!("{root}/"));
    if let (Vendor::Anthropic, Some(root)) = (vendor, root) {
        url.set_path(&root);
    }
    url
}
