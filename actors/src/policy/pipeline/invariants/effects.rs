//! The simulated results of each effect, for the model, git and the forge.

use serde_json::{Value, json};
use worktrain_config::{MergeMethod, Phase};
use worktrain_workflows::Contract;

use super::random::Fault;
use super::remote::EARLIER_COMMIT;
use super::scenario::PULL;
use super::simulator::Simulator;
use crate::domain::run::{
    Batch, CheckFailure, Effect, Incoming, Parked, Purpose, ReviewFocus, Unwanted, UnwantedKind,
    Write,
};
use crate::domain::{
    BranchRules, CiCheckState, CommentId, CommitCiChecks, CommitId, Cursor, Handoff, MergeResponse,
    Mergeability, Origin, Pull, PullState, QueueStatus, RunId, SessionEnd, Task,
};
use crate::policy::pipeline::{
    BaseState, Committed, EffectResult, ForeignPull, MergePreflight, MergedIn, NewestBase,
    Prepared, PullSnapshot, merge_preflight,
};
use crate::policy::samples::{at, check, commit, pull};
use crate::ports::{DirectMergeResult, FlaggedLine, Merged, Pushed, Uncommittable};

pub const BASE: u64 = 0;

impl Simulator {
    pub fn perform(&mut self, effect: &Effect) -> EffectResult {
        if self.random.injects(Fault::Failure) {
            return EffectResult::Failed {
                reason: "it broke".into(),
            };
        }
        match effect {
            Effect::Prepare => self.prepare(),
            Effect::Session(it) if it.purpose == Purpose::ParallelReview => self.run_reviewers(),
            Effect::Session(assignment) => {
                let mut result = self.run_session(assignment.phase);
                if let EffectResult::SessionEnded(SessionEnd::Finished(handoff)) = &mut result {
                    handoff.user_messages_seen = self.run.task.user_messages.len();
                }
                result
            }
            Effect::WatchPull => EffectResult::FeedbackRead(Box::new(self.remote.feedback.clone())),
            Effect::Commit { .. } | Effect::Revert { .. } => committed(self.commit_work()),
            Effect::Inspect => self.inspect(),
            Effect::RunProof { .. } => self.run_command(true, Fault::WrongProof),
            Effect::RunProofOnBase { .. } => self.run_command(false, Fault::WrongProof),
            Effect::RunOldTests => match self.run_command(true, Fault::FailingOldTests) {
                EffectResult::CommandRan(result) if result.passed => {
                    EffectResult::ChecksPassed { flaky: Vec::new() }
                }
                failed => failed,
            },
            Effect::ProbeTests { files } => EffectResult::TestsProbed {
                not_run: files[..self.random.below(2)].to_vec(),
            },
            Effect::WaitForBase(_) => EffectResult::BaseChanged(NewestBase {
                state: BaseState::Moved,
                ..self.newest_base()
            }),
            Effect::Rebase { .. } => self.rebase(),
            Effect::PollMergeCommit => self.poll_merge_commit(),
            Effect::StartRevert { .. } => EffectResult::RevertStarted(RunId::random()),
            Effect::Squash { .. } => {
                let head = self.remote.new_commit();
                committed(Committed::Commit {
                    commits: vec![head.clone()],
                    commit: head,
                    changed: vec!["a.rs".into()],
                    ci_files: Vec::new(),
                    conflict_marker: None,
                    secret: None,
                    unwanted: Vec::new(),
                })
            }
            Effect::RunChecks | Effect::RunChecksOnBase(_)
                if self.random.injects(Fault::FailingCheck) =>
            {
                failed_check()
            }
            Effect::MergeIn(incoming) => self.merge_in(*incoming),
            Effect::ResetToRemote => {
                let other = self.remote.branch.clone();
                let head = other.clone().or_else(|| self.checker.head.clone()).unwrap();
                merged_in(other, Merged::Cleanly(head), false)
            }
            Effect::PollPull { .. } => EffectResult::PullPolled(Box::new(self.read_pull())),
            Effect::ReadLogs { .. } => EffectResult::Logs("a test failed".into()),
            Effect::ReadBacklog => {
                let batch = Batch {
                    brief: self.random.chance(70).then(|| "Two issues".into()),
                    ..Batch::default()
                };
                EffectResult::BacklogRead(vec![batch; self.random.below(3)])
            }
            Effect::ApplyProposals => {
                let to_shape = vec![
                    Task::new("An idea", "", Origin::Issue { key: 2.into() });
                    self.random.below(2)
                ];
                EffectResult::Applied {
                    report: vec!["labelled one".into()],
                    writes: 1,
                    to_shape,
                }
            }
            Effect::Cleanup { may_have_merged } => EffectResult::CleanedUp {
                merged: *may_have_merged && self.remote.is_merged(),
                made_draft: self.make_draft(),
            },
            Effect::Deliver(write) => self.write(write),
            Effect::RunChecks => EffectResult::ChecksPassed { flaky: Vec::new() },
            Effect::RunChecksOnBase(_)
            | Effect::AttachPitch
            | Effect::WaitForResume
            | Effect::WaitForTriage
            | Effect::WaitForTurn => EffectResult::Done,
        }
    }

    fn make_draft(&mut self) -> bool {
        let is_due = self.run.escalation().is_some() && self.run.work.pull.is_some();
        is_due && !std::mem::replace(&mut self.remote.is_draft, true)
    }

    fn write(&mut self, write: &Write) -> EffectResult {
        match write {
            Write::Push { commit } => EffectResult::Pushed(self.push(commit)),
            Write::OpenPull => self.open_pull(),
            Write::MarkReady => {
                self.remote.is_draft = false;
                EffectResult::Done
            }
            Write::Dequeue => {
                self.remote.is_enqueued = false;
                EffectResult::Done
            }
            Write::Merge {
                commit,
                through_queue,
            } => self
                .before_merge(*through_queue)
                .unwrap_or_else(|| self.try_merge(commit, *through_queue)),
            Write::MergeDirect { .. } => self
                .before_merge(false)
                .unwrap_or_else(|| EffectResult::DirectMergeResult(self.merge_directly())),
            Write::PostComment { .. } => EffectResult::CommentPosted {
                comment: Some(Cursor::from_sequence(self.remote.new_id())),
            },
            Write::ShowProgress { .. } => EffectResult::ProgressShown(CommentId("1".into())),
            Write::PostReview
            | Write::DraftReview
            | Write::RerunJobs { .. }
            | Write::RerunMergeJobs { .. }
            | Write::MarkInProgress
            | Write::AssignPull
            | Write::AmendPull
            | Write::DescribePull => EffectResult::Done,
        }
    }

    fn prepare(&mut self) -> EffectResult {
        let foreign = self.run.foreign_pull().map(|number| ForeignPull {
            number,
            url: String::new(),
            text: None,
            access: self.scenario.access,
            only_bumps: self.random.chance(30),
            lines_to_review: self.lines_to_review,
            last_comment: Cursor::default(),
            comments: Vec::new(),
            had_critical_finding: self.random.chance(10),
            commits: vec![commit(EARLIER_COMMIT)],
        });
        let is_given_a_branch = foreign.is_some() || self.run.job.reviewed_branch().is_some();
        if is_given_a_branch && self.remote.branch.is_none() {
            self.remote.branch = Some(self.remote.new_commit());
        }
        let prepared = Box::new(Prepared {
            start: None,
            branch: "topic".into(),
            base_branch: "main".into(),
            base: commit(BASE),
            pushed: self.remote.branch.clone(),
            foreign,
            pull_template: None,
        });
        EffectResult::Prepared {
            prepared,
            spec: None,
        }
    }

    fn run_session(&mut self, phase: Phase) -> EffectResult {
        // The effect runner retries a parked background session itself.
        if !phase.is_background() && self.random.injects(Fault::Park) {
            let (heard, until) = (self.run.task.user_messages.len(), at(self.second + 60));
            return EffectResult::SessionParked(self.random.pick(&[
                Parked::ModelOutage {
                    reason: "overloaded".into(),
                    until,
                },
                Parked::Budget {
                    reason: "the day's cap".into(),
                    until,
                },
                Parked::Question {
                    text: "Which key?".into(),
                    heard,
                },
                Parked::Gate {
                    text: "The plan".into(),
                    session: crate::domain::RunId::random().session(1),
                },
            ]));
        }
        match phase {
            Phase::Classify if self.random.chance(30) => classified_by_design(
                self.random.pick(&["small", "medium", "large"]),
                self.random.chance(30),
                self.random.chance(30),
            ),
            Phase::Classify => classified(
                self.random.pick(&["small", "medium", "large"]),
                self.random.chance(30),
            ),
            Phase::Shaping if self.random.chance(15) => shaped("Which cache?"),
            Phase::Review => self.review(),
            Phase::Triage => {
                let action = self.random.pick(&["none", "answer", "change"]);
                let hold = self.random.chance(25).then_some("the release");
                finished(vec![
                    json!({"kind": Contract::MessageTriage.kind(), "action": action, "hold": hold}),
                ])
            }
            Phase::Coding if self.random.chance(4) => needs_design("Which store?"),
            Phase::Fix if self.random.chance(30) => reworded("fix: greet"),
            Phase::Coding | Phase::Fix if self.random.chance(50) => {
                let mut handoff =
                    json!({"kind": Contract::CodingHandoff.kind(), "noProof": "Only docs."});
                if !self.random.chance(20) {
                    handoff["proof"] = json!({"command": "make test", "files": []});
                }
                finished(vec![handoff])
            }
            Phase::Coding | Phase::Fix => {
                finished(vec![json!({"kind": Contract::CodingHandoff.kind()})])
            }
            _ => finished(Vec::new()),
        }
    }

    fn run_reviewers(&mut self) -> EffectResult {
        let mut ends = Vec::new();
        for focus in ReviewFocus::ALL {
            match self.run_session(Phase::Review) {
                EffectResult::SessionEnded(end) => ends.push((focus, end)),
                parked => return parked,
            }
        }
        EffectResult::ReviewersEnded(ends)
    }

    fn review(&mut self) -> EffectResult {
        let category = self
            .random
            .pick(&["correctness", "architecture", "ux", "testing"]);
        if self.random.injects(Fault::CriticalFinding) {
            reviewed(
                self.random.pick(&["blocking", "clean"]),
                &[("critical", category)],
            )
        } else if self.random.injects(Fault::Finding) {
            reviewed(
                self.random.pick(&["minor", "blocking"]),
                &[(self.random.pick(&["major", "minor"]), category)],
            )
        } else if self.random.injects(Fault::LowConfidence) {
            finished(vec![json!({
                "kind": Contract::ReviewVerdict.kind(), "verdict": "clean", "confidence": "low",
                "summary": "It did not run.", "findings": [],
            })])
        } else {
            let name = if self.random.chance(10) {
                "blocking"
            } else {
                "clean"
            };
            let nits = [("nit", category)];
            reviewed(name, &nits[..self.random.below(2)])
        }
    }

    fn commit_work(&mut self) -> Committed {
        let line = Box::new(FlaggedLine {
            path: "a.rs".into(),
            line: 1,
            flag: "a flagged line",
        });
        if self.random.injects(Fault::EmptyCommit) {
            return Committed::Nothing;
        }
        let secret = self.random.injects(Fault::Secret).then(|| line.clone());
        let conflict_marker = self.random.injects(Fault::ConflictMarker).then_some(line);
        let head = self.remote.new_commit();
        let ci_file = self
            .random
            .injects(Fault::CiFile)
            .then(|| ".github/workflows/ci.yml".to_owned());
        Committed::Commit {
            commits: vec![commit(EARLIER_COMMIT), head.clone()],
            commit: head,
            changed: vec!["a.rs".into()],
            ci_files: ci_file.into_iter().collect(),
            conflict_marker,
            secret,
            unwanted: Vec::from_iter(self.random.injects(Fault::UnwantedFiles).then(|| Unwanted {
                path: "dist/".into(),
                kind: UnwantedKind::BuildOutput,
                files: 2,
            })),
        }
    }

    fn merge_in(&mut self, incoming: Incoming) -> EffectResult {
        let head = self.checker.head.clone().unwrap();
        let other = match incoming {
            Incoming::Base | Incoming::RewrittenBase => {
                if let Some(result) = self.on_rewritten_base() {
                    return result;
                }
                self.remote.base = BaseState::Current;
                Some(commit(BASE))
            }
            Incoming::Branch => self.remote.branch.clone(),
        };
        let merged = match other.clone().filter(|other| *other != head) {
            None => Merged::Cleanly(head),
            Some(_) if self.random.injects(Fault::Conflict) => {
                Merged::Conflicts(vec!["a.rs".into()])
            }
            Some(_) if self.random.chance(20) => Merged::Cleanly(head),
            Some(_) => Merged::Cleanly(self.remote.new_commit()),
        };
        merged_in(other, merged, !self.random.chance(30))
    }

    fn push(&mut self, head: &CommitId) -> Pushed {
        let expected = self.run.branch().unwrap().pushed.as_ref();
        if self
            .remote
            .branch
            .as_ref()
            .is_some_and(|found| found != head && Some(found) != expected)
        {
            return Pushed::Moved;
        }
        self.remote.branch = Some(head.clone());
        Pushed::Done
    }

    fn open_pull(&mut self) -> EffectResult {
        self.remote.pull = PullState::Open;
        self.remote.is_enqueued = false;
        self.remote.is_draft = self.random.chance(10);
        for text in self.remote.clear_feedback() {
            self.checker.forget_message(&text);
        }
        EffectResult::PullOpened {
            number: PULL,
            url: String::new(),
        }
    }

    pub fn read_pull(&mut self) -> PullSnapshot {
        self.remote.is_enqueued &= !self.random.injects(Fault::DeclinedMerge);
        if self.remote.is_enqueued
            && self.remote.pull == PullState::Open
            && !self.random.injects(Fault::SlowCi)
        {
            self.remote.pull = PullState::Merged;
        }
        let head = self
            .remote
            .branch
            .clone()
            .filter(|_| !self.random.injects(Fault::StaleHead));
        let head = head.unwrap_or_else(|| commit(EARLIER_COMMIT));
        let mergeability = if self.random.injects(Fault::MovedBase) {
            self.random
                .pick(&[Mergeability::Conflicting, Mergeability::Behind])
        } else if self.remote.mergeability_known.insert(head.clone()) && self.random.chance(20) {
            self.random
                .pick(&[Mergeability::Unknown, Mergeability::Blocked])
        } else {
            Mergeability::Mergeable
        };
        PullSnapshot {
            pull: Pull {
                state: self.remote.pull,
                mergeability,
                is_draft: self.remote.is_draft,
                ..pull(PULL, head)
            },
            checks: CommitCiChecks {
                checks: self.ci().into_iter().map(check).collect(),
                is_partial: false,
            },
            base_checks: self.base_checks(),
            queue: Some(if self.remote.is_enqueued {
                QueueStatus::Waiting
            } else {
                QueueStatus::Absent { reason: None }
            }),
            rules: BranchRules {
                required_checks: (self.scenario.has_ci && self.scenario.is_ci_required)
                    .then(|| "test".to_owned())
                    .into_iter()
                    .collect(),
                requires_review: false,
                has_merge_queue: self.scenario.has_merge_queue,
            },
            feedback: self.remote.feedback.clone(),
            is_paused: self.remote.is_paused,
        }
    }

    fn ci(&mut self) -> Option<CiCheckState> {
        if !self.scenario.has_ci {
            None
        } else if self.random.injects(Fault::SlowCi) {
            self.random.pick(&[
                Some(CiCheckState::Pending),
                None,
                Some(CiCheckState::Queued),
                Some(CiCheckState::ActionRequired),
            ])
        } else if self.random.injects(Fault::RedCi) {
            Some(CiCheckState::Failed)
        } else {
            Some(CiCheckState::Passed)
        }
    }

    fn try_merge(&mut self, head: &CommitId, through_queue: bool) -> EffectResult {
        if self.remote.is_merged() {
            return EffectResult::MergeResponded(MergeResponse::Merged { commit: None });
        }
        let withdrawal = self
            .random
            .injects(Fault::WithdrawnIssue)
            .then_some("its issue was closed");
        let allowed: &[MergeMethod] = if self.random.injects(Fault::NoMergeMethod) {
            &[]
        } else {
            &[MergeMethod::Rebase]
        };
        match merge_preflight(&self.scenario.trigger, withdrawal, allowed, through_queue) {
            MergePreflight::Abort(result) => *result,
            MergePreflight::Merge(method) => {
                assert!(withdrawal.is_none(), "a withdrawn issue was merged");
                assert!(allowed.contains(&method), "{method} is not allowed");
                EffectResult::MergeResponded(self.merge(head, through_queue))
            }
        }
    }

    fn merge(&mut self, head: &CommitId, through_queue: bool) -> MergeResponse {
        let is_unchanged =
            self.remote.pull == PullState::Open && self.remote.branch.as_ref() == Some(head);
        if !is_unchanged || self.random.injects(Fault::DeclinedMerge) {
            MergeResponse::Declined("not as it stands".into())
        } else if through_queue {
            self.remote.is_enqueued = true;
            MergeResponse::Enqueued { request: None }
        } else {
            self.remote.pull = PullState::Merged;
            MergeResponse::Merged { commit: None }
        }
    }

    fn merge_directly(&mut self) -> DirectMergeResult {
        if !self.remote.is_merged() && self.random.injects(Fault::MovedBase) {
            return DirectMergeResult::Conflicts;
        }
        self.remote.pull = PullState::Merged;
        DirectMergeResult::Done
    }
}

pub fn classified(complexity: &str, touches_ui: bool) -> EffectResult {
    let kind = Contract::TaskClassification.kind();
    finished(vec![
        json!({"kind": kind, "complexity": complexity, "touchesUI": touches_ui}),
    ])
}

/// A classification as the bundled classifier sends it.
pub fn classified_by_design(
    complexity: &str,
    is_open: bool,
    designs_interface: bool,
) -> EffectResult {
    finished(vec![json!({
        "kind": Contract::TaskClassification.kind(), "complexity": complexity, "touchesUI": true,
        "openDesign": is_open, "designsInterface": designs_interface,
    })])
}

pub fn needs_design(question: &str) -> EffectResult {
    finished(vec![
        json!({"kind": Contract::CodingHandoff.kind(), "needsDesign": question}),
    ])
}

/// Each finding is a severity and a category.
pub fn reviewed(name: &str, findings: &[(&str, &str)]) -> EffectResult {
    let findings: Vec<_> = findings
        .iter()
        .map(|(severity, category)| json!({"severity": severity, "findingCategory": category, "summary": "A fault"}))
        .collect();
    let kind = Contract::ReviewVerdict.kind();
    finished(vec![
        json!({"kind": kind, "verdict": name, "confidence": "high", "summary": "Read.", "findings": findings}),
    ])
}

/// A fix that hands over a new title and commit subject.
fn reworded(subject: &str) -> EffectResult {
    let kind = Contract::CodingHandoff.kind();
    finished(vec![
        json!({"kind": kind, "prTitle": subject, "commitSubject": subject}),
    ])
}

pub fn retitled(title: &str) -> EffectResult {
    finished(vec![
        json!({"kind": Contract::CodingHandoff.kind(), "prTitle": title}),
    ])
}

pub fn failed_check() -> EffectResult {
    EffectResult::CheckFailed(CheckFailure {
        index: 0,
        command: "make".into(),
        ending: "exited with 1".into(),
        output: String::new(),
    })
}

pub fn merged_in(other: Option<CommitId>, merged: Merged, is_same_change: bool) -> EffectResult {
    EffectResult::MergedIn(MergedIn {
        other,
        base: commit(BASE),
        merged,
        commits: vec![commit(EARLIER_COMMIT)],
        is_same_change,
    })
}

pub fn committed(committed: Committed) -> EffectResult {
    EffectResult::Committed(committed, Uncommittable::default())
}

pub fn shaped(doubt: &str) -> EffectResult {
    finished(vec![
        json!({"kind": Contract::ShapingHandoff.kind(), "doubt": doubt}),
    ])
}

fn finished(artifacts: Vec<Value>) -> EffectResult {
    EffectResult::SessionEnded(SessionEnd::Finished(Handoff {
        notes: "Done.".into(),
        artifacts,
        user_messages_seen: 0,
        unseen_screenshot: None,
    }))
}
