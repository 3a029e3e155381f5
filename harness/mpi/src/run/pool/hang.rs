//! Tells a hang from a slow run.
//!
//! Time alone cannot, since a busy machine slows ranks a hundredfold. A plan hangs when no rank
//! gets anywhere although each was given the CPU often or long enough, or slept of its own accord.

use std::time::Duration;

use super::Purpose;
use crate::calls::Constructor;
use crate::case::{Lowered, Step};
use crate::model::{Flag, Resolved};
use crate::sibling::Api;
use itertools::Itertools;
use layerfuzz_core::Stopwatch;
use layerfuzz_core::process::{is_asleep, with_descendants};
use layerfuzz_rank::board::{CpuUsage, RankStatus};

/// What a call that moves next to nothing may take.
const WALL: Duration = Duration::from_millis(40);
const CPU: Duration = Duration::from_millis(15);
const TIMESLICES: u64 = 100;
/// The least work that a rank is expected to get through in a second, and in a timeslice.
const WORK_PER_SECOND: f64 = 30e6;
const WORK_PER_TIMESLICE: u64 = 64;
/// A rank that sleeps may be waiting for the launcher, or for TCP to try again. So may any rank
/// on another host.
const ASLEEP: Duration = Duration::from_millis(1500);
/// For a kernel that keeps no scheduler statistics.
const UNOBSERVED: Duration = Duration::from_secs(30);

pub struct HangDetector {
    /// A transport other than shared memory may wait for the network.
    forces_transport: bool,
    /// The launcher, if ranks wait for a daemon that it has started.
    daemon_parent: Option<i32>,
    /// Over TCP, a sibling's strided call takes a round trip for each value.
    work_factor: u64,
    purpose: Purpose,
    stopwatch: Stopwatch,
    /// How many instructions all ranks had begun at the last look.
    instructions: Option<u64>,
    /// Taken when the ranks were first seen to stand still.
    standstill: Option<Sample>,
}

struct Sample {
    time: Duration,
    usage: Vec<Option<CpuUsage>>,
    /// How often the launch's other processes have run, if they all sleep now.
    daemon_timeslices: Option<u64>,
}

impl HangDetector {
    pub fn new(purpose: Purpose, api: Api, forces_transport: bool, launcher: i32) -> Self {
        let stopwatch = Stopwatch::start();
        Self {
            forces_transport,
            daemon_parent: api.description().is_some_and(|it| it.has_daemon).then_some(launcher),
            work_factor: if forces_transport && api != Api::Mpi { 10 } else { 1 },
            purpose,
            stopwatch,
            instructions: None,
            standstill: None,
        }
    }

    /// `plan` is the one that the ranks are in, and `case` is its number.
    pub fn is_stuck(
        &mut self,
        plan: &Lowered,
        case: u32,
        statuses: &[RankStatus],
        pids: &[Option<i32>],
    ) -> bool {
        let time = self.stopwatch.elapsed();
        let instructions = statuses.iter().map(|status| status.instructions.get()).sum();
        if self.instructions.replace(instructions) != Some(instructions) {
            self.standstill = None;
            return false;
        }
        let usage =
            |(pid, status): (&Option<i32>, &RankStatus)| pid.map_or(status.usage(), CpuUsage::of);
        let usage = pids.iter().zip(statuses).map(usage).collect();
        let now = Sample { time, usage, daemon_timeslices: self.daemon_timeslices(pids) };
        // A daemon that runs is moving the ranks' data, or is stuck itself.
        let has_daemon_run = |last: &Sample| last.daemon_timeslices != now.daemon_timeslices;
        let Some(last) =
            self.standstill.as_ref().filter(|it| time > UNOBSERVED || !has_daemon_run(it))
        else {
            self.standstill = Some(now);
            return false;
        };
        let work = self
            .purpose
            .allowed_work(work_under_way(plan, statuses))
            .saturating_mul(self.work_factor);
        let allowance = Duration::from_secs_f64(work as f64 / WORK_PER_SECOND);
        // `MPI_Finalize` talks to the launcher over a socket.
        let uses_network = self.forces_transport || plan.finalizes();
        let factor = self.purpose.hang_factor() + 4 * u32::from(uses_network);
        // Threads take turns at the library's lock, and a session starts much of MPI anew.
        let is_slow = |step: &Step| {
            matches!(step.constructor(), Some(Constructor::Threads | Constructor::Session))
        };
        let factor = factor * if plan.steps.iter().any(is_slow) { 4 } else { 1 };
        // A call may pass through the ranks one by one, as ROMIO's `MPI_File_open` does.
        let factor = factor * (statuses.len() as u32 / 2).saturating_sub(1).max(1);
        let waited = now.time - last.time;
        // While the daemon sleeps too, nothing will wake a rank.
        let asleep = if now.daemon_timeslices.is_some() { WALL * factor } else { ASLEEP };
        let was_scheduled_enough = |(before, after): (&Option<CpuUsage>, &Option<CpuUsage>)| {
            let Some((before, after)) = before.zip(*after) else {
                return waited > UNOBSERVED + allowance;
            };
            after.running.saturating_sub(before.running) > CPU * factor + allowance
                || after.timeslices.saturating_sub(before.timeslices)
                    > TIMESLICES * u64::from(factor) + work / WORK_PER_TIMESLICE
                || (waited > asleep + allowance
                    && after.waiting.saturating_sub(before.waiting) < waited / 10)
        };
        // A rank between two calls of its script is busy with its buffers.
        let is_waiting = |status: &RankStatus| {
            status.call.get() != 0
                || status.started.get() < case.into()
                || status.finished.get() == u64::from(case)
        };
        let least = if pids.contains(&None) { ASLEEP } else { WALL * factor };
        waited > least + allowance
            && (statuses.iter().all(is_waiting) || waited > UNOBSERVED + allowance)
            && last.usage.iter().zip(&now.usage).all(was_scheduled_enough)
    }

    fn daemon_timeslices(&self, ranks: &[Option<i32>]) -> Option<u64> {
        let others = with_descendants(self.daemon_parent?).into_iter();
        let of_sleeper = |pid| CpuUsage::of(pid).filter(|_| is_asleep(pid)).map(|it| it.timeslices);
        others.filter(|pid| !ranks.contains(&Some(*pid))).map(of_sleeper).sum()
    }
}

/// The most work in a step that a rank is in, or in an earlier one that may be unfinished.
fn work_under_way(plan: &Lowered, statuses: &[RankStatus]) -> u64 {
    let steps = statuses.iter().map(|status| status.step.get() as usize);
    let (first, last) = steps.minmax().into_option().unwrap_or_default();
    let may_be_unfinished = |step: &Step| {
        step.transfer().is_some_and(|it| it.has(Flag::Pending) || it.form.takes_matrix())
    };
    let steps = plan.steps.iter().zip(&plan.resolved).enumerate().take(last + 1);
    let under_way = steps.filter(|(index, (step, _))| *index >= first || may_be_unfinished(step));
    under_way.map(|(_, (step, resolved))| work(step, resolved)).max().unwrap_or(0)
}

fn work(step: &Step, resolved: &Resolved) -> u64 {
    // Data may go to a window or a file in rounds, through a small buffer.
    let factor = if step.transfer().is_some_and(|it| it.call.has_target()) { 3 } else { 1 };
    let window = resolved.created().and_then(|it| it.window()).map_or(0, |it| it.bytes);
    resolved.exchange.as_ref().map_or(window, |it| it.work().saturating_mul(factor))
}
