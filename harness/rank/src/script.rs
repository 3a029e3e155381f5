//! A script: one rank's part in a plan, as calls to make and bytes to check.
//!
//! The worker runs a script and a reproducer prints it as C, so the two make the same calls.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Bytes on each side of a buffer that no call may touch.
pub const GUARD_BYTES: u64 = 256;
/// How many handles of each kind a script may use.
pub const MAX_HANDLES: usize = 4096;

/// The most arguments of a call. The longest function of MPI 4 has 13.
pub const MAX_ARGUMENTS: usize = 16;

/// How many slots can be in [`Memory::Symmetric`], and the bytes of each with its guards.
pub const SYMMETRIC_SLOTS: u8 = 4;
pub const SYMMETRIC_BYTES: u64 = 16 << 20;

/// A function or a constant, as an index into the names that the driver has sent so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Name(pub u16);

/// Bytes that many scripts can share, and that are encoded with one copy.
pub type Bytes = Arc<ByteBuf>;

pub fn bytes(bytes: Vec<u8>) -> Bytes {
    Arc::new(bytes.into())
}

pub type Script = Vec<Instruction>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Instruction {
    /// What follows belongs to this step of the plan.
    Step(u32),
    /// Makes a buffer ready, holding its [`background`] throughout.
    Prepare(Buffer),
    Put(Placement),
    /// Compares the placement's bytes, then overwrites them with the background.
    Expect(Placement, Check),
    /// Each placement must hold the data of one of them, and no two the same one's. Erases them.
    ExpectInAnyOrder(Vec<Placement>),
    /// All of the buffer in this slot, guards included, must be background.
    ExpectUntouched(u8),
    /// Reads a file past MPI into a buffer, from `offset` on. The file must have `bytes`.
    LoadFile {
        file: FileId,
        slot: u8,
        offset: i64,
        bytes: u64,
    },
    /// Reverses the bytes of each value of this width in a buffer of `bytes`.
    SwapBytes {
        slot: u8,
        width: u8,
        bytes: u64,
    },
    /// Any of `legal` is right.
    ExpectField {
        status: Handle,
        field: StatusField,
        legal: Vec<Arg>,
    },
    Query(Query),
    Call(Call),
    /// Sets a number to zero.
    Zero(Handle),
    /// Holds this rank back for the batch's delay, so that the others run ahead.
    Delay,
    /// This rank is about to enter the barrier of the current step.
    Enter,
    /// This rank has left the barrier of `step`, so each of these world ranks must have entered it.
    Left {
        step: u32,
        members: Vec<u32>,
    },
    /// Each round starts every tile `shift` bytes further on, so that the data is new.
    Repeat {
        times: u32,
        shift: u32,
        body: Script,
    },
    /// Starts the threads of all groups at once, and waits for them.
    Threads(Vec<ThreadGroup>),
    /// The library has been ended, and has no call that would say so.
    Finalized,
}

/// Threads that run one script, each with handles and buffers of its own. A thread's number in its
/// group is added to its rounds, so that its data differs from the others'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadGroup {
    /// The main thread's handle of each thread's communicator.
    pub given: Vec<Handle>,
    /// The handle by which the script names it.
    pub own: Handle,
    pub script: Arc<Script>,
}

/// The calls in a script's text, where a repeated one stands once. The board numbers them from 1.
pub fn calls(script: &[Instruction]) -> Vec<&Call> {
    let mut all = Vec::new();
    for instruction in script {
        match instruction {
            Instruction::Call(call) | Instruction::Query(Query { call, .. }) => all.push(call),
            Instruction::Repeat { body, .. } => all.extend(calls(body)),
            Instruction::Threads(groups) => {
                all.extend(groups.iter().flat_map(|group| calls(&group.script)));
            }
            _ => {}
        }
    }
    all
}

/// A file in the ranks' scratch folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId(pub u32);

impl FileId {
    pub fn name(self) -> String {
        format!("scratch{}.dat", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StatusField {
    Source,
    Tag,
}

impl StatusField {
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "MPI_SOURCE",
            Self::Tag => "MPI_TAG",
        }
    }
}

/// A call that only asks for a number, such as the rank in a new communicator, and its check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub call: Call,
    /// The number that the call writes.
    pub result: Handle,
    /// Any of these is right.
    pub legal: Vec<Arg>,
    /// After a wrong answer, such as a wrong rank, the rest of the script could make illegal calls.
    pub is_vital: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub slot: u8,
    pub bytes: u64,
    /// How far the buffer starts past an aligned address.
    pub skew: u64,
    pub memory: Memory,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    /// The pages that this slot had before.
    #[default]
    Reused,
    /// New pages at the same address.
    Remapped,
    /// An address that no recent call has seen.
    Fresh,
    /// What the library has just allocated for [`Arg::NewBuffer`]. It has no guards.
    Library,
    /// The same place on every rank, in memory that the other ranks can reach.
    Symmetric,
}

/// What a buffer holds outside its data. It differs by rank and slot, so that a copied gap shows.
pub fn background(rank: usize, slot: u8) -> u8 {
    0x80 + (rank % 7) as u8 * 16 + slot % 16
}

/// Contiguous bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    pub offset: i64,
    pub length: u64,
}

/// Where the bytes of one element of a datatype lie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub extent: i64,
    /// In the order in which they are sent.
    pub segments: Vec<Segment>,
    /// Padding inside predefined types, which may hold anything.
    pub padding: Vec<Segment>,
}

impl Layout {
    pub fn is_dense(&self) -> bool {
        matches!(self.segments[..], [segment] if segment.length as i64 == self.extent)
    }

    /// `segments` in each of `count` elements, joined where the layout is dense.
    pub fn spread<'a>(
        &self,
        segments: &'a [Segment],
        count: u64,
    ) -> impl Iterator<Item = Segment> + use<'a> {
        let (count, joined) = if self.is_dense() { (count.min(1), count) } else { (count, 1) };
        let extent = self.extent;
        (0..count as i64).flat_map(move |element| {
            let place = move |segment: &Segment| Segment {
                offset: element * extent + segment.offset,
                length: segment.length * joined,
            };
            segments.iter().map(place)
        })
    }
}

/// Data in a buffer: `count` elements whose segments hold `tile` over and over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub slot: u8,
    /// Of the first element, from the start of the buffer.
    pub offset: i64,
    pub layout: Arc<Layout>,
    pub count: u64,
    /// How many of the elements' bytes hold data. The last elements may be partly filled.
    pub bytes: u64,
    pub tile: Bytes,
    /// The C type of the tile's values, for a reproducer. `None` if there is no single one.
    pub c_type: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    Received,
    /// Logical values of this many bytes each. Any value but zero is true.
    Truth(u8),
    /// A send buffer, which must be as it was.
    Unchanged,
    Unspecified,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: Name,
    pub args: Vec<Arg>,
    pub returns: Returns,
    /// The call is repeated until this holds.
    pub until: Option<Until>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Returns {
    ErrorCode,
    Nothing,
    Int(Handle),
    /// An address, which is null if the library cannot give one.
    Pointer(Handle),
    /// The same, for memory that the library has allocated for this slot.
    NewBuffer(u8),
    Element(Element),
}

/// An integer in a buffer, which a call takes or returns by value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub slot: u8,
    pub offset: i64,
    /// 4 or 8 bytes.
    pub width: u8,
    pub c_type: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Until {
    /// An int is not zero.
    Set(Handle),
    /// An int has the value of this constant.
    Equal(Handle, Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Int(i64),
    /// A macro of the library's header, `NULL`, or a variable that its start has set.
    Constant(Name),
    /// A string of one character, as BLACS takes its options.
    Letter(u8),
    Buffer {
        slot: u8,
        offset: i64,
    },
    /// Where the library stores the address of memory that it allocates for this slot.
    NewBuffer(u8),
    Text(String),
    Path(FileId),
    /// This many bytes that nothing checks, kept until the script ends.
    Scratch(u64),
    /// The bytes of the latest [`Self::Scratch`].
    LastScratch,
    Ints(Vec<i32>),
    Addresses(Vec<i64>),
    Counts(Vec<i64>),
    Datatypes(Vec<Arg>),
    /// An array of ints that only the rank knows, such as constants.
    IntsOf(Vec<Arg>),
    Element(Element),
    /// The function of a user operator for elements of `datatype`. See [`combine`].
    Operator {
        commutative: bool,
        datatype: Box<Arg>,
        layout: Arc<Layout>,
    },
    Value(Handle),
    /// The address of a handle. Those of its kind lie in an array.
    Pointer(Handle),
    /// The address of the handle that lies as many places after this one as rounds have passed.
    PointerOfRound(Handle),
    /// A number's value plus a constant.
    Sum(Handle, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Handle(pub HandleKind, pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum HandleKind {
    Comm,
    Group,
    Datatype,
    Op,
    Request,
    Int,
    Window,
    File,
    Info,
    Message,
    Session,
    Status,
    /// A communicator that the main thread hands to another.
    ThreadComm,
    Address,
    Offset,
    Pointer,
}

impl HandleKind {
    /// In the order of their declaration.
    #[rustfmt::skip]
    pub const ALL: [Self; 16] = [
        Self::Comm, Self::Group, Self::Datatype, Self::Op, Self::Request, Self::Int, Self::Window,
        Self::File, Self::Info, Self::Message, Self::Session, Self::Status, Self::ThreadComm,
        Self::Address, Self::Offset, Self::Pointer,
    ];
}

/// The user operators, which work byte by byte and so suit any datatype. Both are associative. The
/// one that does not commute reads a byte as the map `x -> high * x + low` modulo 16, and composes.
pub fn combine(commutative: bool, left: u8, right: u8) -> u8 {
    if commutative {
        return left.wrapping_add(right);
    }
    let factor = left >> 4;
    ((factor * (right >> 4)) << 4) | ((factor * (right & 15) + (left & 15)) & 15)
}

#[cfg(test)]
mod tests {
    use super::combine;

    #[test]
    fn the_ordered_operator_is_associative_and_does_not_commute() {
        let ordered = |left, right| combine(false, left, right);
        for a in (0..=255).step_by(7) {
            for b in (0..=255).step_by(3) {
                for c in 0..=255 {
                    assert_eq!(ordered(ordered(a, b), c), ordered(a, ordered(b, c)));
                }
            }
        }
        assert_ne!(ordered(0x31, 0x51), ordered(0x51, 0x31));
    }
}
