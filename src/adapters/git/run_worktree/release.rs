//! Releases a waiting run's worktree, and puts its files back into a new one.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use worktrain_actors::domain::CommitId;
use worktrain_actors::ports::{
    FileSource, GitError, ReleaseScope, ReleaseState, RestorePoint, WorktreeMarker,
};

use super::RunWorktree;
use crate::adapters::git::agent_git_dir::{self, HeadState};
use crate::adapters::git::names::Name;
use crate::adapters::git::{files, uncommittable};

/// How much is kept of a parked session's ignored files, and again of its `TMPDIR`.
const SCRATCH_BYTES: u64 = 256 << 10;
/// A smaller file takes this much disk too.
const BLOCK_BYTES: u64 = 4 << 10;

/// It is written before the first file is removed, and changed after the last one is back.
#[derive(Serialize, Deserialize)]
enum Record {
    Released {
        saved: CommitId,
        /// `saved` plus the ignored files that are kept.
        with_ignored: CommitId,
    },
    WithoutSetup,
}

impl RunWorktree<'_> {
    pub async fn release_state(&self) -> Result<Option<ReleaseState>, GitError> {
        Ok(self.read_release_record().await?.map(|it| match it {
            Record::Released { .. } => ReleaseState::Released,
            Record::WithoutSetup => ReleaseState::WithoutSetup,
        }))
    }

    pub async fn release(&self, head: &CommitId, scope: ReleaseScope) -> Result<bool, GitError> {
        let is_saved = self.release_state().await? == Some(ReleaseState::Released);
        if !is_saved && !self.save_for_release(head, scope).await? {
            return Ok(false);
        }
        self.mark_partial().await?;
        files::blocking(&self.folders.path, files::remove).await?;
        let temp = &self.folders.temp;
        match scope {
            ReleaseScope::Everything => files::blocking(temp, files::remove).await?,
            ReleaseScope::KeepScratchFiles => files::blocking(temp, keep_small_files).await?,
            ReleaseScope::KeepTemp => {}
        }
        self.remove_cache().await?;
        // In a cluster, this marker tells whether the saved files are still the newest.
        let marker = self.marker_file(WorktreeMarker::Restored);
        files::blocking(&self.state, move |state| remove_all_but(state, &marker)).await?;
        Ok(true)
    }

    pub async fn restore_released(&self, point: RestorePoint<'_>) -> Result<(), GitError> {
        let Some(Record::Released {
            saved,
            with_ignored,
        }) = self.read_release_record().await?
        else {
            return Ok(());
        };
        let position = HeadState {
            head: point.head,
            base: point.base,
            merging: point.merging,
        };
        self.reset_worktree(&with_ignored, position, None).await?;
        if with_ignored != saved {
            // The next commit would take the ignored files if they stayed in the index.
            let tree = self.tree();
            tree.track(&saved).await?;
            agent_git_dir::write(&tree, position, &self.repo.committer).await?;
        }
        if point.lacks_setup {
            self.write_release_record(Record::WithoutSetup).await
        } else {
            files::blocking(&self.release_record(), files::remove).await
        }
    }

    /// Beside the state folder, which a release clears.
    pub(super) fn release_record(&self) -> PathBuf {
        self.state.with_extension("released")
    }

    /// Returns false if the worktree is lost, or has work that no commit can hold.
    async fn save_for_release(
        &self,
        head: &CommitId,
        scope: ReleaseScope,
    ) -> Result<bool, GitError> {
        if !self.is_checked_out().await?
            || !files::blocking(&self.folders.path, files::has_entries).await?
            || !self.uncommittable().await?.in_submodules.is_empty()
        {
            return Ok(false);
        }
        let mut ignored = Vec::new();
        if scope != ReleaseScope::Everything {
            let names = uncommittable::ignored_outside_caches(&self.tree()).await?;
            ignored = files::blocking(&self.folders.path, |root| small_texts(root, names)).await?;
        }
        let saved = self.save_files(head).await?;
        let with_ignored = if ignored.is_empty() {
            saved.clone()
        } else {
            self.overlay(&saved, &ignored).await?
        };
        self.write_release_record(Record::Released {
            saved,
            with_ignored,
        })
        .await?;
        Ok(true)
    }

    async fn read_release_record(&self) -> Result<Option<Record>, GitError> {
        files::blocking(&self.release_record(), |path| {
            let json = files::read_if_present(path)?;
            Ok(json.map(|it| serde_json::from_slice(&it)).transpose()?)
        })
        .await
    }

    async fn write_release_record(&self, record: Record) -> Result<(), GitError> {
        files::blocking(&self.release_record(), move |path| {
            files::replace(path, &serde_json::to_vec(&record)?)
        })
        .await
    }
}

/// Removes the folder, or all that it holds except `kept` if that exists.
fn remove_all_but(folder: &Path, kept: &Path) -> io::Result<()> {
    if !files::exists(kept)? {
        return files::remove(folder);
    }
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path != kept {
            files::remove(&path)?;
        }
    }
    Ok(())
}

/// The text files among `names` that fit in [`SCRATCH_BYTES`], those nearest to the root first.
/// Compiled files are left out, because a build would take them for newer than their sources.
fn small_texts(root: &Path, names: Vec<Name>) -> io::Result<Vec<(String, FileSource)>> {
    let mut names: Vec<String> = names.into_iter().flat_map(String::from_utf8).collect();
    names.sort_by_key(|name| name.matches('/').count());
    let (mut texts, mut room) = (Vec::new(), SCRATCH_BYTES);
    for name in names {
        let path = root.join(&name);
        if let Some(size) = size_if_it_fits(&path, room)?
            && files::unlock_file(&path)?
            && let Ok(text) = String::from_utf8(fs::read(&path)?)
            && !text.contains('\0')
        {
            room -= size;
            texts.push((name, FileSource::Text(text)));
        }
    }
    Ok(texts)
}

/// Removes all but the files that are directly in `folder` and fit in [`SCRATCH_BYTES`], the newest
/// first.
fn keep_small_files(folder: &Path) -> io::Result<()> {
    if !files::is_folder(folder)? {
        return files::remove(folder);
    }
    files::unlock_folders(folder)?;
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.metadata()?.modified()?, entry.path()));
    }
    entries.sort();
    let mut room = SCRATCH_BYTES;
    for (_, path) in entries.iter().rev() {
        match size_if_it_fits(path, room)? {
            Some(size) => room -= size,
            None => files::remove(path)?,
        }
    }
    Ok(())
}

/// `None` for a folder or a link too.
fn size_if_it_fits(path: &Path, room: u64) -> io::Result<Option<u64>> {
    let file = files::inspect(path)?.filter(fs::Metadata::is_file);
    let size = file.map(|it| it.len().max(BLOCK_BYTES));
    Ok(size.filter(|size| *size <= room))
}
