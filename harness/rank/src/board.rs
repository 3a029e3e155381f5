//! The board: shared memory in which each rank shows where it stands.
//!
//! The driver reads it to place a crash or a hang, and ranks read it to check a barrier's order.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;

pub const MAX_RANKS: usize = 64;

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
    /// The signal that killed it.
    pub signal: Word,
}

/// A number that grows along the order in which all ranks go through cases, steps and rounds.
pub fn moment(case: u32, step: u32, round: u32) -> u64 {
    (u64::from(case) << 40) | (u64::from(step) << 20) | u64::from(round)
}

pub struct Board(MmapRaw);

impl Board {
    /// Opens the board at `path`, making an empty one if there is none.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.set_len(size_of::<[Row; MAX_RANKS]>() as u64)?;
        MmapRaw::map_raw(&file).map(Self)
    }

    pub fn rows(&self) -> &[Row; MAX_RANKS] {
        // SAFETY: the mapping has this size and is page-aligned, and rows hold only atomics, for
        // which any bytes and any concurrent writes are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }
}
