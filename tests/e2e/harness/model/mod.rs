//! Anthropic's streaming Messages API, answered by a script.

mod reply;
mod rules;
mod turn;

use std::future;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::post;

pub use reply::{Latch, Reply};
pub use turn::Turn;

use super::lock;
use super::server::Server;

pub const KEY: &str = "model-key-canary";

pub type Script = Arc<dyn Fn(&Turn) -> Reply + Send + Sync>;

/// A handle that scripts may clone.
#[derive(Clone)]
pub struct Model {
    ledger: Arc<Mutex<Ledger>>,
    url: String,
}

#[derive(Default)]
struct Ledger {
    turns: Vec<Turn>,
    refusals: Vec<String>,
    billed_tokens: u64,
}

#[derive(Clone)]
struct Service {
    ledger: Arc<Mutex<Ledger>>,
    script: Script,
}

impl Model {
    pub(super) fn start(script: Script) -> (Self, Server) {
        let ledger: Arc<Mutex<Ledger>> = Arc::default();
        let service = Service {
            ledger: Arc::clone(&ledger),
            script,
        };
        let server = Server::start(
            Router::new()
                .route("/v1/messages", post(serve))
                .with_state(service),
        );
        let url = server.url().to_owned();
        (Self { ledger, url }, server)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every valid request, logged before its script runs.
    pub fn turns(&self) -> Vec<Turn> {
        lock(&self.ledger).turns.clone()
    }

    /// Why each malformed request was refused.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.ledger).refusals.clone()
    }

    /// Input and output, of whole and cut replies alike.
    pub fn billed_tokens(&self) -> u64 {
        lock(&self.ledger).billed_tokens
    }
}

async fn serve(State(service): State<Service>, headers: HeaderMap, body: Bytes) -> Response {
    if headers.get("x-api-key").is_none_or(|key| key != KEY) {
        return reply::error(401, "invalid x-api-key", None);
    }
    let turn = Turn::new(&body);
    if let Err(problem) = rules::check(&turn.body) {
        let refusal = reply::error(400, &problem, None);
        lock(&service.ledger).refusals.push(problem);
        return refusal;
    }
    lock(&service.ledger).turns.push(turn.clone());

    let (script, asked) = (Arc::clone(&service.script), turn.clone());
    let reply = tokio::task::spawn_blocking(move || script(&asked))
        .await
        .unwrap();
    if let Some(latch) = reply.latch() {
        latch.opened().await;
    }
    let Some((response, tokens)) = reply.render(&turn) else {
        return future::pending().await;
    };
    lock(&service.ledger).billed_tokens += tokens;
    response
}
