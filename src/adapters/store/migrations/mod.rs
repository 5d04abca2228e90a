//! The migrations, from an empty file to today's format.
//! PostgreSQL has its own list, in `../postgres/schema.rs`.

mod format_4;
mod rewrite;
#[cfg(test)]
mod tests;

use rewrite::Rewrite;

/// Each is an SQL script, and the JSON rewrites that follow it.
/// Append only: a store's version is how many of these it has had.
pub(super) const MIGRATIONS: &[(&str, &[Rewrite])] = &[
    (include_str!("0001_initial.sql"), &[]),
    (include_str!("0002_mcp.sql"), &[]),
    (include_str!("0003_shared_workflows.sql"), &[]),
    (
        include_str!("0004_attempts_and_names.sql"),
        format_4::REWRITES,
    ),
    (include_str!("0005_spend_in_runs.sql"), &[]),
];
