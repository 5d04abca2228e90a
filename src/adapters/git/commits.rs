//! Makes commits and merges in the bare repository, with no worktree.

use std::time::Duration;

use worktrain_actors::domain::{CommitId, RunId};
use worktrain_actors::ports::GitError;

use super::GitCliRepo;
use super::command::{Git, commit_id, records, text_of};
use super::repository::refs_of;

const SIGNING_DEADLINE: Duration = Duration::from_secs(2 * 60);

pub struct NewCommit<'a> {
    pub tree: &'a str,
    pub parents: &'a [CommitId],
    pub message: &'a str,
}

pub struct Author {
    pub name: String,
    pub email: String,
    pub date: String,
}

pub struct Merge {
    /// The merged tree, with conflict markers if there are conflicts.
    pub tree: String,
    pub conflicts: Option<Vec<String>>,
}

impl GitCliRepo {
    /// Writes a commit that may be pushed. It is signed if a key is configured.
    pub(super) async fn write_commit(
        &self,
        draft: NewCommit<'_>,
        author: Option<&Author>,
    ) -> Result<CommitId, GitError> {
        let email = match (&self.committer.email, &self.token) {
            (None, Some(account)) => account.commit_email().await?,
            _ => self.committer.email_or_default().to_owned(),
        };
        let mut message = draft.message.trim().to_owned();
        // A cherry-picked commit keeps its message, with no sign-off added.
        if self.committer.sign_off && author.is_none() {
            message += &format!("\n\nSigned-off-by: {} <{email}>", self.committer.name);
        }
        let draft = NewCommit {
            message: &message,
            ..draft
        };
        let mut git = self.commit_tree(draft, &email).await?;
        if let Some(author) = author {
            git = git
                .env("GIT_AUTHOR_NAME", &author.name)
                .env("GIT_AUTHOR_EMAIL", &author.email)
                .env("GIT_AUTHOR_DATE", &author.date);
        }
        if let Some(key) = &self.committer.signing_key {
            git = git
                .with_user_config()
                .deadline(SIGNING_DEADLINE)
                .setting("gpg.format", key_format(key))
                .arg(format!("--gpg-sign={key}"));
        }
        commit_id(&git.text().await?)
    }

    /// Writes a commit that is never pushed. It is not signed, so a broken key cannot lose work.
    pub(super) async fn write_unsigned_commit(
        &self,
        draft: NewCommit<'_>,
    ) -> Result<CommitId, GitError> {
        let git = self
            .commit_tree(draft, self.committer.email_or_default())
            .await?;
        commit_id(&git.text().await?)
    }

    async fn commit_tree(&self, draft: NewCommit<'_>, email: &str) -> Result<Git, GitError> {
        let mut git = self.repository.git("commit-tree").await?.arg(draft.tree);
        for parent in draft.parents {
            git = git.args(["-p", parent.as_str()]);
        }
        Ok(git
            .env("GIT_AUTHOR_NAME", &self.committer.name)
            .env("GIT_AUTHOR_EMAIL", email)
            .env("GIT_COMMITTER_NAME", &self.committer.name)
            .env("GIT_COMMITTER_EMAIL", email)
            .input(format!("{}\n", draft.message.replace('\0', "").trim())))
    }

    pub(super) async fn merge(
        &self,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<Merge, GitError> {
        let git = self.repository.git("merge-tree").await?;
        let git = git.args(["--write-tree", "-z", "--name-only", "--no-messages"]);
        let (is_clean, output) = git
            .args([ours.as_str(), theirs.as_str()])
            .predicate()
            .await?;
        let mut fields = records(&output).map(text_of);
        let tree = fields
            .next()
            .ok_or_else(|| GitError::Failed(format!("git cannot merge {theirs} into {ours}")))?;
        Ok(Merge {
            tree,
            conflicts: (!is_clean).then(|| fields.collect()),
        })
    }

    /// Applies the difference from `from` to `to` onto the tree `onto`.
    pub(super) async fn apply_difference(
        &self,
        from: &CommitId,
        to: &CommitId,
        onto: &str,
    ) -> Result<Merge, GitError> {
        // `git merge-tree --merge-base` needs git 2.40. Two children of `from` have it as their
        // base.
        let parents = std::slice::from_ref(from);
        let ours = NewCommit {
            tree: onto,
            parents,
            message: "The files that the change is applied to",
        };
        let ours = self.write_unsigned_commit(ours).await?;
        let changed_tree = self.repository.tree_of(to).await?;
        let theirs = NewCommit {
            tree: &changed_tree,
            parents,
            message: "The change that is applied",
        };
        let theirs = self.write_unsigned_commit(theirs).await?;
        self.merge(&ours, &theirs).await
    }

    /// Keeps `commit` reachable until the run is forgotten.
    pub(super) async fn pin(&self, run: &RunId, commit: &CommitId) -> Result<(), GitError> {
        self.repository.set_ref(&pin_ref(run, commit), commit).await
    }
}

pub fn pin_ref(run: &RunId, commit: &CommitId) -> String {
    format!("{}/commits/{commit}", refs_of(run))
}

fn key_format(key: &str) -> &'static str {
    if key.contains('/') { "ssh" } else { "openpgp" }
}
