//! Everything around the daemon. A test makes a [`TestEnv`], configures it, starts the daemon and
//! waits for what it expects:
//!
//! ```text
//! let mut env = TestEnv::new();
//! env.script(Phase::Coding, Phase::Coding.after_running("echo hi > greeting.txt"));
//! let issue = env.queue_issue();
//! env.start();
//! env.assert_merged_once(issue);
//! ```

pub mod client;
pub mod github;
pub mod gitlab;
pub mod jira;
pub mod linear;
pub mod model;
pub mod traffic;

mod child_guard;
mod cluster;
mod collector;
mod commands;
mod daemon;
mod git;
mod inspect;
mod liveness;
mod logged_process;
mod lossy_proxy;
mod machine;
mod outage;
mod phase;
mod polling;
mod postgres;
mod recorder;
mod repositories;
mod server;
mod template;
mod temporal;
mod test_env;
mod waiting;
mod webhook;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use child_guard::ChildGuard;
pub use cluster::Servers;
pub use collector::Collector;
pub use commands::Output;
pub use git::Git;
pub use inspect::{assert_mentions, assert_omits, snapshot};
pub use liveness::LivenessProbe;
pub use lossy_proxy::LossyProxy;
pub use machine::Machine;
pub use phase::{GREETING, NOTES, Scripted, finding};
pub use polling::{DEADLINE, poll, with_enough_minutes};
pub use postgres::Postgres;
pub use recorder::Recorder;
pub use server::{Server, reserve_port};
pub use test_env::{BODY, DONE, FAILED, IN_PROGRESS, QUEUED, TITLE, TestEnv};
pub use webhook::signature;
pub use worktrain_config::Phase;

/// Ignores poison, so that a test's first failure is the one it reports.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
