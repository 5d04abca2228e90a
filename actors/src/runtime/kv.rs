//! Typed keys for the store's key-value table, which holds the state that is outside a run.

use std::collections::{BTreeSet, HashMap};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use worktrain_config::SpendLimit;

use crate::domain::run::Run;
use crate::domain::{CommitId, Cursor, IssueKey, PendingRemoval, RunId, ThreadCursors, Timestamp};
use crate::policy::grooming::backlog;
use crate::policy::grooming::ordering::OrderedBatch;
use crate::policy::grooming::scoring::IssueScores;
use crate::policy::queue::body_log::BodyLog;
use crate::policy::queue::items::Baseline;
use crate::policy::queue::label_log::LabelLog;
use crate::policy::queue::pause::PauseState;
use crate::policy::queue::repository_choice::QuestionState;
use crate::policy::queue::status_log::StatusLog;
use crate::ports::{Store, StoreError};
use crate::runtime::StoreHandle;

pub struct StateKey<T> {
    key: String,
    value: PhantomData<fn() -> T>,
}

fn state_key<T>(key: String) -> StateKey<T> {
    StateKey {
        key,
        value: PhantomData,
    }
}

pub fn pause_state(trigger: &str) -> StateKey<PauseState> {
    state_key(format!("pause-state/{trigger}"))
}

/// The time up to which a schedule's firings have been dealt with.
pub fn handled_until(trigger: &str) -> StateKey<Option<Timestamp>> {
    state_key(format!("handled-until/{trigger}"))
}

/// True from the firing of a queue's `cron` until the poll that claims work for it.
pub fn may_claim(trigger: &str) -> StateKey<bool> {
    state_key(format!("may-claim/{trigger}"))
}

/// True once a signed webhook with this delivery id has started a run.
pub fn delivery_seen(trigger: &str, id: &str) -> StateKey<bool> {
    state_key(format!("delivery-seen/{trigger}/{id}"))
}

pub fn baseline(trigger: &str) -> StateKey<Option<Baseline>> {
    state_key(format!("baseline/{trigger}"))
}

pub fn body_log(trigger: &str) -> StateKey<BodyLog> {
    state_key(format!("body-log/{trigger}"))
}

pub fn label_log(scope: &str, label: &str) -> StateKey<LabelLog> {
    state_key(format!("label-log/{scope}/{}", label.to_lowercase()))
}

/// The version of each running issue whose comments have been forwarded to its run.
pub fn synced_versions(trigger: &str) -> StateKey<HashMap<IssueKey, u64>> {
    state_key(format!("followed/{trigger}"))
}

/// A pull request's head after a review's own fixes, which must not start another review.
pub fn reviewed_head(repository: &str, pull: u64) -> StateKey<Option<CommitId>> {
    state_key(format!("reviewed-head/{repository}/{pull}"))
}

pub fn grooming_memory(trigger: &str) -> StateKey<backlog::Memory> {
    state_key(format!("grooming/{trigger}"))
}

pub fn grooming_progress(run: &Run, effect: u32) -> StateKey<backlog::BatchProgress> {
    state_key(format!("tally/{}/{effect}", run.id))
}

/// The trigger's latest batch, with the run and the effect that ordered it.
pub fn grooming_order(trigger: &str) -> StateKey<Option<(RunId, u32, OrderedBatch)>> {
    state_key(format!("grooming-order/{trigger}"))
}

pub fn scores(scope: &str) -> StateKey<IssueScores> {
    state_key(format!("scores/{scope}"))
}

/// The worktrees that could not be removed when their runs ended.
pub fn pending_removals() -> StateKey<HashMap<RunId, PendingRemoval>> {
    state_key("pending-removals".to_owned())
}

/// The trigger of each spare worktree that may be on the disk, so that a crash leaks none.
pub fn spare_worktrees() -> StateKey<HashMap<RunId, String>> {
    state_key("spare-worktrees".to_owned())
}

/// When the trigger's last run had the base's `setup`, if that was slow.
pub fn slow_setup_at(trigger: &str) -> StateKey<Option<Timestamp>> {
    state_key(format!("slow-setup-at/{trigger}"))
}

/// The labels that grooming has put on an issue.
pub fn own_labels(scope: &str, issue: &IssueKey) -> StateKey<Vec<String>> {
    state_key(format!("own-labels/{scope}/{issue}"))
}

pub fn status_log(scope: &str, issue: &IssueKey) -> StateKey<StatusLog> {
    state_key(format!("status-log/{scope}/{issue}"))
}

pub fn repository_question(scope: &str, issue: &IssueKey) -> StateKey<QuestionState> {
    state_key(format!("repository-question/{scope}/{issue}"))
}

/// The issues that have matched the queue's query at every poll since they had a run.
pub fn stayed_in_query(trigger: &str) -> StateKey<BTreeSet<IssueKey>> {
    state_key(format!("stayed-in-query/{trigger}"))
}

/// Whether an outsider made the last edit, by the fingerprint of each open issue's text.
pub fn outsiders_edits(trigger: &str) -> StateKey<HashMap<String, bool>> {
    state_key(format!("outsiders-edits/{trigger}"))
}

pub fn pitch(scope: &str, issue: &IssueKey) -> StateKey<Option<String>> {
    state_key(format!("pitch/{scope}/{issue}"))
}

/// Stored before the first write that reports a run's outcome.
pub fn outcome_cursors(run: &Run) -> StateKey<Option<ThreadCursors>> {
    state_key(format!("outcome-cursors/{}/{}", run.id, run.retries))
}

/// The issue's cursor from just before an approval request was posted on the pull request.
/// `Store::drop_transcripts` deletes these keys by their prefix.
pub fn approval_cursor(run: &Run, effect: u32) -> StateKey<Option<Cursor>> {
    state_key(format!("approval-cursor/{}/{effect}", run.id))
}

/// The log of a run's newest failure. `Store::drop_transcripts` deletes it.
pub fn failure_log(run: &RunId) -> StateKey<Option<String>> {
    state_key(format!("failure-log/{run}"))
}

/// The daemon's daily cap, for its workers.
pub fn daily_limit() -> StateKey<Option<SpendLimit>> {
    state_key("daily-limit".to_owned())
}

/// The daemon's offset in seconds east of UTC. Workers use its date for the daily cap.
pub fn utc_offset() -> StateKey<i32> {
    state_key("utc-offset".to_owned())
}

/// The runs of which a worker may have worktrees, with the time of their last use.
pub fn worker_runs(worker: &str) -> StateKey<HashMap<RunId, Timestamp>> {
    state_key(format!("worker-runs/{worker}"))
}

impl<T: Serialize + DeserializeOwned + Default + Clone + PartialEq> StateKey<T> {
    pub async fn get(&self, store: &StoreHandle) -> Result<T, StoreError> {
        self.read(&*store.adapter).await
    }

    pub async fn read(&self, store: &dyn Store) -> Result<T, StoreError> {
        match store.get_value(&self.key).await? {
            Some(text) => serde_json::from_str(&text).map_err(|cause| self.corrupt_record(&cause)),
            None => Ok(T::default()),
        }
    }

    pub async fn set(&self, store: &StoreHandle, value: &T) -> Result<(), StoreError> {
        let text = serde_json::to_string(value).map_err(|cause| self.corrupt_record(&cause))?;
        store.set_value(&self.key, &text).await
    }

    /// Returns the new value, and writes only if it differs.
    pub async fn update(
        &self,
        store: &StoreHandle,
        change: impl FnOnce(&mut T),
    ) -> Result<T, StoreError> {
        let _guard = store.write_lock.lock().await;
        let before = self.get(store).await?;
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            self.set(store, &after).await?;
        }
        Ok(after)
    }

    /// Like [`Self::update`], except that a preview stores nothing.
    pub async fn update_or_preview(
        &self,
        store: &StoreHandle,
        is_preview: bool,
        change: impl FnOnce(&mut T),
    ) -> Result<T, StoreError> {
        if !is_preview {
            return self.update(store, change).await;
        }
        let mut value = self.get(store).await?;
        change(&mut value);
        Ok(value)
    }

    fn corrupt_record(&self, cause: &serde_json::Error) -> StoreError {
        StoreError(format!(
            "the store's record {} is damaged: {cause}",
            self.key
        ))
    }
}
