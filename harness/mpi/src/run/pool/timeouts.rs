//! How long ranks are waited for, which depends on why a plan is run.

use std::time::Duration;

use crate::case::Step;

pub const LAUNCH_TIME: Duration = Duration::from_secs(60);
/// How long a search waits for a message past 2 GiB. Telling a slow library from one that hangs
/// would take many minutes.
pub const HUGE_MESSAGE_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// A false hang costs only a confirmation, and a missed race will be tried again.
    Searching,
    /// Most candidates that seem to hang do, and the result is confirmed anyway.
    Shrinking,
    Confirming,
    /// Shrinking takes a call that is merely slow down to the size at which it just seems to hang.
    /// With far more time, that case passes.
    Proving,
    /// Breakpoints record the code that runs.
    Tracing,
}

impl Purpose {
    /// By how many microseconds a late rank is late. It must outlast what holds up the others, such
    /// as their first TCP connection. The late calls of a long plan share the time.
    pub(super) fn delay_micros(self, steps: &[Step], spans_hosts: bool) -> u32 {
        let (least, shared) = match (self, spans_hosts) {
            (Self::Searching, false) => (600, 0),
            (Self::Searching, true) => (5_000, 0),
            (Self::Shrinking | Self::Tracing, false) => (10_000, 0),
            (Self::Confirming | Self::Proving, false) => (10_000, 100_000),
            (_, true) => (10_000, 400_000),
        };
        let late =
            steps.iter().filter_map(Step::transfer).filter(|transfer| transfer.late.is_some());
        let calls = late.fold(0, |calls, transfer| transfer.repeat.saturating_add(calls));
        least.max(shared / calls.max(1))
    }

    /// How many frames a heap block keeps of the stack that allocated it. Only the first is cheap.
    pub(super) fn allocation_frames(self) -> u8 {
        match self {
            Self::Searching | Self::Shrinking | Self::Proving => 1,
            Self::Confirming | Self::Tracing => 12,
        }
    }

    /// Multiplies the time for which no rank must get anywhere before a plan counts as hung.
    pub(super) fn hang_factor(self) -> u32 {
        match self {
            Self::Shrinking => 1,
            Self::Searching | Self::Tracing => 2,
            Self::Confirming => 4,
            Self::Proving => 40,
        }
    }

    /// The work that a step is given time for, if it should need `work`.
    pub(super) fn allowed_work(self, work: u64) -> u64 {
        match self {
            Self::Shrinking => work / 4,
            Self::Searching | Self::Confirming | Self::Tracing => work,
            Self::Proving => work.saturating_mul(10),
        }
    }
}
