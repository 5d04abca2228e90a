//! One request to the model, as a script reads it.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Turn {
    pub body: Arc<Value>,
    /// A token for every four bytes.
    pub input_tokens: u64,
    pub received: Instant,
}

/// A call that the model made earlier in the conversation.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub result: String,
}

impl Turn {
    pub(super) fn new(body: &[u8]) -> Self {
        Self {
            body: Arc::new(serde_json::from_slice(body).unwrap_or_default()),
            input_tokens: body.len() as u64 / 4,
            received: Instant::now(),
        }
    }

    /// Whether the model has yet to speak in this conversation.
    pub fn is_first(&self) -> bool {
        self.messages().all(|message| message["role"] == "user")
    }

    pub fn system(&self) -> String {
        text_of(&self.body["system"])
    }

    pub fn first_message(&self) -> String {
        text_of(&self.body["messages"][0]["content"])
    }

    /// The system prompt, every message and every tool result.
    pub fn text(&self) -> String {
        let messages = self.messages().map(|message| text_of(&message["content"]));
        messages.fold(self.system(), |text, message| format!("{text}\n{message}"))
    }

    pub fn calls(&self) -> Vec<ToolCall> {
        let all: Vec<Value> = self
            .messages()
            .flat_map(|message| blocks(&message["content"]))
            .collect();
        let result_of = |id: &Value| {
            let result = all.iter().find(|block| block["tool_use_id"] == *id);
            result
                .map(|block| text_of(&block["content"]))
                .unwrap_or_default()
        };
        all.iter()
            .filter(|block| block["type"] == "tool_use")
            .map(|block| ToolCall {
                result: result_of(&block["id"]),
            })
            .collect()
    }

    pub fn last_result(&self) -> Option<String> {
        self.calls().pop().map(|call| call.result)
    }

    fn messages(&self) -> impl Iterator<Item = &Value> {
        self.body["messages"].as_array().into_iter().flatten()
    }
}

/// Content is a list of blocks, or a string that stands for one.
pub(super) fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({ "type": "text", "text": text })],
        Value::Array(blocks) => blocks.clone(),
        _ => Vec::new(),
    }
}

fn text_of(content: &Value) -> String {
    let parts: Vec<String> = blocks(content)
        .iter()
        .map(|block| match block["text"].as_str() {
            Some(text) => text.to_owned(),
            None => text_of(&block["content"]),
        })
        .collect();
    parts.join("\n")
}
