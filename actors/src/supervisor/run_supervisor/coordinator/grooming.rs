//! Grooming's writes on an issue: its pitch, labels and comments.

use worktrain_config::Phase;

use super::perform::Performance;
use crate::common::comment::MarkedComment;
use crate::common::memos;
use crate::policy::pipeline::Report;
use crate::policy::text::Marker;
use crate::policy::{brief, labels};
use crate::runtime::{Setback, outside_write};

impl Performance {
    pub(super) async fn attach_pitch(&self) -> Result<Report, Setback> {
        let (forge, task) = (self.site.forge()?, brief::subject(&self.run));
        let (Some(issue), Some(handoff)) =
            (task.issue(), self.run.work.handoffs.get(&Phase::Shaping))
        else {
            return Ok(Report::Done);
        };
        let scope = forge.identity().await?.scope;
        memos::pitch(&scope, issue)
            .set(&self.world, &Some(brief::handoff(handoff)))
            .await?;
        let text = format!(
            "A pitch for this issue, which its run will build from.\n\n{}",
            handoff.notes
        );
        self.comment(issue, "pitch", &text).await?;
        let own = memos::own_labels(&scope, issue).get(&self.world).await?;
        let outdated: Vec<_> = labels::MATURITIES
            .into_iter()
            .filter(|it| *it != labels::SPECCED && labels::has(&own, it))
            .collect();
        self.relabel(&scope, issue, labels::SPECCED, &outdated)
            .await?;
        Ok(Report::Done)
    }

    pub(super) async fn relabel(
        &self,
        scope: &str,
        issue: u64,
        add: &str,
        remove: &[&str],
    ) -> Result<(), Setback> {
        let forge = self.site.forge()?;
        // Remembered first, so that the label's event is never taken for a writer's.
        self.remember_label(scope, issue, add).await?;
        for label in remove {
            outside_write("forge.unlabel", forge.remove_label(issue, label)).await?;
        }
        outside_write("forge.label", forge.add_label(issue, add)).await?;
        let forget_removed =
            |own: &mut Vec<String>| own.retain(|label| !remove.contains(&label.as_str()));
        memos::own_labels(scope, issue)
            .update(&self.world, forget_removed)
            .await?;
        Ok(())
    }

    pub(super) async fn remember_label(
        &self,
        scope: &str,
        issue: u64,
        label: &str,
    ) -> Result<(), Setback> {
        let add = |own: &mut Vec<String>| {
            own.extend((!labels::has(own, label)).then(|| label.to_owned()))
        };
        memos::own_labels(scope, issue)
            .update(&self.world, add)
            .await?;
        Ok(())
    }

    pub(super) async fn comment(
        &self,
        issue: u64,
        topic: &str,
        text: &str,
    ) -> Result<u64, Setback> {
        MarkedComment {
            on: issue,
            marker: Marker::new(format!("grooming:{topic}")),
            text,
            closing: "",
        }
        .post(&self.site)
        .await
    }
}
