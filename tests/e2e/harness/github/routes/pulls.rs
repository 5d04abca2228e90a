//! Pull requests and their reviews.

use std::mem;

use serde_json::{Value, json};

use super::{Answer, Call, created, issues, merges, ok, parse_id};
use crate::harness::github::{Pull, Response};

pub(super) fn answer(call: &mut Call<'_>, path: &[&str]) -> Answer {
    match (call.method(), path) {
        ("GET", []) => list(call),
        ("POST", []) => create(call),
        (_, [number, rest @ ..]) => {
            let pull = call.state.pulls.get(&parse_id(number)?).cloned();
            one(call, &pull.ok_or_else(Response::not_found)?, rest)
        }
        _ => Err(call.unknown()),
    }
}

fn one(call: &mut Call<'_>, pull: &Pull, path: &[&str]) -> Answer {
    let number = pull.number;
    match (call.method(), path) {
        ("GET", []) => {
            let assessed = mem::replace(&mut call.state.pull_mut(number).assessed, true);
            let open = call.state.issues[&number].is_open();
            let merge_state = (assessed && open).then(|| call.state.merge_state(number));
            ok(&call.state.detailed_pull_json(number, merge_state))
        }
        ("PATCH", []) => {
            issues::update(call, number)?;
            let is_known = pull.assessed && call.state.issues[&number].is_open();
            let merge_state = is_known.then(|| call.state.merge_state(number));
            ok(&call.state.detailed_pull_json(number, merge_state))
        }
        ("GET", ["reviews"]) => call.page(&pull.reviews, |review| {
            call.state.review_json(number, review)
        }),
        ("POST", ["reviews"]) => review(call, pull),
        ("POST", ["requested_reviewers"]) => request_reviews(call, number),
        ("GET", ["comments"]) => call.page(&pull.line_comments, |line_comment| {
            call.state.line_comment_json(number, line_comment)
        }),
        ("POST", ["comments", comment, "replies"]) => reply(call, number, parse_id(comment)?),
        _ => merges::answer(call, pull, path),
    }
}

/// One invalid reviewer fails the whole request.
fn request_reviews(call: &mut Call<'_>, number: u64) -> Answer {
    let request = call.request;
    let (users, teams) = (
        request.strings("reviewers"),
        request.strings("team_reviewers"),
    );
    let author = call.state.issues[&number].author.as_deref();
    if author.is_some_and(|author| users.contains(&author)) {
        let message = "Review cannot be requested from pull request author.";
        return Err(Response::error(422, message));
    }
    let is_collaborator = |login: &&str| call.state.permissions.contains_key(*login);
    if !users.iter().all(is_collaborator) || teams.iter().any(|slug| slug.contains('/')) {
        let message = "Reviews may only be requested from collaborators.";
        return Err(Response::error(422, message));
    }
    let pull = call.state.pull_mut(number);
    for (requested, names) in [
        (&mut pull.requested_reviewers, users),
        (&mut pull.requested_teams, teams),
    ] {
        requested.retain(|held| !names.contains(&held.as_str()));
        requested.extend(names.into_iter().map(str::to_owned));
    }
    call.state.touch(number);
    created(&call.state.pull_json(&call.state.pulls[&number]))
}

fn list(call: &Call<'_>) -> Answer {
    // GitHub ignores a `head` that lacks its owner.
    let head = call
        .request
        .parameter("head")
        .and_then(|head| head.split_once(':'));
    let base = call.request.parameter("base");
    let wanted = call.state.pulls.values().filter(|pull| {
        call.wants_state(call.state.issues[&pull.number].is_open())
            && head.is_none_or(|head| head == (call.state.owner(), pull.branch.as_str()))
            && base.is_none_or(|base| base == pull.base_branch)
    });
    let numbers = call.sorted(wanted.map(|pull| pull.number).collect());
    call.page(&numbers, |number| {
        call.state.pull_json(&call.state.pulls[number])
    })
}

fn create(call: &mut Call<'_>) -> Answer {
    let (title, body) = (call.required("title")?, call.optional("body")?);
    let (head, base) = (call.required("head")?, call.required("base")?);
    let branch = head.split_once(':').map_or(head, |(_, branch)| branch);
    check_branches(call, branch, base)?;
    let number = call.state.open_issue(&call.login, title, body);
    call.state.open_pull(number, branch, base).draft = call.request.body["draft"] == true;
    let location = call.state.api_url(&format!("/pulls/{number}"));
    Ok(created(&call.state.detailed_pull_json(number, None))?.header("location", location))
}

fn check_branches(call: &Call<'_>, branch: &str, base: &str) -> Result<(), Response> {
    let state = &*call.state;
    let refuse = |message: String| -> Result<(), Response> {
        Err(Response::invalid(
            &json!({ "resource": "PullRequest", "code": "custom", "message": message }),
        ))
    };
    for (field, name) in [("head", branch), ("base", base)] {
        if state
            .origin
            .resolve(&format!("refs/heads/{name}"))
            .is_none()
        {
            let cause = json!({ "resource": "PullRequest", "field": field, "code": "invalid" });
            return Err(Response::invalid(&cause));
        }
    }
    let mut open = state
        .pulls
        .values()
        .filter(|pull| state.issues[&pull.number].is_open());
    if open.any(|pull| pull.branch == branch && pull.base_branch == base) {
        return refuse(format!(
            "A pull request already exists for {}:{branch}.",
            state.owner()
        ));
    }
    if state.origin.commits(base, branch).is_empty() {
        return refuse(format!("No commits between {base} and {branch}"));
    }
    Ok(())
}

fn changed_files(call: &Call<'_>, pull: &Pull) -> Vec<String> {
    call.state.origin.lines(&[
        "diff",
        "--name-only",
        &format!("{}...{}", pull.base, pull.head),
    ])
}

fn review(call: &mut Call<'_>, pull: &Pull) -> Answer {
    let number = pull.number;
    let verdict = match call.request.field("event") {
        Some("APPROVE") => "APPROVED",
        Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
        Some(_) => "COMMENTED",
        None => "PENDING",
    };
    if !matches!(verdict, "COMMENTED" | "PENDING")
        && call.state.issues[&number].author.as_ref() == Some(&call.login)
    {
        return Err(Response::invalid(&json!(
            "Can not review your own pull request"
        )));
    }
    let request = call.request;
    let line_comments = request.body["comments"].as_array().into_iter().flatten();
    let line_comments: Vec<_> = line_comments
        .map(|line_comment| validate_line_comment(call, pull, line_comment))
        .collect::<Result<_, _>>()?;
    // The errors of this route are plain strings.
    let too_long = |_| Response::invalid(&json!("Body is too long"));
    let body = call.optional("body").map_err(too_long)?.unwrap_or_default();
    let review = call.state.review(number, &call.login, verdict, body);
    for line_comment in line_comments {
        call.state
            .comment_on_line(number, &call.login, line_comment)
            .review = Some(review.comment.id);
    }
    ok(&call.state.review_json(number, &review))
}

/// A reply to a reply is refused. The route's description lists no error but 404.
fn reply(call: &mut Call<'_>, number: u64, to: u64) -> Answer {
    let body = call.required("body")?;
    let reply = call.state.reply_on_line(number, &call.login, to, body);
    let reply = reply.ok_or_else(Response::not_found)?;
    created(&call.state.line_comment_json(number, &reply))
}

/// A line comment's path, line and body, if that line is in a file that the pull request changes.
fn validate_line_comment<'a>(
    call: &Call<'_>,
    pull: &Pull,
    line_comment: &'a Value,
) -> Result<(&'a str, u64, &'a str), Response> {
    let path = line_comment["path"].as_str().unwrap_or_default();
    let line = line_comment["line"].as_u64().unwrap_or_default();
    let text = call.state.origin.file(&pull.head, path).unwrap_or_default();
    let changed = changed_files(call, pull).iter().any(|file| file == path);
    if !changed || !(1..=text.lines().count() as u64).contains(&line) {
        return Err(Response::invalid(&json!("Line could not be resolved")));
    }
    Ok((
        path,
        line,
        line_comment["body"].as_str().unwrap_or_default(),
    ))
}

/// The merged pull request that ended in `commit`, as a list.
pub(super) fn of_commit(call: &Call<'_>, commit: &str) -> Answer {
    let merged = call.state.pulls.values().filter(|pull| {
        let merge = pull.merge.as_ref();
        merge.is_some_and(|merge| merge.commit == commit)
    });
    call.page(&Vec::from_iter(merged), |pull| call.state.pull_json(pull))
}
