//! Which of a poller's issues and pull requests start a run.

use serde_json::{Value, json};

use super::single_workflow_world;
use crate::harness::github::{Fault, GitHub, MAINTAINER, Permission, Pull, Response};
use crate::harness::{BODY, GREETING, Phase, Scripted, World, assert_mentions};

const LABEL: &str = "triage";

#[test]
fn an_issue_runs_only_with_the_right_author_label_and_event_and_on_a_writers_word() {
    let mut world = polling_world("github_issues_poll");
    world.trigger["source"]["excludeAuthors"] = json!(["colleague"]);
    world.trigger["source"]["labelFilter"] = json!([LABEL]);
    world.trigger["source"]["events"] = json!(["issues.opened"]);
    world.github.grant("colleague", Permission::Write);
    let (maintainer, outsider) = (world.github.maintainer(), world.github.outsider());
    let colleague = world.github.person("colleague");
    let old = maintainer.open_issue("Old", BODY, &[LABEL]);
    world.start();
    world.after_polls(2);

    maintainer.edit_title(old, "Updated");
    colleague.open_issue("By an excluded author", BODY, &[LABEL]);
    maintainer.open_issue("With another label", BODY, &["question"]);
    let outsiders = outsider.open_issue("By an outsider", BODY, &[LABEL]);
    maintainer.open_issue("Opened", BODY, &[LABEL]);
    assert_runs(&world, &["Opened"]);

    maintainer.unlabel(outsiders, LABEL);
    maintainer.label(outsiders, LABEL);
    assert_runs(&world, &["By an outsider", "Opened"]);

    world.trigger["source"]["events"] = json!(["issues.updated"]);
    world.restart();
    assert_runs(&world, &["Updated", "By an outsider", "Opened"]);
}

#[test]
fn a_pull_request_that_asks_the_reviewer_runs_the_workflow_once_on_its_head() {
    let mut world = polling_world("github_prs_poll");
    world.trigger["source"]["reviewerLogin"] = json!("reviewer");
    world.script(
        Phase::Workflow,
        Phase::Workflow.after_running("cat greeting.txt"),
    );
    request_reviews_by_branch(&world.github);
    world.start();
    world.after_polls(2);

    let maintainer = world.github.maintainer();
    for (branch, greeting) in [
        ("nobody", "hi"),
        ("for-colleague", "hey"),
        ("for-reviewer", "howdy"),
    ] {
        maintainer.push(branch, GREETING, greeting);
        maintainer.open_pull(branch, &format!("Say {greeting}"), BODY);
    }
    assert_runs(&world, &["Say howdy"]);
    let opening = world.until_begun(Phase::Workflow).first_message();
    assert_mentions(&opening, &[r#""prBranch":"for-reviewer""#]);
    let calls = world.until_turn(Phase::Workflow, 1).calls();
    assert_mentions(&calls[0].result, &["howdy"]);

    maintainer.push("for-reviewer", GREETING, "hello");
    assert_runs(&world, &["Say howdy"]);
    assert_eq!(world.phases(), [Phase::Workflow]);
}

/// Its runs bear the titles of their items.
fn polling_world(provider: &str) -> World {
    let mut world = single_workflow_world(provider);
    world.trigger["goalTemplate"] = json!("{{$.title}}");
    world
}

/// Waits for runs with these titles, newest first, and requires that they complete and no other starts.
#[track_caller]
fn assert_runs(world: &World, titles: &[&str]) {
    world.until_ended(titles.len());
    world.until_quiet();
    let runs = world.runs();
    let found: Vec<&str> = runs
        .iter()
        .map(|run| run["title"].as_str().unwrap())
        .collect();
    assert_eq!(found, titles);
    for run in &runs {
        assert_eq!(run["outcome"]["kind"], "completed", "{run:#}");
    }
}

/// The stand-in has no requests for review. In this list, the branch `for-LOGIN` asks that user.
fn request_reviews_by_branch(github: &GitHub) {
    let state = github.clone();
    github.intercept(move |request| {
        (request.is_poll() && request.is("GET", "/pulls")).then(|| {
            let pulls = state.pulls();
            let list: Value = pulls.iter().map(|pull| listed(&state, pull)).collect();
            Fault::Refuse(Response::json(200, &list))
        })
    });
}

fn listed(github: &GitHub, pull: &Pull) -> Value {
    let issue = github.issue(pull.number);
    let user = |login: &str| json!({ "login": login, "type": "User" });
    let reviewers = Vec::from_iter(pull.branch.strip_prefix("for-").map(user));
    json!({
        "id": pull.number, "number": pull.number, "title": issue.title, "state": "open",
        "html_url": format!("https://github.invalid/acme/app/pull/{}", pull.number),
        "user": user(MAINTAINER), "requested_reviewers": reviewers,
        "head": { "ref": pull.branch, "sha": pull.head, "repo": { "id": 1 } },
        "base": { "ref": pull.base_branch, "sha": pull.base, "repo": { "id": 1 } },
        "created_at": issue.created_at, "updated_at": issue.updated_at,
    })
}
