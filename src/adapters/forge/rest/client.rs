//! The forge client: adds authentication and conditional requests.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{Method, StatusCode};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;
use worktrain_actors::ports::ForgeError;
use worktrain_config::{Credentials, ForgeKind};

use super::auth::Auth;
use super::cache::Cache;
use super::cached_reply::CachedReply;
use super::empty_lists::EmptyLists;
use super::reply::{NEXT_PAGE, Reply};
use super::route::{ApiRoute, graphql_url};
use super::transport::{Call, Transport};
use super::wire::User;
use crate::adapters::net;

const CACHE_SOFT_LIMIT_BYTES: usize = 32 << 20;
const CACHE_CEILING_BYTES: usize = 256 << 20;

pub struct Client {
    pub base: Url,
    auth: Auth,
    cache: Mutex<Cache>,
    /// Only GitHub's ETags are known to be hashes of the body.
    empty_lists: Option<Mutex<EmptyLists>>,
    transport: Arc<Transport>,
}

impl Client {
    pub fn new(
        kind: ForgeKind,
        base: &Url,
        credentials: &Credentials,
        write_interval: Duration,
    ) -> Result<Self, ForgeError> {
        let transport = Arc::new(Transport::new(kind, write_interval));
        Ok(Self {
            base: base.clone(),
            auth: Auth::new(base, credentials, &transport)?,
            cache: Mutex::new(Cache::new(CACHE_SOFT_LIMIT_BYTES, CACHE_CEILING_BYTES)),
            empty_lists: (kind == ForgeKind::GitHub).then(Mutex::default),
            transport,
        })
    }

    /// Returns `Ok` for any status except a rate limit. A 304 is replaced by the cached reply.
    pub async fn send(&self, call: &Call) -> Result<Reply, ForgeError> {
        self.require_own_origin(&call.url)?;
        // The future is boxed, or each route's future would contain those of all the lower layers.
        if call.method != Method::GET {
            return self.send_authenticated(call, None).boxed().await;
        }
        let cached = self.cached_reply(&call.url).await;
        let reply = self
            .send_authenticated(call, cached.as_ref().map(CachedReply::etag))
            .boxed()
            .await?;
        match cached {
            Some(cached) if reply.status == StatusCode::NOT_MODIFIED => {
                let mut restored = cached.restore(&call.url)?;
                // GitLab's ETag covers only the body, so an unchanged page may have a new next one.
                if let Some(page) = reply.headers.get(NEXT_PAGE) {
                    restored.headers.insert(NEXT_PAGE, page.clone());
                }
                Ok(restored)
            }
            _ => {
                self.cache_reply(&reply).await;
                Ok(reply)
            }
        }
    }

    async fn cached_reply(&self, url: &Url) -> Option<CachedReply> {
        let own = self.cache.lock().await.get(url, Instant::now());
        match (own, &self.empty_lists) {
            (None, Some(lists)) => lists.lock().await.get(url),
            (own, _) => own,
        }
    }

    async fn cache_reply(&self, reply: &Reply) {
        if let Some(lists) = &self.empty_lists {
            lists.lock().await.insert_if_empty(reply);
        }
        let mut cache = self.cache.lock().await;
        cache.insert_if_cacheable(reply, Instant::now());
    }

    /// Caches the reply to a write, which shows the resource as a read of it would. The next read
    /// is then free if nothing else has changed it.
    pub async fn cache_written(&self, reply: &Reply) {
        let url = match reply.status {
            StatusCode::OK => Some(reply.url.clone()),
            StatusCode::CREATED => reply.location(),
            _ => None,
        };
        if let Some(url) = url {
            let as_read = Reply {
                url,
                status: StatusCode::OK,
                ..reply.clone()
            };
            self.cache_reply(&as_read).await;
        }
    }

    async fn send_authenticated(
        &self,
        call: &Call,
        etag: Option<&str>,
    ) -> Result<Reply, ForgeError> {
        let token = self.token().await?;
        let reply = self.transport.send(call, &token, etag).await?;
        // GitHub has not acted on a 401, so even a write is safe to repeat.
        if let (StatusCode::UNAUTHORIZED, Auth::App(app)) = (reply.status, &self.auth) {
            let renewed = app.token(Some(&token)).await?;
            return self.transport.send(call, &renewed, etag).await;
        }
        Ok(reply)
    }

    /// Runs a GraphQL query and returns the part of its data that the JSON pointer `part` names.
    pub async fn query<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
        part: &str,
    ) -> Result<T, ForgeError> {
        let body = json!({"query": query, "variables": variables});
        let call = Call::read_only_post(graphql_url(&self.base), body);
        self.send(&call).await?.graphql(part)
    }

    /// Runs a GraphQL mutation, spaced like any other write.
    pub async fn mutate(&self, mutation: &str, variables: Value) -> Result<(), ForgeError> {
        let body = json!({"query": mutation, "variables": variables});
        let call = Call::new(Method::POST, graphql_url(&self.base), Some(body));
        self.send(&call).await?.graphql::<Value>("").map(drop)
    }

    pub async fn token(&self) -> Result<SecretString, ForgeError> {
        match &self.auth {
            Auth::Token(token) => Ok(token.clone()),
            Auth::App(app) => app.token(None).await,
        }
    }

    /// Returns the login of the account that we act as.
    pub async fn login(&self) -> Result<String, ForgeError> {
        if let Auth::App(app) = &self.auth {
            return app.login().await;
        }
        let reply = self
            .send(&Call::get(ApiRoute::new("user").under(&self.base)?))
            .await?;
        let user: User = match reply.status {
            // A token that an App minted elsewhere has no user, but GraphQL knows its bot.
            StatusCode::FORBIDDEN => {
                self.query("{ viewer { login } }", json!({}), "/viewer")
                    .await?
            }
            _ => reply.json()?,
        };
        Ok(user.login)
    }

    pub async fn evict(&self, url: &Url) {
        self.cache.lock().await.remove(url);
    }

    pub fn require_own_origin(&self, url: &Url) -> Result<(), ForgeError> {
        if url.origin() == self.base.origin() {
            return Ok(());
        }
        Err(ForgeError::Invalid(format!(
            "{} points to {}, where the token is not sent; check source.baseUrl",
            net::origin(&self.base),
            net::origin(url)
        )))
    }
}
