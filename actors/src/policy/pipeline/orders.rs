//! People in the loop: what the operator's commands and writers' comments do to a run.

use worktrain_config::Phase;

use super::{Next, Transition};
use crate::domain::run::{
    Ask, Effect, Evidence, HeldCommand, Incoming, Order, Parked, Retry, Rounds, Route, RouteKind,
    Stage, Subject, Thread, Ticket, Work, WriterComment,
};
use crate::domain::{Activity, Decision, Job, PipelineOutcome, Remark, Task, Timestamp};
use crate::policy::{trust, wording};

/// Why an order does not apply to a run as it stands.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the run is not waiting for a decision")]
    NothingToDecide,
    #[error("the run has ended")]
    Ended,
    #[error("the run has not ended; cancel it first")]
    NotEnded,
    #[error("the run's outcome is still being reported; try again in a moment")]
    Unsettled,
    #[error("the run ended well, so there is nothing to retry")]
    Succeeded,
    #[error(
        "this run cannot go on from {0}; it can from classify, discovery, shaping, ux, coding or review"
    )]
    NoSuchStart(Phase),
    #[error("the run never got as far as {0}")]
    NotReached(Phase),
}

/// The phases that `retry --from` accepts, in the order in which they run.
const STARTS: [Phase; 6] = [
    Phase::Classify,
    Phase::Discovery,
    Phase::Shaping,
    Phase::Ux,
    Phase::Coding,
    Phase::Review,
];

impl Transition<'_> {
    pub(super) fn obey(&mut self, by: &str, order: Order) -> Result<Next, Refusal> {
        let is_over = matches!(self.run.stage, Stage::Ending { .. } | Stage::Ended { .. });
        match order {
            Order::Retry(retry) => self.retry(by, retry),
            _ if is_over => Err(Refusal::Ended),
            Order::Cancel { reason } => Ok(Next::End(PipelineOutcome::Cancelled { reason })),
            Order::Tell { text } => Ok(self.add_remark(by, text, None)),
            Order::Approve => self.approve(by),
            Order::Reject { reason } => self.reject(by, reason),
        }
    }

    fn approve(&mut self, by: &str) -> Result<Next, Refusal> {
        if self.is_at_gate() {
            return Ok(self.add_remark(by, "Approved.".to_owned(), Some(Decision::Approve)));
        }
        let subject = self.awaited().ok_or(Refusal::NothingToDecide)?;
        let work = &mut self.run.work;
        match subject {
            Subject::Design => work.design_approved = true,
            Subject::WorkflowFiles => work.evidence.push_approved = true,
            Subject::Merge => {
                work.evidence.merge_approved = true;
                work.evidence.declined_merges.clear();
            }
        }
        self.run.ask = None;
        self.note(format!("approved by {by}"));
        Ok(Next::Plan)
    }

    fn reject(&mut self, by: &str, reason: Option<String>) -> Result<Next, Refusal> {
        if self.is_at_gate() {
            let text = reason.unwrap_or_else(|| "Rejected, with no reason given.".to_owned());
            return Ok(self.add_remark(by, text, Some(Decision::Reject)));
        }
        let is_asking = matches!(self.parked(), Some(Parked::Question { .. }));
        // Once there is a pull request, a no must not be lost because it came early.
        if self.awaited().is_none() && !is_asking && self.run.work.pull.is_none() {
            return Err(Refusal::NothingToDecide);
        }
        if self.awaited() == Some(Subject::Design) {
            // A retry then designs again.
            self.run.work.handoffs.remove(&Phase::Ux);
        }
        let reason = reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        Ok(Next::End(PipelineOutcome::Cancelled {
            reason: format!("rejected by {by}{reason}"),
        }))
    }

    /// A merge can be approved once the pull request has been looked at, even while CI runs.
    fn awaited(&self) -> Option<Subject> {
        match &self.run.stage {
            Stage::AwaitingApproval(subject) => Some(*subject),
            Stage::Working {
                pending,
                wait: Some(_),
            } if matches!(pending.effect, Effect::Watch { .. }) => Some(Subject::Merge),
            _ => None,
        }
    }

    fn parked(&self) -> Option<&Parked> {
        self.run.main_effect()?.parked.as_ref()
    }

    fn is_at_gate(&self) -> bool {
        matches!(self.parked(), Some(Parked::Gate { .. }))
    }

    fn add_remark(&mut self, author: &str, text: String, decision: Option<Decision>) -> Next {
        self.note(format!("{author} said: {text}"));
        let gate = match self.parked() {
            Some(Parked::Gate { session, .. }) => Some(session.clone()),
            _ => None,
        };
        self.run.task.remarks.push(Remark {
            gate,
            author: author.to_owned(),
            text,
            decision,
        });
        let is_answer =
            decision.is_some() || matches!(self.parked(), Some(Parked::Question { .. }));
        if is_answer && let Stage::Working { pending, wait } = &mut self.run.stage {
            pending.parked = None;
            *wait = None;
            self.run.ask = None;
        }
        Next::Stay
    }

    /// Takes in the comments that are new to the run.
    pub(super) fn hear(&mut self, thread: Thread, comments: Vec<WriterComment>) -> Next {
        let mut next = Next::Stay;
        if matches!(self.run.stage, Stage::Ending { .. } | Stage::Ended { .. }) {
            return next;
        }
        for WriterComment { id, author, text } in comments {
            let last = match (thread, &mut self.run.work.pull) {
                (Thread::Pull, Some(pull)) => &mut pull.last_comment,
                _ => &mut self.run.task.last_comment,
            };
            if id <= *last {
                continue;
            }
            *last = id;
            if trust::command_in(&text).is_none() {
                self.add_remark(&author, text, None);
            } else if !matches!(next, Next::End(_)) {
                match self.hear_command(
                    thread,
                    HeldCommand {
                        comment: id,
                        author,
                        text,
                    },
                ) {
                    Next::Stay => {}
                    moved => next = moved,
                }
            }
        }
        next
    }

    fn hear_command(&mut self, thread: Thread, command: HeldCommand) -> Next {
        let Some(order) = trust::command_in(&command.text) else {
            return Next::Stay;
        };
        // An approval is for what was asked. One that is older than the question was for something else.
        let must_be_asked =
            self.why_a_person_must_approve().is_some() || self.awaited() != Some(Subject::Merge);
        match &mut self.run.ask {
            _ if order != Order::Approve => {}
            // Each look reads the pull request's comments, so this one is newer than the question.
            Some(_) if thread == Thread::Pull => {}
            Some(Ask::Posting { held, .. }) => {
                *held = Some(command);
                return Next::Stay;
            }
            Some(Ask::Posted { comment }) if command.comment > *comment => {}
            None if !must_be_asked => {}
            Some(Ask::Posted { .. }) | None => {
                self.note(format!(
                    "an approval from {} came before it was asked for",
                    command.author
                ));
                return Next::Stay;
            }
        }
        self.obey(&command.author, order).unwrap_or_else(|refusal| {
            self.note(format!(
                "a command from {} was not followed: {refusal}",
                command.author
            ));
            Next::Stay
        })
    }

    pub(super) fn ask(&mut self, subject: Subject) {
        let thread = if subject == Subject::Merge {
            Thread::Pull
        } else {
            Thread::Issue
        };
        let reason = self.why_a_person_must_approve();
        self.post_ask(thread, wording::request(&self.run, subject, reason));
    }

    pub(super) fn post_ask(&mut self, thread: Thread, text: String) {
        self.run.ask = self
            .say(thread, text)
            .map(|ticket| Ask::Posting { ticket, held: None });
    }

    /// `comment` is `u64::MAX` when it could not be written, so only the operator can approve.
    pub(super) fn record_ask(&mut self, posted: Ticket, comment: u64) -> Next {
        let ask = self
            .run
            .ask
            .take_if(|ask| matches!(ask, Ask::Posting { ticket, .. } if *ticket == posted));
        let Some(Ask::Posting { held, .. }) = ask else {
            return Next::Stay;
        };
        self.run.ask = Some(Ask::Posted { comment });
        held.map_or(Next::Stay, |command| {
            self.hear_command(Thread::Issue, command)
        })
    }

    /// Comments on `preferred`, or on the other thread if the run has only that.
    pub(super) fn say(&mut self, preferred: Thread, text: String) -> Option<Ticket> {
        let thread = match (self.run.task.issue(), &self.run.work.pull) {
            (Some(_), Some(_)) => preferred,
            (Some(_), None) => Thread::Issue,
            (None, Some(_)) => Thread::Pull,
            (None, None) => return None,
        };
        Some(self.start_beside(Effect::Say { thread, text }))
    }

    fn retry(&mut self, by: &str, retry: Retry) -> Result<Next, Refusal> {
        let failed_in = match &self.run.stage {
            Stage::Ending { .. }
            | Stage::Ended {
                settlement: None, ..
            } => return Err(Refusal::Unsettled),
            Stage::Ended { outcome, .. } => match outcome {
                PipelineOutcome::Escalated { phase, .. } => Some(*phase),
                PipelineOutcome::Cancelled { .. } => None,
                PipelineOutcome::Merged | PipelineOutcome::Completed { .. } => {
                    return Err(Refusal::Succeeded);
                }
            },
            _ => return Err(Refusal::NotEnded),
        };
        // Someone else's pull request may have changed in any way since.
        if retry.fresh || self.run.foreign_pull().is_some() {
            if let Some(phase) = retry.from {
                return Err(Refusal::NoSuchStart(phase));
            }
            self.run.work = Work::default();
            self.run.fresh_starts += 1;
        } else {
            reopen(&mut self.run.work, failed_in, self.now);
            if let Some(phase) = retry.from {
                self.go_back_to(phase)?;
            }
        }
        if let Some(task) = retry.task {
            renew(&mut self.run.task, *task);
        }
        self.run.cost_ceiling = retry.budget.or(self.run.cost_ceiling);
        self.run.retries += 1;
        self.run.crashes = 0;
        self.run.ask = None;
        self.run.progress_shown.clear();
        self.run.is_muted = false;
        self.run.stage = Stage::Queued;
        self.note(format!("retried by {by}"));
        Ok(Next::Stay)
    }

    fn go_back_to(&mut self, phase: Phase) -> Result<(), Refusal> {
        let position = STARTS.iter().position(|start| *start == phase);
        let position = position
            .filter(|_| self.run.job == Job::Pipeline)
            .ok_or(Refusal::NoSuchStart(phase))?;
        let work = &mut self.run.work;
        let has_commits = work
            .branch
            .as_ref()
            .is_some_and(|branch| !branch.commits.is_empty());
        if (phase == Phase::Review && !has_commits) || (phase == Phase::Ux && work.route.is_none())
        {
            return Err(Refusal::NotReached(phase));
        }
        work.handoffs
            .retain(|done, _| STARTS[..position].contains(done));
        work.design_approved &= work.handoffs.contains_key(&Phase::Ux);
        work.drop_uncommitted();
        work.fix = None;
        work.evidence = Evidence {
            published_at: Some(self.now),
            ..Evidence::default()
        };
        match phase {
            Phase::Classify => work.route = None,
            Phase::Discovery | Phase::Shaping => {
                work.route = Some(Route {
                    kind: RouteKind::Full,
                    reason: format!("retried from {phase}"),
                });
            }
            _ => {}
        }
        Ok(())
    }
}

/// Refills what the run used up, and forgets what only held while it ran.
fn reopen(work: &mut Work, failed_in: Option<Activity>, now: Timestamp) {
    work.rounds = Rounds::default();
    let evidence = &mut work.evidence;
    evidence.published_at = Some(now);
    evidence.ci_pending_since = None;
    evidence.reruns = 0;
    evidence.enqueued_at = None;
    evidence.declined_merges.clear();
    evidence.merge_approved = false;
    if let Some(pull) = work.pull.take_if(|pull| pull.is_closed) {
        work.closed_pulls.push(pull.number);
    }
    if failed_in == Some(Activity::Checks) {
        // The base may have been mended since.
        work.incoming = Some(Incoming::Base);
    }
}

fn renew(task: &mut Task, approved: Task) {
    let mut remarks = std::mem::take(&mut task.remarks);
    let new: Vec<_> = approved
        .remarks
        .iter()
        .filter(|it| !remarks.contains(it))
        .cloned()
        .collect();
    remarks.extend(new);
    *task = Task {
        remarks,
        ..approved
    };
}
