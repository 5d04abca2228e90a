//! Lets the daemon refuse a commit that holds a secret which only a worker knows.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::Checkpoints;
use crate::domain::CommitId;
use crate::policy::cluster::checkpoint::Subject;
use crate::policy::text::secrets::Secrets;
use crate::ports::GitError;
use crate::runtime::lock;

impl Checkpoints {
    /// Returns the secrets from every checkpoint, since a later worker may not know an earlier one's.
    pub fn found_secrets(&self) -> Secrets {
        let found = self.newest_first().flat_map(|it| match &it.subject {
            Subject::Files(files) => files.found_secrets.as_slice(),
            _ => &[],
        });
        Secrets::new(found.cloned())
    }

    /// This worker's secrets that are in the lines which `to` adds.
    pub(super) async fn find_secrets(
        &self,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Vec<String>, GitError> {
        if self.lease.is_none() || from == to {
            return Ok(Vec::new());
        }
        let found = Arc::new(Mutex::new(BTreeSet::new()));
        let (secrets, collected) = (self.secrets.clone(), found.clone());
        // The closure flags no line, so that the search reaches them all.
        let collect = move |_: &str, line: &str| {
            lock(&collected).extend(secrets.found_in(line).cloned());
            None
        };
        self.repo.find_added_line(from, to, &collect).await?;
        Ok(lock(&found).iter().cloned().collect())
    }
}
