//! The state of a checkpoint, which the store keeps as JSON beside its pack.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::domain::run::{Branch, Work};
use crate::domain::{CommitId, SessionId};
use crate::policy::pipeline::Prepared;
use crate::ports::{BranchNames, Checkout, Uncommittable, Worktree};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// Random, so that a marker from another database matches none.
    pub id: String,
    /// `None` for a daemon.
    pub worker: Option<String>,
    pub folders: Folders,
    /// The commits that its pack completes, with the earlier packs and the base branch.
    pub commits: Vec<CommitId>,
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Subject {
    Files(Files),
    /// Only commits. With none, it records that the run has come to another worker.
    Commits,
    /// The pack is the text of this file in the run's `TMPDIR`.
    Log(String),
    /// The pack is this session's input and workflow, as JSON.
    Brief(SessionId),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Files {
    pub snapshot: CommitId,
    /// The commit whose files git tracks. The agent may still ignore any other file.
    pub tracked: CommitId,
    /// As found on the machine where the session ended, the only one that has these files.
    pub uncommittable: Option<Uncommittable>,
    /// The worker's secrets that the new lines hold, such as an agent's login. The daemon needs them
    /// to scan a commit, and the checkpoint's pack has them anyway.
    #[serde(default)]
    pub found_secrets: Vec<String>,
}

/// A run's worktree and `TMPDIR` on one machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Folders {
    pub worktree: String,
    pub temp: String,
}

impl Folders {
    pub fn of(worktree: &Worktree) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Self {
            worktree: text(&worktree.path),
            temp: text(&worktree.temp),
        }
    }
}

/// What git shows in the worktree of a run with this branch.
pub(crate) fn checkout_of(branch: &Branch, run_prefix: &str) -> Checkout {
    let names = BranchNames {
        own: branch.name.clone(),
        base: branch.base_branch.clone(),
        run_prefix: run_prefix.to_owned(),
    };
    let (head, base, merging) = match &branch.merging {
        Some(onto) if branch.is_rebasing => (onto, onto, None),
        merging => (&branch.head, &branch.base, merging.clone()),
    };
    Checkout {
        head: head.clone(),
        base: base.clone(),
        merging,
        names,
    }
}

/// What `Effect::Prepare` checks out.
pub(crate) fn prepared_checkout(work: &Work, prepared: &Prepared, names: BranchNames) -> Checkout {
    let head = work.branch.as_ref().map(|branch| &branch.head);
    let head = head
        .or(prepared.pushed.as_ref())
        .or(prepared.start.as_ref());
    Checkout {
        head: head.unwrap_or(&prepared.base).clone(),
        base: prepared.base.clone(),
        merging: None,
        names,
    }
}

pub(crate) fn commits_of(checkout: &Checkout) -> Vec<CommitId> {
    let commits = [&checkout.head, &checkout.base].into_iter();
    commits.chain(&checkout.merging).cloned().collect()
}
