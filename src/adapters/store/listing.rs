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
            let page = self.fetch_one(select, |row| row.string("page")).await?;
            let runs = decode_page(&page).map_err(|fault| self.fail(fault))?;
            runs.iter().try_for_each(&mut visit)?;
            if runs.len() < size {
                break;
            }
            (last, left) = (runs.last().map(|run| run.id.to_owned()), left - size);
        }
        Ok(())
    }
}

fn decode_page(page: &str) -> Result<Vec<ListedRun<'_>>, DbError> {
    let rows: Vec<(Record<ListedRun<'_>>, u64, u64, u64)> = serde_json::from_str(page)?;
    rows.into_iter()
        .map(|(summary, microdollars, tokens, unpriced_tokens)| {
            Ok(ListedRun {
                spend: Spend {
                    microdollars,
                    tokens,
                    unpriced_tokens,
                },
                ..summary.into_value()?
            })
        })
        .collect()
}
