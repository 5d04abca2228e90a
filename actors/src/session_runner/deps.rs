//! The adapters and services that a session needs beside its `SessionSpec`.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::NaiveDate;
use tokio::sync::watch;
use worktrain_config::SpendLimit;
use worktrain_workflows::{Catalog, Workflow};

use super::guides::BaseGuides;
use crate::domain::{SessionId, SpendLimits, UserMessage};
use crate::policy::cluster::relocation::WorktreeOrigin;
use crate::policy::text::secrets::Secrets;
use crate::ports::{Agents, McpServers, Model, SessionStore, Tools, Tracker, Worktree, WriteError};
use crate::runtime::{OpError, StatusHandle};

/// Shared by a session and its children.
#[derive(Clone)]
pub(crate) struct SessionDeps {
    pub store: Arc<dyn SessionStore>,
    pub model: Arc<dyn Model>,
    pub tools: Arc<dyn Tools>,
    pub agents: Arc<dyn Agents>,
    /// `None` for a session that gets no MCP server.
    pub mcp: Option<Arc<dyn McpServers>>,
    pub guides: Option<Arc<BaseGuides>>,
    pub host: Arc<dyn SessionHost>,
    pub worktree: Worktree,
    /// Serves the screenshots.
    pub tracker: Option<Arc<dyn Tracker>>,
    /// The addresses of the screenshots in the task's own text.
    pub task_screenshots: Vec<String>,
    /// Removed from everything that the session stores.
    pub secrets: Secrets,
    /// Names the run in the session's status.
    pub run_name: String,
    /// All messages that users have sent to the run, including those sent during the session.
    pub user_messages: watch::Receiver<Vec<UserMessage>>,
}

/// The services of the process that runs a session.
#[async_trait]
pub(crate) trait SessionHost: Send + Sync {
    /// Finds the workflow that a child session is to run.
    async fn workflow(&self, id: &str) -> Result<Arc<Workflow>, OpError>;
    /// Finds the workflow that judges a gate.
    async fn judge_workflow(&self) -> Result<Arc<Workflow>, OpError>;
    /// The workflows against which a proposed edit is validated.
    async fn catalog(&self) -> Result<Arc<Catalog>, OpError>;
    /// Whether the worktree was deleted since this attempt began.
    async fn is_worktree_lost(&self) -> bool;
    /// `None` outside a cluster, and for a session that has no worktree.
    fn worktree_origin(&self) -> Option<WorktreeOrigin>;
    /// In a cluster, stores the worktree's changed files. It is called before the result of a call
    /// that may have changed them is recorded, and may return a warning to add to that.
    async fn checkpoint(&self) -> Result<Option<String>, WriteError>;
    /// Whether the worker is stopping, so that another must go on with the session.
    fn is_draining(&self) -> bool;
    /// The day whose cap a model call counts against.
    fn today(&self) -> NaiveDate;
    /// Read before each model call, so that a reload that lowers the daily cap applies at once.
    fn spend_limits(&self, run: SpendLimit) -> SpendLimits;
    fn register_status(&self, session: &SessionId, parent: &str, restarts: u32) -> StatusHandle;
    /// Called at each model's first reply in an attempt. It shows that an outage or a budget wait
    /// is over.
    fn on_first_reply(&self, model: &str);
}
