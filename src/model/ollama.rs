//! Ollama wants a model's thinking back with its tool calls, and genai leaves it out.

use anyhow::Context;
use axum::body::Bytes;
use genai::chat::ChatRequest;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::Url;
use worktrain_actors::Secrets;

use super::relay::Amendment;

/// One entry for each message, since genai sends each as one.
struct Thinking(Vec<Option<String>>);

/// `None` while the model has not thought.
pub(super) fn thinking(request: &ChatRequest) -> Option<Box<dyn Amendment>> {
    let thoughts: Vec<_> = request
        .messages
        .iter()
        .map(|message| message.content.joined_reasoning_content())
        .collect();
    let has_thought = thoughts.iter().any(Option::is_some);
    has_thought.then(|| Box::new(Thinking(thoughts)) as _)
}

impl Amendment for Thinking {
    fn route(&self) -> &'static str {
        "/api/chat"
    }

    fn request(&self, http: &Client, url: Url, body: Bytes) -> anyhow::Result<RequestBuilder> {
        let mut chat: Value = serde_json::from_slice(&body)?;
        let messages = chat["messages"].as_array_mut().context("no messages")?;
        for (message, thought) in messages.iter_mut().zip(&self.0) {
            if let Some(text) = thought {
                message["thinking"] = text.as_str().into();
            }
        }
        Ok(http.post(url).json(&chat))
    }

    fn secrets(&self) -> Secrets {
        Secrets::new(Vec::<String>::new())
    }
}
