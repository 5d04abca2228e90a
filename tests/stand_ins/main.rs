//! Serves one of the end-to-end tests' stand-ins to a Python program (`tests/support/stand_in.py`).
//!
//! `USAGE` lists the arguments. The first line of output is the server's URL. After it, both sides
//! send one JSON message per line, until standard input closes.
#![allow(clippy::unwrap_used)]
#![recursion_limit = "256"]

// This program uses only a part of each module.
#[allow(dead_code, unused_imports)]
#[path = "../e2e/harness"]
mod harness {
    pub mod git;
    pub mod github;
    pub mod gitlab;
    pub mod jira;
    pub mod linear;
    pub mod model;
    pub mod server;
    pub mod traffic;

    use std::sync::{Mutex, MutexGuard};

    pub use git::Git;

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }
}

mod linear;

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use harness::github::{GitHub, OPERATOR};
use harness::gitlab::GitLab;
use harness::jira::{Edition, Jira, User};
use harness::model::{self, Api, Reply};
use harness::server::Server;
use harness::{Git, lock};

const USAGE: &str = "model | github ORIGIN TOKEN | gitlab ORIGIN TOKEN | jira EDITION | linear KEY";

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.as_slice() {
        [name, key] if name == "linear" => linear::serve(key),
        [name] if name == "model" => serve_model(),
        [name, edition] if name == "jira" => serve_jira(edition),
        [name, origin, token] if name == "github" => serve_github(origin, token),
        [name, origin, token] if name == "gitlab" => serve_gitlab(origin, token),
        _ => panic!("usage: stand-ins {USAGE}"),
    }
}

/// The model requests that wait for the script's reply, by id.
#[derive(Default)]
struct Pending {
    next_id: AtomicU64,
    senders: Mutex<HashMap<u64, oneshot::Sender<Reply>>>,
}

#[derive(Deserialize)]
struct ScriptReply {
    id: u64,
    /// The tool's name and input. Without a call, the reply is only text.
    call: Option<(String, Value)>,
    output_tokens: u64,
}

fn serve_model() {
    let pending: Arc<Pending> = Arc::default();
    let router = Router::new().fallback(ask_script);
    let server = Server::start(router.with_state(Arc::clone(&pending)));
    println!("{}", server.url());
    for message in messages::<ScriptReply>() {
        let reply = match message.call {
            Some((tool, input)) => Reply::call(&tool, input),
            None => Reply::say("Nothing to do."),
        };
        let sender = lock(&pending.senders).remove(&message.id).unwrap();
        // Sending fails if the client has disconnected, and then nobody needs the reply.
        drop(sender.send(reply.output_tokens(message.output_tokens)));
    }
}

/// Real agents use this server as their proxy too, so all their other traffic gets a 404.
async fn ask_script(
    State(pending): State<Arc<Pending>>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let is_direct_post = method == Method::POST && uri.host().is_none();
    let (Some(api), true) = (Api::at(uri.path()), is_direct_post) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let id = pending.next_id.fetch_add(1, Ordering::Relaxed);
    let (sender, receiver) = oneshot::channel();
    lock(&pending.senders).insert(id, sender);
    send(&json!({ "id": id, "size": body.len() }), &body);
    model::respond_unchecked(api, &body, &receiver.await.unwrap())
}

/// Each command is answered with `{"result": ...}`.
#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum GitHubCommand {
    OpenIssue {
        author: String,
        title: String,
        body: String,
        labels: Vec<String>,
    },
    RunCiOnBase,
    CopyPull {
        issue: u64,
        pull: u64,
    },
    Pulls,
}

fn serve_github(origin: &str, token: &str) {
    let (github, _server) = GitHub::start(Git::open(origin.into()), "main");
    github.issue_token(token, OPERATOR);
    // Long numbers can be replaced safely in the text of a stored run.
    github.number_from(71_000_001);
    github.after_request(|exchange| {
        let request = &exchange.request;
        let event =
            json!({ "path": request.path, "query": request.query, "status": exchange.status });
        send(&event, &[]);
    });
    println!("{}", github.url());
    for command in messages::<GitHubCommand>() {
        let result = match command {
            GitHubCommand::OpenIssue {
                author,
                title,
                body,
                labels,
            } => {
                let labels: Vec<&str> = labels.iter().map(String::as_str).collect();
                json!(github.person(&author).open_issue(&title, &body, &labels))
            }
            GitHubCommand::RunCiOnBase => {
                github.run_ci_on_base();
                Value::Null
            }
            GitHubCommand::CopyPull { issue, pull } => json!(github.copy_pull(issue, pull)),
            GitHubCommand::Pulls => github.pulls().iter().map(|pull| pull.number).collect(),
        };
        send(&json!({ "result": result }), &[]);
    }
}

/// Serves an empty project. Any message is answered with the requests that GitLab does not know.
fn serve_gitlab(origin: &str, token: &str) {
    let gitlab = GitLab::start(Git::open(origin.into()), token);
    println!("{}", gitlab.url());
    for _ in messages::<Value>() {
        let unknown = gitlab.state().unknown_requests.clone();
        send(&json!({ "result": unknown }), &[]);
    }
}

/// Has seven issues with the label `worktrain`. The first has a picture, a component and seven
/// comments, and the second blocks it. Each message is answered with the unknown requests.
fn serve_jira(edition: &str) {
    let jira = Jira::start(match edition {
        "cloud" => Edition::Cloud,
        "data-center" => Edition::DataCenter,
        _ => panic!("the edition is cloud or data-center"),
    });
    seed_jira(&mut jira.service().state);
    println!("{}", jira.url());
    for _ in messages::<Value>() {
        send(&json!({ "unknown": jira.service().unknown }), &[]);
    }
}

fn seed_jira(state: &mut harness::jira::State) {
    for count in 1..=7 {
        let (title, wish) = (format!("Issue {count}"), format!("Wish {count}"));
        let issue = state.create(User::Maintainer, &title, state.typed("Say hello."));
        state.edit_labels(User::Maintainer, issue, |labels| {
            labels.insert("worktrain".to_owned());
        });
        state.comment(
            User::Maintainer,
            1,
            state.typed(&wish),
            serde_json::Map::new(),
        );
    }
    state.attach_picture(1, b"\x89PNG\r\n\x1a\n");
    state.add_component(1, "App");
    state.mark_blocked(1, 2);
}

fn messages<T: DeserializeOwned>() -> impl Iterator<Item = T> {
    let lines = io::stdin().lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

/// The payload follows the line as raw bytes, so that Python need not parse it. Its length is the
/// message's `size`.
fn send(message: &Value, payload: &[u8]) {
    let frame = [format!("{message}\n").as_bytes(), payload].concat();
    let mut output = io::stdout().lock();
    output.write_all(&frame).unwrap();
    output.flush().unwrap();
}
