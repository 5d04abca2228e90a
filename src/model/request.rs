//! A prompt, in the shape that its vendor accepts.

use genai::chat::{
    self, CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatRole, ContentPart, Tool,
    ToolResponse,
};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use worktrain_actors::domain::{Message, Part};
use worktrain_actors::ports::{Prompt, ToolDefinition};
use worktrain_config::{ModelSettings, Protocol, Vendor};

use super::target;
use super::thought::Thought;

pub(super) fn build(settings: &ModelSettings, prompt: Prompt<'_>) -> ChatRequest {
    let protocol = settings.vendor.protocol();
    let mut messages = Vec::new();
    if !prompt.system.trim().is_empty() {
        messages.push(ChatMessage::system(prompt.system));
    }
    messages.extend(
        prompt
            .messages
            .iter()
            .filter_map(|message| translate(message, settings)),
    );
    if matches!(protocol, Protocol::Anthropic | Protocol::Bedrock) {
        messages = alternate(messages);
    }
    if protocol == Protocol::Anthropic {
        mark_for_caching(&mut messages);
    }
    let mut request = ChatRequest::new(messages);
    request.tools = (!prompt.tools.is_empty()).then(|| prompt.tools.iter().map(tool).collect());
    request
}

pub(super) fn options(settings: &ModelSettings) -> ChatOptions {
    let vendor = settings.vendor;
    let options = ChatOptions::default()
        .with_max_tokens(settings.max_output_tokens)
        .with_stream_header_timeout(settings.stall_timeout)
        .with_stream_read_timeout(settings.stall_timeout)
        .with_capture_usage(true)
        .with_capture_content(true)
        .with_capture_tool_calls(true)
        .with_capture_reasoning_content(true);
    if vendor == Vendor::OpenAi && vendor.owns(&settings.base_url) {
        // Without a cache key, genai turns off the automatic caching of OpenAI's newer models.
        options.with_prompt_cache_key("worktrain")
    } else if let (Protocol::Ollama, Some(key)) = (vendor.protocol(), &settings.key) {
        // genai sends Ollama no key, and the relay wants its own.
        options.with_extra_headers(("authorization", format!("Bearer {}", key.expose_secret())))
    } else {
        options
    }
}

/// `None` for a message that says nothing, which vendors reject.
fn translate(message: &Message, settings: &ModelSettings) -> Option<ChatMessage> {
    match message {
        Message::User(text) => (!text.trim().is_empty()).then(|| ChatMessage::user(text)),
        Message::Assistant(parts) => parts
            .iter()
            .any(speaks)
            .then(|| ChatMessage::assistant(replay(parts, settings))),
        Message::Result(result) => Some(ChatMessage::tool(
            ToolResponse::new(call_id(&result.call, settings.vendor), &result.text)
                .with_fn_name(&result.tool),
        )),
    }
}

fn speaks(part: &Part) -> bool {
    match part {
        Part::Text(text) => !text.trim().is_empty(),
        Part::Call(_) => true,
        Part::Opaque(_) => false,
    }
}

fn replay(parts: &[Part], settings: &ModelSettings) -> Vec<ContentPart> {
    let vendor = settings.vendor;
    let mut content = Vec::new();
    let mut signatures = None;
    for part in parts {
        match part {
            Part::Text(text) if speaks(part) => content.push(ContentPart::from_text(text)),
            Part::Text(_) => {}
            Part::Call(call) => content.push(ContentPart::ToolCall(chat::ToolCall {
                call_id: call_id(&call.id, vendor),
                fn_name: call.name.clone(),
                fn_arguments: as_object(&call.arguments),
                thought_signatures: signatures.take(),
            })),
            Part::Opaque(sealed) => match Thought::unseal(sealed, vendor) {
                Some(Thought::Signature(signature)) => {
                    content.push(ContentPart::ThoughtSignature(signature))
                }
                Some(Thought::Reasoning(text)) => content.push(ContentPart::ReasoningContent(text)),
                Some(Thought::Block(block)) => content.push(ContentPart::from_custom(block, None)),
                Some(Thought::NextCallSignatures(next)) => signatures = Some(next),
                Some(Thought::Unsigned { server, text }) if server == target::server(settings) => {
                    content.push(ContentPart::ReasoningContent(text))
                }
                Some(Thought::Unsigned { .. }) | None => {}
            },
        }
    }
    content
}

/// After a fallback the id may be another vendor's, and two of them take only plain characters.
fn call_id(id: &str, vendor: Vendor) -> String {
    match vendor.protocol() {
        Protocol::Anthropic | Protocol::Bedrock => {
            id.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
        }
        Protocol::OpenAi | Protocol::Gemini | Protocol::Ollama => id.to_owned(),
    }
}

/// Vendors take only an object back, even where their own model wrote something else.
fn as_object(arguments: &Value) -> Value {
    if arguments.is_object() {
        arguments.clone()
    } else {
        json!({ "malformed": arguments })
    }
}

/// Joins neighbours, so that all results, and then the user's words, make up one turn.
fn alternate(messages: Vec<ChatMessage>) -> Vec<ChatMessage> {
    let mut turns: Vec<ChatMessage> = Vec::new();
    for mut message in messages {
        if message.role == ChatRole::Tool {
            message.role = ChatRole::User;
        }
        match turns.last_mut() {
            Some(turn) if turn.role == message.role => turn.content.extend(message.content),
            _ => turns.push(message),
        }
    }
    turns
}

/// A mark caches everything before it, and the tools come before the system prompt.
fn mark_for_caching(messages: &mut [ChatMessage]) {
    let count = messages.len();
    for (index, message) in messages.iter_mut().enumerate() {
        if message.role == ChatRole::System || index + 1 == count {
            message.options = Some(CacheControl::Ephemeral.into());
        }
    }
}

fn tool(definition: &ToolDefinition) -> Tool {
    Tool::new(definition.name)
        .with_description(definition.description)
        .with_schema(definition.parameters.clone())
}
