//! Running totals of what each session, run and day has spent or reserved, and of each run by
//! phase and model.
//!
//! Totals change only by relative updates, which lock their rows until the commit. That is correct
//! under READ COMMITTED isolation too, so the ledger does not depend on SQLite's single writer.
//! `reserve` in `step_writes.rs` reserves a model call's cost and checks the limits.

use chrono::NaiveDate;
use worktrain_actors::domain::Spend;
use worktrain_actors::ports::Charge;

use super::columns::{bigint, spend};
use super::error::DbError;
use super::statement::{Statement, query};
use super::transaction::Transaction;

/// A statement that adds to the totals in `$table`, saturating at both ends. `$1` to `$3` are for
/// the rows' keys, and `bind_amounts` gives the other parameters.
#[rustfmt::skip]
macro_rules! upsert_totals {
    ($table:literal, $key:literal, $rows:literal, $returning:literal) => {
        concat!(
            "INSERT INTO ", $table, " AS totals (", $key, ", microdollars, tokens, unpriced_tokens)
             VALUES ", $rows, "
             ON CONFLICT (", $key, ") DO UPDATE SET
                 microdollars = CASE
                     WHEN $5 > $10 - totals.microdollars THEN $10
                     WHEN totals.microdollars + $5 < 0 THEN 0
                     ELSE totals.microdollars + $5 END,
                 tokens = CASE
                     WHEN $7 > $10 - totals.tokens THEN $10
                     WHEN totals.tokens + $7 < 0 THEN 0
                     ELSE totals.tokens + $7 END,
                 unpriced_tokens = CASE
                     WHEN $9 > $10 - totals.unpriced_tokens THEN $10
                     WHEN totals.unpriced_tokens + $9 < 0 THEN 0
                     ELSE totals.unpriced_tokens + $9 END ",
            $returning
        )
    };
}

pub(super) fn day_account(day: NaiveDate) -> String {
    format!("day/{day}")
}

/// Subtracts `released` from the charge's accounts, and adds `added`.
/// Returns the new totals of the session, the run and the day. The rows are always locked in that
/// order, so two transactions cannot deadlock.
pub(super) async fn adjust(
    tx: &mut Transaction<'_>,
    charge: &Charge,
    released: Spend,
    added: Spend,
) -> Result<[Spend; 3], DbError> {
    let accounts = [
        format!("session/{}", charge.attempt.session),
        format!("run/{}", charge.run),
        day_account(charge.day),
    ];
    let mut upsert = query(upsert_totals!(
        "ledger",
        "account",
        "($1, $4, $6, $8), ($2, $4, $6, $8), ($3, $4, $6, $8)",
        "RETURNING account, microdollars, tokens, unpriced_tokens"
    ));
    for account in &accounts {
        upsert = upsert.bind(account.as_str());
    }
    let upsert = bind_amounts(upsert, released, added);
    let mut totals = [Spend::default(); 3];
    for row in tx.fetch_all(upsert).await? {
        let found = row.string("account")?;
        if let Some(index) = accounts.iter().position(|account| *account == found) {
            totals[index] = spend(&row)?;
        }
    }

    // A check of the limits alone must not list a model that was never called.
    if released == added {
        return Ok(totals);
    }
    let upsert = query(upsert_totals!(
        "run_costs",
        "run, phase, model",
        "($1, $2, $3, $4, $6, $8)",
        ""
    ))
    .bind(charge.run.as_str())
    .bind(charge.phase.to_string())
    .bind(charge.model.as_str());
    tx.execute(bind_amounts(upsert, released, added)).await?;
    Ok(totals)
}

/// Binds `$4` to `$10` of `upsert_totals!`. Each column gets the value for a new row, and the
/// difference for an existing one.
fn bind_amounts(mut upsert: Statement, released: Spend, added: Spend) -> Statement {
    for (added, released) in [
        (added.microdollars, released.microdollars),
        (added.tokens, released.tokens),
        (added.unpriced_tokens, released.unpriced_tokens),
    ] {
        upsert = upsert
            .bind(bigint(added))
            .bind(bigint(added) - bigint(released));
    }
    upsert.bind(i64::MAX)
}
