//! The forge and tracker ports on GitHub's API.

mod ci;
mod history;
mod merge;
mod merge_queue;
mod reviewer;
#[cfg(test)]
mod tests;
mod typed_routes;
mod wire;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, StatusCode};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use worktrain_actors::domain::{
    Alert, BranchRules, CiCheck, Comment, CommentId, CommitCiChecks, CommitId, CommitRules, Edit,
    Image, Issue, IssueEvent, IssueKey, IssueVersions, LineComment, MergeResponse, MergedPull,
    PostedComment, Pull, QueueStatus, Review,
};
use worktrain_actors::ports::{
    Accounts, Forge, ForgeError, GitError, Identity, IssueFilter, IssuePages, MergeRequest,
    NewPull, NewReview, PullEdit, PullFilter, Tracker,
};
use worktrain_config::ForgeSource;

use super::rest::api::{self, Api};
use super::rest::attachment;
use super::rest::client::Client;
use super::rest::common::{self, distinct_issues, is_wanted, issue_number};
use super::rest::job_log;
use super::rest::route::ApiRoute;
use super::rest::transport::Call;
use super::rest::wire::{convert, names};
use crate::adapters::git::TokenSource;

const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) {
    repository(owner: $owner, name: $name) {
        issue(number: $number) { lastEditedAt editor { __typename login } }
    }
}";

const MARK_READY: &str = "mutation($id: ID!) {
    markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}";

const MARK_DRAFT: &str = "mutation($id: ID!) {
    convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}";

/// One repository on GitHub or on an Enterprise Server.
pub struct GitHub {
    api: Api,
    identity: OnceCell<Identity>,
    commit_email: OnceCell<String>,
    queues: merge_queue::MergeQueueCache,
}

impl GitHub {
    /// Validates the credentials' format, without sending a request.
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
            api: Api::new(client, owner, name, api::by_id),
            identity: OnceCell::new(),
            commit_email: OnceCell::new(),
            queues: merge_queue::MergeQueueCache::default(),
        }
    }

    async fn fetch_identity(&self) -> Result<Identity, ForgeError> {
        let repository = self.api.repository().await?;
        let host = self.api.client.base.host_str().unwrap_or_default();
        Ok(Identity {
            scope: format!("{host}/{}", repository.id),
            login: self.api.client.login().await?,
        })
    }

    /// The address includes the account id, so it stays valid after the account is renamed.
    async fn fetch_no_reply_email(&self) -> Result<String, ForgeError> {
        let (login, client) = (self.identity().await?.login, &self.api.client);
        let route = match login.ends_with("[bot]") {
            true => ApiRoute::new("users").at(&login),
            false => ApiRoute::new("user"),
        };
        let account: wire::Account = client
            .send(&Call::get(route.under(&client.base)?))
            .await?
            .json()?;
        let domain = client.base.domain().unwrap_or("github.com");
        let domain = domain.strip_prefix("api.").unwrap_or(domain);
        Ok(format!("{}+{login}@users.noreply.{domain}", account.id))
    }

    /// The rulesets' rules for a branch, and its classic protection if the token may read that.
    async fn fetch_rules(
        &self,
        branch: &str,
    ) -> Result<(Vec<wire::Rule>, wire::Protection), ForgeError> {
        let rules = self
            .api
            .optional_list(ApiRoute::new("rules").at("branches").at(branch))
            .await?;
        let protection = self
            .api
            .optional(ApiRoute::new("branches").at(branch).at("protection"))
            .await?;
        Ok((rules, protection))
    }
}

/// Sorts a list so that a new item changes only the last of its cached pages.
fn oldest_first(route: ApiRoute) -> ApiRoute {
    route.with("sort", "created").with("direction", "asc")
}

#[async_trait]
impl TokenSource for GitHub {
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
impl Accounts for GitHub {
    async fn identity(&self) -> Result<Identity, ForgeError> {
        self.identity
            .get_or_try_init(|| self.fetch_identity())
            .await
            .cloned()
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        let route = ApiRoute::new("collaborators").at(login).at("permission");
        let read = self.api.get::<wire::Permission>(route.clone());
        match self.api.unless_recently_refused(route, read).await {
            Ok(permission) => Ok(permission.can_write()),
            Err(ForgeError::NotFound(_)) => Ok(false),
            // A refusal is an error, because `false` would silently treat every user as an
            // outsider.
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Tracker for GitHub {
    async fn issues(&self, filter: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError> {
        let mut issues = distinct_issues(self.issue_pages(filter)).await?;
        issues.reverse();
        Ok(issues)
    }

    fn issue_pages<'a>(&'a self, filter: IssueFilter<'a>) -> IssuePages<'a> {
        let open = ApiRoute::new("issues").with("state", "open");
        let (route, label) = match filter {
            IssueFilter::Open => (open, None),
            // GitHub would split this label at the comma, so it is filtered locally.
            IssueFilter::OpenWithLabel(label) if label.contains(',') => (open, Some(label)),
            IssueFilter::OpenWithLabel(label) => (open.with("labels", label), None),
            IssueFilter::OpenAssignedTo(login) => (open.with("assignee", login), None),
            IssueFilter::Query(_) => {
                let refusal = ForgeError::Invalid("GitHub takes no query".to_owned());
                return stream::iter([Err(refusal)]).boxed();
            }
            IssueFilter::CreatedBy(login) => (
                ApiRoute::new("issues")
                    .with("state", "all")
                    .with("creator", login),
                None,
            ),
        };
        let keep = move |issue: wire::Issue| {
            let has_label = label.is_none_or(|label| wire::has_label(&issue.labels, label));
            (has_label && !issue.is_pull()).then(|| Issue::from(issue))
        };
        self.api.stream_filter_map(oldest_first(route), keep)
    }

    async fn issue(&self, issue: &IssueKey) -> Result<Option<Issue>, ForgeError> {
        let reply = self
            .api
            .send(Method::GET, ApiRoute::issue(issue_number(issue)?), None)
            .await?;
        if reply.moved_to().is_some() || reply.is_deleted() {
            return Ok(None);
        }
        Ok(Some(reply.json::<wire::Issue>()?.into()))
    }

    async fn events(&self, issue: &IssueKey) -> Result<Vec<IssueEvent>, ForgeError> {
        let route = ApiRoute::issue(issue_number(issue)?).at("events");
        Ok(convert(self.api.list::<wire::Event>(route).await?))
    }

    async fn last_edit(&self, issue: &IssueKey) -> Result<Option<Edit>, ForgeError> {
        let variables = self.api.variables_for(issue_number(issue)?).await?;
        let edit: wire::LastEdit = self
            .api
            .client
            .query(LAST_EDIT, variables, "/repository/issue")
            .await?;
        Ok(edit.into_edit())
    }

    async fn issue_versions(&self, issue: &IssueKey) -> Result<IssueVersions, ForgeError> {
        history::of_issue(&self.api, issue_number(issue)?).await
    }

    async fn blockers(&self, issue: &IssueKey) -> Result<Vec<IssueKey>, ForgeError> {
        let route = ApiRoute::issue(issue_number(issue)?)
            .at("dependencies")
            .at("blocked_by");
        let blockers: Vec<Issue> = convert(self.api.optional_list::<wire::Issue>(route).await?);
        let open = blockers.into_iter().filter(|blocker| blocker.is_open);
        Ok(open.map(|blocker| blocker.key).collect())
    }

    async fn comments(&self, issue: &IssueKey) -> Result<Vec<Comment>, ForgeError> {
        let route = ApiRoute::issue(issue_number(issue)?).at("comments");
        Ok(convert(self.api.list::<wire::Comment>(route).await?))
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
        self.ensure_label(issue, label).await.map(drop)
    }

    // Adding a label again changes nothing, and the reply lists all of the issue's labels.
    async fn ensure_label(&self, issue: &IssueKey, label: &str) -> Result<Vec<String>, ForgeError> {
        let reply = typed_routes::add_label(&self.api, issue_number(issue)?, label).await?;
        let labels: Vec<wire::Label> = reply.json()?;
        if wire::has_label(&labels, label) {
            return Ok(names(labels));
        }
        Err(ForgeError::Denied(format!(
            "GitHub dropped the label {label:?} on #{issue}; the token needs issues=write"
        )))
    }

    async fn remove_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        let route = ApiRoute::issue(issue_number(issue)?).at("labels").at(label);
        let reply = self.api.send(Method::DELETE, route, None).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(()),
            _ => reply.check(),
        }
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
impl Forge for GitHub {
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
        let listed: Vec<wire::Pull> = match filter {
            PullFilter::Open => {
                let keep = |pull: wire::Pull| Some(Pull::from(pull));
                let route = oldest_first(in_state("open"));
                let mut pulls = self.api.stream_filter_map(route, keep).try_concat().await?;
                pulls.reverse();
                return Ok(pulls);
            }
            PullFilter::FromBranch(branch) => {
                // The owner in the settings is out of date once the repository is transferred.
                let owner = self.api.repository().await?.owner.login;
                let head = format!("{owner}:{branch}");
                self.api.list(in_state("all").with("head", head)).await?
            }
            PullFilter::RecentlyMerged => {
                let route = in_state("closed")
                    .with("sort", "updated")
                    .with("direction", "desc");
                self.api.get(route.paged()).await?
            }
        };
        Ok(listed
            .into_iter()
            .map(Pull::from)
            .filter(|pull| is_wanted(pull, filter))
            .collect())
    }

    async fn pull(&self, number: u64) -> Result<Option<Pull>, ForgeError> {
        match self.api.get::<wire::Pull>(ApiRoute::pull(number)).await {
            Ok(pull) => Ok(Some(pull.into())),
            // GitHub also answers 404 if the token has lost access to the repository.
            Err(ForgeError::NotFound(_)) => self.api.repository().await.map(|_| None),
            Err(error) => Err(error),
        }
    }

    async fn pull_that_merged(&self, commit: &CommitId) -> Result<Option<MergedPull>, ForgeError> {
        history::pull_that_merged(&self.api, commit).await
    }

    async fn open_pull(&self, pull: NewPull<'_>) -> Result<Pull, ForgeError> {
        let reply = typed_routes::open_pull(&self.api, pull).await?;
        self.api.client.cache_written(&reply).await;
        Ok(reply.json::<wire::Pull>()?.into())
    }

    async fn edit_pull(&self, number: u64, edit: PullEdit<'_>) -> Result<(), ForgeError> {
        common::edit_pull(&self.api, number, edit).await
    }

    async fn close_pull(&self, number: u64) -> Result<(), ForgeError> {
        common::close_pull(&self.api, number).await
    }

    async fn request_review(&self, pull: u64, reviewer: &str) -> Result<(), ForgeError> {
        common::request_review(&self.api, pull, reviewer).await
    }

    async fn add_assignee(&self, pull: u64, login: &str) -> Result<(), ForgeError> {
        let reply = typed_routes::add_assignee(&self.api, pull, login).await?;
        let assignees = Issue::from(reply.json::<wire::Issue>()?).assignees;
        if assignees
            .iter()
            .any(|assignee| assignee.eq_ignore_ascii_case(login))
        {
            return Ok(());
        }
        Err(ForgeError::Denied(format!(
            "GitHub did not assign #{pull} to {login}, who may lack access to the repository"
        )))
    }

    async fn mark_ready(&self, pull: u64) -> Result<(), ForgeError> {
        let pull: Value = self.api.get(ApiRoute::pull(pull)).await?;
        let variables = json!({"id": pull["node_id"]});
        self.api.client.mutate(MARK_READY, variables).await
    }

    async fn mark_draft(&self, pull: u64) -> Result<(), ForgeError> {
        let pull: Value = self.api.get(ApiRoute::pull(pull)).await?;
        if pull["draft"] == true || pull["state"] != "open" {
            return Ok(());
        }
        let variables = json!({"id": pull["node_id"]});
        self.api.client.mutate(MARK_DRAFT, variables).await
    }

    async fn reviews(&self, pull: u64) -> Result<Vec<Review>, ForgeError> {
        let reviews: Vec<wire::Review> = self.api.list(ApiRoute::pull(pull).at("reviews")).await?;
        Ok(reviews
            .into_iter()
            .filter_map(wire::Review::submitted)
            .collect())
    }

    async fn line_comments(&self, pull: u64) -> Result<Vec<LineComment>, ForgeError> {
        let route = ApiRoute::pull(pull).at("comments");
        Ok(convert(self.api.list::<wire::LineComment>(route).await?))
    }

    async fn reply_to_line_comment(
        &self,
        pull: u64,
        to: &LineComment,
        body: &str,
    ) -> Result<(), ForgeError> {
        let route = ApiRoute::pull(pull).at("comments");
        let comments: Vec<wire::LineComment> = self.api.list(route.clone()).await?;
        let comment = common::find_line_comment(comments, to.id)?;
        // GitHub accepts a reply only to the first comment of a thread.
        let first = comment.position.in_reply_to_id.unwrap_or(comment.id);
        let route = route.at(first).at("replies");
        self.api
            .write(Method::POST, route, json!({"body": body}))
            .await?
            .check()
    }

    async fn post_review(&self, pull: u64, review: NewReview<'_>) -> Result<(), ForgeError> {
        let mut review = wire::pending_review_payload(review);
        review["event"] = json!("COMMENT");
        self.api
            .write(Method::POST, ApiRoute::pull(pull).at("reviews"), review)
            .await?
            .check()
    }

    async fn merge(&self, pull: u64, merge: MergeRequest<'_>) -> Result<MergeResponse, ForgeError> {
        merge::request(&self.api, pull, merge).await
    }

    async fn commit_rules(&self, branch: &str) -> Result<CommitRules, ForgeError> {
        let (rules, protection) = self.fetch_rules(branch).await?;
        Ok(wire::commit_rules(
            &self.api.repository().await?,
            &rules,
            &protection,
        ))
    }

    async fn queue_status(
        &self,
        pull: u64,
        request: Option<&str>,
    ) -> Result<QueueStatus, ForgeError> {
        merge_queue::status(&self.api, pull, request).await
    }

    async fn dequeue(&self, pull: u64) -> Result<(), ForgeError> {
        merge_queue::dequeue(&self.api, pull).await
    }

    async fn checks(&self, commit: &CommitId) -> Result<CommitCiChecks, ForgeError> {
        ci::read_checks(&self.api, commit).await
    }

    async fn branch_rules(&self, name: &str) -> Result<BranchRules, ForgeError> {
        let (rules, protection) = self.fetch_rules(name).await?;
        // Only administrators may read the protection, but the branch itself names its checks.
        let branch: wire::Branch = self
            .api
            .optional(ApiRoute::new("branches").at(name))
            .await?;
        let mut rules =
            wire::branch_rules(rules, [protection, branch.protection.unwrap_or_default()]);
        if branch.protected && !rules.has_merge_queue {
            rules.has_merge_queue = self.queues.exists(&self.api, name).await?;
        }
        Ok(rules)
    }

    async fn rerun_failed_jobs(&self, workflow_run: u64) -> Result<(), ForgeError> {
        typed_routes::rerun_failed_jobs(&self.api, workflow_run)
            .await?
            .check()
    }

    async fn job_log(
        &self,
        _commit: &CommitId,
        check: &CiCheck,
    ) -> Result<Option<String>, ForgeError> {
        match check.job {
            Some(job) => job_log::read(&self.api, job).await.map(Some),
            None => Ok(None),
        }
    }

    async fn alerts(&self) -> Result<Vec<Alert>, ForgeError> {
        let route = ApiRoute::new("dependabot")
            .at("alerts")
            .with("state", "open");
        Ok(convert(self.api.list::<wire::Alert>(route).await?))
    }
}
