//! An SQL statement and its parameters, for either database.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{Postgres, Sqlite};

/// PostgreSQL's text cannot hold NUL, so there it is stored as this noncharacter and `0`.
const ESCAPE: char = '\u{10FFFF}';
/// PostgreSQL limits an index entry to about 2,700 bytes.
const MAX_KEY_BYTES: usize = 1000;

pub type PostgresQuery = Query<'static, Postgres, PgArguments>;

#[derive(Clone)]
pub struct Statement {
    sqlite: &'static str,
    postgres: &'static str,
    parameters: Vec<Parameter>,
}

#[derive(Clone)]
pub enum Parameter {
    Integer(Option<i64>),
    Text(Option<String>),
    Key(String),
    Bytes(Vec<u8>),
}

pub(super) fn query(sql: &'static str) -> Statement {
    query_by_dialect(sql, sql)
}

/// Both texts take the same parameters.
pub(super) fn query_by_dialect(sqlite: &'static str, postgres: &'static str) -> Statement {
    Statement {
        sqlite,
        postgres,
        parameters: Vec::new(),
    }
}

impl Statement {
    pub fn bind(mut self, value: impl Into<Parameter>) -> Self {
        self.parameters.push(value.into());
        self
    }

    /// Binds text of any length for an indexed column that is compared but never read.
    pub fn bind_key(self, key: impl Into<String>) -> Self {
        self.bind(Parameter::Key(key.into()))
    }

    pub fn into_sqlite(self) -> Query<'static, Sqlite, SqliteArguments> {
        let mut query = sqlx::query::<Sqlite>(self.sqlite);
        for parameter in self.parameters {
            query = match parameter {
                Parameter::Integer(number) => query.bind(number),
                Parameter::Text(text) => query.bind(text),
                Parameter::Key(key) => query.bind(key),
                Parameter::Bytes(bytes) => query.bind(bytes),
            };
        }
        query
    }

    /// Borrows the statement, because a retry needs it again.
    pub fn to_postgres(&self) -> PostgresQuery {
        let mut query = sqlx::query::<Postgres>(self.postgres);
        for parameter in &self.parameters {
            query = match parameter {
                Parameter::Integer(number) => query.bind(*number),
                Parameter::Text(text) => {
                    let escaped = text.as_deref().map(escape);
                    query.bind(escaped.as_deref())
                }
                Parameter::Key(key) => query.bind(postgres_key(key)),
                Parameter::Bytes(bytes) => query.bind(bytes.as_slice()),
            };
        }
        query
    }
}

impl From<i64> for Parameter {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<Option<i64>> for Parameter {
    fn from(number: Option<i64>) -> Self {
        Self::Integer(number)
    }
}

impl From<String> for Parameter {
    fn from(text: String) -> Self {
        Self::Text(Some(text))
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.to_owned()))
    }
}

impl From<Option<&str>> for Parameter {
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.map(str::to_owned))
    }
}

impl From<&[u8]> for Parameter {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.to_vec())
    }
}

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains('\0') && !text.contains(ESCAPE) {
        return Cow::Borrowed(text);
    }
    let text = text.replace(ESCAPE, &format!("{ESCAPE}1"));
    Cow::Owned(text.replace('\0', &format!("{ESCAPE}0")))
}

pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains(ESCAPE) {
        return Cow::Borrowed(text);
    }
    let text = text.replace(&format!("{ESCAPE}0"), "\0");
    Cow::Owned(text.replace(&format!("{ESCAPE}1"), &ESCAPE.to_string()))
}

/// A long key keeps its start, so that a search by prefix finds it, and ends in a hash.
pub(super) fn postgres_key(key: &str) -> String {
    let key = escape(key);
    if key.len() <= MAX_KEY_BYTES {
        return key.into_owned();
    }
    let start = &key[..key.floor_char_boundary(MAX_KEY_BYTES)];
    format!("{start}{}", hex::encode(Sha256::digest(key.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_has_no_nul_and_is_restored() {
        let pieces = ["", "\0", "\u{10FFFF}", "0", "1"];
        for first in pieces {
            for second in pieces {
                for third in pieces {
                    let text = format!("{first}{second}{third}");
                    let escaped = escape(&text);
                    assert!(!escaped.contains('\0'));
                    assert_eq!(unescape(&escaped), text);
                }
            }
        }
    }
}
