//! Checks the key's permission and the names in the settings, for `doctor`.

use serde_json::json;
use worktrain_actors::ports::{ForgeError, NamesToCheck};

use super::{Linear, NO_QUERIES, state_named, wire};
use crate::adapters::tracker::closing_statuses;

/// No issue has this id, so a write to it changes nothing.
const NO_ISSUE: &str = "00000000-0000-4000-8000-000000000000";

impl Linear {
    pub(super) async fn find_problems(
        &self,
        names: &NamesToCheck<'_>,
    ) -> Result<Vec<String>, ForgeError> {
        let states = self.states().await?;
        let mut problems = Vec::from_iter(self.missing_write_permission().await?);
        for status in &names.statuses {
            problems.extend(state_named(&states, status).err());
        }
        let done = self.done_status.as_deref();
        let closing: Vec<&str> = states
            .iter()
            .filter(|it| wire::CLOSED_KINDS.contains(&it.kind.as_str()))
            .map(|it| it.name.as_str())
            .collect();
        problems.extend(closing_statuses::problems(&names.statuses, done, &closing));
        for label in &names.labels {
            if self.find_label(label).await?.is_none() {
                problems.push(format!("the team {} has no label {label}", self.team));
            }
        }
        let teams = self.writer_teams().await?;
        for writer in &self.writers {
            if !teams.iter().any(|team| team.key == *writer) {
                problems.push(format!(
                    "the team {writer} does not exist, or is hidden from the key"
                ));
            }
        }
        for component in &names.components {
            problems.push(format!(
                "Linear has no components, so none named {component}"
            ));
        }
        problems.extend(names.query.map(|_| NO_QUERIES.to_owned()));
        Ok(problems)
    }

    async fn missing_write_permission(&self) -> Result<Option<String>, ForgeError> {
        match self.update(NO_ISSUE, json!({})).await {
            Ok(_) | Err(ForgeError::NotFound(_)) => Ok(None),
            Err(ForgeError::Denied(reason)) => Ok(Some(format!(
                "the key needs the Write permission ({reason})"
            ))),
            Err(error) => Err(error),
        }
    }
}
