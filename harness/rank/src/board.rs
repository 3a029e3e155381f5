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

pub const MAX_RANKS: usize = 64;
/// One byte for each edge. Those of a larger library share.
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

/// Written by one rank only.
#[repr(C, align(64))]
pub struct Row {
    /// The case that the rank is in, and the last one that it finished.
    pub started: Word,
    pub finished: Word,
    pub step: Word,
    /// The number of its current MPI call among the script's calls, from 1. Zero between calls.
    pub call: Word,
    /// Grows whenever the rank gets anywhere.
    pub beats: Word,
    /// The [`moment`] at which it last entered a barrier.
    pub entered: Word,
    /// The signal that ended it, if any, and the [`Death`].
    pub signal: Word,
    death: Word,
    /// How many more bytes its limits let it map, plus one. Zero if it has no limit.
    headroom: Word,
    /// Filled in only by ranks on other hosts. The driver reads the others' itself.
    usage: [Word; 3],
}

impl Row {
    pub const WORDS: usize = 12;

    pub fn words(&self) -> [&Word; Self::WORDS] {
        let Self { started, finished, step, call, beats, entered, signal, death, headroom, .. } =
            self;
        let [a, b, c] = &self.usage;
        [started, finished, step, call, beats, entered, signal, death, headroom, a, b, c]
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

    pub fn usage(&self) -> Option<Usage> {
        Some(Usage::new(self.usage.each_ref().map(Word::get))).filter(|usage| usage.turns > 0)
    }

    pub fn set_usage(&self, usage: Option<Usage>) {
        let Some(Usage { running, starved, turns }) = usage else { return };
        let values = [running.as_nanos() as u64, starved.as_nanos() as u64, turns];
        self.usage.iter().zip(values).for_each(|(word, value)| word.set(value));
    }
}

/// How a rank saw itself end. One that was killed outright has seen nothing.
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

/// What the scheduler has given a process.
#[derive(Clone, Copy)]
pub struct Usage {
    pub running: Duration,
    /// Ready to run, but not given a CPU.
    pub starved: Duration,
    pub turns: u64,
}

impl Usage {
    fn new([running, starved, turns]: [u64; 3]) -> Self {
        let [running, starved] = [running, starved].map(Duration::from_nanos);
        Self { running, starved, turns }
    }

    /// `process` is a folder in `/proc`.
    pub fn of(process: impl std::fmt::Display) -> Option<Self> {
        let text = std::fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
        let mut numbers = text.split_whitespace().map_while(|word| word.parse().ok());
        Some(Self::new([numbers.next()?, numbers.next()?, numbers.next()?]))
    }
}

/// A number that grows along the order in which all ranks go through cases, steps and rounds.
pub fn moment(case: u32, step: u32, round: u32) -> u64 {
    (u64::from(case) << 40) | (u64::from(step) << 20) | u64::from(round)
}

#[repr(C)]
struct Contents {
    rows: [Row; MAX_RANKS],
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

    pub fn rows(&self) -> &[Row; MAX_RANKS] {
        &self.contents().rows
    }

    pub fn edges(&self) -> &[Word] {
        &self.contents().edges
    }

    /// The marked ones among the first `edges` edges. Their marks are cleared.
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
