//! Transactions on either database.

use sqlx::{Connection, Executor, Sqlite, SqliteConnection};
use tokio::sync::MappedMutexGuard;
use worktrain_actors::failpoint;

use super::error::DbError;
use super::postgres::{self, Server};
use super::row::Row;
use super::statement::Statement;

pub(super) enum Writer<'a> {
    /// The single write connection.
    Sqlite(MappedMutexGuard<'a, SqliteConnection>),
    Postgres(&'a Server),
}

/// Dropping it rolls it back.
pub(super) enum Transaction<'a> {
    Sqlite(sqlx::Transaction<'a, Sqlite>),
    Postgres(postgres::Transaction<'a>),
}

impl Writer<'_> {
    /// SQLite takes the write lock at once, so its reads cannot go stale. PostgreSQL isolates at
    /// READ COMMITTED, so a write that depends on a read needs [`Transaction::lock`].
    pub async fn begin(&mut self) -> Result<Transaction<'_>, DbError> {
        Ok(match self {
            Self::Sqlite(connection) => {
                Transaction::Sqlite(connection.begin_with("BEGIN IMMEDIATE").await?)
            }
            Self::Postgres(server) => Transaction::Postgres(server.begin().await?),
        })
    }
}

impl Transaction<'_> {
    /// Returns whether the statement changed a row.
    pub async fn execute(&mut self, statement: Statement) -> Result<bool, DbError> {
        let changed = match self {
            Self::Sqlite(tx) => {
                let connection: &mut SqliteConnection = tx;
                let result = connection.execute(statement.into_sqlite()).await?;
                result.rows_affected()
            }
            Self::Postgres(tx) => tx.connection().execute(statement.to_postgres()).await?,
        };
        Ok(changed > 0)
    }

    pub async fn fetch_all(&mut self, statement: Statement) -> Result<Vec<Row>, DbError> {
        match self {
            Self::Sqlite(tx) => {
                let connection: &mut SqliteConnection = tx;
                let rows = connection.fetch_all(statement.into_sqlite()).await?;
                Ok(rows.into_iter().map(Row::Sqlite).collect())
            }
            Self::Postgres(tx) => tx.connection().fetch_all(statement.to_postgres()).await,
        }
    }

    pub async fn fetch_one(&mut self, statement: Statement) -> Result<Row, DbError> {
        let mut rows = self.fetch_all(statement).await?;
        rows.pop().ok_or_else(DbError::no_row)
    }

    /// Runs a statement that takes a lock in PostgreSQL. SQLite's writer already excludes others.
    pub async fn lock(&mut self, statement: Statement) -> Result<(), DbError> {
        if let Self::Postgres(tx) = self {
            tx.connection().execute(statement.to_postgres()).await?;
        }
        Ok(())
    }

    /// Commits between the failpoints of the store's method named `method`.
    pub async fn commit(self, method: &str) -> Result<(), DbError> {
        self.commit_for(&[method]).await
    }

    /// Like [`Self::commit`], for the writes of several calls.
    pub async fn commit_for(self, methods: &[&str]) -> Result<(), DbError> {
        let failpoints = |moment: &str| {
            for method in methods {
                failpoint(&format!("store.{method}.{moment}"));
            }
        };
        failpoints("before");
        match self {
            Self::Sqlite(tx) => tx.commit().await?,
            Self::Postgres(tx) => tx.commit().await?,
        }
        failpoints("after");
        Ok(())
    }

    pub async fn rollback(self) -> Result<(), DbError> {
        match self {
            Self::Sqlite(tx) => Ok(tx.rollback().await?),
            Self::Postgres(tx) => tx.rollback().await,
        }
    }
}
