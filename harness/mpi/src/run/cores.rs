//! Sets of processor cores, to keep pools that run side by side out of each other's way.

use anyhow::Result;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[derive(Clone, Copy, PartialEq)]
pub struct Cores(CpuSet);

impl Cores {
    /// Those that this thread may run on.
    pub fn allowed() -> Result<Self> {
        Ok(Self(sched_getaffinity(None)?))
    }

    pub fn count(&self) -> usize {
        self.0.count() as usize
    }

    /// Up to `parts` even shares, and at least one.
    pub fn split(&self, parts: usize) -> Vec<Self> {
        let mut shares = vec![Self(CpuSet::new()); parts.clamp(1, self.count())];
        let own = (0..CpuSet::MAX_CPU).filter(|core| self.0.is_set(*core));
        for (index, core) in own.enumerate() {
            let share = index * shares.len() / self.count();
            shares[share].0.set(core);
        }
        shares
    }

    /// Keeps a process, or else this thread, on these cores. Where that is refused, it is only
    /// slower.
    pub fn confine(&self, pid: Option<Pid>) {
        let _ = sched_setaffinity(pid, &self.0);
    }
}
