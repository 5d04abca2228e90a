//! The tracker port on Jira Cloud and Jira Data Center.

mod api;
mod changelog;
mod comments;
mod issues;
mod jql;
mod marker;
mod pictures;
mod problems;
mod statuses;
#[cfg(test)]
mod tests;
mod text;
mod wire;

use std::collections::HashMap;

use async_trait::async_trait;
use http::Method;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;
use url::{Position, Url};
use worktrain_actors::domain::{
    Comment, CommentId, Edit, Image, Issue, IssueEvent, IssueKey, IssueVersions, PostedComment,
};
use worktrain_actors::ports::{Accounts, ForgeError, Identity, IssueFilter, NamesToCheck, Tracker};
use worktrain_config::{JiraProject, RepositorySelector, TrackerSource};

use crate::adapters::forge::rest::route::ApiRoute;
use crate::adapters::net;
use api::{Api, Edition};
use statuses::Target;

/// Jira's limit, in UTF-16 code units.
const MAX_SUMMARY_LENGTH: usize = 255;

pub struct Jira {
    api: Api,
    project: JiraProject,
    writers: Vec<String>,
    done_status: Option<String>,
    selector: Option<RepositorySelector>,
    identity: OnceCell<Identity>,
    /// The site's priorities, most urgent first, and when they were read.
    priorities: Mutex<Option<(Instant, Vec<wire::Id>)>>,
    /// The markers of our issues by id. Data Center's search returns no properties.
    markers: Mutex<HashMap<String, Option<marker::Stored>>>,
    /// The open blockers that the last search showed. Each entry saves one request.
    listed_blockers: Mutex<HashMap<IssueKey, Vec<IssueKey>>>,
}

impl Jira {
    pub fn new(source: &TrackerSource, project: &JiraProject) -> Result<Self, ForgeError> {
        Ok(Self {
            api: Api::new(source, project)?,
            project: project.clone(),
            writers: source.writers.clone(),
            done_status: source.statuses.done.clone(),
            selector: source.selector.clone(),
            identity: OnceCell::new(),
            priorities: Mutex::default(),
            markers: Mutex::default(),
            listed_blockers: Mutex::default(),
        })
    }

    /// The number in a key of this project.
    fn number(&self, key: &str) -> Option<u64> {
        let (project, number) = key.rsplit_once('-')?;
        let number = IssueKey::new(number).number()?;
        project
            .eq_ignore_ascii_case(&self.project.key)
            .then_some(number)
    }

    /// Refuses other keys, because the token can reach other projects, and a number is an id there.
    fn route(&self, key: &IssueKey) -> Result<ApiRoute, ForgeError> {
        match self.number(key.as_str()) {
            Some(_) => Ok(ApiRoute::new("issue").at(key)),
            None => Err(ForgeError::Invalid(format!(
                "{key} is not a key of the project {}",
                self.project.key
            ))),
        }
    }

    fn project_route(&self) -> ApiRoute {
        ApiRoute::new("project").at(&self.project.key)
    }

    fn page_of(&self, key: &IssueKey) -> Url {
        let mut url = self.api.client.base.clone();
        let path = format!("{}/browse/{key}", url.path().trim_end_matches('/'));
        url.set_path(&path);
        url
    }

    fn markdown(&self, key: &IssueKey, rich_text: Option<&RawValue>) -> String {
        markdown(rich_text, &|name| self.picture_address(key, name))
    }

    async fn account(&self, login: &str) -> Result<Option<wire::Account>, ForgeError> {
        let parameter = match self.api.edition {
            Edition::Cloud => "accountId",
            Edition::DataCenter => "key",
        };
        let route = ApiRoute::new("user").with(parameter, login);
        self.api
            .find(route.with("expand", "groups,applicationRoles"))
            .await
    }

    async fn read_identity(&self) -> Result<Identity, ForgeError> {
        let own: wire::User = self.api.get(ApiRoute::new("myself")).await?;
        let project: wire::Id = self.api.get(self.project_route()).await?;
        let nameless = || net::unavailable("Jira names no account for the token".to_owned());
        let site = &self.api.client.base[Position::BeforeHost..Position::AfterPort];
        Ok(Identity {
            scope: format!("{site}/jira/{}", project.id),
            login: own.login().ok_or_else(nameless)?.to_owned(),
        })
    }

    async fn change_labels(&self, key: &IssueKey, change: Value) -> Result<(), ForgeError> {
        let body = json!({"update": {"labels": [change]}});
        match self.api.write(Method::PUT, self.route(key)?, body).await {
            // Jira answers 400 if the field is not on the edit screen, or editing is not permitted.
            Err(ForgeError::Invalid(reason)) if reason.contains("cannot be set") => {
                Err(ForgeError::Denied(reason))
            }
            outcome => outcome.map(drop),
        }
    }
}

#[async_trait]
impl Accounts for Jira {
    async fn identity(&self) -> Result<Identity, ForgeError> {
        let identity = self.identity.get_or_try_init(|| self.read_identity());
        identity.await.cloned()
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        Ok(self.writer_name(login).await?.is_some())
    }

    async fn writer_name(&self, login: &str) -> Result<Option<String>, ForgeError> {
        if self.writers.is_empty() {
            return Ok(None);
        }
        let account = self.account(login).await?;
        let writer = account.filter(|it| it.is_licensed_member_of(&self.writers));
        Ok(writer.map(|it| it.display_name.unwrap_or_default()))
    }
}

#[async_trait]
impl Tracker for Jira {
    async fn issues(&self, filter: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError> {
        self.search(filter).await
    }

    async fn issue(&self, issue: &IssueKey) -> Result<Option<Issue>, ForgeError> {
        let route = self.with_fields(self.route(issue)?);
        match self.api.find::<wire::Issue>(route).await? {
            // The old key of a moved issue still works, and gives the new one.
            Some(found) if self.number(&found.key).is_none() => Ok(None),
            Some(found) => self.convert(found).await.map(Some),
            // Jira answers 404 for a deleted issue, but also when the token loses the project.
            None => {
                let project = self.api.get::<wire::Id>(self.project_route()).await;
                project.map(|_| None)
            }
        }
    }

    async fn events(&self, issue: &IssueKey) -> Result<Vec<IssueEvent>, ForgeError> {
        Ok(self.changelog(issue).await?.events())
    }

    async fn last_edit(&self, issue: &IssueKey) -> Result<Option<Edit>, ForgeError> {
        let changelog = self.changelog(issue).await?;
        let edit = changelog.last_description_edit();
        // Neither a writer's attachment nor a writer's edit may hide an outsider's earlier change.
        if let Some(upload) = changelog.last_attachment_by_creator()
            && let Some(creator) = &upload.editor
            && !self.can_write(&creator.login).await?
        {
            let is_upload_last = match edit.as_ref().filter(|edit| edit.at >= upload.at) {
                None => true,
                Some(later) => match &later.editor {
                    Some(editor) => self.can_write(&editor.login).await?,
                    None => false,
                },
            };
            if is_upload_last {
                return Ok(Some(upload));
            }
        }
        Ok(edit)
    }

    async fn issue_versions(&self, issue: &IssueKey) -> Result<IssueVersions, ForgeError> {
        let changelog = self.changelog(issue).await?;
        let body = self.body(issue, &changelog.fields);
        Ok(changelog.versions(body, |wiki| {
            text::to_markdown(&json!(wiki), &|name| self.picture_address(issue, name))
        }))
    }

    async fn blockers(&self, issue: &IssueKey) -> Result<Vec<IssueKey>, ForgeError> {
        let listed = self.listed_blockers.lock().await.remove(issue);
        match listed {
            Some(blockers) => Ok(blockers),
            None => Ok(self.fields(issue).await?.open_blockers()),
        }
    }

    async fn comments(&self, issue: &IssueKey) -> Result<Vec<Comment>, ForgeError> {
        self.read_comments(issue).await
    }

    async fn attached_image(&self, address: &str) -> Result<Image, ForgeError> {
        self.download(address).await
    }

    async fn add_comment(&self, issue: &IssueKey, body: &str) -> Result<PostedComment, ForgeError> {
        let route = self.route(issue)?.at("comment");
        let reply = self.write_comment(Method::POST, route, body).await?;
        let comment: wire::Comment = reply.json()?;
        Ok(PostedComment {
            cursor: comments::cursor(&comment),
            id: CommentId(comment.id),
        })
    }

    async fn edit_comment(
        &self,
        issue: &IssueKey,
        comment: &CommentId,
        body: &str,
    ) -> Result<(), ForgeError> {
        let route = self.route(issue)?.at("comment").at(&comment.0);
        self.write_comment(Method::PUT, route, body).await.map(drop)
    }

    async fn add_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        self.change_labels(issue, json!({"add": label})).await
    }

    async fn remove_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        self.change_labels(issue, json!({"remove": label})).await
    }

    async fn close_issue(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        let done = self.done_status.as_deref();
        self.move_to(issue, done.map_or(Target::Done, Target::Named))
            .await
    }

    async fn reopen(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        self.move_to(issue, Target::Open).await
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<IssueKey, ForgeError> {
        let (name, markdown) = marker::split(body);
        let mut issue = json!({
            "fields": {
                "project": {"key": self.project.key},
                "issuetype": {"name": self.project.issue_type},
                "summary": summary(title),
                "description": text::from_markdown(markdown, self.api.edition),
            },
            "properties": [marker::property(name, None)],
        });
        if let Some(RepositorySelector::Component(component)) = &self.selector {
            issue["fields"]["components"] = json!([{"name": component}]);
        }
        let route = ApiRoute::new("issue");
        let reply = self.api.write(Method::POST, route, issue).await?;
        Ok(IssueKey::new(reply.json::<wire::Key>()?.key))
    }

    async fn set_status(&self, issue: &IssueKey, status: &str) -> Result<(), ForgeError> {
        self.move_to(issue, Target::Named(status)).await
    }

    async fn problems(&self, names: &NamesToCheck<'_>) -> Result<Vec<String>, ForgeError> {
        self.find_problems(names).await
    }
}

/// Jira refuses a summary that is too long or has a line break.
fn summary(title: &str) -> String {
    let mut length = 0;
    let fits = |character: &char| {
        length += character.len_utf16();
        length <= MAX_SUMMARY_LENGTH
    };
    let line = title.replace(char::is_control, " ");
    line.chars().take_while(fits).collect()
}

/// `address` gives the address of the picture with a file name.
fn markdown(rich_text: Option<&RawValue>, address: &dyn Fn(&str) -> String) -> String {
    match rich_text.map(|it| serde_json::from_str::<Value>(it.get())) {
        Some(Ok(body)) => text::to_markdown(&body, address),
        Some(Err(error)) => format!("(This text cannot be read: {error}.)"),
        None => String::new(),
    }
}
