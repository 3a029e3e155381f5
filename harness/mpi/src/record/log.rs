//! Reads the log that `recorder.c` writes for one rank.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::datatypes::LoggedType;

/// The 64-bit words before the first line.
const HEADER_WORDS: usize = 1024;

/// The values that the recorder writes for MPI's special ranks.
pub const PROC_NULL: i64 = -1;
pub const ANY_SOURCE: i64 = -2;
pub const ROOT: i64 = -3;

pub struct Header {
    /// The size of the world, as this rank sees it.
    pub ranks: usize,
    length: u64,
    /// How many calls it has begun.
    pub started: u64,
    /// It is in a call that may wait for another rank, or is past `MPI_Finalize`.
    pub is_idle: bool,
    pub has_finished: bool,
    pub has_threads: bool,
    /// By the number of the function.
    pub calls: Vec<u64>,
}

pub struct Log {
    pub header: Header,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub nanoseconds: u64,
    /// The request, window or file that the call gave.
    pub handle: i64,
    pub event: Rc<Event>,
}

/// A call with its significant arguments, or a new communicator.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub function: String,
    pub comm: Option<u32>,
    pub resource: i64,
    pub requests: Vec<i64>,
    pub root: Option<i64>,
    pub destination: Option<i64>,
    pub source: Option<i64>,
    pub send_tag: Option<i64>,
    /// `None` for any tag.
    pub recv_tag: Option<i64>,
    pub op: Option<String>,
    pub send: Option<Side>,
    pub recv: Option<Side>,
    pub target: Option<Side>,
    pub displacement: i64,
    /// For a read that wants more than the file holds from its offset on.
    pub bytes_left: Option<u64>,
    pub unit: Option<u64>,
    pub partitions: Option<u64>,
    pub in_place: bool,
    /// The send buffer is the receive buffer.
    pub is_aliased: bool,
    pub has_nulls: bool,
    pub has_status: bool,
    pub is_shared_lock: bool,
    pub is_external32: bool,
    /// World ranks. Only a new communicator has them.
    pub members: Vec<i64>,
    pub remote: Vec<i64>,
    pub dims: Option<Vec<usize>>,
    pub periodic: Vec<i64>,
    /// Its neighbours, if it has a topology.
    pub sources: Vec<i64>,
    pub destinations: Option<Vec<i64>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Side {
    pub is_null: bool,
    /// One for all blocks, or one for each.
    pub counts: Vec<i64>,
    pub types: Vec<LoggedType>,
    pub displacements: Vec<i64>,
}

/// A count and a datatype.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub count: u64,
    pub datatype: &'a LoggedType,
}

impl Block<'_> {
    pub fn bytes(self) -> u64 {
        self.count.saturating_mul(self.datatype.size)
    }
}

impl Side {
    /// `None` for a negative count, or an array that is missing.
    pub fn block(&self, index: usize) -> Option<Block<'_>> {
        let count = self.counts.get(index.checked_rem(self.counts.len())?)?;
        let datatype = self.types.get(index.checked_rem(self.types.len())?)?;
        Some(Block { count: (*count).try_into().ok()?, datatype })
    }
}

fn open(folder: &Path, rank: usize) -> Option<(File, Header)> {
    let (mut file, mut bytes) =
        (File::open(folder.join(format!("{rank}.log"))).ok()?, [0; 8 * HEADER_WORDS]);
    file.read_exact(&mut bytes).ok()?;
    let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|it| u64::from_ne_bytes(*it)));
    let [ranks, length, started, inside, has_threads, has_finished, ref calls @ ..] = words[..]
    else {
        return None;
    };
    let header = Header {
        ranks: ranks as usize,
        length,
        started,
        is_idle: inside > 0 || has_finished > 0,
        has_finished: has_finished > 0,
        has_threads: has_threads > 0,
        calls: calls.to_vec(),
    };
    (ranks > 0).then_some((file, header))
}

impl Header {
    /// `None` until the rank is past `MPI_Init`.
    pub fn read(folder: &Path, rank: usize) -> Option<Self> {
        open(folder, rank).map(|(_, header)| header)
    }
}

impl Log {
    /// `None` if the rank never got past `MPI_Init`.
    pub fn read(folder: &Path, rank: usize) -> Result<Option<Self>> {
        let Some((file, header)) = open(folder, rank) else { return Ok(None) };
        let mut bytes = Vec::new();
        file.take(header.length).read_to_end(&mut bytes).with_context(|| format!("rank {rank}"))?;
        // A program that overruns its memory may write into the log. What came before still holds.
        Ok(Some(Self { header, lines: parse(&String::from_utf8_lossy(&bytes)) }))
    }
}

/// The lines up to the first that cannot be read.
pub fn parse(text: &str) -> Vec<Line> {
    // Programs repeat their calls, so each distinct one is parsed and kept once.
    let mut events = HashMap::<&str, Rc<Event>>::new();
    let line = |line| {
        let [time, handle, json] = itertools::Itertools::collect_array(str::splitn(line, 3, ' '))?;
        if !events.contains_key(json) {
            events.insert(json, Rc::new(serde_json::from_str(json).ok()?));
        }
        let number = |digits| u64::from_str_radix(digits, 16).ok();
        let (nanoseconds, handle) = (number(time)?, number(handle)?.cast_signed());
        Some(Line { nanoseconds, handle, event: Rc::clone(&events[json]) })
    };
    text.lines().map_while(line).collect()
}
