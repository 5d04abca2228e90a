//! What a stretch of time brought, and what it cost.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{Local, NaiveDate, TimeDelta, Weekday};
use serde::Serialize;
use worktrain_actors::domain::{PipelineOutcome, RunSummary, Spend, Timestamp};

use super::inbox::{Need, horizon, inbox_among};
use super::run::as_views;
use crate::store::SqlStore;

/// One night shows no trend, so the trend goes back at least this far.
const SHORTEST_TREND: TimeDelta = TimeDelta::days(7);
const LONGEST_DAILY_TREND: TimeDelta = TimeDelta::days(14);

/// A run counts, with all that it cost, at the time of its end. An open one counts as of `until`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub since: Timestamp,
    pub until: Timestamp,
    #[serde(serialize_with = "as_views")]
    pub merged: Vec<RunSummary>,
    #[serde(serialize_with = "as_views")]
    pub failed: Vec<RunSummary>,
    /// The inbox as it is now, whatever the dates.
    pub needs_you: Vec<Need>,
    pub total: Tally,
    pub trend_by: Interval,
    /// Oldest first. A day or week with no run is left out.
    pub trend: Vec<Period>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub runs: usize,
    pub merged: usize,
    pub escalated: usize,
    pub completed: usize,
    pub cancelled: usize,
    pub open: usize,
    pub tokens: u64,
    /// `None` when any of the tokens has no known price.
    pub cost_usd: Option<f64>,
    /// The share that merged, of the runs that merged, escalated or were cancelled.
    pub merge_rate: Option<f64>,
    /// The cost of all the runs, failed ones too, over those that merged.
    pub cost_per_merge_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Interval {
    Day,
    Week,
}

#[derive(Debug, Serialize)]
pub struct Period {
    /// A local date. A week starts on Monday.
    pub start: NaiveDate,
    #[serde(flatten)]
    pub tally: Tally,
}

pub async fn report(store: &SqlStore, since: Timestamp, until: Timestamp) -> Result<Report> {
    let earliest = trend_start(since, until).min(horizon());
    let runs = store.runs_back_to(earliest).await?;
    let needs_you = inbox_among(store, &runs).await?;
    Ok(Report::new(&runs, needs_you, since, until))
}

impl Report {
    pub fn new(
        runs: &[RunSummary],
        needs_you: Vec<Need>,
        since: Timestamp,
        until: Timestamp,
    ) -> Self {
        let counted = between(runs, since, until);
        let those = |wanted: fn(&RunSummary) -> bool| -> Vec<RunSummary> {
            counted
                .iter()
                .copied()
                .filter(|run| wanted(run))
                .cloned()
                .collect()
        };
        let trend_by = if until - since > LONGEST_DAILY_TREND {
            Interval::Week
        } else {
            Interval::Day
        };
        let recent = between(runs, trend_start(since, until), until);
        Self {
            since,
            until,
            merged: those(has_merged),
            failed: those(has_escalated),
            needs_you,
            total: Tally::of(&counted),
            trend_by,
            trend: trend(&recent, trend_by, until),
        }
    }
}

fn trend_start(since: Timestamp, until: Timestamp) -> Timestamp {
    since.min(until - SHORTEST_TREND)
}

fn between(runs: &[RunSummary], since: Timestamp, until: Timestamp) -> Vec<&RunSummary> {
    let counts = |run: &&RunSummary| match run.ended_at {
        Some(end) => (since..=until).contains(&end),
        None => run.created_at <= until,
    };
    runs.iter().filter(counts).collect()
}

fn trend(runs: &[&RunSummary], interval: Interval, until: Timestamp) -> Vec<Period> {
    let mut periods = BTreeMap::<NaiveDate, Vec<&RunSummary>>::new();
    for &run in runs {
        let day = run
            .ended_at
            .unwrap_or(until)
            .with_timezone(&Local)
            .date_naive();
        let start = match interval {
            Interval::Day => day,
            Interval::Week => day.week(Weekday::Mon).first_day(),
        };
        periods.entry(start).or_default().push(run);
    }
    periods
        .into_iter()
        .map(|(start, runs)| Period {
            start,
            tally: Tally::of(&runs),
        })
        .collect()
}

impl Tally {
    fn of(runs: &[&RunSummary]) -> Self {
        let count = |wanted: fn(&RunSummary) -> bool| runs.iter().filter(|run| wanted(run)).count();
        let (merged, escalated) = (count(has_merged), count(has_escalated));
        let cancelled = count(|run| matches!(run.outcome, Some(PipelineOutcome::Cancelled { .. })));
        let spend = runs
            .iter()
            .fold(Spend::default(), |sum, run| sum + run.spend);
        let share = |amount: f64, among: usize| (among > 0).then(|| amount / among as f64);
        Self {
            runs: runs.len(),
            merged,
            escalated,
            completed: count(|run| matches!(run.outcome, Some(PipelineOutcome::Completed { .. }))),
            cancelled,
            open: count(|run| run.outcome.is_none()),
            tokens: spend.tokens,
            cost_usd: spend.dollars(),
            merge_rate: share(merged as f64, merged + escalated + cancelled),
            cost_per_merge_usd: spend.dollars().and_then(|dollars| share(dollars, merged)),
        }
    }
}

fn has_merged(run: &RunSummary) -> bool {
    run.outcome == Some(PipelineOutcome::Merged)
}

fn has_escalated(run: &RunSummary) -> bool {
    matches!(run.outcome, Some(PipelineOutcome::Escalated { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::samples::{escalated, merged, noon, open};

    fn costing(microdollars: u64, unpriced_tokens: u64, run: RunSummary) -> RunSummary {
        let spend = Spend {
            microdollars,
            tokens: 10,
            unpriced_tokens,
        };
        RunSummary { spend, ..run }
    }

    #[test]
    fn a_merge_bears_the_cost_of_failures_and_an_open_run_has_no_part_in_the_rate() {
        let runs = [
            costing(1_000_000, 0, merged(1, 10)),
            costing(2_000_000, 0, escalated(2, 10)),
            open(3, 10),
        ];
        let total = Report::new(&runs, Vec::new(), noon(9), noon(11)).total;
        assert_eq!(total.merge_rate, Some(0.5));
        assert_eq!(total.cost_per_merge_usd, Some(3.0));
    }

    #[test]
    fn one_unknown_price_makes_the_total_unknown() {
        let runs = [
            costing(1_000_000, 0, merged(1, 10)),
            costing(0, 10, merged(2, 10)),
        ];
        let total = Report::new(&runs, Vec::new(), noon(9), noon(11)).total;
        assert_eq!((total.cost_usd, total.cost_per_merge_usd), (None, None));
    }

    #[test]
    fn the_totals_keep_to_the_dates_while_the_trend_goes_back_a_week() {
        let runs = [merged(4, 12), merged(3, 10), merged(2, 6), merged(1, 1)];
        let report = Report::new(&runs, Vec::new(), noon(9), noon(11));
        assert_eq!((report.total.runs, report.trend.len()), (1, 2));
    }

    #[test]
    fn a_month_is_told_by_the_week() {
        let runs = [merged(3, 18), merged(2, 12), merged(1, 10)];
        let trend = Report::new(&runs, Vec::new(), noon(1), noon(30)).trend;
        let merges: Vec<_> = trend.iter().map(|week| week.tally.merged).collect();
        assert_eq!(merges, [2, 1]);
    }
}
