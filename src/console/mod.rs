//! The operator's web pages. They are rendered here, from the store and the daemon's status, and
//! a small script keeps them current.

mod chart;
mod diagram;
mod forms;
mod frame;
mod guard;
mod monitoring;
mod orders;
mod pages;
mod parts;
mod scene;

use std::sync::Arc;

use anyhow::Result;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get};
use axum::{Router, middleware};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::control::{Status, Token};
use crate::invocation::Invocation;
use crate::store::SqlStore;

const STYLES: &str = include_str!("assets/console.css");
const SCRIPT: &str = include_str!("assets/console.js");
const ICON: &str = include_str!("assets/icon.svg");

/// The pages, `/health` and `/metrics`. `port` is the one that they are served on.
pub fn routes(invocation: Invocation, token: Token, port: u16) -> Router {
    let keys = guard::Keys::new(token.clone(), port);
    let console = Console {
        invocation: Arc::new(invocation),
        token,
        store: Arc::default(),
    };
    pages::routes()
        .merge(orders::routes())
        .route_layer(middleware::from_fn_with_state(keys, guard::admit))
        .merge(monitoring::routes())
        .route("/console.css", asset("text/css; charset=utf-8", STYLES))
        .route(
            "/console.js",
            asset("text/javascript; charset=utf-8", SCRIPT),
        )
        .route("/icon.svg", asset("image/svg+xml", ICON))
        .layer(middleware::from_fn(guard::keep_local))
        .with_state(console)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Console> {
    get(move || async move { ([(CONTENT_TYPE, kind)], text) })
}

#[derive(Clone)]
struct Console {
    invocation: Arc<Invocation>,
    token: Token,
    store: Arc<Mutex<Option<Arc<SqlStore>>>>,
}

impl Console {
    /// `None` before the daemon's first start.
    async fn store(&self) -> Result<Option<Arc<SqlStore>>> {
        let mut store = self.store.lock().await;
        if store.is_none() {
            *store = self.invocation.history().await?.map(Arc::new);
        }
        Ok(Option::clone(&store))
    }

    /// `None` while the daemon is down.
    async fn status(&self) -> Option<Status> {
        self.invocation.status().await
    }

    /// Does `job` on a thread of its own. There it may read files and compile workflows, and a
    /// browser that hangs up cannot stop it halfway.
    async fn work<T, F>(self, job: impl FnOnce(Console) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + 'static,
    {
        let runtime = Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(job(self))).await?
    }
}
