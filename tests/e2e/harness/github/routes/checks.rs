//! Check runs, commit statuses, and Actions' logs and reruns.

use serde_json::{Value, json};

use super::{Answer, Call, created, ok, parse_id};
use crate::harness::github::Response;
use crate::harness::github::ci::{CHECK_NAME, Ci, Job, STATUS_NAME};
use crate::harness::github::state::State;

pub(super) fn answer(call: &mut Call<'_>, path: &[&str]) -> Answer {
    match (call.method(), path) {
        ("GET", ["commits", revision @ .., "check-runs"]) => {
            let commit = resolve(call, revision)?;
            check_runs(call.state, &commit)
        }
        ("GET", ["commits", revision @ .., "status"]) => {
            combined_status(call.state, &resolve(call, revision)?)
        }
        ("GET", ["actions", "jobs", id, "logs"]) => {
            let job = find_job(call.state, id)?;
            let location = format!("{}/downloads/{}", call.state.url, job.id);
            Ok(Response::empty(302).header("location", location))
        }
        ("POST", ["actions", "jobs", id, "rerun"]) => rerun(call.state, id),
        _ => Err(call.unknown()),
    }
}

/// Where a request for a log is sent. It needs no token.
pub(super) fn download_log(state: &State, id: &str) -> Answer {
    let body = match state.job_result(&find_job(state, id)?) {
        Ci::Failed(log) => log,
        Ci::Absent | Ci::Pending | Ci::Passed => "Nothing has failed.".to_owned(),
    };
    Ok(Response {
        body,
        ..Response::empty(200)
    }
    .header("content-type", "text/plain"))
}

fn resolve(call: &Call<'_>, revision: &[&str]) -> Result<String, Response> {
    let commit = call.state.origin.resolve(&revision.join("/"));
    commit.ok_or_else(|| Response::error(422, "No commit found for SHA"))
}

fn find_job(state: &State, id: &str) -> Result<Job, Response> {
    let id = parse_id(id)?;
    let job = state.ci.jobs.iter().find(|job| job.id == id);
    job.cloned().ok_or_else(Response::not_found)
}

fn check_runs(state: &mut State, commit: &str) -> Answer {
    let latest = state.latest_job(commit);
    let runs: Vec<Value> = job_json(state, &latest).into_iter().collect();
    for job in state.ci.jobs.iter_mut().filter(|job| job.id == latest.id) {
        job.starting = false;
    }
    ok(&json!({ "total_count": runs.len(), "check_runs": runs }))
}

fn job_json(state: &State, job: &Job) -> Option<Value> {
    let (status, conclusion) = match state.job_result(job) {
        Ci::Absent => return None,
        Ci::Pending => ("in_progress", None),
        Ci::Passed => ("completed", Some("success")),
        Ci::Failed(_) => ("completed", Some("failure")),
    };
    let page = state.web_url(&format!("/actions/runs/{}/job/{}", job.run, job.id));
    Some(json!({
        "id": job.id,
        "run_id": job.run,
        "run_attempt": job.reruns + 1,
        "name": CHECK_NAME,
        "head_sha": job.commit,
        "status": status,
        "conclusion": conclusion,
        "html_url": page,
        "details_url": page,
        "app": { "id": 15368, "slug": "github-actions" },
        "output": { "title": null, "summary": null, "text": null, "annotations_count": 0 },
    }))
}

fn rerun(state: &mut State, id: &str) -> Answer {
    let job = find_job(state, id)?;
    let latest = state.latest_job(&job.commit);
    if job.id != latest.id || state.job_result(&latest) == Ci::Pending {
        return Err(Response::error(
            403,
            "This job has been rerun, or is still running",
        ));
    }
    let again = Job {
        id: state.next_id(),
        reruns: latest.reruns + 1,
        starting: true,
        ..latest
    };
    state.ci.jobs.push(again);
    created(&json!({}))
}

fn combined_status(state: &State, commit: &str) -> Answer {
    let reported = match state.commit_status(commit) {
        Ci::Absent => None,
        Ci::Pending => Some(("pending", None)),
        Ci::Passed => Some(("success", None)),
        Ci::Failed(description) => Some(("failure", Some(description))),
    };
    let statuses: Vec<Value> = reported
        .iter()
        .map(|(result, description)| {
            json!({ "id": 1, "context": STATUS_NAME, "state": result, "description": description })
        })
        .collect();
    // With no statuses at all, GitHub says "pending".
    let overall = reported.map_or("pending", |(result, _)| result);
    ok(
        &json!({ "sha": commit, "state": overall, "total_count": statuses.len(), "statuses": statuses }),
    )
}
