//! The repository itself: permissions, branches, their protection, and alerts.

use serde_json::{Value, json};

use super::{Answer, Call, ok};
use crate::harness::github::{Permission, Response, Rules};

pub(super) fn answer(call: &mut Call<'_>, path: &[&str]) -> Answer {
    match (call.method(), path) {
        ("GET", []) => ok(&call.state.repository_json()),
        ("GET", ["collaborators", login, "permission"]) => permission(call, login),
        ("GET", ["dependabot", "alerts"]) => call.page(&call.state.alerts, Value::clone),
        ("GET", ["rules", "branches", name @ ..]) => ok(&rule_list(&rules_of(call, name))),
        ("GET", ["branches", name @ .., "protection"]) => protection(&rules_of(call, name)),
        ("GET", ["branches", name @ ..]) => branch(call, name),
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
    let commit = call
        .state
        .origin
        .tip(&name)
        .ok_or_else(Response::not_found)?;
    let protected = rules != Rules::default();
    ok(&json!({
        "name": name,
        "commit": { "sha": commit },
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
