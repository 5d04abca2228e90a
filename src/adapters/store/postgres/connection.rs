//! One connection to PostgreSQL. Every wait on it has a time limit, so a dead server is noticed.

use std::io::{self, ErrorKind};
use std::time::Duration;

use futures::TryStreamExt;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Executor, PgConnection};
use uuid::Uuid;

use crate::adapters::store::error::DbError;
use crate::adapters::store::row::Row;
use crate::adapters::store::statement::PostgresQuery;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An answer may take this much longer than `statement_timeout`, so that a live server reports its
/// own timeout first.
const ANSWER_MARGIN: Duration = Duration::from_secs(5);

/// The server ends a frozen process's transaction before others give up on its locks, and probes
/// an idle connection so that it drops a dead client's.
const SESSION_SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '10s';
    SET lock_timeout = '15s';
    SET tcp_keepalives_idle = 15;
    SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 3;
    SET default_transaction_isolation = 'read committed'";

pub struct Connection {
    raw: PgConnection,
    answer_timeout: Duration,
    /// Names the connection's row in `commit_receipts`.
    pub(super) id: Uuid,
    /// How many transactions it has begun.
    pub(super) transactions: i64,
}

impl Connection {
    pub(super) async fn open(
        options: &PgConnectOptions,
        statement_timeout: Duration,
    ) -> Result<Self, DbError> {
        // The handshake's future is large, and would otherwise be part of every store call's.
        let raw = within(CONNECT_TIMEOUT, Box::pin(options.connect())).await?;
        let mut connection = Self {
            raw,
            answer_timeout: statement_timeout + ANSWER_MARGIN,
            id: Uuid::new_v4(),
            transactions: 0,
        };
        let seconds = statement_timeout.as_secs();
        let settings = format!("{SESSION_SETTINGS}; SET statement_timeout = '{seconds}s'");
        connection.run_script(&settings).await?;
        Ok(connection)
    }

    /// Returns how many rows the query changed.
    pub async fn execute(&mut self, query: PostgresQuery) -> Result<u64, DbError> {
        let result = within(self.answer_timeout, self.raw.execute(query)).await?;
        Ok(result.rows_affected())
    }

    pub async fn fetch_all(&mut self, query: PostgresQuery) -> Result<Vec<Row>, DbError> {
        let mut stream = self.raw.fetch(query);
        let mut rows = Vec::new();
        while let Some(row) = within(self.answer_timeout, stream.try_next()).await? {
            rows.push(Row::Postgres(row));
        }
        Ok(rows)
    }

    /// Runs statements without parameters in one round trip, and returns all of their rows.
    /// `sql` must hold no outside text.
    pub async fn run_script(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        let script = AssertSqlSafe(sql.to_owned());
        let rows = within(self.answer_timeout, self.raw.fetch_all(script)).await?;
        Ok(rows.into_iter().map(Row::Postgres).collect())
    }

    pub(super) async fn close(self) {
        if let Err(error) = within(CONNECT_TIMEOUT, self.raw.close()).await {
            tracing::debug!(%error, "a connection to the store did not close cleanly");
        }
    }
}

async fn within<T>(
    limit: Duration,
    answer: impl Future<Output = sqlx::Result<T>>,
) -> Result<T, DbError> {
    let result = tokio::time::timeout(limit, answer).await;
    Ok(result.unwrap_or_else(|_| {
        let problem = format!("no answer in {} seconds", limit.as_secs());
        Err(io::Error::new(ErrorKind::TimedOut, problem).into())
    })?)
}
