//! The writes of an agent's step: a reservation, its settlement, and an entry of the session's log.

use chrono::Utc;
use worktrain_actors::domain::{Entry, Exceeded, SessionEnd, Spend, SpendLimits};
use worktrain_actors::ports::{Attempt, Charge};

use super::columns::{bigint, encode, nanoseconds};
use super::error::DbError;
use super::ledger::adjust;
use super::statement::{Statement, query};
use super::transaction::Transaction;

/// It owns its data, because another task may commit it together with other sessions' writes.
pub(super) enum StepWrite {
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
pub(super) enum StepResult {
    Written,
    StaleAttempt,
    /// The transaction must be rolled back.
    OverLimit(Exceeded),
}

impl StepResult {
    /// Fails for a stale attempt. Only a reservation can exceed a limit.
    pub fn into_result(self) -> Result<Result<(), Exceeded>, DbError> {
        match self {
            Self::Written => Ok(Ok(())),
            Self::OverLimit(exceeded) => Ok(Err(exceeded)),
            Self::StaleAttempt => Err(DbError::StaleAttempt),
        }
    }
}

impl StepWrite {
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
            Self::Append { .. } => "append",
            Self::Reserve(..) => "reserve",
            Self::Settle { .. } => "settle",
        }
    }

    /// A settlement's cost has been paid, so it counts even if its attempt is stale or cancelled.
    pub fn is_settlement(&self) -> bool {
        matches!(self, Self::Settle { .. })
    }

    pub async fn apply(&self, tx: &mut Transaction<'_>) -> Result<StepResult, DbError> {
        let is_current = match self {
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
                adjust(tx, charge, charge.amount, *actual).await?;
                is_inserted
            }
        };
        Ok(match is_current {
            true => StepResult::Written,
            false => StepResult::StaleAttempt,
        })
    }
}

/// Adds the charge first, and then compares the new totals with the limits.
async fn reserve(
    tx: &mut Transaction<'_>,
    charge: &Charge,
    limits: &SpendLimits,
) -> Result<StepResult, DbError> {
    if !is_current(tx, &charge.attempt).await? {
        return Ok(StepResult::StaleAttempt);
    }
    let [_, run, day] = adjust(tx, charge, Spend::default(), charge.amount).await?;
    Ok(match limits.check(run, day) {
        Ok(()) => StepResult::Written,
        Err(exceeded) => StepResult::OverLimit(exceeded),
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
