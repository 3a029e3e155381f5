//! The call stacks that ranks print when they crash, overrun a heap block or are asked to.

use std::path::Path;
use std::time::{Duration, Instant};

use itertools::Itertools;
use layerfuzz_core::{StackTrace, digest};
use layerfuzz_rank::protocol::{STACK_LINE, StackEvent};
use rustix::process::{Pid, Signal, kill_process};

use super::Pool;
use crate::run::code::{Address, Binary};
use crate::run::stack::Stack;

/// The outer frames only tell which call waited for the failing one.
const DIGESTED_FRAMES: usize = 4;
/// How long ranks get to print their stacks.
const SAMPLE_TIME: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct CallStack {
    pub rank: usize,
    pub event: StackEvent,
    /// The innermost comes first. The worker's own frames are left out.
    pub frames: Vec<Address>,
}

impl CallStack {
    /// The first stack of each rank and event, with the most telling event first.
    pub fn all_in(output: &str, worker: &Path) -> Vec<Self> {
        let stacks = output.lines().filter_map(|line| Self::parse(line, worker));
        let stacks = stacks.unique_by(|it| (it.event as u8, it.rank));
        stacks.sorted_by_key(|it| (it.event, it.rank)).collect()
    }

    /// `None` if several faults could have this stack: it is short, or it ends outside the library,
    /// as in a `memcpy` that any caller may have got wrong.
    pub(super) fn digest(&self, stack: &Stack) -> Option<String> {
        let innermost = self.frames.get(..DIGESTED_FRAMES)?;
        let is_telling = self.event != StackEvent::Sample && stack.owns(&innermost[0].binary.path);
        is_telling.then(|| digest(innermost.iter().join("\n")))
    }

    fn parse(line: &str, worker: &Path) -> Option<Self> {
        let mut fields = line.strip_prefix(STACK_LINE)?.split('\t').skip(1);
        let rank = fields.next()?.parse().ok()?;
        let event = *StackEvent::ALL.get(fields.next()?.parse::<usize>().ok()?)?;
        let frames = fields.filter_map(|field| field.split_once(' ')).collect_vec();
        let is_ours = |(_, file): &&(&str, &str)| Path::new(file) == worker;
        // The outer frames are the worker's, and the C library's that started it.
        let inner = frames.iter().rev().skip_while(|it| is_ours(it) || it.1.contains("/libc.so"));
        let inner = &frames[..inner.count().max(1).min(frames.len())];
        let addresses = inner.iter().filter(|it| !is_ours(it)).filter_map(|(offset, file)| {
            let offset = u32::from_str_radix(offset, 16).ok()?;
            Some(Address { binary: Binary::of(Path::new(file)), offset })
        });
        Some(Self { rank, event, frames: addresses.collect() })
    }
}

/// Ranks with the same stack share one trace. `finished` are those that had left the plan.
pub fn stack_traces(stacks: &[CallStack], finished: &[usize]) -> Vec<StackTrace> {
    let described = stacks.iter().map(|stack| {
        let when = match stack.event {
            StackEvent::Allocation => "where the overrun block was allocated",
            StackEvent::Death => "at the crash",
            StackEvent::Sample if finished.contains(&stack.rank) => "after finishing the plan",
            StackEvent::Sample => "stuck",
        };
        (stack.rank, (when, stack.frames.iter().flat_map(|it| it.frames()).collect_vec()))
    });
    let described = described.filter(|(_, (_, frames))| !frames.is_empty()).collect_vec();
    let traces = described.iter().map(|(_, trace)| trace).unique().map(|trace| {
        let ranks = described.iter().filter(|(_, other)| other == trace).map(|(rank, _)| rank);
        let plural = if ranks.clone().count() > 1 { "s" } else { "" };
        let title = format!("rank{plural} {}, {}", ranks.format(", "), trace.0);
        StackTrace { title, frames: trace.1.clone() }
    });
    traces.collect()
}

impl Pool {
    /// Has every rank on this machine print its stack.
    pub(super) fn sample_stacks(&self) {
        let pids = self.ranks.iter().filter_map(|rank| Pid::from_raw(rank.pid?));
        let before = self.output().matches(STACK_LINE).count();
        let asked = pids.filter(|pid| kill_process(*pid, Signal::VTALARM).is_ok()).count();
        let deadline = Instant::now() + SAMPLE_TIME;
        while self.output().matches(STACK_LINE).count() < before + asked
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
