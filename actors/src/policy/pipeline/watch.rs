//! What a look at the pull request means: fix, update, wait or merge.

use std::time::Duration;

use super::branch::MAX_UPDATES;
use super::{Next, Sighting, Transition, complete, escalate_in};
use crate::domain::run::{Branch, Effect, Fix, Incoming, Subject, Thread};
use crate::domain::{Activity, Job, PipelineOutcome, Timestamp, WaitingFor};
use crate::policy::ci::{self, Ci};
use crate::policy::feedback::Feedback;
use crate::policy::{trust, wording};
use crate::ports::{Check, MergeAnswer, Mergeability, PullState};

/// How long the forge may go on showing a head, or a failed job, that has been replaced.
const FORGE_LAG: Duration = Duration::from_secs(30);
const MAX_DECLINED_MERGES: usize = 5;

impl Transition<'_> {
    pub(super) fn watch(&mut self, mut sighting: Sighting) -> Next {
        let Some(branch) = self.run.work.branch.clone() else {
            return Next::Plan;
        };
        if let Some(pull) = &mut self.run.work.pull {
            pull.updated_at = Some(sighting.pull.updated_at);
        }
        if let Some(next) = self.see_state(sighting.pull.state) {
            return next;
        }
        if let next @ Next::End(_) = self.hear(Thread::Pull, std::mem::take(&mut sighting.comments))
        {
            return next;
        }
        self.see_head(&branch, &sighting)
            .or_else(|| self.see_requests(&sighting.feedback))
            .or_else(|| self.see_base(sighting.pull.mergeability))
            .unwrap_or_else(|| self.see_ci(branch, &sighting))
    }

    fn see_state(&mut self, state: PullState) -> Option<Next> {
        match state {
            PullState::Open => None,
            PullState::Merged => Some(Next::End(PipelineOutcome::Merged)),
            PullState::Closed => {
                if let Some(pull) = &mut self.run.work.pull {
                    pull.is_closed = true;
                }
                let reason = "its pull request was closed".to_owned();
                Some(Next::End(PipelineOutcome::Cancelled { reason }))
            }
        }
    }

    fn see_head(&mut self, branch: &Branch, sighting: &Sighting) -> Option<Next> {
        let seen = &sighting.pull.head;
        if *seen == branch.head {
            return None;
        }
        let published_at = self.run.work.evidence.published_at;
        if branch.commits.contains(seen) && !self.has_passed(FORGE_LAG, published_at) {
            return Some(self.wait_for(WaitingFor::Ci, "the forge has yet to show the last push"));
        }
        Some(match self.run.job {
            Job::Review { .. } => complete("the pull request changed after it was reviewed"),
            _ => self.take_in(Incoming::Branch),
        })
    }

    fn see_requests(&mut self, feedback: &Feedback) -> Option<Next> {
        let requests = feedback.requests.clone().filter(|_| self.may_fix())?;
        self.run.work.pull.as_mut()?.answered.extend(&feedback.ids);
        self.run.work.evidence.merge_approved = false;
        self.run.ask = None;
        self.ask_why_it_was_missed(format!(
            "A person asked for changes after our review passed.\n\n{requests}"
        ));
        Some(self.request_fix(Fix::Requests(requests)))
    }

    fn see_base(&mut self, mergeability: Mergeability) -> Option<Next> {
        // A branch that waits for a person follows a busy base only so far, and never fails of it.
        let is_left_behind = self.run.work.rounds.updates >= MAX_UPDATES / 2
            && self
                .run
                .wait()
                .is_some_and(|wait| wait.on == WaitingFor::Person);
        match mergeability {
            Mergeability::Behind if is_left_behind => None,
            Mergeability::Conflicting | Mergeability::Behind if self.may_fix() => {
                Some(self.take_in(Incoming::Base))
            }
            Mergeability::Conflicting | Mergeability::Behind => Some(complete(
                "reviewed, but the branch must be updated before it can merge",
            )),
            Mergeability::Unknown | Mergeability::Mergeable | Mergeability::Blocked => None,
        }
    }

    fn see_ci(&mut self, branch: Branch, sighting: &Sighting) -> Next {
        let settings = &self.trigger.verification;
        let evidence = &self.run.work.evidence;
        let replaced = match &evidence.rerun {
            Some((jobs, at)) if !self.has_passed(FORGE_LAG.min(settings.ci_grace), Some(*at)) => {
                jobs.as_slice()
            }
            _ => &[],
        };
        let ci = ci::judge(&sighting.checks, &sighting.rules.required_checks, replaced);
        let is_in_grace = !self.has_passed(settings.ci_grace, evidence.published_at);
        if let Ci::Running { failed } = ci {
            return self.wait_for_ci(failed);
        }
        self.run.work.evidence.ci_pending_since = None;
        if let Ci::Red { failed } = ci {
            return self.answer_red_ci(failed);
        }
        let may_yet_start = ci == Ci::Absent && is_in_grace;
        self.run.work.evidence.may_ci_yet_start = may_yet_start;
        if let Some(reason) = self.why_not_merge(sighting, ci == Ci::Green || may_yet_start) {
            return self.wait_for_a_person(reason);
        }
        if may_yet_start {
            return self.wait_for(WaitingFor::Ci, "no CI has started yet");
        }
        self.merge(branch, sighting)
    }

    fn wait_for_ci(&mut self, failed: Vec<Check>) -> Next {
        let timeout = self.trigger.verification.ci_timeout;
        let since = *self
            .run
            .work
            .evidence
            .ci_pending_since
            .get_or_insert(self.now);
        if !self.has_passed(timeout, Some(since)) {
            match self.why_a_person_must_approve() {
                Some(reason) if !self.run.work.evidence.merge_approved => {
                    self.wait_for_a_person(reason.to_owned())
                }
                _ => self.wait_for(WaitingFor::Ci, "CI is running"),
            }
        } else if failed.is_empty() {
            escalate_in(
                Activity::Ci,
                format!("CI did not finish within {}", wording::duration(timeout)),
            )
        } else {
            Next::Do(Effect::ReadLogs { failed })
        }
    }

    fn answer_red_ci(&mut self, failed: Vec<Check>) -> Next {
        let evidence = &mut self.run.work.evidence;
        if evidence.reruns < self.trigger.verification.ci_reruns
            && failed.iter().all(|it| it.job.is_some())
        {
            evidence.reruns += 1;
            return Next::Do(Effect::RerunJobs { failed });
        }
        Next::Do(Effect::ReadLogs { failed })
    }

    pub(super) fn record_rerun(&mut self, failed: &[Check]) -> Next {
        self.note("CI failed, and runs again");
        let jobs = failed.iter().filter_map(|check| check.job).collect();
        self.run.work.evidence.rerun = Some((jobs, self.now));
        Next::Do(Effect::Watch { at_once: false })
    }

    fn why_not_merge(&self, sighting: &Sighting, has_ci: bool) -> Option<String> {
        let evidence = &self.run.work.evidence;
        let feedback = &sighting.feedback;
        if let Some(reason) = evidence.declined_merges.get(MAX_DECLINED_MERGES - 1) {
            return Some(format!("the forge declines the merge: {reason}"));
        }
        if sighting.pull.mergeability == Mergeability::Blocked && !sighting.rules.has_merge_queue {
            return Some("the branch's protection blocks the merge".to_owned());
        }
        if sighting.rules.requires_review && !feedback.is_approved {
            return Some("the branch requires a review".to_owned());
        }
        if evidence.merge_approved {
            return None;
        }
        let reasons = [
            (!self.trigger.delivery.auto_merge, "autoMerge is off"),
            (
                trust::is_unasked_work(&self.run.task, self.trigger),
                "no person asked for this work",
            ),
            (sighting.pull.is_draft, "the pull request is a draft"),
            (feedback.is_opposed, "a request for changes stands"),
            (
                !has_ci && !evidence.checked,
                "there are neither checks nor CI",
            ),
        ];
        let first = reasons
            .into_iter()
            .find_map(|(holds, reason)| holds.then_some(reason));
        self.why_a_person_must_approve()
            .or(first)
            .map(str::to_owned)
    }

    fn wait_for_a_person(&mut self, reason: String) -> Next {
        if self.why_a_person_must_approve().is_some()
            && self.run.ask.is_none()
            && !self.run.work.evidence.merge_approved
        {
            self.ask(Subject::Merge);
        }
        self.run.activity = Activity::Merge;
        self.wait_for(
            WaitingFor::Person,
            format!("a person must merge or approve: {reason}"),
        )
    }

    fn merge(&mut self, branch: Branch, sighting: &Sighting) -> Next {
        let timeout = self.trigger.verification.ci_timeout;
        match self.run.work.evidence.enqueued_at {
            Some(since) if self.has_passed(timeout, Some(since)) => {
                let reason = format!(
                    "the merge queue did not merge it within {}",
                    wording::duration(timeout)
                );
                escalate_in(Activity::Merge, reason)
            }
            Some(_) => self.wait_for(WaitingFor::Ci, "it is in the merge queue"),
            // The merge itself is the last word, if the forge never makes up its mind.
            None if sighting.pull.mergeability == Mergeability::Unknown
                && !self.has_passed(timeout, self.run.work.evidence.published_at) =>
            {
                self.wait_for(
                    WaitingFor::Ci,
                    "the forge is working out whether it can merge",
                )
            }
            None => Next::Do(Effect::Merge {
                commit: branch.head,
                through_queue: sighting.rules.has_merge_queue,
            }),
        }
    }

    pub(super) fn record_merge(&mut self, answer: MergeAnswer) -> Next {
        let timeout = self.trigger.verification.ci_timeout;
        let may_wait = !self.has_passed(timeout, self.run.work.evidence.published_at);
        let evidence = &mut self.run.work.evidence;
        match answer {
            MergeAnswer::Merged => return Next::End(PipelineOutcome::Merged),
            MergeAnswer::Enqueued => evidence.enqueued_at = Some(self.now),
            MergeAnswer::TooEarly(reason) if may_wait => {
                self.go(Next::Do(Effect::Watch { at_once: false }));
                return self.wait_for(WaitingFor::Ci, format!("the forge is not ready: {reason}"));
            }
            MergeAnswer::TooEarly(reason) | MergeAnswer::Declined(reason) => {
                self.story.push(format!("the merge was declined: {reason}"));
                evidence.declined_merges.push(reason);
            }
        }
        Next::Do(Effect::Watch { at_once: false })
    }

    fn has_passed(&self, span: Duration, since: Option<Timestamp>) -> bool {
        since.is_none_or(|since| {
            (self.now - since)
                .to_std()
                .is_ok_and(|passed| passed >= span)
        })
    }
}
