//! People on a real Gitea. Each test has a private repository of its own.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use super::people::{Issue, People, Pull, Status, Who};
use super::server::{MAINTAINER, OPERATOR, OUTSIDER, Server};
use crate::harness::{BODY, GREETING, QUEUED, TITLE, World};

pub struct OnGitea {
    server: Arc<Server>,
    /// `owner/name`.
    repository: String,
}

impl OnGitea {
    #[track_caller]
    fn call(&self, login: &str, method: Method, route: &str, body: &Value) -> Value {
        let path = format!("repos/{}/{route}", self.repository);
        self.server.call(login, method, &path, body)
    }

    #[track_caller]
    fn get(&self, route: &str) -> Value {
        self.call(MAINTAINER, Method::GET, route, &Value::Null)
    }

    #[track_caller]
    fn post(&self, route: &str, body: &Value) {
        self.call(MAINTAINER, Method::POST, route, body);
    }

    /// Gives the checkout an origin over HTTP, with no credentials in it.
    fn push(&self, world: &World) {
        let place = format!("{}/{}.git", self.server.host, self.repository);
        let signed = format!(
            "http://{MAINTAINER}:{}@{place}",
            self.server.token(MAINTAINER)
        );
        world.checkout.run(&["push", &signed, "main"]);
        world
            .checkout
            .run(&["remote", "set-url", "origin", &format!("http://{place}")]);
        // Gitea takes note of a push in the background.
        let path = format!("repos/{}", self.repository);
        world.until("Gitea to see the first push", || {
            self.server
                .call(MAINTAINER, Method::GET, &path, &Value::Null)["empty"]
                == false
        });
    }
}

impl People for OnGitea {
    fn join(world: &mut World) -> Self {
        let (server, name) = (Server::shared(), Uuid::new_v4().to_string());
        let new = json!({"name": name, "private": true, "default_branch": "main"});
        server.call(MAINTAINER, Method::POST, "user/repos", &new);
        let people = Self {
            server,
            repository: format!("{MAINTAINER}/{name}"),
        };
        for (login, permission) in [(OPERATOR, "write"), (OUTSIDER, "read")] {
            let route = format!("collaborators/{login}");
            people.call(
                MAINTAINER,
                Method::PUT,
                &route,
                &json!({"permission": permission}),
            );
        }
        // The daemon must make its own labels.
        people.post("labels", &json!({"name": QUEUED, "color": "#00aabb"}));
        people.push(world);

        world.unset_env("GITHUB_TOKEN");
        world.set_env("GITEA_TOKEN", people.server.token(OPERATOR));
        world.trigger["provider"] = json!("gitea_queue_poll");
        world.trigger["source"] = json!({
            "baseUrl": format!("http://{}", people.server.host),
            "repo": people.repository,
            "token": "$GITEA_TOKEN",
            "pollIntervalSeconds": 0.5,
        });
        people
    }

    fn open_issue(&self, author: Who) -> u64 {
        let login = match author {
            Who::Maintainer => MAINTAINER,
            Who::Outsider => OUTSIDER,
        };
        let issue = json!({"title": TITLE, "body": BODY});
        self.call(login, Method::POST, "issues", &issue)["number"]
            .as_u64()
            .unwrap()
    }

    fn label(&self, issue: u64, label: &str) {
        self.post(
            &format!("issues/{issue}/labels"),
            &json!({"labels": [label]}),
        );
    }

    fn unlabel(&self, issue: u64, label: &str) {
        let route = format!("issues/{issue}/labels");
        let held = self.get(&route);
        let found = held
            .as_array()
            .unwrap()
            .iter()
            .find(|held| held["name"] == label);
        let route = format!("{route}/{}", found.unwrap()["id"]);
        self.call(MAINTAINER, Method::DELETE, &route, &Value::Null);
    }

    fn request_changes(&self, pull: u64, body: &str, remark: &str) {
        let remark = json!({"path": GREETING, "new_position": 1, "body": remark});
        let review = json!({"event": "REQUEST_CHANGES", "body": body, "comments": [remark]});
        self.post(&format!("pulls/{pull}/reviews"), &review);
    }

    fn report_status(&self, commit: &str, status: Status) {
        let (state, description) = match status {
            Status::Green => ("success", ""),
            Status::Red(complaint) => ("failure", complaint),
        };
        let status = json!({"context": "external", "state": state, "description": description});
        self.post(&format!("statuses/{commit}"), &status);
    }

    fn add_to_main(&self, path: &str, text: &str) {
        let file = json!({"branch": "main", "content": BASE64_STANDARD.encode(text)});
        self.post(&format!("contents/{path}"), &file);
    }

    fn issue(&self, number: u64) -> Issue {
        let issue = self.get(&format!("issues/{number}"));
        Issue {
            is_open: issue["state"] == "open",
            labels: texts(&issue["labels"], "name"),
            comments: texts(&self.get(&format!("issues/{number}/comments")), "body"),
        }
    }

    fn issue_titles(&self) -> Vec<String> {
        texts(&self.get("issues?type=issues&state=all"), "title")
    }

    fn pulls(&self) -> Vec<Pull> {
        let seen = |pull: &Value| Pull {
            number: pull["number"].as_u64().unwrap(),
            head: pull["head"]["sha"].as_str().unwrap().to_owned(),
            is_merged: pull["merged"] == true,
        };
        self.get("pulls?state=all")
            .as_array()
            .unwrap()
            .iter()
            .map(seen)
            .collect()
    }

    fn file_on_main(&self, path: &str) -> String {
        self.get(&format!("raw/{path}"))
            .as_str()
            .unwrap()
            .trim()
            .to_owned()
    }
}

fn texts(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().unwrap().iter();
    items
        .map(|item| item[field].as_str().unwrap().to_owned())
        .collect()
}
