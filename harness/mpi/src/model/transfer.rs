//! A transfer: one call that moves or combines data, or a barrier.

use std::collections::BTreeSet;

pub use layerfuzz_rank::script::Memory;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::{Access, CommId, Datatype, FileAccess, Options, Partitions, Placement, WORLD};
use crate::calls::{Call, Direction, Form, Op, Primitive, SendMode};

/// Ranks are those of its communicator, and count through both groups of an inter-communicator.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub call: Call,
    pub form: Form,
    pub comm: CommId,
    /// The root, the sender of a message, or the origin of an access.
    pub root: usize,
    /// How many ranks send to one wildcard receiver, receive partitions, or make an access.
    pub peers: usize,
    /// How many calls each of them makes, with a block of its own for each.
    pub pieces: usize,
    pub op: Option<Op>,
    pub options: Options,
    /// In repeats of the datatypes' common signature, so that they hold for any description of it.
    /// One count, one for each rank, or one for each sender and receiver, as the call needs.
    pub counts: Vec<u64>,
    /// Ranks take datatypes from these lists in turn. A reduction has one, in both.
    pub send: Vec<Datatype>,
    pub recv: Vec<Datatype>,
    /// The datatype in a window, or the ranks' filetypes in turn. Other calls have none.
    pub target: Vec<Datatype>,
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

impl Transfer {
    /// Prime, so that no segment size hides data that lands in the wrong place.
    pub const PERIOD: u32 = 61;

    /// The plainest use of a call, which is what fields left out of the text form mean.
    pub fn new(call: Call) -> Self {
        Self {
            call,
            form: call.forms()[0],
            comm: WORLD,
            root: 0,
            peers: 1,
            pieces: 1,
            op: Some(if call == Call::CompareAndSwap { Op::Replace } else { Op::Sum })
                .filter(|_| call.reduces()),
            options: Options::plain(call),
            counts: vec![1],
            send: vec![Datatype::INT],
            recv: vec![Datatype::INT],
            target: Vec::from_iter(call.has_target().then_some(Datatype::INT)),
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

    /// The same transfer with this one datatype on all sides.
    pub fn of_type(self, datatype: Datatype) -> Self {
        let target = Vec::from_iter(self.call.has_target().then(|| datatype.clone()));
        Self { send: vec![datatype.clone()], recv: vec![datatype], target, ..self }
    }

    /// Rank 0 if its call has none.
    pub fn receiver(&self) -> usize {
        { self.options }.receiver_mut().map_or(0, |to| *to)
    }

    /// The ranks that send a message, on a communicator of this size.
    pub fn senders(&self, size: usize) -> impl Iterator<Item = usize> + Clone {
        let all = (self.root..self.root + size).map(move |rank| rank % size);
        all.filter(|rank| self.peers == 1 || *rank != self.receiver()).take(self.peers)
    }

    /// The ranks that receive partitions.
    pub fn receivers(&self, size: usize) -> impl Iterator<Item = usize> + Clone {
        (self.receiver()..).map(move |rank| rank % size).take(self.peers)
    }

    pub fn access(&self) -> Access {
        if let Options::Access(it) = self.options { it } else { Access::default() }
    }

    pub fn file_access(&self) -> FileAccess {
        if let Options::File(it) = self.options { it } else { FileAccess::default() }
    }

    pub fn partitions(&self) -> Partitions {
        if let Options::Partitions(it) = self.options { it } else { Partitions::default() }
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

    /// Which of its buffers is in this slot.
    pub fn direction_of(&self, slot: u8) -> Direction {
        Direction::ALL[self.buffers.iter().position(|own| *own == slot).unwrap_or(2)]
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn datatypes(&self) -> impl Iterator<Item = &Datatype> + Clone {
        self.send.iter().chain(&self.recv).chain(&self.target)
    }

    pub fn primitives(&self) -> impl Iterator<Item = Primitive> {
        self.datatypes().flat_map(Datatype::nodes).filter_map(Datatype::primitive)
    }

    pub fn largest_count(&self) -> u64 {
        self.counts.iter().copied().max().unwrap_or(0)
    }

    /// Libraries skip empty blocks. If one rank skips a block and its peer does not, a message is
    /// left over, and a later call receives it.
    pub fn may_leave_messages(&self) -> bool {
        !self.form.takes_matrix() && !self.call.has_target() && self.counts.contains(&0)
    }

    /// The same call on one int in each block. It receives any message that this one has left over.
    pub fn with_plain_data(&self) -> Self {
        let Self { call, form, comm, root, buffers, .. } = *self;
        if form.takes_matrix() {
            return self.clone();
        }
        let options = match self.options {
            Options::Message { to, .. } => Options::Message { to, mode: SendMode::Standard },
            Options::Access(Access { to, sync, .. }) => {
                Options::Access(Access { to, sync, ..Access::default() })
            }
            Options::Partitions(Partitions { to, .. }) => {
                Options::Partitions(Partitions { to, ..Partitions::default() })
            }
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
    /// The numbers that come with the data are checked: statuses, file pointers and sizes.
    Status,
    /// Each message is probed for before it is received.
    Probe,
    /// The probe is a matched one.
    Matched,
    /// The probe does not block, and is repeated.
    PolledProbe,
    /// A receive for the message is posted and cancelled first.
    Cancel,
    /// The other end is `MPI_PROC_NULL`. Of two ranks that swap, only the first one's data moves.
    ProcNull,
    /// The receive has room for one more element.
    Roomy,
    /// Each origin has a target of its own.
    Ring,
    /// The synchronization calls get the assertions that hold.
    Asserts,
    /// Ranks that take no part in an epoch post and start with empty groups.
    EmptyGroups,
    External32,
    /// The receiver asks for each partition before and after it is sent.
    Arrived,
    /// Buffers are `MPI_BOTTOM`, and the datatypes hold their addresses.
    Bottom,
    /// A buffer of no elements is null.
    NullBuffers,
    /// The send type visits its data twice.
    Twice,
    /// Datatypes are built by the `_c` constructors.
    LargeTypes,
    /// Hundreds of other datatypes exist during the call.
    ManyTypes,
    /// The rounding mode during the call.
    RoundUp,
    RoundDown,
    /// Every integer fits into 32 bits, as PVM needs in XDR.
    Narrow,
    /// The rest choose among a sibling's ways to make a call. Other libraries ignore them.
    /// PVM's encodings besides XDR.
    Raw,
    DataInPlace,
    /// A broadcast to a list of tasks, and not to a group.
    Multicast,
    /// One call packs and sends, and one receives and unpacks.
    OneCall,
    /// OpenSHMEM's function for the type, or for its size, and not the one for bytes.
    Typed,
    Sized,
    /// The access is a plain copy, through the address that `shmem_ptr` gives.
    LoadStore,
}

impl Flag {
    pub fn is_for_a_sibling(self) -> bool {
        use Flag::*;
        matches!(self, Narrow | Raw | DataInPlace | Multicast | OneCall | Typed | Sized | LoadStore)
    }

    pub fn of_mpi() -> impl Iterator<Item = Self> + Clone {
        Self::iter().filter(|flag| !flag.is_for_a_sibling())
    }
}
