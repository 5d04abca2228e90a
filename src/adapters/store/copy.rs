//! Copies a home's SQLite store into an empty PostgreSQL one.

use std::path::Path;

use futures::TryStreamExt;
use serde_json::{Map, Value};
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Postgres, Row as _, Sqlite, SqlitePool};
use worktrain_actors::ports::StoreError;

use super::columns::unsigned;
use super::database::Backend;
use super::error::DbError;
use super::postgres::{Connection, Server};
use super::statement::{escape, postgres_key, query};
use super::{FILE_NAME, SqlStore, sqlite};

/// Every table, each after those that it refers to. `mcp_nodes` precedes `mcp_sessions`, or its
/// trigger would move the sessions' tips.
pub(super) const TABLES: [&str; 18] = [
    "runs",
    "run_records",
    "journal",
    "claims",
    "sessions",
    "workflows",
    "session_inputs",
    "entries",
    "ledger",
    "run_costs",
    "lessons",
    "memos",
    "outbox",
    "mcp_key",
    "mcp_sources",
    "mcp_nodes",
    "mcp_sessions",
    "mcp_checkpoints",
];
/// The columns that are written with `Statement::bind_key`.
const KEY_COLUMNS: [(&str, &str); 4] = [
    ("runs", "subject"),
    ("claims", "scope"),
    ("claims", "item"),
    ("memos", "name"),
];
/// The columns of `runs` that only SQLite has, as a copy of the ledger.
const DERIVED_COLUMNS: [&str; 3] = ["microdollars", "tokens", "unpriced_tokens"];
const BATCH_BYTES: usize = 1 << 20;

/// Each table's name, and how many rows it has.
pub type RowCounts = Vec<(&'static str, u64)>;

impl SqlStore {
    /// Copies the SQLite store of `home` into this one, in one transaction, and leaves that file as
    /// it is. The caller holds the home's lock.
    pub async fn copy_from(&self, home: &Path) -> Result<RowCounts, StoreError> {
        let Backend::Postgres(server) = &self.backend else {
            return Err(StoreError(
                "a store can be copied only to PostgreSQL".into(),
            ));
        };
        let path = home.join(FILE_NAME);
        if !path.exists() {
            let path = path.display();
            return Err(StoreError(format!("there is no store at {path} to copy")));
        }
        if let Some(leader) = self.lead_or_find_leader(home).await? {
            return Err(StoreError(format!(
                "{leader} is using the database; stop it first"
            )));
        }
        // A snapshot is checked and migrated in the original's place.
        let scratch = tempfile::tempdir_in(home);
        let scratch = scratch.map_err(|error| DbError::from(error).explain(&path))?;
        let snapshot_path = scratch.path().join(FILE_NAME);
        let snapshot = async {
            sqlite::snapshot(&path, &snapshot_path).await?;
            sqlite::SqliteFile::open(&snapshot_path).await
        };
        let snapshot = snapshot.await.map_err(|fault| fault.explain(&path))?;
        let copied = server.retrying(|| copy_tables(&snapshot.readers, server));
        let copied = copied.await;
        snapshot.close().await;
        copied.map_err(|fault| {
            let server = server.name();
            StoreError(format!("cannot copy the store to {server}: {fault}"))
        })
    }

    /// Fails if this is a PostgreSQL store with no runs while `home` has a SQLite store with some,
    /// because a daemon would then run every issue again.
    pub async fn ensure_history_is_copied(&self, home: &Path) -> Result<(), StoreError> {
        let path = home.join(FILE_NAME);
        if !self.is_shared() || !path.exists() {
            return Ok(());
        }
        let any_run = self.fetch_optional(query("SELECT 1 FROM runs LIMIT 1"), |_| Ok(()));
        if any_run.await?.is_some() {
            return Ok(());
        }
        let has_runs = sqlite::has_runs(&path).await;
        if has_runs.map_err(|fault| fault.explain(&path))? {
            return Err(StoreError(format!(
                "the database of WORKTRAIN_DATABASE_URL has no runs, but {} has, so every issue \
                 would run again; run `worktrain store copy`, or move that file aside to start with \
                 no history",
                path.display()
            )));
        }
        Ok(())
    }
}

async fn copy_tables(source: &SqlitePool, server: &Server) -> Result<RowCounts, DbError> {
    let mut tx = server.begin().await?;
    let target = tx.connection();
    // An MCP server stores a key as soon as it starts. With no sessions, that key signs nothing.
    let prepare = format!(
        "LOCK TABLE {} IN EXCLUSIVE MODE; DELETE FROM mcp_key",
        TABLES.join(", ")
    );
    target.run_script(&prepare).await?;
    for table in TABLES {
        if count_rows(target, table).await? > 0 {
            return Err(DbError::Refused(format!(
                "its table {table} already has data; give it an empty database"
            )));
        }
    }
    let mut counts = RowCounts::new();
    for table in TABLES {
        let read = copy_table(source, target, table).await?;
        let stored = count_rows(target, table).await?;
        if stored != read {
            return Err(DbError::Damage(format!(
                "{stored} of the {read} rows of {table} arrived"
            )));
        }
        counts.push((table, stored));
    }
    let last_number: i64 = sqlx::query_scalar(
        "SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = 'outbox'",
    )
    .fetch_one(source)
    .await?;
    let restart = query("SELECT setval(pg_get_serial_sequence('outbox', 'number'), $1 + 1, false)")
        .bind(last_number);
    target.execute(restart.to_postgres()).await?;
    tx.commit().await?;
    Ok(counts)
}

/// Sends the rows as JSON objects of texts, which PostgreSQL converts to its columns' types.
/// Returns how many it read.
async fn copy_table(
    source: &SqlitePool,
    target: &mut Connection,
    table: &str,
) -> Result<u64, DbError> {
    let mut columns: Vec<String> = sqlx::query_scalar("SELECT name FROM pragma_table_info($1)")
        .bind(table)
        .fetch_all(source)
        .await?;
    columns.retain(|column| table != "runs" || !DERIVED_COLUMNS.contains(&column.as_str()));
    let as_text = |column: &String| format!("CAST({column} AS TEXT)");
    let texts: Vec<String> = columns.iter().map(as_text).collect();
    let select = format!("SELECT {} FROM {table}", texts.join(", "));
    let names = columns.join(", ");
    let insert = format!(
        "INSERT INTO {table} ({names})
         SELECT {names} FROM json_populate_recordset(NULL::{table}, $1::json)"
    );

    let mut rows = sqlx::query::<Sqlite>(AssertSqlSafe(select)).fetch(source);
    let mut batch: Vec<String> = Vec::new();
    let (mut batch_bytes, mut count) = (0, 0);
    while let Some(row) = rows.try_next().await? {
        let object = as_json(&row, table, &columns)?;
        batch_bytes += object.len();
        batch.push(object);
        count += 1;
        if batch_bytes >= BATCH_BYTES {
            send_batch(target, &insert, &batch).await?;
            batch.clear();
            batch_bytes = 0;
        }
    }
    send_batch(target, &insert, &batch).await?;
    Ok(count)
}

fn as_json(row: &SqliteRow, table: &str, columns: &[String]) -> Result<String, DbError> {
    let mut object = Map::new();
    for (index, column) in columns.iter().enumerate() {
        let is_key = KEY_COLUMNS
            .iter()
            .any(|key| key.0 == table && key.1 == column.as_str());
        let value = match row.try_get::<Option<&str>, _>(index)? {
            None => Value::Null,
            Some(key) if is_key => Value::String(postgres_key(key)),
            Some(text) => Value::String(escape(text).into_owned()),
        };
        object.insert(column.clone(), value);
    }
    Ok(serde_json::to_string(&object)?)
}

async fn send_batch(
    target: &mut Connection,
    insert: &str,
    objects: &[String],
) -> Result<(), DbError> {
    let insert = sqlx::query::<Postgres>(AssertSqlSafe(insert.to_owned()));
    let array = format!("[{}]", objects.join(","));
    target.execute(insert.bind(array)).await.map(drop)
}

async fn count_rows(target: &mut Connection, table: &str) -> Result<u64, DbError> {
    let count = format!("SELECT COUNT(*) AS total FROM {table}");
    let row = target.run_script(&count).await?.pop();
    unsigned(&row.ok_or_else(DbError::no_row)?, "total")
}
