//! What a run says while it works.

use super::Parcel;
use crate::common::comment::{MarkedComment, progress_marker};
use crate::domain::run::{Missing, Thread, Ticket};
use crate::policy::labels;
use crate::policy::pipeline::Report;
use crate::policy::text::Marker;
use crate::runtime::{Setback, outside_write};

impl Parcel {
    pub(super) async fn announce(&self) -> Result<Report, Setback> {
        let (forge, number) = (self.site.forge()?, self.issue()?);
        let present = forge
            .issue(number)
            .await?
            .map(|issue| issue.labels)
            .unwrap_or_default();
        if !labels::has(&present, labels::IN_PROGRESS) {
            outside_write("forge.label", forge.add_label(number, labels::IN_PROGRESS)).await?;
        }
        for outdated in [labels::FAILED, labels::DONE] {
            if labels::has(&present, outdated) {
                outside_write("forge.unlabel", forge.remove_label(number, outdated)).await?;
            }
        }
        Ok(Report::Done)
    }

    pub(super) async fn show_progress(&self, text: &str) -> Result<Report, Setback> {
        MarkedComment {
            on: self.issue()?,
            marker: progress_marker(&self.run),
            text,
            closing: "",
        }
        .post_or_edit(&self.site)
        .await?;
        Ok(Report::Done)
    }

    pub(super) async fn say(
        &self,
        ticket: Ticket,
        thread: Thread,
        text: &str,
    ) -> Result<Report, Setback> {
        let on = match thread {
            Thread::Issue => self.issue()?,
            Thread::Pull => self.run.pull()?.number,
        };
        let comment = MarkedComment {
            on,
            marker: Marker::new(format!("{}:{ticket}", self.run.id)),
            text,
            closing: "",
        };
        Ok(Report::Said {
            comment: comment.post(&self.site).await?,
        })
    }

    fn issue(&self) -> Result<u64, Missing> {
        self.run.task.issue().ok_or(Missing("issue"))
    }
}
