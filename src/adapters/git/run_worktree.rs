//! Operations on a run's worktree, from its first checkout to its removal.

mod checkpoints;
mod release;

use std::path::PathBuf;

use tokio::sync::OwnedMutexGuard;
use worktrain_actors::domain::{CommitId, RunId};
use worktrain_actors::ports::{
    BranchNames, CherryPick, FileSource, GitError, GitRepo, Merged, PathFilter, ReleaseState,
    Uncommittable, Worktree,
};

use super::agent_git_dir::{self, HeadState};
use super::clean::{self, Caches};
use super::command::{commit_id, text_of};
use super::commits::{NewCommit, pin_ref};
use super::download_cache::CacheKey;
use super::repository::refs_of;
use super::transfer::LATEST_BASE;
use super::tree::Tree;
use super::tree_entries::Entries;
use super::{GitCliRepo, files, uncommittable};

/// One run's worktree, locked for exclusive use.
pub struct RunWorktree<'a> {
    repo: &'a GitCliRepo,
    id: &'a RunId,
    folders: Worktree,
    state: PathBuf,
    _guard: OwnedMutexGuard<()>,
}

impl<'a> RunWorktree<'a> {
    pub async fn lock(repo: &'a GitCliRepo, id: &'a RunId) -> Self {
        let guard = repo.repository.lock_run(id).await;
        Self {
            repo,
            id,
            folders: repo.worktree(id),
            state: repo.home.join("indexes").join(id.as_str()),
            _guard: guard,
        }
    }

    pub async fn check_out(
        &self,
        commit: &CommitId,
        base: &CommitId,
        names: &BranchNames,
    ) -> Result<(), GitError> {
        self.repo.pin(self.id, base).await?;
        self.repo.repository.set_ref(LATEST_BASE, base).await?;
        self.reset_worktree(commit, HeadState::at(commit, base), Some(names))
            .await?;
        self.fill_cache(&names.base).await
    }

    /// Copies the shared cache, once for each worktree.
    async fn fill_cache(&self, base_branch: &str) -> Result<(), GitError> {
        let mark = self.cache_mark();
        if files::blocking(&mark, files::exists).await?
            && files::blocking(&self.folders.cache, files::is_folder).await?
        {
            return Ok(());
        }
        files::blocking(&mark, files::remove).await?;
        let key = CacheKey::new(&self.repo.origin.url, base_branch);
        self.repo.caches.fill(self.id, key).await?;
        files::blocking(&mark, |path| files::replace(path, b"")).await
    }

    /// Exists while the private cache is whole, so that a half-copied or half-removed one is not
    /// used after a crash.
    fn cache_mark(&self) -> PathBuf {
        self.state.join("cache-filled")
    }

    pub async fn keep_untracked(&self, head: &CommitId) -> Result<(), GitError> {
        let root = self.checked_out_tree().await?;
        root.track(head).await?;
        let mut pending = vec![root];
        while let Some(tree) = pending.pop() {
            tree.keep_untracked().await?;
            for link in tree.gitlinks().await? {
                pending.push(tree.submodule(&link));
            }
        }
        self.write_agent_git_dirs(head).await
    }

    pub async fn is_dirty(&self, head: &CommitId) -> Result<bool, GitError> {
        let changed = self.checked_out_tree().await?.edited_files().await?;
        // Listing the changes removes each submodule's `.git`.
        self.write_agent_git_dirs(head).await?;
        Ok(!changed.is_empty())
    }

    pub async fn clean(
        &self,
        next: &CommitId,
        is_dependency_file: Option<&PathFilter>,
    ) -> Result<(), GitError> {
        self.repo.pin(self.id, next).await?;
        if self.is_checked_out().await? {
            let entries = self.repo.repository.entries(next).await?;
            let caches = self.caches_for(&entries, is_dependency_file).await?;
            if caches == Caches::Remove {
                // With no record, the call after a crash keeps no half-removed cache.
                files::blocking(&self.clean_record(), files::remove).await?;
            }
            clean::clean(self.checked_out_tree().await?, &entries, caches).await?;
        } else {
            // After an interrupted checkout or removal, the index does not say what is untracked.
            files::blocking(&self.folders.path, files::remove).await?;
        }
        let id = next.to_string();
        files::blocking(&self.clean_record(), move |path| {
            files::replace(path, id.as_bytes())
        })
        .await
    }

    pub async fn uncommittable(&self) -> Result<Uncommittable, GitError> {
        let tree = self.checked_out_tree().await?;
        uncommittable::find(&tree, &self.repo.committer).await
    }

    pub async fn commit(
        &self,
        parents: &[CommitId],
        message: &str,
    ) -> Result<Option<CommitId>, GitError> {
        let Some(head) = parents.first() else {
            return Err(GitError::Failed("a commit needs a parent".to_owned()));
        };
        let tree = self.checked_out_tree().await?.snapshot(head).await?;
        if parents.len() == 1 && tree == self.repo.repository.tree_of(head).await? {
            self.write_agent_git_dirs(head).await?;
            return Ok(None);
        }
        let draft = NewCommit {
            tree: &tree,
            parents,
            message,
        };
        let commit = self.repo.write_commit(draft, None).await?;
        self.repo.pin(self.id, &commit).await?;
        self.write_agent_git_dirs(&commit).await?;
        Ok(Some(commit))
    }

    pub async fn merge_in(
        &self,
        head: &CommitId,
        other: &CommitId,
        message: &str,
    ) -> Result<Merged, GitError> {
        let repo = self.repo;
        if repo.contains(head, other).await? {
            return Ok(Merged::Cleanly(head.clone()));
        }
        let base = self.base_or(other).await?;
        let result = if repo.contains(other, head).await? {
            other.clone()
        } else {
            let merge = repo.merge(head, other).await?;
            let parents = [head.clone(), other.clone()];
            let draft = NewCommit {
                tree: &merge.tree,
                parents: &parents,
                message,
            };
            if let Some(paths) = merge.conflicts {
                let marked = repo.write_unsigned_commit(draft).await?;
                let position = HeadState {
                    head,
                    base: &base,
                    merging: Some(other),
                };
                self.reset_worktree(&marked, position, None).await?;
                return Ok(Merged::Conflicts(paths));
            }
            repo.write_commit(draft, None).await?
        };
        self.advance_to(&result, &base).await?;
        Ok(Merged::Cleanly(result))
    }

    pub async fn cherry_pick(&self, pick: CherryPick<'_>) -> Result<Merged, GitError> {
        let (repo, onto) = (self.repo, pick.onto);
        let old_tree = repo.repository.tree_of(onto).await?;
        let merge = repo.apply_difference(pick.from, pick.to, &old_tree).await?;
        let draft = NewCommit {
            tree: &merge.tree,
            parents: std::slice::from_ref(onto),
            message: pick.message,
        };
        if let Some(paths) = merge.conflicts {
            let marked = repo.write_unsigned_commit(draft).await?;
            self.reset_worktree(&marked, HeadState::at(onto, onto), None)
                .await?;
            return Ok(Merged::Conflicts(paths));
        }
        let result = if merge.tree == old_tree {
            onto.clone()
        } else {
            repo.write_commit(draft, None).await?
        };
        self.advance_to(&result, onto).await?;
        Ok(Merged::Cleanly(result))
    }

    pub async fn overlay(
        &self,
        commit: &CommitId,
        replacements: &[(String, FileSource)],
    ) -> Result<CommitId, GitError> {
        let (repository, scratch) = (&self.repo.repository, self.state.join("overlay"));
        let tree = repository
            .overlay_tree(commit, replacements, &scratch)
            .await?;
        let draft = NewCommit {
            tree: &tree,
            parents: std::slice::from_ref(commit),
            message: "Replace files for a run of the checks",
        };
        let overlaid = self.repo.write_unsigned_commit(draft).await?;
        self.repo.pin(self.id, &overlaid).await?;
        Ok(overlaid)
    }

    pub async fn save(&self, head: &CommitId) -> Result<(), GitError> {
        // A worktree that is being rebuilt does not have the saved work yet.
        if self.is_checked_out().await?
            && self.release_state().await? != Some(ReleaseState::Released)
        {
            self.save_files(head).await?;
        }
        Ok(())
    }

    async fn save_files(&self, head: &CommitId) -> Result<CommitId, GitError> {
        let tree = self.checked_out_tree().await?.snapshot(head).await?;
        let draft = NewCommit {
            tree: &tree,
            parents: std::slice::from_ref(head),
            message: "Save what was in the worktree",
        };
        let saved = self.repo.write_unsigned_commit(draft).await?;
        let (_, name) = self.repo.saved_work(self.id);
        let pin = pin_ref(self.id, &saved);
        self.repo
            .repository
            .set_refs(&[&pin, &name], &saved)
            .await?;
        Ok(saved)
    }

    pub async fn remove_worktree(&self, head: &CommitId) -> Result<(), GitError> {
        // The checks' worktree goes first, since on a full disk that makes room to save the work.
        let discarded = self.discard_checks().await;
        self.save(head).await?;
        self.remove().await.and(discarded)
    }

    pub async fn restore(&self, head: &CommitId) -> Result<(), GitError> {
        let repository = &self.repo.repository;
        let (_, name) = self.repo.saved_work(self.id);
        let Some(saved) = repository.resolve(&name).await? else {
            return Ok(());
        };
        if repository.resolve(&format!("{saved}^")).await?.as_ref() != Some(head) {
            return Ok(());
        }
        let base = self.base_or(head).await?;
        self.reset_worktree(&saved, HeadState::at(head, &base), None)
            .await
    }

    pub async fn forget(&self) -> Result<(), GitError> {
        self.discard_checks().await?;
        self.remove().await?;
        let repository = &self.repo.repository;
        repository.delete_refs(&refs_of(self.id)).await?;
        if let Err(error) = repository.gc().await {
            tracing::warn!(%error, "cannot pack the bare repository");
        }
        Ok(())
    }

    /// Removes the worktree and the refs of the run's checks.
    async fn discard_checks(&self) -> Result<(), GitError> {
        let id = self.id.for_checks();
        let checks = RunWorktree::lock(self.repo, &id).await;
        checks.remove().await?;
        self.repo.repository.delete_refs(&refs_of(&id)).await
    }

    /// Pins a merge's result. A worktree moves to it too, or its next commit would undo the merge.
    async fn advance_to(&self, commit: &CommitId, base: &CommitId) -> Result<(), GitError> {
        if files::blocking(&self.folders.path, files::is_folder).await? {
            self.reset_worktree(commit, HeadState::at(commit, base), None)
                .await
        } else {
            self.repo.pin(self.id, commit).await
        }
    }

    /// Caches stay only if they are known to have been built for the same dependencies as `next`
    /// has.
    async fn caches_for(
        &self,
        next: &Entries,
        is_dependency_file: Option<&PathFilter>,
    ) -> Result<Caches, GitError> {
        let record = files::blocking(&self.clean_record(), files::read_if_present).await?;
        let (Some(record), Some(is_dependency_file)) = (record, is_dependency_file) else {
            return Ok(Caches::Remove);
        };
        let repository = &self.repo.repository;
        let revision = format!("{}^{{commit}}", text_of(&record));
        let Some(previous) = repository.resolve(&revision).await? else {
            return Ok(Caches::Remove);
        };
        let previous = repository.entries(&previous).await?;
        if clean::dependencies_differ(&previous, next, is_dependency_file) {
            Ok(Caches::Remove)
        } else {
            Ok(Caches::Keep)
        }
    }

    /// The file that names the commit for which the worktree was last cleaned.
    fn clean_record(&self) -> PathBuf {
        self.state.join("cleaned-for")
    }

    /// Resets the files to `commit`. With no `names`, the earlier branch names are kept.
    async fn reset_worktree(
        &self,
        commit: &CommitId,
        position: HeadState<'_>,
        names: Option<&BranchNames>,
    ) -> Result<(), GitError> {
        let repo = self.repo;
        repo.pin(self.id, commit).await?;
        repo.transfer_large_files("fetch", &repo.origin, commit, LATEST_BASE)
            .await?;
        let tree = self.tree();
        repo.update_clone_state(&tree, &repo.origin, commit, position.base, names)
            .await?;

        self.mark_partial().await?;
        self.record_base(position.base).await?;
        files::blocking(&self.folders.temp, files::make_folder).await?;
        tree.prepare().await?;
        tree.detach_submodules().await?;
        tree.reset(commit).await?;
        agent_git_dir::write(&tree, position, &repo.committer).await?;
        repo.check_out_submodules(tree, commit, position.base)
            .await?;
        files::blocking(&self.partial_mark(), files::remove).await
    }

    /// Writes the agent's `.git` folders anew, with `HEAD` at `head`.
    async fn write_agent_git_dirs(&self, head: &CommitId) -> Result<(), GitError> {
        let committer = &self.repo.committer;
        let (tree, base) = (self.tree(), self.base_or(head).await?);
        for (submodule, commit) in checked_out_submodules(&tree).await? {
            agent_git_dir::write(&submodule, HeadState::at(&commit, &commit), committer).await?;
        }
        agent_git_dir::write(&tree, HeadState::at(head, &base), committer).await
    }

    pub async fn remove(&self) -> Result<(), GitError> {
        if files::blocking(&self.folders.path, files::exists).await? {
            self.mark_partial().await?;
            files::blocking(&self.folders.path, files::remove).await?;
        }
        files::blocking(&self.folders.temp, files::remove).await?;
        self.remove_cache().await?;
        files::blocking(&self.state, files::remove).await?;
        files::blocking(&self.release_record(), files::remove).await
    }

    async fn remove_cache(&self) -> Result<(), GitError> {
        files::blocking(&self.cache_mark(), files::remove).await?;
        files::blocking(&self.folders.cache, files::remove).await
    }

    fn tree(&self) -> Tree<'a> {
        Tree {
            repository: &self.repo.repository,
            path: self.folders.path.clone(),
            state: self.state.clone(),
        }
    }

    async fn checked_out_tree(&self) -> Result<Tree<'a>, GitError> {
        self.require_checked_out().await?;
        let tree = self.tree();
        tree.prepare().await?;
        Ok(tree)
    }

    async fn require_checked_out(&self) -> Result<(), GitError> {
        if self.is_checked_out().await? {
            return Ok(());
        }
        let path = self.folders.path.display();
        Err(GitError::Failed(format!("{path} is not checked out")))
    }

    async fn is_checked_out(&self) -> Result<bool, GitError> {
        Ok(files::blocking(&self.folders.path, files::is_folder).await?
            && !files::blocking(&self.partial_mark(), files::exists).await?)
    }

    /// Marks the worktree as incomplete, so that after a crash its missing files are not committed
    /// as deletions.
    async fn mark_partial(&self) -> Result<(), GitError> {
        files::blocking(&self.partial_mark(), |path| files::replace(path, b"")).await
    }

    fn partial_mark(&self) -> PathBuf {
        self.state.join("partial")
    }

    async fn record_base(&self, base: &CommitId) -> Result<(), GitError> {
        let (record, base) = (self.state.join("base"), base.to_string());
        files::blocking(&record, move |path| files::replace(path, base.as_bytes())).await
    }

    /// The base that the worktree was checked out with, if it was.
    async fn base_or(&self, otherwise: &CommitId) -> Result<CommitId, GitError> {
        match files::blocking(&self.state.join("base"), files::read_if_present).await? {
            Some(recorded) => commit_id(&text_of(&recorded)),
            None => Ok(otherwise.clone()),
        }
    }
}

async fn checked_out_submodules<'a>(
    tree: &Tree<'a>,
) -> Result<Vec<(Tree<'a>, CommitId)>, GitError> {
    let mut filled = Vec::new();
    for link in tree.gitlinks().await? {
        let submodule = tree.submodule(&link);
        if files::blocking(&submodule.index(), files::exists).await? {
            filled.push((submodule, link.commit));
        }
    }
    Ok(filled)
}
