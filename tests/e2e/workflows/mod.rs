//! `worktrain workflow`, and where workflows are found.

mod commands;
mod git_sources;

use serde_json::json;

const ID: &str = "team.sample";

fn sample(name: &str) -> String {
    let workflow = json!({
        "id": ID,
        "name": name,
        "description": "Plans the work.",
        "version": "1.0.0",
        "steps": [{"id": "plan", "title": "Plan", "prompt": "Plan {{goal}}."}],
    });
    format!("{workflow:#}")
}
