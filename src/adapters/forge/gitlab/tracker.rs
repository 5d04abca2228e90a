//! The tracker port on a GitLab project's issues.

use async_trait::async_trait;
use futures::{StreamExt, stream};
use http::Method;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use worktrain_actors::domain::{
    Comment, CommentId, Edit, Image, Issue, IssueEvent, IssueKey, IssueVersions, LabelListing,
    PostedComment, Revision,
};
use worktrain_actors::ports::{ForgeError, IssueFilter, IssuePages, NamesToCheck, Tracker};

use super::notes::{self, Note};
use super::{GitLab, escape, post_note, uploads, wire};
use crate::adapters::forge::rest::attachment;
use crate::adapters::forge::rest::common::{distinct_issues, issue_number};
use crate::adapters::forge::rest::route::ApiRoute;
use crate::adapters::net;

fn route(issue: &IssueKey) -> Result<ApiRoute, ForgeError> {
    issue_number(issue).map(ApiRoute::issue)
}

impl GitLab {
    async fn issue_notes(&self, issue: &IssueKey) -> Result<Vec<Note>, ForgeError> {
        let route = route(issue)?.at("notes").with("sort", "asc");
        let mut notes: Vec<Note> = self.api.list(route).await?;
        notes.sort_by_key(|note| note.id);
        Ok(notes)
    }
}

#[async_trait]
impl Tracker for GitLab {
    /// Confidential issues are left out, because a merge request would publish their text.
    async fn issues(&self, filter: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError> {
        distinct_issues(self.issue_pages(filter)).await
    }

    fn issue_pages<'a>(&'a self, filter: IssueFilter<'a>) -> IssuePages<'a> {
        let in_state = |state: &str| ApiRoute::new("issues").with("state", state);
        let route = match filter {
            IssueFilter::Open => in_state("opened"),
            IssueFilter::OpenWithLabel(label) => in_state("opened").with("labels", label),
            IssueFilter::OpenAssignedTo(login) => {
                in_state("opened").with("assignee_username", login)
            }
            IssueFilter::CreatedBy(login) => in_state("all").with("author_username", login),
            IssueFilter::Query(_) => {
                let reason = "GitLab's issues cannot be selected by a query";
                return stream::iter([Err(ForgeError::Invalid(reason.to_owned()))]).boxed();
            }
        };
        // One that we filed must still be found, or it would be filed again.
        let keeps_confidential = matches!(filter, IssueFilter::CreatedBy(_));
        let convert = move |issue: wire::Issue| {
            (keeps_confidential || !issue.is_confidential()).then(|| Issue::from(issue))
        };
        self.api.stream_filter_map(route, convert)
    }

    async fn issue(&self, issue: &IssueKey) -> Result<Option<Issue>, ForgeError> {
        match self.api.get::<wire::Issue>(route(issue)?).await {
            Ok(issue) if issue.moved_to_id.is_some() || issue.is_confidential() => Ok(None),
            Ok(issue) => Ok(Some(issue.into())),
            // A deleted issue and lost access both give 404. Only lost access also fails the list.
            Err(ForgeError::NotFound(_)) => {
                let list = ApiRoute::new("issues").with("per_page", 1);
                self.api.get::<Value>(list).await.map(|_| None)
            }
            Err(error) => Err(error),
        }
    }

    async fn events(&self, issue: &IssueKey) -> Result<Vec<IssueEvent>, ForgeError> {
        let labels = route(issue)?.at("resource_label_events");
        let labels: Vec<notes::LabelEvent> = self.api.list(labels).await?;
        Ok(notes::events(&self.issue_notes(issue).await?, labels))
    }

    async fn last_edit(&self, issue: &IssueKey) -> Result<Option<Edit>, ForgeError> {
        let notes = self.issue_notes(issue).await?;
        Ok(notes.iter().rev().find_map(Note::edit))
    }

    /// The API has no earlier versions of a description.
    async fn issue_versions(&self, issue: &IssueKey) -> Result<IssueVersions, ForgeError> {
        let found = Issue::from(self.api.get::<wire::Issue>(route(issue)?).await?);
        let notes = self.issue_notes(issue).await?;
        let edit = notes.iter().rev().find_map(Note::edit);
        Ok(IssueVersions {
            title: found.title,
            renames: notes.iter().filter_map(Note::rename).collect(),
            revisions: vec![Revision {
                at: edit.map_or(found.created_at, |edit| edit.at),
                body: found.body,
            }],
        })
    }

    /// On Free, every link is of the type `relates_to`.
    async fn blockers(&self, issue: &IssueKey) -> Result<Vec<IssueKey>, ForgeError> {
        let links: Vec<wire::LinkedIssue> = self.api.get(route(issue)?.at("links")).await?;
        Ok(links
            .into_iter()
            .filter(|it| it.link_type.as_deref() == Some("is_blocked_by") && it.state == "opened")
            .map(|it| it.iid.into())
            .collect())
    }

    async fn comments(&self, issue: &IssueKey) -> Result<Vec<Comment>, ForgeError> {
        let notes = self.issue_notes(issue).await?.into_iter();
        let comments = notes.filter(Note::is_comment);
        Ok(comments.map(Note::into_comment).collect())
    }

    async fn attached_image(&self, address: &str) -> Result<Image, ForgeError> {
        let route = uploads::route(&self.api.client.base, address);
        let url = route
            .ok_or_else(attachment::foreign)?
            .under(&self.api.root().await?)?;
        let token = self.api.client.token().await?;
        let header = net::secret_header(&format!("Bearer {}", token.expose_secret()))?;
        attachment::fetch_image(url, Some(header), |_| true).await
    }

    async fn add_comment(&self, issue: &IssueKey, body: &str) -> Result<PostedComment, ForgeError> {
        let note = post_note(&self.api, route(issue)?, body).await?;
        Ok(note.into_comment().into())
    }

    async fn edit_comment(
        &self,
        issue: &IssueKey,
        comment: &CommentId,
        body: &str,
    ) -> Result<(), ForgeError> {
        let route = route(issue)?.at("notes").at(&comment.0);
        self.update(route, json!({"body": escape::body(body)}))
            .await
    }

    async fn add_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        self.label(route(issue)?, label).await
    }

    async fn remove_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        self.update(route(issue)?, json!({"remove_labels": label}))
            .await
    }

    async fn close_issue(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        self.update(route(issue)?, json!({"state_event": "close"}))
            .await
    }

    async fn reopen(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        self.update(route(issue)?, json!({"state_event": "reopen"}))
            .await
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<IssueKey, ForgeError> {
        let issue =
            json!({"title": escape::title(title, false), "description": escape::body(body)});
        let reply = self
            .api
            .write(Method::POST, ApiRoute::new("issues"), issue)
            .await?;
        Ok(reply.json::<wire::Issue>()?.iid.into())
    }

    /// GitLab keeps `Go` and `go` apart, but an event of either one approves, so both have the name.
    async fn renamable_labels(&self, name: &str) -> Result<Option<LabelListing>, ForgeError> {
        let labels: Vec<wire::Label> = self.api.list(ApiRoute::new("labels")).await?;
        let name = name.to_lowercase();
        let ids = |has_name: bool| {
            let chosen = labels
                .iter()
                .filter(|it| (it.name.to_lowercase() == name) == has_name);
            chosen.map(|label| label.id.to_string()).collect()
        };
        Ok(Some(LabelListing::Undated {
            named: ids(true),
            others: ids(false),
        }))
    }

    async fn problems(&self, names: &NamesToCheck<'_>) -> Result<Vec<String>, ForgeError> {
        let labels: Vec<wire::Named> = self.api.list(ApiRoute::new("labels")).await?;
        let wanted = names.labels.iter();
        Ok(wanted
            .filter(|name| labels.iter().all(|label| label.name != **name))
            .map(|name| format!("the project has no label `{name}`; GitLab's labels match by case"))
            .collect())
    }
}
