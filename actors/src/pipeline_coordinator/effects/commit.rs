//! Creates commits on a run's branch. Their content is read from git, never from the agent.

use super::EffectRunner;
use crate::domain::run::Missing;
use crate::domain::{CommitId, Job};
use crate::policy::change::{ci_files, unwanted};
use crate::policy::pipeline::{Committed, EffectResult};
use crate::policy::pull_request::is_conflict_marker;
use crate::policy::text::list_paths;
use crate::policy::text::secret_rules::RuleMatcher;
use crate::ports::{CherryPick, FlaggedLine, Merged, Uncommittable};
use crate::runtime::OpError;

impl EffectRunner {
    pub(super) async fn commit(&self, message: &str) -> Result<EffectResult, OpError> {
        let (repo, branch) = (&self.context.repo, self.run.branch()?);
        let own_parent = (!branch.is_rebasing).then(|| branch.head.clone());
        let parents: Vec<_> = own_parent
            .into_iter()
            .chain(branch.merging.clone())
            .collect();
        let message = self.context.secrets.redact_for_public(message);
        let left_out = repo.uncommittable(&self.run.id).await?;
        let committed = match repo.commit(&self.run.id, &parents, &message).await? {
            Some(commit) => self.scan(commit).await?,
            None => Committed::Nothing,
        };
        Ok(EffectResult::Committed(committed, left_out))
    }

    pub(super) async fn revert(&self, message: &str) -> Result<EffectResult, OpError> {
        let Job::Revert(revert) = &self.run.job else {
            return Err(Missing("change to revert").into());
        };
        let pick = CherryPick {
            from: &revert.head,
            to: &revert.base,
            onto: &self.run.branch()?.head,
            message: &self.context.secrets.redact_for_public(message),
        };
        let committed = match self.context.repo.cherry_pick(&self.run.id, pick).await? {
            Merged::Cleanly(commit) if commit == self.run.branch()?.head => Committed::Nothing,
            Merged::Cleanly(commit) => self.scan(commit).await?,
            Merged::Conflicts(files) => {
                return Err(OpError::Permanent(format!(
                    "the base is red, and the revert conflicts with later changes to {}",
                    list_paths(&files)
                )));
            }
        };
        Ok(nothing_left_out(committed))
    }

    async fn scan(&self, commit: CommitId) -> Result<Committed, OpError> {
        let (repo, branch) = (&self.context.repo, self.run.branch()?);
        // Merged-in commits are on the remote already, so only the other changes are scanned.
        let before = branch.merging.as_ref().unwrap_or(&branch.head);
        let base = if branch.is_rebasing {
            before
        } else {
            &branch.base
        };
        let new = repo.changes(before, &commit).await?;
        let changed = if before == base {
            new.clone()
        } else {
            repo.changes(base, &commit).await?
        };
        let unwanted = match self.run.job {
            Job::Revert(_) => Vec::new(),
            _ => unwanted::find(&new, &repo.paths(before).await?),
        };
        let new_paths = new.into_iter().map(|file| file.path);
        Ok(Committed::Commit {
            commits: repo.commits(base, &commit).await?,
            changed: changed.into_iter().map(|file| file.path).collect(),
            ci_files: new_paths
                .filter(|path| ci_files::is_ci_file(path))
                .collect(),
            conflict_marker: self.find_conflict_marker(before, &commit).await?,
            secret: self.find_secret(before, &commit).await?,
            unwanted,
            commit,
        })
    }

    /// The files are those of the head, which was checked for secrets when it was made.
    pub(super) async fn squash(&self, message: &str) -> Result<EffectResult, OpError> {
        let (repo, branch) = (&self.context.repo, self.run.branch()?);
        // On a base that the head lacks, the commit would undo the base's newer work.
        if !repo.contains(&branch.head, &branch.base).await? {
            return Ok(nothing_left_out(Committed::Nothing));
        }
        self.reset_worktree().await?;
        let message = self.context.secrets.redact_for_public(message);
        let parents = std::slice::from_ref(&branch.base);
        let Some(commit) = repo.commit(&self.run.id, parents, &message).await? else {
            return Ok(nothing_left_out(Committed::Nothing));
        };
        Ok(nothing_left_out(Committed::Commit {
            commits: vec![commit.clone()],
            changed: repo.diff(&branch.base, &commit).await?.files,
            ci_files: Vec::new(),
            conflict_marker: None,
            secret: None,
            unwanted: Vec::new(),
            commit,
        }))
    }

    async fn find_conflict_marker(
        &self,
        before: &CommitId,
        commit: &CommitId,
    ) -> Result<Option<Box<FlaggedLine>>, OpError> {
        let conflicted = self.run.branch()?.conflicts.clone();
        if conflicted.is_empty() {
            return Ok(None);
        }
        let marker = move |path: &str, line: &str| {
            is_conflict_marker(&conflicted, path, line).then_some("a conflict marker")
        };
        let repo = &self.context.repo;
        let found = repo.find_added_line(before, commit, &marker).await?;
        Ok(found.map(Box::new))
    }

    async fn find_secret(
        &self,
        before: &CommitId,
        commit: &CommitId,
    ) -> Result<Option<Box<FlaggedLine>>, OpError> {
        if !self.context.trigger.delivery.secret_scan {
            return Ok(None);
        }
        let (repo, secrets) = (&self.context.repo, self.context.secrets.clone());
        let (rules, worker_secrets) = (RuleMatcher::new(), self.secrets_found_by_workers().await?);
        let secret = move |path: &str, line: &str| {
            let kind = secrets.kind_in(line).or_else(|| rules.kind_in(path, line));
            kind.or_else(|| {
                worker_secrets
                    .occurs_in(line)
                    .then_some("one of a worker's secrets")
            })
        };
        let found = repo.find_added_line(before, commit, &secret).await?;
        Ok(found.map(Box::new))
    }
}

fn nothing_left_out(committed: Committed) -> EffectResult {
    EffectResult::Committed(committed, Uncommittable::default())
}
