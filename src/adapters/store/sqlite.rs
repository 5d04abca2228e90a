//! The SQLite database: opening, integrity checks, connections and backups.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, Executor, SqliteConnection, SqlitePool};
use tempfile::NamedTempFile;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use worktrain_config::Home;

use super::error::DbError;
use super::group_commit::WriteQueue;
use super::schema;

const MAX_READERS: u32 = 4;
/// A negative `cache_size` is in KiB. The system's page cache serves the rest.
const READER_CACHE_SIZE: &str = "-512";
/// A larger store has its integrity check after it opens, so that the check does not delay startup.
const MAX_EAGER_CHECK_BYTES: u64 = 16 << 20;
/// The longest wait for a lock that another process holds.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait for a read connection is long, because contention is not a failure.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3600);
/// The most that SQLite maps by default.
const MAX_MAPPED_BYTES: &str = "2147418112";

pub(super) struct SqliteFile {
    pub path: PathBuf,
    /// The writer is not pooled, because a pool would ping it after every write. `None` once
    /// closed.
    writer: Mutex<Option<SqliteConnection>>,
    pub queue: WriteQueue,
    pub readers: SqlitePool,
    /// Whether opening it ran the integrity check.
    pub is_checked: bool,
}

#[derive(Clone, Copy)]
enum CheckLevel {
    Version,
    Schema,
    Integrity,
}

impl SqliteFile {
    pub async fn open(path: &Path) -> Result<Self, DbError> {
        // A truncated file must not pass for a new store, or every issue would run again.
        let has_had_runs = path.with_file_name(Home::REPOSITORIES_FOLDER).exists();
        if has_had_runs && path.metadata().is_ok_and(|file| file.len() == 0) {
            return Err(DbError::Damage(
                "it is empty, though this home has had runs".to_owned(),
            ));
        }
        create_privately(path)?;
        // A store that is to be migrated is checked first, whatever its size.
        let defers_check = path.metadata()?.len() > MAX_EAGER_CHECK_BYTES
            && retry_while_busy(|| check_file(path, CheckLevel::Schema)).await?
                == Some(schema::VERSION);
        if !defers_check {
            retry_while_busy(|| check_file(path, CheckLevel::Integrity)).await?;
        }
        Ok(Self {
            is_checked: !defers_check,
            ..retry_while_busy(|| Self::connect(path)).await?
        })
    }

    pub async fn open_existing(path: &Path) -> Result<Option<Self>, DbError> {
        if !path.try_exists()?
            || retry_while_busy(|| check_file(path, CheckLevel::Version)).await? == Some(0)
        {
            return Ok(None);
        }
        retry_while_busy(|| Self::connect(path)).await.map(Some)
    }

    async fn connect(path: &Path) -> Result<Self, DbError> {
        let mut writer = options(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .connect()
            .await?;
        if schema::version(&mut writer).await? != schema::VERSION {
            let mut tx = writer.begin_with("BEGIN IMMEDIATE").await?;
            schema::migrate(&mut tx).await?;
            tx.commit().await?;
            // Each command would otherwise read a large migration's log until a daemon has run.
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(Self {
            path: path.to_owned(),
            writer: Mutex::new(Some(writer)),
            queue: WriteQueue::default(),
            readers: readers(path),
            is_checked: false,
        })
    }

    /// Applies to the read connections that open from now on.
    pub fn map_into_memory(&self) {
        let options = options(&self.path)
            .read_only(true)
            .pragma("mmap_size", MAX_MAPPED_BYTES);
        self.readers.set_connect_options(options);
    }

    /// Locks the single write connection.
    pub async fn writer(&self) -> Result<MappedMutexGuard<'_, SqliteConnection>, DbError> {
        let guard = self.writer.lock().await;
        MutexGuard::try_map(guard, Option::as_mut).map_err(|_| sqlx::Error::PoolClosed.into())
    }

    pub async fn copy_to(&self, file: &Path) -> Result<(), DbError> {
        let file = std::path::absolute(file)?;
        let Some(folder) = file.parent().filter(|_| !file.exists()) else {
            return Err(io::Error::other("it already exists, so choose another name").into());
        };
        let temporary = NamedTempFile::new_in(folder)?;
        sqlx::query("VACUUM INTO $1")
            .bind(utf8(temporary.path())?)
            .execute(&self.readers)
            .await?;
        temporary.as_file().sync_all()?;
        temporary
            .persist_noclobber(&file)
            .map_err(io::Error::from)?;
        Ok(File::open(folder)?.sync_all()?)
    }

    pub async fn close(&self) {
        // The writer closes last, because the last connection checkpoints the WAL and a reader
        // cannot.
        self.readers.close().await;
        if let Some(writer) = self.writer.lock().await.take()
            && let Err(error) = writer.close().await
        {
            tracing::warn!(%error, "the store did not close cleanly");
        }
    }
}

pub(super) async fn check_integrity(path: &Path) -> Result<(), DbError> {
    let checked = retry_while_busy(|| check_file(path, CheckLevel::Integrity)).await;
    checked.map(drop)
}

/// Copies a store of any format to a new file, and neither migrates nor changes it.
pub(super) async fn snapshot(path: &Path, copy: &Path) -> Result<(), DbError> {
    check_integrity(path).await?;
    let mut connection = options(path).read_only(true).connect().await?;
    sqlx::query("VACUUM INTO $1")
        .bind(utf8(copy)?)
        .execute(&mut connection)
        .await?;
    Ok(connection.close().await?)
}

/// Reads a store of any format, and neither migrates nor changes it.
pub(super) async fn has_runs(path: &Path) -> Result<bool, DbError> {
    let mut connection = options(path).read_only(true).connect().await?;
    let has_runs = schema::version(&mut connection).await? > 0
        && sqlx::query("SELECT 1 FROM runs LIMIT 1")
            .fetch_optional(&mut connection)
            .await?
            .is_some();
    connection.close().await?;
    Ok(has_runs)
}

fn utf8(path: &Path) -> io::Result<&str> {
    path.to_str()
        .ok_or_else(|| io::Error::other("the path is not UTF-8"))
}

/// SQLite gives its `-wal` and `-shm` files the mode of this one.
fn create_privately(path: &Path) -> io::Result<()> {
    if let Some(home) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(home)?;
    }
    // An existing file stays unopened: closing it would release this process's locks on it.
    match File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
    {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Checks the file through a read-only connection. Returns the schema version, or `None` if a
/// writer must first roll back a hot journal.
async fn check_file(path: &Path, level: CheckLevel) -> Result<Option<i64>, DbError> {
    // SQLite would treat a truncated file as new, and delete its WAL.
    let has_wal = path
        .with_extension("db-wal")
        .metadata()
        .is_ok_and(|wal| wal.len() > 0);
    if has_wal && path.metadata()?.len() == 0 {
        return Err(DbError::Damage("it is empty, but its log is not".into()));
    }
    let mut connection = options(path).read_only(true).connect().await?;
    let version = match (schema::version(&mut connection).await, level) {
        (Err(fault), _) if fault.needs_rollback() => Ok(None),
        (Ok(version), CheckLevel::Schema) => {
            schema::parse(&mut connection).await.map(|()| Some(version))
        }
        (Ok(version), CheckLevel::Integrity) => {
            schema::check(&mut connection).await.map(|()| Some(version))
        }
        (version, _) => version.map(Some),
    };
    connection.close().await?;
    version
}

/// SQLite's busy timeout does not apply while another process enables or recovers the WAL.
async fn retry_while_busy<T, Attempt>(attempt: impl FnMut() -> Attempt) -> Result<T, DbError>
where
    Attempt: Future<Output = Result<T, DbError>>,
{
    let start = Instant::now();
    let backoff = ConstantBuilder::new()
        .with_delay(Duration::from_millis(20))
        .without_max_times();
    attempt
        .retry(backoff)
        .when(|fault| fault.is_busy() && start.elapsed() < BUSY_TIMEOUT)
        .await
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(BUSY_TIMEOUT)
        .disable_statement_logging()
}

fn readers(path: &Path) -> SqlitePool {
    SqlitePoolOptions::new()
        .max_connections(MAX_READERS)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false)
        .connect_lazy_with(reader_options(path))
}

fn reader_options(path: &Path) -> SqliteConnectOptions {
    options(path)
        .read_only(true)
        .pragma("cache_size", READER_CACHE_SIZE)
}
