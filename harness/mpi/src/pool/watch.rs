//! Tells a hang from a slow run.
//!
//! Time alone cannot, since a busy machine slows ranks a hundredfold. A plan hangs when no rank
//! gets anywhere although each was given the CPU often or long enough, or slept of its own accord.

use std::time::Duration;

use itertools::Itertools;
use layerfuzz_core::Stopwatch;
use layerfuzz_rank::board::{Row, Usage};

use super::Care;
use crate::model::Resolved;
use crate::plan::settings::TRANSPORT;
use crate::plan::{Flag, Form, Plan, Step};

/// What a call that moves next to nothing may take.
const WALL: Duration = Duration::from_millis(60);
const CPU: Duration = Duration::from_millis(20);
const TURNS: u64 = 150;
/// The least work that a rank is expected to get through in a second, and in a turn on the CPU.
const WORK_PER_SECOND: f64 = 30e6;
const WORK_PER_TURN: u64 = 64;
/// A rank that sleeps may be waiting for the launcher, or for TCP to try again. So may any rank
/// on another host.
const ASLEEP: Duration = Duration::from_millis(1500);
/// For a kernel that keeps no scheduler statistics.
const UNOBSERVED: Duration = Duration::from_secs(30);

pub struct Watch<'a> {
    plan: &'a Plan,
    resolved: &'a [Resolved],
    care: Care,
    stopwatch: Stopwatch,
    /// The last moment at which some rank was seen to have moved.
    last: Option<Sample>,
}

struct Sample {
    time: Duration,
    beats: u64,
    usage: Vec<Option<Usage>>,
}

impl<'a> Watch<'a> {
    pub fn new(plan: &'a Plan, resolved: &'a [Resolved], care: Care) -> Self {
        Self { plan, resolved, care, stopwatch: Stopwatch::start(), last: None }
    }

    /// The work of the steps that ranks are in, and of earlier ones that may be unfinished.
    fn work_under_way(&self, rows: &[Row]) -> u64 {
        let (first, last) = rows
            .iter()
            .map(|row| row.step.get() as usize)
            .minmax()
            .into_option()
            .unwrap_or_default();
        let may_linger = |step: &Step| matches!(step, Step::Transfer(transfer) if transfer.has(Flag::Pending) || transfer.form == Form::Blacs);
        let steps = self.plan.steps.iter().zip(self.resolved).enumerate().take(last + 1);
        let under_way = steps.filter(|(index, (step, _))| *index >= first || may_linger(step));
        under_way
            .filter_map(|(_, (_, resolved))| Some(resolved.exchange.as_ref()?.work()))
            .max()
            .unwrap_or(0)
    }

    pub fn is_stuck(&mut self, rows: &[Row], pids: &[Option<i32>], case: u32) -> bool {
        let beats = rows.iter().map(|row| row.beats.get()).sum();
        let now = Sample {
            time: self.stopwatch.elapsed(),
            beats,
            usage: pids
                .iter()
                .zip(rows)
                .map(|(pid, row)| pid.map_or(row.usage(), Usage::of))
                .collect(),
        };
        let Some(last) = self.last.as_ref().filter(|last| last.beats == beats) else {
            self.last = Some(now);
            return false;
        };
        let work = self.work_under_way(rows) / if self.care == Care::Shrinking { 4 } else { 1 };
        let allowance = Duration::from_secs_f64(work as f64 / WORK_PER_SECOND);
        let uses_network = self.plan.settings.contains_key(TRANSPORT)
            || self.plan.steps.last() == Some(&Step::Finalize);
        let factor = match self.care {
            Care::Shrinking => 1,
            Care::Searching => 3,
            Care::Confirming => 6,
        } + 3 * u32::from(uses_network);
        let waited = now.time - last.time;
        let had_its_chance = |(before, after): (&Option<Usage>, &Option<Usage>)| {
            let Some((before, after)) = before.zip(*after) else {
                return waited > UNOBSERVED + allowance;
            };
            after.running.saturating_sub(before.running) > CPU * factor + allowance
                || after.turns.saturating_sub(before.turns)
                    > TURNS * u64::from(factor) + work / WORK_PER_TURN
                || (waited > ASLEEP + allowance
                    && after.starved.saturating_sub(before.starved) < waited / 10)
        };
        // A rank between two calls of its script is busy with its buffers.
        let is_waiting = |row: &Row| {
            row.call.get() != 0
                || row.started.get() < case.into()
                || row.finished.get() == u64::from(case)
        };
        let least = if pids.contains(&None) { ASLEEP } else { WALL * factor };
        waited > least + allowance
            && (rows.iter().all(is_waiting) || waited > UNOBSERVED + allowance)
            && last.usage.iter().zip(&now.usage).all(had_its_chance)
    }
}
