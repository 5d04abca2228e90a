//! A home and a workspace for servers to share.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;

use super::WORKFLOW;
use super::client::Client;

/// A home with one workflow and a broken `triggers.yml`, beside an empty workspace.
pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        write_workflow(&scene.home().join("workflows"), WORKFLOW);
        fs::write(scene.home().join("triggers.yml"), "triggers: [").unwrap();
        fs::create_dir(scene.workspace()).unwrap();
        scene
    }

    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    pub fn workspace(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("workspace")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_worktrain"));
        command
            .arg("mcp")
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", self.0.path())
            .env("WORKRAIL_HOME", self.home())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
    }

    pub fn connect(&self) -> Client {
        let mut command = self.command();
        command.env("WORKRAIL_JSON_RESPONSES", "true");
        Client::open(command, self.workspace())
    }
}

pub fn write_workflow(folder: &Path, id: &str) {
    let workflow = json!({
        "id": id,
        "name": "Sample",
        "description": "Plans, then paints.",
        "version": "1.0.0",
        "steps": [
            {"id": "plan", "title": "Plan", "prompt": "Plan {{goal}}, and set `colour`."},
            {"id": "paint", "title": "Paint", "prompt": "Paint it {{colour}}.", "requireConfirmation": true},
        ],
    });
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("sample.json"), workflow.to_string()).unwrap();
}
