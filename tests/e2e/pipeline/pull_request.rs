//! A run's handling of CI, a moving base branch and people's reviews.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::assert_held_for_a_person;
use crate::harness::github::{Ci, Rules};
use crate::harness::{BODY, GREETING, NOTES, Phase, Scripted, TestEnv, assert_mentions};
use crate::recovery::git::until_no_worktree;

#[test]
fn ci_that_passes_on_a_rerun_needs_no_fix() {
    let mut env = TestEnv::short_pipeline();
    env.github.set_ci(|commit| match commit.reruns {
        0 => Ci::Failed("The runner was lost".to_owned()),
        _ => Ci::Passed,
    });
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);
    assert_eq!((reruns(&env), env.sessions(Phase::Fix)), (1, 0));
}

#[test]
fn ci_that_stays_red_gets_a_fix_with_the_log_and_a_new_review() {
    let mut env = TestEnv::short_pipeline();
    env.github
        .set_ci(|commit| match commit.file(GREETING).as_deref() {
            Some("hello") => Ci::Failed("expected more warmth".to_owned()),
            _ => Ci::Passed,
        });
    let issue = env.queue_issue();
    env.start();
    env.assert_merged_once(issue);

    assert_eq!((reruns(&env), env.sessions(Phase::Review)), (1, 2));
    let fix = env.until_begun(Phase::Fix);
    assert_mentions(&fix.first_message(), &["expected more warmth"]);
}

#[test]
fn two_runs_that_edit_one_line_both_merge_and_no_marker_is_committed() {
    let mut env = TestEnv::short_pipeline();
    env.script(Phase::Coding, |turn| {
        let is_french = turn.first_message().contains("In French");
        let word = if is_french { "bonjour" } else { "hello" };
        Phase::Coding.run_then_finish(turn, &format!("echo {word} > README.md"))
    });
    let leaves_the_markers = AtomicBool::new(true);
    env.script(Phase::Fix, move |turn| {
        if leaves_the_markers.swap(false, Ordering::SeqCst) {
            return Phase::Fix.finish();
        }
        Phase::Fix.run_then_finish(turn, "echo hello, bonjour > README.md")
    });
    env.github.set_ci(|_| Ci::Pending);
    env.queue("In English", BODY);
    env.queue("In French", BODY);
    env.start();
    env.until("both pull requests", || env.github.pulls().len() == 2);
    env.github.set_ci(|_| Ci::Passed);
    env.until_ended(2);

    assert_eq!(env.github.merges().len(), 2);
    let merged = env.origin.file("main", "README.md").unwrap();
    assert_eq!(merged, "hello, bonjour");
    assert_eq!(env.sessions(Phase::Fix), 2);
    for merge in env.github.merges() {
        let history = env.origin.run(&["log", "-m", "--patch", &merge.head]);
        assert!(!history.contains("<<<<<<<"), "{history}");
    }
}

#[test]
fn a_branch_that_must_be_up_to_date_merges_the_base_and_keeps_its_review() {
    let mut env = TestEnv::short_pipeline();
    env.github.set_rules(Rules {
        up_to_date: true,
        ..Rules::default()
    });
    env.github.set_ci(|commit| match commit.file("news.txt") {
        Some(_) => Ci::Passed,
        None => Ci::Pending,
    });
    let issue = env.queue_issue();
    env.start();
    env.until_waiting_for("ci");
    let news = env.github.maintainer().push("main", "news.txt", "New\n");
    env.assert_merged_once(issue);

    let merged = &env.github.merges()[0].head;
    assert!(env.origin.is_ancestor(&news, merged));
    assert_eq!(env.phases()[2..], [Phase::Review]);
}

#[test]
fn each_batch_of_a_writers_review_comments_gets_one_fix_and_a_reply() {
    let mut env = TestEnv::short_pipeline();
    env.unset_setting("autoMerge");
    env.unset_setting("rootCauseAnalysis");
    env.queue_issue();
    env.start();
    env.until_waiting_for("person");
    let (pull, maintainer) = (env.github.only_pull().number, env.github.maintainer());
    let until_reviewed = |batches: usize| {
        env.until("a new review", || {
            env.sessions(Phase::Review) == batches + 1
        });
        assert_held_for_a_person(&env);
    };

    let outsider = env.github.outsider();
    outsider.request_changes(pull, "Use capitals.", &[]);
    let line_comments = [(GREETING, 1, "Too curt"), (GREETING, 1, "No full stop")];
    maintainer.request_changes(pull, "Be kinder.", &line_comments);
    env.until_commented(pull, NOTES);
    until_reviewed(1);
    assert_eq!(env.sessions(Phase::Triage), 0);
    maintainer.comment_on_lines(pull, &[(GREETING, 2, "Once more")]);
    until_reviewed(2);

    env.until("a reply in the line comment's thread", || {
        let comments = env.github.line_comments(pull);
        let asked = comments.iter().find(|it| it.body == "Once more").unwrap();
        comments
            .iter()
            .any(|it| it.in_reply_to == Some(asked.id) && it.body.contains(NOTES))
    });
    assert_eq!(env.github.issue(pull).comments_containing(NOTES), 1);
    let fixes = env.first_messages(Phase::Fix);
    assert_eq!(fixes.len(), 2);
    assert_mentions(&fixes[0], &["Be kinder.", "Too curt", "No full stop"]);
    assert_mentions(&fixes[1], &["Once more"]);
    assert!(!fixes.concat().contains("Use capitals."));
    let analysis = env.until_begun(Phase::RootCause);
    assert_mentions(&analysis.first_message(), &["Be kinder."]);
}

#[test]
fn one_comment_shows_progress_and_the_pull_request_explains_itself() {
    let mut env = TestEnv::short_pipeline();
    env.script(Phase::Coding, |turn| {
        if turn.is_first() {
            return Phase::Coding.run_then_finish(turn, "echo hello > greeting.txt");
        }
        Phase::Coding.finish_with(json!({ "prBody": "Newcomers felt ignored." }))
    });
    env.github.set_ci(|_| Ci::Pending);
    let issue = env.queue_issue();
    env.start();
    env.until_commented(issue, "CI");
    assert_eq!(env.github.issue(issue).comments.len(), 1);
    env.github.set_ci(|_| Ci::Passed);
    env.assert_merged_once(issue);

    let comments = env.github.issue(issue).comments;
    let mentions_outcome: Vec<bool> = comments
        .iter()
        .map(|comment| comment.body.contains("Merged"))
        .collect();
    assert_eq!(mentions_outcome, [false, true], "{comments:#?}");
    let body = env.github.issue(env.github.only_pull().number).body;
    assert_mentions(
        &body.unwrap(),
        &["Newcomers felt ignored.", "test -f README.md", "$"],
    );
}

fn reruns(env: &TestEnv) -> usize {
    let writes = env.github.writes();
    let paths = writes.iter().map(|write| &write.request.path);
    paths.filter(|path| path.contains("rerun")).count()
}

#[test]
fn a_deleted_progress_comment_is_posted_again_when_the_progress_changes() {
    let mut env = TestEnv::short_pipeline();
    env.trigger["autoMerge"] = json!(false);
    env.github.set_ci(|_| Ci::Pending);
    let issue = env.queue_issue();
    env.start();
    env.until_commented(issue, "waiting for CI");
    let deleted = env.github.issue(issue).comments[0].id;
    env.github.maintainer().delete_comment(issue, deleted);
    env.github.set_ci(|_| Ci::Passed);
    env.until_commented(issue, "- [ ] waiting for a person");
}

#[test]
fn many_waiting_pull_requests_share_one_list_request_and_approvals_are_still_detected() {
    const PULL_COUNT: usize = 21;
    let mut env = TestEnv::short_pipeline();
    env.trigger["autoMerge"] = json!(false);
    env.trigger["maxOpenRuns"] = json!(PULL_COUNT);
    // Frequent polls would slow the creation of the pull requests.
    env.trigger["source"]["pollIntervalSeconds"] = json!(2);
    for _ in 0..PULL_COUNT {
        env.queue_issue();
    }
    env.start();
    for count in 1..=PULL_COUNT {
        env.until("another pull request", || env.github.pulls().len() >= count);
    }
    env.until("all to wait", || {
        env.runs().iter().all(|run| run["waitingFor"] == "person")
    });
    env.until("polls that read only a few pull requests", || {
        let before = env.github.log().len();
        env.after_polls(3);
        let log = env.github.log();
        let review_polls = log[before..]
            .iter()
            .filter(|it| it.request.is("GET", "/reviews"));
        review_polls.count() < PULL_COUNT / 3
    });

    // A passive run keeps its status, and its worktree is still released.
    env.config["idleWorktreeMinutes"] = json!(0);
    env.restart();
    until_no_worktree(&env);
    env.until("every coordinator to be listed as waiting", || {
        let coordinators = env.actors("PipelineCoordinator");
        coordinators.len() == PULL_COUNT && coordinators.iter().all(|it| it["state"] == "waiting")
    });

    let pulls = env.github.pulls();
    env.github
        .maintainer()
        .comment(pulls[0].number, "/worktrain approve");
    env.cli(&["approve", &pulls[1].number.to_string()]);
    env.until("both merges", || env.github.merges().len() == 2);
}
