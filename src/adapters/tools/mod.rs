//! The built-in agent's tools: a shell in the sandbox, and file tools with the same path limits.

mod background;
mod bash;
mod definitions;
mod edit;
mod error;
mod file_access;
mod glob;
mod grep;
mod offline;
mod output;
mod read;
#[cfg(test)]
mod tests;
mod walk;

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use worktrain_actors::clip;
use worktrain_actors::domain::{Content, SessionId};
use worktrain_actors::ports::{
    BackgroundCommand, CommandOutput, SandboxError, ToolSession, Tools, Worktree, WorktreeTool,
};

use crate::adapters::sandbox::{OutputConsumer, Sandbox};
use background::BackgroundJobs;
pub use definitions::worktree_tools;
use definitions::{Handler, TOOLS};
use error::{ToolError, ToolResult};
use file_access::FileAccess;
pub use offline::OfflineTools;

/// An error may quote the model's own input, of any size.
const MAX_ERROR_BYTES: usize = 2000;

pub fn names() -> Vec<&'static str> {
    TOOLS
        .iter()
        .map(|tool| tool.definition.name.as_str())
        .collect()
}

pub struct BuiltinTools {
    sandbox: Sandbox,
}

impl BuiltinTools {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox }
    }
}

#[async_trait]
impl Tools for BuiltinTools {
    fn open(&self, _session: &SessionId, worktree: Worktree) -> Box<dyn ToolSession> {
        let sandbox = self.sandbox.clone();
        Box::new(SandboxedTools {
            sandbox,
            worktree,
            background: Mutex::default(),
        })
    }

    async fn run(
        &self,
        worktree: &Worktree,
        command: &str,
        timeout: Duration,
    ) -> Result<CommandOutput, SandboxError> {
        let folder = &worktree.path;
        self.sandbox
            .run(worktree, folder, command, timeout, OutputConsumer::Log)
            .await
    }

    async fn start(
        &self,
        worktree: &Worktree,
        command: &str,
        log_name: &str,
    ) -> Result<Box<dyn BackgroundCommand>, SandboxError> {
        let started = self
            .sandbox
            .start(worktree, &worktree.path, command, log_name);
        Ok(Box::new(started.await?))
    }
}

struct SandboxedTools {
    sandbox: Sandbox,
    worktree: Worktree,
    background: Mutex<BackgroundJobs>,
}

#[async_trait]
impl ToolSession for SandboxedTools {
    fn definitions(&self) -> Vec<WorktreeTool> {
        worktree_tools()
    }

    async fn call(&self, tool: &str, arguments: &Value) -> Vec<Content> {
        let result = self.dispatch(tool, arguments).await;
        result.unwrap_or_else(|error| plain(clip(&format!("Error: {error}"), MAX_ERROR_BYTES)))
    }
}

impl SandboxedTools {
    async fn dispatch(&self, name: &str, arguments: &Value) -> ToolResult<Vec<Content>> {
        let tool = TOOLS.iter().find(|tool| tool.definition.name == name);
        let tool = tool.ok_or_else(|| ToolError::Unknown(name.to_owned()))?;
        match tool.handler {
            Handler::Shell => {
                let arguments = bash::Arguments::deserialize(arguments)?;
                bash::run(&self.sandbox, &self.worktree, &self.background, arguments)
                    .await
                    .map(plain)
            }
            Handler::Blocking(run) => self.run_blocking(run, arguments).await.map(plain),
            Handler::BlockingContent(run) => self.run_blocking(run, arguments).await,
        }
    }

    async fn run_blocking<T: Send + 'static>(
        &self,
        run: fn(&FileAccess, Value) -> ToolResult<T>,
        arguments: &Value,
    ) -> ToolResult<T> {
        let (sandbox, worktree) = (self.sandbox.clone(), self.worktree.clone());
        let arguments = arguments.clone();
        let work = move || run(&FileAccess::new(&sandbox, &worktree)?, arguments);
        tokio::task::spawn_blocking(work).await?
    }
}

fn plain(text: String) -> Vec<Content> {
    vec![Content::Text(text)]
}
