//! Thinking that a vendor wants back, as it is kept in a transcript.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use worktrain_actors::domain::Part;
use worktrain_config::Vendor;

/// A type of our own, so that stored transcripts do not depend on genai's formats.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Thought {
    Signature(String),
    /// The text that the signature before it signs, or Ollama's, which has none.
    Reasoning(String),
    /// A block in the vendor's own format, such as redacted thinking.
    Block(Value),
    /// Gemini signs a tool call itself.
    NextCallSignatures(Vec<String>),
    /// A compatible server's `reasoning_content`. It goes back to that server alone, since some
    /// require the field and others reject it.
    Unsigned {
        server: String,
        text: String,
    },
}

impl Thought {
    pub(super) fn seal(self, vendor: Vendor) -> Part {
        Part::Opaque(json!({ "vendor": vendor.to_string(), "thought": self }))
    }

    /// `None` for another vendor's thought: the model may change while a session waits.
    pub(super) fn unseal(sealed: &Value, vendor: Vendor) -> Option<Self> {
        if sealed["vendor"].as_str()? != vendor.to_string() {
            return None;
        }
        Self::deserialize(&sealed["thought"])
            .inspect_err(|error| tracing::warn!(%error, "leaving out an unreadable thought"))
            .ok()
    }
}
