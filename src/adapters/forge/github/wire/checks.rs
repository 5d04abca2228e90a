//! Workflow runs, check runs and commit statuses, as one list of checks.

use std::collections::HashSet;

use serde::Deserialize;
use worktrain_actors::domain::{self, CiCheck, CiCheckState, Timestamp};

use crate::adapters::forge::rest::wire::nullable;

/// These events run a workflow on the default branch's newest commit, without testing that commit.
const UNRELATED_EVENTS: [&str; 10] = [
    "discussion",
    "discussion_comment",
    "fork",
    "gollum",
    "issue_comment",
    "issues",
    "label",
    "milestone",
    "schedule",
    "watch",
];
/// Dependabot's searches for updates are listed as workflow runs with this path.
const DEPENDABOT_PATH: &str = "dynamic/dependabot/";

/// `statuses` are newest first, and only the newest of each context counts.
pub fn combine(runs: &[WorkflowRun], jobs: &[CheckRun], mut statuses: Vec<Status>) -> Vec<CiCheck> {
    let mut checks = Vec::new();
    for run in runs.iter().filter(|run| run.tests_commit()) {
        let later: Vec<_> = runs.iter().filter(|other| other.is_rerun_of(run)).collect();
        let is_superseded =
            |name: Option<&str>| later.iter().any(|later| later.supersedes(name, jobs));
        let own_jobs: Vec<_> = run
            .own_jobs(jobs)
            .map(|job| job.to_check(Some(run)))
            .collect();
        // A job with `needs:` has no check run until it starts, nor has a run that failed to start.
        let state = run.run_status.state();
        let is_shown_by_jobs = own_jobs.iter().any(|job| match state {
            CiCheckState::Failed | CiCheckState::Cancelled => job.state.is_red(),
            CiCheckState::ActionRequired => job.state == state,
            _ => job.state.is_unfinished(),
        });
        let is_blocking = state.is_red() || state.is_unfinished();
        if is_blocking && !is_shown_by_jobs && !is_superseded(None) {
            checks.push(run.to_check());
        }
        checks.extend(
            own_jobs
                .into_iter()
                .filter(|job| !is_superseded(Some(&job.name))),
        );
    }
    let others = jobs
        .iter()
        .filter(|job| !runs.iter().any(|run| run.owns(job)));
    let others = others.filter(|job| !jobs.iter().any(|other| other.replaces(job)));
    checks.extend(others.map(|job| job.to_check(None)));
    let mut contexts = HashSet::new();
    statuses.retain(|status| contexts.insert(status.context.to_lowercase()));
    checks.extend(statuses.into_iter().map(Status::into_check));
    checks
}

/// The status and conclusion of a workflow run or a check run.
#[derive(Deserialize)]
struct RunStatus {
    status: Option<String>,
    conclusion: Option<String>,
}

impl RunStatus {
    fn is_finished(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    fn has_conclusion(&self, conclusion: &str) -> bool {
        self.is_finished() && self.conclusion.as_deref() == Some(conclusion)
    }

    fn state(&self) -> CiCheckState {
        match (self.status.as_deref(), self.conclusion.as_deref()) {
            (Some("completed"), Some("success")) => CiCheckState::Passed,
            (Some("completed"), Some("neutral" | "skipped")) => CiCheckState::Skipped,
            (Some("completed"), Some("failure" | "timed_out" | "startup_failure")) => {
                CiCheckState::Failed
            }
            (Some("completed"), Some("cancelled" | "stale")) => CiCheckState::Cancelled,
            (Some("completed"), Some("action_required"))
            | (Some("waiting" | "action_required"), _) => CiCheckState::ActionRequired,
            (Some("queued"), _) => CiCheckState::Queued,
            _ => CiCheckState::Pending,
        }
    }
}

#[derive(Deserialize)]
pub struct WorkflowRunPage {
    pub workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    name: Option<String>,
    workflow_id: u64,
    event: String,
    #[serde(default, deserialize_with = "nullable")]
    path: String,
    head_branch: Option<String>,
    check_suite_id: Option<u64>,
    #[serde(flatten)]
    run_status: RunStatus,
    html_url: Option<String>,
    run_started_at: Option<Timestamp>,
}

impl WorkflowRun {
    fn tests_commit(&self) -> bool {
        !UNRELATED_EVENTS.contains(&self.event.as_str()) && !self.path.starts_with(DEPENDABOT_PATH)
    }

    fn owns(&self, job: &CheckRun) -> bool {
        let suite = job.check_suite.as_ref().map(|suite| suite.id);
        job.run_id == Some(self.id) || (suite.is_some() && suite == self.check_suite_id)
    }

    fn own_jobs<'a>(&'a self, jobs: &'a [CheckRun]) -> impl Iterator<Item = &'a CheckRun> {
        jobs.iter().filter(|job| self.owns(job))
    }

    /// An edit or a label starts the same workflow again, and the old run's checks stay listed.
    fn is_rerun_of(&self, other: &Self) -> bool {
        self.id > other.id
            && (self.workflow_id, &self.event, &self.head_branch)
                == (other.workflow_id, &other.event, &other.head_branch)
    }

    /// Whether this run gives a new result in place of an earlier run's job, or of that run as a
    /// whole. A skipped matrix is listed under another name, so any skipped job may be that job.
    fn supersedes(&self, job_name: Option<&str>, jobs: &[CheckRun]) -> bool {
        let was_skipped = |job: &CheckRun| job.run_status.has_conclusion("skipped");
        let skipped_any =
            self.run_status.has_conclusion("skipped") || self.own_jobs(jobs).any(was_skipped);
        let ran_it = self
            .own_jobs(jobs)
            .any(|job| Some(job.name.as_str()) == job_name && !was_skipped(job));
        ran_it || !skipped_any || !self.run_status.is_finished()
    }

    fn to_check(&self) -> CiCheck {
        let summary = match self.run_status.has_conclusion("startup_failure") {
            true => "The workflow failed to start. Its file may be invalid.",
            false => "",
        };
        CiCheck {
            name: self
                .name
                .clone()
                .unwrap_or_else(|| format!("workflow {}", self.workflow_id)),
            state: self.run_status.state(),
            summary: summary.to_owned(),
            url: self.html_url.clone(),
            created_at: self.run_started_at,
            ..CiCheck::default()
        }
    }
}

#[derive(Deserialize)]
pub struct CheckRunPage {
    pub check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
pub struct JobPage {
    pub jobs: Vec<CheckRun>,
}

/// A job of Actions is a check run too, with the same id.
#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    name: String,
    #[serde(flatten)]
    run_status: RunStatus,
    html_url: Option<String>,
    started_at: Option<Timestamp>,
    /// Only the jobs route sets this field.
    run_id: Option<u64>,
    check_suite: Option<CheckSuite>,
    #[serde(default, deserialize_with = "nullable")]
    output: Output,
    #[serde(default, deserialize_with = "nullable")]
    app: App,
}

#[derive(Deserialize)]
struct CheckSuite {
    id: u64,
}

#[derive(Default, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Default, PartialEq, Deserialize)]
struct App {
    slug: Option<String>,
}

impl CheckRun {
    /// Where the workflow run is unknown, a failure is never replaced, since two workflows may each
    /// have a job of one name.
    fn replaces(&self, other: &Self) -> bool {
        other.run_status.state() == CiCheckState::Cancelled
            && self.id > other.id
            && self.name == other.name
            && self.app == other.app
    }

    fn to_check(&self, run: Option<&WorkflowRun>) -> CiCheck {
        let summary = [self.output.title.as_deref(), self.output.summary.as_deref()];
        let summary: Vec<&str> = summary.into_iter().flatten().collect();
        let is_job = run.is_some() || self.app.slug.as_deref() == Some("github-actions");
        CiCheck {
            name: self.name.clone(),
            state: match self.run_status.state() {
                // A run succeeds despite a failed job only if that job has `continue-on-error`.
                CiCheckState::Failed
                    if run.is_some_and(|run| run.run_status.has_conclusion("success")) =>
                {
                    CiCheckState::Skipped
                }
                state => state,
            },
            job: is_job.then_some(self.id),
            summary: summary.join("\n"),
            workflow_run: run.map(|run| domain::WorkflowRun {
                id: run.id,
                is_finished: run.run_status.is_finished(),
            }),
            url: self.html_url.clone(),
            created_at: self.started_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
    created_at: Option<Timestamp>,
}

impl Status {
    fn into_check(self) -> CiCheck {
        CiCheck {
            name: self.context,
            state: match self.state.as_str() {
                "success" => CiCheckState::Passed,
                "failure" | "error" => CiCheckState::Failed,
                _ => CiCheckState::Pending,
            },
            summary: self.description.unwrap_or_default(),
            url: self.target_url,
            created_at: self.created_at,
            ..CiCheck::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::CiCheckState::{ActionRequired, Failed, Passed, Pending, Skipped};
    use super::*;

    /// `outcome` is a conclusion, or the status of what has not finished.
    fn with_outcome(mut item: Value, outcome: &str) -> Value {
        let is_status = ["in_progress", "waiting"].contains(&outcome);
        item["status"] = json!(if is_status { outcome } else { "completed" });
        item["conclusion"] = json!((!is_status).then_some(outcome));
        item
    }

    fn run(id: u64, workflow: u64, outcome: &str) -> Value {
        let run = json!({"id": id, "workflow_id": workflow, "event": "pull_request", "check_suite_id": id});
        with_outcome(run, outcome)
    }

    fn job(id: u64, run: u64, outcome: &str) -> Value {
        let job = json!({"id": id, "name": "ci", "check_suite": {"id": run}, "app": {"slug": "github-actions"}});
        with_outcome(job, outcome)
    }

    fn states(
        runs: &[Value],
        jobs: &[Value],
        statuses: &[Value],
    ) -> Vec<(CiCheckState, Option<u64>)> {
        let runs: Vec<WorkflowRun> = from_value(json!(runs)).unwrap();
        let jobs: Vec<CheckRun> = from_value(json!(jobs)).unwrap();
        let statuses = from_value(json!(statuses)).unwrap();
        let checks = combine(&runs, &jobs, statuses);
        checks
            .into_iter()
            .map(|check| (check.state, check.job))
            .collect()
    }

    #[test]
    fn runs_and_statuses_count_together_and_an_unknown_conclusion_is_not_green() {
        let status = json!({"context": "ci", "state": "error"});
        assert_eq!(
            states(&[], &[job(1, 9, "skipped"), job(2, 9, "novel")], &[status]),
            [(Skipped, Some(1)), (Pending, Some(2)), (Failed, None)]
        );
    }

    #[test]
    fn only_the_newest_status_of_a_context_counts() {
        let statuses = [("CI", "failure"), ("lint", "success"), ("ci", "success")]
            .map(|(context, state)| json!({"context": context, "state": state}));
        assert_eq!(
            states(&[], &[], &statuses),
            [(Failed, None), (Passed, None)]
        );
    }

    #[test]
    fn without_workflow_runs_a_later_job_replaces_a_cancelled_one_but_not_a_failure() {
        let jobs = [
            job(1, 7, "cancelled"),
            job(2, 8, "failure"),
            job(3, 9, "success"),
        ];
        assert_eq!(
            states(&[], &jobs, &[]),
            [(Failed, Some(2)), (Passed, Some(3))]
        );
    }

    #[test]
    fn a_workflow_run_counts_where_its_jobs_do_not_show_its_state() {
        let passed = [job(1, 7, "success")];
        assert_eq!(
            states(&[run(7, 1, "in_progress")], &passed, &[]),
            [(Pending, None), (Passed, Some(1))]
        );
        assert_eq!(
            states(&[run(7, 1, "startup_failure")], &[], &[]),
            [(Failed, None)]
        );
        assert_eq!(
            states(&[run(7, 1, "action_required")], &[], &[]),
            [(ActionRequired, None)]
        );
        assert_eq!(
            states(&[run(7, 1, "waiting")], &[job(1, 7, "waiting")], &[]),
            [(ActionRequired, Some(1))]
        );
    }

    #[test]
    fn only_a_later_result_of_the_same_workflow_supersedes_a_failure() {
        let after = |workflow, run_outcome, job_outcome| {
            let runs = [run(7, 1, "failure"), run(8, workflow, run_outcome)];
            states(&runs, &[job(1, 7, "failure"), job(2, 8, job_outcome)], &[])
        };
        let both = [(Failed, Some(1)), (Passed, Some(2))];
        assert_eq!(after(1, "success", "success"), [(Passed, Some(2))]);
        assert_eq!(after(2, "success", "success"), both);
        let still_failed = [(Failed, Some(1)), (Skipped, Some(2))];
        assert_eq!(after(1, "skipped", "skipped"), still_failed);
        assert_eq!(after(1, "success", "skipped"), still_failed);
    }

    #[test]
    fn a_later_run_that_skips_a_matrix_leaves_its_failure() {
        let mut in_matrix = job(1, 7, "failure");
        in_matrix["name"] = json!("ci (linux)");
        let runs = [run(7, 1, "failure"), run(8, 1, "success")];
        assert_eq!(
            states(&runs, &[in_matrix, job(2, 8, "skipped")], &[]),
            [(Failed, Some(1)), (Skipped, Some(2))]
        );
    }

    #[test]
    fn an_allowed_failure_neither_fails_nor_passes() {
        assert_eq!(
            states(&[run(7, 1, "success")], &[job(1, 7, "failure")], &[]),
            [(Skipped, Some(1))]
        );
    }

    #[test]
    fn on_the_base_only_runs_that_test_the_commit_count() {
        for (event, path, count) in [
            ("push", ".github/workflows/ci.yml", 1),
            ("merge_group", ".github/workflows/ci.yml", 1),
            ("schedule", ".github/workflows/stale.yml", 0),
            ("issue_comment", ".github/workflows/triage.yml", 0),
            ("dynamic", "dynamic/dependabot/dependabot-updates", 0),
        ] {
            let mut failed = run(7, 1, "failure");
            failed["event"] = json!(event);
            failed["path"] = json!(path);
            let found = states(&[failed], &[job(1, 7, "failure")], &[]);
            assert_eq!(found.len(), count, "{event}");
        }
    }
}
