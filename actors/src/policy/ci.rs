//! What a commit's checks add up to, and which files define them. Unknown is not green.

use worktrain_config::ForgeKind;

use crate::ports::{Check, CheckState};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ci {
    /// No check has appeared, and none is required.
    Absent,
    /// A job cannot run again until the others have ended, so failures so far are only noted.
    Running {
        failed: Vec<Check>,
    },
    Red {
        failed: Vec<Check>,
    },
    Green,
}

/// `replaced` are the failed jobs whose second run has yet to show.
pub fn judge(checks: &[Check], required: &[String], replaced: &[u64]) -> Ci {
    let is_replaced = |check: &Check| check.job.is_some_and(|job| replaced.contains(&job));
    let is_failed = |check: &&Check| check.state == CheckState::Failed;
    let failed: Vec<_> = checks
        .iter()
        .filter(is_failed)
        .filter(|it| !is_replaced(it))
        .cloned()
        .collect();
    let is_running = checks
        .iter()
        .any(|check| check.state == CheckState::Pending)
        || checks.iter().filter(is_failed).any(is_replaced);
    let lacks_required = required
        .iter()
        .any(|name| checks.iter().all(|check| check.name != *name));
    if is_running || (lacks_required && failed.is_empty()) {
        Ci::Running { failed }
    } else if !failed.is_empty() {
        Ci::Red { failed }
    } else if checks.is_empty() {
        Ci::Absent
    } else {
        Ci::Green
    }
}

/// Whether a forge runs this file when it is pushed. Every forge's places count, whichever hosts
/// the repository: one forge reads another's folder, and a mirror may be on any.
pub fn is_workflow_file(path: &str) -> bool {
    path == ".gitlab-ci.yml" || ForgeKind::all().any(|forge| forge.runs_on_push(path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::samples::check;

    #[test]
    fn each_forges_workflow_files_are_known_and_only_at_the_root() {
        for path in [
            ".github/workflows/ci.yml",
            ".gitea/workflows/ci.yaml",
            ".forgejo/workflows/nightly/ci.yml",
            ".gitlab-ci.yml",
        ] {
            assert!(is_workflow_file(path), "{path}");
        }
        for path in [
            ".github/CODEOWNERS",
            ".gitea/workflows.md",
            "docs/.forgejo/workflows/ci.yml",
            "docs/.gitlab-ci.yml",
            ".gitlab-ci.yml.orig",
        ] {
            assert!(!is_workflow_file(path), "{path}");
        }
    }

    #[test]
    fn a_required_check_that_has_not_appeared_is_waited_for() {
        let running = Ci::Running { failed: Vec::new() };
        assert_eq!(
            judge(&[check(CheckState::Passed)], &["deploy".into()], &[]),
            running
        );
        assert_eq!(judge(&[], &["deploy".into()], &[]), running);
        assert_eq!(judge(&[], &[], &[]), Ci::Absent);
    }

    #[test]
    fn a_job_that_was_run_again_is_not_red_twice() {
        let failed = vec![check(CheckState::Failed)];
        assert_eq!(
            judge(&failed, &[], &[]),
            Ci::Red {
                failed: failed.clone()
            }
        );
        assert_eq!(
            judge(&failed, &[], &[7]),
            Ci::Running { failed: Vec::new() }
        );
    }
}
