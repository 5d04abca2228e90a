//! An external agent's prompts and permissions, as pure functions of the conversation.

use std::collections::HashMap;

use super::conversation::Conversation;
use super::tools;
use crate::domain::{COMPLETE_STEP, CaptionedImage, Content, Message, Part};
use crate::policy::text::{abridge, fenced, paragraphs};
use crate::ports::{Resource, Rights, ToolKind};

const TOOL_SERVER_HINT: &str = "complete_step is a tool of the MCP server named worktrain.";
const RESUMED: &str = "WorkTrain paused this conversation, and now resumes it. Nobody \
    rejected your last call. If a command was cut off, check how far it got.";
pub(crate) const OUTPUT_LOST: &str = "The call finished, but its output was not recorded.";
pub(crate) const CONTINUE: &str =
    "WorkTrain interrupted you only to read your usage. Go on with the step.";
pub(crate) const NEW_SCREENSHOTS: &str =
    "WorkTrain interrupted you only to show you these screenshots. Go on with the step.";
const TRANSCRIPT_INTRO: &str = "Your earlier conversation could not be loaded. Below is the record of your \
    replies and tool calls, whose edits are in the worktree. Go on from its end. If a command \
    was cut off, check how far it got.";
const MAX_TRANSCRIPT_BYTES: usize = 48_000;
const MAX_TRANSCRIPT_ITEM_BYTES: usize = 2_000;

/// The first prompt of a new conversation: the task, the notes so far, the current step, and what
/// the agent has already done.
pub(crate) fn introduction(conversation: &Conversation) -> String {
    let opening = conversation.opening(conversation.input.brief.len());
    let system = &conversation.input.system;
    let (transcript, unseen) = (transcript(&conversation.messages), unseen(conversation));
    paragraphs([
        system.as_str(),
        TOOL_SERVER_HINT,
        &opening,
        &transcript,
        &unseen,
    ])
}

/// Renders the agent's stored replies and tool calls, for an agent that cannot load its own copy.
fn transcript(messages: &[Message]) -> String {
    let mut items = Vec::new();
    for message in messages {
        match message {
            Message::Assistant(parts) => items.extend(parts.iter().filter_map(describe_part)),
            Message::Result(result) if is_in_transcript(&result.tool) => {
                items.push(format!("Result: {}", result.text()));
            }
            Message::Result(_) | Message::User(_) | Message::Image(_) => {}
        }
    }
    if items.is_empty() {
        return String::new();
    }
    let abridged = items
        .iter()
        .map(|item| abridge(item, MAX_TRANSCRIPT_ITEM_BYTES));
    let record = abridge(&Vec::from_iter(abridged).join("\n\n"), MAX_TRANSCRIPT_BYTES);
    paragraphs([TRANSCRIPT_INTRO, &fenced(&record)])
}

/// The results of `complete_step` are earlier steps' prompts, which the agent might follow again.
fn is_in_transcript(tool: &str) -> bool {
    tool != COMPLETE_STEP
}

fn describe_part(part: &Part) -> Option<String> {
    match part {
        Part::Text(text) => Some(format!("You said: {text}")),
        Part::Call(call) if is_in_transcript(&call.name) => {
            Some(format!("You called {}: {}", call.name, call.arguments))
        }
        Part::Call(_) | Part::Opaque(_) | Part::BoundThinking(_) => None,
    }
}

/// The first prompt of a resumed conversation.
pub(crate) fn resumption(conversation: &Conversation) -> String {
    let unseen = unseen(conversation);
    let step = conversation.step.as_ref().map(|step| step.text());
    let step = step.filter(|step| !unseen.contains(step.as_str()));
    paragraphs([RESUMED, &unseen, step.as_deref().unwrap_or_default()])
}

/// Tells an agent why it was restarted.
pub(crate) fn limit_exceeded(resource: Resource) -> String {
    let advice = match resource {
        Resource::Memory | Resource::Processes => "Do less at once, or fix what runs away",
        Resource::Disk => "Delete the large files that you do not need before you write more",
    };
    format!(
        "Your last command ran out of {resource}, so WorkTrain ended all your processes. Do not \
         run it again unchanged. {advice}."
    )
}

/// The text of the messages that came from the daemon. The agent already has its own.
pub(crate) fn daemon_text(messages: &[Message]) -> String {
    let texts = messages.iter().filter_map(|message| match message {
        Message::User(text) => Some(text.clone()),
        Message::Result(result) if tools::is_served(&result.tool) => Some(result.text()),
        Message::Result(_) | Message::Assistant(_) | Message::Image(_) => None,
    });
    paragraphs(texts.collect::<Vec<_>>().iter().map(String::as_str))
}

/// The images in the results of the tools that the daemon ran for the agent.
pub(crate) fn tool_images(messages: &[Message]) -> Vec<Content> {
    let mut images = Vec::new();
    for message in messages {
        if let Message::Result(result) = message
            && tools::is_served(&result.tool)
        {
            images.extend(result.images().cloned().map(Content::Image));
        }
    }
    images
}

pub(crate) fn screenshots(messages: &[Message]) -> Vec<CaptionedImage> {
    let screenshots = messages.iter().filter_map(|message| match message {
        Message::Image(captioned) => Some(captioned.clone()),
        Message::User(_) | Message::Result(_) | Message::Assistant(_) => None,
    });
    screenshots.collect()
}

/// Gives an external agent the rights that the built-in agent has with these tools.
pub(crate) fn rights(tools: &HashMap<String, ToolKind>) -> Rights {
    let has_any = |wanted: ToolKind| tools.values().any(|kind| *kind == wanted);
    Rights {
        read: has_any(ToolKind::Reads),
        edit: has_any(ToolKind::Edits),
        execute: has_any(ToolKind::Executes),
    }
}

fn unseen(conversation: &Conversation) -> String {
    daemon_text(since_last_reply(conversation))
}

/// The messages since the agent's last reply, or since the opening message.
pub(crate) fn since_last_reply(conversation: &Conversation) -> &[Message] {
    let messages = &conversation.messages;
    let last_reply = messages
        .iter()
        .rposition(|message| matches!(message, Message::Assistant(_)));
    &messages[last_reply.unwrap_or(0) + 1..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::ToolResult;

    fn result(tool: &str, text: &str) -> Message {
        Message::Result(ToolResult {
            call: "1".into(),
            tool: tool.into(),
            content: vec![Content::Text(text.into())],
        })
    }

    #[test]
    fn a_long_transcript_keeps_its_end_within_the_limit_and_has_no_old_step() {
        assert_eq!(transcript(&[Message::User("the task".into())]), "");
        let mut messages = vec![result("execute", &"long ".repeat(5_000)); 100];
        messages.push(result("spawn_agent", "a report"));
        messages.push(result("complete_step", "an old step"));
        messages.push(Message::Assistant(vec![Part::Text("``` last".into())]));
        let text = transcript(&messages);
        assert!(text.len() < MAX_TRANSCRIPT_BYTES + 500, "{}", text.len());
        assert!(text.ends_with("You said: ``` last\n````"));
        assert!(text.contains("Result: a report") && !text.contains("an old step"));
    }

    #[test]
    fn an_agent_is_not_told_the_results_of_its_own_tools() {
        let messages = [
            result("execute", "a listing"),
            result("complete_step", "the next step"),
            Message::User("a comment".into()),
        ];
        assert_eq!(daemon_text(&messages), "the next step\n\na comment");
    }
}
