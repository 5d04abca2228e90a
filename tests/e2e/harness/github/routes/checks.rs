//! A commit's check runs and its combined status.

use serde_json::{Value, json};

use super::{Answer, Call, not_accessible, ok};
use crate::harness::github::{Response, TokenKind};

pub(super) fn answer(call: &mut Call<'_>, path: &[&str]) -> Answer {
    match (call.method(), path) {
        ("GET", [.., "check-runs"]) if call.token_kind() != TokenKind::Classic => {
            Err(not_accessible("checks=read"))
        }
        ("GET", [revision @ .., "check-runs"]) => {
            let commit = start_ci(call, revision)?;
            let state = &*call.state;
            let checks = state.check_runs(&commit);
            let shapes: Vec<Value> = checks
                .iter()
                .map(|check| state.check_run_json(&commit, check))
                .collect();
            call.state.mark_runs_seen(&commit);
            ok(&json!({ "total_count": shapes.len(), "check_runs": shapes }))
        }
        ("GET", [revision @ .., "statuses"]) => {
            let commit = start_ci(call, revision)?;
            ok(&call.state.statuses_json(&commit))
        }
        _ => Err(call.unknown()),
    }
}

/// Gives the commit that the revision names.
fn start_ci(call: &mut Call<'_>, revision: &[&str]) -> Result<String, Response> {
    let commit = call.state.origin.resolve(&revision.join("/"));
    let commit = commit.ok_or_else(|| Response::error(422, "No commit found for SHA"))?;
    call.state.start_ci(&commit);
    Ok(commit)
}
