//! The tracker port on one team in Linear. A login is a user's id, which never changes.

mod client;
mod history;
mod marker;
mod mentions;
mod operations;
mod problems;
#[cfg(test)]
mod tests;
mod wire;

use std::cmp::Reverse;
use std::collections::HashMap;

use async_trait::async_trait;
use hashlink::LruCache;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};
use uuid::Uuid;
use worktrain_actors::domain::{
    Comment, CommentId, DatedLabel, Edit, Image, Issue, IssueEvent, IssueKey, IssueVersions,
    LabelListing, PostedComment,
};
use worktrain_actors::ports::{Accounts, ForgeError, Identity, IssueFilter, NamesToCheck, Tracker};
use worktrain_config::TrackerSource;

use super::same_name;
use client::{Client, is_id_conflict, read};
use history::{History, Snapshot};

const REMEMBERED_COMMENTS: usize = 256;
const NO_QUERIES: &str = "Linear has no query language; use queueLabel or queueType";

pub struct Linear {
    client: Client,
    team: String,
    writers: Vec<String>,
    done_status: Option<String>,
    ids: OnceCell<Ids>,
    /// The latest comments that were written, by id. Without them, Linear's rewriting of Markdown
    /// would make each look out of date.
    written: Mutex<LruCache<String, Written>>,
    /// The open blockers that the last list showed. Each entry saves one request.
    listed_blockers: Mutex<HashMap<IssueKey, Vec<IssueKey>>>,
}

struct Ids {
    viewer: String,
    team: String,
}

struct Written {
    sent: String,
    stored: String,
}

impl Linear {
    pub fn new(source: &TrackerSource, team: &str) -> Result<Self, ForgeError> {
        Ok(Self {
            client: Client::new(source)?,
            team: team.to_uppercase(),
            writers: source
                .writers
                .iter()
                .map(|key| key.to_uppercase())
                .collect(),
            done_status: source.statuses.done.clone(),
            ids: OnceCell::new(),
            written: Mutex::new(LruCache::new(REMEMBERED_COMMENTS)),
            listed_blockers: Mutex::default(),
        })
    }

    async fn ids(&self) -> Result<&Ids, ForgeError> {
        self.ids.get_or_try_init(|| self.fetch_ids()).await
    }

    async fn fetch_ids(&self) -> Result<Ids, ForgeError> {
        let variables = json!({"team": self.team});
        let data: Value = self
            .client
            .query(operations::IDENTITY, variables, "")
            .await?;
        let team: Option<String> = read(&data, "/teams/nodes/0/id")?;
        Ok(Ids {
            viewer: read(&data, "/viewer/id")?,
            team: team.ok_or_else(|| ForgeError::NotFound(format!("the team {}", self.team)))?,
        })
    }

    fn require_present(&self, key: &IssueKey, location: &wire::Location) -> Result<(), ForgeError> {
        if location.is_at(&self.team, key) {
            return Ok(());
        }
        Err(ForgeError::NotFound(format!(
            "{key} was deleted, or is not in the team {}",
            self.team
        )))
    }

    /// Every page of one of the issue's connections, and the last page's data.
    async fn list<T: DeserializeOwned + Send>(
        &self,
        query: &str,
        key: &IssueKey,
        connection: &str,
    ) -> Result<(Vec<T>, Value), ForgeError> {
        let (variables, part) = (json!({"id": key.as_str()}), format!("/issue/{connection}"));
        let (nodes, data) = self.client.pages::<T>(query, variables, &part).await?;
        self.require_present(key, &read(&data, "/issue")?)?;
        Ok((nodes, data))
    }

    async fn fetch_issue(&self, id: &str) -> Result<wire::Issue, ForgeError> {
        self.client
            .query(operations::ISSUE, json!({"id": id}), "/issue")
            .await
    }

    /// Makes a request only for an issue with more labels than one reply has.
    async fn with_all_labels(&self, found: wire::Issue) -> Result<Issue, ForgeError> {
        let has_more = found.labels.page_info.has_next_page;
        let mut issue = Issue::from(found);
        if has_more && issue.is_open {
            let labels = self.labels_of(&issue.key).await?;
            issue.labels = labels.into_iter().map(|label| label.name).collect();
        }
        Ok(issue)
    }

    async fn labels_of(&self, key: &IssueKey) -> Result<Vec<wire::IssueLabel>, ForgeError> {
        Ok(self.list(operations::ISSUE_LABELS, key, "labels").await?.0)
    }

    async fn history(&self, key: &IssueKey) -> Result<History, ForgeError> {
        let (entries, data) = self.list(operations::HISTORY, key, "history").await?;
        let issue = read(&data, "/issue")?;
        Ok(History { issue, entries })
    }

    /// Whether the team may have members who are not writers.
    async fn has_outsiders(&self) -> Result<bool, ForgeError> {
        if !self.writers.contains(&self.team) {
            return Ok(true);
        }
        let team = &self.ids().await?.team;
        let variables = json!({"team": team});
        let (members, _) = self
            .client
            .pages::<wire::TeamMember>(operations::MEMBERS, variables, "/team/members")
            .await?;
        Ok(members.iter().any(|member| member.guest))
    }

    async fn writer_teams(&self) -> Result<Vec<wire::Team>, ForgeError> {
        let variables = json!({"teams": self.writers});
        let (teams, _) = self
            .client
            .pages::<wire::Team>(operations::TEAMS, variables, "/teams")
            .await?;
        Ok(teams)
    }

    async fn snapshots(&self, key: &IssueKey) -> Result<Vec<Snapshot>, ForgeError> {
        let (variables, part) = (json!({"id": key.as_str()}), "/issue/documentContent/id");
        let content: Option<String> = self
            .client
            .query(operations::CONTENT, variables, part)
            .await?;
        let Some(id) = content else {
            return Ok(Vec::new());
        };
        let part = "/documentContentHistory/history";
        self.client
            .query(operations::SNAPSHOTS, json!({"id": id}), part)
            .await
    }

    async fn status(&self, key: &IssueKey) -> Result<wire::Status, ForgeError> {
        let variables = json!({"id": key.as_str()});
        let status: wire::Status = self
            .client
            .query(operations::ISSUE_STATE, variables, "/issue")
            .await?;
        self.require_present(key, &status.location)?;
        Ok(status)
    }

    async fn states(&self) -> Result<Vec<wire::State>, ForgeError> {
        let team = &self.ids().await?.team;
        let variables = json!({"team": team});
        Ok(self
            .client
            .pages(operations::STATES, variables, "/workflowStates")
            .await?
            .0)
    }

    async fn move_to_kind(&self, key: &IssueKey, kinds: &[&str]) -> Result<(), ForgeError> {
        let states = self.states().await?;
        let state = wire::first_state(&states, kinds).ok_or_else(|| {
            let kinds = kinds.join(" or ");
            ForgeError::Invalid(format!("the team {} has no {kinds} status", self.team))
        })?;
        self.update(key.as_str(), json!({"stateId": state.id}))
            .await
            .map(drop)
    }

    /// Returns the ids of the labels that the issue has afterwards.
    async fn update(&self, id: &str, input: Value) -> Result<Vec<String>, ForgeError> {
        let variables = json!({"id": id, "input": input});
        self.client
            .mutate(operations::UPDATE_ISSUE, variables, "/issue/labelIds")
            .await
    }

    /// The team's and the workspace's labels of this name.
    async fn labels_named(
        &self,
        name: &str,
        includes_archived: bool,
    ) -> Result<Vec<DatedLabel>, ForgeError> {
        let team = &self.ids().await?.team;
        let variables = json!({"name": name, "includeArchived": includes_archived});
        let (labels, _) = self
            .client
            .pages::<wire::Label>(operations::LABELS, variables, "/issueLabels")
            .await?;
        let usable = labels.into_iter().filter(|label| label.is_usable_in(team));
        Ok(usable.map(DatedLabel::from).collect())
    }

    /// Returns the label's id.
    async fn find_label(&self, name: &str) -> Result<Option<String>, ForgeError> {
        let labels = self.labels_named(name, false).await?;
        Ok(labels.into_iter().next().map(|label| label.id))
    }

    async fn find_or_create_label(&self, name: &str) -> Result<String, ForgeError> {
        if let Some(id) = self.find_label(name).await? {
            return Ok(id);
        }
        let team = &self.ids().await?.team;
        let variables = json!({"input": {"name": name, "teamId": team}});
        let created =
            self.client
                .mutate::<String>(operations::CREATE_LABEL, variables, "/issueLabel/id");
        match created.await {
            // Another run may have created it in the meantime.
            Err(refusal @ ForgeError::Invalid(_)) => self.find_label(name).await?.ok_or(refusal),
            created => created,
        }
    }

    /// Creates or edits a comment whose text is `body`.
    async fn write_comment(
        &self,
        mutation: &str,
        variables: Value,
        body: &str,
    ) -> Result<PostedComment, ForgeError> {
        let stored: wire::Comment = self.client.mutate(mutation, variables, "/comment").await?;
        let stored = Comment::from(stored);
        let written = Written {
            sent: body.to_owned(),
            stored: stored.body.clone(),
        };
        self.written
            .lock()
            .await
            .insert(stored.id.0.clone(), written);
        Ok(stored.into())
    }
}

#[async_trait]
impl Accounts for Linear {
    async fn identity(&self) -> Result<Identity, ForgeError> {
        let ids = self.ids().await?;
        Ok(Identity {
            scope: format!("{}/{}", self.client.origin(), ids.team),
            login: ids.viewer.clone(),
        })
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        Ok(self.writer_name(login).await?.is_some())
    }

    async fn writer_name(&self, login: &str) -> Result<Option<String>, ForgeError> {
        if self.writers.is_empty() {
            return Ok(None);
        }
        let variables = json!({"id": login, "teams": self.writers});
        match self
            .client
            .query::<wire::Member>(operations::WRITER, variables, "/user")
            .await
        {
            Err(ForgeError::NotFound(_)) => Ok(None),
            member => member.map(|it| it.is_writer().then_some(it.name)),
        }
    }
}

#[async_trait]
impl Tracker for Linear {
    async fn issues(&self, filter: IssueFilter<'_>) -> Result<Vec<Issue>, ForgeError> {
        let mut conditions = match filter {
            IssueFilter::Open => json!({}),
            IssueFilter::OpenWithLabel(label) => {
                json!({"labels": {"some": {"name": {"eqIgnoreCase": label}}}})
            }
            IssueFilter::OpenAssignedTo(login) => json!({"assignee": {"id": {"eq": login}}}),
            IssueFilter::CreatedBy(login) => json!({"creator": {"id": {"eq": login}}}),
            IssueFilter::Query(_) => return Err(ForgeError::Invalid(NO_QUERIES.to_owned())),
        };
        let team = &self.ids().await?.team;
        conditions["team"] = json!({"id": {"eq": team}});
        // Linear archives closed issues, and an issue that was filed must not be filed again.
        let includes_closed = matches!(filter, IssueFilter::CreatedBy(_));
        if !includes_closed {
            conditions["state"] = json!({"type": {"nin": wire::CLOSED_KINDS}});
        }
        let variables = json!({"filter": conditions, "includeArchived": includes_closed});
        let (listed, _) = self
            .client
            .pages::<wire::Issue>(operations::ISSUES, variables, "/issues")
            .await?;
        let mut issues = Vec::with_capacity(listed.len());
        for mut found in listed {
            let blockers = found.take_open_blockers();
            let issue = self.with_all_labels(found).await?;
            let mut listed_blockers = self.listed_blockers.lock().await;
            if blockers.is_empty() {
                listed_blockers.remove(&issue.key);
            } else {
                listed_blockers.insert(issue.key.clone(), blockers);
            }
            issues.push(issue);
        }
        issues.retain(|issue| includes_closed || issue.is_open);
        issues.sort_by_key(|issue| Reverse((issue.created_at, issue.id)));
        Ok(issues)
    }

    async fn issue(&self, issue: &IssueKey) -> Result<Option<Issue>, ForgeError> {
        let found = self.fetch_issue(issue.as_str()).await?;
        if !found.status.location.is_at(&self.team, issue) {
            return Ok(None);
        }
        self.with_all_labels(found).await.map(Some)
    }

    async fn events(&self, issue: &IssueKey) -> Result<Vec<IssueEvent>, ForgeError> {
        let history = self.history(issue).await?;
        if history.may_hide_a_change() && self.has_outsiders().await? {
            return Ok(history.doubtful_events());
        }
        Ok(history.events(history.author().as_ref()))
    }

    /// An archived label stays in an issue's history.
    async fn renamable_labels(&self, name: &str) -> Result<Option<LabelListing>, ForgeError> {
        let named = self.labels_named(name, true).await?;
        Ok(Some(LabelListing::Dated(named)))
    }

    /// An unknown editor is no error here. After an error, the caller trusts a writer's issue, and
    /// in Linear any member can edit one.
    async fn last_edit(&self, issue: &IssueKey) -> Result<Option<Edit>, ForgeError> {
        let history = self.history(issue).await?;
        let unlogged = history.unlogged_edit(&self.snapshots(issue).await?);
        Ok(unlogged.or_else(|| history.logged_edit()))
    }

    async fn issue_versions(&self, issue: &IssueKey) -> Result<IssueVersions, ForgeError> {
        Ok(self.history(issue).await?.versions())
    }

    async fn blockers(&self, issue: &IssueKey) -> Result<Vec<IssueKey>, ForgeError> {
        let listed = self.listed_blockers.lock().await.remove(issue);
        if let Some(blockers) = listed {
            return Ok(blockers);
        }
        let (relations, _) = self
            .list(operations::BLOCKERS, issue, "inverseRelations")
            .await?;
        Ok(relations
            .into_iter()
            .filter_map(wire::Relation::open_blocker)
            .collect())
    }

    async fn comments(&self, issue: &IssueKey) -> Result<Vec<Comment>, ForgeError> {
        let (listed, _) = self
            .list::<wire::Comment>(operations::COMMENTS, issue, "comments")
            .await?;
        let mut comments: Vec<_> = listed.into_iter().map(Comment::from).collect();
        comments.sort_by(|one, other| one.cursor.cmp(&other.cursor));
        let mut written = self.written.lock().await;
        for comment in &mut comments {
            if let Some(own) = written.get(&comment.id.0)
                && own.stored == comment.body
            {
                comment.body.clone_from(&own.sent);
            }
        }
        Ok(comments)
    }

    async fn attached_image(&self, address: &str) -> Result<Image, ForgeError> {
        self.client.image(address).await
    }

    async fn add_comment(&self, issue: &IssueKey, body: &str) -> Result<PostedComment, ForgeError> {
        let (marker, text) = marker::split(body);
        let mut input = json!({"issueId": issue.as_str(), "body": mentions::escape(text)});
        if let Some(marker) = &marker {
            let ids = self.ids().await?;
            let id = marker::id(marker, &format!("{} {issue}", ids.team));
            input["id"] = json!(id);
            let variables = json!({"input": input});
            match self
                .write_comment(operations::CREATE_COMMENT, variables, body)
                .await
            {
                Err(error) if is_id_conflict(&error) => {}
                outcome => return outcome,
            }
            let is_own = |comment: &Comment| {
                let author = comment.author.as_ref();
                marker.is_on(&comment.body) && author.is_some_and(|user| user.login == ids.viewer)
            };
            if let Some(earlier) = self.comments(issue).await?.into_iter().find(is_own) {
                return Ok(earlier.into());
            }
            // A deleted comment or someone else's has the id.
            input["id"] = json!(marker::id(marker, &Uuid::new_v4().to_string()));
        }
        self.write_comment(operations::CREATE_COMMENT, json!({"input": input}), body)
            .await
    }

    async fn edit_comment(
        &self,
        _issue: &IssueKey,
        comment: &CommentId,
        body: &str,
    ) -> Result<(), ForgeError> {
        let text = mentions::escape(marker::split(body).1);
        let variables = json!({"id": comment.0, "input": {"body": text}});
        self.write_comment(operations::UPDATE_COMMENT, variables, body)
            .await
            .map(drop)
    }

    async fn add_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        let present = self.labels_of(issue).await?;
        if present.iter().any(|it| same_name(&it.name, label)) {
            return Ok(());
        }
        let id = self.find_or_create_label(label).await?;
        let labels = self
            .update(issue.as_str(), json!({"addedLabelIds": [id]}))
            .await?;
        if labels.contains(&id) {
            return Ok(());
        }
        Err(ForgeError::Denied(format!(
            "Linear did not put the label {label} on {issue}"
        )))
    }

    async fn remove_label(&self, issue: &IssueKey, label: &str) -> Result<(), ForgeError> {
        let present = self.labels_of(issue).await?;
        if let Some(found) = present.iter().find(|it| same_name(&it.name, label)) {
            self.update(issue.as_str(), json!({"removedLabelIds": [found.id]}))
                .await?;
        }
        Ok(())
    }

    async fn close_issue(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        if let Some(status) = &self.done_status {
            return self.set_status(issue, status).await;
        }
        if self.status(issue).await?.state.is_open() {
            self.move_to_kind(issue, &["completed"]).await?;
        }
        Ok(())
    }

    async fn reopen(&self, issue: &IssueKey) -> Result<(), ForgeError> {
        let status = self.status(issue).await?;
        if status.archived_at.is_some() {
            let variables = json!({"id": issue.as_str()});
            self.client
                .mutate::<Value>(operations::UNARCHIVE_ISSUE, variables, "")
                .await?;
        }
        if status.state.is_open() {
            return Ok(());
        }
        self.move_to_kind(issue, &["unstarted", "backlog"]).await
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<IssueKey, ForgeError> {
        let ids = self.ids().await?;
        let (marker, text) = marker::split(body);
        let description = mentions::escape(text);
        let mut input = json!({"teamId": ids.team, "title": title, "description": description});
        let (mutation, part) = (operations::CREATE_ISSUE, "/issue/identifier");
        if let Some(marker) = &marker {
            let id = marker::id(marker, &format!("{} {}", ids.team, ids.viewer));
            input["id"] = json!(id);
            match self
                .client
                .mutate::<IssueKey>(mutation, json!({"input": input}), part)
                .await
            {
                Err(error) if is_id_conflict(&error) => {}
                outcome => return outcome,
            }
            let filed = self.issues(IssueFilter::CreatedBy(&ids.viewer)).await?;
            if let Some(earlier) = filed.into_iter().find(|issue| marker.is_on(&issue.body)) {
                return Ok(earlier.key);
            }
            // An issue that has left the team, or someone else's, has the id.
            input["id"] = json!(marker::id(marker, &Uuid::new_v4().to_string()));
        }
        self.client
            .mutate(mutation, json!({"input": input}), part)
            .await
    }

    async fn set_status(&self, issue: &IssueKey, status: &str) -> Result<(), ForgeError> {
        let states = self.states().await?;
        let wanted = state_named(&states, status).map_err(ForgeError::Invalid)?;
        if self.status(issue).await?.state.id.as_ref() != Some(&wanted.id) {
            self.update(issue.as_str(), json!({"stateId": wanted.id}))
                .await?;
        }
        Ok(())
    }

    async fn problems(&self, names: &NamesToCheck<'_>) -> Result<Vec<String>, ForgeError> {
        self.find_problems(names).await
    }

    async fn open_writer_groups(&self) -> Result<Vec<String>, ForgeError> {
        let teams = self.writer_teams().await?.into_iter();
        let public = teams.filter(wire::Team::is_public);
        Ok(public.map(|team| team.key).collect())
    }
}

fn state_named<'a>(states: &'a [wire::State], name: &str) -> Result<&'a wire::State, String> {
    let found = states.iter().find(|state| same_name(&state.name, name));
    found.ok_or_else(|| {
        let names: Vec<_> = states.iter().map(|state| state.name.as_str()).collect();
        format!("the team has no status {name}; it has {}", names.join(", "))
    })
}
