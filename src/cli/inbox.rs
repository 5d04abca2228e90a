//! What needs the operator.

use std::process::ExitCode;

use anyhow::Result;

use super::output::{Tone, tinted};
use super::{Invocation, view};
use crate::history::{self, Need};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, invocation: &Invocation) -> Result<ExitCode> {
    let needs = match invocation.history().await? {
        Some(store) => history::inbox(&store).await?,
        None => Vec::new(),
    };
    invocation.report(&needs, || {
        if needs.is_empty() {
            return "Nothing needs you.".to_owned();
        }
        needs.iter().map(entry).collect::<Vec<_>>().join("\n\n")
    })
}

/// The issue, task or trigger that has the need.
pub(super) fn subject(need: &Need) -> String {
    match (need.issue, &need.title) {
        (Some(issue), Some(title)) => format!("#{issue} {title}"),
        (None, Some(title)) => title.clone(),
        (_, None) => format!("trigger {} is paused", need.trigger),
    }
}

fn entry(need: &Need) -> String {
    format!(
        "{}\n{}\n  {}",
        tinted(Tone::Bold, subject(need)),
        view::indented(&need.message),
        tinted(Tone::Waiting, &need.command)
    )
}
