//! The git port: a remote, its bare clone and the runs' worktrees.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use worktrain_config::MergeMethod;

use crate::domain::{CommitId, FileChange, Pull, RunId, Timestamp};

/// One remote, the daemon's bare copy of it, and the runs' worktrees.
///
/// The caller passes the run's commit, so every method is idempotent. Each commit that a
/// method makes or checks out stays reachable from a ref of its run until [`GitRepo::forget`].
#[async_trait]
pub trait GitRepo: Send + Sync {
    /// Names the remote, without credentials. Equal for triggers that share one.
    fn key(&self) -> &str;
    /// Where a run's worktree is, or will be.
    fn worktree(&self, run: &RunId) -> Worktree;
    /// False if the folder is missing, or has been emptied even of its `.git`.
    async fn has_worktree(&self, run: &RunId) -> bool;
    async fn worktree_folder(&self, run: &RunId) -> WorktreeFolder;

    async fn default_branch(&self) -> Result<String, GitError>;
    /// The remote's branches, without fetching them.
    async fn branches(&self) -> Result<Vec<(String, CommitId)>, GitError>;
    /// Fetches a branch or a pull request's head. `None` when the remote does not have it.
    async fn fetch(&self, what: Remote<'_>) -> Result<Option<CommitId>, GitError>;

    /// Creates or resets the worktree, so that it is exactly `commit`, with submodules and LFS
    /// files. Ignored files and those of [`GitRepo::keep_untracked`] stay. Its `.git` is made
    /// anew, like a fresh clone's, with the run's branch at `commit` and the base branch at `base`.
    /// The remote's tags and other branches are fetched for a new worktree or a new `base`.
    /// A new worktree gets a copy of the base branch's shared cache.
    async fn check_out(
        &self,
        run: &RunId,
        commit: &CommitId,
        base: &CommitId,
        names: &BranchNames,
    ) -> Result<(), GitError>;
    /// From now on, the files that are untracked at `head` are neither committed nor removed.
    async fn keep_untracked(&self, run: &RunId, head: &CommitId) -> Result<(), GitError>;
    /// Removes every untracked file, ignored and kept ones too, in submodules too. Call
    /// [`GitRepo::check_out`] with `next` afterwards. With no worktree, this only records `next`.
    ///
    /// With a filter, cache folders stay: untracked ones that are named `node_modules`, or hold
    /// `pyvenv.cfg` or `CACHEDIR.TAG`. They too are removed if a submodule, or a path that the
    /// filter accepts, differs between `next` and the `next` of the previous call.
    async fn clean(
        &self,
        run: &RunId,
        next: &CommitId,
        is_dependency_file: Option<&PathFilter>,
    ) -> Result<(), GitError>;
    /// Whether the worktree, which was checked out at `head`, has a tracked file that is changed.
    async fn is_dirty(&self, run: &RunId, head: &CommitId) -> Result<bool, GitError>;
    /// What the agent made or changed that [`GitRepo::commit`] cannot take.
    async fn uncommittable(&self, run: &RunId) -> Result<Uncommittable, GitError>;
    /// Commits all that is in the worktree. `None` when that equals a sole parent.
    async fn commit(
        &self,
        run: &RunId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<Option<CommitId>, GitError>;
    /// Merges `other` into `head`. Conflicts leave the worktree at the merge, with their markers.
    async fn merge_in(
        &self,
        run: &RunId,
        head: &CommitId,
        other: &CommitId,
        message: &str,
    ) -> Result<Merged, GitError>;
    /// Commits a three-way merge with `onto` as its only parent. The histories may be unrelated.
    /// The worktree moves too, with `onto` as its base. Conflicts leave their markers in it, with
    /// `HEAD` at `onto`.
    async fn cherry_pick(&self, run: &RunId, pick: CherryPick<'_>) -> Result<Merged, GitError>;
    /// Makes an unsigned commit that is never pushed: `commit` with these files replaced.
    async fn overlay(
        &self,
        run: &RunId,
        commit: &CommitId,
        files: &[(String, FileSource)],
    ) -> Result<CommitId, GitError>;
    /// Writes a file for the agent to read into the run's `TMPDIR`. `name` has no slash.
    async fn write_temp_file(
        &self,
        run: &RunId,
        name: &str,
        text: String,
    ) -> Result<PathBuf, GitError>;
    /// Saves what is in the worktree to [`GitRepo::saved_work`]. With no worktree, or one whose
    /// removal has begun, it keeps what was saved.
    async fn save_worktree(&self, run: &RunId, head: &CommitId) -> Result<(), GitError>;
    /// Saves what is in the worktree to [`GitRepo::saved_work`], then removes it, its `TMPDIR` and
    /// its cache. With no worktree it saves nothing, and keeps what was saved. The worktree and refs
    /// of [`RunId::for_checks`] are removed too, and nothing of them is saved.
    async fn remove_worktree(&self, run: &RunId, head: &CommitId) -> Result<(), GitError>;
    /// The bare repository, and the ref in it that holds an ended run's work.
    fn saved_work(&self, run: &RunId) -> (PathBuf, String);
    /// Restores, uncommitted, the work that was saved on top of `head`, if there is any.
    async fn restore(&self, run: &RunId, head: &CommitId) -> Result<(), GitError>;
    /// Saves what is in the worktree of a run that goes on, then removes it and its cache. A released
    /// one keeps what was saved, even half rebuilt. Returns false, with no change, if the worktree
    /// is lost or has edits in submodules.
    async fn release_worktree(
        &self,
        run: &RunId,
        head: &CommitId,
        scope: ReleaseScope,
    ) -> Result<bool, GitError>;
    /// `None` if the worktree is whole, or was removed in another way.
    async fn release_state(&self, run: &RunId) -> Result<Option<ReleaseState>, GitError>;
    /// Puts a released worktree's files back. Call [`GitRepo::check_out`] first.
    async fn restore_released(&self, run: &RunId, point: RestorePoint<'_>) -> Result<(), GitError>;
    /// Deletes a run's refs, and its worktree if it has one. Those of [`RunId::for_checks`] too.
    async fn forget(&self, run: &RunId) -> Result<(), GitError>;

    /// Removes the worktree, its `TMPDIR` and its cache, and saves nothing. The run's refs stay.
    async fn discard_worktree(&self, run: &RunId) -> Result<(), GitError>;
    /// Replaces the base branch's shared cache with a copy of the worktree's, if that has new
    /// downloads and fits. Other runs will trust it, so nothing but that branch's `setup` may have
    /// run since [`GitRepo::discard_worktree`].
    async fn publish_cache(
        &self,
        run: &RunId,
        base_branch: &str,
        limits: CacheLimits,
    ) -> Result<(), GitError>;
    /// Removes the shared caches that exceed the limits, those of other remotes too.
    async fn prune_caches(&self, limits: CacheLimits) -> Result<(), GitError>;

    /// Stores the files that [`GitRepo::commit`] would take, as an unsigned child of `head`, or
    /// returns `previous` if that has the same files. Commands may be running in the worktree: it
    /// and its `.git` stay as they are, and so does what the next commit takes.
    async fn snapshot(
        &self,
        run: &RunId,
        head: &CommitId,
        previous: Option<&CommitId>,
    ) -> Result<CommitId, GitError>;
    /// Like [`GitRepo::check_out`], but the files become those of `files`, and git tracks those of
    /// `tracked`. If the files are right already, edits inside submodules stay too.
    async fn restore_snapshot(
        &self,
        run: &RunId,
        checkout: &Checkout,
        files: &CommitId,
        tracked: &CommitId,
    ) -> Result<(), GitError>;
    /// The git and LFS objects that another copy of the remote needs. `None` if they are too large.
    async fn pack(&self, request: PackRequest<'_>) -> Result<Option<Vec<u8>>, GitError>;
    /// Adds the objects of a [`GitRepo::pack`]. What they refer to may be missing.
    async fn unpack(&self, pack: Vec<u8>) -> Result<(), GitError>;
    /// Whether these commits are here, with their files and history.
    async fn has_commits(&self, commits: &[CommitId]) -> Result<bool, GitError>;
    /// Empty if it was never set. Markers are removed with the worktree, and no agent can reach them.
    async fn marker(&self, run: &RunId, marker: WorktreeMarker) -> Result<String, GitError>;
    async fn set_marker(
        &self,
        run: &RunId,
        marker: WorktreeMarker,
        value: &str,
    ) -> Result<(), GitError>;

    /// `git log --no-merges --first-parent start..head`, oldest first.
    async fn commits(&self, start: &CommitId, head: &CommitId) -> Result<Vec<CommitId>, GitError>;
    /// The changes from the merge base of `base` and `head` to `head`.
    async fn diff(&self, base: &CommitId, head: &CommitId) -> Result<Diff, GitError>;
    /// The files of [`GitRepo::diff`]. A rename is a deletion and an addition.
    async fn changes(&self, base: &CommitId, head: &CommitId) -> Result<Vec<FileChange>, GitError>;
    /// A hash of what `head` changes since its merge base with `base`: paths, modes, binary content
    /// and the added and removed lines with their whitespace, but not line numbers or context.
    async fn patch_id(&self, base: &CommitId, head: &CommitId) -> Result<String, GitError>;
    /// The first line that `to` adds to `from` and that `flag` names, in binary files and the
    /// content of LFS files too. Attributes in the tree hide nothing from it, and a line is read in
    /// bounded pieces.
    async fn find_added_line(
        &self,
        from: &CommitId,
        to: &CommitId,
        flag: &LineFlag,
    ) -> Result<Option<FlaggedLine>, GitError>;
    /// A file's text, cut at 256 KiB. `None` when the commit has no such file.
    async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<String>, GitError>;
    /// The paths of the files that are directly in these folders. `""` is the root.
    async fn list_files(
        &self,
        commit: &CommitId,
        folders: &[&str],
    ) -> Result<Vec<String>, GitError>;
    /// Every file of the commit. A submodule is not a file.
    async fn paths(&self, commit: &CommitId) -> Result<Vec<String>, GitError>;
    /// The lines of the commit's text files that have one of these whole words. A long result is
    /// cut.
    async fn grep(&self, commit: &CommitId, words: &[String])
    -> Result<Vec<MatchedLine>, GitError>;
    /// The last `count` commits' subjects with the files that each changed.
    async fn history(&self, head: &CommitId, count: usize) -> Result<String, GitError>;
    /// Commits with the lines that they change, newest first. A very long log loses its oldest.
    async fn log(&self, range: LogRange<'_>) -> Result<Vec<LoggedCommit>, GitError>;
    async fn committed_at(&self, commit: &CommitId) -> Result<Timestamp, GitError>;
    async fn contains(&self, head: &CommitId, ancestor: &CommitId) -> Result<bool, GitError>;
    /// `None` when the histories are unrelated.
    async fn merge_base(
        &self,
        one: &CommitId,
        other: &CommitId,
    ) -> Result<Option<CommitId>, GitError>;
    /// The first parent. `None` for a root commit.
    async fn parent(&self, commit: &CommitId) -> Result<Option<CommitId>, GitError>;

    /// Moves `branch` to `commit`, only from `expected` or from not existing.
    async fn push(
        &self,
        commit: &CommitId,
        branch: &str,
        expected: Option<&CommitId>,
    ) -> Result<Pushed, GitError>;
    /// A dry run of a push: checks that the remote would accept it.
    async fn try_push(&self, commit: &CommitId, branch: &str) -> Result<(), GitError>;
    /// Deletes the remote's `branch`, if it is still at `expected`.
    async fn delete_branch(&self, branch: &str, expected: &CommitId) -> Result<(), GitError>;
    /// With no forge: merges `head` into the remote's `base_branch`, unless this run already has.
    async fn merge_direct(
        &self,
        run: &RunId,
        request: DirectMerge<'_>,
    ) -> Result<DirectMergeResult, GitError>;
    /// Whether the remote's `base_branch` holds what [`GitRepo::merge_direct`] made for this run.
    async fn is_merged_directly(&self, run: &RunId, base_branch: &str) -> Result<bool, GitError>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worktree {
    pub run: RunId,
    pub path: PathBuf,
    /// The run's own `TMPDIR`, outside `path`.
    pub temp: PathBuf,
    /// The worktree's private copy of the download caches. It is removed with the worktree.
    pub cache: PathBuf,
    /// The objects that the worktree's `.git` borrows, to be read only.
    pub objects: PathBuf,
    /// The LFS objects that the worktree borrows, also read-only.
    pub large_files: PathBuf,
}

/// What [`GitRepo::release_worktree`] removes besides the worktree and its cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReleaseScope {
    /// The `TMPDIR` too.
    Everything,
    /// Small ignored text files are saved too, and small files directly in `TMPDIR` stay.
    KeepScratchFiles,
    /// Small ignored text files are saved too, and all of `TMPDIR` stays.
    KeepTemp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorktreeFolder {
    /// As for [`GitRepo::has_worktree`].
    Missing,
    Present {
        /// Tells the folder from a later one at its path, if the file system keeps this time.
        created_at: Option<SystemTime>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReleaseState {
    /// The files are saved, and not yet restored.
    Released,
    /// The files are back, and `setup` has not run again.
    WithoutSetup,
}

/// The commits that the agent's git shows as `HEAD`, the base and `MERGE_HEAD` after a rebuild.
#[derive(Debug, Clone, Copy)]
pub struct RestorePoint<'a> {
    pub head: &'a CommitId,
    pub base: &'a CommitId,
    pub merging: Option<&'a CommitId>,
    /// The worktree is left as [`ReleaseState::WithoutSetup`].
    pub lacks_setup: bool,
}

/// The limits of a home's shared caches.
#[derive(Debug, Clone, Copy)]
pub struct CacheLimits {
    /// For all of them together.
    pub max_bytes: u64,
    /// Counted from when a cache was first published.
    pub max_age: Duration,
}

/// The branches that git names in a run's worktree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchNames {
    /// The run's branch, which is checked out.
    pub own: String,
    pub base: String,
    /// The remote's branches that start with this are other runs', and are left out.
    pub run_prefix: String,
}

/// What git shows in a run's worktree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub head: CommitId,
    pub base: CommitId,
    /// `MERGE_HEAD`.
    pub merging: Option<CommitId>,
    pub names: BranchNames,
}

#[derive(Debug, Clone, Copy)]
pub struct PackRequest<'a> {
    pub commits: &'a [CommitId],
    /// The reader has these commits. Those that are not here are ignored.
    pub known: &'a [CommitId],
    /// The reader has this commit's files, though it is not in the history of `commits`.
    pub previous: Option<&'a CommitId>,
    /// The reader can fetch this branch, which is left out as far as it was fetched here.
    pub base_branch: &'a str,
    pub max_bytes: usize,
}

/// What a machine of a cluster remembers about its copy of a worktree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorktreeMarker {
    /// The id of the checkpoint up to which the packs have been unpacked.
    Unpacked,
    /// The id of the checkpoint that the worktree was last restored from or saved to. It alone
    /// outlasts a release.
    Restored,
    /// A digest of the `setup` and the services that have run in it.
    SetUp,
    /// What the checks have built in it.
    Built,
}

#[derive(Debug, Clone, Copy)]
pub enum Remote<'a> {
    Branch(&'a str),
    PullRequest(u64),
}

impl<'a> Remote<'a> {
    /// A fork's branch is not on our remote.
    pub(crate) fn head_of(pull: &'a Pull) -> Self {
        if pull.is_from_fork {
            Self::PullRequest(pull.number)
        } else {
            Self::Branch(&pull.head_branch)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Merged {
    /// `head` if it contains `other`, `other` after a fast-forward, or else a merge commit. After a
    /// cherry-pick, the new commit, or `onto` if nothing changed.
    Cleanly(CommitId),
    Conflicts(Vec<String>),
}

/// Applies the difference from `from` to `to` onto `onto`: a rebase, or with `from` and `to`
/// swapped, a revert.
#[derive(Debug, Clone, Copy)]
pub struct CherryPick<'a> {
    pub from: &'a CommitId,
    pub to: &'a CommitId,
    pub onto: &'a CommitId,
    pub message: &'a str,
}

/// What [`GitRepo::overlay`] puts at a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileSource {
    /// The file with its mode, or the whole folder, as this commit has it. The path is removed if
    /// the commit does not have it.
    Commit(CommitId),
    Text(String),
}

pub type PathFilter = dyn Fn(&str) -> bool + Send + Sync;

/// Paths from the worktree's root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uncommittable {
    /// Ignored files, except those under what existed at [`GitRepo::keep_untracked`] and those in
    /// the cache folders of [`GitRepo::clean`].
    pub ignored: Vec<String>,
    /// Files that were written since [`GitRepo::keep_untracked`], at or under what it kept. Build
    /// caches are left out.
    pub made_by_setup: Vec<String>,
    /// Changed, deleted or new unignored files inside submodules, except the kept ones.
    pub in_submodules: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Diff {
    /// Every changed path. A rename gives both names.
    pub files: Vec<String>,
    /// Cut at 4 KiB.
    pub stat: String,
    /// Cut at 100 KiB, with a line that says so.
    pub patch: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MatchedLine {
    pub path: String,
    /// From 1.
    pub number: u64,
    pub text: String,
}

#[derive(Debug, Clone, Copy)]
pub enum LogRange<'a> {
    /// `start..head`, without merge commits.
    Between {
        start: &'a CommitId,
        head: &'a CommitId,
    },
    /// A merge commit has all that it brought to its first parent.
    FirstParents {
        head: &'a CommitId,
        since: Timestamp,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedCommit {
    pub id: CommitId,
    pub author: String,
    /// The author has the name under which the trigger commits.
    pub is_own: bool,
    pub committed_at: Timestamp,
    /// Without blank lines. A renamed file is removed and added.
    pub lines: Vec<ChangedLine>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ChangedLine {
    /// False for a removed line.
    pub is_added: bool,
    pub path: String,
    /// Trimmed, so that a change of indentation removes and adds the same line.
    pub text: String,
}

/// Given a path and a line, says what is wrong with the line.
pub type LineFlag = dyn Fn(&str, &str) -> Option<&'static str> + Send + Sync;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FlaggedLine {
    pub path: String,
    pub line: u64,
    pub flag: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pushed {
    /// The branch is at the commit, now or since earlier.
    Done,
    /// Someone else has moved the branch.
    Moved,
}

#[derive(Debug, Clone, Copy)]
pub struct DirectMerge<'a> {
    pub head: &'a CommitId,
    pub base_branch: &'a str,
    pub method: MergeMethod,
    pub message: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DirectMergeResult {
    Done,
    Conflicts,
}

/// The messages hold no credentials.
#[derive(Debug, Clone, thiserror::Error)]
pub enum GitError {
    /// A transient error: the network, a lock, a full disk, a lost race or a refused login.
    #[error("{0}")]
    Unavailable(String),
    /// A permanent error: a hook or rule declined the push, git-lfs is missing, signing failed.
    #[error("{0}")]
    Failed(String),
}
