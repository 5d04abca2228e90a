//! The `Store` port: runs with their claims and journals, lessons, and key-value state.

use std::collections::HashMap;

use async_trait::async_trait;
use chrono::{NaiveDate, Utc};
use worktrain_actors::Run;
use worktrain_actors::domain::{
    IssueKey, Job, Lesson, OutboxMessage, RunId, RunSummary, SessionSummary, Spend, Timestamp,
};
use worktrain_actors::ports::{Claim, Store, StoreError};

use super::columns::{bigint, encode, nanoseconds, spend, unsigned};
use super::error::DbError;
use super::grouped_write::GroupedWrite;
use super::ledger::day_account;
use super::row::Row;
use super::statement::{Statement, query, query_by_dialect};
use super::transaction::Transaction;
use super::{SqlStore, outbox, sessions};

#[async_trait]
impl Store for SqlStore {
    async fn create_run(&self, run: &Run, claim: Option<&Claim>) -> Result<bool, StoreError> {
        self.reporting(|| async {
            let mut writer = self.writer().await?;
            let mut tx = writer.begin().await?;
            if let Some(claim) = claim
                && !acquire_claim(&mut tx, claim, run.id()).await?
            {
                tx.rollback().await?;
                return Ok(false);
            }
            for statement in run_statements(run)? {
                tx.execute(statement).await?;
            }
            tx.commit("create_run").await?;
            Ok(true)
        })
        .await
    }

    async fn save_run(
        &self,
        run: &Run,
        journal: &[String],
        messages: &[OutboxMessage],
    ) -> Result<(), StoreError> {
        let saved = async {
            // These lock the run's row, so no other writer takes the journal's next number.
            let mut statements = Vec::from(run_statements(run)?);
            statements.extend(journal.iter().map(|line| journal_statement(run.id(), line)));
            let write = GroupedWrite::SaveRun {
                statements,
                messages: messages.to_vec(),
            };
            self.write_grouped(write).await
        };
        saved.await.map(drop).map_err(|fault| self.fail(fault))
    }

    async fn run(&self, id: &RunId) -> Result<Option<Run>, StoreError> {
        let select = query("SELECT record FROM run_records WHERE run = $1").bind(id.as_str());
        self.fetch_optional(select, |row| row.record("record"))
            .await
    }

    async fn summary(&self, id: &RunId) -> Result<Option<RunSummary>, StoreError> {
        self.run_with_id(id.as_str()).await
    }

    async fn open_runs(&self, trigger: Option<&str>) -> Result<Vec<RunSummary>, StoreError> {
        macro_rules! ordered_by {
            ($issue:literal) => {
                concat!(
                    "SELECT * FROM run_summaries
                     WHERE closed = 0 AND ($1 IS NULL OR trigger_id = $1) ORDER BY created_at, ",
                    $issue,
                    ", id"
                )
            };
        }
        let select =
            query_by_dialect(ordered_by!("issue"), ordered_by!("issue_order")).bind(trigger);
        self.fetch_all(select, decode_summary).await
    }

    async fn failed_runs(
        &self,
        trigger: &str,
        since: Timestamp,
    ) -> Result<Vec<RunSummary>, StoreError> {
        let select = query(
            "SELECT * FROM run_summaries
             WHERE outcome IN ('escalated', 'cancelled') AND ended_at >= $1 AND trigger_id = $2
             ORDER BY ended_at",
        )
        .bind(nanoseconds(since))
        .bind(trigger);
        self.fetch_all(select, decode_summary).await
    }

    async fn merged_runs(
        &self,
        repository: &str,
        since: Timestamp,
        limit: usize,
    ) -> Result<Vec<RunSummary>, StoreError> {
        let select = query(
            "SELECT * FROM run_summaries
             WHERE outcome = 'merged' AND ended_at >= $1 AND repository = $2
             ORDER BY ended_at DESC LIMIT $3",
        )
        .bind(nanoseconds(since))
        .bind(repository)
        .bind(bigint(limit));
        self.fetch_all(select, decode_summary).await
    }

    async fn claim_holder(
        &self,
        scope: &str,
        item: &str,
    ) -> Result<Option<RunSummary>, StoreError> {
        let select = query(
            "SELECT * FROM run_summaries
             WHERE id = (SELECT run FROM claims WHERE scope = $1 AND item = $2)",
        )
        .bind_key(scope)
        .bind_key(item);
        self.fetch_optional(select, decode_summary).await
    }

    async fn had_critical_finding(&self, repository: &str, pull: u64) -> Result<bool, StoreError> {
        let select = query(
            "SELECT id FROM runs
             WHERE pull_request = $1 AND repository = $2 AND ever_critical = 1 LIMIT 1",
        )
        .bind(bigint(pull))
        .bind(repository);
        Ok(self.fetch_optional(select, |_| Ok(())).await?.is_some())
    }

    async fn outbox_after(&self, number: u64) -> Result<Vec<(u64, OutboxMessage)>, StoreError> {
        outbox::after(self, number).await
    }

    async fn remove_from_outbox(&self, number: u64) -> Result<(), StoreError> {
        outbox::remove(self, number).await
    }

    async fn entry_count(&self, run: &RunId) -> Result<u64, StoreError> {
        let select = query(
            "SELECT CAST(SUM(
                 dropped + COALESCE((SELECT MAX(number) FROM entries WHERE session = id), 0)
             ) AS BIGINT) AS total
             FROM sessions WHERE run = $1",
        )
        .bind(run.as_str());
        let total = self.fetch_optional(select, |row| unsigned(row, "total"));
        Ok(total.await?.unwrap_or_default())
    }

    async fn run_sessions(&self, run: &RunId) -> Result<Vec<SessionSummary>, StoreError> {
        self.sessions_of(run).await
    }

    async fn finished_sessions(
        &self,
        repository: &str,
        issue: Option<&IssueKey>,
        limit: usize,
    ) -> Result<Vec<SessionSummary>, StoreError> {
        // The issue's sessions and the others are read separately, so that neither query sorts the
        // whole history.
        let mut summaries: Vec<SessionSummary> = Vec::new();
        for sql in [
            "SELECT session_summaries.* FROM session_summaries JOIN runs ON runs.id = run
             WHERE repository = $1 AND issue = $2 AND parent IS NULL AND finished_at IS NOT NULL
             ORDER BY finished_at DESC LIMIT $3",
            "SELECT session_summaries.* FROM session_summaries JOIN runs ON runs.id = run
             WHERE repository = $1 AND (issue = $2) IS NOT TRUE
               AND parent IS NULL AND finished_at IS NOT NULL
             ORDER BY finished_at DESC LIMIT $3",
        ] {
            let select = query(sql)
                .bind(repository)
                .bind(issue.map(IssueKey::as_str));
            let select = select.bind(bigint(limit - summaries.len()));
            summaries.extend(self.fetch_all(select, sessions::decode_summary).await?);
        }
        Ok(summaries)
    }

    async fn spent_on(&self, day: NaiveDate) -> Result<Spend, StoreError> {
        let select = query("SELECT * FROM ledger WHERE account = $1").bind(day_account(day));
        Ok(self
            .fetch_optional(select, spend)
            .await?
            .unwrap_or_default())
    }

    async fn spent_by_open_runs(&self) -> Result<HashMap<String, Spend>, StoreError> {
        let select = query(
            "SELECT id, microdollars, tokens, unpriced_tokens FROM run_summaries WHERE closed = 0",
        );
        let totals: Vec<(String, Spend)> = self
            .fetch_all(select, |row| Ok((row.string("id")?, spend(row)?)))
            .await?;
        Ok(totals.into_iter().collect())
    }

    async fn save_lesson(&self, lesson: &Lesson) -> Result<(), StoreError> {
        let upsert = query(
            "INSERT INTO lessons (id, repository, created_at, record) VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET repository = $2, created_at = $3, record = $4",
        )
        .bind(lesson.id.as_str())
        .bind(lesson.repository.as_str())
        .bind(nanoseconds(lesson.created_at))
        .bind(encode(lesson).map_err(|fault| self.fail(fault))?);
        self.write(upsert, "save_lesson").await.map(drop)
    }

    async fn lessons(&self, repository: Option<&str>) -> Result<Vec<Lesson>, StoreError> {
        let select = query(
            "SELECT record FROM lessons WHERE $1 IS NULL OR repository = $1
             ORDER BY created_at, id",
        )
        .bind(repository);
        self.fetch_all(select, |row| row.record("record")).await
    }

    async fn get_value(&self, key: &str) -> Result<Option<String>, StoreError> {
        let select = query("SELECT value FROM memos WHERE name = $1").bind_key(key);
        self.fetch_optional(select, |row| row.string("value")).await
    }

    async fn set_value(&self, key: &str, value: &str) -> Result<(), StoreError> {
        let upsert = query(
            "INSERT INTO memos (name, value) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET value = $2",
        )
        .bind_key(key)
        .bind(value);
        self.write(upsert, "set_memo").await.map(drop)
    }

    async fn expired_runs(&self, cutoff: Timestamp) -> Result<Vec<RunSummary>, StoreError> {
        let select = query(
            "SELECT * FROM run_summaries WHERE closed = 1 AND expired = 0 AND ended_at < $1
             ORDER BY ended_at",
        )
        .bind(nanoseconds(cutoff));
        self.fetch_all(select, decode_summary).await
    }

    /// Skips a run that is open, because it was retried after retention selected it.
    async fn drop_transcripts(&self, run: &RunId) -> Result<(), StoreError> {
        self.reporting(|| async {
            let mut writer = self.writer().await?;
            let mut tx = writer.begin().await?;
            let statement = query("UPDATE runs SET expired = 1 WHERE id = $1 AND closed = 1")
                .bind(run.as_str());
            if tx.execute(statement).await? {
                for sql in [
                    "UPDATE sessions
                     SET dropped = dropped + (SELECT COUNT(*) FROM entries WHERE session = id)
                     WHERE run = $1",
                    "DELETE FROM entries WHERE session IN (SELECT id FROM sessions WHERE run = $1)",
                    // The range holds the names with this prefix, because `0` follows `/`.
                    "DELETE FROM memos WHERE name >= 'approval-cursor/' || $1 || '/'
                       AND name < 'approval-cursor/' || $1 || '0'",
                    "DELETE FROM memos WHERE name = 'failure-log/' || $1",
                ] {
                    let statement = query(sql).bind(run.as_str());
                    tx.execute(statement).await?;
                }
            }
            tx.commit("drop_transcripts").await
        })
        .await
    }
}

async fn acquire_claim(
    tx: &mut Transaction<'_>,
    claim: &Claim,
    run: &RunId,
) -> Result<bool, DbError> {
    let statement = query(
        "INSERT INTO claims (scope, item, run) VALUES ($1, $2, $3)
         ON CONFLICT (scope, item) DO UPDATE SET run = $3 WHERE claims.run = $4",
    )
    .bind_key(claim.scope.as_str())
    .bind_key(claim.item.as_str())
    .bind(run.as_str())
    .bind(claim.replaces.as_ref().map(RunId::as_str));
    tx.execute(statement).await
}

fn journal_statement(run: &RunId, line: &str) -> Statement {
    query(
        "INSERT INTO journal (run, number, written_at, line)
         VALUES ($1, COALESCE((SELECT MAX(number) FROM journal WHERE run = $1), 0) + 1, $2, $3)",
    )
    .bind(run.as_str())
    .bind(nanoseconds(Utc::now()))
    .bind(line)
}

fn run_statements(run: &Run) -> Result<[Statement; 2], DbError> {
    let summary = run.summary();
    let (summary_record, run_record) = (encode(&summary)?, encode(run)?);
    let pull_request = match summary.job {
        Job::Review { pull } => Some(pull),
        _ => summary.pull_request,
    };
    // A reopened run gets new transcripts, so its `expired` flag is reset.
    let upsert_summary = query(
        "INSERT INTO runs (id, trigger_id, repository, issue, pull_request, closed, ever_critical,
                           created_at, ended_at, summary, subject, outcome, for_inbox)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
         ON CONFLICT (id) DO UPDATE SET
             issue = $4, pull_request = $5, closed = $6, ever_critical = $7, ended_at = $9,
             summary = $10, subject = $11, outcome = $12, for_inbox = $13,
             expired = CASE WHEN $6 = 0 THEN 0 ELSE runs.expired END",
    )
    .bind(summary.id.as_str())
    .bind(summary.trigger.as_str())
    .bind(summary.repository.as_str())
    // SQLite's column affinity stores a numeric key as an integer, so such keys sort as numbers.
    .bind(summary.issue.as_ref().map(IssueKey::as_str))
    .bind(pull_request.map(bigint))
    .bind(i64::from(summary.closed))
    .bind(i64::from(summary.ever_critical))
    .bind(nanoseconds(summary.created_at))
    .bind(summary.ended_at.map(nanoseconds))
    .bind(summary_record)
    .bind_key(summary.subject())
    .bind(summary.outcome.as_ref().map(|it| it.kind().name()))
    .bind(i64::from(summary.for_inbox));
    let upsert_record = query(
        "INSERT INTO run_records (run, record) VALUES ($1, $2)
         ON CONFLICT (run) DO UPDATE SET record = $2",
    )
    .bind(summary.id.as_str())
    .bind(run_record);
    Ok([upsert_summary, upsert_record])
}

pub(super) fn decode_summary(row: &Row) -> Result<RunSummary, DbError> {
    let summary: RunSummary = row.record("summary")?;
    Ok(RunSummary {
        spend: spend(row)?,
        ..summary
    })
}
