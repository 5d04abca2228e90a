//! A folder of the agent's files, seen through the daemon's own repository and index.
//!
//! `git add` and `git status` start git inside a nested repository, under its config. The plumbing
//! here starts none.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use worktrain_actors::domain::CommitId;
use worktrain_actors::ports::GitError;

use super::command::{Git, commit_id, records, text_of};
use super::files;
use super::names::{Name, all_folders_of, is_within, locate};
use super::repository::Repository;

const SETTINGS: &[(&str, &str)] = &[
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    // Large files are fetched beforehand, so the worktree's `.lfsconfig` names no server.
    ("lfs.url", "file:///dev/null"),
];

/// A temporary index entry, which makes git list a nested repository like any other folder.
const PLACEHOLDER: &[u8] = b".worktrain-placeholder";

/// A removed `.gitignore` uncovers more files, and a removed link may have stood for a folder.
const RESET_PASSES: usize = 16;

const INDEX: &str = "index";

// Lists of untracked paths, in the tree's state folder.
const KEPT: &str = "kept";
const KEPT_SUMMARY: &str = "kept-summary";
const KEPT_IGNORED: &str = "kept-ignored";
const KEPT_CACHES: &str = "kept-caches";

/// The untracked paths that are neither committed nor removed by a reset.
struct Kept {
    names: HashSet<Name>,
    /// Folders that are kept with whatever is in them.
    caches: HashSet<Name>,
}

pub struct Tree<'a> {
    pub repository: &'a Repository,
    pub path: PathBuf,
    /// The daemon's files about this tree.
    pub state: PathBuf,
}

/// Where a submodule is, and at which commit.
pub struct Gitlink {
    pub path: PathBuf,
    pub commit: CommitId,
}

impl<'a> Tree<'a> {
    pub fn index(&self) -> PathBuf {
        self.state.join(INDEX)
    }

    /// The file that lists the kept untracked paths, with a wholly untracked folder as one entry.
    pub fn kept_summary(&self) -> PathBuf {
        self.state.join(KEPT_SUMMARY)
    }

    pub fn clone_state(&self) -> PathBuf {
        self.state.join("clone.json")
    }

    pub fn submodule(&self, link: &Gitlink) -> Tree<'a> {
        let name = files::name_for(link.path.as_os_str().as_bytes());
        Tree {
            repository: self.repository,
            path: self.path.join(&link.path),
            state: self.state.join(name),
        }
    }

    /// Removes a stale index lock and restores folder permissions, after a crash or an agent's
    /// changes.
    pub async fn prepare(&self) -> Result<(), GitError> {
        files::blocking(&self.state, files::make_folder).await?;
        files::blocking(&self.state.join("index.lock"), files::remove).await?;
        files::blocking(&self.path, files::make_folder).await?;
        files::blocking(&self.path, files::unlock_folders).await
    }

    /// Removes each submodule's `.git`, whose config git would read to compare it.
    pub async fn detach_submodules(&self) -> Result<(), GitError> {
        for link in self.gitlinks().await? {
            files::blocking(&self.path.join(link.path).join(".git"), files::remove).await?;
        }
        Ok(())
    }

    /// Returns the index's submodules, except those behind a symbolic link.
    pub async fn gitlinks(&self) -> Result<Vec<Gitlink>, GitError> {
        if !files::blocking(&self.index(), files::exists).await? {
            return Ok(Vec::new());
        }
        let git = self.git("ls-files").await?;
        let listing = git.args(["--stage", "-z"]).bytes().await?;
        let mut links = Vec::new();
        for link in parse_gitlinks(&listing)? {
            let path = link.path.clone();
            if files::blocking(&self.path, move |root| files::is_folder_within(root, &path)).await?
            {
                links.push(link);
            }
        }
        Ok(links)
    }

    /// Makes the files those of `commit`, and writes only the ones that differ.
    pub async fn reset(&self, commit: &CommitId) -> Result<(), GitError> {
        let was_empty = !files::blocking(&self.path, files::has_entries).await?;
        for _ in 0..RESET_PASSES {
            let git = self.git("read-tree").await?;
            git.args(["--reset", "-u", commit.as_str()]).run().await?;
            if was_empty || !self.remove_untracked().await? {
                return Ok(());
            }
        }
        let path = self.path.display();
        Err(GitError::Unavailable(format!(
            "files keep appearing in {path}"
        )))
    }

    /// Makes the index that of `commit`, and leaves the files alone.
    pub async fn track(&self, commit: &CommitId) -> Result<(), GitError> {
        let git = self.git("read-tree").await?;
        git.args(["--reset", commit.as_str()]).run().await
    }

    pub async fn keep_untracked(&self) -> Result<(), GitError> {
        let summary = self.untracked(&["--directory"]).await?;
        let mut all = self.untracked(&[]).await?;
        all.extend_from_slice(&summary);
        let ignored = self.untracked(&["--ignored", "--directory"]).await?;
        self.write_list(KEPT, all).await?;
        self.write_list(KEPT_IGNORED, ignored).await?;
        self.write_list(KEPT_SUMMARY, summary).await
    }

    /// Forgets what was kept, and keeps these folders instead, whether or not git ignores them.
    pub async fn keep_only(&self, caches: &[Name]) -> Result<(), GitError> {
        // A reset would remove the empty folders in a cache whose parent is not kept.
        let parents = all_folders_of(caches);
        self.write_list(KEPT, to_records(&parents)).await?;
        self.write_list(KEPT_IGNORED, Vec::new()).await?;
        self.write_list(KEPT_CACHES, to_records(caches)).await?;
        self.write_list(KEPT_SUMMARY, to_records(caches)).await
    }

    pub async fn tracked(&self) -> Result<HashSet<Name>, GitError> {
        let listing = self.git("ls-files").await?.arg("-z").bytes().await?;
        Ok(records(&listing).map(<[u8]>::to_vec).collect())
    }

    /// The ignored files, except those under what existed at [`Tree::keep_untracked`].
    pub async fn new_ignored_files(&self) -> Result<Vec<Name>, GitError> {
        let kept = self.read_list(KEPT_IGNORED).await?;
        let listing = self.untracked(&["--ignored"]).await?;
        let names = records(&listing).filter(|name| !is_within(name, &kept));
        Ok(names.map(<[u8]>::to_vec).collect())
    }

    /// What [`Tree::keep_untracked`] kept, ignored or not, and when. `None` if it was never called.
    pub async fn kept_since(&self) -> Result<Option<(HashSet<Name>, SystemTime)>, GitError> {
        let written = files::blocking(&self.kept_summary(), files::inspect).await?;
        let Some(since) = written.and_then(|file| file.modified().ok()) else {
            return Ok(None);
        };
        let mut names = self.read_list(KEPT).await?;
        // A new file in an unignored folder is committed, so only the files that were there count.
        names.retain(|name| !name.ends_with(b"/"));
        names.extend(self.read_list(KEPT_IGNORED).await?);
        Ok(Some((names, since)))
    }

    /// The files that differ from the index, and the new ones that are neither ignored nor kept.
    /// This detaches the submodules.
    pub async fn changed_files(&self) -> Result<Vec<Name>, GitError> {
        let kept = self.kept().await?;
        let mut changed = without(&self.untracked(&[]).await?, &kept);
        changed.extend(self.edited_files().await?);
        Ok(changed)
    }

    /// The tracked files that were changed or deleted.
    pub async fn edited_files(&self) -> Result<Vec<Vec<u8>>, GitError> {
        if !files::blocking(&self.index(), files::exists).await? {
            return Ok(Vec::new());
        }
        self.prepare().await?;
        self.detach_submodules().await?;
        // With no refresh, a file that was only touched would count as changed.
        let git = self.git("update-index").await?;
        let options = ["-q", "--ignore-submodules", "--refresh"];
        git.args(options).run().await?;
        let git = self.git("diff-files").await?;
        let options = ["--name-only", "-z", "--ignore-submodules=dirty"];
        let listing = git.args(options).bytes().await?;
        Ok(records(&listing).map(<[u8]>::to_vec).collect())
    }

    /// Stores the files, and gives their tree. Submodules stay at the commits that they were at.
    pub async fn snapshot(&self, head: &CommitId) -> Result<String, GitError> {
        if !files::blocking(&self.index(), files::exists).await? {
            self.track(head).await?;
        }
        self.detach_submodules().await?;
        self.store_files(head, &[]).await
    }

    /// Like [`Tree::snapshot`], but leaves the index and the submodules' `.git` as they are. A file
    /// that entered the index here would still be committed after the agent has ignored it.
    pub async fn snapshot_in_use(&self, head: &CommitId) -> Result<String, GitError> {
        let scratch = Tree {
            repository: self.repository,
            path: self.path.clone(),
            state: self.state.join("snapshot"),
        };
        let state = self.state.clone();
        let has_index = files::blocking(&scratch.state, move |folder| {
            files::remove(folder)?;
            files::make_folder(folder)?;
            // These files are only ever replaced, so a hard link is as good as a copy.
            for name in [INDEX, KEPT, KEPT_CACHES] {
                let (from, to) = (state.join(name), folder.join(name));
                if files::exists(&from)? && std::fs::hard_link(&from, &to).is_err() {
                    files::copy_with_time(&from, &to)?;
                }
            }
            files::exists(&folder.join(INDEX))
        });
        if !has_index.await? {
            scratch.track(head).await?;
        }
        scratch.store_files(head, &scratch.gitlinks().await?).await
    }

    /// Git does not look into the `skipped` submodules.
    async fn store_files(&self, head: &CommitId, skipped: &[Gitlink]) -> Result<String, GitError> {
        let options = ["--name-status", "-z", "--ignore-submodules=dirty", "--"];
        let mut git = self.git("diff-files").await?.args(options);
        for link in skipped {
            let mut pathspec = OsString::from(":(exclude,literal)");
            pathspec.push(&link.path);
            git = git.arg(pathspec);
        }
        let changes = git.bytes().await?;
        let (mut present, gone) =
            files::blocking(&self.path, move |root| sort_changes(root, &changes)).await?;
        self.update_index(&["--force-remove", "--stdin"], &gone)
            .await?;

        present.extend(self.new_files(head).await?);
        self.update_index(&["--add", "--remove", "--replace", "--stdin"], &present)
            .await?;
        self.git("write-tree").await?.text().await
    }

    /// Returns the new files, including those in nested repositories. `any_id` fills the
    /// placeholders' entries.
    async fn new_files(&self, any_id: &CommitId) -> Result<Vec<Name>, GitError> {
        let kept = self.kept().await?;
        let mut placeholders: Vec<Name> = Vec::new();
        loop {
            let untracked_names = without(&self.untracked(&[]).await?, &kept);
            let nested: Vec<Name> = untracked_names
                .iter()
                .filter(|name| name.ends_with(b"/"))
                .map(|folder| [folder.as_slice(), PLACEHOLDER].concat())
                .filter(|placeholder| !placeholders.contains(placeholder))
                .collect();
            if nested.is_empty() {
                placeholders.extend(
                    files::blocking(&self.path, |root| storable(root, untracked_names)).await?,
                );
                return Ok(placeholders);
            }
            let prefix = format!("100644 {any_id}\t");
            let entries: Vec<Name> = nested
                .iter()
                .map(|name| [prefix.as_bytes(), name.as_slice()].concat())
                .collect();
            self.update_index(&["--index-info"], &entries).await?;
            placeholders.extend(nested);
        }
    }

    /// Removes what is neither tracked, ignored nor kept. Says whether any of it was a file.
    async fn remove_untracked(&self) -> Result<bool, GitError> {
        let summary = self.untracked(&["--directory"]).await?;
        if summary.is_empty() {
            return Ok(false);
        }
        let kept = self.kept().await?;
        let folders = without(&summary, &kept);
        let untracked_names = without(&self.untracked(&[]).await?, &kept);
        files::blocking(&self.path, move |root| {
            for name in &untracked_names {
                files::remove(&locate(root, name))?;
            }
            for name in &folders {
                files::remove_empty_folders(&locate(root, name))?;
            }
            Ok(!untracked_names.is_empty())
        })
        .await
    }

    async fn kept(&self) -> Result<Kept, GitError> {
        Ok(Kept {
            names: self.read_list(KEPT).await?,
            caches: self.read_list(KEPT_CACHES).await?,
        })
    }

    async fn write_list(&self, file: &str, listing: Vec<u8>) -> Result<(), GitError> {
        let path = self.state.join(file);
        files::blocking(&path, move |path| files::replace(path, &listing)).await
    }

    async fn read_list(&self, file: &str) -> Result<HashSet<Name>, GitError> {
        let listing = files::blocking(&self.state.join(file), files::read_if_present).await?;
        let listing = listing.unwrap_or_default();
        Ok(records(&listing).map(<[u8]>::to_vec).collect())
    }

    async fn untracked(&self, options: &[&str]) -> Result<Vec<u8>, GitError> {
        let git = self.git("ls-files").await?;
        let git = git.args(["--others", "--exclude-standard", "-z"]);
        git.args(options).bytes().await
    }

    async fn update_index(&self, options: &[&str], entries: &[Name]) -> Result<(), GitError> {
        if entries.is_empty() {
            return Ok(());
        }
        let input = to_records(entries);
        let git = self.git("update-index").await?;
        git.arg("-z").args(options).input(input).run().await
    }

    async fn git(&self, subcommand: &'static str) -> Result<Git, GitError> {
        let git = self.repository.git_in(&self.path, subcommand).await?;
        Ok(git
            .settings(SETTINGS)
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", self.index()))
    }
}

fn parse_gitlinks(listing: &[u8]) -> Result<Vec<Gitlink>, GitError> {
    let mut links = Vec::new();
    for entry in records(listing).filter_map(|entry| entry.strip_prefix(b"160000 ")) {
        let mut fields = entry.splitn(2, |byte| *byte == b'\t');
        let id_and_stage = text_of(fields.next().unwrap_or_default());
        links.push(Gitlink {
            commit: commit_id(id_and_stage.trim_end_matches(" 0"))?,
            path: OsStr::from_bytes(fields.next().unwrap_or_default()).into(),
        });
    }
    Ok(links)
}

/// Splits `--name-status` output into the files to store and the ones that are gone.
fn sort_changes(root: &Path, changes: &[u8]) -> io::Result<(Vec<Name>, Vec<Name>)> {
    let (mut present, mut gone) = (Vec::new(), Vec::new());
    let mut fields = records(changes);
    while let (Some(status), Some(name)) = (fields.next(), fields.next()) {
        if status != b"D" && files::unlock_file(&locate(root, name))? {
            present.push(name.to_vec());
        } else {
            gone.push(name.to_vec());
        }
    }
    Ok((present, gone))
}

fn storable(root: &Path, names: Vec<Name>) -> io::Result<Vec<Name>> {
    let mut storable = Vec::new();
    for name in names {
        if files::unlock_file(&locate(root, &name))? {
            storable.push(name);
        }
    }
    Ok(storable)
}

fn without(listing: &[u8], kept: &Kept) -> Vec<Name> {
    let is_kept = |name: &[u8]| kept.names.contains(name) || is_within(name, &kept.caches);
    let names = records(listing).filter(|name| !is_kept(name));
    names.map(<[u8]>::to_vec).collect()
}

fn to_records<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<u8> {
    let mut listing = Vec::new();
    for name in names {
        listing.extend_from_slice(name);
        listing.push(0);
    }
    listing
}
