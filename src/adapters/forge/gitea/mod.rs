//! The forge and tracker ports on Gitea's API, which Forgejo also serves.

mod ci;
mod edits;
mod history;
mod labels;
mod merge;
mod pagination;
mod permissions;
mod reviews;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;
use worktrain_actors::domain::{
    Alert, BranchRules, CiCheck, Comment, CommentId, CommitCiChecks, CommitId, CommitRules, Edit,
    Image, Issue, IssueEvent, IssueKey, IssueVersions, LineComment, MergeResponse, MergedPull,
    PostedComment, Pull, QueueStatus, Review,
};
use worktrain_actors::ports::{
    Accounts, Forge, ForgeError, GitError, Identity, IssueFilter, MergeRequest, NewPull, NewReview,
    PullEdit, PullFilter, Tracker,
};
use worktrain_config::ForgeSource;

use super::rest::api::{self, Api};
use super::rest::attachment;
use super::rest::client::Client;
use super::rest::common::{self, is_wanted, issue_number};
use super::rest::route::ApiRoute;
use super::rest::transport::Call;
use super::rest::wire::{User, convert};
use crate::adapters::git::TokenSource;
use crate::adapters::net;

/// The number of recently updated closed pull requests to read.
const MAX_CLOSED_PULLS: usize = 100;
const PROFILE_TIMEOUT: Duration = Duration::from_secs(30);
const DRAFT_PREFIX: &str = "WIP: ";

/// One repository on a Gitea or Forgejo server.
pub struct Gitea {
    api: Api,
    identity: OnceCell<Identity>,
    commit_email: OnceCell<String>,
    labels: labels::Labels,
    mergeability: Mutex<merge::MergeabilityTracker>,
    permissions: permissions::WritePermissions,
}

impl Gitea {
    /// Validates the token's format, without sending a request.
    pub fn new(source: &ForgeSource) -> Result<Self, ForgeError> {
        let name = &source.repository;
        let client = Client::new(
            source.kind,
            &source.base_url,
            &source.credentials,
            source.write_interval,
        )?;
        Ok(Self::with_client(client, name.owner(), name.name()))
    }

    fn with_client(client: Client, owner: &str, name: &str) -> Self {
        Self {
            api: Api::new(client, owner, name, api::by_name),
            identity: OnceCell::new(),
            commit_email: OnceCell::new(),
            labels: labels::Labels::default(),
            mergeability: Mutex::default(),
            permissions: permissions::WritePermissions::default(),
        }
    }

    async fn fetch_identity(&self) -> Result<Identity, ForgeError> {
        let repository = self.api.repository().await?;
        let client = &self.api.client;
        let call = Call::get(ApiRoute::new("user").under(&client.base)?);
        let user: User = client.send(&call).await?.json()?;
        let host = client.base.host_str().unwrap_or_default();
        Ok(Identity {
            scope: format!("{host}/{}", repository.id),
            login: user.login,
        })
    }

    /// Sends no token, because with one Gitea returns the account's private address.
    async fn fetch_no_reply_email(&self) -> Result<String, ForgeError> {
        let (login, base) = (self.identity().await?.login, &self.api.client.base);
        let url = ApiRoute::new("users").at(&login).under(base)?;
        let failed = |error: reqwest::Error| net::connection_error(&url, &error.without_url());
        let request = net::client(&url)?.get(url.clone()).timeout(PROFILE_TIMEOUT);
        let response = request.send().await.map_err(failed)?;
        if response.status().is_success() {
            return Ok(response
                .json::<wire::Profile>()
                .await
                .map_err(failed)?
                .email);
        }
        // A server that requires sign-in hides the profile, so use Gitea's default format.
        Ok(format!(
            "{login}@noreply.{}",
            base.host_str().unwrap_or_default()
        ))
    }
}

#[async_trait]
impl TokenSource for Gitea {
    /// Gitea accepts the token as the password for any user name.
    async fn token(&self) -> Result<SecretString, GitError> {
        common::token(&self.api).await
    }

    async fn commit_email(&self) -> Result<String, GitError> {
        let email = self
            .commit_email
            .get_or_try_init(|| self.fetch_no_reply_email())
            .await;
        email.cloned().map_err(common::unknown_email)
    }
}

#[async_trait]
impl Accounts for Gitea {
    async fn identity(&self) -> Result<Identity, ForgeError> {
        self.identity
            .get_or_try_init(|| self.fetch_identity())
            .await
            .cloned()
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        self.permissions.can_write(&self.api, login).await
    }
}

#[async_trait]
impl Tracker for Gitea {
    async fn issues(&self, filter: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError> {
        let in_state = |state: &str| {
            ApiRoute::new("issues")
                .with("type", "issues")
                .with("state", state)
        };
        let (route, label) = match filter {
            IssueFilter::Open => (in_state("open"), None),
            // Gitea's own filter matches every issue if the label is unknown, and none if the
            // repository and its organisation both have a label of that name.
            IssueFilter::OpenWithLabel(label) => (in_state("open"), Some(label)),
            IssueFilter::OpenAssignedTo(login) => {
                (in_state("open").with("assigned_by", login), None)
            }
            IssueFilter::Query(_) => {
                return Err(ForgeError::Invalid("Gitea takes no query".to_owned()));
            }
            IssueFilter::CreatedBy(login) => (in_state("all").with("created_by", login), None),
        };
        let issues: Vec<wire::Issue> = pagination::all(&self.api, route).await?;
        // An issue opened during pagination makes another appear on two pages.
        let mut seen = HashSet::new();
        Ok(issues
            .into_iter()
            .filter(|issue| label.is_none_or(|label| issue.has_label(label)))
            .map(Issue::from)
            .filter(|issue| seen.insert(issue.id))
            .collect())
    }

    async fn issue(&self, issue: &IssueKey) -> Result<Option<Issue>, ForgeError> {
        match self
            .api
            .get::<wire::Issue>(ApiRoute::issue(issue_number(issue)?))
            .await
        {
            Ok(issue) => Ok(Some(issue.into())),
            // A deleted issue and lost access both give 404. Only lost access also fails the list.
            Err(ForgeError::NotFound(_)) => {
                let list = ApiRoute::new("issues")
                    .with("type", "issues")
                    .with("limit", 1);
                self.api.get::<Value>(list).await.map(|_| None)
            }
            Err(error) => Err(error),
        }
    }

    async fn events(&self, issue: &IssueKey) -> Result<Vec<IssueEvent>, ForgeError> {
        let route = ApiRoute::issue(issue_number(issue)?).at("timeline");
        let events: Vec<wire::Event> = pagination::all(&self.api, route).await?;
        Ok(events
            .into_iter()
            .filter_map(wire::Event::into_event)
            .collect())
    }

    /// The API has no history of an issue's body. Only its author and the writers can edit it, so
    /// a writer's issue needs none, and nor does one that was never edited.
    async fn last_edit(&self, issue: &IssueKey) -> Result<Option<Edit>, ForgeError> {
        let found = Issue::from(
            self.api
                .get::<wire::Issue>(ApiRoute::issue(issue_number(issue)?))
                .await?,
        );
        if let Some(author) = found.author
            && self.can_write(&author.login).await?
        {
            return Ok(None);
        }
        if edits::is_never_edited(&self.api, issue_number(issue)?).await? {
            return Ok(None);
        }
        Err(ForgeError::Denied(format!(
            "Gitea does not say when #{issue} was last edited, and its author cannot write to the \
             repository"
        )))
    }

    fn reports_every_edit(&self) -> bool {
        false
    }

    async fn issue_versions(&self, issue: &IssueKey) -> Result<IssueVersions, ForgeError> {
        history::of_issue(&self.api, issue_number(issue)?).await
    }

    async fn blockers(&self, issue: &IssueKey) -> Result<Vec<IssueKey>, ForgeError> {
        let route = ApiRoute::issue(issue_number(issue)?).at("dependencies");
        let blockers: Vec<wire::Blocker> = match pagination::all(&self.api, route).await {
            // The repository has turned dependencies off.
            Err(ForgeError::NotFound(_)) => Vec::new(),
            listed => listed?,
        };
        Ok(blockers
            .iter()
            .filter_map(wire::Blocker::key_if_open)
            .collect())
    }

    async fn comments(&self, issue: &IssueKey) -> Result<Vec<Comment>, ForgeError> {
        // This route is not paginated.
        let route = ApiRoute::issue(issue_number(issue)?).at("comments");
        Ok(convert(self.api.get::<Vec<wire::Comment>>(route).await?))
    }

    async fn attached_image(&self, address: &str) -> Result<Image, ForgeError> {
        attachment::download_image(&self.api.client, address).await
    }

    async fn add_comment(&self, issue: &IssueKey, body: &str) -> Result<PostedComment, ForgeError> {
        common::add_comment(&self.api, issue_number(issue)?, body).await
    }

    async fn edit_comment(
        &self,
        _issue: &IssueKey,
        comment: &CommentId,
        body: &str,
    ) -> Result<(), ForgeError> {
        common::edit_comment(&self.api, comment, body).await
    }

    async fn add_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        self.labels
            .add(&self.api, issue_number(issue)?, label)
            .await
    }

    async fn remove_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        labels::remove(&self.api, issue_number(issue)?, label).await
    }

    async fn close_issue(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        common::close_issue(&self.api, issue_number(issue)?).await
    }

    async fn reopen(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        common::reopen_issue(&self.api, issue_number(issue)?).await
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<IssueKey, ForgeError> {
        common::create_issue(&self.api, title, body).await
    }
}

#[async_trait]
impl Forge for Gitea {
    // This API serves a pull request's comments and labels as those of the issue with its number.
    async fn pull_comments(&self, pull: u64) -> Result<Vec<Comment>, ForgeError> {
        self.comments(&pull.into()).await
    }

    async fn add_pull_comment(&self, pull: u64, body: &str) -> Result<(), ForgeError> {
        self.add_comment(&pull.into(), body).await.map(drop)
    }

    async fn add_pull_label(&self, pull: u64, label: &str) -> Result<(), ForgeError> {
        self.add_label(&pull.into(), label).await
    }

    async fn pulls(&self, filter: PullFilter<'_>) -> Result<Vec<Pull>, ForgeError> {
        let in_state = |state: &str| ApiRoute::new("pulls").with("state", state);
        let mut listed: Vec<wire::Pull> = Vec::new();
        // There is no filter by branch, and reading every closed one would take minutes.
        if !matches!(filter, PullFilter::RecentlyMerged) {
            listed = pagination::all(&self.api, in_state("open")).await?;
        }
        if !matches!(filter, PullFilter::Open) {
            let route = in_state("closed").with("sort", "recentupdate");
            let closed: Vec<wire::Pull> =
                pagination::first(&self.api, route, MAX_CLOSED_PULLS).await?;
            listed.extend(closed);
        }
        // A pull request whose commits are gone is skipped, so that it does not fail the list.
        let readable = listed.into_iter().filter_map(|pull| {
            Pull::try_from(pull)
                .inspect_err(|error| tracing::debug!(%error, "leaving a pull request out"))
                .ok()
        });
        Ok(readable.filter(|pull| is_wanted(pull, filter)).collect())
    }

    async fn pull(&self, number: u64) -> Result<Option<Pull>, ForgeError> {
        let found = match self.api.get::<wire::Pull>(ApiRoute::pull(number)).await {
            // Gitea also answers 404 if the token has lost access to the repository.
            Err(ForgeError::NotFound(_)) => return self.api.repository().await.map(|_| None),
            found => found?,
        };
        let is_mergeable = found.mergeable;
        let mut pull = Pull::try_from(found)?;
        let mut tracker = self.mergeability.lock().await;
        pull.mergeability = tracker.observe(&pull, is_mergeable, Instant::now());
        Ok(Some(pull))
    }

    async fn pull_that_merged(&self, commit: &CommitId) -> Result<Option<MergedPull>, ForgeError> {
        history::pull_that_merged(&self.api, commit).await
    }

    async fn open_pull(&self, pull: NewPull<'_>) -> Result<Pull, ForgeError> {
        let prefix = if pull.is_draft { DRAFT_PREFIX } else { "" };
        let pull = json!({
            "head": pull.branch,
            "base": pull.base_branch,
            "title": format!("{prefix}{}", pull.title),
            "body": pull.body,
        });
        let reply = self
            .api
            .write(Method::POST, ApiRoute::new("pulls"), pull)
            .await?;
        Pull::try_from(reply.json::<wire::Pull>()?)
    }

    async fn edit_pull(&self, number: u64, edit: PullEdit<'_>) -> Result<(), ForgeError> {
        let mut title = edit.title.map(str::to_owned);
        if let Some(title) = &mut title
            && self
                .api
                .get::<wire::Pull>(ApiRoute::pull(number))
                .await?
                .draft
        {
            title.insert_str(0, DRAFT_PREFIX);
        }
        let edit = PullEdit {
            title: title.as_deref(),
            ..edit
        };
        common::edit_pull(&self.api, number, edit).await
    }

    async fn close_pull(&self, number: u64) -> Result<(), ForgeError> {
        common::close_pull(&self.api, number).await
    }

    async fn request_review(&self, pull: u64, reviewer: &str) -> Result<(), ForgeError> {
        common::request_review(&self.api, pull, reviewer).await
    }

    async fn add_assignee(&self, pull: u64, login: &str) -> Result<(), ForgeError> {
        // Gitea answers 500 for a login that it cannot assign, which would be retried for ever.
        if !permissions::is_assignable(&self.api, login).await? {
            return Err(ForgeError::Denied(format!(
                "{login} cannot be assigned in this repository"
            )));
        }
        // The request replaces the whole list of assignees.
        let mut assignees =
            Issue::from(self.api.get::<wire::Issue>(ApiRoute::issue(pull)).await?).assignees;
        assignees.push(login.to_owned());
        self.api
            .write(
                Method::PATCH,
                ApiRoute::issue(pull),
                json!({"assignees": assignees}),
            )
            .await?
            .check()
    }

    async fn mark_ready(&self, pull: u64) -> Result<(), ForgeError> {
        let draft: wire::Pull = self.api.get(ApiRoute::pull(pull)).await?;
        let change = json!({"title": without_draft_prefix(&draft.title)});
        self.api
            .write(Method::PATCH, ApiRoute::pull(pull), change)
            .await?
            .check()
    }

    async fn mark_draft(&self, pull: u64) -> Result<(), ForgeError> {
        let found: wire::Pull = self.api.get(ApiRoute::pull(pull)).await?;
        if found.draft || !found.is_open() {
            return Ok(());
        }
        let title = format!("{DRAFT_PREFIX}{}", without_draft_prefix(&found.title));
        let reply = self
            .api
            .write(Method::PATCH, ApiRoute::pull(pull), json!({"title": title}))
            .await?;
        if reply.json::<wire::Pull>()?.draft {
            return Ok(());
        }
        Err(ForgeError::Denied(format!(
            "#{pull} did not become a draft; add `WIP:` to Gitea's WORK_IN_PROGRESS_PREFIXES"
        )))
    }

    async fn reviews(&self, pull: u64) -> Result<Vec<Review>, ForgeError> {
        let listed = reviews::all(&self.api, pull).await?;
        Ok(listed
            .into_iter()
            .filter_map(wire::Review::submitted)
            .collect())
    }

    async fn line_comments(&self, pull: u64) -> Result<Vec<LineComment>, ForgeError> {
        let listed = reviews::all(&self.api, pull).await?;
        Ok(convert(
            reviews::line_comments(&self.api, pull, &listed).await?,
        ))
    }

    async fn reply_to_line_comment(
        &self,
        pull: u64,
        to: &LineComment,
        body: &str,
    ) -> Result<(), ForgeError> {
        let own_login = self.identity().await?.login;
        reviews::reply(&self.api, &own_login, pull, to.id, body).await
    }

    async fn post_review(&self, pull: u64, review: NewReview<'_>) -> Result<(), ForgeError> {
        let own_login = self.identity().await?.login;
        reviews::refuse_if_pending(&reviews::all(&self.api, pull).await?, &own_login, pull)?;
        let notes: Vec<Value> = review
            .notes
            .iter()
            .map(|note| json!({"path": note.path, "new_position": note.line, "body": note.body}))
            .collect();
        let review = json!({
            "commit_id": review.commit,
            "event": "COMMENT",
            "body": review.body,
            "comments": notes,
        });
        let route = ApiRoute::pull(pull).at("reviews");
        self.api.write(Method::POST, route, review).await?.check()
    }

    async fn merge(&self, pull: u64, merge: MergeRequest<'_>) -> Result<MergeResponse, ForgeError> {
        let route = ApiRoute::pull(pull).at("merge");
        let reply = self
            .api
            .write(Method::POST, route, merge::payload(merge))
            .await?;
        self.mergeability
            .lock()
            .await
            .record_reply(pull, merge.head, &reply)
    }

    async fn commit_rules(&self, _branch: &str) -> Result<CommitRules, ForgeError> {
        Ok(CommitRules {
            merge_methods: self.api.repository().await?.merge_methods(),
            ..CommitRules::default()
        })
    }

    /// Gitea has no merge queue.
    async fn queue_status(
        &self,
        _pull: u64,
        _request: Option<&str>,
    ) -> Result<QueueStatus, ForgeError> {
        Ok(QueueStatus::Absent { reason: None })
    }

    async fn dequeue(&self, _pull: u64) -> Result<(), ForgeError> {
        Ok(())
    }

    async fn checks(&self, commit: &CommitId) -> Result<CommitCiChecks, ForgeError> {
        ci::read_checks(&self.api, commit).await
    }

    async fn branch_rules(&self, branch: &str) -> Result<BranchRules, ForgeError> {
        // Only administrators may read the protection, but the branch itself names what we need.
        let route = ApiRoute::new("branches").at(branch);
        Ok(self.api.optional::<wire::Branch>(route).await?.into())
    }

    async fn rerun_failed_jobs(&self, _workflow_run: u64) -> Result<(), ForgeError> {
        Err(ForgeError::Invalid(
            "Gitea's API cannot run a job again".to_owned(),
        ))
    }

    async fn job_log(
        &self,
        commit: &CommitId,
        check: &CiCheck,
    ) -> Result<Option<String>, ForgeError> {
        ci::read_log(&self.api, commit, check).await
    }

    /// Gitea has no security alerts.
    async fn alerts(&self) -> Result<Vec<Alert>, ForgeError> {
        Ok(Vec::new())
    }
}

/// Gitea marks a draft by a prefix in its title.
fn without_draft_prefix(title: &str) -> &str {
    let rest = ["WIP:", "[WIP]"].into_iter().find_map(|prefix| {
        let (start, rest) = title.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    });
    rest.map_or(title, |rest| without_draft_prefix(rest.trim_start()))
}
