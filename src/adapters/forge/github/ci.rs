//! Reads a commit's checks, by the routes that the token may use.

use worktrain_actors::domain::{CommitCiChecks, CommitId};
use worktrain_actors::ports::ForgeError;

use super::wire::checks::{self, CheckRunPage, JobPage, WorkflowRunPage};
use crate::adapters::forge::rest::api::Api;
use crate::adapters::forge::rest::route::ApiRoute;

pub async fn read_checks(api: &Api, commit: &CommitId) -> Result<CommitCiChecks, ForgeError> {
    // Workflow runs are read first: one that had finished by then has all of its check runs.
    let runs = api
        .pages_if_permitted::<WorkflowRunPage>("actions", ApiRoute::workflow_runs_of(commit))
        .await?;
    let runs: Option<Vec<_>> = runs.map(|pages| {
        pages
            .into_iter()
            .flat_map(|page| page.workflow_runs)
            .collect()
    });
    let commit_route = ApiRoute::new("commits").at(commit);
    let check_runs = api
        .pages_if_permitted::<CheckRunPage>("checks", commit_route.clone().at("check-runs"))
        .await?;

    let is_partial = check_runs.is_none();
    let mut jobs = Vec::new();
    match (check_runs, &runs) {
        (Some(pages), _) => jobs.extend(pages.into_iter().flat_map(|page| page.check_runs)),
        // A fine-grained token cannot read check runs, but it can read the jobs of Actions.
        (None, Some(runs)) => {
            for run in runs {
                let pages: Vec<JobPage> =
                    api.pages(ApiRoute::workflow_run(run.id).at("jobs")).await?;
                jobs.extend(pages.into_iter().flat_map(|page| page.jobs));
            }
        }
        (None, None) => {
            return Err(ForgeError::Denied(
                "neither check runs nor workflow runs can be read; the token needs actions=read"
                    .to_owned(),
            ));
        }
    }
    // An empty list of statuses is free. The combined status is not, since it names its commit.
    let statuses = api.list(commit_route.at("statuses")).await?;
    Ok(CommitCiChecks {
        checks: checks::combine(&runs.unwrap_or_default(), &jobs, statuses),
        is_partial,
    })
}
