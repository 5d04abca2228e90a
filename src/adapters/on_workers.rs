//! The tools and agents of a daemon that has workers. It has no sandbox, so these run nothing.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use worktrain_actors::domain::{Content, SessionId};
use worktrain_actors::ports::{
    AgentError, AgentSession, Agents, BackgroundCommand, CommandOutput, SandboxError, StartOptions,
    ToolSession, Tools, Worktree, WorktreeTool,
};

use super::tools::worktree_tools;

const REASON: &str = "with WORKTRAIN_TEMPORAL_ADDRESS set, only workers run commands and agents";

pub struct OnWorkers;

#[async_trait]
impl Tools for OnWorkers {
    fn open(&self, _session: &SessionId, _worktree: Worktree) -> Box<dyn ToolSession> {
        Box::new(Self)
    }

    async fn run(
        &self,
        _worktree: &Worktree,
        _command: &str,
        _timeout: Duration,
    ) -> Result<CommandOutput, SandboxError> {
        Err(SandboxError(REASON.to_owned()))
    }

    async fn start(
        &self,
        _worktree: &Worktree,
        _command: &str,
        _log_name: &str,
    ) -> Result<Box<dyn BackgroundCommand>, SandboxError> {
        Err(SandboxError(REASON.to_owned()))
    }
}

#[async_trait]
impl ToolSession for OnWorkers {
    /// The daemon writes each session's prompt and permissions for the tools that a worker has.
    fn definitions(&self) -> Vec<WorktreeTool> {
        worktree_tools()
    }

    async fn call(&self, _tool: &str, _arguments: &Value) -> Vec<Content> {
        vec![Content::Text(REASON.to_owned())]
    }
}

#[async_trait]
impl Agents for OnWorkers {
    async fn start(
        &self,
        _start_options: StartOptions<'_>,
    ) -> Result<Box<dyn AgentSession>, AgentError> {
        Err(AgentError::Failed(REASON.to_owned()))
    }
}
