//! The store: SQLite in the home, or a PostgreSQL database that several machines share.

mod aggregate;
mod cluster;
mod columns;
mod copy;
mod costs;
mod database;
mod error;
mod group_commit;
mod grouped_write;
mod leadership;
mod ledger;
mod listing;
pub mod mcp;
mod migrations;
mod outbox;
mod postgres;
mod row;
mod run_queries;
mod runs;
mod schema;
mod sessions;
mod sqlite;
mod statement;
#[cfg(test)]
mod tests;
mod transaction;

pub use aggregate::RunAggregate;
pub use costs::CostItem;
pub use database::{SqlStore, StoreLocation};
pub use leadership::Leader;
pub use listing::ListedRun;

const FILE_NAME: &str = "worktrain.db";
