//! Running totals of what each session, run and day has spent or reserved, and of each run by
//! phase and model.
//!
//! Totals change only by relative updates, which lock their rows until the commit. That is correct
//! under READ COMMITTED isolation too, so the ledger does not depend on SQLite's single writer.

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

/// The statement for a charge's three accounts. Its rows are always locked in the order of
/// `accounts`, so two transactions cannot deadlock.
macro_rules! upsert_accounts {
    ($returning:literal) => {
        upsert_totals!(
            "ledger",
            "account",
            "($1, $4, $6, $8), ($2, $4, $6, $8), ($3, $4, $6, $8)",
            $returning
        )
    };
}

pub(super) fn day_account(day: NaiveDate) -> String {
    format!("day/{day}")
}

fn accounts(charge: &Charge) -> [String; 3] {
    [
        format!("session/{}", charge.attempt.session),
        format!("run/{}", charge.run),
        day_account(charge.day),
    ]
}

/// Adds the charge to its accounts. Returns the new totals of the session, the run and the day.
pub(super) async fn reserve(
    tx: &mut Transaction<'_>,
    charge: &Charge,
) -> Result<[Spend; 3], DbError> {
    let (accounts, released) = (accounts(charge), Spend::default());
    let upsert = query(upsert_accounts!(
        "RETURNING account, microdollars, tokens, unpriced_tokens"
    ));
    let upsert = accounts.iter().cloned().fold(upsert, Statement::bind);
    let upsert = bind_amounts(upsert, released, charge.amount);
    let mut totals = [Spend::default(); 3];
    for row in tx.fetch_all(upsert).await? {
        let found = row.string("account")?;
        if let Some(index) = accounts.iter().position(|account| *account == found) {
            totals[index] = spend(&row)?;
        }
    }
    adjust_run_costs(tx, charge, released, charge.amount).await?;
    Ok(totals)
}

/// Replaces the charge's reserved amount with `actual`.
pub(super) async fn settle(
    tx: &mut Transaction<'_>,
    charge: &Charge,
    actual: Spend,
) -> Result<(), DbError> {
    let upsert = query(upsert_accounts!(""));
    let upsert = accounts(charge).into_iter().fold(upsert, Statement::bind);
    tx.execute(bind_amounts(upsert, charge.amount, actual))
        .await?;
    adjust_run_costs(tx, charge, charge.amount, actual).await
}

async fn adjust_run_costs(
    tx: &mut Transaction<'_>,
    charge: &Charge,
    released: Spend,
    added: Spend,
) -> Result<(), DbError> {
    // A check of the limits alone must not list a model that was never called.
    if released == added {
        return Ok(());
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
    Ok(())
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
