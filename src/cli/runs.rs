//! The `runs` command: lists the runs.

use std::io::{self, Write};
use std::mem;
use std::process::ExitCode;

use anyhow::Result;
use worktrain_actors::domain::RunSummary;

use super::output::{self, DataWriter, Style, cell, styled, table};
use super::view;
use crate::adapters::store::SqlStore;
use crate::servers::app::AppContext;
use crate::views::history::ListedRunView;

const RUNS_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Show only the newest N. The default is 50, and all of them with --json
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub async fn run(args: Args, app: &AppContext) -> Result<ExitCode> {
    let store = app.history().await?;
    if app.json {
        print_json(store.as_ref(), args.limit.unwrap_or(usize::MAX)).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let (runs, count) = match store {
        Some(store) => (
            store.newest_runs(args.limit.unwrap_or(RUNS_SHOWN)).await?,
            store.count_runs().await?,
        ),
        None => (Vec::new(), 0),
    };
    output::line(match count.saturating_sub(runs.len()) {
        older if older > 0 && args.limit.is_none() => {
            let hint = format!("and {older} older: worktrain runs --limit {count}");
            format!("{}\n{}", listing(&runs), styled(Style::Dim, hint))
        }
        _ => listing(&runs),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Prints each run on one line as it is read. Errors become I/O errors, so that a closed pipe is
/// recognised.
async fn print_json(store: Option<&SqlStore>, limit: usize) -> Result<()> {
    let mut writer = DataWriter::buffered()?;
    let mut is_first = true;
    writer.write_all(b"[")?;
    if let Some(store) = store {
        let printed = store.for_each_run(limit, |run| -> Result<()> {
            writer.write_all(if mem::take(&mut is_first) {
                b"\n"
            } else {
                b",\n"
            })?;
            let printed = serde_json::to_writer(&mut writer, &ListedRunView::from(run));
            Ok(printed.map_err(io::Error::from)?)
        });
        printed.await?;
    }
    writer.write_all(if is_first { b"]\n" } else { b"\n]\n" })?;
    Ok(writer.flush()?)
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
            view::issue(run.issue.as_ref()),
            view::run_state(run),
            run.pull_reference().unwrap_or_else(|| "-".to_owned()),
            view::cost(run.spend),
            cell(&run.title, 60),
        ]
    };
    table(&heading, runs.iter().map(row))
}
