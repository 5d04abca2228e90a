//! The writes that report a run's outcome on its issue.

use super::selection::WITHDRAWN;
use crate::domain::run::Run;
use crate::domain::{Change, Cursor, IssueEvent, IssueKey, PipelineOutcome, Spend};
use crate::policy::labels;
use crate::policy::messages;
use crate::policy::tracker_write::{MarkedComment, TrackerWrite};

const MAX_COMMENT_RETRIES: u32 = 5;

/// The writes for an outcome, in order. `later_events` are the issue's events since the first
/// attempt to report it.
pub fn writes(
    run: &Run,
    issue: &IssueKey,
    outcome: &PipelineOutcome,
    spend: Spend,
    later_events: &[IssueEvent],
) -> Vec<TrackerWrite> {
    let progress = MarkedComment::progress(run, messages::final_progress(run));
    let unlabel = TrackerWrite::RemoveLabel(issue.clone(), labels::IN_PROGRESS);
    let (close, label) = match outcome {
        PipelineOutcome::Merged if run.work.evidence.unmet_criteria().next().is_some() => {
            (None, None)
        }
        // `Closes #12` in a pull request works only on the default branch.
        PipelineOutcome::Merged => (Some(TrackerWrite::Close(issue.clone())), Some(labels::DONE)),
        PipelineOutcome::Escalated { .. } => (None, Some(labels::FAILED)),
        PipelineOutcome::Completed { .. } => (None, None),
        PipelineOutcome::Cancelled { .. } => {
            return vec![TrackerWrite::EditComment(issue.clone(), progress), unlabel];
        }
    };
    let (text, footer) = messages::outcome_comment(run, outcome, spend);
    let summary = MarkedComment {
        footer,
        ..MarkedComment::new(format!("{}:end{}", run.id, run.retries), text)
    };
    // A label is added only once, because a writer may have removed it to ask for a retry.
    let label = label.filter(|label| !was_added(label, later_events));
    let clear_failure = is_merge_after_failure(run, outcome)
        .then(|| TrackerWrite::RemoveLabel(issue.clone(), labels::FAILED));
    let summary = Some(TrackerWrite::PostComment(issue.clone(), summary));
    let comments = match &progress.id {
        _ if run.is_progress_refused => [summary, None],
        // A post reads the thread, which is free only until the progress comment is edited.
        Some(_) => [
            summary,
            Some(TrackerWrite::EditComment(issue.clone(), progress)),
        ],
        None => [
            Some(TrackerWrite::UpsertComment(issue.clone(), progress)),
            summary,
        ],
    };
    let others = [
        close,
        clear_failure,
        label.map(|label| TrackerWrite::AddLabel(issue.clone(), label)),
        Some(unlabel),
    ];
    comments.into_iter().chain(others).flatten().collect()
}

/// Whether the run merged after it had ended in failure. If a person merged it, the run has not
/// started again, so its issue may still have the failure label, or belong to a newer run.
pub fn is_merge_after_failure(run: &Run, outcome: &PipelineOutcome) -> bool {
    *outcome == PipelineOutcome::Merged && run.retries > 0
}

/// The writes that reopen the issue of a merge that is being reverted.
pub fn reopening(run: &Run, issue: &IssueKey, text: String) -> [TrackerWrite; 3] {
    [
        TrackerWrite::PostComment(
            issue.clone(),
            MarkedComment::new(format!("{}:revert", run.id), text),
        ),
        TrackerWrite::RemoveLabel(issue.clone(), labels::DONE),
        TrackerWrite::Reopen(issue.clone()),
    ]
}

/// Drops the closing of an issue whose `events` show that it is closed, which saves reading it.
pub fn drop_needless_close(writes: &mut Vec<TrackerWrite>, events: &[IssueEvent]) {
    let last = events
        .iter()
        .rfind(|it| matches!(it.change, Change::Closed | Change::Reopened));
    if last.is_some_and(|it| it.change == Change::Closed) {
        writes.retain(|write| !matches!(write, TrackerWrite::Close(_)));
    }
}

/// Whether the issue was moved after it got the done label. An open issue that was not, has never
/// been closed: its tracker refused the status.
pub fn was_moved_since_done(events: &[IssueEvent]) -> bool {
    let last_move = events.iter().rposition(|it| it.change == Change::Moved);
    last_move.is_some_and(|at| !was_added(labels::DONE, &events[at..]))
}

fn was_added(label: &str, events: &[IssueEvent]) -> bool {
    events
        .iter()
        .any(|event| matches!(&event.change, Change::Labelled(added) if labels::same(added, label)))
}

/// Whether to stop retrying the `failed` writes. Comments that keep failing while the other writes
/// succeed are dropped, because a run cannot be retried until its outcome is reported.
pub fn should_give_up(failed: &[TrackerWrite], earlier_attempts: u32) -> bool {
    earlier_attempts >= MAX_COMMENT_RETRIES && failed.iter().all(TrackerWrite::is_comment)
}

/// The newest event that cannot restart the run. If the issue was withdrawn and queued again
/// between two polls, that last queueing still starts a run.
pub fn last_consumed_event(events: &[IssueEvent], outcome: &PipelineOutcome) -> Cursor {
    let is_withdrawn =
        matches!(outcome, PipelineOutcome::Cancelled { reason } if reason == WITHDRAWN);
    let queues =
        |event: &&IssueEvent| matches!(event.change, Change::Labelled(_) | Change::Assigned(_));
    let withdrawal = events.iter().rfind(|event| is_withdrawn && !queues(event));
    let last = withdrawal.or(events.last());
    last.map(|event| event.cursor.clone()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Activity, Job, Origin, Task};
    use crate::policy::samples::{at, user};

    fn key() -> IssueKey {
        IssueKey::new("PROJ-12")
    }

    fn writes_for(outcome: &PipelineOutcome, events: &[IssueEvent]) -> Vec<TrackerWrite> {
        let task = Task::new("Tidy", "", Origin::Issue { key: key() });
        let run = Run::new("app", "acme/app", Job::Pipeline, task, at(0));
        writes(&run, &key(), outcome, Spend::default(), events)
    }

    #[test]
    fn a_merge_comments_closes_and_labels_before_it_removes_the_progress_label() {
        assert!(matches!(
            writes_for(&PipelineOutcome::Merged, &[])[..],
            [
                TrackerWrite::UpsertComment(..),
                TrackerWrite::PostComment(..),
                TrackerWrite::Close(_),
                TrackerWrite::AddLabel(_, labels::DONE),
                TrackerWrite::RemoveLabel(_, labels::IN_PROGRESS),
            ]
        ));
    }

    #[test]
    fn a_merge_after_a_failure_removes_the_failure_label_before_it_adds_its_own() {
        let task = Task::new("Tidy", "", Origin::Issue { key: key() });
        let mut run = Run::new("app", "acme/app", Job::Pipeline, task, at(0));
        run.retries = 1;
        let all = writes(
            &run,
            &key(),
            &PipelineOutcome::Merged,
            Spend::default(),
            &[],
        );
        assert!(matches!(
            all[..],
            [
                ..,
                TrackerWrite::RemoveLabel(_, labels::FAILED),
                TrackerWrite::AddLabel(_, labels::DONE),
                TrackerWrite::RemoveLabel(_, labels::IN_PROGRESS),
            ]
        ));
    }

    #[test]
    fn an_issue_is_closed_unless_its_events_show_that_it_is() {
        let closes = |changes: &[Change]| {
            let event = |change: &Change| IssueEvent {
                cursor: Cursor::from_sequence(1),
                actor: user("writer"),
                at: at(1),
                change: change.clone(),
            };
            let mut all = writes_for(&PipelineOutcome::Merged, &[]);
            drop_needless_close(&mut all, &Vec::from_iter(changes.iter().map(event)));
            all.contains(&TrackerWrite::Close(key()))
        };
        assert!(closes(&[]));
        assert!(closes(&[Change::Closed, Change::Reopened]));
        assert!(!closes(&[Change::Reopened, Change::Closed, Change::Other]));
    }

    #[test]
    fn a_cancelled_run_posts_no_comment() {
        let outcome = PipelineOutcome::Cancelled {
            reason: "not wanted".into(),
        };
        assert!(matches!(
            writes_for(&outcome, &[])[..],
            [TrackerWrite::EditComment(..), TrackerWrite::RemoveLabel(..)]
        ));
    }

    #[test]
    fn the_failure_label_is_not_added_a_second_time() {
        let outcome = PipelineOutcome::Escalated {
            phase: Activity::Ci,
            reason: "it broke".into(),
        };
        let added = IssueEvent {
            cursor: Cursor::from_sequence(1),
            actor: user("daemon"),
            at: at(1),
            change: Change::Labelled(labels::FAILED.into()),
        };
        let label = TrackerWrite::AddLabel(key(), labels::FAILED);
        assert!(writes_for(&outcome, &[]).contains(&label));
        assert!(!writes_for(&outcome, &[added]).contains(&label));
    }

    #[test]
    fn only_comments_are_given_up_and_only_after_their_retries() {
        let all = writes_for(&PipelineOutcome::Merged, &[]);
        assert!(should_give_up(&all[..2], MAX_COMMENT_RETRIES));
        assert!(!should_give_up(&all[..2], MAX_COMMENT_RETRIES - 1));
        assert!(!should_give_up(&all, MAX_COMMENT_RETRIES));
    }
}
