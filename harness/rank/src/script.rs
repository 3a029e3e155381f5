//! A script: one rank's part in a plan, as calls to make and bytes to check.
//!
//! The worker runs a script and a reproducer prints it as C, so the two make the same calls.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Bytes on each side of a buffer that no call may touch.
pub const GUARD_BYTES: u64 = 256;
/// How many handles of each kind a script may use.
pub const HANDLES: usize = 4096;

pub type Name = Cow<'static, str>;
pub type Script = Vec<Instruction>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Instruction {
    /// What follows belongs to this step of the plan.
    Step(u32),
    /// Makes a buffer ready, holding its [`background`] throughout.
    Prepare(Buffer),
    Put(Placement),
    /// Compares the placement's bytes, then gives them back to the background.
    Expect(Placement, Check),
    /// All of the buffer in this slot, guards included, must be background.
    ExpectUntouched(u8),
    /// This rank must have this seat in a communicator that it has just made.
    ExpectSeat(Handle, Seat),
    Call(Call),
    /// Sets an int to zero.
    Zero(Handle),
    /// Creates a user operator for elements of `datatype`. See [`combine`].
    Operator {
        op: Handle,
        commutative: bool,
        datatype: Arg,
        layout: Arc<Layout>,
    },
    /// Holds this rank back for some microseconds, so that the others run ahead.
    Delay(u32),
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
}

/// A process's rank in a communicator, and the size of its group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub rank: i32,
    pub size: i32,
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
}

/// What a buffer holds outside its data. It differs by rank and slot, so that a copied gap shows.
pub fn background(rank: usize, slot: u8) -> u8 {
    0x80 + (rank % 7) as u8 * 16 + slot % 16
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub offset: i64,
    pub length: u64,
}

/// Where the bytes of one element of a datatype lie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub extent: i64,
    /// In the order in which they are sent.
    pub runs: Vec<Run>,
    /// Padding inside predefined types, which may hold anything.
    pub padding: Vec<Run>,
}

impl Layout {
    pub fn is_dense(&self) -> bool {
        matches!(self.runs[..], [run] if run.length as i64 == self.extent)
    }

    /// `runs` in each of `count` elements, joined where the layout is dense.
    pub fn spread<'a>(&self, runs: &'a [Run], count: u64) -> impl Iterator<Item = Run> + use<'a> {
        let (count, joined) = if self.is_dense() { (count.min(1), count) } else { (count, 1) };
        let extent = self.extent;
        (0..count as i64).flat_map(move |element| {
            let place = move |run: &Run| Run {
                offset: element * extent + run.offset,
                length: run.length * joined,
            };
            runs.iter().map(place)
        })
    }
}

/// Data in a buffer: `count` elements whose runs hold `tile` over and over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub slot: u8,
    /// Of the first element, from the start of the buffer.
    pub offset: i64,
    pub layout: Arc<Layout>,
    pub count: u64,
    pub tile: Vec<u8>,
    /// The C type of the tile's values, for people to read. Empty if there is no single one.
    pub c_type: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    Received,
    /// Values of this many bytes, of which any but zero is true.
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
    /// Calls again and again, until this holds.
    pub until: Option<Until>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Returns {
    ErrorCode,
    Nothing,
    Int(Handle),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Until {
    Set(Handle),
    /// A count of completed requests is `MPI_UNDEFINED`: none is active.
    Undefined(Handle),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Int(i64),
    /// A macro of `mpi.h`, or `NULL`.
    Constant(Name),
    /// A string of one character, as BLACS takes its options.
    Letter(u8),
    Buffer {
        slot: u8,
        offset: i64,
    },
    /// This many bytes that nothing checks, kept until the script ends.
    Scratch(u64),
    /// The bytes of the latest [`Self::Scratch`].
    LastScratch,
    Ints(Vec<i32>),
    Addresses(Vec<i64>),
    Counts(Vec<i64>),
    Datatypes(Vec<Arg>),
    Value(Handle),
    /// The address of a handle. Those of its kind lie in an array.
    Pointer(Handle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Handle(pub Kind, pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Comm,
    Group,
    Datatype,
    Op,
    Request,
    Int,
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
