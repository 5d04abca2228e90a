//! The little that only GraphQL offers. The query is recognised, not parsed: the answer has every
//! field whatever was selected, and aliases are not understood.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{Answer, Call, ok};
use crate::harness::github::shapes::{node_id, timestamp};

static SUBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\([^$)]*number:\s*(?:\$(\w+)|([0-9]+))|"I_([0-9]+)""#).unwrap());

pub(super) fn answer(call: &mut Call<'_>) -> Answer {
    let query = call.required("query")?;
    let Some(number) = subject(call, query) else {
        let error = json!({ "type": "NOT_FOUND", "message": "Could not resolve to a node." });
        return ok(&json!({ "data": null, "errors": [error] }));
    };
    if query.contains("markPullRequestReadyForReview") {
        call.state.pull_mut(number).draft = false;
        let payload = json!({ "clientMutationId": null, "pullRequest": node(call, number) });
        return ok(&json!({ "data": { "markPullRequestReadyForReview": payload } }));
    }
    if query.contains("dequeuePullRequest") {
        call.state.pull_mut(number).in_merge_queue = false;
        return ok(&json!({ "data": { "dequeuePullRequest": { "clientMutationId": null } } }));
    }
    if call.request.is_write() {
        return Err(call.unknown());
    }
    let node = node(call, number);
    let repository = json!({ "issue": node, "pullRequest": node, "issueOrPullRequest": node });
    ok(&json!({ "data": { "node": node, "repository": repository } }))
}

/// The issue or pull request named by a `number` argument or a node id.
fn subject(call: &Call<'_>, query: &str) -> Option<u64> {
    let variables = &call.request.body["variables"];
    let text = format!("{query} {variables}");
    let found = SUBJECT.captures(&text)?;
    let number = match found.get(1) {
        Some(variable) => variables[variable.as_str()].as_u64()?,
        None => found.get(2).or(found.get(3))?.as_str().parse().ok()?,
    };
    call.state.issues.contains_key(&number).then_some(number)
}

fn node(call: &Call<'_>, number: u64) -> Value {
    let issue = &call.state.issues[&number];
    let pull = call.state.pulls.get(&number);
    let actor = |login: &str| json!({ "__typename": "User", "login": login });
    json!({
        "id": node_id(number),
        "number": number,
        "title": issue.title,
        "body": issue.body.as_deref().unwrap_or_default(),
        "author": issue.author.as_deref().map(actor),
        "editor": issue.edited.as_ref().map(|(login, _)| actor(login)),
        "lastEditedAt": issue.edited.as_ref().map(|(_, time)| timestamp(*time)),
        "isDraft": pull.map(|pull| pull.draft),
        "isInMergeQueue": pull.map(|pull| pull.in_merge_queue),
    })
}
