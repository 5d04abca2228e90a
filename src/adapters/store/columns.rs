//! Converts the domain's values to and from BIGINT and TEXT columns.

use serde::{Deserialize, Serialize};
use worktrain_actors::domain::{Spend, Timestamp};

use super::error::DbError;
use super::row::Row;

/// The version of a JSON record. A record keeps an older version until its shape changes.
const FORMAT: i64 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct Record<T> {
    format: i64,
    value: T,
}

impl<T> Record<T> {
    /// Fails for a record from a newer version.
    pub fn into_value(self) -> Result<T, DbError> {
        if self.format > FORMAT {
            return Err(DbError::Newer {
                found: self.format,
                known: FORMAT,
            });
        }
        Ok(self.value)
    }
}

pub(super) fn encode(value: &impl Serialize) -> Result<String, DbError> {
    Ok(serde_json::to_string(&Record {
        format: FORMAT,
        value,
    })?)
}

pub(super) fn decode<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, DbError> {
    serde_json::from_str::<Record<T>>(text)?.into_value()
}

/// Converts to a BIGINT, saturating at `i64::MAX`.
pub(super) fn bigint(unsigned: impl TryInto<i64>) -> i64 {
    unsigned.try_into().unwrap_or(i64::MAX)
}

/// The conversion saturates, so a cutoff centuries away still compares correctly.
pub(super) fn nanoseconds(time: Timestamp) -> i64 {
    let limit = if time.timestamp() < 0 {
        i64::MIN
    } else {
        i64::MAX
    };
    time.timestamp_nanos_opt().unwrap_or(limit)
}

/// A count that is absent is zero.
pub(super) fn unsigned(row: &Row, column: &str) -> Result<u64, DbError> {
    let count = row.optional_integer(column)?;
    u64::try_from(count.unwrap_or(0))
        .map_err(|_| DbError::Damage(format!("`{column}` is negative")))
}

/// The result columns that [`spend`] reads, as sums that saturate. They are not summed as integers,
/// because that fails on overflow.
#[rustfmt::skip]
macro_rules! summed_spend {
    () => {
        concat!(
            summed_spend!("microdollars"), ", ",
            summed_spend!("tokens"), ", ",
            summed_spend!("unpriced_tokens")
        )
    };
    ($column:literal) => {
        concat!(
            "CASE WHEN SUM(1.0 * ", $column, ") >= 9223372036854775807 THEN 9223372036854775807
             ELSE CAST(SUM(1.0 * ", $column, ") AS BIGINT) END AS ", $column
        )
    };
}
pub(super) use summed_spend;

pub(super) fn spend(row: &Row) -> Result<Spend, DbError> {
    Ok(Spend {
        microdollars: unsigned(row, "microdollars")?,
        tokens: unsigned(row, "tokens")?,
        unpriced_tokens: unsigned(row, "unpriced_tokens")?,
    })
}
