//! The `SessionStore` port, and the queries for session summaries and transcripts.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use worktrain_actors::domain::{
    Entry, Exceeded, RunId, SessionId, SessionInput, SessionSummary, Spend, SpendLimits, Timestamp,
};
use worktrain_actors::ports::{
    Attempt, Charge, SessionLog, SessionStore, StoreError, StoredSession, WriteError,
};
use worktrain_config::Phase;
use worktrain_workflows::Workflow;

use super::SqlStore;
use super::columns::{bigint, decode, encode, nanoseconds, spend, unsigned};
use super::error::{DbError, stale_unless};
use super::grouped_write::{GroupedWrite, WriteResult, is_current};
use super::row::Row;
use super::statement::{Statement, query};

/// The part of a session's summary that never changes.
#[derive(Serialize, Deserialize)]
struct SessionHeader {
    id: SessionId,
    run: RunId,
    parent: Option<SessionId>,
    phase: Phase,
    workflow_id: String,
    created_at: Timestamp,
}

impl From<&SessionInput> for SessionHeader {
    fn from(input: &SessionInput) -> Self {
        Self {
            id: input.id.clone(),
            run: input.run.clone(),
            parent: input.parent.clone(),
            phase: input.phase,
            workflow_id: input.workflow_id.clone(),
            created_at: input.created_at,
        }
    }
}

#[async_trait]
impl SessionStore for SqlStore {
    async fn create_session(
        &self,
        input: &SessionInput,
        workflow: &Workflow,
    ) -> Result<(), StoreError> {
        self.reporting(|| async {
            let (header, record) = (encode(&SessionHeader::from(input))?, encode(input)?);
            let mut writer = self.writer().await?;
            let mut tx = writer.begin().await?;
            tx.execute(pin_workflow(workflow)).await?;
            let statement = query(
                "INSERT INTO sessions (id, run, parent, created_at, heading)
                 VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            )
            .bind(input.id.as_str())
            .bind(input.run.as_str())
            .bind(input.parent.as_ref().map(SessionId::as_str))
            .bind(nanoseconds(input.created_at))
            .bind(header);
            tx.execute(statement).await?;
            let statement = query(
                "INSERT INTO session_inputs (session, workflow, record) VALUES ($1, $2, $3)
                 ON CONFLICT DO NOTHING",
            )
            .bind(input.id.as_str())
            .bind(workflow.hash())
            .bind(record);
            tx.execute(statement).await?;
            tx.commit("create_session").await
        })
        .await
    }

    async fn session(&self, id: &SessionId) -> Result<Option<StoredSession>, StoreError> {
        let select = query(
            "SELECT record, pinned FROM session_inputs JOIN workflows ON hash = workflow
             WHERE session = $1",
        )
        .bind(id.as_str());
        self.fetch_optional(select, |row| {
            Ok(StoredSession {
                input: row.record("record")?,
                workflow: row.string("pinned")?,
            })
        })
        .await
    }

    async fn start_attempt(
        &self,
        session: &SessionId,
        parent: Option<&Attempt>,
    ) -> Result<(Attempt, SessionLog), WriteError> {
        let started = self.retrying(|| async {
            let mut writer = self.writer().await?;
            let mut tx = writer.begin().await?;
            if let Some(parent) = parent {
                stale_unless(is_current(&mut tx, parent).await?)?;
            }
            let update = query(
                "UPDATE sessions SET attempt = attempt + 1 WHERE id = $1 RETURNING attempt, used",
            )
            .bind(session.as_str());
            let row = tx.fetch_one(update).await?;
            tx.commit("start_attempt").await?;
            Ok((unsigned(&row, "attempt")?, unsigned(&row, "used")?))
        });
        let (number, used) = self.fenced(started.await)?;

        // The log is read after the commit, when no earlier attempt can add to it.
        let entries = self.entries(session).await?;
        let log = SessionLog {
            entries: entries.into_iter().map(|(_, entry)| entry).collect(),
            used: Duration::from_nanos(used),
        };
        let session = session.clone();
        Ok((Attempt { session, number }, log))
    }

    async fn append(&self, attempt: &Attempt, entry: &Entry) -> Result<(), WriteError> {
        let written = async {
            self.write_grouped(GroupedWrite::append(attempt, entry)?)
                .await
        };
        self.fenced(written.await.and_then(WriteResult::into_result))
            .map(drop)
    }

    async fn record_time(&self, attempt: &Attempt, used: Duration) -> Result<(), WriteError> {
        let update = query(
            "UPDATE sessions SET used = CASE WHEN used < $3 THEN $3 ELSE used END
             WHERE id = $1 AND attempt = $2",
        )
        .bind(attempt.session.as_str())
        .bind(bigint(attempt.number))
        .bind(bigint(used.as_nanos()));
        let updated = self.execute_without_failpoints(update).await;
        self.fenced(updated.and_then(stale_unless))
    }

    async fn reserve(
        &self,
        charge: &Charge,
        limits: &SpendLimits,
    ) -> Result<Result<(), Exceeded>, WriteError> {
        let written = self.write_grouped(GroupedWrite::Reserve(charge.clone(), *limits));
        self.fenced(written.await.and_then(WriteResult::into_result))
    }

    async fn settle(
        &self,
        charge: &Charge,
        actual: Spend,
        entry: &Entry,
    ) -> Result<(), WriteError> {
        let written = async {
            self.write_grouped(GroupedWrite::settle(charge, actual, entry)?)
                .await
        };
        self.fenced(written.await.and_then(WriteResult::into_result))
            .map(drop)
    }
}

impl SqlStore {
    /// Returns the run's sessions, oldest first.
    pub async fn sessions_of(&self, run: &RunId) -> Result<Vec<SessionSummary>, StoreError> {
        let select =
            query("SELECT * FROM session_summaries WHERE run = $1 ORDER BY created_at, id")
                .bind(run.as_str());
        self.fetch_all(select, decode_summary).await
    }

    /// Returns the session with this id, or else those whose id has this prefix.
    pub async fn sessions_named(&self, prefix: &str) -> Result<Vec<SessionSummary>, StoreError> {
        let select = query(
            "SELECT * FROM session_summaries
             WHERE id = $1
                OR ($1 <> '' AND substr(id, 1, length($1)) = $1
                    AND NOT EXISTS (SELECT 1 FROM sessions WHERE sessions.id = $1))
             ORDER BY created_at, id",
        )
        .bind(prefix);
        self.fetch_all(select, decode_summary).await
    }

    pub async fn entries(
        &self,
        session: &SessionId,
    ) -> Result<Vec<(Timestamp, Entry)>, StoreError> {
        let select =
            query("SELECT written_at, record FROM entries WHERE session = $1 ORDER BY number")
                .bind(session.as_str());
        self.fetch_all(select, |row| {
            let time = row.time("written_at")?;
            Ok((time, row.record("record")?))
        })
        .await
    }
}

/// Sessions with the same workflow share one copy of it.
pub(super) fn pin_workflow(workflow: &Workflow) -> Statement {
    query("INSERT INTO workflows (hash, pinned) VALUES ($1, $2) ON CONFLICT DO NOTHING")
        .bind(workflow.hash())
        .bind(workflow.pinned())
}

pub(super) fn decode_summary(row: &Row) -> Result<SessionSummary, DbError> {
    let header: SessionHeader = row.record("heading")?;
    let ending = row.optional_string("ending")?;
    Ok(SessionSummary {
        id: header.id,
        run: header.run,
        parent: header.parent,
        phase: header.phase,
        workflow_id: header.workflow_id,
        created_at: header.created_at,
        used: Duration::from_nanos(unsigned(row, "used")?),
        spend: spend(row)?,
        end: ending.as_deref().map(decode).transpose()?,
    })
}
