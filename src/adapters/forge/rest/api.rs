//! The REST API of one repository, with pagination and repository renames.

use std::collections::HashMap;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use http::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;
use worktrain_actors::ports::ForgeError;

use super::client::Client;
use super::reply::Reply;
use super::route::{ApiRoute, PAGE_SIZE};
use super::transport::Call;
use super::wire::Repository;
use crate::adapters::net;

const MAX_REDIRECTS: usize = 5;
/// How long a 403 or 404 is cached. It has no ETag, so each repeat would cost quota.
const REFUSAL_TTL: Duration = Duration::from_secs(10 * 60);

pub struct Api {
    pub client: Client,
    /// The repository's path: the configured name, until the forge reports a rename.
    root: Mutex<ApiRoute>,
    dialect: Dialect,
    refusals: Mutex<HashMap<ApiRoute, (Instant, ForgeError)>>,
}

#[derive(Clone, Copy)]
enum Dialect {
    /// GitHub's and Gitea's, with the function that gives the root after a rename.
    Repos(fn(&Repository) -> ApiRoute),
    /// GitLab's.
    Projects,
}

impl Api {
    pub fn new(
        client: Client,
        owner: &str,
        name: &str,
        root_after_rename: fn(&Repository) -> ApiRoute,
    ) -> Self {
        Self {
            client,
            root: Mutex::new(ApiRoute::new("repos").at(owner).at(name)),
            dialect: Dialect::Repos(root_after_rename),
            refusals: Mutex::default(),
        }
    }

    /// The API of a GitLab project, named by its path or its id.
    pub fn of_project(client: Client, project: &str) -> Self {
        Self {
            client,
            root: Mutex::new(ApiRoute::new("projects").at(project)),
            dialect: Dialect::Projects,
            refusals: Mutex::default(),
        }
    }

    /// Reads the repository's own record.
    pub async fn get_root<T: DeserializeOwned>(&self) -> Result<T, ForgeError> {
        let call = Call::get(self.root().await?);
        self.send_within_repository(call).await?.json()
    }

    /// Returns `Ok` for any status. A redirect is returned only if it leads out of this repository.
    pub async fn send(
        &self,
        method: Method,
        route: ApiRoute,
        body: Option<Value>,
    ) -> Result<Reply, ForgeError> {
        let url = route.under(&self.root().await?)?;
        self.send_within_repository(Call::new(method, url, body))
            .await
    }

    pub async fn write(
        &self,
        method: Method,
        route: ApiRoute,
        body: Value,
    ) -> Result<Reply, ForgeError> {
        self.send(method, route, Some(body)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, route: ApiRoute) -> Result<T, ForgeError> {
        self.send(Method::GET, route, None).await?.json()
    }

    pub async fn pages<T: DeserializeOwned>(&self, route: ApiRoute) -> Result<Vec<T>, ForgeError> {
        let mut pager = self.pager(route).await?;
        let mut pages = Vec::new();
        while let Some(reply) = pager.next_page().await? {
            pages.push(reply.json()?);
        }
        Ok(pages)
    }

    pub async fn list<T: DeserializeOwned + Send>(
        &self,
        route: ApiRoute,
    ) -> Result<Vec<T>, ForgeError> {
        self.stream_filter_map::<T, T>(route, Some)
            .try_concat()
            .await
    }

    /// Converts each page as it arrives, and reads the next only when that one has been taken.
    pub fn stream_filter_map<'a, Wire: DeserializeOwned + Send + 'a, T: Send + 'a>(
        &'a self,
        route: ApiRoute,
        convert: impl Fn(Wire) -> Option<T> + Send + 'a,
    ) -> BoxStream<'a, Result<Vec<T>, ForgeError>> {
        let next = |mut pager: Pager<'a>| async move {
            let page = pager.next_items::<Wire>().await?;
            Ok(page.map(|page| (page, pager)))
        };
        let pages = self.pager(route);
        let pages = pages.map_ok(move |pager| stream::try_unfold(pager, next));
        let convert = move |page: Vec<Wire>| page.into_iter().filter_map(&convert).collect();
        pages.try_flatten_stream().map_ok(convert).boxed()
    }

    /// Returns the default on a 403 or 404, for routes that depend on the plan, the server's
    /// version or an optional permission.
    pub async fn optional<T: DeserializeOwned + Default + Send>(
        &self,
        route: ApiRoute,
    ) -> Result<T, ForgeError> {
        or_empty(
            self.unless_recently_refused(route.clone(), self.get(route))
                .await,
        )
    }

    pub async fn optional_list<T: DeserializeOwned + Send>(
        &self,
        route: ApiRoute,
    ) -> Result<Vec<T>, ForgeError> {
        or_empty(
            self.unless_recently_refused(route.clone(), self.list(route))
                .await,
        )
    }

    /// Fetches every page, or returns `None` if the token lacks the permission. A refusal is cached
    /// under `kind`, which all routes that need that permission share.
    pub async fn pages_if_permitted<T: DeserializeOwned>(
        &self,
        kind: &str,
        route: ApiRoute,
    ) -> Result<Option<Vec<T>>, ForgeError> {
        let pages = async { self.pages(route).await.map(Some) };
        or_empty(
            self.unless_recently_refused(ApiRoute::new(kind), pages)
                .await,
        )
    }

    /// Runs `read`, unless `route` gave a 403 or 404 recently, in which case that error is
    /// returned.
    pub async fn unless_recently_refused<T>(
        &self,
        route: ApiRoute,
        read: impl Future<Output = Result<T, ForgeError>>,
    ) -> Result<T, ForgeError> {
        if let Some(refusal) = self.recent_refusal(&route).await {
            return Err(refusal);
        }
        let outcome = read.await;
        let refusal = match &outcome {
            Err(error) if is_refusal(error) => Some(error.clone()),
            _ => None,
        };
        if let Some(refusal) = refusal {
            tracing::debug!(%refusal, "leaving this route alone for a while");
            self.refusals
                .lock()
                .await
                .insert(route, (Instant::now(), refusal));
        }
        outcome
    }

    async fn recent_refusal(&self, route: &ApiRoute) -> Option<ForgeError> {
        let mut refusals = self.refusals.lock().await;
        refusals.retain(|_, (at, _)| at.elapsed() < REFUSAL_TTL);
        refusals.get(route).map(|(_, refusal)| refusal.clone())
    }

    /// Fetches the repository, following a rename.
    pub async fn repository(&self) -> Result<Repository, ForgeError> {
        let url = self.root().await?;
        let reply = self
            .send_following_redirects(Call::get(url.clone()))
            .await?;
        let repository: Repository = reply.json()?;
        if reply.url != url
            && let Dialect::Repos(root_after_rename) = self.dialect
        {
            tracing::warn!(
                "the repository is now {}/{}; update source.repo",
                repository.owner.login,
                repository.name
            );
            *self.root.lock().await = root_after_rename(&repository);
        }
        Ok(repository)
    }

    /// The GraphQL variables that name an issue or a pull request of this repository.
    pub async fn variables_for(&self, number: u64) -> Result<Value, ForgeError> {
        let repository = self.repository().await?;
        Ok(json!({"owner": repository.owner.login, "name": repository.name, "number": number}))
    }

    pub async fn root(&self) -> Result<Url, ForgeError> {
        self.root.lock().await.under(&self.client.base)
    }

    async fn pager(&self, route: ApiRoute) -> Result<Pager<'_>, ForgeError> {
        let first = route.paged().under(&self.root().await?)?;
        Ok(Pager {
            api: self,
            next: Some(first),
            pages_read: 0,
        })
    }

    /// Follows the redirect of a renamed repository, but not that of a transferred issue.
    async fn send_within_repository(&self, call: Call) -> Result<Reply, ForgeError> {
        let reply = self.client.send(&call).await?;
        let Some(url) = reply.moved_to() else {
            return Ok(reply);
        };
        self.client.require_own_origin(&url)?;
        if matches!(self.dialect, Dialect::Projects) {
            // GitLab redirects a moved project's reads to its id, and refuses its writes.
            if let Some(id) = project_id_in(&url, &self.client.base) {
                tracing::warn!("the project has moved; update its path in `source`");
                *self.root.lock().await = ApiRoute::new("projects").at(id);
            }
            return self.send_following_redirects(Call { url, ..call }).await;
        }
        let repository = self.repository().await?;
        for root in [by_id(&repository), by_name(&repository)] {
            if is_under(&url, &root.under(&self.client.base)?) {
                return self.send_following_redirects(Call { url, ..call }).await;
            }
        }
        Ok(reply)
    }

    async fn send_following_redirects(&self, mut call: Call) -> Result<Reply, ForgeError> {
        for _ in 0..MAX_REDIRECTS {
            let reply = self.client.send(&call).await?;
            match reply.moved_to() {
                Some(url) => call.url = url,
                None => return Ok(reply),
            }
        }
        Err(net::unavailable(format!(
            "{} redirects without end",
            call.url.path()
        )))
    }
}

/// Reads a list one page at a time, by its `next` links.
struct Pager<'a> {
    api: &'a Api,
    next: Option<Url>,
    pages_read: usize,
}

impl Pager<'_> {
    async fn next_items<T: DeserializeOwned + Send>(
        &mut self,
    ) -> Result<Option<Vec<T>>, ForgeError> {
        let Some(reply) = self.next_page().await? else {
            return Ok(None);
        };
        let items: Vec<T> = reply.json()?;
        let is_full = items.len() == reply.page_size().unwrap_or(PAGE_SIZE);
        if is_full && reply.next_page().is_none() {
            // An item added at the end leaves this page as it is, so a 304 would hide the new link.
            self.api.client.evict(&reply.url).await;
        }
        Ok(Some(items))
    }

    async fn next_page(&mut self) -> Result<Option<Reply>, ForgeError> {
        let Some(url) = self.next.take() else {
            return Ok(None);
        };
        if self.pages_read == net::MAX_PAGES {
            return Err(ForgeError::Invalid(format!(
                "{} is over the limit of {} pages",
                url.path(),
                net::MAX_PAGES
            )));
        }
        let reply = self.api.send_within_repository(Call::get(url)).await?;
        reply.check()?;
        self.next = match self.api.dialect {
            Dialect::Repos(_) => reply.next_page(),
            Dialect::Projects => reply.next_numbered_page(),
        };
        self.pages_read += 1;
        Ok(Some(reply))
    }
}

pub fn by_name(repository: &Repository) -> ApiRoute {
    ApiRoute::new("repos")
        .at(&repository.owner.login)
        .at(&repository.name)
}

pub fn by_id(repository: &Repository) -> ApiRoute {
    ApiRoute::new("repositories").at(repository.id)
}

fn project_id_in(url: &Url, base: &Url) -> Option<u64> {
    let rest = url.path().strip_prefix(base.path())?;
    let id = rest.strip_prefix("projects/")?.split('/').next()?;
    id.parse().ok()
}

fn is_under(url: &Url, root: &Url) -> bool {
    let prefix = format!("{}/", root.path().to_lowercase());
    url.path().to_lowercase().starts_with(&prefix)
}

fn is_refusal(error: &ForgeError) -> bool {
    matches!(error, ForgeError::Denied(_) | ForgeError::NotFound(_))
}

fn or_empty<T: Default>(outcome: Result<T, ForgeError>) -> Result<T, ForgeError> {
    match outcome {
        Err(error) if is_refusal(&error) => Ok(T::default()),
        other => other,
    }
}
