use serde::Deserialize;
use worktrain_actors::ports::{Check, CheckState};

use crate::forge::rest::wire::nullable;

/// The combined status's own state is of no use: it is pending when there are no statuses.
pub fn checks(runs: Vec<RunPage>, statuses: Vec<StatusPage>) -> Vec<Check> {
    let runs: Vec<Run> = runs.into_iter().flat_map(|page| page.check_runs).collect();
    let current = runs
        .iter()
        .filter(|run| !runs.iter().any(|other| other.replaces(run)));
    let statuses = statuses.into_iter().flat_map(|page| page.statuses);
    current
        .map(Run::to_check)
        .chain(statuses.map(Status::into_check))
        .collect()
}

#[derive(Deserialize)]
pub struct RunPage {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    output: Output,
    #[serde(default, deserialize_with = "nullable")]
    app: App,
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

impl Run {
    /// A workflow that starts again leaves its cancelled jobs on the commit. A failure is never
    /// replaced, since two workflows may each have a job of one name.
    fn replaces(&self, other: &Self) -> bool {
        matches!(other.conclusion.as_deref(), Some("cancelled" | "stale"))
            && self.id > other.id
            && self.name == other.name
            && self.app == other.app
    }

    fn to_check(&self) -> Check {
        let conclusion = self
            .conclusion
            .as_deref()
            .filter(|_| self.status == "completed");
        let words = [self.output.title.as_deref(), self.output.summary.as_deref()];
        let words: Vec<&str> = words.into_iter().flatten().collect();
        Check {
            name: self.name.clone(),
            state: match conclusion {
                Some("success" | "neutral" | "skipped") => CheckState::Passed,
                Some("failure" | "timed_out" | "cancelled" | "startup_failure" | "stale") => {
                    CheckState::Failed
                }
                _ => CheckState::Pending,
            },
            job: (self.app.slug.as_deref() == Some("github-actions")).then_some(self.id),
            summary: words.join("\n"),
        }
    }
}

#[derive(Deserialize)]
pub struct StatusPage {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

impl Status {
    fn into_check(self) -> Check {
        Check {
            name: self.context,
            state: match self.state.as_str() {
                "success" => CheckState::Passed,
                "failure" | "error" => CheckState::Failed,
                _ => CheckState::Pending,
            },
            job: None,
            summary: self.description.unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::CheckState::{Failed, Passed, Pending};
    use super::*;

    fn run(id: u64, conclusion: &str) -> Value {
        json!({"id": id, "name": "ci", "status": "completed", "conclusion": conclusion,
               "app": {"slug": "github-actions"}})
    }

    fn states(runs: &[Value], statuses: &[Value]) -> Vec<(CheckState, Option<u64>)> {
        let runs = from_value(json!([{"check_runs": runs}])).unwrap();
        let statuses = from_value(json!([{"state": "pending", "statuses": statuses}])).unwrap();
        checks(runs, statuses)
            .into_iter()
            .map(|check| (check.state, check.job))
            .collect()
    }

    #[test]
    fn runs_and_statuses_count_together_and_an_unknown_conclusion_is_not_green() {
        let status = json!({"context": "ci", "state": "error"});
        assert_eq!(
            states(&[run(1, "skipped"), run(2, "novel")], &[status]),
            [(Passed, Some(1)), (Pending, Some(2)), (Failed, None)]
        );
    }

    #[test]
    fn a_later_run_replaces_a_cancelled_one_but_not_a_failure() {
        let runs = [run(1, "cancelled"), run(2, "failure"), run(3, "success")];
        assert_eq!(states(&runs, &[]), [(Failed, Some(2)), (Passed, Some(3))]);
    }
}
