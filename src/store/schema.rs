//! The schema's version, and the migrations that raise it.

use sqlx::{AssertSqlSafe, Executor, SqliteConnection};

use super::fault::Fault;

/// Append only: a store's version is how many of these it has had.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_mcp.sql"),
];

pub(super) const VERSION: i64 = MIGRATIONS.len() as i64;

/// Fails for a version that this program does not know.
pub(super) async fn version(connection: &mut SqliteConnection) -> Result<i64, Fault> {
    let found: i64 = sqlx::query_scalar("PRAGMA user_version")
        .fetch_one(connection)
        .await?;
    if found > VERSION {
        return Err(Fault::Newer {
            found,
            known: VERSION,
        });
    }
    Ok(found)
}

/// Runs under the write lock, so of several processes only the first finds work to do.
pub(super) async fn migrate(write: &mut SqliteConnection) -> Result<(), Fault> {
    let applied = version(write).await?;
    for (number, migration) in (1..=VERSION).zip(MIGRATIONS) {
        if number > applied {
            let script = format!("{migration}\nPRAGMA user_version = {number};");
            write.execute(AssertSqlSafe(script)).await?;
        }
    }
    Ok(())
}

/// Makes SQLite read every table's definition, which fails if one is damaged.
pub(super) async fn parse(connection: &mut SqliteConnection) -> Result<(), Fault> {
    sqlx::query("SELECT COUNT(*) FROM sqlite_schema")
        .fetch_one(connection)
        .await?;
    Ok(())
}

/// Reads every page, and fails at the first damage.
pub(super) async fn check(connection: &mut SqliteConnection) -> Result<(), Fault> {
    let finding: String = sqlx::query_scalar("PRAGMA quick_check(1)")
        .fetch_one(connection)
        .await?;
    match finding.as_str() {
        "ok" => Ok(()),
        damage => Err(Fault::Damage(damage.replace('\n', " "))),
    }
}
