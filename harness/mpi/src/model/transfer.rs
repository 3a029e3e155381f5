//! A transfer: one call that moves or combines data, or a barrier.

use std::collections::BTreeSet;

pub use layerfuzz_rank::script::Memory;
use strum::{Display, EnumIter, EnumString};

use super::{CommId, Datatype, WORLD};
use crate::calls::{Call, Form, Op, SendMode};

/// Ranks are those of its communicator, and count through both groups of an inter-communicator.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub call: Call,
    pub form: Form,
    pub comm: CommId,
    /// The root, or the sender of a message.
    pub root: usize,
    pub op: Option<Op>,
    pub options: Options,
    /// In repeats of the datatypes' common signature, so that they hold for any description of it.
    /// One count, one for each rank, or one for each sender and receiver, as the call needs.
    pub counts: Vec<u64>,
    /// Ranks take datatypes from these lists in turn. A reduction has one, in both.
    pub send: Vec<Datatype>,
    pub recv: Vec<Datatype>,
    /// The slots of the send and the receive buffer.
    pub buffers: [u8; 2],
    /// Moves the buffers off a well-aligned address, by this many times their data's alignment.
    pub skew: u8,
    pub memory: Memory,
    /// The data. Seed 0 gives small counting numbers, and the values recur after `period`.
    pub seed: u32,
    pub period: u32,
    pub repeat: u32,
    /// A rank that arrives late.
    pub late: Option<usize>,
    pub flags: BTreeSet<Flag>,
}

/// What only some calls take. [`Options::plain`] says which variant a call has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Options {
    None,
    Displacements(Placement),
    Message {
        to: usize,
        mode: SendMode,
    },
    /// An upper library's letter for the tree that it broadcasts or combines along.
    Topology(char),
}

/// Where the blocks of a v or w call lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    pub order: Order,
    /// The elements left free before each block.
    pub hole: u64,
}

impl Options {
    pub fn plain(call: Call) -> Self {
        if call.is_message() {
            Self::Message { to: 0, mode: SendMode::Standard }
        } else if call.has_displacements() {
            Self::Displacements(Placement::default())
        } else {
            Self::None
        }
    }
}

impl Transfer {
    /// Prime, so that no segment size hides data that lands in the wrong place.
    pub const PERIOD: u32 = 61;

    /// The plainest use of a call, which is what fields left out of the text form mean.
    pub fn new(call: Call) -> Self {
        Self {
            call,
            form: Form::Blocking,
            comm: WORLD,
            root: 0,
            op: call.reduces().then_some(Op::Sum),
            options: Options::plain(call),
            counts: vec![1],
            send: vec![Datatype::INT],
            recv: vec![Datatype::INT],
            buffers: [0, 1],
            skew: 0,
            memory: Memory::Reused,
            seed: 0,
            period: Self::PERIOD,
            repeat: 1,
            late: None,
            flags: BTreeSet::new(),
        }
    }

    /// One int from rank 0 to rank `to`.
    pub fn message(to: usize, mode: SendMode) -> Self {
        Self { options: Options::Message { to, mode }, ..Self::new(Call::Send) }
    }

    /// The same transfer with this one datatype on both sides.
    pub fn of_type(self, datatype: Datatype) -> Self {
        Self { send: vec![datatype.clone()], recv: vec![datatype], ..self }
    }

    /// Rank 0 if it is no message.
    pub fn receiver(&self) -> usize {
        if let Options::Message { to, .. } = self.options { to } else { 0 }
    }

    pub fn mode(&self) -> SendMode {
        if let Options::Message { mode, .. } = self.options { mode } else { SendMode::Standard }
    }

    pub fn placement(&self) -> Placement {
        if let Options::Displacements(it) = self.options { it } else { Placement::default() }
    }

    pub fn topology(&self) -> Option<char> {
        if let Options::Topology(letter) = self.options { Some(letter) } else { None }
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn datatypes(&self) -> impl Iterator<Item = &Datatype> + Clone {
        self.send.iter().chain(&self.recv)
    }

    pub fn largest_count(&self) -> u64 {
        self.counts.iter().copied().max().unwrap_or(0)
    }

    /// Libraries skip empty blocks. If one rank skips a block and its peer does not, a message is
    /// left over, and a later call receives it.
    pub fn may_leave_messages(&self) -> bool {
        !self.form.takes_matrix() && self.counts.contains(&0)
    }

    /// The same call on one int in each block. It receives any message that this one has left over.
    pub fn with_plain_data(&self) -> Self {
        let Self { call, form, comm, root, buffers, .. } = *self;
        if form.takes_matrix() {
            return self.clone();
        }
        let options = match self.options {
            Options::Message { to, .. } => Options::Message { to, mode: SendMode::Standard },
            _ => Options::plain(call),
        };
        let counts = vec![1; self.counts.len()];
        Self { form, comm, root, options, buffers, counts, ..Self::new(call) }
    }

    pub fn has_wildcard(&self) -> bool {
        self.has(Flag::AnySource) || self.has(Flag::AnyTag)
    }

    /// A copy with one change.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// A copy with each count changed.
    pub fn with_counts(&self, change: impl Fn(u64) -> u64) -> Self {
        self.with(|changed| changed.counts.iter_mut().for_each(|count| *count = change(*count)))
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    InPlace,
    /// Left outstanding until the next `wait`.
    Pending,
    /// Completed by `MPI_Test`.
    Poll,
    /// The user operator, or else the datatypes, are freed while the call is outstanding.
    FreeEarly,
    /// Arguments that are not significant on a rank are null there.
    Nulls,
    /// Through the `_c` function, whose counts have 64 bits.
    LargeCount,
    AnySource,
    AnyTag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    #[default]
    Ascending,
    Descending,
    /// The odd blocks, then the even ones.
    Riffled,
}
