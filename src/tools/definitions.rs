//! What the model is told of its tools. Every call pays for these words.

use serde_json::{Value, json};
use worktrain_actors::ports::ToolDefinition;

pub fn all() -> Vec<ToolDefinition> {
    let [text, integer, number, flag] =
        ["string", "integer", "number", "boolean"].map(|kind| json!({ "type": kind }));
    vec![
        define(
            "Bash",
            "Runs a command in a new shell in the worktree, with no input. Background processes \
             end when it returns. Times out after 600 s by default. Write only to the worktree \
             and $TMPDIR.",
            &["command"],
            json!({"command": text, "timeoutSeconds": number, "cwd": text}),
        ),
        define(
            "Read",
            "Shows a text file with line numbers: skips `offset` lines, then shows `limit` (2000).",
            &["filePath"],
            json!({"filePath": text, "offset": integer, "limit": integer}),
        ),
        define(
            "Write",
            "Creates or replaces a file, and makes its folders.",
            &["filePath", "content"],
            json!({"filePath": text, "content": text}),
        ),
        define(
            "Edit",
            "Replaces exact text in a file. It must occur once, unless `replace_all` is set.",
            &["file_path", "old_string", "new_string"],
            json!({"file_path": text, "old_string": text, "new_string": text, "replace_all": flag}),
        ),
        define(
            "Glob",
            "Lists up to 100 files that match a pattern such as `**/*.rs`, newest first. Skips \
             what git ignores.",
            &["pattern"],
            json!({"pattern": text, "path": text}),
        ),
        define(
            "Grep",
            "Searches files for a regular expression. Lists the files, unless `output_mode` says \
             otherwise. Skips what git ignores.",
            &["pattern"],
            json!({
                "pattern": text, "path": text, "glob": text, "type": text,
                "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
                "head_limit": integer, "context": integer, "-i": flag,
            }),
        ),
    ]
}

fn define(
    name: &'static str,
    description: &'static str,
    required: &[&str],
    properties: Value,
) -> ToolDefinition {
    ToolDefinition {
        name,
        description,
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}
