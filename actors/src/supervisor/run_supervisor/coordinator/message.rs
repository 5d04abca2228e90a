use crate::domain::run::Ticket;
use crate::policy::pipeline::{Event, Report};
use crate::runtime::Panicked;
use crate::supervisor::run_supervisor::message::Letter;

pub(crate) enum Message {
    Letter(Letter),
    SlotGranted {
        request: u32,
    },
    Performed {
        ticket: Ticket,
        report: Result<Report, Panicked>,
    },
    /// From an effect that is still running, or from the alarm.
    Happened(Event),
}
