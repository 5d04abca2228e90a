//! Check runs, statuses, workflow runs and jobs.

use serde_json::{Value, json};

use super::{extended, id_of, links, timestamp};
use crate::harness::github::checks::CheckRun;
use crate::harness::github::runs::RunView;
use crate::harness::github::state::State;
use crate::harness::github::{Ci, STATUS_NAME};

const RUN_LINKS: [&str; 7] = [
    "artifacts",
    "cancel",
    "check_suite",
    "jobs",
    "logs",
    "rerun",
    "workflow",
];

impl State {
    pub fn check_run_json(&self, commit: &str, check: &CheckRun) -> Value {
        let url = self.api_url(&format!("/check-runs/{}", check.id));
        // A job's failure is only in its log.
        let (app, summary) = match (check.run, &check.result) {
            (Some(_), _) => ("github-actions", None),
            (None, Ci::Failed(summary)) => ("other-app", Some(summary)),
            (None, _) => ("other-app", None),
        };
        let more = json!({
            "url": url,
            "details_url": self.check_page(check),
            "external_id": "",
            "check_suite": { "id": check.suite },
            "app": self.app_json(app),
            "pull_requests": [],
            "output": {
                "title": null,
                "summary": summary,
                "text": null,
                "annotations_count": 0,
                "annotations_url": format!("{url}/annotations"),
            },
        });
        extended(self.check_fields(commit, check), more)
    }

    pub fn job_json(&self, view: &RunView<'_>, job: &CheckRun) -> Value {
        let runner = (!matches!(job.result, Ci::Queued | Ci::Waiting)).then_some(1);
        let more = json!({
            "url": self.api_url(&format!("/actions/jobs/{}", job.id)),
            "check_run_url": self.api_url(&format!("/check-runs/{}", job.id)),
            "run_id": view.run.id,
            "run_url": self.api_url(&format!("/actions/runs/{}", view.run.id)),
            "run_attempt": view.attempt + 1,
            "workflow_name": view.workflow.name,
            "head_branch": self.head_branch(view),
            "created_at": timestamp(job.started_at),
            "steps": [],
            "labels": ["ubuntu-latest"],
            "runner_id": runner,
            "runner_name": runner.map(|_| "GitHub Actions 1"),
            "runner_group_id": runner,
            "runner_group_name": runner.map(|_| "GitHub Actions"),
        });
        extended(self.check_fields(&view.run.commit, job), more)
    }

    pub fn run_json(&self, view: &RunView<'_>) -> Value {
        let (run, name, result) = (view.run, &view.workflow.name, view.result());
        let path = format!("/actions/runs/{}", run.id);
        let (event, title) = match &run.pull {
            Some(pull) => ("pull_request", &pull.title),
            None => ("push", name),
        };
        let started_at = timestamp(run.attempts[view.attempt].started_at);
        let earlier = self.ci.runs.iter().filter(|other| other.id <= run.id);
        let number = earlier
            .filter(|other| other.workflow == run.workflow)
            .count();
        let more = json!({
            "id": run.id,
            "node_id": format!("WFR_{}", run.id),
            "url": self.api_url(&path),
            "html_url": self.web_url(&path),
            "name": name,
            "display_title": title,
            "path": format!(".github/workflows/{}.yml", name.to_lowercase()),
            "workflow_id": id_of(name),
            "check_suite_id": run.suite,
            "event": event,
            "run_number": number,
            "run_attempt": view.attempt + 1,
            "status": result.status(),
            "conclusion": result.conclusion(),
            "head_sha": run.commit,
            "head_branch": self.head_branch(view),
            "head_commit": null,
            "head_repository": self.minimal_repository_json(),
            "repository": self.minimal_repository_json(),
            "pull_requests": [],
            "created_at": timestamp(run.attempts[0].started_at),
            "run_started_at": started_at,
            "updated_at": started_at,
        });
        extended(links(&self.api_url(&path), &RUN_LINKS), more)
    }

    /// Newest first. A result follows the `pending` status that announced it.
    pub fn statuses_json(&self, commit: &str) -> Value {
        let started_at = timestamp(self.ci.commits[commit].started_at);
        let status = |id: u64, state: &str, description: Option<&String>| {
            json!({
                "id": id,
                "node_id": format!("SC_{id}"),
                "url": self.api_url(&format!("/statuses/{commit}")),
                "context": STATUS_NAME,
                "state": state,
                "description": description,
                "target_url": format!("{}/{STATUS_NAME}/{commit}", self.url),
                "avatar_url": null,
                "creator": null,
                "created_at": started_at,
                "updated_at": started_at,
            })
        };
        let pending = status(1, "pending", None);
        match self.commit_status(commit) {
            Ci::Absent => json!([]),
            Ci::Failed(description) => json!([status(2, "failure", Some(&description)), pending]),
            result if result.has_passed() => json!([status(2, "success", None), pending]),
            result if result.has_failed() => json!([status(2, "error", None), pending]),
            _ => json!([pending]),
        }
    }

    /// The fields that a check run and its job share.
    fn check_fields(&self, commit: &str, check: &CheckRun) -> Value {
        let started_at = timestamp(check.started_at);
        json!({
            "id": check.id,
            "node_id": format!("CR_{}", check.id),
            "name": check.name,
            "head_sha": commit,
            "status": check.result.status(),
            "conclusion": check.result.conclusion(),
            "html_url": self.check_page(check),
            "started_at": started_at,
            "completed_at": check.result.is_completed().then_some(&started_at),
        })
    }

    fn check_page(&self, check: &CheckRun) -> String {
        self.web_url(&match check.run {
            Some(run) => format!("/actions/runs/{run}/job/{}", check.id),
            None => format!("/runs/{}", check.id),
        })
    }

    fn head_branch(&self, view: &RunView<'_>) -> String {
        let pull = view.run.pull.as_ref();
        pull.map_or(&self.default_branch, |pull| &pull.branch)
            .clone()
    }
}
