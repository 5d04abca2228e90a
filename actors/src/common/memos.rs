//! The facts that belong to no run, each with its key and its type.

use std::collections::HashMap;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::domain::run::Run;
use crate::domain::{CommitId, Settlement, Timestamp};
use crate::policy::backlog;
use crate::policy::items::Baseline;
use crate::policy::pause::Standstill;
use crate::ports::{Store, StoreError};
use crate::runtime::World;

pub struct Memo<T> {
    key: String,
    value: PhantomData<fn() -> T>,
}

fn memo<T>(key: String) -> Memo<T> {
    Memo {
        key,
        value: PhantomData,
    }
}

pub fn standstill(trigger: &str) -> Memo<Standstill> {
    memo(format!("standstill/{trigger}"))
}

/// The time up to which a schedule's firings have been dealt with.
pub fn handled_until(trigger: &str) -> Memo<Option<Timestamp>> {
    memo(format!("handled-until/{trigger}"))
}

/// True from the firing of a queue's `cron` until the poll that claims work for it.
pub fn may_claim(trigger: &str) -> Memo<bool> {
    memo(format!("may-claim/{trigger}"))
}

pub fn baseline(trigger: &str) -> Memo<Option<Baseline>> {
    memo(format!("baseline/{trigger}"))
}

/// The version of each running issue whose comments have been passed on.
pub fn followed(trigger: &str) -> Memo<HashMap<u64, u64>> {
    memo(format!("followed/{trigger}"))
}

/// Where a review's own fixes left a pull request. That head is not new.
pub fn reviewed_head(repository: &str, pull: u64) -> Memo<Option<CommitId>> {
    memo(format!("reviewed-head/{repository}/{pull}"))
}

pub fn grooming(trigger: &str) -> Memo<backlog::Memory> {
    memo(format!("grooming/{trigger}"))
}

pub fn tally(run: &Run, ticket: u32) -> Memo<backlog::Tally> {
    memo(format!("tally/{}/{ticket}", run.id))
}

/// The labels that grooming has put on an issue.
pub fn own_labels(scope: &str, issue: u64) -> Memo<Vec<String>> {
    memo(format!("own-labels/{scope}/{issue}"))
}

pub fn pitch(scope: &str, issue: u64) -> Memo<Option<String>> {
    memo(format!("pitch/{scope}/{issue}"))
}

/// Set before the first write that reports a run's outcome.
pub fn settling(run: &Run) -> Memo<Option<Settlement>> {
    memo(format!("settling/{}/{}", run.id, run.retries))
}

pub fn called_back(run: &Run) -> Memo<bool> {
    memo(format!("called-back/{}/{}", run.id, run.retries))
}

impl<T: Serialize + DeserializeOwned + Default + Clone + PartialEq> Memo<T> {
    pub async fn get(&self, world: &World) -> Result<T, StoreError> {
        self.read(&*world.store).await
    }

    pub async fn read(&self, store: &dyn Store) -> Result<T, StoreError> {
        match store.memo(&self.key).await? {
            Some(text) => serde_json::from_str(&text).map_err(|cause| self.unreadable(&cause)),
            None => Ok(T::default()),
        }
    }

    pub async fn set(&self, world: &World, value: &T) -> Result<(), StoreError> {
        let text = serde_json::to_string(value).map_err(|cause| self.unreadable(&cause))?;
        world.store.set_memo(&self.key, &text).await
    }

    /// Returns the new value, and writes only if it differs.
    pub async fn update(
        &self,
        world: &World,
        change: impl FnOnce(&mut T),
    ) -> Result<T, StoreError> {
        let _turn = world.turnstile.lock().await;
        let before = self.get(world).await?;
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            self.set(world, &after).await?;
        }
        Ok(after)
    }

    fn unreadable(&self, cause: &serde_json::Error) -> StoreError {
        StoreError(format!(
            "the store's record {} is damaged: {cause}",
            self.key
        ))
    }
}
