//! The token, what it may do, and the base branch's rules.

use worktrain_actors::Site;
use worktrain_actors::ports::{BranchRules, ForgeError, IssueFilter, PullFilter};
use worktrain_config::QUEUE_LABEL;

use super::remote::Base;
use super::{Chart, Finding};

/// False when there is no forge to ask further.
pub async fn examine_token(site: &Site, chart: &mut Chart<'_>) -> bool {
    let Some(forge) = &site.forge else {
        let detail = "none, so branches are pushed without a pull request";
        chart.add(Finding::ok("forge", detail));
        return false;
    };
    let login = match forge.identity().await {
        Ok(identity) => identity.login,
        Err(error) => {
            let remedy = "check `source.repo`, and give the token access to that repository";
            return chart.add(refusal("token", &error, remedy));
        }
    };
    chart.add(Finding::ok("token", format!("acts as {login}")));
    chart.add(match forge.can_write(&login).await {
        Ok(true) => Finding::ok("role", format!("{login} may write")),
        // An App is no collaborator. The dry run of a push speaks for it.
        Ok(false) if login.ends_with("[bot]") => Finding::ok("role", "may look up who can write"),
        Ok(false) => Finding::failed(
            "role",
            format!("{login} may not write to the repository"),
            "give that account the Write role, or use another's token",
        ),
        Err(error) => refusal("role", &error, "let the token read Metadata"),
    });
    true
}

pub async fn examine_repository(site: &Site, base: &Base, chart: &mut Chart<'_>) {
    const READS: &str = "readable; it takes a write to prove write access, so that is not tried";
    let Some(forge) = &site.forge else { return };
    let issues = forge.issues(IssueFilter::OpenWithLabel(QUEUE_LABEL)).await;
    chart.add(match issues {
        Ok(_) => Finding::ok("issues", READS),
        Err(error) => refusal("issues", &error, "let the token read and write Issues"),
    });
    let pulls = forge.pulls(PullFilter::FromBranch(&base.branch)).await;
    chart.add(match pulls {
        Ok(_) => Finding::ok("pulls", READS),
        Err(error) => refusal(
            "pulls",
            &error,
            "let the token read and write Pull requests",
        ),
    });
    chart.add(match forge.checks(&base.commit).await {
        Ok(checks) => Finding::ok("ci", format!("checks on {}: {}", base.branch, checks.len())),
        Err(error) => {
            let remedy = "let the token read Checks, Commit statuses and Actions";
            refusal("ci", &error, remedy)
        }
    });
    chart.add(match forge.branch_rules(&base.branch).await {
        Ok(rules) => judge_rules(&base.branch, &rules, site.trigger.delivery.auto_merge),
        Err(error) => refusal("rules", &error, "let the token read Metadata and Contents"),
    });
}

fn judge_rules(branch: &str, rules: &BranchRules, auto_merge: bool) -> Finding {
    let checks = rules.required_checks.iter();
    let mut needs: Vec<_> = checks.map(|name| format!("the check {name}")).collect();
    needs.extend(rules.requires_review.then(|| "a review".to_owned()));
    needs.extend(rules.has_merge_queue.then(|| "the merge queue".to_owned()));
    if needs.is_empty() {
        return Finding::ok("rules", format!("{branch} has none that the token can see"));
    }
    let detail = format!("{branch} requires {}", needs.join(", "));
    if auto_merge && rules.requires_review {
        let remedy = "despite `autoMerge`, each pull request waits for a person: review them, or \
                      relax the rule";
        Finding::warning("rules", detail, remedy)
    } else {
        Finding::ok("rules", detail)
    }
}

/// `when_denied` is the remedy for a token that works, but not for this.
fn refusal(subject: &'static str, error: &ForgeError, when_denied: &str) -> Finding {
    let remedy = match error {
        ForgeError::Unauthorized(_) => {
            "it is wrong or has expired: put a new one in the home's .env"
        }
        ForgeError::Unavailable { .. } => "check the network and `source.baseUrl`, or try later",
        ForgeError::Denied(_) | ForgeError::NotFound(_) | ForgeError::Invalid(_) => when_denied,
    };
    Finding::failed(subject, error, remedy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Verdict;

    #[test]
    fn a_required_review_is_a_warning_only_beside_auto_merge() {
        let rules = BranchRules {
            requires_review: true,
            ..BranchRules::default()
        };
        let verdict = |auto_merge| judge_rules("main", &rules, auto_merge).verdict;
        assert!(matches!(verdict(true), Verdict::Warning(_)));
        assert!(matches!(verdict(false), Verdict::Ok));
    }
}
