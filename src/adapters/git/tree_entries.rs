//! Lists all the files and submodules of a commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use worktrain_actors::domain::CommitId;
use worktrain_actors::ports::GitError;

use super::command::{records, text_of, unexpected_output};
use super::names::Name;
use super::repository::Repository;

pub const SUBMODULE_MODE: &str = "160000";

/// About 2,500 files. A longer listing would keep much of an idle daemon's memory.
const MAX_CACHED_BYTES: usize = 256 << 10;

pub type Entries = BTreeMap<Name, Entry>;

#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }
}

impl Repository {
    pub async fn entries(&self, commit: &CommitId) -> Result<Entries, GitError> {
        let arguments = ["-r", "--full-tree", commit.as_str()].map(str::to_owned);
        let listing = self.ls_tree(arguments.into()).await?;
        records(&listing)
            .map(|record| parse_entry(record).ok_or_else(|| unexpected_output(&text_of(record))))
            .collect()
    }

    /// The output of `git ls-tree -z`. The arguments must name a commit by its id.
    pub async fn ls_tree(&self, arguments: Vec<String>) -> Result<Arc<[u8]>, GitError> {
        if let Some(listing) = self.tree_listings.lock().await.get(&arguments) {
            return Ok(listing.clone());
        }
        let git = self.git("ls-tree").await?.arg("-z").args(&arguments);
        let listing: Arc<[u8]> = git.bytes().await?.into();
        if listing.len() <= MAX_CACHED_BYTES {
            let mut listings = self.tree_listings.lock().await;
            listings.insert(arguments, listing.clone());
        }
        Ok(listing)
    }

    pub async fn paths(&self, commit: &CommitId) -> Result<Vec<String>, GitError> {
        let entries = self.entries(commit).await?;
        let files = entries.iter().filter(|(_, entry)| !entry.is_submodule());
        Ok(files
            .map(|(name, _)| String::from_utf8_lossy(name).into_owned())
            .collect())
    }
}

fn parse_entry(record: &[u8]) -> Option<(Name, Entry)> {
    let mut parts = record.splitn(2, |byte| *byte == b'\t');
    let details = text_of(parts.next()?);
    let (mode, kind_and_id) = details.split_once(' ')?;
    let (_, id) = kind_and_id.split_once(' ')?;
    let entry = Entry {
        mode: mode.to_owned(),
        id: id.to_owned(),
    };
    Some((parts.next()?.to_vec(), entry))
}
