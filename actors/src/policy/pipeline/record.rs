//! What an effect's report adds to the run.

use worktrain_config::Phase;

use super::run::Wait;
use super::work::{Evidence, PullRecord, Tree};
use super::{
    Access, Assignment, Branch, Committed, Effect, Fix, ForeignPull, Incoming, Next, Parked,
    Prepared, Purpose, Report, Stage, Thread, Ticket, Transition, complete, escalate_in,
};
use crate::domain::{Activity, CommitId, Handoff, Job, PipelineOutcome, SessionEnd, WaitingFor};
use crate::policy::feedback::Answered;
use crate::policy::{routing, wording};
use crate::ports::{Landed, Merged, Pushed};

/// A base that moves faster than a run can follow would otherwise keep it going for ever.
pub(super) const MAX_UPDATES: u32 = 20;

impl Transition<'_> {
    pub(super) fn record(&mut self, ticket: Ticket, report: Report) -> Next {
        if let Some(index) = self.run.beside.iter().position(|it| it.ticket == ticket) {
            let effect = self.run.beside.remove(index).effect;
            self.run.is_muted |= matches!(
                (effect, &report),
                (Effect::ShowProgress { .. }, Report::Failed { .. })
            );
            return self.record_beside(ticket, report);
        }
        match self.run.stage.clone() {
            Stage::Working { pending, .. }
                if pending.ticket == ticket && pending.parked.is_none() =>
            {
                self.record_main(pending.effect, report)
            }
            Stage::Ending { outcome, retire } if retire.ticket == ticket => match report {
                Report::Retired { merged: true } => self.finish(PipelineOutcome::Merged),
                Report::Failed { reason } => {
                    self.note(format!("it is not known whether the work merged: {reason}"));
                    self.finish(outcome)
                }
                _ => self.finish(outcome),
            },
            _ => Next::Stay,
        }
    }

    fn record_beside(&mut self, ticket: Ticket, report: Report) -> Next {
        if let Report::Failed { reason } | Report::SessionEnded(SessionEnd::Failed { reason }) =
            &report
        {
            self.note(format!("went on past a failure: {reason}"));
        }
        let comment = if let Report::Said { comment } = report {
            comment
        } else {
            u64::MAX
        };
        self.record_ask(ticket, comment)
    }

    fn record_main(&mut self, effect: Effect, report: Report) -> Next {
        match (effect, report) {
            (Effect::RerunJobs { failed }, Report::Failed { reason }) => {
                self.note(format!("CI could not be run again: {reason}"));
                Next::Do(Effect::ReadLogs { failed })
            }
            (
                _,
                Report::Failed { reason } | Report::SessionEnded(SessionEnd::Failed { reason }),
            ) => self
                .drop_shaping(&reason)
                .unwrap_or_else(|| self.escalate(reason)),
            // A pass that waited for an answer would keep all later ones from firing.
            (_, Report::SessionParked(Parked::Question { text, .. }))
                if matches!(self.run.job, Job::Grooming { .. }) =>
            {
                let reason = format!("the agent asks: {text}");
                self.drop_shaping(&reason)
                    .unwrap_or_else(|| self.escalate(reason))
            }
            (Effect::Merge { .. }, Report::Withdrawn { reason }) => {
                Next::End(PipelineOutcome::Cancelled { reason })
            }
            (_, Report::WorktreeLost) => {
                self.note("the worktree is gone, and is made again");
                self.run.work.drop_uncommitted();
                Next::Do(Effect::Prepare)
            }
            (Effect::Prepare, Report::Prepared { prepared, spec }) => {
                self.run.work.spec = spec;
                self.record_checkout(*prepared)
            }
            (Effect::Prepare, Report::SetupFailed { reason }) => {
                escalate_in(Activity::Setup, reason)
            }
            (Effect::Session(assignment), Report::SessionEnded(SessionEnd::Finished(handoff))) => {
                self.record_handoff(&assignment, handoff)
            }
            (Effect::Session(_), Report::SessionParked(parked)) => self.park(parked),
            (Effect::Commit { .. }, Report::Committed(committed)) => self.record_commit(committed),
            (Effect::Check, Report::Done) => {
                self.note("the checks passed");
                self.run.work.evidence.checked = true;
                Next::Plan
            }
            (
                Effect::Check,
                Report::CheckFailed {
                    command,
                    ending,
                    output,
                    fails_on_base,
                },
            ) => self.request_fix(Fix::Check {
                command,
                ending,
                output,
                fails_on_base,
            }),
            (
                Effect::MergeIn(incoming),
                Report::MergedIn {
                    other,
                    base,
                    merged,
                    commits,
                },
            ) => self.record_merge_in(incoming, other, base, merged, commits),
            (Effect::Push { commit }, Report::Pushed(Pushed::Done)) => self.record_push(commit),
            (Effect::Push { .. }, Report::Pushed(Pushed::Moved)) => self.take_in(Incoming::Branch),
            (Effect::OpenPull, Report::PullOpened { number, url }) => {
                self.note(format!("opened pull request #{number}"));
                self.run.work.pull = Some(pull_record(number, url, Access::Push));
                self.run.work.evidence.published_at = Some(self.now);
                Next::Plan
            }
            (Effect::PostReview, Report::Done) => {
                self.run.work.evidence.review_posted = true;
                Next::Plan
            }
            (Effect::Watch { .. }, Report::Sighted(sighting)) => self.watch(*sighting),
            (Effect::RerunJobs { failed }, Report::Done) => self.record_rerun(&failed),
            (Effect::ReadLogs { failed }, Report::Logs(logs)) => {
                let jobs = failed.into_iter().map(|check| check.name).collect();
                self.request_fix(Fix::Ci { jobs, logs })
            }
            (Effect::Merge { .. }, Report::MergeAnswered(answer)) => self.record_merge(answer),
            (Effect::Land { .. }, Report::Landed(Landed::Done)) => {
                Next::End(PipelineOutcome::Merged)
            }
            (Effect::Land { .. }, Report::Landed(Landed::Conflicts)) => {
                self.take_in(Incoming::Base)
            }
            (effect, report) => self.record_grooming(&effect, report),
        }
    }

    fn record_checkout(&mut self, prepared: Prepared) -> Next {
        let Prepared {
            branch: name,
            base_branch,
            base,
            start,
            pushed,
            foreign,
        } = prepared;
        let work = &mut self.run.work;
        if let Some(branch) = &mut work.branch {
            // A retry: the remote's branch may have changed since the run ended.
            match pushed {
                Some(pushed)
                    if pushed != branch.head && branch.pushed.as_ref() != Some(&pushed) =>
                {
                    work.incoming = Some(Incoming::Branch);
                }
                pushed => branch.pushed = pushed,
            }
            return Next::Plan;
        }
        work.branch = Some(Branch {
            name,
            base_branch,
            head: pushed.clone().or(start).unwrap_or_else(|| base.clone()),
            base,
            pushed,
            merging: None,
            conflicts: Vec::new(),
            commits: foreign
                .iter()
                .flat_map(|pull| pull.commits.clone())
                .collect(),
            workflow_files: Vec::new(),
        });
        if let Some(pull) = foreign {
            self.adopt(pull);
        }
        Next::Plan
    }

    fn adopt(&mut self, pull: ForeignPull) {
        if matches!(self.run.job, Job::Review { .. }) {
            let route = routing::review_route(pull.only_bumps);
            self.note(format!("route {}: {}", route.kind.name(), route.reason));
            self.run.work.route = Some(route);
        }
        if let Some((title, body)) = pull.text {
            self.run.task.body = format!("{title}\n\n{body}\n\n{}", self.run.task.body);
        }
        self.run.ever_critical |= pull.met_critical;
        self.run.work.pull = Some(PullRecord {
            last_comment: pull.last_comment,
            ..pull_record(pull.number, pull.url, pull.access)
        });
        self.run.work.evidence.published_at = Some(self.now);
    }

    fn record_handoff(&mut self, assignment: &Assignment, handoff: Handoff) -> Next {
        let phase = assignment.phase;
        self.note(format!("{phase} finished"));
        if phase == Phase::Review || assignment.purpose == Purpose::Inquiry {
            return self.record_review(assignment, handoff);
        }
        let work = &mut self.run.work;
        if assignment.writes() {
            work.tree = Tree::Finished(phase);
        }
        if phase == Phase::Fix && matches!(work.fix.take(), Some(Fix::Requests(_))) {
            work.reply = Some(handoff.notes.clone());
        }
        work.handoffs.insert(phase, handoff);
        Next::Plan
    }

    fn park(&mut self, parked: Parked) -> Next {
        let unheard = |heard: usize| self.run.task.remarks.iter().skip(heard);
        let (on, detail) = match &parked {
            Parked::Provider { reason, .. } => (WaitingFor::Provider, reason.clone()),
            Parked::Budget { reason, .. } => (WaitingFor::Budget, reason.clone()),
            // An answer that crossed the report on its way here starts the session again.
            Parked::Question { heard, .. } if unheard(*heard).next().is_some() => {
                return Next::Stay;
            }
            Parked::Question { text, .. } => {
                let text_on_forge = wording::question(text);
                self.say(Thread::Issue, text_on_forge);
                (WaitingFor::Person, format!("the agent asks: {text}"))
            }
            Parked::Gate { text, .. } => {
                self.post_ask(Thread::Issue, wording::gate(&self.run, text));
                (WaitingFor::Person, format!("a step needs approval: {text}"))
            }
        };
        self.wait_for(on, detail);
        if let Stage::Working { pending, .. } = &mut self.run.stage {
            pending.parked = Some(parked);
            pending.starts = 0;
        }
        Next::Stay
    }

    fn record_commit(&mut self, committed: Committed) -> Next {
        let work = &self.run.work;
        let has_commits = work.tree != Tree::Finished(Phase::Workflow)
            && work
                .branch
                .as_ref()
                .is_some_and(|it| !it.commits.is_empty());
        match committed {
            Committed::Nothing if has_commits => {
                self.run.work.tree = Tree::Clean;
                Next::Plan
            }
            Committed::Nothing => self.nothing_changed(),
            Committed::Commit { changed, .. } if changed.is_empty() => self.nothing_changed(),
            Committed::Commit {
                commit,
                commits,
                workflow_files,
                ..
            } => {
                self.note(format!("committed {}", commit.short()));
                self.move_head(commit, commits);
                if let Some(branch) = &mut self.run.work.branch {
                    branch.workflow_files.extend(workflow_files);
                    branch.workflow_files.sort();
                    branch.workflow_files.dedup();
                }
                Next::Plan
            }
            // The commit is not adopted, so no later push can carry it along.
            Committed::Secret(found) => {
                let place = format!("{} at {}:{}", found.flag, found.path, found.line);
                let next = self.escalate(format!("the change holds {place}, and was not pushed"));
                self.run.work.fix = Some(Fix::Secret { place });
                next
            }
            Committed::ConflictMarker(found) => self.request_fix(Fix::Conflict {
                files: vec![found.path],
            }),
        }
    }

    fn nothing_changed(&mut self) -> Next {
        if matches!(self.run.job, Job::Workflow { .. }) {
            return complete(wording::workflow_result(&self.run));
        }
        // A retry then codes again.
        self.run.work.handoffs.remove(&Phase::Coding);
        escalate_in(
            Activity::Session(Phase::Coding),
            "the diff is empty: the work changed no file",
        )
    }

    fn record_merge_in(
        &mut self,
        incoming: Incoming,
        other: Option<CommitId>,
        base: CommitId,
        merged: Merged,
        commits: Vec<CommitId>,
    ) -> Next {
        self.run.work.incoming = None;
        let Some(branch) = &mut self.run.work.branch else {
            return Next::Plan;
        };
        branch.base = base;
        match merged {
            Merged::Cleanly(head) => {
                let is_new = head != branch.head;
                if incoming == Incoming::Branch {
                    branch.pushed = other;
                }
                if is_new {
                    self.note(format!("the branch moved to {}", head.short()));
                    self.move_head(head, commits);
                } else if branch.is_pushed()
                    && self.run.work.evidence.reviewed
                    && self.run.work.pull.is_some()
                {
                    // The forge has yet to catch up with git.
                    return Next::Do(Effect::Watch { at_once: false });
                }
                Next::Plan
            }
            Merged::Conflicts(files) => {
                let next = self.request_fix(Fix::Conflict {
                    files: files.clone(),
                });
                if let (Next::Plan, Some(branch)) = (&next, &mut self.run.work.branch) {
                    if incoming == Incoming::Branch {
                        branch.pushed.clone_from(&other);
                    }
                    branch.merging = other;
                    branch.conflicts = files;
                }
                next
            }
        }
    }

    fn record_push(&mut self, commit: CommitId) -> Next {
        self.note(format!("pushed {}", commit.short()));
        if let Some(branch) = &mut self.run.work.branch {
            branch.pushed = Some(commit);
            branch.workflow_files.clear();
        }
        self.run.work.evidence.published_at = Some(self.now);
        Next::Plan
    }

    /// The one place where the head changes, and so where all evidence is voided.
    fn move_head(&mut self, head: CommitId, commits: Vec<CommitId>) {
        let work = &mut self.run.work;
        if let Some(branch) = &mut work.branch {
            branch.head = head;
            branch.commits = commits;
            branch.merging = None;
            branch.conflicts.clear();
        }
        work.tree = Tree::Clean;
        work.evidence = Evidence {
            published_at: Some(self.now),
            ..Evidence::default()
        };
        self.run.ask = None;
    }

    pub(super) fn take_in(&mut self, incoming: Incoming) -> Next {
        let work = &mut self.run.work;
        work.rounds.updates += 1;
        if work.rounds.updates > MAX_UPDATES {
            return escalate_in(
                Activity::Merge,
                format!("the branch needed more than {MAX_UPDATES} updates"),
            );
        }
        work.incoming = Some(incoming);
        Next::Plan
    }

    pub(super) fn request_fix(&mut self, fix: Fix) -> Next {
        let fault = wording::fault(&fix);
        let limit = if self.may_fix() {
            self.trigger.verification.max_fix_rounds
        } else {
            0
        };
        if let Some((rounds, phase)) = self.run.work.rounds.of(&fix) {
            if *rounds >= limit {
                return escalate_in(phase, wording::unfixed(&fault, *rounds));
            }
            *rounds += 1;
        }
        self.note(fault);
        self.run.work.fix = Some(fix);
        Next::Plan
    }

    pub(super) fn may_fix(&self) -> bool {
        !matches!(self.run.job, Job::Review { .. })
            || (self.trigger.delivery.auto_commit && self.run.work.access() == Access::Push)
    }

    pub(super) fn wait_for(&mut self, on: WaitingFor, detail: impl Into<String>) -> Next {
        let new = Wait {
            on,
            detail: detail.into(),
        };
        if let Stage::Working { wait, .. } = &mut self.run.stage
            && wait.as_ref() != Some(&new)
        {
            self.story.push(format!("waiting: {}", new.detail));
            *wait = Some(new);
        }
        Next::Stay
    }
}

fn pull_record(number: u64, url: String, access: Access) -> PullRecord {
    PullRecord {
        number,
        url,
        access,
        is_closed: false,
        last_comment: 0,
        answered: Answered::default(),
    }
}
