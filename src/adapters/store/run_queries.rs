//! Read-only queries on runs for the command line and the console: lists, lookups and totals.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use worktrain_actors::domain::{IssueKey, OutcomeKind, RunId, RunSummary, Spend, Timestamp};
use worktrain_actors::ports::StoreError;

use super::SqlStore;
use super::aggregate::RunAggregate;
use super::columns::{bigint, nanoseconds, spend, summed_spend, unsigned};
use super::runs::decode_summary;
use super::statement::{Statement, query, query_by_dialect};

/// The aggregation bucket, in nanoseconds. Every time zone's offset is a multiple of it.
const QUARTER_HOUR: i64 = 15 * 60 * 1_000_000_000;

/// The text of a query for summaries, newest first. `$issue` is the column that orders issues:
/// `issue` in SQLite, and `issue_order` in PostgreSQL.
#[rustfmt::skip]
macro_rules! newest_sql {
    ($issue:literal, $condition:literal $(, $rest:literal)?) => {
        concat!(
            "SELECT summary, microdollars, tokens, unpriced_tokens FROM run_summaries WHERE ",
            $condition, " ORDER BY created_at DESC, ", $issue, " DESC, id DESC ", $($rest)?
        )
    };
}

/// A query for summaries, newest first.
macro_rules! newest_where {
    ($condition:literal $(, $rest:literal)?) => {
        query_by_dialect(
            newest_sql!("issue", $condition $(, $rest)?),
            newest_sql!("issue_order", $condition $(, $rest)?),
        )
    };
}

/// A query for a page of `$2` summaries, newest first, which follows the run `$1`. The macro
/// `$wrap` completes its text.
#[rustfmt::skip]
macro_rules! page_after {
    ($wrap:ident) => {
        query_by_dialect(
            $wrap!(newest_sql!(
                "issue",
                "created_at <= (SELECT created_at FROM runs WHERE id = $1)
                 AND (created_at, COALESCE(issue, -1), id)
                   < (SELECT created_at, COALESCE(issue, -1), id FROM runs WHERE id = $1)",
                "LIMIT $2"
            )),
            $wrap!(newest_sql!(
                "issue_order",
                "(created_at, issue_order, id)
                   < (SELECT created_at, issue_order, id FROM runs WHERE id = $1)",
                "LIMIT $2"
            )),
        )
    };
}

/// Turns a query for summaries into one for a single row, which is far cheaper to fetch. Both
/// databases aggregate a subquery that has a `LIMIT` in its order, and a test holds them to that.
#[rustfmt::skip]
macro_rules! as_json {
    ($summaries:expr) => {
        concat!(
            "SELECT string_agg(concat(
                 '[', summary, ',', COALESCE(microdollars, 0), ',', COALESCE(tokens, 0), ',',
                 COALESCE(unpriced_tokens, 0), ']'
             ), '') AS page FROM (", $summaries, ") AS summaries"
        )
    };
}

/// A page of the newest runs after the run `id`, in the column `page`, which is NULL if there are
/// none. Each run is a JSON array of its summary's record and the three amounts that it has spent.
pub(super) fn page_as_json(id: Option<&str>, limit: usize) -> Statement {
    let select = match id {
        Some(id) => page_after!(as_json).bind(id),
        None => query_by_dialect(
            as_json!(newest_sql!("issue", "TRUE", "LIMIT $1")),
            as_json!(newest_sql!("issue_order", "TRUE", "LIMIT $1")),
        ),
    };
    select.bind(bigint(limit))
}

impl SqlStore {
    pub async fn newest_runs(&self, limit: usize) -> Result<Vec<RunSummary>, StoreError> {
        self.list(newest_where!("TRUE", "LIMIT $1").bind(bigint(limit)))
            .await
    }

    /// Returns the page of [`Self::newest_runs`] that follows the run `id`.
    pub async fn runs_after(&self, id: &str, limit: usize) -> Result<Vec<RunSummary>, StoreError> {
        self.list(page_after!(concat).bind(id).bind(bigint(limit)))
            .await
    }

    pub async fn last_run_of(&self, trigger: &str) -> Result<Option<RunSummary>, StoreError> {
        let select = newest_where!("trigger_id = $1", "LIMIT 1").bind(trigger);
        Ok(self.list(select).await?.pop())
    }

    /// Returns the open runs and those that ended at `time` or later, newest first.
    pub async fn runs_since(&self, time: Timestamp) -> Result<Vec<RunSummary>, StoreError> {
        let select = newest_where!("closed = 0 OR ended_at >= $1");
        self.list(select.bind(nanoseconds(time))).await
    }

    /// Returns the last `limit` runs to end with `outcome`, newest first.
    pub async fn runs_ended(
        &self,
        outcome: OutcomeKind,
        within: &RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Vec<RunSummary>, StoreError> {
        let select = newest_where!(
            "id IN (SELECT id FROM runs WHERE outcome = $1 AND ended_at BETWEEN $2 AND $3
                    ORDER BY ended_at DESC LIMIT $4)"
        );
        let (start, end) = (nanoseconds(*within.start()), nanoseconds(*within.end()));
        self.list(
            select
                .bind(outcome.name())
                .bind(start)
                .bind(end)
                .bind(bigint(limit)),
        )
        .await
    }

    /// Returns, newest first: the open runs, the inbox results since `time`, and the newest run on
    /// the subject of each escalation since `time`.
    pub async fn open_and_inbox_runs(
        &self,
        time: Timestamp,
    ) -> Result<Vec<RunSummary>, StoreError> {
        let select = newest_where!(
            "id IN (
                 SELECT id FROM runs WHERE closed = 0
                 UNION ALL
                 SELECT id FROM runs 
                 WHERE outcome IN ('completed', 'merged') AND ended_at >= $1 AND for_inbox = 1
                 UNION ALL
                 SELECT (SELECT id FROM runs WHERE subject = failed.subject
                         ORDER BY created_at DESC LIMIT 1)
                 FROM runs failed WHERE outcome = 'escalated' AND ended_at >= $1
             )"
        );
        self.list(select.bind(nanoseconds(time))).await
    }

    /// Aggregates the runs that ended in this period.
    pub async fn aggregates(
        &self,
        within: &RangeInclusive<Timestamp>,
    ) -> Result<Vec<RunAggregate>, StoreError> {
        // Every reverted run is marked for the inbox, so the index finds the few to decode.
        let marked = newest_where!(
            "id IN (SELECT id FROM runs
                    WHERE outcome = 'merged' AND ended_at BETWEEN $1 AND $2 AND for_inbox = 1)"
        );
        let (start, end) = (nanoseconds(*within.start()), nanoseconds(*within.end()));
        let marked = self.list(marked.bind(start).bind(end)).await?;
        let only_reverts = marked.iter().map(|run| RunAggregate {
            runs: 0,
            spend: Spend::default(),
            ..run.into()
        });
        let mut aggregates: Vec<_> = only_reverts.filter(|it| it.reverts > 0).collect();
        for outcome in OutcomeKind::ALL {
            let select = query(concat!(
                "SELECT MIN(ended_at) AS ended_at, COUNT(*) AS runs, ",
                summed_spend!(),
                " FROM run_summaries WHERE outcome = $1 AND ended_at BETWEEN $2 AND $3
                 GROUP BY ended_at / $4",
            ))
            .bind(outcome.name())
            .bind(start)
            .bind(end)
            .bind(QUARTER_HOUR);
            let groups = self.fetch_all(select, |row| {
                Ok((row.time("ended_at")?, unsigned(row, "runs")?, spend(row)?))
            });
            for (ended_at, runs, spend) in groups.await? {
                aggregates.push(RunAggregate {
                    ending: Some((outcome, ended_at)),
                    runs: runs as usize,
                    reverts: 0,
                    spend,
                });
            }
        }
        Ok(aggregates)
    }

    pub async fn count_runs(&self) -> Result<usize, StoreError> {
        let select = query("SELECT COUNT(*) AS runs FROM runs");
        let count = self.fetch_one(select, |row| unsigned(row, "runs")).await?;
        Ok(count as usize)
    }

    /// Returns the sorted ids of the triggers that have had a run.
    pub async fn triggers(&self) -> Result<Vec<String>, StoreError> {
        let select = query("SELECT DISTINCT trigger_id FROM runs ORDER BY trigger_id");
        self.fetch_all(select, |row| row.string("trigger_id")).await
    }

    /// Resolves a name to runs. It tries a run id, then an issue or pull request (`12`, `#12`
    /// or `proj-12`), then an id prefix. `!12` is only ever a pull request.
    pub async fn runs_named(&self, name: &str) -> Result<Vec<RunSummary>, StoreError> {
        if let Some(run) = self.run_with_id(name).await? {
            return Ok(vec![run]);
        }
        if let Some(number) = name.strip_prefix('!').and_then(|it| it.parse().ok()) {
            return self.runs_with_pull(number).await;
        }
        let key = name.strip_prefix('#').unwrap_or(name);
        let key = key
            .parse::<u64>()
            .map_or_else(|_| IssueKey::new(key.to_uppercase()), IssueKey::from);
        let runs = self.runs_with_key(&key).await?;
        if !runs.is_empty() {
            return Ok(runs);
        }
        let select = query(
            "SELECT * FROM run_summaries WHERE $1 <> '' AND substr(id, 1, length($1)) = $1
             ORDER BY created_at DESC",
        )
        .bind(name);
        self.fetch_all(select, decode_summary).await
    }

    /// Returns each repository's newest run for this issue or, failing that, for this pull request.
    async fn runs_with_key(&self, key: &IssueKey) -> Result<Vec<RunSummary>, StoreError> {
        let select = query(
            "SELECT * FROM run_summaries WHERE issue = $1 OR pull_request = $2
             ORDER BY created_at DESC",
        )
        .bind(key.as_str())
        .bind(key.number().map(bigint));
        let mut runs = self.list(select).await?;
        // SQLite also reads a key such as `1e2` as a number, which would match issue 100.
        let has_key = |run: &RunSummary| run.issue.as_ref() == Some(key);
        if key.number().is_none() || runs.iter().any(has_key) {
            runs.retain(has_key);
        }
        let mut repositories = HashSet::new();
        runs.retain(|run| repositories.insert(run.repository.clone()));
        Ok(runs)
    }

    /// Returns each repository's newest run for this pull request.
    async fn runs_with_pull(&self, number: u64) -> Result<Vec<RunSummary>, StoreError> {
        let select =
            query("SELECT * FROM run_summaries WHERE pull_request = $1 ORDER BY created_at DESC")
                .bind(bigint(number));
        let mut runs = self.list(select).await?;
        let mut repositories = HashSet::new();
        runs.retain(|run| repositories.insert(run.repository.clone()));
        Ok(runs)
    }

    pub(super) async fn run_with_id(&self, id: &str) -> Result<Option<RunSummary>, StoreError> {
        let select = query("SELECT * FROM run_summaries WHERE id = $1").bind(id);
        self.fetch_optional(select, decode_summary).await
    }

    pub async fn journal(&self, run: &RunId) -> Result<Vec<(Timestamp, String)>, StoreError> {
        let select = query("SELECT written_at, line FROM journal WHERE run = $1 ORDER BY number")
            .bind(run.as_str());
        self.fetch_all(select, |row| {
            let time = row.time("written_at")?;
            Ok((time, row.string("line")?))
        })
        .await
    }

    async fn list(&self, select: Statement) -> Result<Vec<RunSummary>, StoreError> {
        self.fetch_all(select, decode_summary).await
    }
}
