//! The table of tools: each one's definition and implementation. The descriptions are short,
//! because every model request includes them.

use std::sync::LazyLock;

use serde_json::{Value, from_value, json};
use worktrain_actors::domain::Content;
use worktrain_actors::ports::{ToolDefinition, ToolKind, WorktreeTool};

use super::error::ToolResult;
use super::file_access::FileAccess;
use super::{edit, glob, grep, read};

pub(super) static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(all);

pub(super) struct Tool {
    pub definition: ToolDefinition,
    pub kind: ToolKind,
    pub handler: Handler,
}

#[derive(Clone, Copy)]
pub(super) enum Handler {
    /// Runs in the sandbox.
    Shell,
    /// Runs in the daemon, on a thread that may block.
    Blocking(fn(&FileAccess, Value) -> ToolResult),
    /// Like `Blocking`, for a result that may have an image.
    BlockingContent(fn(&FileAccess, Value) -> ToolResult<Vec<Content>>),
}

pub fn worktree_tools() -> Vec<WorktreeTool> {
    let described = |tool: &Tool| WorktreeTool {
        definition: tool.definition.clone(),
        kind: tool.kind,
    };
    TOOLS.iter().map(described).collect()
}

fn all() -> Vec<Tool> {
    let [text, integer, number, flag] =
        ["string", "integer", "number", "boolean"].map(|kind| json!({ "type": kind }));
    vec![
        define(
            "Bash",
            ToolKind::Executes,
            "Runs a command in a new shell in the worktree, with no input. Its processes end when it \
             returns. Times out after 600 s by default. Write only to the worktree and $TMPDIR. \
             For a server, set `background`: the call returns at once, and the command runs on.",
            &["command"],
            json!({"command": text, "timeoutSeconds": number, "cwd": text,
                "background": flag, "stop": integer}),
            Handler::Shell,
        ),
        define(
            "Read",
            ToolKind::Reads,
            "Shows an image (PNG, JPEG, GIF, WebP), or a text file with line numbers: skips \
             `offset` lines, then shows `limit` (2000).",
            &["file_path"],
            json!({"file_path": text, "offset": integer, "limit": integer}),
            Handler::BlockingContent(|files, arguments| read::read(files, from_value(arguments)?)),
        ),
        define(
            "Write",
            ToolKind::Edits,
            "Creates or replaces a file, and makes its folders.",
            &["file_path", "content"],
            json!({"file_path": text, "content": text}),
            Handler::Blocking(|files, arguments| edit::write(files, from_value(arguments)?)),
        ),
        define(
            "Edit",
            ToolKind::Edits,
            "Replaces exact text in a file. It must occur once, unless `replace_all` is set.",
            &["file_path", "old_string", "new_string"],
            json!({"file_path": text, "old_string": text, "new_string": text, "replace_all": flag}),
            Handler::Blocking(|files, arguments| edit::edit(files, from_value(arguments)?)),
        ),
        define(
            "Glob",
            ToolKind::Reads,
            "Lists up to 100 files that match a pattern such as `**/*.rs`, newest first. Skips \
             what git ignores.",
            &["pattern"],
            json!({"pattern": text, "path": text}),
            Handler::Blocking(|files, arguments| glob::glob(files, from_value(arguments)?)),
        ),
        define(
            "Grep",
            ToolKind::Reads,
            "Searches files for a regular expression. Lists the files, unless `output_mode` says \
             otherwise. Skips what git ignores.",
            &["pattern"],
            json!({
                "pattern": text, "path": text, "glob": text, "type": text,
                "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
                "head_limit": integer, "context": integer, "-i": flag,
            }),
            Handler::Blocking(|files, arguments| grep::grep(files, from_value(arguments)?)),
        ),
    ]
}

fn define(
    name: &str,
    kind: ToolKind,
    description: &str,
    required: &[&str],
    properties: Value,
    handler: Handler,
) -> Tool {
    let definition = ToolDefinition {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    };
    Tool {
        definition,
        kind,
        handler,
    }
}
