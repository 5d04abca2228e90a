//! A grooming pass: a session for each batch of issues, its proposals, and then the shapings.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use worktrain_config::Phase;

use super::{Effect, Next, Report, Transition, complete};
use crate::domain::{Job, Task};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub batches: VecDeque<Batch>,
    pub to_shape: VecDeque<Task>,
    pub writes: usize,
    pub shapings: usize,
    /// What became of each proposal.
    pub report: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    /// What the model is shown. `None` when there is nothing new to ask it.
    pub brief: Option<String>,
    /// Fingerprints of what the brief covers, remembered once its proposals are applied.
    pub covers: Vec<String>,
    /// Proposals that need no model: the daemon's own, and those that the last pass had no room for.
    pub proposals: Vec<serde_json::Value>,
}

impl Transition<'_> {
    pub(super) fn plan_grooming(&mut self) -> Next {
        let Some(pass) = &self.run.work.pass else {
            return Next::Do(Effect::SurveyBacklog);
        };
        if let Some(batch) = pass.batches.front() {
            let session = if batch.brief.is_some() {
                self.session_for(Phase::Grooming)
            } else {
                None
            };
            return session.unwrap_or(Next::Do(Effect::ApplyProposals));
        }
        if !pass.to_shape.is_empty() {
            return self
                .session_for(Phase::Discovery)
                .or_else(|| self.session_for(Phase::Shaping))
                .unwrap_or(Next::Do(Effect::AttachPitch));
        }
        complete(if pass.report.is_empty() {
            "nothing to do".to_owned()
        } else {
            pass.report.join("\n")
        })
    }

    /// One issue that cannot be shaped does not stop the others.
    pub(super) fn drop_shaping(&mut self, reason: &str) -> Option<Next> {
        let work = &mut self.run.work;
        let pass = work.pass.as_mut().filter(|pass| pass.batches.is_empty())?;
        let issue = pass.to_shape.pop_front()?.issue()?;
        pass.report
            .push(format!("#{issue} was not shaped: {reason}"));
        work.handoffs.clear();
        Some(Next::Plan)
    }

    /// A scheduled audit files its findings as one batch.
    pub(super) fn plan_filing(&mut self) -> Option<Next> {
        let one_batch = || Pass {
            batches: [Batch::default()].into(),
            ..Pass::default()
        };
        let pass = self.run.work.pass.get_or_insert_with(one_batch);
        (!pass.batches.is_empty()).then_some(Next::Do(Effect::ApplyProposals))
    }

    pub(super) fn record_grooming(&mut self, effect: &Effect, report: Report) -> Next {
        let work = &mut self.run.work;
        match (effect, report, &mut work.pass) {
            (Effect::SurveyBacklog, Report::Surveyed(batches), pass) => {
                *pass = Some(Pass {
                    batches: batches.into(),
                    ..Pass::default()
                });
            }
            (
                Effect::ApplyProposals,
                Report::Applied {
                    report,
                    writes,
                    to_shape,
                },
                Some(pass),
            ) => {
                pass.batches.pop_front();
                pass.writes += writes;
                pass.shapings += to_shape.len();
                pass.report.extend(report);
                if self.run.job == (Job::Grooming { dry_run: false }) {
                    pass.to_shape.extend(to_shape);
                }
                work.handoffs.remove(&Phase::Grooming);
            }
            (Effect::AttachPitch, Report::Done, Some(pass)) => {
                pass.to_shape.pop_front();
                work.handoffs.clear();
            }
            // The report answers some other effect, so this one is still pending.
            _ => return Next::Stay,
        }
        Next::Plan
    }
}
