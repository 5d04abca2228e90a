//! Creates and migrates the tables in PostgreSQL.

use super::advisory_lock;
use super::connection::Connection;
use super::server::Server;
use crate::adapters::store::error::DbError;

/// Append only: a database's format is how many of these it has had. The first matches SQLite's
/// formats 4 and 5.
const MIGRATIONS: &[&str] = &[include_str!("0001_initial.sql")];
const FORMAT: i64 = MIGRATIONS.len() as i64;

pub async fn migrate(server: &Server) -> Result<(), DbError> {
    server.retrying(|| upgrade(server, 0)).await.map(drop)
}

/// Returns false, and creates nothing, if the database has no store.
pub async fn migrate_existing(server: &Server) -> Result<bool, DbError> {
    server.retrying(|| upgrade(server, 1)).await
}

/// Returns false, and changes nothing, if the database's format is below `oldest`.
async fn upgrade(server: &Server, oldest: i64) -> Result<bool, DbError> {
    let mut pooled = server.acquire().await?;
    let found = read_format(&mut pooled.connection).await?;
    if (oldest..FORMAT).contains(&found) {
        apply_migrations(&mut pooled.connection).await?;
    }
    pooled.release();
    Ok(found >= oldest)
}

/// Runs under a lock, so of several processes only the first finds work to do.
async fn apply_migrations(connection: &mut Connection) -> Result<(), DbError> {
    let begin = concat!(
        "BEGIN; SELECT pg_advisory_xact_lock",
        advisory_lock!(schema),
        "; SELECT current_setting('server_encoding') AS encoding"
    );
    let mut rows = connection.run_script(begin).await?;
    let encoding = rows.pop().ok_or_else(DbError::no_row)?.string("encoding")?;
    // SQL_ASCII stores any bytes as they are.
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        let problem = format!("its encoding is {encoding}, and must be UTF8");
        return Err(DbError::Refused(problem));
    }
    let applied = read_format(connection).await?;
    for number in applied + 1..=FORMAT {
        let sql = MIGRATIONS[number as usize - 1];
        let script = format!("{sql}\nUPDATE cluster_state SET format = {number}");
        connection.run_script(&script).await?;
    }
    connection.run_script("COMMIT").await.map(drop)
}

/// Zero for a database that has no store.
async fn read_format(connection: &mut Connection) -> Result<i64, DbError> {
    let find = "SELECT 1 FROM pg_tables
                WHERE schemaname = current_schema() AND tablename = 'cluster_state'";
    if connection.run_script(find).await?.is_empty() {
        return Ok(0);
    }
    let select = "SELECT format FROM cluster_state";
    let mut rows = connection.run_script(select).await?;
    let found = rows.pop().ok_or_else(DbError::no_row)?.integer("format")?;
    ensure_known(found)?;
    Ok(found.max(0))
}

pub(super) fn ensure_known(found: i64) -> Result<(), DbError> {
    if found > FORMAT {
        return Err(DbError::Newer {
            found,
            known: FORMAT,
        });
    }
    Ok(())
}
