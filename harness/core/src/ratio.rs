//! A figure of `make bench`: two rates that were measured in one run.

use std::time::Instant;

pub struct Ratio {
    pub measure: String,
    pub against: &'static str,
    pub ours: f64,
    pub theirs: f64,
    pub goal: f64,
}

/// Times `work`, which returns a count, and gives that count per second.
pub fn rate(work: impl FnOnce() -> anyhow::Result<u64>) -> anyhow::Result<f64> {
    let started = Instant::now();
    Ok(work()? as f64 / started.elapsed().as_secs_f64())
}
