//! Claude's messages, on Anthropic's API and on Bedrock's Converse API.
//!
//! Claude refuses a turn whose blocks come back in another order, and genai moves all thinking to
//! the front. So the blocks are read and written here.

use serde_json::{Value, json};
use worktrain_actors::domain::{Content, Image, Message, Part};
use worktrain_config::{ModelSettings, Protocol};

use super::capture::{Block, Capture, text};
use super::thinking::StoredThinking;
use super::transcript::{as_object, is_sent};

pub(super) fn read_anthropic_event(capture: &mut Capture, event: &str, data: &Value) {
    let (start, delta) = (&data["content_block"], &data["delta"]);
    match (
        data["type"].as_str().unwrap_or(event),
        capture.blocks.last_mut(),
    ) {
        ("content_block_start", _) => capture.blocks.push(match text(&start["type"]) {
            "tool_use" => call(&start["id"], &start["name"]),
            "thinking" | "redacted_thinking" => Block::Thinking(start.clone()),
            _ => Block::Text(text(&start["text"]).to_owned()),
        }),
        ("content_block_delta", Some(Block::Text(so_far))) => so_far.push_str(text(&delta["text"])),
        ("content_block_delta", Some(Block::Call { arguments, .. })) => {
            arguments.push_str(text(&delta["partial_json"]))
        }
        ("content_block_delta", Some(Block::Thinking(block))) => {
            extend(block, delta, &["thinking", "signature"])
        }
        ("message_delta", _) => capture.is_refusal |= delta["stop_reason"] == "refusal",
        _ => {}
    }
}

/// Only a tool call has a start event. Other blocks begin with their first delta.
pub(super) fn read_bedrock_event(capture: &mut Capture, event: &str, data: &Value) {
    let was_open = std::mem::replace(
        &mut capture.is_block_open,
        matches!(event, "contentBlockStart" | "contentBlockDelta"),
    );
    let (start, delta) = (&data["start"]["toolUse"], &data["delta"]);
    let reasoning = &delta["reasoningContent"];
    match event {
        "contentBlockStart" if start.is_object() => capture
            .blocks
            .push(call(&start["toolUseId"], &start["name"])),
        "contentBlockStart" => capture.is_block_open = false,
        "contentBlockDelta" if !was_open => capture.blocks.push(match reasoning {
            Value::Null => Block::Text(String::new()),
            _ if reasoning["redactedContent"].is_string() => {
                Block::Thinking(json!({"reasoningContent": {}}))
            }
            _ => Block::Thinking(json!({"reasoningContent": {"reasoningText": {"text": ""}}})),
        }),
        "messageStop" => {
            capture.is_refusal |= matches!(
                text(&data["stopReason"]),
                "content_filtered" | "guardrail_intervened" | "refusal"
            );
        }
        _ => {}
    }
    match capture
        .blocks
        .last_mut()
        .filter(|_| event == "contentBlockDelta")
    {
        Some(Block::Text(so_far)) => so_far.push_str(text(&delta["text"])),
        Some(Block::Call { arguments, .. }) => arguments.push_str(text(&delta["toolUse"]["input"])),
        Some(Block::Thinking(block)) => match block["reasoningContent"].get_mut("reasoningText") {
            Some(thinking) => extend(thinking, reasoning, &["text", "signature"]),
            None => extend(
                &mut block["reasoningContent"],
                reasoning,
                &["redactedContent"],
            ),
        },
        Some(Block::Phase(_)) | None => {}
    }
}

fn call(id: &Value, name: &Value) -> Block {
    Block::Call {
        id: text(id).to_owned(),
        name: text(name).to_owned(),
        arguments: String::new(),
    }
}

/// Appends each of these fields of `delta` to the same field of `block`.
fn extend(block: &mut Value, delta: &Value, fields: &[&str]) {
    for field in fields {
        match (&mut block[field], delta[field].as_str()) {
            (Value::String(so_far), Some(piece)) => so_far.push_str(piece),
            (absent, Some(piece)) => *absent = json!(piece),
            (_, None) => {}
        }
    }
    if let Some(block) = block.as_object_mut() {
        block.retain(|_, value| !value.is_null());
    }
}

/// Roles must alternate, so tool results and the user text after them form one turn.
pub(super) fn messages(settings: &ModelSettings, transcript: &[Message]) -> Vec<Value> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in transcript.iter().filter(|message| is_sent(message)) {
        let role = if matches!(message, Message::Assistant(_)) {
            "assistant"
        } else {
            "user"
        };
        let content = content(settings, message);
        match turns.last_mut() {
            Some((last_role, blocks)) if *last_role == role => blocks.extend(content),
            _ => turns.push((role, content)),
        }
    }
    if let Some((_, blocks)) = turns.last_mut() {
        mark_for_caching(settings, blocks);
    }
    // `json!` would copy the content.
    let turn = |(role, content): (&str, Vec<Value>)| {
        Value::from_iter([("role", Value::from(role)), ("content", content.into())])
    };
    turns.into_iter().map(turn).collect()
}

/// Adds a cache breakpoint, which caches everything before it. Bedrock rejects one for most other
/// models.
pub(super) fn mark_for_caching(settings: &ModelSettings, blocks: &mut Vec<Value>) {
    match (settings.protocol, blocks.last_mut()) {
        (Protocol::Bedrock, Some(_)) if takes_cache_points(&settings.name) => {
            blocks.push(json!({"cachePoint": {"type": "default"}}))
        }
        (Protocol::Anthropic, Some(last)) => last["cache_control"] = json!({"type": "ephemeral"}),
        _ => {}
    }
}

fn takes_cache_points(model: &str) -> bool {
    model.contains("anthropic.claude")
        && (!model.contains("claude-3") || model.contains("claude-3-7"))
}

fn content(settings: &ModelSettings, message: &Message) -> Vec<Value> {
    let is_bedrock = settings.protocol == Protocol::Bedrock;
    let text_block = |text: &str| match is_bedrock {
        true => json!({"text": text}),
        false => json!({"type": "text", "text": text}),
    };
    let image_block = |image: &Image| match is_bedrock {
        true => {
            json!({"image": {"format": image.format.name(), "source": {"bytes": image.base64}}})
        }
        false => json!({"type": "image", "source": {
            "type": "base64", "media_type": image.format.media_type(), "data": image.base64,
        }}),
    };
    let result_block = |part: &Content| match part {
        Content::Text(text) => text_block(text),
        Content::Image(image) => image_block(image),
    };
    let block = |part: &Part| match part {
        Part::Text(text) => (!text.trim().is_empty()).then(|| text_block(text)),
        Part::Call(call) => {
            let (id, input) = (sanitized_id(&call.id), as_object(&call.arguments));
            Some(match is_bedrock {
                true => json!({"toolUse": {"toolUseId": id, "name": call.name, "input": input}}),
                false => json!({"type": "tool_use", "id": id, "name": call.name, "input": input}),
            })
        }
        Part::BoundThinking(encoded) => {
            StoredThinking::decode(encoded, settings.provider)?.into_block_of(&settings.name)
        }
        Part::Opaque(_) => None,
    };
    match message {
        Message::User(text) => vec![text_block(text)],
        Message::Image(it) => vec![text_block(&it.caption), image_block(&it.image)],
        Message::Assistant(parts) => parts.iter().filter_map(block).collect(),
        Message::Result(result) => {
            let id = sanitized_id(&result.call);
            let content: Value = match result.images().next() {
                Some(_) => result.content.iter().map(result_block).collect(),
                None if is_bedrock => json!([text_block(&result.text())]),
                None => result.text().into(),
            };
            vec![match is_bedrock {
                true => json!({"toolResult": {"toolUseId": id, "content": content}}),
                false => json!({"type": "tool_result", "tool_use_id": id, "content": content}),
            }]
        }
    }
}

/// After a fallback the id may be another provider's, with characters that these APIs refuse.
fn sanitized_id(id: &str) -> String {
    id.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
}
