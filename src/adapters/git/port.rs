//! Implements the `GitRepo` port by delegating to the other modules.

use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use worktrain_actors::domain::{CommitId, FileChange, RunId, Timestamp};
use worktrain_actors::ports::{
    BranchNames, CacheLimits, Checkout, CherryPick, Diff, DirectMerge, DirectMergeResult,
    FileSource, FlaggedLine, GitError, GitRepo, LineFlag, LogRange, LoggedCommit, MatchedLine,
    Merged, PackRequest, PathFilter, Pushed, ReleaseScope, ReleaseState, Remote, RestorePoint,
    Uncommittable, Worktree, WorktreeFolder, WorktreeMarker,
};

use super::download_cache::CacheKey;
use super::repository::refs_of;
use super::run_worktree::RunWorktree;
use super::{GitCliRepo, added_lines, files};

#[async_trait]
impl GitRepo for GitCliRepo {
    fn key(&self) -> &str {
        &self.origin.url
    }

    fn worktree(&self, run: &RunId) -> Worktree {
        Worktree {
            run: run.clone(),
            path: self.home.join("worktrees").join(run.as_str()),
            temp: self.home.join("tmp").join(run.as_str()),
            cache: self.caches.private_folder(run),
            objects: self.repository.objects(),
            large_files: self.repository.large_files(),
        }
    }

    async fn has_worktree(&self, run: &RunId) -> bool {
        self.worktree_folder(run).await != WorktreeFolder::Missing
    }

    async fn worktree_folder(&self, run: &RunId) -> WorktreeFolder {
        // This check precedes each of an agent's actions, and costs less than `spawn_blocking` would.
        let folder = inspect_worktree(&self.worktree(run).path);
        // A folder that cannot be read still exists, and its permissions are restored before use.
        folder.unwrap_or(WorktreeFolder::Present { created_at: None })
    }

    async fn default_branch(&self) -> Result<String, GitError> {
        self.remote_head().await
    }

    async fn branches(&self) -> Result<Vec<(String, CommitId)>, GitError> {
        self.remote_branches("*").await
    }

    async fn fetch(&self, what: Remote<'_>) -> Result<Option<CommitId>, GitError> {
        self.download(what).await
    }

    async fn check_out(
        &self,
        run: &RunId,
        commit: &CommitId,
        base: &CommitId,
        names: &BranchNames,
    ) -> Result<(), GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.check_out(commit, base, names).await
    }

    async fn keep_untracked(&self, run: &RunId, head: &CommitId) -> Result<(), GitError> {
        RunWorktree::lock(self, run)
            .await
            .keep_untracked(head)
            .await
    }

    async fn clean(
        &self,
        run: &RunId,
        next: &CommitId,
        is_dependency_file: Option<&PathFilter>,
    ) -> Result<(), GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.clean(next, is_dependency_file).await
    }

    async fn is_dirty(&self, run: &RunId, head: &CommitId) -> Result<bool, GitError> {
        RunWorktree::lock(self, run).await.is_dirty(head).await
    }

    async fn uncommittable(&self, run: &RunId) -> Result<Uncommittable, GitError> {
        RunWorktree::lock(self, run).await.uncommittable().await
    }

    async fn commit(
        &self,
        run: &RunId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<Option<CommitId>, GitError> {
        RunWorktree::lock(self, run)
            .await
            .commit(parents, message)
            .await
    }

    async fn merge_in(
        &self,
        run: &RunId,
        head: &CommitId,
        other: &CommitId,
        message: &str,
    ) -> Result<Merged, GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.merge_in(head, other, message).await
    }

    async fn cherry_pick(&self, run: &RunId, pick: CherryPick<'_>) -> Result<Merged, GitError> {
        RunWorktree::lock(self, run).await.cherry_pick(pick).await
    }

    async fn overlay(
        &self,
        run: &RunId,
        commit: &CommitId,
        files: &[(String, FileSource)],
    ) -> Result<CommitId, GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.overlay(commit, files).await
    }

    async fn write_temp_file(
        &self,
        run: &RunId,
        name: &str,
        text: String,
    ) -> Result<PathBuf, GitError> {
        let folder = self.worktree(run).temp;
        files::blocking(&folder, files::make_folder).await?;
        let path = folder.join(name);
        files::blocking(&path, move |path| files::write_new(path, text.as_bytes())).await?;
        Ok(path)
    }

    async fn save_worktree(&self, run: &RunId, head: &CommitId) -> Result<(), GitError> {
        RunWorktree::lock(self, run).await.save(head).await
    }

    async fn remove_worktree(&self, run: &RunId, head: &CommitId) -> Result<(), GitError> {
        RunWorktree::lock(self, run)
            .await
            .remove_worktree(head)
            .await
    }

    fn saved_work(&self, run: &RunId) -> (PathBuf, String) {
        let name = format!("{}/saved", refs_of(run));
        (self.repository.path.clone(), name)
    }

    async fn restore(&self, run: &RunId, head: &CommitId) -> Result<(), GitError> {
        RunWorktree::lock(self, run).await.restore(head).await
    }

    async fn release_worktree(
        &self,
        run: &RunId,
        head: &CommitId,
        scope: ReleaseScope,
    ) -> Result<bool, GitError> {
        RunWorktree::lock(self, run)
            .await
            .release(head, scope)
            .await
    }

    async fn release_state(&self, run: &RunId) -> Result<Option<ReleaseState>, GitError> {
        RunWorktree::lock(self, run).await.release_state().await
    }

    async fn restore_released(&self, run: &RunId, point: RestorePoint<'_>) -> Result<(), GitError> {
        RunWorktree::lock(self, run)
            .await
            .restore_released(point)
            .await
    }

    async fn forget(&self, run: &RunId) -> Result<(), GitError> {
        RunWorktree::lock(self, run).await.forget().await
    }

    async fn discard_worktree(&self, run: &RunId) -> Result<(), GitError> {
        RunWorktree::lock(self, run).await.remove().await
    }

    async fn publish_cache(
        &self,
        run: &RunId,
        base_branch: &str,
        limits: CacheLimits,
    ) -> Result<(), GitError> {
        let _worktree = self.repository.lock_run(run).await;
        let key = CacheKey::new(&self.origin.url, base_branch);
        self.caches.publish(run, key, limits).await
    }

    async fn prune_caches(&self, limits: CacheLimits) -> Result<(), GitError> {
        self.caches.prune(limits).await
    }

    async fn snapshot(
        &self,
        run: &RunId,
        head: &CommitId,
        previous: Option<&CommitId>,
    ) -> Result<CommitId, GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.snapshot(head, previous).await
    }

    async fn restore_snapshot(
        &self,
        run: &RunId,
        checkout: &Checkout,
        files: &CommitId,
        tracked: &CommitId,
    ) -> Result<(), GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.restore_snapshot(checkout, files, tracked).await
    }

    async fn pack(&self, request: PackRequest<'_>) -> Result<Option<Vec<u8>>, GitError> {
        self.write_pack(request).await
    }

    async fn unpack(&self, pack: Vec<u8>) -> Result<(), GitError> {
        self.repository.unpack(pack).await
    }

    async fn has_commits(&self, commits: &[CommitId]) -> Result<bool, GitError> {
        self.repository.has_commits(commits).await
    }

    async fn marker(&self, run: &RunId, marker: WorktreeMarker) -> Result<String, GitError> {
        RunWorktree::lock(self, run).await.marker(marker).await
    }

    async fn set_marker(
        &self,
        run: &RunId,
        marker: WorktreeMarker,
        value: &str,
    ) -> Result<(), GitError> {
        let run = RunWorktree::lock(self, run).await;
        run.set_marker(marker, value).await
    }

    async fn commits(&self, start: &CommitId, head: &CommitId) -> Result<Vec<CommitId>, GitError> {
        self.repository.commits(start, head).await
    }

    async fn diff(&self, base: &CommitId, head: &CommitId) -> Result<Diff, GitError> {
        self.repository.diff(base, head).await
    }

    async fn changes(&self, base: &CommitId, head: &CommitId) -> Result<Vec<FileChange>, GitError> {
        self.repository.changes(base, head).await
    }

    async fn patch_id(&self, base: &CommitId, head: &CommitId) -> Result<String, GitError> {
        self.repository.patch_id(base, head).await
    }

    async fn find_added_line(
        &self,
        from: &CommitId,
        to: &CommitId,
        flag: &LineFlag,
    ) -> Result<Option<FlaggedLine>, GitError> {
        added_lines::find(&self.repository, from, to, flag).await
    }

    async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<String>, GitError> {
        self.repository.read(commit, path).await
    }

    async fn list_files(
        &self,
        commit: &CommitId,
        folders: &[&str],
    ) -> Result<Vec<String>, GitError> {
        self.repository.list_files(commit, folders).await
    }

    async fn paths(&self, commit: &CommitId) -> Result<Vec<String>, GitError> {
        self.repository.paths(commit).await
    }

    async fn grep(
        &self,
        commit: &CommitId,
        words: &[String],
    ) -> Result<Vec<MatchedLine>, GitError> {
        self.repository.grep(commit, words).await
    }

    async fn history(&self, head: &CommitId, count: usize) -> Result<String, GitError> {
        self.repository.history(head, count).await
    }

    async fn log(&self, range: LogRange<'_>) -> Result<Vec<LoggedCommit>, GitError> {
        self.read_log(range).await
    }

    async fn committed_at(&self, commit: &CommitId) -> Result<Timestamp, GitError> {
        self.repository.committed_at(commit).await
    }

    async fn contains(&self, head: &CommitId, ancestor: &CommitId) -> Result<bool, GitError> {
        self.repository.contains(head, ancestor).await
    }

    async fn merge_base(
        &self,
        one: &CommitId,
        other: &CommitId,
    ) -> Result<Option<CommitId>, GitError> {
        self.repository.merge_base(one, other).await
    }

    async fn parent(&self, commit: &CommitId) -> Result<Option<CommitId>, GitError> {
        self.repository.resolve(&format!("{commit}^")).await
    }

    async fn push(
        &self,
        commit: &CommitId,
        branch: &str,
        expected: Option<&CommitId>,
    ) -> Result<Pushed, GitError> {
        self.push_with_lease(commit, branch, expected).await
    }

    async fn try_push(&self, commit: &CommitId, branch: &str) -> Result<(), GitError> {
        self.push_dry_run(commit, branch).await
    }

    async fn delete_branch(&self, branch: &str, expected: &CommitId) -> Result<(), GitError> {
        self.delete_remote_branch(branch, expected).await
    }

    async fn merge_direct(
        &self,
        run: &RunId,
        request: DirectMerge<'_>,
    ) -> Result<DirectMergeResult, GitError> {
        self.merge_into_base(run, request).await
    }

    async fn is_merged_directly(&self, run: &RunId, base_branch: &str) -> Result<bool, GitError> {
        match self.download(Remote::Branch(base_branch)).await? {
            Some(base) => self.contains_merge_of(run, &base).await,
            None => Ok(false),
        }
    }
}

fn inspect_worktree(path: &Path) -> io::Result<WorktreeFolder> {
    // Looking for `.git` is cheaper than listing the folder.
    let has_git = files::exists(&path.join(".git")).unwrap_or(true);
    if !has_git && !files::has_entries(path).unwrap_or(true) {
        return Ok(WorktreeFolder::Missing);
    }
    let found = path.symlink_metadata()?;
    if !found.is_dir() {
        return Ok(WorktreeFolder::Missing);
    }
    let created_at = found.created().ok();
    Ok(WorktreeFolder::Present { created_at })
}
