//! The prices and context windows of known models.

use crate::{Price, Vendor};

/// A name; dollars a million tokens for input, output, cache reads and cache writes; a window.
type Listing = (&'static str, [f64; 4], u64);

const ANTHROPIC: &[Listing] = &[
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0], 1_000_000),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25], 1_000_000),
    ("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25], 1_000_000),
    ("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25], 200_000),
    ("claude-opus-4-1", [15.0, 75.0, 1.5, 18.75], 200_000),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.2, 2.5], 1_000_000),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5], 1_000_000),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75], 1_000_000),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75], 200_000),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25], 200_000),
];

const OPENAI: &[Listing] = &[
    ("gpt-5.1", [1.25, 10.0, 0.125, 1.25], 272_000),
    ("gpt-5", [1.25, 10.0, 0.125, 1.25], 272_000),
    ("gpt-5-mini", [0.25, 2.0, 0.025, 0.25], 272_000),
    ("gpt-5-nano", [0.05, 0.4, 0.005, 0.05], 272_000),
    ("gpt-4.1", [2.0, 8.0, 0.5, 2.0], 1_000_000),
    ("gpt-4.1-mini", [0.4, 1.6, 0.1, 0.4], 1_000_000),
    ("o3", [2.0, 8.0, 0.5, 2.0], 200_000),
    ("o4-mini", [1.1, 4.4, 0.275, 1.1], 200_000),
];

/// A cache read is counted at a quarter of the input price, the most that it has cost.
const GEMINI: &[Listing] = &[
    // It takes longer prompts, but at a higher price.
    ("gemini-2.5-pro", [1.25, 10.0, 0.3125, 1.25], 200_000),
    ("gemini-2.5-flash", [0.3, 2.5, 0.075, 0.3], 1_000_000),
    ("gemini-2.5-flash-lite", [0.1, 0.4, 0.025, 0.1], 1_000_000),
];

/// What Bedrock adds to Anthropic's price when a call must stay in one part of the world.
const REGIONAL_PREMIUM: f64 = 1.1;

pub(crate) fn price(vendor: Vendor, model: &str) -> Option<Price> {
    let (_, rates, _) = match vendor {
        Vendor::Bedrock => listing(Vendor::Anthropic, claude_on_bedrock(model)?)?,
        _ => listing(vendor, model)?,
    };
    let is_regional = vendor == Vendor::Bedrock && !model.starts_with("global.");
    let factor = if is_regional { REGIONAL_PREMIUM } else { 1.0 };
    let [input, output, cache_read, cache_write] = rates.map(|rate| rate * factor);
    Some(Price {
        input,
        output,
        cache_read,
        cache_write,
    })
}

/// Anthropic's name for a model such as `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
fn claude_on_bedrock(model: &str) -> Option<&str> {
    let (_, name) = model.split_once("anthropic.")?;
    Some(name.split_once("-v").map_or(name, |(name, _)| name))
}

pub(crate) fn context_window(vendor: Vendor, model: &str) -> u64 {
    match (listing(vendor, model), vendor) {
        (Some((_, _, window)), _) => window,
        (None, Vendor::Anthropic | Vendor::Bedrock | Vendor::Gemini) => 200_000,
        (None, Vendor::OpenAi) => 128_000,
        (None, Vendor::Ollama) => 32_768,
    }
}

fn listing(vendor: Vendor, model: &str) -> Option<Listing> {
    let listings = match vendor {
        Vendor::Anthropic => ANTHROPIC,
        Vendor::OpenAi => OPENAI,
        Vendor::Gemini => GEMINI,
        Vendor::Bedrock | Vendor::Ollama => return None,
    };
    listings.iter().copied().find(|(name, ..)| {
        let suffix = model.strip_prefix(*name);
        suffix.is_some_and(|suffix| suffix.is_empty() || is_snapshot_date(suffix))
    })
}

/// `-20251001` or `-2025-10-01`.
fn is_snapshot_date(suffix: &str) -> bool {
    let digits = suffix.replace('-', "");
    suffix.starts_with('-') && digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_has_its_models_price_and_a_relative_has_none() {
        let input = |vendor, model| price(vendor, model).map(|price| price.input);
        assert_eq!(
            input(Vendor::Anthropic, "claude-haiku-4-5-20251001"),
            Some(1.0)
        );
        assert_eq!(input(Vendor::OpenAi, "gpt-5-mini-2025-08-07"), Some(0.25));
        assert_eq!(input(Vendor::OpenAi, "gpt-5-pro"), None);
        assert_eq!(input(Vendor::Ollama, "gpt-5"), None);
    }

    #[test]
    fn claude_on_bedrock_costs_a_tenth_more_unless_it_is_global() {
        let input = |model| price(Vendor::Bedrock, model).map(|price| price.input);
        assert_eq!(
            input("us.anthropic.claude-haiku-4-5-20251001-v1:0"),
            Some(1.1)
        );
        assert_eq!(input("global.anthropic.claude-opus-4-6-v1"), Some(5.0));
        assert_eq!(input("global.anthropic.claude-sonnet-4-6"), Some(3.0));
        assert_eq!(input("us.amazon.nova-pro-v1:0"), None);
    }
}
