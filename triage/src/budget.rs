//! The time that a piece of work may take, which a signal can cut short.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The default has no deadline. A budget derived with [`Self::within`] shares its parent's
/// interrupt flag.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    deadline: Option<Instant>,
    interrupted: Arc<AtomicBool>,
}

impl Budget {
    /// This budget, ending no later than `time` from now.
    pub fn within(&self, time: Duration) -> Self {
        let deadline = Instant::now().checked_add(time.min(self.left()));
        Self { deadline, interrupted: self.interrupted.clone() }
    }

    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub(crate) fn left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// How long ago the deadline was.
    pub(crate) fn overrun(&self) -> Duration {
        self.deadline.map_or(Duration::ZERO, |end| end.elapsed())
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.is_interrupted() || self.left().is_zero()
    }
}
