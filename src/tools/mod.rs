//! The built-in agent's tools: a shell in the sandbox, and file tools that keep its bounds.

mod bash;
mod definitions;
mod edit;
mod files;
mod glob;
mod grep;
mod listing;
mod read;
#[cfg(test)]
mod tests;
mod walk;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use worktrain_actors::ports::{CommandOutput, SandboxError, ToolDefinition, Tools, Worktree};

use crate::sandbox::Sandbox;
use files::Files;

/// An error may quote the model's own input, of any size.
const MAX_ERROR_BYTES: usize = 2000;

pub struct Toolbox {
    sandbox: Sandbox,
}

#[async_trait]
impl Tools for Toolbox {
    fn definitions(&self) -> Vec<ToolDefinition> {
        definitions::all()
    }

    async fn call(&self, worktree: &Worktree, tool: &str, arguments: &Value) -> String {
        match self.dispatch(worktree, tool, arguments).await {
            Ok(text) => text,
            Err(error) => listing::clip(&format!("Error: {error}"), MAX_ERROR_BYTES),
        }
    }

    async fn run(
        &self,
        worktree: &Worktree,
        command: &str,
        timeout: Duration,
    ) -> Result<CommandOutput, SandboxError> {
        let folder = &worktree.path;
        self.sandbox.run(worktree, folder, command, timeout).await
    }
}

impl Toolbox {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox }
    }

    async fn dispatch(&self, worktree: &Worktree, tool: &str, arguments: &Value) -> ToolResult {
        match tool {
            "Bash" => {
                bash::run(
                    &self.sandbox,
                    worktree,
                    Deserialize::deserialize(arguments)?,
                )
                .await
            }
            "Read" => self.on_files(worktree, arguments, read::read).await,
            "Write" => self.on_files(worktree, arguments, edit::write).await,
            "Edit" => self.on_files(worktree, arguments, edit::edit).await,
            "Glob" => self.on_files(worktree, arguments, glob::glob).await,
            "Grep" => self.on_files(worktree, arguments, grep::grep).await,
            _ => Err(ToolError::Unknown(tool.to_owned())),
        }
    }

    /// Runs a file tool away from the threads that the actors share.
    async fn on_files<Arguments: DeserializeOwned + Send + 'static>(
        &self,
        worktree: &Worktree,
        arguments: &Value,
        tool: fn(&Files, Arguments) -> ToolResult,
    ) -> ToolResult {
        let arguments = Arguments::deserialize(arguments)?;
        let (sandbox, worktree) = (self.sandbox.clone(), worktree.clone());
        let work = move || tool(&Files::new(&sandbox, &worktree)?, arguments);
        tokio::task::spawn_blocking(work).await?
    }
}

type ToolResult<T = String> = Result<T, ToolError>;

/// Written for the model, to say what to do next.
#[derive(Debug, thiserror::Error)]
enum ToolError {
    #[error("there is no tool named {0}")]
    Unknown(String),
    #[error("wrong arguments: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error("timeoutSeconds must be a positive number")]
    Timeout,
    #[error("{0} is outside what this tool may read; use the worktree, or try Bash")]
    Unreadable(PathBuf),
    #[error("{0} is outside what may be written; use the worktree or $TMPDIR")]
    Unwritable(PathBuf),
    #[error("{0} is not a regular file")]
    NotRegular(PathBuf),
    #[error("{0} is not text; look at it with Bash")]
    Binary(PathBuf),
    #[error("{path} is over this tool's limit of {mebibytes} MiB; use Bash")]
    TooLarge { path: PathBuf, mebibytes: u64 },
    #[error("{path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("old_string is empty; use Write to make a file")]
    NothingToReplace,
    #[error("old_string was not found; Read the file and copy the text exactly")]
    NoMatch,
    #[error("old_string occurs {0} times; add the lines around it, or set replace_all")]
    ManyMatches(usize),
    #[error("old_string is too long; use Write, or several smaller edits")]
    LongMatch(#[from] regex::Error),
    #[error(transparent)]
    Pattern(#[from] grep_regex::Error),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Filter(#[from] ignore::Error),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Crashed(#[from] tokio::task::JoinError),
}
