//! Recovery from crashes, a damaged store, git failures and repeated faults.

#[cfg(feature = "failpoints")]
mod crash_sweep;
mod crashes;
pub mod git;
mod idle_worktrees;
mod old_stores;
mod pauses;
mod store;
mod supervision;
mod worktrees;

const STORE: &str = "worktrain.db";
