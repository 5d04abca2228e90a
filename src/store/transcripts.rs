//! The entries of sessions' logs.

use chrono::Utc;
use sqlx::SqliteConnection;
use worktrain_actors::domain::{Entry, RunId, SessionEnd, SessionId, Timestamp};

use super::columns::{decode, encode, nanoseconds, unsigned};
use super::database::{Database, commit};
use super::fault::Fault;

pub(super) async fn append(
    database: &Database,
    session: &SessionId,
    entry: &Entry,
) -> Result<(), Fault> {
    let mut write = database.begin().await?;
    insert(&mut write, session, entry).await?;
    commit(write, "append").await
}

pub(super) async fn insert(
    write: &mut SqliteConnection,
    session: &SessionId,
    entry: &Entry,
) -> Result<(), Fault> {
    let (now, record) = (nanoseconds(Utc::now()), encode(entry)?);
    let number: Option<i64> = sqlx::query_scalar(
        "UPDATE sessions SET appended = appended + 1 WHERE id = $1 RETURNING appended",
    )
    .bind(session.as_str())
    .fetch_optional(&mut *write)
    .await?;
    let number = number.ok_or_else(|| Fault::NoSession(session.clone()))?;
    sqlx::query(
        "INSERT INTO entries (session, number, written_at, record) VALUES ($1, $2, $3, $4)",
    )
    .bind(session.as_str())
    .bind(number)
    .bind(now)
    .bind(record)
    .execute(&mut *write)
    .await?;
    if let Entry::Ended(end) = entry {
        let ending = encode(end)?;
        sqlx::query("UPDATE sessions SET ending = $2, finished_at = $3 WHERE id = $1")
            .bind(session.as_str())
            .bind(ending)
            .bind(matches!(end, SessionEnd::Finished(_)).then_some(now))
            .execute(write)
            .await?;
    }
    Ok(())
}

pub(super) async fn read(
    database: &Database,
    session: &SessionId,
) -> Result<Vec<(Timestamp, Entry)>, Fault> {
    let rows: Vec<(i64, String)> =
        sqlx::query_as("SELECT written_at, record FROM entries WHERE session = $1 ORDER BY number")
            .bind(session.as_str())
            .fetch_all(&database.readers)
            .await?;
    rows.into_iter()
        .map(|(time, record)| Ok((Timestamp::from_timestamp_nanos(time), decode(&record)?)))
        .collect()
}

pub(super) async fn count(database: &Database, run: &RunId) -> Result<u64, Fault> {
    let row =
        sqlx::query("SELECT CAST(SUM(appended) AS BIGINT) AS total FROM sessions WHERE run = $1")
            .bind(run.as_str())
            .fetch_one(&database.readers)
            .await?;
    unsigned(&row, "total")
}

/// Leaves an open run alone: it was retried after it was found to have expired.
pub(super) async fn expire(database: &Database, run: &RunId) -> Result<(), Fault> {
    let mut write = database.begin().await?;
    let marked = sqlx::query("UPDATE runs SET expired = 1 WHERE id = $1 AND closed = 1")
        .bind(run.as_str())
        .execute(&mut *write)
        .await?;
    if marked.rows_affected() == 1 {
        sqlx::query(
            "DELETE FROM entries WHERE session IN (SELECT id FROM sessions WHERE run = $1)",
        )
        .bind(run.as_str())
        .execute(&mut *write)
        .await?;
    }
    commit(write, "drop_transcripts").await
}
