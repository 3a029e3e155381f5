//! The board: shared memory in which each rank shows where it stands.
//!
//! The driver reads it to place a crash or a hang, and ranks read it to check a barrier's order.
//! Ranks also mark on it the edges that an instrumented library takes.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use memmap2::{MmapMut, MmapRaw};

pub const MAX_RANKS: usize = 256;
/// One byte for each edge. In a library with more edges, several share a byte.
pub const EDGE_BYTES: usize = 1 << 20;

#[derive(Default)]
#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
    }
}

/// Where one rank stands. Only that rank writes it.
#[derive(Default)]
#[repr(C, align(64))]
pub struct RankStatus {
    /// The case that the rank is in, and the last one that it finished.
    pub started: Word,
    pub finished: Word,
    /// The last case in which it found a problem. All ranks end their batch there.
    pub failed: Word,
    pub step: Word,
    /// The number of its current MPI call among the script's calls, from 1. Zero between calls.
    pub call: Word,
    /// How many instructions it has begun. While this grows, the rank does not hang.
    pub instructions: Word,
    /// The [`logical_time`] at which it last entered a barrier.
    pub entered: Word,
    /// The signal that ended it, if any, and the [`Death`].
    pub signal: Word,
    death: Word,
    /// How many more bytes its limits let it map, plus one. Zero if it has no limit.
    headroom: Word,
    /// Filled in only by ranks on other hosts. The driver reads the others' itself.
    usage: [Word; 3],
}

impl RankStatus {
    pub const WORDS: usize = 13;

    pub fn words(&self) -> [&Word; Self::WORDS] {
        let [running, waiting, timeslices] = &self.usage;
        [
            &self.started,
            &self.failed,
            &self.finished,
            &self.step,
            &self.call,
            &self.instructions,
            &self.entered,
            &self.signal,
            &self.death,
            &self.headroom,
            running,
            waiting,
            timeslices,
        ]
    }

    pub fn death(&self) -> Option<Death> {
        let all = [Death::Crash, Death::Exit, Death::SignalFromOutside, Death::UnbackedPage];
        all.into_iter().find(|&death| death as u64 == self.death.get())
    }

    pub fn set_death(&self, death: Death) {
        self.death.set(death as u64);
    }

    pub fn headroom(&self) -> Option<u64> {
        self.headroom.get().checked_sub(1)
    }

    pub fn set_headroom(&self, bytes: u64) {
        self.headroom.set(bytes.saturating_add(1));
    }

    pub fn usage(&self) -> Option<CpuUsage> {
        Some(CpuUsage::new(self.usage.each_ref().map(Word::get)))
            .filter(|usage| usage.timeslices > 0)
    }

    pub fn set_usage(&self, usage: Option<CpuUsage>) {
        let Some(CpuUsage { running, waiting, timeslices }) = usage else { return };
        let values = [running.as_nanos() as u64, waiting.as_nanos() as u64, timeslices];
        self.usage.iter().zip(values).for_each(|(word, value)| word.set(value));
    }
}

/// What a rank recorded as it ended. After SIGKILL there is no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    Crash = 1,
    /// The library ended the process.
    Exit,
    /// Another process sent it a signal that would otherwise mean a crash.
    SignalFromOutside,
    /// It touched a page of a mapped file for which the file system had no room.
    UnbackedPage,
}

/// A process's statistics from the kernel's scheduler.
#[derive(Clone, Copy)]
pub struct CpuUsage {
    pub running: Duration,
    /// Ready to run, but not given a CPU.
    pub waiting: Duration,
    pub timeslices: u64,
}

impl CpuUsage {
    fn new([running, waiting, timeslices]: [u64; 3]) -> Self {
        let [running, waiting] = [running, waiting].map(Duration::from_nanos);
        Self { running, waiting, timeslices }
    }

    /// `process` is a folder in `/proc`.
    pub fn of(process: impl std::fmt::Display) -> Option<Self> {
        let text = std::fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
        let mut numbers = text.split_whitespace().map_while(|word| word.parse().ok());
        Some(Self::new([numbers.next()?, numbers.next()?, numbers.next()?]))
    }
}

/// A number that grows along the order in which all ranks go through cases, steps and rounds.
pub fn logical_time(case: u32, step: u32, round: u32) -> u64 {
    (u64::from(case) << 40) | (u64::from(step) << 20) | u64::from(round)
}

#[repr(C)]
struct Contents {
    statuses: [RankStatus; MAX_RANKS],
    edges: [Word; EDGE_BYTES / 8],
}

pub struct Board(MmapRaw);

impl Board {
    /// The file has no holes, since filling one on a full disk would crash a rank.
    pub fn create(path: &Path) -> io::Result<Self> {
        std::fs::write(path, vec![0; size_of::<Contents>()])?;
        Self::open(path)
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        file.set_len(size_of::<Contents>() as u64)?;
        MmapRaw::map_raw(&file).map(Self)
    }

    /// An empty board that no other process sees.
    pub fn private() -> io::Result<Self> {
        Ok(Self(MmapMut::map_anon(size_of::<Contents>())?.into()))
    }

    fn contents(&self) -> &Contents {
        // SAFETY: the mapping has this size and is page-aligned, and it holds only atomics, for
        // which any bytes and any concurrent writes are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }

    pub fn statuses(&self) -> &[RankStatus; MAX_RANKS] {
        &self.contents().statuses
    }

    pub fn edges(&self) -> &[Word] {
        &self.contents().edges
    }

    /// The edges below `edges` that were taken since the last call.
    pub fn take_edges(&self, edges: usize) -> Vec<u32> {
        let mut taken = Vec::new();
        for (first, word) in (0..).step_by(8).zip(self.edges()).take(edges.div_ceil(8)) {
            if word.get() != 0 {
                let marks = (first..).zip(word.0.swap(0, Ordering::AcqRel).to_ne_bytes());
                taken.extend(marks.filter(|(_, mark)| *mark != 0).map(|(edge, _): (u32, u8)| edge));
            }
        }
        taken
    }
}
