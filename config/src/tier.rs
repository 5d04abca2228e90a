//! Three sizes of model, and each vendor's model of that size.

use crate::Vendor;
use crate::keyword::keywords;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tier {
    Lightweight,
    Mid,
    Heavy,
}

keywords!(Tier { Lightweight => "lightweight", Mid => "mid", Heavy => "heavy" });

impl Tier {
    /// `None` where `own` will do: it is the middle, and may be a newer model of the size asked for.
    pub(crate) fn in_place_of(self, vendor: Vendor, own: &str) -> Option<String> {
        let name = match (vendor, self) {
            (_, Self::Mid) | (Vendor::Ollama, _) => return None,
            _ if self == Self::of(own) => return None,
            (Vendor::Anthropic, _) => self.on_anthropic(),
            (Vendor::OpenAi, Self::Lightweight) => "gpt-5-mini",
            (Vendor::OpenAi, Self::Heavy) => "gpt-5.1",
            (Vendor::Gemini, Self::Lightweight) => "gemini-2.5-flash",
            (Vendor::Gemini, Self::Heavy) => "gemini-2.5-pro",
            (Vendor::Bedrock, _) => return self.on_bedrock_beside(own),
        };
        Some(name.to_owned())
    }

    /// Keeps the prefix of `own`, which says in which part of the world prompts may be processed.
    pub(crate) fn on_bedrock_beside(self, own: &str) -> Option<String> {
        let (area, _) = own.split_once(".anthropic.")?;
        Some(self.on_bedrock().replacen("us", area, 1))
    }

    fn of(model: &str) -> Self {
        let has_any = |signs: &[&str]| model.split('-').any(|word| signs.contains(&word));
        if has_any(&["haiku", "mini", "nano", "flash"]) {
            Self::Lightweight
        } else if has_any(&["opus", "pro"]) || model.starts_with("gpt-5") {
            Self::Heavy
        } else {
            Self::Mid
        }
    }

    pub(crate) fn on_anthropic(self) -> &'static str {
        match self {
            Self::Lightweight => "claude-haiku-4-5",
            Self::Mid => "claude-sonnet-4-6",
            Self::Heavy => "claude-opus-4-6",
        }
    }

    pub(crate) fn on_bedrock(self) -> &'static str {
        match self {
            Self::Lightweight => "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            Self::Mid => "us.anthropic.claude-sonnet-4-6",
            Self::Heavy => "us.anthropic.claude-opus-4-6-v1",
        }
    }
}
