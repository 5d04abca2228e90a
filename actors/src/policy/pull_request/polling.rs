//! The schedule for reading a run's pull request in full, which takes eight requests.
//!
//! GitHub limits requests per minute too, even those that it answers with a 304. So when many runs
//! poll, one that only waits for a person is read when the list of pull requests shows a change.
//! It is also read round-robin, because the list does not show a moved base.

use std::time::Duration;

use crate::domain::run::Run;
use crate::domain::{Timestamp, WaitKind, WaitingFor};

/// A trigger with no more open runs than this asks about each of them at every poll.
pub const BATCH_THRESHOLD: usize = 20;

/// How far the daemon's clock may be ahead of a service's.
const CLOCK_SKEW: Duration = Duration::from_secs(30);

/// Whether the run only waits for a person, with no CI or merge in progress.
pub fn is_idle(run: &Run) -> bool {
    let evidence = &run.work.evidence;
    run.wait()
        .is_some_and(|wait| wait.kind.waiting_for() == WaitingFor::Person)
        && !evidence.merge.approved
        && !run.is_waiting(WaitKind::Paused)
        && evidence.ci.pending_since.is_none()
        && !evidence.ci.may_yet_start
}

/// Whether a comment at `now` might leave `updated_at` as it is, on a service with this throttle.
pub fn may_hide_comments(updated_at: Timestamp, now: Timestamp, throttle: Duration) -> bool {
    let age = (now - updated_at).to_std().unwrap_or_default();
    !throttle.is_zero() && age < throttle + CLOCK_SKEW
}

/// Whether polling its pull request is all that the run has pending, and it is idle.
pub fn can_passivate(run: &Run) -> bool {
    run.is_polling_pull() && run.background.is_empty() && is_idle(run)
}

/// Decides at which polls an idle run reads its pull request in full.
#[derive(Debug)]
pub struct PullPollSchedule {
    pull: u64,
    interval: Duration,
    last_updated_at: Option<Timestamp>,
    /// Two reads gave the same time. After only one, a change in the same second could have gone
    /// unseen.
    is_confirmed: bool,
    polls_since_read: usize,
}

impl PullPollSchedule {
    pub fn new(pull: u64, last_updated_at: Option<Timestamp>, interval: Duration) -> Self {
        Self {
            pull,
            interval,
            last_updated_at,
            is_confirmed: true,
            polls_since_read: 0,
        }
    }

    /// Whether to fetch the pull request now. Call it once per poll. `listed` is its last update
    /// time in the list of open pull requests.
    pub fn is_read_due(
        &mut self,
        listed: Option<Timestamp>,
        watchers: usize,
        now: Timestamp,
    ) -> bool {
        self.polls_since_read += 1;
        // A late poll or a change in the number of watchers can skip a turn, so force a read after
        // two rounds.
        let has_its_turn = self.has_turn(watchers, now) || self.polls_since_read > 2 * watchers;
        has_its_turn || !self.is_confirmed || listed.is_none() || listed != self.last_updated_at
    }

    /// Turns follow the clock, so that a restart does not favour the same runs.
    fn has_turn(&self, watchers: usize, now: Timestamp) -> bool {
        let since_epoch = u128::from(now.timestamp_millis().unsigned_abs());
        let polls = since_epoch / self.interval.as_millis().max(1);
        (polls + u128::from(self.pull)).is_multiple_of(watchers as u128)
    }

    pub fn record_read(&mut self, updated_at: Timestamp) {
        self.polls_since_read = 0;
        self.is_confirmed = self.last_updated_at.replace(updated_at) == Some(updated_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WATCHERS: usize = 50;

    fn at(second: i64) -> Option<Timestamp> {
        Timestamp::from_timestamp(second, 0)
    }

    fn poll_schedule(pull: u64) -> PullPollSchedule {
        PullPollSchedule::new(pull, at(1), Duration::from_secs(60))
    }

    fn minute(number: usize) -> Timestamp {
        at(60 * number as i64).unwrap()
    }

    #[test]
    fn a_restart_at_every_poll_still_gives_each_its_turn() {
        let is_due = |poll: &usize| poll_schedule(7).is_read_due(at(1), WATCHERS, minute(*poll));
        assert_eq!((0..WATCHERS).filter(is_due).count(), 1);
    }

    #[test]
    fn unchanged_pull_requests_take_turns_at_one_read_per_poll() {
        let mut schedules: Vec<_> = (100..150).map(poll_schedule).collect();
        let mut reads = [0; WATCHERS];
        for poll in 1..=WATCHERS {
            for (poll_schedule, reads) in schedules.iter_mut().zip(&mut reads) {
                *reads += usize::from(poll_schedule.is_read_due(at(1), WATCHERS, minute(poll)));
            }
            assert_eq!(reads.iter().sum::<usize>(), poll);
        }
        assert_eq!(reads, [1; WATCHERS]);
    }

    #[test]
    fn a_pull_request_whose_polls_all_miss_its_turn_is_read_after_two_rounds() {
        let mut poll_schedule = poll_schedule(1);
        let is_due = |_: &usize| poll_schedule.is_read_due(at(1), WATCHERS, minute(0));
        assert_eq!((0..1000).find(is_due), Some(2 * WATCHERS));
    }

    #[test]
    fn a_changed_pull_request_is_read_until_two_reads_agree() {
        let mut poll_schedule = poll_schedule(1);
        for _ in 0..2 {
            assert!(poll_schedule.is_read_due(at(2), WATCHERS, minute(0)));
            poll_schedule.record_read(at(2).unwrap());
        }
        assert!(!poll_schedule.is_read_due(at(2), WATCHERS, minute(0)));
    }

    #[test]
    fn a_pull_request_missing_from_the_list_is_read_at_once() {
        assert!(poll_schedule(1).is_read_due(None, WATCHERS, minute(0)));
    }

    #[test]
    fn a_throttled_time_hides_comments_until_the_throttle_has_passed_on_either_clock() {
        let hides = |now: i64, throttle: u64| {
            may_hide_comments(
                at(100).unwrap(),
                at(now).unwrap(),
                Duration::from_secs(throttle),
            )
        };
        assert!(hides(90, 60) && hides(100, 60) && hides(189, 60));
        assert!(!hides(190, 60));
        assert!(!hides(100, 0));
    }
}
