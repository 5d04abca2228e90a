//! What a script answers, and how that looks on the wire.

use axum::body::Body;
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::watch;
use uuid::Uuid;

use super::Turn;

#[derive(Clone, Debug)]
pub struct Reply {
    blocks: Vec<Block>,
    ending: Ending,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    retry_after: Option<u32>,
    latch: Option<Latch>,
}

#[derive(Clone, Debug)]
enum Block {
    Text(String),
    Call { name: String, input: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Ending {
    Whole,
    MaxTokens,
    Cut,
    Hang,
    Refusal { status: u16, message: String },
}

/// Holds replies back until the test opens it.
#[derive(Clone, Debug)]
pub struct Latch(watch::Sender<bool>);

impl Latch {
    pub fn closed() -> Self {
        Self(watch::Sender::new(false))
    }

    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn opened(&self) {
        let mut receiver = self.0.subscribe();
        drop(receiver.wait_for(|open| *open).await.unwrap());
    }
}

impl Reply {
    pub fn say(text: &str) -> Self {
        Self::new(vec![Block::Text(text.to_owned())], Ending::Whole)
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self::new(Vec::new(), Ending::Whole).and_call(tool, input)
    }

    pub fn bash(command: &str) -> Self {
        Self::call("Bash", json!({ "command": command }))
    }

    /// Asks a person, which makes the run wait.
    pub fn ask(question: &str) -> Self {
        let report = json!({ "kind": "needs_human", "severity": "warn", "summary": question });
        Self::call("report_issue", report)
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::new(Vec::new(), Ending::Hang)
    }

    pub fn fail(status: u16) -> Self {
        Self::fail_with(status, "The request failed.")
    }

    pub fn fail_with(status: u16, message: &str) -> Self {
        Self::new(
            Vec::new(),
            Ending::Refusal {
                status,
                message: message.to_owned(),
            },
        )
    }

    pub fn prompt_too_long() -> Self {
        Self::fail_with(400, "prompt is too long: 210000 tokens > 200000 maximum")
    }

    pub fn out_of_credit() -> Self {
        Self::fail_with(
            400,
            "Your credit balance is too low to access the Anthropic API.",
        )
    }

    /// One more call in the same reply.
    pub fn and_call(mut self, tool: &str, input: Value) -> Self {
        self.blocks.push(Block::Call {
            name: tool.to_owned(),
            input: input.to_string(),
        });
        self
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self {
            retry_after: Some(seconds),
            ..self
        }
    }

    /// The stream ends halfway through the last block, with no error.
    pub fn cut(self) -> Self {
        Self {
            ending: Ending::Cut,
            ..self
        }
    }

    /// The output limit is reached halfway through the last block.
    pub fn stopped_at_max_tokens(self) -> Self {
        Self {
            ending: Ending::MaxTokens,
            output_tokens: u64::MAX,
            ..self
        }
    }

    /// Never more than the request's `max_tokens`.
    pub fn output_tokens(self, output_tokens: u64) -> Self {
        Self {
            output_tokens,
            ..self
        }
    }

    /// How much of the input is billed as read from, and written to, the cache.
    pub fn cached(self, read: u64, written: u64) -> Self {
        Self {
            cache_read_tokens: read,
            cache_write_tokens: written,
            ..self
        }
    }

    pub fn held_by(self, latch: &Latch) -> Self {
        Self {
            latch: Some(latch.clone()),
            ..self
        }
    }

    pub(super) fn latch(&self) -> Option<&Latch> {
        self.latch.as_ref()
    }

    /// The response and the tokens billed for it; none for a hang.
    pub(super) fn render(&self, turn: &Turn) -> Option<(Response, u64)> {
        let calls = self
            .blocks
            .iter()
            .any(|block| matches!(block, Block::Call { .. }));
        let stop_reason = match &self.ending {
            Ending::Hang => return None,
            Ending::Refusal { status, message } => {
                return Some((error(*status, message, self.retry_after), 0));
            }
            Ending::Cut => None,
            Ending::MaxTokens => Some("max_tokens"),
            Ending::Whole if calls => Some("tool_use"),
            Ending::Whole => Some("end_turn"),
        };
        let output = self
            .output_tokens
            .min(turn.body["max_tokens"].as_u64().unwrap());
        let mut events = vec![self.opening(turn)];
        for (index, block) in self.blocks.iter().enumerate() {
            let whole = self.ending == Ending::Whole || index + 1 < self.blocks.len();
            events.extend(block.events(index, whole));
        }
        if let Some(stop_reason) = stop_reason {
            let delta = json!({ "stop_reason": stop_reason, "stop_sequence": null });
            events.push(json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": output } }));
            events.push(json!({ "type": "message_stop" }));
        }
        Some((event_stream(&events), turn.input_tokens + output))
    }

    fn new(blocks: Vec<Block>, ending: Ending) -> Self {
        Self {
            blocks,
            ending,
            output_tokens: 50,
            cache_read_tokens: 0,
            cache_write_tokens: 0,
            retry_after: None,
            latch: None,
        }
    }

    fn opening(&self, turn: &Turn) -> Value {
        let read = self.cache_read_tokens.min(turn.input_tokens);
        let written = self.cache_write_tokens.min(turn.input_tokens - read);
        json!({
            "type": "message_start",
            "message": {
                "id": format!("msg_{}", Uuid::new_v4().simple()),
                "type": "message",
                "role": "assistant",
                "model": turn.body["model"],
                "content": [],
                "usage": {
                    "input_tokens": turn.input_tokens - read - written,
                    "cache_read_input_tokens": read,
                    "cache_creation_input_tokens": written,
                    "output_tokens": 0,
                },
            },
        })
    }
}

impl Block {
    /// The content comes in two deltas; a block that is not whole ends after the first.
    fn events(&self, index: usize, whole: bool) -> Vec<Value> {
        let (start, kind, field, content) = match self {
            Self::Text(text) => (
                json!({ "type": "text", "text": "" }),
                "text_delta",
                "text",
                text,
            ),
            Self::Call { name, input } => {
                let id = format!("toolu_{}", Uuid::new_v4().simple());
                let start = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
                (start, "input_json_delta", "partial_json", input)
            }
        };
        let delta = |part: &str| json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, field: part } });
        let (first, second) = content.split_at(content.floor_char_boundary(content.len() / 2));
        let mut events = vec![
            json!({ "type": "content_block_start", "index": index, "content_block": start }),
            delta(first),
        ];
        if whole {
            events.push(delta(second));
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events
    }
}

fn event_stream(events: &[Value]) -> Response {
    let frame = |event: &Value| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap()
        )
    };
    let frames: Vec<String> = events.iter().map(frame).collect();
    let builder = Response::builder().header("content-type", "text/event-stream");
    builder.body(Body::from(frames.concat())).unwrap()
}

pub(super) fn error(status: u16, message: &str, retry_after: Option<u32>) -> Response {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    let mut builder = Response::builder()
        .status(status)
        .header("content-type", "application/json");
    if let Some(seconds) = retry_after {
        builder = builder.header("retry-after", seconds);
    }
    let body = json!({ "type": "error", "error": { "type": kind, "message": message } });
    builder.body(Body::from(body.to_string())).unwrap()
}
