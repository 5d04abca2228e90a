//! The records as GitHub's JSON.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::records::{Comment, Event, Issue, LineComment, Pull, Review};
use super::state::{REPOSITORY_ID, State};

pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn node_id(number: u64) -> String {
    format!("I_{number}")
}

/// `object` with the fields of `more`.
pub fn extended(mut object: Value, more: &Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

fn id_of(name: &str) -> u32 {
    name.bytes().fold(7, |id: u32, byte| {
        id.wrapping_mul(31).wrapping_add(byte.into())
    })
}

impl State {
    pub fn api_url(&self, tail: &str) -> String {
        format!("{}/repos/{}{tail}", self.url, self.full_name)
    }

    pub fn web_url(&self, tail: &str) -> String {
        format!("{}/{}{tail}", self.url, self.full_name)
    }

    pub fn user_json(&self, login: &str) -> Value {
        let kind = if login.ends_with("[bot]") {
            "Bot"
        } else {
            "User"
        };
        let id = id_of(login);
        json!({
            "login": login,
            "id": id,
            "node_id": format!("U_{id}"),
            "url": format!("{}/users/{id}", self.url),
            "type": kind,
            "site_admin": false,
        })
    }

    pub fn repository_json(&self) -> Value {
        json!({
            "id": REPOSITORY_ID,
            "node_id": "R_1",
            "name": self.full_name.split('/').nth(1),
            "full_name": self.full_name,
            "owner": self.user_json(self.owner()),
            "url": self.api_url(""),
            "html_url": self.web_url(""),
            "clone_url": self.origin.path(),
            "default_branch": self.default_branch,
            "private": false,
            "fork": false,
            "archived": false,
            "has_issues": true,
            "allow_squash_merge": true,
            "allow_merge_commit": true,
            "allow_rebase_merge": true,
            "permissions": {
                "admin": false, "maintain": false, "push": true, "triage": true, "pull": true,
            },
        })
    }

    pub fn label_json(&self, name: &str) -> Value {
        let id = id_of(name);
        json!({
            "id": id,
            "node_id": format!("L_{id}"),
            "url": self.api_url(&format!("/labels/{id}")),
            "name": name,
            "color": "ededed",
            "default": false,
        })
    }

    pub fn labels_json(&self, issue: &Issue) -> Vec<Value> {
        issue
            .labels
            .iter()
            .map(|name| self.label_json(name))
            .collect()
    }

    pub fn issue_json(&self, issue: &Issue) -> Value {
        let mut shape = self.conversation_json(issue, "issues", "issues");
        let blockers = issue
            .blocked_by
            .iter()
            .filter(|&number| self.issues[number].is_open());
        shape["state_reason"] = json!(issue.state_reason);
        shape["issue_dependencies_summary"] =
            json!({ "blocked_by": blockers.count(), "total_blocked_by": issue.blocked_by.len() });
        if let Some(pull) = self.pulls.get(&issue.number) {
            let url = self.api_url(&format!("/pulls/{}", pull.number));
            shape["pull_request"] = json!({ "url": url, "merged_at": self.merged_at(pull) });
        }
        shape
    }

    /// As in a list, which has neither `merged` nor `mergeable`.
    pub fn pull_json(&self, pull: &Pull) -> Value {
        let issue = &self.issues[&pull.number];
        let side = |owner: &str, branch: &str, commit: &str, repository: Value| {
            let label = format!("{owner}:{branch}");
            json!({ "label": label, "ref": branch, "sha": commit, "repo": repository })
        };
        let head = if pull.from_fork {
            let author = issue.author.as_deref().unwrap_or("ghost");
            let fork = json!({
                "id": id_of(author),
                "full_name": format!("{author}/fork"),
                "owner": self.user_json(author),
                "fork": true,
            });
            side(
                author,
                &pull.branch,
                &pull.head,
                extended(self.repository_json(), &fork),
            )
        } else {
            side(
                self.owner(),
                &pull.branch,
                &pull.head,
                self.repository_json(),
            )
        };
        let more = json!({
            "head": head,
            "base": side(self.owner(), &pull.base_branch, &pull.base, self.repository_json()),
            "draft": pull.draft,
            "merged_at": self.merged_at(pull),
            "merge_commit_sha": pull.merge.as_ref().map(|merge| &merge.commit),
        });
        extended(self.conversation_json(issue, "pulls", "pull"), &more)
    }

    pub fn comment_json(&self, number: u64, comment: &Comment) -> Value {
        json!({
            "id": comment.id,
            "node_id": format!("C_{}", comment.id),
            "body": comment.body,
            "user": self.user_json(&comment.author),
            "author_association": "CONTRIBUTOR",
            "html_url": self.web_url(&format!("/issues/{number}#issuecomment-{}", comment.id)),
            "issue_url": self.api_url(&format!("/issues/{number}")),
            "created_at": timestamp(comment.created_at),
            "updated_at": timestamp(comment.updated_at),
        })
    }

    pub fn review_json(&self, number: u64, review: &Review) -> Value {
        let more = json!({
            "state": review.state,
            "commit_id": review.commit,
            "submitted_at": timestamp(review.comment.created_at),
        });
        extended(self.comment_json(number, &review.comment), &more)
    }

    pub fn line_comment_json(&self, number: u64, remark: &LineComment) -> Value {
        let more = json!({
            "path": remark.path,
            "line": remark.line,
            "original_line": remark.line,
            "side": "RIGHT",
            "diff_hunk": "",
            "commit_id": remark.commit,
            "original_commit_id": remark.commit,
            "pull_request_review_id": remark.review,
        });
        extended(self.comment_json(number, &remark.comment), &more)
    }

    pub fn event_json(&self, event: &Event) -> Value {
        let mut shape = json!({
            "id": event.id,
            "event": event.kind,
            "actor": self.user_json(&event.actor),
            "created_at": timestamp(event.created_at),
        });
        match (event.kind, &event.subject) {
            ("labeled" | "unlabeled", Some(label)) => {
                shape["label"] = json!({ "name": label, "color": "ededed" });
            }
            ("assigned", Some(assignee)) => {
                shape["assignee"] = self.user_json(assignee);
                shape["assigner"] = self.user_json(&event.actor);
            }
            _ => {}
        }
        shape
    }

    pub fn alert_json(&self, number: usize, package: &str, summary: &str) -> Value {
        let package = json!({ "ecosystem": "rust", "name": package });
        json!({
            "number": number,
            "state": "open",
            "html_url": self.web_url(&format!("/security/dependabot/{number}")),
            "created_at": timestamp(self.now()),
            "dependency": { "package": package, "manifest_path": "Cargo.lock" },
            "security_advisory": {
                "ghsa_id": format!("GHSA-test-test-{number:04}"),
                "summary": summary,
                "description": summary,
                "severity": "high",
            },
            "security_vulnerability": {
                "package": package,
                "severity": "high",
                "vulnerable_version_range": "< 2.0.0",
                "first_patched_version": { "identifier": "2.0.0" },
            },
        })
    }

    fn merged_at(&self, pull: &Pull) -> Option<String> {
        pull.merge
            .as_ref()
            .and(self.issues[&pull.number].closed_at)
            .map(timestamp)
    }

    fn conversation_json(&self, issue: &Issue, api_path: &str, web_path: &str) -> Value {
        let assignees: Vec<Value> = issue
            .assignees
            .iter()
            .map(|login| self.user_json(login))
            .collect();
        let state = if issue.is_open() { "open" } else { "closed" };
        json!({
            "id": u64::from(u32::MAX) + issue.number,
            "node_id": node_id(issue.number),
            "number": issue.number,
            "url": self.api_url(&format!("/{api_path}/{}", issue.number)),
            "repository_url": self.api_url(""),
            "html_url": self.web_url(&format!("/{web_path}/{}", issue.number)),
            "title": issue.title,
            "body": issue.body,
            "state": state,
            "locked": false,
            "user": issue.author.as_deref().map(|login| self.user_json(login)),
            // The same for everyone, so that nothing can pass by trusting it.
            "author_association": "CONTRIBUTOR",
            "labels": self.labels_json(issue),
            "assignee": assignees.first(),
            "assignees": assignees,
            "comments": issue.comments.len(),
            "created_at": timestamp(issue.created_at),
            "updated_at": timestamp(issue.updated_at),
            "closed_at": issue.closed_at.map(timestamp),
        })
    }
}
