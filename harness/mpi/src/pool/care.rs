//! How carefully a case is run.

use crate::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Care {
    /// A false hang costs only a confirmation, and a missed race comes round again.
    Searching,
    /// Most candidates that seem to hang do, and the result is confirmed anyway.
    Shrinking,
    Confirming,
}

impl Care {
    /// By how many microseconds a late rank is late. It must outlast what holds up the others, such
    /// as their first TCP connection. The late calls of a long plan share the time.
    pub(super) fn lateness(self, plan: &Plan, spans_hosts: bool) -> u32 {
        let (least, shared) = match (self, spans_hosts) {
            (Self::Searching, false) => (600, 0),
            (Self::Searching, true) => (5_000, 0),
            (Self::Shrinking, false) => (10_000, 0),
            (Self::Confirming, false) => (10_000, 100_000),
            (_, true) => (10_000, 400_000),
        };
        let late = plan.transfers().filter(|transfer| transfer.late.is_some());
        let calls = late.fold(0, |calls, transfer| transfer.repeat.saturating_add(calls));
        least.max(shared / calls.max(1))
    }
}
