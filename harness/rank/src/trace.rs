//! A rank's trace: the basic blocks of the library that it has entered, each once and in order.
//!
//! It lies in a file that the rank maps, so it outlives a crash.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use memmap2::MmapRaw;

/// A minimal plan enters a few thousand blocks. Those past this number are dropped.
const MOST_ENTRIES: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// An index into all breakpoints, in the order in which the driver sent them.
    pub block: u32,
    /// The number of the script's call that the rank was in, from 1. Zero between calls.
    pub call: u32,
}

#[repr(C)]
struct Contents {
    length: AtomicU32,
    entries: [[AtomicU32; 2]; MOST_ENTRIES],
}

pub struct TraceFile(MmapRaw);

impl TraceFile {
    /// The file has no holes, since filling one on a full disk would crash a rank.
    pub fn create(folder: &Path, rank: usize) -> io::Result<Self> {
        std::fs::write(path(folder, rank), vec![0; size_of::<Contents>()])?;
        Self::open(folder, rank)
    }

    pub fn open(folder: &Path, rank: usize) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path(folder, rank))?;
        file.set_len(size_of::<Contents>() as u64)?;
        MmapRaw::map_raw(&file).map(Self)
    }

    fn contents(&self) -> &Contents {
        // SAFETY: the mapping has this size and is page-aligned, and it holds only atomics, for
        // which any bytes and any concurrent writes are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// It is safe in a signal handler.
    pub fn push(&self, entry: Entry) {
        let Contents { length, entries } = self.contents();
        if let Some([block, call]) = entries.get(length.fetch_add(1, Ordering::AcqRel) as usize) {
            block.store(entry.block, Ordering::Release);
            call.store(entry.call, Ordering::Release);
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let Contents { length, entries } = self.contents();
        entries.iter().take(length.load(Ordering::Acquire) as usize).map(|words| {
            let [block, call] = words.each_ref().map(|word| word.load(Ordering::Acquire));
            Entry { block, call }
        })
    }

    pub fn clear(&self) {
        self.contents().length.store(0, Ordering::Release);
    }
}

fn path(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("trace-{rank}"))
}
