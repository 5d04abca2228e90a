//! Records an effect's result in the run.
//!
//! Each `match` here lists every effect, so a new effect does not compile until it is handled. A
//! result that an effect's arm does not expect goes to `record_failure`, and is never dropped.

use worktrain_config::Phase;

use super::{EffectResult, Next, Transition, complete, escalate_in};
use crate::domain::run::{
    Amendments, CommandResult, Effect, EffectId, Fix, Incoming, Parked, ProofClaim, Purpose,
    SessionAssignment, Stage, Thread, Wait, WorktreeState, Write,
};
use crate::domain::{Activity, FailureKind, Handoff, Job, PipelineOutcome, SessionEnd, WaitKind};
use crate::policy::messages;
use crate::policy::text::one_line;
use crate::ports::{DirectMergeResult, Pushed};

/// Each new worktree pays for its session again, so a run escalates after this many.
const MAX_LOST_WORKTREES: u32 = 3;

impl Transition<'_> {
    pub(super) fn record(&mut self, id: EffectId, result: EffectResult) -> Next {
        if let Some(index) = self.run.background.iter().position(|it| it.id == id) {
            let effect = self.run.background.remove(index).effect;
            return self.record_background(id, &effect, result);
        }
        match self.run.stage.clone() {
            Stage::Working { pending, .. } if pending.id == id && pending.parked.is_none() => {
                self.record_main(&pending.effect, result)
            }
            Stage::Ending { outcome, cleanup } if cleanup.id == id => {
                self.record_cleanup(outcome, &cleanup.effect, result)
            }
            // The result is stale: its effect is no longer pending.
            Stage::Queued
            | Stage::Working { .. }
            | Stage::AwaitingApproval(_)
            | Stage::Ending { .. }
            | Stage::Ended { .. } => Next::Stay,
        }
    }

    fn record_main(&mut self, effect: &Effect, result: EffectResult) -> Next {
        if *effect != Effect::Prepare && !matches!(result, EffectResult::SessionParked(_)) {
            self.run.work.early_classifier = None;
        }
        match effect {
            Effect::Prepare => match result {
                EffectResult::Prepared { prepared, spec } => {
                    self.run.work.spec = spec;
                    self.record_checkout(*prepared)
                }
                EffectResult::SetupFailed { reason } => escalate_in(Activity::Setup, reason),
                other => self.record_failure(effect, other),
            },
            Effect::Session(assignment) => match result {
                EffectResult::SessionEnded(SessionEnd::Finished(handoff)) => {
                    self.record_handoff(assignment, handoff)
                }
                EffectResult::SessionEnded(SessionEnd::Failed { kind, reason }) => {
                    self.fail(kind, reason)
                }
                EffectResult::SessionParked(parked) => self.park(parked),
                EffectResult::ReviewersEnded(ends) => self.record_parallel_review(&ends),
                other => self.record_failure(effect, other),
            },
            Effect::Commit { .. } | Effect::Revert { .. } => match result {
                EffectResult::Committed(committed, left_out) => {
                    self.record_commit(committed, left_out)
                }
                other => self.record_failure(effect, other),
            },
            Effect::Squash { .. } => match result {
                EffectResult::Committed(committed, _) => self.record_squash(committed),
                other => self.record_failure(effect, other),
            },
            Effect::Inspect => match result {
                EffectResult::Inspected(inspection) => self.record_inspection(inspection),
                EffectResult::BaseChanged(base) => self.on_changed_base(base),
                other => self.record_failure(effect, other),
            },
            Effect::RunChecks => match result {
                EffectResult::ChecksPassed { flaky } => self.record_passed_checks(flaky),
                EffectResult::CheckFailed(failure) => Next::Do(Effect::RunChecksOnBase(failure)),
                other => self.record_failure(effect, other),
            },
            Effect::RunChecksOnBase(failure) => match result {
                EffectResult::Done => self.on_failed_check(failure, false),
                EffectResult::CheckFailed(on_base) => {
                    self.on_failed_check(failure, on_base.command == failure.command)
                }
                other => self.record_failure(effect, other),
            },
            Effect::RunProof {
                proof,
                follows_checks,
            } => match result {
                EffectResult::CommandRan(result) => {
                    self.record_proof_on_commit(proof, *follows_checks, result)
                }
                other => self.record_failure(effect, other),
            },
            Effect::RunProofOnBase {
                proof,
                on_commit,
                follows_checks,
            } => match result {
                EffectResult::CommandRan(result) => {
                    self.record_proof_on_base(proof, on_commit, *follows_checks, result)
                }
                EffectResult::CheckFailed(failure) => {
                    self.record_failed_setup_on_base(proof, on_commit, failure)
                }
                other => self.record_failure(effect, other),
            },
            Effect::RunOldTests => match result {
                EffectResult::ChecksPassed { flaky } => {
                    self.record_flaky_checks(flaky);
                    self.on_old_tests(CommandResult::PASSED)
                }
                EffectResult::CommandRan(result) => self.on_old_tests(result),
                other => self.record_failure(effect, other),
            },
            Effect::ProbeTests { .. } => match result {
                EffectResult::TestsProbed { not_run } => {
                    self.record_old_tests(CommandResult::PASSED, not_run)
                }
                other => self.record_failure(effect, other),
            },
            Effect::WaitForBase(_) => match result {
                EffectResult::Done => Next::Plan,
                EffectResult::BaseChanged(base) => self.on_changed_base(base),
                other => self.record_failure(effect, other),
            },
            Effect::WaitForTurn => match result {
                EffectResult::Done => {
                    self.request_turn().has_come = true;
                    Next::Plan
                }
                other => self.record_failure(effect, other),
            },
            Effect::WaitForResume | Effect::WaitForTriage => match result {
                EffectResult::Done => Next::Plan,
                other => self.record_failure(effect, other),
            },
            Effect::Rebase { .. } => self.record_update(effect, Incoming::RewrittenBase, result),
            Effect::MergeIn(incoming) => self.record_update(effect, *incoming, result),
            Effect::ResetToRemote => self.record_update(effect, Incoming::Branch, result),
            Effect::PollPull { .. } => match result {
                EffectResult::PullPolled(snapshot) => self.record_snapshot(*snapshot),
                other => self.record_failure(effect, other),
            },
            Effect::ReadLogs { failed } => match result {
                EffectResult::Logs(logs) => self.record_logs(failed, logs),
                other => self.record_failure(effect, other),
            },
            Effect::ReadBacklog => match result {
                EffectResult::BacklogRead(batches) => self.record_backlog(batches),
                other => self.record_failure(effect, other),
            },
            Effect::ApplyProposals => match result {
                EffectResult::Applied {
                    report,
                    writes,
                    to_shape,
                } => self.record_applied(report, writes, to_shape),
                other => self.record_failure(effect, other),
            },
            Effect::AttachPitch => match result {
                EffectResult::Done => self.record_pitch(),
                other => self.record_failure(effect, other),
            },
            Effect::Deliver(write) => self.record_write(effect, write, result),
            // These effects run only in the background, or once the outcome is decided.
            Effect::WatchPull
            | Effect::Cleanup { .. }
            | Effect::PollMergeCommit
            | Effect::StartRevert { .. } => self.record_failure(effect, result),
        }
    }

    fn record_write(&mut self, effect: &Effect, write: &Write, result: EffectResult) -> Next {
        match write {
            Write::Push { commit } => match result {
                EffectResult::Pushed(Pushed::Done) => self.record_push(commit.clone()),
                EffectResult::Pushed(Pushed::Moved) => self.request_update(Incoming::Branch),
                other => self.record_failure(effect, other),
            },
            Write::OpenPull => match result {
                EffectResult::PullOpened { number, url } => self.record_pull(number, url),
                other => self.record_failure(effect, other),
            },
            Write::AmendPull => match result {
                EffectResult::Done => self.record_amended_pull(),
                other => self.record_failure(effect, other),
            },
            Write::MarkReady => match result {
                EffectResult::Done => self.record_ready(),
                other => self.record_failure(effect, other),
            },
            Write::PostReview | Write::DraftReview => match result {
                EffectResult::Done => {
                    self.run.work.evidence.review_posted = true;
                    Next::Plan
                }
                other => self.record_failure(effect, other),
            },
            Write::RerunJobs { failed } => match result {
                EffectResult::Done => self.record_rerun(failed),
                EffectResult::Failed { reason } => {
                    self.log(format!("CI could not be run again: {reason}"));
                    Next::Do(Effect::ReadLogs {
                        failed: failed.clone(),
                    })
                }
                other => self.record_failure(effect, other),
            },
            Write::Merge { .. } => match result {
                EffectResult::BaseChanged(base) => self.on_changed_base(base),
                EffectResult::NotFirst { detail } => self.wait_for_turn(detail),
                EffectResult::MergeHeld {
                    issue_comments,
                    is_paused,
                } => self.on_held_merge(issue_comments, is_paused),
                EffectResult::MergeResponded(answer) => self.record_merge(answer),
                EffectResult::Withdrawn { reason } => {
                    Next::End(PipelineOutcome::Cancelled { reason })
                }
                other => self.record_failure(effect, other),
            },
            Write::Dequeue => match result {
                EffectResult::Done => self.record_dequeue(),
                other => self.record_failure(effect, other),
            },
            Write::MergeDirect { .. } => match result {
                EffectResult::BaseChanged(base) => self.on_changed_base(base),
                EffectResult::NotFirst { detail } => self.wait_for_turn(detail),
                EffectResult::MergeHeld {
                    issue_comments,
                    is_paused,
                } => self.on_held_merge(issue_comments, is_paused),
                EffectResult::DirectMergeResult(DirectMergeResult::Done) => {
                    Next::End(PipelineOutcome::Merged)
                }
                EffectResult::DirectMergeResult(DirectMergeResult::Conflicts) => {
                    self.request_update(Incoming::Base)
                }
                other => self.record_failure(effect, other),
            },
            // These writes run only in the background.
            Write::AssignPull
            | Write::DescribePull
            | Write::RerunMergeJobs { .. }
            | Write::MarkInProgress
            | Write::ShowProgress { .. }
            | Write::PostComment { .. } => self.record_failure(effect, result),
        }
    }

    fn record_update(&mut self, effect: &Effect, incoming: Incoming, result: EffectResult) -> Next {
        match result {
            EffectResult::MergedIn(result) => self.record_merge_in(incoming, result),
            EffectResult::BaseChanged(base) => self.on_changed_base(base),
            other => self.record_failure(effect, other),
        }
    }

    /// Handles the failures that any main effect can have, and escalates on any other result.
    fn record_failure(&mut self, effect: &Effect, result: EffectResult) -> Next {
        match result {
            EffectResult::Failed { reason } => self.fail(FailureKind::Environment, reason),
            EffectResult::WorktreeLost => self.on_lost_worktree(),
            other => self.escalate(mismatch(effect, &other)),
        }
    }

    fn on_lost_worktree(&mut self) -> Next {
        self.run.work.drop_uncommitted();
        if self.run.work.rounds.lost_worktrees >= MAX_LOST_WORKTREES {
            self.run.failure_kind = FailureKind::Environment;
            return self.escalate(format!(
                "its worktree was deleted {} times; find what removes the files under \
                 `worktrees/` in WorkTrain's home, and then retry",
                MAX_LOST_WORKTREES + 1
            ));
        }
        self.run.work.rounds.lost_worktrees += 1;
        self.log("the worktree is missing, and will be recreated");
        Next::Do(Effect::Prepare)
    }

    pub(super) fn fail(&mut self, kind: FailureKind, reason: String) -> Next {
        self.skip_shaping(&reason).unwrap_or_else(|| {
            self.run.failure_kind = kind;
            self.escalate(reason)
        })
    }

    fn record_background(&mut self, id: EffectId, effect: &Effect, result: EffectResult) -> Next {
        match effect {
            Effect::Session(assignment) if assignment.phase == Phase::Triage => match result {
                EffectResult::SessionEnded(SessionEnd::Finished(handoff)) => {
                    self.record_triage(&handoff)
                }
                EffectResult::SessionEnded(SessionEnd::Failed {
                    kind: FailureKind::Budget { .. },
                    ..
                }) => self.on_unaffordable_triage(),
                EffectResult::Failed { reason }
                | EffectResult::SessionEnded(SessionEnd::Failed { reason, .. }) => {
                    self.on_failed_triage(&reason)
                }
                other => self.record_background_failure(id, effect, other),
            },
            Effect::WatchPull => match result {
                EffectResult::FeedbackRead(feedback) => self.receive_feedback(&feedback),
                other => self.record_background_failure(id, effect, other),
            },
            Effect::Session(_) => match result {
                EffectResult::SessionEnded(SessionEnd::Finished(_)) => Next::Stay,
                other => self.record_background_failure(id, effect, other),
            },
            Effect::Deliver(Write::PostComment { .. }) => match result {
                EffectResult::CommentPosted { comment } => {
                    self.record_approval_request(id, comment)
                }
                other => self.record_background_failure(id, effect, other),
            },
            Effect::Deliver(Write::ShowProgress { .. }) => match result {
                EffectResult::ProgressShown(comment) => {
                    self.run.progress_comment = Some(comment);
                    Next::Stay
                }
                other => {
                    self.run.is_progress_refused = true;
                    self.record_background_failure(id, effect, other)
                }
            },
            Effect::Deliver(Write::AssignPull | Write::DescribePull | Write::MarkInProgress) => {
                match result {
                    EffectResult::Done => Next::Stay,
                    other => self.record_background_failure(id, effect, other),
                }
            }
            Effect::PollMergeCommit => match result {
                EffectResult::MergeCommitPolled(snapshot) => {
                    self.record_merge_commit(*snapshot);
                    Next::Stay
                }
                other => self.record_background_failure(id, effect, other),
            },
            Effect::Deliver(Write::RerunMergeJobs { failed, .. }) => match result {
                EffectResult::Done | EffectResult::Failed { .. } => {
                    self.record_merge_rerun(failed, &result);
                    Next::Stay
                }
                other => self.record_background_failure(id, effect, other),
            },
            Effect::StartRevert { .. } => match result {
                EffectResult::RevertStarted(revert) => {
                    self.record_revert(revert);
                    Next::Stay
                }
                other => self.record_background_failure(id, effect, other),
            },
            // These effects never run in the background.
            Effect::Prepare
            | Effect::Revert { .. }
            | Effect::Rebase { .. }
            | Effect::Inspect
            | Effect::RunProof { .. }
            | Effect::RunProofOnBase { .. }
            | Effect::RunOldTests
            | Effect::ProbeTests { .. }
            | Effect::WaitForBase(_)
            | Effect::WaitForTurn
            | Effect::WaitForResume
            | Effect::WaitForTriage
            | Effect::Commit { .. }
            | Effect::Squash { .. }
            | Effect::RunChecks
            | Effect::RunChecksOnBase(_)
            | Effect::MergeIn(_)
            | Effect::ResetToRemote
            | Effect::PollPull { .. }
            | Effect::ReadLogs { .. }
            | Effect::ReadBacklog
            | Effect::ApplyProposals
            | Effect::AttachPitch
            | Effect::Cleanup { .. }
            | Effect::Deliver(
                Write::Push { .. }
                | Write::OpenPull
                | Write::AmendPull
                | Write::MarkReady
                | Write::PostReview
                | Write::DraftReview
                | Write::RerunJobs { .. }
                | Write::Merge { .. }
                | Write::Dequeue
                | Write::MergeDirect { .. },
            ) => self.record_background_failure(id, effect, result),
        }
    }

    /// A background effect may fail without harm, but a result of the wrong kind is a bug.
    fn record_background_failure(
        &mut self,
        id: EffectId,
        effect: &Effect,
        result: EffectResult,
    ) -> Next {
        let reason = match result {
            EffectResult::Failed { reason }
            | EffectResult::SessionEnded(SessionEnd::Failed { reason, .. }) => reason,
            other if self.run.is_over() => mismatch(effect, &other),
            other => return self.escalate(mismatch(effect, &other)),
        };
        self.log(format!("a background step failed: {reason}"));
        self.record_approval_request(id, None)
    }

    fn record_cleanup(
        &mut self,
        outcome: PipelineOutcome,
        effect: &Effect,
        result: EffectResult,
    ) -> Next {
        let reason = match result {
            EffectResult::CleanedUp { merged: true, .. } => {
                return self.finish(PipelineOutcome::Merged);
            }
            EffectResult::CleanedUp {
                merged: false,
                made_draft,
            } => {
                if let Some(pull) = &mut self.run.work.pull {
                    pull.is_drafted_by_run |= made_draft;
                }
                return self.finish(outcome);
            }
            EffectResult::Failed { reason } => reason,
            other => mismatch(effect, &other),
        };
        self.log(format!("it is not known whether the work merged: {reason}"));
        self.finish(outcome)
    }

    pub(super) fn record_unseen_screenshot(&mut self, phase: Phase, handoff: &Handoff) {
        if handoff.unseen_screenshot.is_some() && (phase.writes() || phase == Phase::Review) {
            let unseen = &mut self.run.work.unseen_screenshot;
            unseen.clone_from(&handoff.unseen_screenshot);
        }
    }

    fn record_handoff(&mut self, assignment: &SessionAssignment, handoff: Handoff) -> Next {
        let phase = assignment.phase;
        self.log(format!("{phase} finished"));
        self.record_unseen_screenshot(phase, &handoff);
        if phase == Phase::Review || assignment.purpose == Purpose::CriticalReview {
            return self.record_review(assignment, handoff);
        }
        if let Some(next) = self.on_design_question(phase, &handoff) {
            return next;
        }
        let may_end_run = self.run.job == Job::Pipeline && !phase.writes();
        if may_end_run && let Some(result) = messages::no_change(&handoff, &[]) {
            return complete(result);
        }
        let work = &mut self.run.work;
        if phase.writes() {
            work.tree = WorktreeState::Finished(phase);
            let earlier = work.proof.take().filter(|_| phase == Phase::Fix);
            work.proof = match (earlier, ProofClaim::in_handoff(&handoff)) {
                // A fix may withdraw only a proof that did not hold.
                (Some(proof @ ProofClaim::Proof(_)), Some(ProofClaim::Impossible { .. }))
                    if !work.has_refuted_proof =>
                {
                    Some(proof)
                }
                (earlier, new) => new.or(earlier),
            };
        }
        let cause = work.fix.take_if(|_| phase == Phase::Fix);
        if phase.writes() {
            self.record_responses(&handoff, cause.as_ref());
        }
        self.record_plan_change(phase);
        let work = &mut self.run.work;
        work.handoffs.insert(phase, handoff);
        match phase {
            Phase::Fix => self.record_amendments(cause.as_ref()),
            Phase::Coding => {
                work.amendments = Amendments {
                    is_body_unpublished: work.pull.is_some(),
                    ..Amendments::default()
                }
            }
            _ => {}
        }
        Next::Plan
    }

    fn park(&mut self, parked: Parked) -> Next {
        let (kind, detail) = match &parked {
            Parked::ModelOutage { reason, .. } => (WaitKind::ModelOutage, reason.clone()),
            Parked::Budget { reason, .. } => (WaitKind::Budget, reason.clone()),
            // A grooming pass that waited for an answer would block all later passes.
            Parked::Question { text, .. } if matches!(self.run.job, Job::Grooming { .. }) => {
                return self.fail(FailureKind::Error, messages::question_detail(text));
            }
            // The answer arrived before this result, so the session starts again at once.
            Parked::Question { heard, .. } if self.run.task.user_messages.len() > *heard => {
                return Next::Stay;
            }
            Parked::Question { text, .. } => {
                self.post_comment(Thread::Issue, messages::question(text));
                (WaitKind::Answer, messages::question_detail(text))
            }
            Parked::Gate { text, .. } => {
                self.post_approval_request(Thread::Issue, messages::gate_request(&self.run, text));
                (WaitKind::Approval, format!("a step needs approval: {text}"))
            }
        };
        self.wait_for(kind, detail);
        if let Stage::Working { pending, .. } = &mut self.run.stage {
            pending.parked = Some(parked);
            pending.starts = 0;
        }
        Next::Stay
    }

    pub(super) fn request_fix(&mut self, fix: Fix) -> Next {
        let reason = messages::fix_reason(&self.run, &fix);
        let limit = if self.may_fix() {
            self.trigger.verification.max_fix_rounds
        } else {
            0
        };
        if let Some((rounds, phase)) = self.run.work.rounds.of(&fix) {
            if *rounds >= limit {
                return escalate_in(phase, messages::fix_limit_reason(&reason, *rounds));
            }
            *rounds += 1;
        }
        self.log(reason);
        self.run.work.fix = Some(fix);
        Next::Plan
    }

    pub(super) fn may_fix(&self) -> bool {
        self.may_update() && !matches!(self.run.job, Job::Revert(_))
    }

    pub(super) fn wait_for(&mut self, kind: WaitKind, detail: impl Into<String>) -> Next {
        let new = Wait {
            kind,
            detail: detail.into(),
        };
        if let Stage::Working { wait, .. } = &mut self.run.stage
            && wait.as_ref() != Some(&new)
        {
            self.journal.push(format!("waiting: {}", new.detail));
            *wait = Some(new);
        }
        Next::Stay
    }
}

fn mismatch(effect: &Effect, result: &EffectResult) -> String {
    let effect = one_line(&format!("{effect:?}"), 60);
    let result = one_line(&format!("{result:?}"), 60);
    format!("a bug in WorkTrain: the effect `{effect}` cannot have the result `{result}`")
}
