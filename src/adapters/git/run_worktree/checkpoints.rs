//! Stores and restores a worktree's files for a cluster's checkpoints, and keeps its markers.

use std::path::PathBuf;

use worktrain_actors::domain::CommitId;
use worktrain_actors::ports::{Checkout, GitError, WorktreeMarker};

use super::RunWorktree;
use crate::adapters::git::agent_git_dir::{self, HeadState};
use crate::adapters::git::command::text_of;
use crate::adapters::git::commits::NewCommit;
use crate::adapters::git::files;
use crate::adapters::git::transfer::LATEST_BASE;

impl RunWorktree<'_> {
    pub async fn snapshot(
        &self,
        head: &CommitId,
        previous: Option<&CommitId>,
    ) -> Result<CommitId, GitError> {
        self.require_checked_out().await?;
        let tree = self.tree().snapshot_in_use(head).await?;
        if let Some(previous) = previous
            && self.repo.repository.tree_of(previous).await? == tree
        {
            return Ok(previous.clone());
        }
        let draft = NewCommit {
            tree: &tree,
            parents: std::slice::from_ref(head),
            message: "Store the worktree's files for a checkpoint",
        };
        self.repo.write_unsigned_commit(draft).await
    }

    pub async fn restore_snapshot(
        &self,
        checkout: &Checkout,
        snapshot: &CommitId,
        tracked: &CommitId,
    ) -> Result<(), GitError> {
        let (repo, tree) = (self.repo, self.tree());
        let Checkout {
            head, base, names, ..
        } = checkout;
        let position = HeadState {
            head,
            base,
            merging: checkout.merging.as_ref(),
        };
        for commit in [head, base, snapshot, tracked] {
            repo.pin(self.id, commit).await?;
        }
        repo.repository.set_ref(LATEST_BASE, base).await?;
        let has_the_files = self.is_checked_out().await?
            && self.checked_out_tree().await?.snapshot_in_use(head).await?
                == repo.repository.tree_of(snapshot).await?;
        if has_the_files {
            repo.update_clone_state(&tree, &repo.origin, snapshot, base, Some(names))
                .await?;
            self.record_base(base).await?;
            files::blocking(&self.folders.temp, files::make_folder).await?;
        } else {
            self.reset_worktree(snapshot, position, Some(names)).await?;
        }
        tree.detach_submodules().await?;
        tree.track(tracked).await?;
        self.write_agent_git_dirs(head).await?;
        if position.merging.is_some() {
            agent_git_dir::write(&tree, position, &repo.committer).await?;
        }
        self.fill_cache(&names.base).await
    }

    pub async fn marker(&self, marker: WorktreeMarker) -> Result<String, GitError> {
        let value = files::blocking(&self.marker_file(marker), files::read_if_present).await?;
        Ok(text_of(&value.unwrap_or_default()))
    }

    pub async fn set_marker(&self, marker: WorktreeMarker, value: &str) -> Result<(), GitError> {
        let (path, value) = (self.marker_file(marker), value.to_owned());
        files::blocking(&path, move |path| files::replace(path, value.as_bytes())).await
    }

    pub(super) fn marker_file(&self, marker: WorktreeMarker) -> PathBuf {
        self.state.join(match marker {
            WorktreeMarker::Unpacked => "unpacked",
            WorktreeMarker::Restored => "restored",
            WorktreeMarker::SetUp => "set-up",
            WorktreeMarker::Built => "built",
        })
    }
}
