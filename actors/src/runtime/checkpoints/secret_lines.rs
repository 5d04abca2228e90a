//! Lets the daemon refuse a commit that holds a secret which only a worker knows.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::Checkpoints;
use crate::domain::CommitId;
use crate::policy::cluster::checkpoint::Subject;
use crate::policy::cluster::protocol;
use crate::ports::GitError;
use crate::runtime::lock;

/// The lines in which workers have found their secrets.
#[derive(Default)]
pub(crate) struct SecretLines(HashSet<String>);

impl SecretLines {
    pub fn contains(&self, line: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&digest(line))
    }
}

impl Checkpoints {
    /// Those of every checkpoint, since the session may have moved to a worker with other secrets.
    pub fn secret_lines(&self) -> SecretLines {
        let digests = self.newest_first().flat_map(|it| match &it.subject {
            Subject::Files(files) => files.secret_lines.as_slice(),
            _ => &[],
        });
        SecretLines(digests.cloned().collect())
    }

    /// The digests of the lines that `to` adds, and that hold one of this worker's secrets.
    pub(super) async fn find_secret_lines(
        &self,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Vec<String>, GitError> {
        if self.lease.is_none() || from == to {
            return Ok(Vec::new());
        }
        let found = Arc::new(Mutex::new(Vec::new()));
        let (secrets, digests) = (self.secrets.clone(), found.clone());
        // It flags no line, so that the search reaches them all.
        let collect = move |_: &str, line: &str| {
            if secrets.occurs_in(line) {
                lock(&digests).push(digest(line));
            }
            None
        };
        self.repo.find_added_line(from, to, &collect).await?;
        Ok(std::mem::take(&mut lock(&found)))
    }
}

fn digest(line: &str) -> String {
    protocol::digest(&line.trim().into())
}
