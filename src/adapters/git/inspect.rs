//! Read-only queries about commits: diffs, files and history.

use worktrain_actors::clip;
use worktrain_actors::domain::{CommitId, Timestamp};
use worktrain_actors::ports::{Diff, GitError};
use worktrain_config::decode_lossy;

use super::command::{Git, commit_id, records, text_of};
use super::repository::Repository;

const STAT_LIMIT: usize = 4 * 1024;
const PATCH_LIMIT: usize = 100 * 1024;
pub(super) const WHOLE_PATCH_LIMIT: usize = 8 * 1024 * 1024;
const HISTORY_LIMIT: usize = 100 * 1024;
const FILE_LIMIT: usize = 256 * 1024;
/// Room for the line that `git cat-file` writes before a file.
const HEADER_LIMIT: usize = 128;

impl Repository {
    pub async fn commits(
        &self,
        start: &CommitId,
        head: &CommitId,
    ) -> Result<Vec<CommitId>, GitError> {
        let git = self.git("rev-list").await?;
        let git = git.args(["--no-merges", "--first-parent", "--reverse"]);
        let listing = git.arg(format!("{start}..{head}")).text().await?;
        listing.lines().map(commit_id).collect()
    }

    pub async fn diff(&self, base: &CommitId, head: &CommitId) -> Result<Diff, GitError> {
        let ends = (base.clone(), head.clone());
        if let Some(diff) = self.diffs.lock().await.get(&ends) {
            return Ok(diff.clone());
        }
        let range = format!("{base}...{head}");
        let names = self.diff_of(&range).await?;
        let names = names.args(["--name-only", "--no-renames", "-z"]);
        let stat = self.diff_of(&range).await?.arg("--stat=160");
        let patch = self.diff_of(&range).await?.arg("--patch");
        let names = names.bytes().await?;
        let stat = stat.first_bytes(STAT_LIMIT + 1).await?;
        let patch = patch.first_bytes(PATCH_LIMIT + 1).await?;
        let diff = Diff {
            files: records(&names).map(text_of).collect(),
            stat: clip_with_notice(&stat, STAT_LIMIT),
            patch: clip_with_notice(&patch, PATCH_LIMIT),
        };
        self.diffs.lock().await.insert(ends, diff.clone());
        Ok(diff)
    }

    /// Returns the patch for display, with a much higher limit than a prompt's diff has.
    pub async fn whole_patch(&self, base: &CommitId, head: &CommitId) -> Result<String, GitError> {
        let git = self.diff_of(&format!("{base}...{head}")).await?;
        let patch = git
            .arg("--patch")
            .first_bytes(WHOLE_PATCH_LIMIT + 1)
            .await?;
        Ok(clip_with_notice(&patch, WHOLE_PATCH_LIMIT))
    }

    pub async fn diff_of(&self, range: &str) -> Result<Git, GitError> {
        let git = self.git("diff").await?;
        Ok(git.args(["--no-ext-diff", "--no-textconv", "--find-renames", range]))
    }

    pub async fn read(&self, commit: &CommitId, path: &str) -> Result<Option<String>, GitError> {
        let path = path.trim_start_matches("./");
        if path.starts_with("../") || path.contains(['\n', '\0']) {
            return Ok(None);
        }
        let git = self.git("cat-file").await?;
        let output = git
            .args(["--batch=%(objecttype) %(objectsize)", "--follow-symlinks"])
            .input(format!("{commit}:{path}\n"))
            .first_bytes(HEADER_LIMIT + FILE_LIMIT)
            .await?;
        Ok(blob_in(&output).map(|blob| clip(&decode_lossy(blob), FILE_LIMIT)))
    }

    pub async fn list_files(
        &self,
        commit: &CommitId,
        folders: &[&str],
    ) -> Result<Vec<String>, GitError> {
        let mut arguments = vec![commit.to_string(), "--".to_owned()];
        arguments.extend(folders.iter().map(|folder| format!("./{folder}/")));
        let listing = self.ls_tree(arguments).await?;
        let path_of_blob = |entry: String| {
            let (details, path) = entry.split_once('\t')?;
            details.contains(" blob ").then(|| path.to_owned())
        };
        Ok(records(&listing)
            .map(text_of)
            .filter_map(path_of_blob)
            .collect())
    }

    pub async fn history(&self, head: &CommitId, count: usize) -> Result<String, GitError> {
        let git = self.git("log").await?;
        let log = git
            .args(["--format=* %s", "--name-only", "--diff-merges=first-parent"])
            .arg(format!("--max-count={count}"))
            .arg(head.as_str())
            .first_bytes(HISTORY_LIMIT + 1)
            .await?;
        Ok(clip_with_notice(&log, HISTORY_LIMIT))
    }

    pub async fn committed_at(&self, commit: &CommitId) -> Result<Timestamp, GitError> {
        let git = self.git("log").await?;
        let git = git.args(["--max-count=1", "--format=%ct", commit.as_str()]);
        let seconds = git.text().await?;
        let parsed = seconds.parse::<i64>().ok();
        parsed
            .and_then(|seconds| Timestamp::from_timestamp(seconds, 0))
            .ok_or_else(|| GitError::Failed(format!("{commit} has the invalid date {seconds:?}")))
    }

    pub async fn merge_base(
        &self,
        one: &CommitId,
        other: &CommitId,
    ) -> Result<Option<CommitId>, GitError> {
        let git = self.git("merge-base").await?;
        let (found, output) = git.args([one.as_str(), other.as_str()]).predicate().await?;
        found.then(|| commit_id(&text_of(&output))).transpose()
    }

    pub async fn contains(&self, head: &CommitId, ancestor: &CommitId) -> Result<bool, GitError> {
        // The repository has all of `head`'s history, so an unknown commit is not an ancestor.
        let known = self.resolve(&format!("{ancestor}^{{commit}}")).await?;
        if known.is_none() {
            return Ok(false);
        }
        let git = self.git("merge-base").await?.arg("--is-ancestor");
        let (contains, _) = git
            .args([ancestor.as_str(), head.as_str()])
            .predicate()
            .await?;
        Ok(contains)
    }
}

fn blob_in(output: &[u8]) -> Option<&[u8]> {
    let mut parts = output.splitn(2, |byte| *byte == b'\n');
    let header = text_of(parts.next()?);
    let size: usize = header.strip_prefix("blob ")?.parse().ok()?;
    let rest = parts.next()?;
    Some(&rest[..size.min(rest.len())])
}

/// Truncates the text and appends a notice, within `limit` in total.
fn clip_with_notice(output: &[u8], limit: usize) -> String {
    let text = String::from_utf8_lossy(output);
    if text.len() <= limit {
        return text.into_owned();
    }
    let notice = format!("\n[cut at {} KiB]\n", limit / 1024);
    clip(&text, limit - notice.len()) + &notice
}
