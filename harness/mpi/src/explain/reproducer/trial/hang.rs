//! Tells a reproducer that hangs from a slow one, long before its own watchdog would.
//!
//! A program shows no progress, so it gets an allowance for all of its calls. Only time in which no
//! process of the launch was kept from the CPU counts against that.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use layerfuzz_core::Stopwatch;
use layerfuzz_core::process::{is_asleep, with_descendants};
use layerfuzz_rank::board::CpuUsage;

use super::super::writer::DELAY_MILLISECONDS;
use crate::case::Plan;
use crate::model::settings::{NODES, TRANSPORT};
use crate::sibling::Api;

const LEAST_CPU: Duration = Duration::from_millis(100);
/// The first message over TCP waits for a connection.
const CONNECTING: Duration = Duration::from_millis(100);
/// Ranks that spin on a shared core lose a timeslice to each other rank in a call, and one for each
/// fragment of a message.
const TIMESLICE: Duration = Duration::from_millis(4);
const BYTES_PER_TIMESLICE: u64 = 2048;
/// A rank that gives up the CPU whenever it is idle is charged this for each turn that it had.
const LEAST_PER_TURN: Duration = Duration::from_micros(100);
/// Where all ranks sleep, they may be waiting for TCP to try again.
const ASLEEP: Duration = Duration::from_millis(1500);

pub struct HangWatch {
    program: PathBuf,
    ranks: usize,
    /// The CPU time that a rank of a healthy library stays well under.
    allowance: Duration,
    stopwatch: Stopwatch,
    /// The first look at each process.
    first: BTreeMap<i32, (Duration, CpuUsage)>,
}

impl HangWatch {
    pub fn new(api: Api, plan: &Plan, program: &Path) -> Self {
        let lowered = api.lower(plan.ranks, plan.steps.clone(), plan.resolve());
        let (mut timeslices, mut delays) = (lowered.calls * plan.ranks as u64, 0_u32);
        for (step, resolved) in plan.steps.iter().zip(&lowered.resolved) {
            // Making a communicator takes several collectives.
            let Some((transfer, exchange)) = step.transfer().zip(resolved.exchange.as_ref()) else {
                timeslices += 4 * plan.ranks as u64;
                continue;
            };
            timeslices += exchange.work() / BYTES_PER_TIMESLICE * u64::from(transfer.repeat);
            delays = delays.saturating_add(transfer.late.map_or(0, |_| transfer.repeat));
        }
        let uses_network = [TRANSPORT, NODES].iter().any(|it| plan.settings.contains_key(*it));
        let allowance = LEAST_CPU
            + CONNECTING * u32::from(uses_network)
            + TIMESLICE * timeslices.try_into().unwrap_or(u32::MAX)
            + Duration::from_millis(2 * u64::from(DELAY_MILLISECONDS)) * delays;
        Self {
            program: program.canonicalize().unwrap_or_default(),
            ranks: plan.ranks,
            allowance,
            stopwatch: Stopwatch::start(),
            first: BTreeMap::new(),
        }
    }

    /// The ranks, if they are stuck. To be asked once all are through `MPI_Init`. Ranks that are
    /// not below `launcher`, as on other hosts, are left to the watchdog.
    pub fn stuck_ranks(&mut self, launcher: i32) -> Option<Vec<i32>> {
        let now = self.stopwatch.elapsed();
        let (mut ranks, mut has_spun, mut are_all_served) = (Vec::new(), false, true);
        for pid in with_descendants(launcher) {
            let usage = CpuUsage::of(pid)?;
            let (since, first) = *self.first.entry(pid).or_insert((now, usage));
            let turns = usage.timeslices.saturating_sub(first.timeslices);
            let turns = LEAST_PER_TURN * turns.try_into().unwrap_or(u32::MAX);
            let is_spent = usage.running.saturating_sub(first.running).max(turns) > self.allowance;
            let sleeps =
                is_asleep(pid) && usage.waiting.saturating_sub(first.waiting) < (now - since) / 4;
            are_all_served &= (is_spent || sleeps) && now - since > self.allowance;
            if fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it == self.program) {
                ranks.push(pid);
                has_spun |= is_spent || now - since > ASLEEP + self.allowance;
            }
        }
        (ranks.len() == self.ranks && has_spun && are_all_served).then_some(ranks)
    }
}
