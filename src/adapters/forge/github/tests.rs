//! Tests of the GitHub adapter against a loopback server.

use std::time::Duration;

use axum::response::Response;
use worktrain_actors::domain::Cursor;
use worktrain_config::{Credentials, ForgeKind};

use super::*;
use crate::adapters::forge::rest::route::PAGE_SIZE;
use crate::adapters::net::testing::{Server, respond};

fn github(server: &Server) -> GitHub {
    let credentials = Credentials::Token("secret".into());
    let client = Client::new(ForgeKind::GitHub, &server.url, &credentials, Duration::ZERO).unwrap();
    GitHub::with_client(client, "acme", "app")
}

fn repository() -> Response {
    respond(
        200,
        &[],
        json!({"id": 42, "name": "app", "owner": {"login": "acme"}}),
    )
}

#[tokio::test]
async fn unchanged_pages_come_from_the_cache_with_their_links() {
    let server = Server::start(|request| {
        if request.headers.contains_key("if-none-match") {
            respond(304, &[], "")
        } else if request.line == "GET /more" {
            respond(200, &[("etag", "\"b\"")], json!([{"id": 2}]))
        } else {
            let headers = [("etag", "\"a\""), ("link", "</more>; rel=\"next\"")];
            respond(200, &headers, json!([{"id": 1}]))
        }
    })
    .await;
    let github = github(&server);
    let first = github.comments(&1.into()).await.unwrap();
    assert_eq!(first.len(), 2);
    assert_eq!(github.comments(&1.into()).await.unwrap(), first);
    assert_eq!(server.requests()[2].headers["if-none-match"], "\"a\"");
    assert_eq!(server.requests()[3].headers["if-none-match"], "\"b\"");
}

#[tokio::test]
async fn a_full_last_page_is_read_afresh_in_case_another_follows_it() {
    let page = Value::Array(vec![json!({"id": 1}); PAGE_SIZE]);
    let server = Server::start(move |_| respond(200, &[("etag", "\"a\"")], &page)).await;
    let github = github(&server);
    github.comments(&1.into()).await.unwrap();
    github.comments(&1.into()).await.unwrap();
    assert!(!server.requests()[1].headers.contains_key("if-none-match"));
}

#[tokio::test]
async fn a_failed_write_is_not_repeated() {
    let server = Server::start(|_| respond(502, &[], "")).await;
    let outcome = github(&server).add_comment(&1.into(), "hello").await;
    assert!(matches!(outcome, Err(ForgeError::Unavailable { .. })));
    assert_eq!(server.lines(), ["POST /repos/acme/app/issues/1/comments"]);
}

#[tokio::test]
async fn a_graphql_mutation_is_throttled_as_a_write() {
    let server = Server::start(|_| respond(200, &[], "{}")).await;
    let (credentials, interval) = (
        Credentials::Token("secret".into()),
        Duration::from_millis(300),
    );
    let client = Client::new(ForgeKind::GitHub, &server.url, &credentials, interval).unwrap();
    let github = GitHub::with_client(client, "acme", "app");
    let start = std::time::Instant::now();
    github.close_issue(&1.into()).await.unwrap();
    github.mark_ready(2).await.unwrap();
    assert!(start.elapsed() >= interval);
}

#[tokio::test]
async fn no_request_is_sent_after_a_rate_limit() {
    let server = Server::start(|_| respond(403, &[("retry-after", "3000")], "")).await;
    let github = github(&server);
    let outcomes = [
        github.branch_rules("main").await.map(drop),
        github.comments(&1.into()).await.map(drop),
        github.close_issue(&1.into()).await,
    ];
    for outcome in outcomes {
        assert!(matches!(
            outcome,
            Err(ForgeError::Unavailable {
                retry_after: Some(_),
                ..
            })
        ));
    }
    assert_eq!(server.lines().len(), 1);
}

#[tokio::test]
async fn a_write_follows_a_rename_redirect_and_later_writes_use_the_new_path() {
    let server = Server::start(|request| match request.line.split_once("/repos/acme/app") {
        Some((_, rest)) => {
            let location = format!("/repositories/42{rest}");
            respond(301, &[("location", location.as_str())], "")
        }
        None if request.line == "GET /repositories/42" => repository(),
        None => respond(201, &[], json!({"id": 7})),
    })
    .await;
    let github = github(&server);
    assert_eq!(
        github.add_comment(&1.into(), "hello").await.unwrap().cursor,
        Cursor::from_sequence(7)
    );
    let last = server.requests().pop().unwrap();
    assert_eq!(last.line, "POST /repositories/42/issues/1/comments");
    assert_eq!(last.body, r#"{"body":"hello"}"#);

    let before = server.lines().len();
    github.add_comment(&1.into(), "again").await.unwrap();
    assert_eq!(server.lines().len(), before + 1);
}

#[tokio::test]
async fn a_transferred_issue_is_gone_and_is_not_followed() {
    let server = Server::start(|request| match request.line.as_str() {
        "GET /repos/acme/app" => repository(),
        _ => respond(301, &[("location", "/repositories/421/issues/1")], ""),
    })
    .await;
    let github = github(&server);
    assert_eq!(github.issue(&1.into()).await.unwrap(), None);
    assert!(matches!(
        github.close_issue(&1.into()).await,
        Err(ForgeError::NotFound(_))
    ));
    assert!(server.lines().iter().all(|line| !line.contains("421")));
}

#[tokio::test]
async fn cross_origin_links_and_redirects_are_not_followed() {
    let other = Server::start(|_| respond(200, &[], "[]")).await;
    let (location, link) = (
        other.url.to_string(),
        format!("<{}>; rel=\"next\"", other.url),
    );
    let server = Server::start(move |request| {
        if request.line.contains("comments") {
            respond(200, &[("link", link.as_str())], "[]")
        } else {
            respond(301, &[("location", location.as_str())], "")
        }
    })
    .await;
    let github = github(&server);
    assert!(matches!(
        github.comments(&1.into()).await,
        Err(ForgeError::Invalid(_))
    ));
    assert!(matches!(
        github.issue(&1.into()).await,
        Err(ForgeError::Invalid(_))
    ));
    assert!(other.lines().is_empty());
}

#[tokio::test]
async fn a_log_is_downloaded_without_the_token() {
    let server = Server::start(|request| match request.line.as_str() {
        "GET /signed" => respond(200, &[], "it broke"),
        _ => respond(302, &[("location", "/signed")], ""),
    })
    .await;
    let commit = "a".repeat(40).parse().unwrap();
    let check = CiCheck {
        job: Some(3),
        ..CiCheck::default()
    };
    let log = github(&server).job_log(&commit, &check).await.unwrap();
    assert_eq!(log.as_deref(), Some("it broke"));
    assert_eq!(
        server.requests()[0].headers["authorization"],
        "Bearer secret"
    );
    assert!(!server.requests()[1].headers.contains_key("authorization"));
}

#[tokio::test]
async fn a_refused_optional_route_is_empty_and_the_refusal_is_cached() {
    let server = Server::start(|_| respond(404, &[], "")).await;
    let github = github(&server);
    let mut requests = Vec::new();
    for _ in 0..2 {
        assert_eq!(
            github.branch_rules("main").await.unwrap(),
            BranchRules::default()
        );
        assert!(github.blockers(&1.into()).await.unwrap().is_empty());
        assert!(!github.can_write("nobody").await.unwrap());
        requests.push(server.lines().len());
    }
    assert_eq!(requests[0], requests[1]);
}

#[tokio::test]
async fn a_silently_dropped_label_is_an_error() {
    let server = Server::start(|_| respond(200, &[], json!([{"name": "Bug"}]))).await;
    let github = github(&server);
    github.add_label(&1.into(), "bug").await.unwrap();
    assert!(matches!(
        github.add_label(&1.into(), "done").await,
        Err(ForgeError::Denied(_))
    ));
}

#[tokio::test]
async fn a_server_without_queued_merges_gets_a_plain_one_of_the_same_commit() {
    let server = Server::start(|request| {
        if request.line.ends_with("merge-async") {
            respond(404, &[], "")
        } else {
            respond(200, &[], json!({"merged": true}))
        }
    })
    .await;
    let head: CommitId = "a".repeat(40).parse().unwrap();
    let merge = MergeRequest {
        head: &head,
        method: worktrain_config::MergeMethod::Squash,
        through_queue: true,
    };
    assert_eq!(
        github(&server).merge(1, merge).await.unwrap(),
        MergeResponse::Merged { commit: None }
    );
    let requests = server.requests();
    assert_eq!(requests.len(), 2);
    assert!(
        requests
            .iter()
            .all(|request| request.body.contains(head.as_str()))
    );
}

#[tokio::test]
async fn only_a_pull_request_in_the_merge_queue_is_dequeued() {
    for is_queued in [true, false] {
        let server = Server::start(move |request| {
            if request.line != "POST /graphql" {
                return repository();
            }
            let pull = json!({"id": "PR_7", "isInMergeQueue": is_queued});
            let data = json!({"repository": {"pullRequest": pull}, "dequeuePullRequest": {}});
            respond(200, &[], json!({"data": data}))
        })
        .await;
        github(&server).dequeue(7).await.unwrap();
        let last = server.requests().pop().unwrap().body;
        let was_taken_out = last.contains("dequeuePullRequest") && last.contains("PR_7");
        assert_eq!(was_taken_out, is_queued);
    }
}

#[tokio::test]
async fn only_an_open_pull_request_that_is_ready_is_converted_to_a_draft() {
    for (state, is_draft, is_converted) in [
        ("open", false, true),
        ("open", true, false),
        ("closed", false, false),
    ] {
        let reply = json!({"node_id": "PR_7", "state": state, "draft": is_draft});
        let server = Server::start(move |_| respond(200, &[], &reply)).await;
        github(&server).mark_draft(7).await.unwrap();
        let last = server.requests().pop().unwrap().body;
        let was_sent = last.contains("convertPullRequestToDraft") && last.contains("PR_7");
        assert_eq!(was_sent, is_converted, "{state}, draft: {is_draft}");
    }
}

#[tokio::test]
async fn an_unprocessable_mutation_is_retried_only_when_it_dequeues() {
    let server = Server::start(|request| match request.line.as_str() {
        "GET /repos/acme/app" => repository(),
        "GET /repos/acme/app/pulls/7" => respond(200, &[], json!({"state": "open"})),
        _ if request.body.contains("mutation") => {
            respond(200, &[], json!({"errors": [{"type": "UNPROCESSABLE"}]}))
        }
        _ => {
            let pull = json!({"id": "PR_7", "isInMergeQueue": true});
            respond(
                200,
                &[],
                json!({"data": {"repository": {"pullRequest": pull}}}),
            )
        }
    })
    .await;
    let github = github(&server);
    assert!(matches!(
        github.mark_draft(7).await,
        Err(ForgeError::Invalid(_))
    ));
    assert!(matches!(
        github.dequeue(7).await,
        Err(ForgeError::Unavailable { .. })
    ));
}

#[tokio::test]
async fn a_reply_goes_to_the_first_comment_of_its_thread_unless_the_comment_was_deleted() {
    let listed = json!([
        {"id": 1, "path": "a.rs", "line": 40, "position": 3},
        {"id": 2, "path": "a.rs", "line": 40, "position": 3, "in_reply_to_id": 1},
    ]);
    let server = Server::start(move |_| respond(200, &[], &listed)).await;
    let github = github(&server);
    let comments = github.line_comments(7).await.unwrap();
    assert_eq!(comments[1].line, Some(40));
    for comment in &comments {
        github
            .reply_to_line_comment(7, comment, "Done")
            .await
            .unwrap();
        let last = server.requests().pop().unwrap();
        assert_eq!(last.line, "POST /repos/acme/app/pulls/7/comments/1/replies");
        assert_eq!(last.body, r#"{"body":"Done"}"#);
    }

    let deleted = LineComment {
        id: 3,
        ..comments[0].clone()
    };
    let outcome = github.reply_to_line_comment(7, &deleted, "Done").await;
    assert!(matches!(outcome, Err(ForgeError::NotFound(_))));
}
