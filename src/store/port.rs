//! The `Store` port: each method runs its query, and reports a fault as the store's failure.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use chrono::NaiveDate;
use worktrain_actors::Run;
use worktrain_actors::domain::{
    Ceilings, Entry, Exceeded, Lesson, RunId, RunSummary, SessionId, SessionInput, SessionSummary,
    Spend, Timestamp,
};
use worktrain_actors::ports::{Charge, Claim, Store, StoreError, StoredSession};
use worktrain_workflows::Workflow;

use super::{SqlStore, ledger, memory, runs, sessions, transcripts};

#[async_trait]
impl Store for SqlStore {
    async fn create_run(&self, run: &Run, claim: Option<&Claim>) -> Result<bool, StoreError> {
        let result = runs::create(&self.database, run, claim).await;
        self.database.report(result)
    }

    async fn save_run(&self, run: &Run, story: &[String]) -> Result<(), StoreError> {
        let result = runs::save(&self.database, run, story).await;
        self.database.report(result)
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>, StoreError> {
        let result = runs::load(&self.database, id).await;
        self.database.report(result)
    }

    async fn summary(&self, id: &RunId) -> Result<Option<RunSummary>, StoreError> {
        let result = runs::summary(&self.database, id.as_str()).await;
        self.database.report(result)
    }

    async fn open_runs(&self, trigger: Option<&str>) -> Result<Vec<RunSummary>, StoreError> {
        let result = runs::open(&self.database, trigger).await;
        self.database.report(result)
    }

    async fn claimant(&self, scope: &str, item: &str) -> Result<Option<RunSummary>, StoreError> {
        let result = runs::claimant(&self.database, scope, item).await;
        self.database.report(result)
    }

    async fn met_critical(&self, repository: &str, pull: u64) -> Result<bool, StoreError> {
        let result = runs::met_critical(&self.database, repository, pull).await;
        self.database.report(result)
    }

    async fn create_session(
        &self,
        input: &SessionInput,
        workflow: &Workflow,
    ) -> Result<(), StoreError> {
        let result =
            sessions::create(&self.database, input, workflow.hash(), workflow.pinned()).await;
        self.database.report(result)
    }

    async fn session(&self, id: &SessionId) -> Result<Option<StoredSession>, StoreError> {
        let result = sessions::load(&self.database, id).await;
        self.database.report(result)
    }

    async fn append(&self, session: &SessionId, entry: &Entry) -> Result<(), StoreError> {
        let result = transcripts::append(&self.database, session, entry).await;
        self.database.report(result)
    }

    async fn entries_recorded(&self, run: &RunId) -> Result<u64, StoreError> {
        let result = transcripts::count(&self.database, run).await;
        self.database.report(result)
    }

    async fn record_time(&self, session: &SessionId, used: Duration) -> Result<(), StoreError> {
        let result = sessions::record_time(&self.database, session, used).await;
        self.database.report(result)
    }

    async fn finished_sessions(
        &self,
        repository: &str,
        issue: Option<u64>,
        limit: usize,
    ) -> Result<Vec<SessionSummary>, StoreError> {
        let result = sessions::finished(&self.database, repository, issue, limit).await;
        self.database.report(result)
    }

    async fn reserve(
        &self,
        charge: &Charge,
        ceilings: &Ceilings,
    ) -> Result<Result<(), Exceeded>, StoreError> {
        let result = ledger::reserve(&self.database, charge, ceilings).await;
        self.database.report(result)
    }

    async fn settle(
        &self,
        charge: &Charge,
        actual: Spend,
        entry: &Entry,
    ) -> Result<(), StoreError> {
        let result = ledger::settle(&self.database, charge, actual, entry).await;
        self.database.report(result)
    }

    async fn spent_on(&self, day: NaiveDate) -> Result<Spend, StoreError> {
        let result = ledger::spent_on(&self.database, day).await;
        self.database.report(result)
    }

    async fn spent_by_open_runs(&self) -> Result<HashMap<String, Spend>, StoreError> {
        let result = ledger::spent_by_open_runs(&self.database).await;
        self.database.report(result)
    }

    async fn save_lesson(&self, lesson: &Lesson) -> Result<(), StoreError> {
        let result = memory::save_lesson(&self.database, lesson).await;
        self.database.report(result)
    }

    async fn lessons(&self, repository: Option<&str>) -> Result<Vec<Lesson>, StoreError> {
        let result = memory::lessons(&self.database, repository).await;
        self.database.report(result)
    }

    async fn memo(&self, key: &str) -> Result<Option<String>, StoreError> {
        let result = memory::memo(&self.database, key).await;
        self.database.report(result)
    }

    async fn set_memo(&self, key: &str, value: &str) -> Result<(), StoreError> {
        let result = memory::set_memo(&self.database, key, value).await;
        self.database.report(result)
    }

    async fn expired_runs(&self, cutoff: Timestamp) -> Result<Vec<RunSummary>, StoreError> {
        let result = runs::expired(&self.database, cutoff).await;
        self.database.report(result)
    }

    async fn drop_transcripts(&self, run: &RunId) -> Result<(), StoreError> {
        let result = transcripts::expire(&self.database, run).await;
        self.database.report(result)
    }
}
