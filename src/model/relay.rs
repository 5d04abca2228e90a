//! Amends one call on its way to the vendor.
//!
//! genai shows a request's body to nobody but a server. So genai calls this one, on loopback and
//! with a random key, and it passes the request on.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::header::{AUTHORIZATION, RETRY_AFTER};
use http::{HeaderMap, StatusCode, Uri};
use reqwest::{Client, RequestBuilder};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use url::Url;
use uuid::Uuid;
use worktrain_actors::Secrets;
use worktrain_actors::ports::ModelError;
use worktrain_config::ModelSettings;

use super::target::unusable;

/// What a vendor needs done to a call, and genai cannot do.
pub trait Amendment: Send + Sync + 'static {
    /// The one route that is passed on.
    fn route(&self) -> &'static str;

    fn request(&self, http: &Client, url: Url, body: Bytes) -> anyhow::Result<RequestBuilder>;

    /// What the request adds, and a refusal must not quote.
    fn secrets(&self) -> Secrets;
}

/// Dropping it closes the port.
pub struct Relay {
    /// The model, as it is reached through the relay.
    pub settings: ModelSettings,
    _serving: JoinSet<std::io::Result<()>>,
}

struct Upstream {
    http: Client,
    base_url: Url,
    amendment: Box<dyn Amendment>,
}

impl Relay {
    pub async fn open(
        http: Client,
        settings: &ModelSettings,
        amendment: Box<dyn Amendment>,
    ) -> Result<Self, ModelError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.map_err(|error| unusable(&error))?;
        let address = listener.local_addr().map_err(|error| unusable(&error))?;
        let base_url = Url::parse(&format!("http://{address}/")).map_err(|it| unusable(&it))?;
        let key = Uuid::new_v4().to_string();
        let upstream = Upstream {
            http,
            base_url: settings.base_url.clone(),
            amendment,
        };
        let router = Router::new()
            .route(upstream.amendment.route(), post(pass_on))
            .layer(DefaultBodyLimit::disable())
            .layer(middleware::from_fn_with_state(
                format!("Bearer {key}"),
                admit,
            ))
            .with_state(Arc::new(upstream));
        let mut serving = JoinSet::new();
        serving.spawn(async move { axum::serve(listener, router).await });
        Ok(Self {
            settings: ModelSettings {
                base_url,
                key: Some(key.into()),
                ..settings.clone()
            },
            _serving: serving,
        })
    }
}

/// A sandboxed command can reach loopback too.
async fn admit(State(expected): State<String>, request: Request, next: Next) -> Response {
    let has_key = request
        .headers()
        .get(AUTHORIZATION)
        .is_some_and(|given| given.as_bytes().ct_eq(expected.as_bytes()).into());
    if has_key {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

async fn pass_on(State(upstream): State<Arc<Upstream>>, uri: Uri, body: Bytes) -> Response {
    match upstream.call(uri.path(), body).await {
        Ok(response) => response,
        Err(error) => (StatusCode::BAD_GATEWAY, format!("{error:#}")).into_response(),
    }
}

impl Upstream {
    async fn call(&self, path: &str, body: Bytes) -> anyhow::Result<Response> {
        let url = self.base_url.join(path.trim_start_matches('/'))?;
        let request = self.amendment.request(&self.http, url, body)?;
        let response = request.send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(Body::new(reqwest::Body::from(response)).into_response());
        }
        let wait = response.headers().get(RETRY_AFTER).cloned();
        let headers = HeaderMap::from_iter(wait.map(|wait| (RETRY_AFTER, wait)));
        let text = self.amendment.secrets().redact(&response.text().await?);
        Ok((status, headers, text).into_response())
    }
}
