//! The repository itself: permissions, branches, their protection, labels and alerts.

use serde_json::{Value, json};

use super::{Answer, Call, created, ok};
use crate::harness::github::shapes::timestamp;
use crate::harness::github::{Permission, Response, Rules};

pub(super) fn answer(call: &mut Call<'_>, path: &[&str]) -> Answer {
    match (call.method(), path) {
        ("GET", []) => ok(&call.state.repository_json()),
        ("GET", ["collaborators", login, "permission"]) => permission(call, login),
        ("GET", ["dependabot", "alerts"]) => call.page(&call.state.alerts, Value::clone),
        ("GET", ["labels"]) => {
            let labels: Vec<&String> = call.state.labels.iter().collect();
            call.page(&labels, |name| call.state.label_json(name))
        }
        ("POST", ["labels"]) => create_label(call),
        ("GET", ["rules", "branches", name @ ..]) => ok(&rule_list(&rules_of(call, name))),
        ("GET", ["branches", name @ .., "protection"]) => protection(&rules_of(call, name)),
        ("GET", ["branches"]) => call.page(
            &call.state.origin.branches(),
            |name| json!({ "name": name, "commit": { "sha": call.state.origin.resolve(name) } }),
        ),
        ("GET", ["branches", name @ ..]) => branch(call, name),
        ("GET", ["commits", revision]) => ok(&commit_json(call, revision)?),
        ("DELETE", ["git", "refs", "heads", name @ ..]) => {
            let deleted = call
                .state
                .origin
                .try_run(&["branch", "-D", &name.join("/")]);
            let missing = || Response::error(422, "Reference does not exist");
            deleted.map(|_| Response::empty(204)).ok_or_else(missing)
        }
        _ => Err(call.unknown()),
    }
}

fn permission(call: &Call<'_>, login: &str) -> Answer {
    let name = match call.state.permission(login) {
        Permission::Read if login.ends_with("[bot]") => "none",
        Permission::Read => "read",
        Permission::Write => "write",
        Permission::Admin => "admin",
    };
    ok(&json!({ "permission": name, "role_name": name, "user": call.state.user_json(login) }))
}

fn create_label(call: &mut Call<'_>) -> Answer {
    let name = call.required("name")?;
    if !call.state.labels.insert(name.to_owned()) {
        return Err(Response::invalid(
            &json!({ "code": "already_exists", "field": "name" }),
        ));
    }
    created(&call.state.label_json(name))
}

fn rules_of(call: &Call<'_>, name: &[&str]) -> Rules {
    if name.join("/") == call.state.default_branch {
        call.state.rules.clone()
    } else {
        Rules::default()
    }
}

fn rule_list(rules: &Rules) -> Value {
    let rule = |kind: &str, parameters: Value| json!({ "type": kind, "parameters": parameters });
    let mut list = Vec::new();
    if rules.up_to_date || !rules.required_checks.is_empty() {
        let parameters = json!({
            "strict_required_status_checks_policy": rules.up_to_date,
            "required_status_checks": required_checks(rules),
        });
        list.push(rule("required_status_checks", parameters));
    }
    if rules.required_approvals > 0 {
        list.push(rule("pull_request", required_reviews(rules)));
    }
    if rules.merge_queue {
        list.push(rule("merge_queue", json!({ "merge_method": "SQUASH" })));
    }
    Value::Array(list)
}

fn protection(rules: &Rules) -> Answer {
    if *rules == Rules::default() {
        return Err(Response::error(404, "Branch not protected"));
    }
    ok(&json!({
        "required_status_checks": {
            "strict": rules.up_to_date,
            "contexts": rules.required_checks,
            "checks": required_checks(rules),
        },
        "required_pull_request_reviews": required_reviews(rules),
    }))
}

fn required_checks(rules: &Rules) -> Value {
    rules
        .required_checks
        .iter()
        .map(|name| json!({ "context": name }))
        .collect()
}

fn required_reviews(rules: &Rules) -> Value {
    json!({ "required_approving_review_count": rules.required_approvals })
}

fn branch(call: &Call<'_>, name: &[&str]) -> Answer {
    let (rules, name) = (rules_of(call, name), name.join("/"));
    let protected = rules != Rules::default();
    ok(&json!({
        "name": name,
        "commit": commit_json(call, &name)?,
        "protected": protected,
        "protection": {
            "enabled": protected,
            "required_status_checks": {
                "contexts": rules.required_checks,
                "checks": required_checks(&rules),
            },
        },
    }))
}

fn commit_json(call: &Call<'_>, revision: &str) -> Result<Value, Response> {
    let id = call
        .state
        .origin
        .resolve(revision)
        .ok_or_else(Response::not_found)?;
    let log = call
        .state
        .origin
        .run(&["log", "-1", "--format=%cI %B", &id]);
    let (date, message) = log.split_once(' ').unwrap();
    let signature = json!({ "date": timestamp(date.parse().unwrap()) });
    let commit = json!({ "message": message, "author": signature, "committer": signature });
    Ok(json!({ "sha": id, "commit": commit }))
}
