//! The frequent writes, which may share a commit: a run's state, an entry of a session's log, a
//! reservation and its settlement.

use chrono::Utc;
use worktrain_actors::domain::{Entry, Exceeded, OutboxMessage, SessionEnd, Spend, SpendLimits};
use worktrain_actors::ports::{Attempt, Charge};

use super::columns::{bigint, encode, nanoseconds};
use super::error::DbError;
use super::statement::{Statement, query};
use super::transaction::Transaction;
use super::{ledger, outbox};

/// A grouped write owns its data, because another task commits it.
pub(super) enum GroupedWrite {
    SaveRun {
        statements: Vec<Statement>,
        messages: Vec<OutboxMessage>,
    },
    Append {
        attempt: Attempt,
        record: String,
        end: Option<SessionEnd>,
    },
    Reserve(Charge, SpendLimits),
    Settle {
        charge: Charge,
        actual: Spend,
        record: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum WriteResult {
    Written,
    StaleAttempt,
    /// The transaction must be rolled back.
    OverLimit(Exceeded),
}

impl WriteResult {
    /// Fails for a stale attempt. Only a reservation can exceed a limit.
    pub fn into_result(self) -> Result<Result<(), Exceeded>, DbError> {
        match self {
            Self::Written => Ok(Ok(())),
            Self::OverLimit(exceeded) => Ok(Err(exceeded)),
            Self::StaleAttempt => Err(DbError::StaleAttempt),
        }
    }
}

impl GroupedWrite {
    pub fn append(attempt: &Attempt, entry: &Entry) -> Result<Self, DbError> {
        Ok(Self::Append {
            attempt: attempt.clone(),
            record: encode(entry)?,
            end: match entry {
                Entry::Ended(end) => Some(end.clone()),
                _ => None,
            },
        })
    }

    pub fn settle(charge: &Charge, actual: Spend, entry: &Entry) -> Result<Self, DbError> {
        Ok(Self::Settle {
            charge: charge.clone(),
            actual,
            record: encode(entry)?,
        })
    }

    /// The store's method, which names the write's failpoints.
    pub fn method(&self) -> &'static str {
        match self {
            Self::SaveRun { .. } => "save_run",
            Self::Append { .. } => "append",
            Self::Reserve(..) => "reserve",
            Self::Settle { .. } => "settle",
        }
    }

    /// A settlement's cost has been paid, so it counts even if its attempt is stale or cancelled.
    pub fn is_settlement(&self) -> bool {
        matches!(self, Self::Settle { .. })
    }

    pub async fn apply(&self, tx: &mut Transaction<'_>) -> Result<WriteResult, DbError> {
        let is_current = match self {
            Self::SaveRun {
                statements,
                messages,
            } => {
                for statement in statements {
                    tx.execute(statement.clone()).await?;
                }
                for message in messages {
                    outbox::insert(tx, message).await?;
                }
                return Ok(WriteResult::Written);
            }
            Self::Append {
                attempt,
                record,
                end,
            } => {
                let is_inserted = insert_entry(tx, attempt, record).await?;
                if let Some(end) = end.as_ref().filter(|_| is_inserted) {
                    tx.execute(record_end(attempt, end)?).await?;
                }
                is_inserted
            }
            Self::Reserve(charge, limits) => return reserve(tx, charge, limits).await,
            Self::Settle {
                charge,
                actual,
                record,
            } => {
                let is_inserted = insert_entry(tx, &charge.attempt, record).await?;
                // The ledger comes last, because every session waits for the day's row.
                ledger::settle(tx, charge, *actual).await?;
                is_inserted
            }
        };
        Ok(match is_current {
            true => WriteResult::Written,
            false => WriteResult::StaleAttempt,
        })
    }
}

/// Adds the charge first, and then compares the new totals with the limits.
async fn reserve(
    tx: &mut Transaction<'_>,
    charge: &Charge,
    limits: &SpendLimits,
) -> Result<WriteResult, DbError> {
    if !is_current(tx, &charge.attempt).await? {
        return Ok(WriteResult::StaleAttempt);
    }
    let [_, run, day] = ledger::reserve(tx, charge).await?;
    Ok(match limits.check(run, day) {
        Ok(()) => WriteResult::Written,
        Err(exceeded) => WriteResult::OverLimit(exceeded),
    })
}

/// False if a newer attempt has started.
pub(super) async fn is_current(
    tx: &mut Transaction<'_>,
    attempt: &Attempt,
) -> Result<bool, DbError> {
    tx.lock(lock_session(attempt)).await?;
    let select = query("SELECT 1 FROM sessions WHERE id = $1 AND attempt = $2")
        .bind(attempt.session.as_str())
        .bind(bigint(attempt.number));
    Ok(!tx.fetch_all(select).await?.is_empty())
}

/// Returns false, and inserts nothing, if the attempt is stale.
async fn insert_entry(
    tx: &mut Transaction<'_>,
    attempt: &Attempt,
    record: &str,
) -> Result<bool, DbError> {
    tx.lock(lock_session(attempt)).await?;
    let insert = query(
        "INSERT INTO entries (session, number, written_at, record)
         SELECT id, COALESCE((SELECT MAX(number) FROM entries WHERE session = $1), 0) + 1, $3, $4
         FROM sessions WHERE id = $1 AND attempt = $2",
    )
    .bind(attempt.session.as_str())
    .bind(bigint(attempt.number))
    .bind(nanoseconds(Utc::now()))
    .bind(record);
    tx.execute(insert).await
}

fn record_end(attempt: &Attempt, end: &SessionEnd) -> Result<Statement, DbError> {
    let finished_at = matches!(end, SessionEnd::Finished(_)).then(|| nanoseconds(Utc::now()));
    Ok(
        query("UPDATE sessions SET ending = $2, finished_at = $3 WHERE id = $1")
            .bind(attempt.session.as_str())
            .bind(encode(end)?)
            .bind(finished_at),
    )
}

/// Keeps a newer attempt from starting, and other entries from being added, until the commit.
/// It precedes any lock on the ledger.
fn lock_session(attempt: &Attempt) -> Statement {
    query("SELECT 1 FROM sessions WHERE id = $1 FOR NO KEY UPDATE").bind(attempt.session.as_str())
}
