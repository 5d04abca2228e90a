//! The parts of the forge and tracker ports that several forges share.

use std::collections::HashSet;

use futures::TryStreamExt;
use http::Method;
use secrecy::SecretString;
use serde_json::json;
use worktrain_actors::domain::{
    Comment, CommentId, Issue, IssueKey, PostedComment, Pull, PullState,
};
use worktrain_actors::ports::{ForgeError, GitError, IssuePages, PullEdit, PullFilter};

use super::api::Api;
use super::route::ApiRoute;
use super::wire;

pub async fn token(api: &Api) -> Result<SecretString, GitError> {
    let token = api.client.token().await;
    token.map_err(|error| GitError::Unavailable(error.to_string()))
}

/// GitHub and Gitea number their issues.
pub fn issue_number(issue: &IssueKey) -> Result<u64, ForgeError> {
    let invalid = || ForgeError::Invalid(format!("{issue} is not an issue number"));
    issue.number().ok_or_else(invalid)
}

/// Joins the pages. An issue that is opened during pagination makes another appear on two of them.
pub async fn distinct_issues(pages: IssuePages<'_>) -> Result<Vec<Issue>, ForgeError> {
    let (mut issues, mut seen): (Vec<Issue>, _) = (pages.try_concat().await?, HashSet::new());
    issues.retain(|issue| seen.insert(issue.id));
    Ok(issues)
}

pub async fn add_comment(api: &Api, number: u64, body: &str) -> Result<PostedComment, ForgeError> {
    let route = ApiRoute::issue(number).at("comments");
    let reply = api
        .write(Method::POST, route, json!({"body": body}))
        .await?;
    Ok(Comment::from(reply.json::<wire::Comment>()?).into())
}

pub async fn edit_comment(api: &Api, comment: &CommentId, body: &str) -> Result<(), ForgeError> {
    let route = ApiRoute::new("issues").at("comments").at(&comment.0);
    api.write(Method::PATCH, route, json!({"body": body}))
        .await?
        .check()
}

pub async fn close_issue(api: &Api, issue: u64) -> Result<(), ForgeError> {
    let change = json!({"state": "closed", "state_reason": "completed"});
    api.write(Method::PATCH, ApiRoute::issue(issue), change)
        .await?
        .check()
}

pub async fn reopen_issue(api: &Api, issue: u64) -> Result<(), ForgeError> {
    let change = json!({"state": "open", "state_reason": "reopened"});
    api.write(Method::PATCH, ApiRoute::issue(issue), change)
        .await?
        .check()
}

pub async fn create_issue(api: &Api, title: &str, body: &str) -> Result<IssueKey, ForgeError> {
    let issue = json!({"title": title, "body": body});
    let reply = api
        .write(Method::POST, ApiRoute::new("issues"), issue)
        .await?;
    Ok(reply.json::<wire::Issue>()?.number.into())
}

pub async fn edit_pull(api: &Api, number: u64, edit: PullEdit<'_>) -> Result<(), ForgeError> {
    let fields = [("title", edit.title), ("body", edit.body)].into_iter();
    let change = fields
        .filter_map(|(name, text)| Some((name, text?)))
        .collect();
    let reply = api
        .write(Method::PATCH, ApiRoute::pull(number), change)
        .await?;
    api.client.cache_written(&reply).await;
    reply.check()
}

pub async fn close_pull(api: &Api, number: u64) -> Result<(), ForgeError> {
    let change = json!({"state": "closed"});
    api.write(Method::PATCH, ApiRoute::pull(number), change)
        .await?
        .check()
}

pub async fn request_review(api: &Api, pull: u64, reviewer: &str) -> Result<(), ForgeError> {
    let request = match reviewer.split_once('/') {
        Some((_, team)) => json!({"team_reviewers": [team]}),
        None => json!({"reviewers": [reviewer]}),
    };
    let route = ApiRoute::pull(pull).at("requested_reviewers");
    api.write(Method::POST, route, request).await?.check()
}

pub fn find_line_comment<Position>(
    comments: Vec<wire::LineComment<Position>>,
    id: u64,
) -> Result<wire::LineComment<Position>, ForgeError> {
    let found = comments.into_iter().find(|comment| comment.id == id);
    found.ok_or_else(|| ForgeError::NotFound(format!("line comment {id}")))
}

/// Filters on our side, because a server's filter may return too much.
pub fn is_wanted(pull: &Pull, filter: PullFilter<'_>) -> bool {
    match filter {
        PullFilter::Open => true,
        PullFilter::FromBranch(branch) => pull.head_branch == branch && !pull.is_from_fork,
        PullFilter::RecentlyMerged => pull.state == PullState::Merged,
    }
}

pub fn unknown_email(error: ForgeError) -> GitError {
    let text = format!("cannot find the address to commit with: {error}");
    match error {
        ForgeError::Unavailable { .. } | ForgeError::Unauthorized(_) => GitError::Unavailable(text),
        ForgeError::Denied(_) | ForgeError::NotFound(_) | ForgeError::Invalid(_) => {
            GitError::Failed(format!("{text}; set `commit.email`"))
        }
    }
}
