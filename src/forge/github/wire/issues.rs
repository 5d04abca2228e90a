use serde::Deserialize;
use serde::de::IgnoredAny;
use worktrain_actors::domain::Timestamp;
use worktrain_actors::ports::{self, Change};

use super::{Label, User, logins, names, nullable};

#[derive(Deserialize)]
pub struct Issue {
    id: u64,
    pub number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    #[serde(default, deserialize_with = "nullable")]
    pub labels: Vec<Label>,
    #[serde(default, deserialize_with = "nullable")]
    assignees: Vec<Option<User>>,
    comments: Option<u64>,
    created_at: Timestamp,
    updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }
}

impl From<Issue> for ports::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            id: issue.id,
            number: issue.number,
            url: issue.html_url,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            author: issue.user.map(Into::into),
            is_open: issue.state == "open",
            labels: names(issue.labels),
            assignees: logins(issue.assignees),
            comment_count: issue.comments.unwrap_or_default(),
            created_at: issue.created_at,
            updated_at: issue.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Event {
    id: u64,
    event: String,
    actor: Option<User>,
    created_at: Timestamp,
    label: Option<Label>,
    assignee: Option<User>,
    assigner: Option<User>,
}

impl From<Event> for ports::IssueEvent {
    fn from(event: Event) -> Self {
        let change = match (event.event.as_str(), event.label, event.assignee) {
            ("labeled", Some(label), _) => Change::Labelled(label.name),
            ("unlabeled", Some(label), _) => Change::Unlabelled(label.name),
            ("assigned", _, Some(assignee)) => Change::Assigned(assignee.login),
            ("renamed", ..) => Change::Renamed,
            _ => Change::Other,
        };
        Self {
            id: event.id,
            // An assignment's `actor` may be the assignee.
            actor: event.assigner.or(event.actor).map(Into::into),
            at: event.created_at,
            change,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastEdit {
    last_edited_at: Option<Timestamp>,
    editor: Option<User>,
}

impl LastEdit {
    pub fn into_edit(self) -> Option<ports::Edit> {
        Some(ports::Edit {
            at: self.last_edited_at?,
            editor: self.editor.map(Into::into),
        })
    }
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
}

impl From<Comment> for ports::Comment {
    fn from(comment: Comment) -> Self {
        Self {
            id: comment.id,
            author: comment.user.map(Into::into),
            body: comment.body.unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    const TIME: &str = "2026-01-01T00:00:00Z";

    #[test]
    fn an_issue_may_have_a_null_body_author_and_assignees() {
        let issue: Issue = from_value(json!({
            "id": 5_000_000_000_u64, "number": 1, "html_url": "", "title": "", "state": "open",
            "body": null, "user": null, "assignees": null, "created_at": TIME, "updated_at": TIME,
        }))
        .unwrap();
        assert!(!issue.is_pull());
        let issue = ports::Issue::from(issue);
        assert!(issue.body.is_empty() && issue.author.is_none() && issue.assignees.is_empty());
    }

    #[test]
    fn an_assignment_is_the_act_of_its_assigner() {
        let event: Event = from_value(json!({
            "id": 1, "event": "assigned", "created_at": TIME, "actor": {"login": "worker"},
            "assignee": {"login": "worker"}, "assigner": {"login": "owner"},
        }))
        .unwrap();
        let event = ports::IssueEvent::from(event);
        assert_eq!(event.actor.unwrap().login, "owner");
        assert_eq!(event.change, Change::Assigned("worker".into()));
    }

    #[test]
    fn a_bot_that_edits_has_the_login_that_it_has_elsewhere() {
        let edit = json!({"lastEditedAt": TIME, "editor": {"__typename": "Bot", "login": "tidy"}});
        let edit = from_value::<LastEdit>(edit).unwrap().into_edit().unwrap();
        let bot = ports::User {
            login: "tidy[bot]".into(),
            is_bot: true,
        };
        assert_eq!(edit.editor, Some(bot));
    }
}
