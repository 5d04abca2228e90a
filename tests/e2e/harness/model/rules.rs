//! The conversations that Anthropic answers with a 400.

use std::collections::BTreeSet;

use serde_json::Value;

use super::turn::blocks;

const UNANSWERED: &str = "a `tool_use` is not followed by its `tool_result`";

pub fn check(body: &Value) -> Result<(), String> {
    require(body["stream"] == true, "stream: this stand-in only streams")?;
    require(
        body["max_tokens"].as_u64() > Some(0),
        "max_tokens: must be at least 1",
    )?;
    let messages = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
    require(!messages.is_empty(), "messages: at least one is required")?;
    check_text(&blocks(&body["system"]))?;

    let mut awaited = BTreeSet::new();
    let mut seen = BTreeSet::new();
    for (index, message) in messages.iter().enumerate() {
        let placed = |problem: String| format!("messages.{index}: {problem}");
        let content = blocks(&message["content"]);
        require(!content.is_empty(), "content must not be empty").map_err(placed)?;
        check_text(&content).map_err(placed)?;
        if message["role"] == "assistant" && index > 0 && messages[index - 1]["role"] == "user" {
            require(awaited.is_empty(), UNANSWERED).map_err(placed)?;
        }
        // Neighbours with one role count as one message, so results may be spread over several.
        for block in &content {
            check_pairing(block, &message["role"], &mut awaited, &mut seen).map_err(placed)?;
        }
    }
    require(awaited.is_empty(), UNANSWERED)
}

fn check_text(content: &[Value]) -> Result<(), String> {
    let mut texts = content.iter().filter_map(|block| block["text"].as_str());
    require(
        texts.all(|text| !text.trim().is_empty()),
        "text content blocks must contain non-whitespace text",
    )
}

fn check_pairing(
    block: &Value,
    role: &Value,
    awaited: &mut BTreeSet<String>,
    seen: &mut BTreeSet<String>,
) -> Result<(), String> {
    let id = |field: &str| block[field].as_str().unwrap_or_default().to_owned();
    match (role.as_str(), block["type"].as_str()) {
        (Some("assistant"), Some("tool_use")) => {
            awaited.insert(id("id"));
            require(
                block["input"].is_object(),
                "`tool_use.input` must be an object",
            )?;
            require(seen.insert(id("id")), "`tool_use` ids must be unique")
        }
        (Some("user"), Some("tool_result")) => require(
            awaited.remove(&id("tool_use_id")),
            "a `tool_result` has no `tool_use` before it",
        ),
        (Some("user"), _) => require(awaited.is_empty(), UNANSWERED),
        (Some("assistant"), _) => Ok(()),
        _ => Err("role must be `user` or `assistant`".to_owned()),
    }
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(problem.to_owned())
    }
}
