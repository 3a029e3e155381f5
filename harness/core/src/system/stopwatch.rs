//! A clock for timeouts that leaves out the time in which this process was suspended.

use std::time::{Duration, Instant};

/// Callers poll the clock far more often than this, so a longer gap means that the process was
/// suspended.
const LONGEST_GAP: Duration = Duration::from_millis(200);

/// With the wall clock, every child would seem hung after a container or virtual machine had been
/// paused.
pub struct Stopwatch {
    last_reading: Instant,
    elapsed: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last_reading: Instant::now(), elapsed: Duration::ZERO }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.elapsed_at(Instant::now())
    }

    fn elapsed_at(&mut self, now: Instant) -> Duration {
        self.elapsed += (now - self.last_reading).min(LONGEST_GAP);
        self.last_reading = now;
        self.elapsed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspension_counts_as_one_short_gap() {
        let mut stopwatch = Stopwatch::start();
        let (start, tick) = (stopwatch.last_reading, Duration::from_millis(10));
        assert_eq!(stopwatch.elapsed_at(start + tick), tick);
        assert_eq!(stopwatch.elapsed_at(start + Duration::from_secs(3600)), tick + LONGEST_GAP);
    }
}
