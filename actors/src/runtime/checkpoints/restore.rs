//! Brings this machine's repository and worktree up to the run's newest checkpoint.

use super::{CheckpointError, Checkpoints};
use crate::domain::CommitId;
use crate::domain::run::Run;
use crate::policy::cluster::{checkpoint, effects};
use crate::ports::{Checkout, GitError, ReleaseState, WorktreeMarker};
use crate::runtime::{Cluster, OpError, TriggerContext, lookup};

impl Checkpoints {
    /// Gets `commits` into this machine's repository, from the packs and the base branch.
    pub async fn import(
        &mut self,
        checkout: &Checkout,
        commits: &[CommitId],
    ) -> Result<(), CheckpointError> {
        let (base, base_branch) = (std::slice::from_ref(&checkout.base), &checkout.names.base);
        // The first fetch also settles a new repository's object format.
        if !self.repo.has_commits(base).await? {
            lookup::fetch_base(&*self.repo, base_branch).await?;
        }
        self.unpack().await?;
        let mut needed = [commits, checkpoint::commits_of(checkout).as_slice()].concat();
        if let Some(files) = self.files() {
            needed.extend([files.snapshot.clone(), files.tracked.clone()]);
        }
        if !self.repo.has_commits(&needed).await? {
            lookup::fetch_base(&*self.repo, base_branch).await?;
            if !self.repo.has_commits(&needed).await? {
                return Err(CheckpointError::MissingCommits);
            }
        }
        Ok(())
    }

    async fn unpack(&mut self) -> Result<(), CheckpointError> {
        let last = self
            .repo
            .marker(&self.run, WorktreeMarker::Unpacked)
            .await?;
        let position = self.list.iter().position(|(_, it)| it.id == last);
        for (number, checkpoint) in &self.list[position.map_or(0, |it| it + 1)..] {
            if !checkpoint.commits.is_empty() {
                self.repo.unpack(self.read_pack(*number).await?).await?;
                self.mark(WorktreeMarker::Unpacked, &checkpoint.id).await?;
            }
        }
        self.has_unpacked = true;
        Ok(())
    }

    /// Removes the markers and other remains of a worktree that is gone.
    pub async fn forget_missing_worktree(&self) -> Result<(), GitError> {
        if self.has_worktree().await? {
            return Ok(());
        }
        self.repo.discard_worktree(&self.run).await
    }

    /// A released worktree may be half removed, and what it saved may be older than the checkpoints.
    async fn has_worktree(&self) -> Result<bool, GitError> {
        Ok(self.repo.has_worktree(&self.run).await
            && self.repo.release_state(&self.run).await? != Some(ReleaseState::Released))
    }

    /// Whether this machine's worktree lacks the newest files.
    pub async fn is_worktree_behind(&self) -> Result<bool, GitError> {
        Ok(self.files().is_some()
            && !(self.has_worktree().await? && self.has_newest_files().await?))
    }

    /// Whether this machine's worktree, or what its release saved, is that of the newest checkpoint.
    pub async fn has_newest_files(&self) -> Result<bool, GitError> {
        let marker = self
            .repo
            .marker(&self.run, WorktreeMarker::Restored)
            .await?;
        Ok(self.newest_files().is_some_and(|(id, _)| marker == id))
    }

    /// Gives the worktree the newest files, if it lacks them. They must have been imported.
    pub async fn restore(&self, checkout: &Checkout) -> Result<(), GitError> {
        let Some((id, files)) = self.newest_files() else {
            return Ok(());
        };
        if !self.is_worktree_behind().await? {
            return Ok(());
        }
        self.mark(WorktreeMarker::Restored, "").await?;
        self.repo
            .restore_snapshot(&self.run, checkout, &files.snapshot, &files.tracked)
            .await?;
        self.mark(WorktreeMarker::Restored, id).await
    }

    /// Imports and restores the newest files, if the worktree lacks them.
    pub async fn update_worktree(
        &mut self,
        context: &TriggerContext,
        run: &Run,
    ) -> Result<(), CheckpointError> {
        if let Some(branch) = &run.work.branch
            && self.is_worktree_behind().await?
        {
            let checkout = checkpoint::checkout_of(branch, &context.trigger.delivery.branch_prefix);
            self.forget_missing_worktree().await?;
            self.import(&checkout, &effects::commits(run)).await?;
            self.restore(&checkout).await?;
        }
        Ok(())
    }

    /// Like [`Self::update_worktree`], for a daemon that has not loaded the checkpoints.
    pub async fn update_daemon(
        cluster: &Cluster,
        context: &TriggerContext,
        run: &Run,
    ) -> Result<(), OpError> {
        let mut checkpoints = Self::load(cluster, context, &run.id, None).await?;
        Ok(checkpoints.update_worktree(context, run).await?)
    }
}
