//! `SqlStore`: opens either database, runs statements on it, and keeps its first failure.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use secrecy::SecretString;
use sqlx::{Executor, SqliteConnection};
use tokio::sync::SetOnce;
use worktrain_actors::failpoint;
use worktrain_actors::ports::{StoreError, WriteError};
use worktrain_config::{ClusterSettings, Home};

use super::error::DbError;
use super::leadership::LeaderLease;
use super::postgres::Server;
use super::row::Row;
use super::sqlite::{self, SqliteFile};
use super::statement::{Statement, query_by_dialect};
use super::transaction::Writer;
use super::{FILE_NAME, postgres};

type RowDecoder<T> = fn(&Row) -> Result<T, DbError>;

#[derive(Debug, Clone)]
pub enum StoreLocation {
    /// SQLite, in this folder.
    Home(PathBuf),
    Postgres(SecretString),
}

impl StoreLocation {
    pub fn of(home: &Home, cluster: &ClusterSettings) -> Self {
        match &cluster.database_url {
            Some(url) => Self::Postgres(url.clone()),
            None => Self::Home(home.path().to_owned()),
        }
    }
}

pub struct SqlStore {
    pub(super) backend: Backend,
    pub(super) failure: Arc<SetOnce<StoreError>>,
    /// Set while this process leads a cluster.
    pub(super) lease: Mutex<Option<LeaderLease>>,
}

pub(super) enum Backend {
    Sqlite(Arc<SqliteFile>),
    Postgres(Arc<Server>),
}

impl SqlStore {
    /// Creates and migrates a SQLite store. A corrupt or newer one is refused and left unchanged.
    /// A large store's integrity check is deferred to [`Self::check_in_background`].
    pub async fn open(home: &Path) -> Result<Self, StoreError> {
        let path = home.join(FILE_NAME);
        let file = SqliteFile::open(&path).await;
        Ok(Self::in_file(file.map_err(|fault| fault.explain(&path))?))
    }

    /// Opens a SQLite store without creating it, and skips the integrity check, which reads every
    /// page.
    pub async fn open_existing(home: &Path) -> Result<Option<Self>, StoreError> {
        let path = home.join(FILE_NAME);
        let file = SqliteFile::open_existing(&path).await;
        let file = file.map_err(|fault| fault.explain(&path))?;
        Ok(file.map(Self::in_file))
    }

    /// Creates and migrates the store, for a daemon or a worker. Once it is open, its calls wait
    /// for as long as PostgreSQL is unavailable.
    pub async fn open_at(location: &StoreLocation) -> Result<Self, StoreError> {
        match location {
            StoreLocation::Home(home) => Self::open(home).await,
            StoreLocation::Postgres(url) => {
                let server = Server::at(url)?;
                let migrated = postgres::migrate(&server).await;
                migrated.map_err(|fault| server.explain(fault))?;
                server.set_waits_out_outages(true);
                Ok(Self::new(Backend::Postgres(Arc::new(server))))
            }
        }
    }

    /// Opens the store without creating it, for a command. Its calls soon fail if PostgreSQL is
    /// unavailable.
    pub async fn open_existing_at(location: &StoreLocation) -> Result<Option<Self>, StoreError> {
        match location {
            StoreLocation::Home(home) => Self::open_existing(home).await,
            StoreLocation::Postgres(url) => {
                let server = Server::at(url)?;
                let exists = postgres::migrate_existing(&server).await;
                let exists = exists.map_err(|fault| server.explain(fault))?;
                Ok(exists.then(|| Self::new(Backend::Postgres(Arc::new(server)))))
            }
        }
    }

    fn in_file(file: SqliteFile) -> Self {
        Self::new(Backend::Sqlite(Arc::new(file)))
    }

    fn new(backend: Backend) -> Self {
        Self {
            backend,
            failure: Arc::new(SetOnce::new()),
            lease: Mutex::new(None),
        }
    }

    /// Makes calls fail soon if PostgreSQL is unavailable, because a person waits for the answer.
    pub fn for_command(self) -> Self {
        if let Backend::Postgres(server) = &self.backend {
            server.set_waits_out_outages(false);
        }
        self
    }

    /// Makes SQLite map its file, so that a query over the whole history does not read the same
    /// pages repeatedly. Mapped pages count as the process's memory, so this suits a short command.
    /// It must precede the first query.
    pub fn for_large_queries(self) -> Self {
        if let Backend::Sqlite(file) = &self.backend {
            file.map_into_memory();
        }
        self
    }

    /// Whether other machines can use it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// The database's kind, version and place. It holds no password.
    pub async fn describe(&self) -> Result<String, StoreError> {
        let select = query_by_dialect(
            "SELECT sqlite_version() AS version",
            "SELECT current_setting('server_version') AS version",
        );
        let version = self.fetch_one(select, |row| row.string("version")).await?;
        Ok(match &self.backend {
            Backend::Sqlite(file) => format!("SQLite {version} at {}", file.path.display()),
            Backend::Postgres(server) => format!("PostgreSQL {version} at {}", server.name()),
        })
    }

    /// Why calls wait for PostgreSQL, while they do.
    pub fn outage(&self) -> Option<String> {
        match &self.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(server) => server.outage(),
        }
    }

    /// Runs SQLite's integrity check in the background, unless it has already run. Corruption marks
    /// the store as failed.
    pub fn check_in_background(&self) {
        if let Backend::Sqlite(file) = &self.backend
            && !file.is_checked
        {
            let (path, failure) = (file.path.clone(), self.failure.clone());
            tokio::spawn(async move {
                if let Err(fault) = sqlite::check_integrity(&path).await {
                    record_failure(&failure, fault.explain(&path));
                }
            });
        }
    }

    /// Fails if the store has failed.
    pub(super) async fn writer(&self) -> Result<Writer<'_>, DbError> {
        let writer = match &self.backend {
            Backend::Sqlite(file) => Writer::Sqlite(file.writer().await?),
            Backend::Postgres(server) => Writer::Postgres(server),
        };
        unless_failed(&self.failure, writer)
    }

    /// Runs one statement between the failpoints of `method`. Returns whether it changed a row.
    pub(super) async fn execute(
        &self,
        statement: Statement,
        method: &str,
    ) -> Result<bool, DbError> {
        let writer = self.writer().await?;
        failpoint(&format!("store.{method}.before"));
        let has_changed = execute_alone(writer, statement).await?;
        failpoint(&format!("store.{method}.after"));
        Ok(has_changed)
    }

    /// Like [`Self::execute`], and passes the error to [`Self::fail`].
    pub(super) async fn write(
        &self,
        statement: Statement,
        method: &str,
    ) -> Result<bool, StoreError> {
        let written = self.execute(statement, method).await;
        written.map_err(|fault| self.fail(fault))
    }

    /// For a write that a timer makes, which the crash sweep could not repeat.
    pub(super) async fn execute_without_failpoints(
        &self,
        statement: Statement,
    ) -> Result<bool, DbError> {
        execute_alone(self.writer().await?, statement).await
    }

    pub(super) async fn fetch_all<T>(
        &self,
        query: Statement,
        decode: RowDecoder<T>,
    ) -> Result<Vec<T>, StoreError> {
        let values = match &self.backend {
            Backend::Sqlite(file) => read_file(file, query, decode).await,
            Backend::Postgres(server) => {
                let rows = server.retrying(|| server.fetch_all(&query)).await;
                rows.and_then(|rows| rows.iter().map(decode).collect())
            }
        };
        values.map_err(|fault| self.fail(fault))
    }

    /// Runs a query that returns at most one row.
    pub(super) async fn fetch_optional<T>(
        &self,
        query: Statement,
        decode: RowDecoder<T>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.fetch_all(query, decode).await?.pop())
    }

    pub(super) async fn fetch_one<T>(
        &self,
        query: Statement,
        decode: RowDecoder<T>,
    ) -> Result<T, StoreError> {
        let value = self.fetch_optional(query, decode).await?;
        value.ok_or_else(|| self.fail(DbError::no_row()))
    }

    /// Runs `work`, which is one transaction. On PostgreSQL, a transient error runs it again.
    pub(super) async fn retrying<T, F>(&self, work: impl Fn() -> F) -> Result<T, DbError>
    where
        F: Future<Output = Result<T, DbError>>,
    {
        match &self.backend {
            Backend::Sqlite(_) => work().await,
            Backend::Postgres(server) => server.retrying(work).await,
        }
    }

    /// Like [`Self::retrying`], and passes the error to [`Self::fail`].
    pub(super) async fn reporting<T, F>(&self, work: impl Fn() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, DbError>>,
    {
        self.retrying(work).await.map_err(|fault| self.fail(fault))
    }

    /// Passes the error to [`Self::fail`], except that a stale attempt does not fail the store.
    pub(super) fn fenced<T>(&self, result: Result<T, DbError>) -> Result<T, WriteError> {
        result.map_err(|fault| match fault {
            DbError::StaleAttempt => WriteError::StaleAttempt,
            other => WriteError::Store(self.fail(other)),
        })
    }

    /// Records the error as the store's failure, which stops the daemon. An outage that a command
    /// did not wait out is not recorded, so a later call can succeed.
    pub(super) fn fail(&self, fault: DbError) -> StoreError {
        let error = match &self.backend {
            Backend::Sqlite(file) => fault.explain(&file.path),
            Backend::Postgres(server) if postgres::is_outage(&fault) => {
                return server.explain(fault);
            }
            Backend::Postgres(server) => server.explain(fault),
        };
        record_failure(&self.failure, error)
    }

    /// Waits for the store's first failure. Every write after it is refused.
    pub async fn failure(&self) -> StoreError {
        self.failure.wait().await.clone()
    }

    /// Writes a consistent copy of a SQLite store to a new file, which appears atomically.
    pub async fn backup(&self, file: &Path) -> Result<(), StoreError> {
        match &self.backend {
            Backend::Sqlite(source) => source.copy_to(file).await.map_err(|fault| {
                let file = file.display();
                StoreError(format!("cannot back up the store to {file}: {fault}"))
            }),
            Backend::Postgres(server) => Err(StoreError(format!(
                "the store is in PostgreSQL at {}; back it up with pg_dump",
                server.name()
            ))),
        }
    }

    /// Also gives up the lead, so that a standby takes over at once.
    pub async fn close(&self) {
        match &self.backend {
            Backend::Sqlite(file) => file.close().await,
            Backend::Postgres(server) => {
                self.resign(server).await;
                server.close().await;
            }
        }
    }
}

/// Runs the statement as a transaction of its own.
async fn execute_alone(writer: Writer<'_>, statement: Statement) -> Result<bool, DbError> {
    let changed = match writer {
        Writer::Sqlite(mut guard) => {
            let connection: &mut SqliteConnection = &mut guard;
            let result = connection.execute(statement.into_sqlite()).await?;
            result.rows_affected()
        }
        Writer::Postgres(server) => server.retrying(|| server.execute(&statement)).await?,
    };
    Ok(changed > 0)
}

async fn read_file<T>(
    file: &SqliteFile,
    query: Statement,
    decode: RowDecoder<T>,
) -> Result<Vec<T>, DbError> {
    let mut rows = query.into_sqlite().fetch(&file.readers);
    let mut values = Vec::new();
    while let Some(row) = rows.try_next().await? {
        values.push(decode(&Row::Sqlite(row))?);
    }
    Ok(values)
}

/// Refuses the writer if the store has failed, perhaps while the caller waited for it.
pub(super) fn unless_failed<'a>(
    failure: &SetOnce<StoreError>,
    writer: Writer<'a>,
) -> Result<Writer<'a>, DbError> {
    match failure.get() {
        Some(failure) => Err(DbError::AlreadyFailed(failure.clone())),
        None => Ok(writer),
    }
}

/// Keeps `error` as the store's failure, if it is the first.
pub(super) fn record_failure(failure: &SetOnce<StoreError>, error: StoreError) -> StoreError {
    if failure.set(error.clone()).is_err() {
        tracing::debug!(%error, "the store had already failed");
    }
    error
}
