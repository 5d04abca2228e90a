use std::process::ExitCode;

use anyhow::Result;
use worktrain_actors::domain::RunSummary;

use super::Invocation;
use super::output::{cell, table};
use super::view;
use crate::history::RunView;

#[derive(clap::Args)]
pub struct Args {
    /// Show only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub async fn run(args: Args, invocation: &Invocation) -> Result<ExitCode> {
    let runs = match invocation.history().await? {
        Some(store) => store.newest_runs(args.limit.unwrap_or(usize::MAX)).await?,
        None => Vec::new(),
    };
    invocation.report(&runs.iter().map(RunView::from).collect::<Vec<_>>(), || {
        listing(&runs)
    })
}

fn listing(runs: &[RunSummary]) -> String {
    if runs.is_empty() {
        return "No runs yet.".to_owned();
    }
    let heading = ["RUN", "STARTED", "ISSUE", "STATE", "PULL", "COST", "TITLE"];
    let row = |run: &RunSummary| {
        vec![
            run.id.to_string(),
            view::local_time(run.created_at),
            view::number(run.issue),
            view::standing(run),
            view::number(run.pull_request),
            view::cost(run.spend),
            cell(&run.title, 60),
        ]
    };
    table(&heading, runs.iter().map(row))
}
