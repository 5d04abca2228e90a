//! The sessions of MCP clients. Several servers share them, so the first write of anything wins.

use std::path::PathBuf;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use worktrain_actors::domain::Timestamp;
use worktrain_actors::ports::StoreError;
use worktrain_workflows::{ModelTier, Submission, Workflow};

use super::SqlStore;
use super::columns::{bigint, decode, encode, nanoseconds};
use super::database::{Write, commit};
use super::fault::Fault;

const OUTCOME: &str = "SELECT outcome FROM mcp_attempts WHERE node = $1 AND attempt = $2";

/// What is fixed at a session's start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Heading {
    pub id: String,
    pub workflow_id: String,
    pub goal: String,
    pub workspace: PathBuf,
    pub model_tier: Option<ModelTier>,
    /// None outside a git repository.
    pub checkout: Option<Checkout>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkout {
    pub branch: Option<String>,
    /// None before the first commit.
    pub head: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeId(pub i64);

/// A point between two steps.
pub struct Node {
    pub id: NodeId,
    pub session: String,
    /// What led here from the parent. The root's is empty.
    pub submission: Submission,
    pub summary: Summary,
}

/// What can be said of a node without replaying the way to it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub pending_step: Option<String>,
    /// The start of the submission's notes.
    pub excerpt: String,
    /// At a session's end, if git could tell.
    pub commits: Option<Vec<String>>,
}

/// What came of one attempt at a node's step.
#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Advanced(NodeId),
    Blocked(Vec<Reason>),
}

#[derive(Serialize, Deserialize)]
pub struct Reason {
    pub code: String,
    pub message: String,
}

/// A session, at the node that was last reached or checkpointed.
pub struct Tip {
    pub heading: Heading,
    pub node: NodeId,
    pub summary: Summary,
    pub updated_at: Timestamp,
}

impl SqlStore {
    /// The home's key for signing tokens. `proposal` becomes it if there is none yet.
    pub async fn mcp_key(&self, proposal: &str) -> Result<String, StoreError> {
        self.reporting(async {
            let mut write = self.database.begin().await?;
            sqlx::query("INSERT INTO mcp_key (id, secret) VALUES (1, $1) ON CONFLICT DO NOTHING")
                .bind(proposal)
                .execute(&mut *write)
                .await?;
            let key: String = sqlx::query_scalar("SELECT secret FROM mcp_key")
                .fetch_one(&mut *write)
                .await?;
            commit(write, "mcp_key").await?;
            Ok(key)
        })
        .await
    }

    pub async fn mcp_start(
        &self,
        heading: &Heading,
        workflow: &Workflow,
        root: &Node,
    ) -> Result<(), StoreError> {
        self.reporting(async {
            let mut write = self.database.begin().await?;
            sqlx::query(
                "INSERT INTO mcp_workflows (hash, pinned) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            )
            .bind(workflow.hash())
            .bind(workflow.pinned())
            .execute(&mut *write)
            .await?;
            sqlx::query(
                "INSERT INTO mcp_sessions (id, workflow, tip, updated_at, heading)
                 VALUES ($1, $2, $3, $4, $5)",
            )
            .bind(heading.id.as_str())
            .bind(workflow.hash())
            .bind(root.id.0)
            .bind(nanoseconds(Utc::now()))
            .bind(encode(heading)?)
            .execute(&mut *write)
            .await?;
            insert_node(&mut write, root, None).await?;
            commit(write, "mcp_start").await
        })
        .await
    }

    pub async fn mcp_outcome(
        &self,
        node: NodeId,
        attempt: u32,
    ) -> Result<Option<Outcome>, StoreError> {
        self.reporting(async {
            let record: Option<String> = sqlx::query_scalar(OUTCOME)
                .bind(node.0)
                .bind(i64::from(attempt))
                .fetch_optional(&self.database.readers)
                .await?;
            record.as_deref().map(decode).transpose()
        })
        .await
    }

    /// Records an attempt and the node it leads to. Returns the outcome that stands, which is an
    /// earlier one if the attempt was already made.
    pub async fn mcp_settle(
        &self,
        node: NodeId,
        attempt: u32,
        outcome: Outcome,
        child: Option<&Node>,
    ) -> Result<Outcome, StoreError> {
        self.reporting(async move {
            let mut write = self.database.begin().await?;
            let earlier: Option<String> = sqlx::query_scalar(OUTCOME)
                .bind(node.0)
                .bind(i64::from(attempt))
                .fetch_optional(&mut *write)
                .await?;
            if let Some(record) = earlier {
                return decode(&record);
            }
            sqlx::query("INSERT INTO mcp_attempts (node, attempt, outcome) VALUES ($1, $2, $3)")
                .bind(node.0)
                .bind(i64::from(attempt))
                .bind(encode(&outcome)?)
                .execute(&mut *write)
                .await?;
            if let Some(child) = child {
                insert_node(&mut write, child, Some(node)).await?;
                move_tip(&mut write, child.id).await?;
            }
            commit(write, "mcp_settle").await?;
            Ok(outcome)
        })
        .await
    }

    /// Makes `node` its session's tip, unless this checkpoint was already taken.
    pub async fn mcp_checkpoint(&self, node: NodeId, attempt: u32) -> Result<(), StoreError> {
        self.reporting(async {
            let mut write = self.database.begin().await?;
            let inserted = sqlx::query("INSERT INTO mcp_checkpoints (node, attempt) VALUES ($1, $2) ON CONFLICT DO NOTHING")
                .bind(node.0)
                .bind(i64::from(attempt))
                .execute(&mut *write)
                .await?;
            if inserted.rows_affected() > 0 {
                move_tip(&mut write, node).await?;
            }
            commit(write, "mcp_checkpoint").await
        })
        .await
    }

    /// The last `limit` nodes on the way from the root to `node`. Empty for an unknown node.
    pub async fn mcp_path(&self, node: NodeId, limit: usize) -> Result<Vec<Node>, StoreError> {
        self.reporting(async {
            let rows: Vec<(i64, String, String, String)> = sqlx::query_as(
                "WITH RECURSIVE way (id, parent, distance) AS (
                     SELECT id, parent, 1 FROM mcp_nodes WHERE id = $1
                     UNION ALL
                     SELECT node.id, node.parent, way.distance + 1
                     FROM way JOIN mcp_nodes node ON node.id = way.parent WHERE way.distance < $2
                 )
                 SELECT node.id, node.session, node.submission, node.summary
                 FROM way JOIN mcp_nodes node ON node.id = way.id ORDER BY way.distance DESC",
            )
            .bind(node.0)
            .bind(bigint(limit))
            .fetch_all(&self.database.readers)
            .await?;
            let mut nodes = Vec::new();
            for (id, session, submission, summary) in rows {
                nodes.push(Node {
                    id: NodeId(id),
                    session,
                    submission: decode(&submission)?,
                    summary: decode(&summary)?,
                });
            }
            Ok(nodes)
        })
        .await
    }

    /// A session's heading, and its pinned workflow.
    pub async fn mcp_session(&self, id: &str) -> Result<(Heading, String), StoreError> {
        self.reporting(async {
            let (heading, pinned): (String, String) = sqlx::query_as(
                "SELECT heading, pinned FROM mcp_sessions JOIN mcp_workflows ON hash = workflow
                 WHERE id = $1",
            )
            .bind(id)
            .fetch_one(&self.database.readers)
            .await?;
            Ok((decode(&heading)?, pinned))
        })
        .await
    }

    pub async fn mcp_tips(&self) -> Result<Vec<Tip>, StoreError> {
        self.reporting(async {
            let rows: Vec<(String, i64, String, i64)> = sqlx::query_as(
                "SELECT heading, tip, summary, updated_at
                 FROM mcp_sessions JOIN mcp_nodes ON mcp_nodes.id = tip",
            )
            .fetch_all(&self.database.readers)
            .await?;
            let mut tips = Vec::new();
            for (heading, node, summary, updated_at) in rows {
                tips.push(Tip {
                    heading: decode(&heading)?,
                    node: NodeId(node),
                    summary: decode(&summary)?,
                    updated_at: Timestamp::from_timestamp_nanos(updated_at),
                });
            }
            Ok(tips)
        })
        .await
    }

    /// The attached workflow folders, oldest first.
    pub async fn mcp_sources(&self) -> Result<Vec<PathBuf>, StoreError> {
        self.reporting(async {
            let paths: Vec<String> =
                sqlx::query_scalar("SELECT path FROM mcp_sources ORDER BY attached_at, path")
                    .fetch_all(&self.database.readers)
                    .await?;
            Ok(paths.into_iter().map(PathBuf::from).collect())
        })
        .await
    }

    /// False if the folder was already attached.
    pub async fn mcp_attach(&self, path: &str) -> Result<bool, StoreError> {
        self.reporting(async {
            let mut write = self.database.begin().await?;
            let inserted = sqlx::query("INSERT INTO mcp_sources (path, attached_at) VALUES ($1, $2) ON CONFLICT DO NOTHING")
                .bind(path)
                .bind(nanoseconds(Utc::now()))
                .execute(&mut *write)
                .await?;
            commit(write, "mcp_attach").await?;
            Ok(inserted.rows_affected() > 0)
        })
        .await
    }

    /// False if the folder was not attached.
    pub async fn mcp_detach(&self, path: &str) -> Result<bool, StoreError> {
        self.reporting(async {
            let mut write = self.database.begin().await?;
            let deleted = sqlx::query("DELETE FROM mcp_sources WHERE path = $1")
                .bind(path)
                .execute(&mut *write)
                .await?;
            commit(write, "mcp_detach").await?;
            Ok(deleted.rows_affected() > 0)
        })
        .await
    }

    async fn reporting<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, StoreError> {
        let result = work.await;
        self.database.report(result)
    }
}

async fn insert_node(write: &mut Write, node: &Node, parent: Option<NodeId>) -> Result<(), Fault> {
    sqlx::query(
        "INSERT INTO mcp_nodes (id, session, parent, summary, submission)
         VALUES ($1, $2, $3, $4, $5)",
    )
    .bind(node.id.0)
    .bind(node.session.as_str())
    .bind(parent.map(|parent| parent.0))
    .bind(encode(&node.summary)?)
    .bind(encode(&node.submission)?)
    .execute(&mut **write)
    .await?;
    Ok(())
}

async fn move_tip(write: &mut Write, node: NodeId) -> Result<(), Fault> {
    sqlx::query(
        "UPDATE mcp_sessions SET tip = $1, updated_at = $2
         WHERE id = (SELECT session FROM mcp_nodes WHERE id = $1)",
    )
    .bind(node.0)
    .bind(nanoseconds(Utc::now()))
    .execute(&mut **write)
    .await?;
    Ok(())
}
