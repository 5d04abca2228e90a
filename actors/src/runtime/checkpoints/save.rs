//! Stores a worktree's files and a run's commits as checkpoints.

use super::{CheckpointError, Checkpoints, MAX_PACK_MIB};
use crate::domain::CommitId;
use crate::policy::cluster::checkpoint::{self, Files, Subject};
use crate::ports::{Checkout, GitError, PackRequest, Uncommittable, WorktreeMarker};
use crate::runtime::lookup;

/// What git tracks in the worktree of a new checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tracked {
    /// All files: git has just committed, merged or reset them.
    All,
    /// What it tracked before: an agent has changed the files.
    AsBefore,
}

impl Checkpoints {
    /// Stores the worktree, unless its files are those of the newest checkpoint.
    pub async fn save_if_changed(&mut self, checkout: &Checkout) -> Result<(), CheckpointError> {
        let files = self.snapshot(checkout, Tracked::AsBefore).await?;
        if self.files().is_some_and(|it| it.snapshot == files.snapshot) {
            return Ok(());
        }
        self.add_files(checkout, files, Vec::new()).await
    }

    /// Stores the worktree and `commits`. Other machines' worktrees are then behind, even if no
    /// file has changed.
    pub async fn save(
        &mut self,
        checkout: &Checkout,
        tracked: Tracked,
        commits: Vec<CommitId>,
        uncommittable: Option<Uncommittable>,
    ) -> Result<(), CheckpointError> {
        let mut files = self.snapshot(checkout, tracked).await?;
        files.uncommittable = uncommittable;
        self.add_files(checkout, files, commits).await
    }

    async fn snapshot(&self, checkout: &Checkout, tracked: Tracked) -> Result<Files, GitError> {
        // After a reset, the last snapshot may be on another machine, or have an obsolete parent.
        let before = self.files().filter(|_| tracked == Tracked::AsBefore);
        let previous = before.map(|it| &it.snapshot);
        let snapshot = self.repo.snapshot(&self.run, &checkout.head, previous);
        let snapshot = snapshot.await?;
        let found_secrets = self.find_secrets(previous.unwrap_or(&checkout.head), &snapshot);
        Ok(Files {
            found_secrets: found_secrets.await?,
            tracked: before.map_or(&snapshot, |it| &it.tracked).clone(),
            snapshot,
            uncommittable: None,
        })
    }

    async fn add_files(
        &mut self,
        checkout: &Checkout,
        files: Files,
        mut commits: Vec<CommitId>,
    ) -> Result<(), CheckpointError> {
        commits.push(files.snapshot.clone());
        commits.extend(checkpoint::commits_of(checkout));
        let known = self.known_commits();
        let previous = self.files().map(|it| &it.snapshot);
        let pack = self.pack(checkout, &commits, &known, previous).await?;
        let id = self.add(Subject::Files(files), commits, &pack).await?;
        Ok(self.mark(WorktreeMarker::Restored, &id).await?)
    }

    /// Stores those of `commits` that no checkpoint has.
    pub async fn share(
        &mut self,
        checkout: &Checkout,
        mut commits: Vec<CommitId>,
    ) -> Result<(), CheckpointError> {
        let known = self.known_commits();
        commits.retain(|it| !known.contains(it));
        if !commits.is_empty() {
            let pack = self.pack(checkout, &commits, &known, None).await?;
            self.add(Subject::Commits, commits, &pack).await?;
        }
        Ok(())
    }

    /// Stores all that the run needs and the base branch lacks now, as after a forced push to it.
    pub async fn repack(
        &mut self,
        checkout: &Checkout,
        mut commits: Vec<CommitId>,
    ) -> Result<(), CheckpointError> {
        self.import(checkout, &commits).await?;
        lookup::fetch_base(&*self.repo, &checkout.names.base).await?;
        commits.extend(checkpoint::commits_of(checkout));
        if let Some(files) = self.files() {
            commits.extend([files.snapshot.clone(), files.tracked.clone()]);
        }
        let pack = self.pack(checkout, &commits, &[], None).await?;
        self.add(Subject::Commits, commits, &pack).await.map(drop)
    }

    fn known_commits(&self) -> Vec<CommitId> {
        let commits = self.newest_first().flat_map(|it| &it.commits);
        let mut known: Vec<_> = commits.cloned().collect();
        known.sort();
        known.dedup();
        known
    }

    async fn pack(
        &self,
        checkout: &Checkout,
        commits: &[CommitId],
        known: &[CommitId],
        previous: Option<&CommitId>,
    ) -> Result<Vec<u8>, CheckpointError> {
        let request = PackRequest {
            commits,
            known,
            previous,
            base_branch: &checkout.names.base,
            max_bytes: MAX_PACK_MIB << 20,
        };
        let pack = self.repo.pack(request).await?;
        pack.ok_or(CheckpointError::TooLarge)
    }
}
