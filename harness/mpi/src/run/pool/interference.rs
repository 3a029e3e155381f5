//! Tells what the machine did to a failed plan from what the library did.

use std::sync::LazyLock;

use bytesize::ByteSize;
use layerfuzz_core::environment::{self, with_limits};
use layerfuzz_core::process::State;
use layerfuzz_core::{Failure, Symptom};
use layerfuzz_rank::board::{Death, RankStatus};
use regex::Regex;

/// What a library may allocate during any call, such as for a first connection.
const SMALL_ALLOCATIONS: u64 = 16 << 20;

/// What `single_copy.c` in the worker prints.
const SINGLE_COPY_REFUSED: &str = "this machine forbids process_vm_readv";

/// What is known of the ranks and their launcher once a plan has failed.
pub struct Aftermath<'a> {
    pub statuses: &'a [RankStatus],
    /// For each rank. One that has left `MPI_Finalize` counts as alive.
    pub states: Vec<State>,
    pub launcher_has_ended: bool,
    /// What was printed during this plan.
    pub output: &'a str,
    /// The bytes of buffers that the plan needs on one rank.
    pub rank_memory: u64,
}

impl Aftermath<'_> {
    /// Why `failure` cannot be held against the library, if it cannot.
    pub fn interference(&self, failure: &Failure) -> Option<String> {
        let shortage =
            || environment::shortage_in(&format!("{}\n{}", failure.summary, self.output));
        let small_stack =
            || environment::small_stack().filter(|_| failure.symptom == Symptom::Crash);
        self.lost_process()
            .or_else(|| self.little_memory())
            .or_else(|| self.refused_copy())
            .or_else(shortage)
            .or_else(small_stack)
    }

    fn refused_copy(&self) -> Option<String> {
        let reason = format!("{SINGLE_COPY_REFUSED}, with which the library copies large messages");
        self.output.contains(SINGLE_COPY_REFUSED).then_some(reason)
    }

    fn lost_process(&self) -> Option<String> {
        // MPICH has its launcher kill every rank, at times before the one that aborts can exit.
        static ABORT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"Abort\(-?\d+\)|internal ABORT").expect("the pattern is fixed")
        });
        let has_aborted = ABORT.is_match(self.output);
        let of_rank =
            |(rank, (status, state)): (usize, (&RankStatus, &State))| match (status.death(), state)
            {
                (Some(Death::SignalFromOutside), _) => Some(format!(
                    "rank {rank} was killed from outside by signal {}",
                    status.signal.get()
                )),
                (Some(Death::UnbackedPage), _) => Some(format!(
                    "rank {rank} found no room for shared memory: /dev/shm or TMPDIR is full"
                )),
                (None, State::Stopped) => Some(format!("rank {rank} was stopped from outside")),
                (None, State::Dead) if !has_aborted => {
                    Some(with_limits("a rank was killed from outside, as when memory runs out"))
                }
                _ => None,
            };
        let launcher = (self.launcher_has_ended && !has_aborted)
            .then(|| with_limits("the launcher was killed from outside"));
        self.statuses.iter().zip(&self.states).enumerate().find_map(of_rank).or(launcher)
    }

    /// A collective may hold a copy of every rank's data, and seldom says that it could not.
    fn little_memory(&self) -> Option<String> {
        let copies = self.statuses.len().max(4) as u64;
        let needed = self.rank_memory.saturating_mul(copies).saturating_add(SMALL_ALLOCATIONS);
        let left = self
            .statuses
            .iter()
            .filter_map(RankStatus::headroom)
            .min()
            .filter(|&left| left < needed)?;
        let [left, needed] = [left, needed].map(ByteSize);
        Some(with_limits(&format!(
            "a rank had {left} left under its memory limit, and the library may need {needed}"
        )))
    }
}
