//! Streams the list of all runs, without decoding the fields that a listing only passes on.

use serde::Deserialize;
use serde_json::value::RawValue;
use worktrain_actors::domain::{PipelineOutcome, Spend, WaitKind};
use worktrain_actors::ports::StoreError;

use super::SqlStore;
use super::columns::Record;
use super::error::DbError;
use super::run_queries::page_as_json;

const PAGE_SIZE: usize = 250;

type PageRow<'a> = (Record<ListedRun<'a>>, u64, u64, u64);

/// Some fields of a stored `RunSummary`. Each raw one is a JSON scalar.
#[derive(Deserialize)]
pub struct ListedRun<'a> {
    pub id: &'a str,
    #[serde(borrow)]
    pub trigger: &'a RawValue,
    #[serde(borrow)]
    pub issue: Option<&'a RawValue>,
    #[serde(borrow)]
    pub title: &'a RawValue,
    #[serde(borrow)]
    pub state: &'a RawValue,
    #[serde(borrow)]
    pub phase: &'a RawValue,
    pub wait_kind: Option<WaitKind>,
    #[serde(borrow)]
    pub detail: Option<&'a RawValue>,
    pub outcome: Option<PipelineOutcome>,
    #[serde(borrow)]
    pub branch: Option<&'a RawValue>,
    pub pull_request: Option<u64>,
    #[serde(borrow)]
    pub commits: Vec<&'a RawValue>,
    #[serde(borrow)]
    pub created_at: &'a RawValue,
    #[serde(borrow)]
    pub ended_at: Option<&'a RawValue>,
    #[serde(skip)]
    pub spend: Spend,
}

impl SqlStore {
    /// Passes the runs of [`Self::newest_runs`] to `visit`, in constant memory, until it fails.
    pub async fn for_each_run<E: From<StoreError>>(
        &self,
        limit: usize,
        mut visit: impl FnMut(&ListedRun<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut last, mut left) = (None::<String>, limit);
        while left > 0 {
            let size = left.min(PAGE_SIZE);
            let select = page_as_json(last.as_deref(), size);
            let page = self.fetch_one(select, |row| row.optional_string("page"));
            let page = page.await?.unwrap_or_default();
            let mut ids = Vec::with_capacity(size);
            for row in serde_json::Deserializer::from_str(&page).into_iter() {
                let run = decode_run(row).map_err(|fault| self.fail(fault))?;
                visit(&run)?;
                ids.push(run.id);
            }
            if ids.len() < size {
                break;
            }
            (last, left) = (ids.pop().map(str::to_owned), left - size);
        }
        Ok(())
    }
}

fn decode_run(row: serde_json::Result<PageRow<'_>>) -> Result<ListedRun<'_>, DbError> {
    let (summary, microdollars, tokens, unpriced_tokens) = row?;
    let mut run = summary.into_value()?;
    run.spend = Spend {
        microdollars,
        tokens,
        unpriced_tokens,
    };
    Ok(run)
}
