//! What the driver and a rank say to each other. It travels outside MPI, since MPI is the suspect.

use std::ffi::c_void;
use std::io::{self, Read, Write};
use std::path::PathBuf;

pub use serde::de::DeserializeOwned as Message;
use serde::{Deserialize, Serialize};

use crate::script::{self, Bytes, Check, Script};

/// The folder that holds the pool's [`SOCKET`], [`BOARD`] and [`OUTPUT`].
pub const FOLDER_VARIABLE: &str = "LAYERFUZZ_POOL";
/// The driver's address and port, where ranks are on other hosts.
pub const ADDRESS_VARIABLE: &str = "LAYERFUZZ_DRIVER";
/// It stays off command lines. Open MPI's launcher passes on only variables with this prefix.
pub const SECRET_VARIABLE: &str = "OMPI_LAYERFUZZ_SECRET";
/// Set when ranks should give up the CPU while UCX has nothing to do.
pub const YIELD_VARIABLE: &str = "LAYERFUZZ_YIELD";
/// Set when ranks should ask for `MPI_THREAD_MULTIPLE`.
pub const THREADS_VARIABLE: &str = "LAYERFUZZ_THREADS";
/// The number of ranks, and the plan's `transport`, for a library whose launcher passes on neither.
pub const RANKS_VARIABLE: &str = "LAYERFUZZ_RANKS";
pub const TRANSPORT_VARIABLE: &str = "LAYERFUZZ_TRANSPORT";
/// The folder for the files that scripts open.
pub const FILES_VARIABLE: &str = "LAYERFUZZ_FILES";
pub const SOCKET: &str = "socket";
pub const BOARD: &str = "board";
pub const OUTPUT: &str = "output";

/// Stands for the function in a [`ProblemKind::WrongNumber`] about a file that was read past MPI.
pub const FILE_SIZE: &str = "the file's size";

/// Starts a line of output that holds a call stack. Tabs separate the rank, the [`StackEvent`] and
/// the frames. A frame is an offset in hex, a space and a file.
pub const STACK_LINE: &str = "layerfuzz-stack";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackEvent {
    /// The allocation of a heap block that was later overrun.
    Allocation,
    /// A crash, or an exit by the library.
    Death,
    /// The driver has asked for it with SIGVTALRM.
    Sample,
}

impl StackEvent {
    pub const ALL: [Self; 3] = [Self::Allocation, Self::Death, Self::Sample];
}

/// A TCP connection starts with the secret, and then this byte.
pub enum Channel {
    Control,
    Board,
}

/// The function of this name in the worker's shared library answers one [`Request`].
pub const EMBEDDED: &str = "layerfuzz_embedded";
pub type Embedded = unsafe extern "C" fn(*const u8, usize, Reply, *mut c_void);
/// Takes the caller's context, and the bytes of the answer.
pub type Reply = unsafe extern "C" fn(*mut c_void, *const u8, usize);

/// A rank's first message, once MPI has started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub rank: usize,
    pub size: usize,
    /// What the library that it really loaded calls itself.
    pub library: String,
    /// Its files in `/dev/shm`, which a killed MPI leaves behind.
    pub shared_files: Vec<PathBuf>,
    /// How many edges the library counts. Zero unless it is instrumented.
    pub edges: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by one [`Answer`].
    Run(Batch),
    /// Loads a library. Answered by a `Result<(), String>`.
    Load(PathBuf),
    /// Asks which of these functions and datatypes exist, and what can be tuned. Answered by a [`Survey`].
    Survey { names: Vec<String> },
    /// Sets breakpoints that fill the rank's trace file. Answered by a `Result<(), String>`.
    Trace(Vec<Breakpoints>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Breakpoints {
    pub library: PathBuf,
    /// Sorted 32-bit numbers in little-endian order, since a list of them is slow to encode.
    pub offsets: Bytes,
}

/// Cases that the ranks run one after another, up to the first in which any rank has a problem.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// Cases are numbered upwards from 1, through all batches.
    pub first_case: u32,
    /// Continues the list that a [`script::Name`] is an index into.
    pub new_names: Vec<String>,
    /// This rank's script for each case, from [`encode`].
    pub scripts: Vec<Bytes>,
    /// How late a late rank is.
    pub delay_micros: u32,
    /// The most bytes of buffers to keep from one case to the next.
    pub keep_bytes: u64,
    /// How many frames of its stack each of the library's heap blocks keeps. With 0, blocks get no
    /// red zones.
    pub allocation_frames: u8,
    /// From now on a new copy of the world stands in for it, so no left-over message is received.
    pub renews_world: bool,
    /// Whether the trace starts anew.
    pub is_traced: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The last case that the rank ran.
    pub case: u32,
    /// The first thing that went wrong. After wrong bytes or an early barrier, the script ran on.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub step: u32,
    pub round: u32,
    pub kind: ProblemKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ProblemKind {
    /// `check` is `None` for bytes outside the data.
    Bytes {
        check: Option<Check>,
        slot: u8,
        difference: Difference,
    },
    /// The library wrote beside a heap block of its own. `offset` counts from the block's start.
    HeapOverrun {
        block_bytes: u64,
        offset: i64,
    },
    LeftEarly {
        absent: u32,
    },
    WrongNumber {
        function: String,
        legal: Vec<i64>,
        actual: i64,
        /// The script has stopped.
        is_vital: bool,
    },
    Error {
        function: String,
        message: String,
    },
    /// The call could not be made, or memory ran out, which is no fault of the library.
    Unable(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// From the first wrong byte to past the last, counted from the start of the buffer.
    pub range: std::ops::Range<i64>,
    /// A few bytes from the start of the range.
    pub expected: Vec<u8>,
    pub actual: Vec<u8>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub library: String,
    /// Those that were asked for and exist.
    pub names: Vec<String>,
    pub variables: Vec<Variable>,
}

/// A control variable of the MPI tool interface.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub description: String,
    /// `None` unless it is one integer.
    pub value: Option<i64>,
    /// Its values with their names, if it is an enumeration.
    pub choices: Vec<(i32, String)>,
}

pub fn encode(script: &Script) -> Bytes {
    let encoded = postcard::to_extend(script, Vec::with_capacity(1 << 13));
    script::bytes(encoded.expect("a vector takes any script"))
}

pub fn decode(script: &[u8]) -> io::Result<Script> {
    postcard::from_bytes(script).map_err(io::Error::other)
}

pub fn send(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

pub fn receive<T: Message>(stream: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}
