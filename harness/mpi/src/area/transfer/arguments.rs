//! The arguments that a member passes for each parameter of a call's row.

use layerfuzz_rank::script::Arg;

use super::Participant;
use crate::calls::{Call, Direction, Parameter, Pattern, Variety};
use crate::model::{Block, Flag, Side, Transfer};
use crate::script::{
    ADDRESS, FIRST_STEP_TAG, INDEX, communicator, constant, int, status, text, window,
};

/// The largest tag that every MPI must take.
const TAG_BOUND: i64 = 32767;
/// What packed data may take beyond its size.
const PACKING_OVERHEAD: u64 = 64;

impl<'a> Participant<'a> {
    pub fn arguments(&mut self, parameters: &[Parameter]) -> Vec<Arg> {
        let mut args = Vec::with_capacity(12);
        for parameter in parameters {
            match *parameter {
                Parameter::Block(direction) => args.extend(self.one_block(direction)),
                Parameter::Blocks(direction) | Parameter::Typed(direction) => {
                    args.extend(self.blocks(direction))
                }
                Parameter::OneBuffer => match self.first_side() {
                    Some((_, side)) => args.extend(self.message(side, &side.blocks[0])),
                    None => {
                        args.push(Arg::Scratch(1));
                        args.extend(self.count_and_datatype(self.typical_block()));
                    }
                },
                Parameter::Operands | Parameter::OperandsWithCounts => args.extend(self.operands()),
                Parameter::Packed => args.extend(self.packed()),
                Parameter::Root => args.push(self.root()),
                Parameter::Destination => args.extend([self.peer(Direction::Send), self.tag()]),
                Parameter::Source => args.extend([
                    self.wildcard(Flag::AnySource, "MPI_ANY_SOURCE")
                        .unwrap_or(self.peer(Direction::Recv)),
                    self.wildcard(Flag::AnyTag, "MPI_ANY_TAG").unwrap_or(self.tag()),
                ]),
                Parameter::Comm => args.push(communicator(self.transfer.comm)),
                Parameter::Status => args.push(self.status(0)),
                Parameter::Representation => args.push(text("external32")),
                Parameter::Operator => args.extend(self.op.clone()),
                Parameter::Window => args.push(Arg::Value(window(self.transfer.comm))),
                Parameter::Element(_)
                | Parameter::Compared
                | Parameter::TargetBlock
                | Parameter::TargetElement
                | Parameter::File(_)
                | Parameter::OwnBlock(_) => unreachable!("its area fills it in"),
            }
        }
        args
    }

    /// Address, count and datatype, as point-to-point calls take them.
    pub fn message(&mut self, side: &Side, block: &Block) -> [Arg; 3] {
        let (mut count, mut datatype) = (block.count as i64, self.datatype(block.datatype));
        if self.transfer.has(Flag::Twice) && side.slot == self.transfer.buffers[0] {
            let args = vec![int(2), Arg::Int(count), int(0), datatype];
            (count, datatype) = (1, self.wrap("MPI_Type_create_hvector", args, None));
        }
        let datatype = self.at_address(side, block.offset, datatype);
        [self.start(side, block.offset), Arg::Int(count), datatype]
    }

    /// The buffer argument for data at this offset.
    fn start(&self, side: &Side, offset: i64) -> Arg {
        let is_empty = side.blocks.iter().chain(&side.input).all(|block| block.count == 0);
        match () {
            () if self.transfer.has(Flag::Bottom) => constant("MPI_BOTTOM"),
            () if self.transfer.has(Flag::NullBuffers) && is_empty => constant("NULL"),
            () => address(side, offset),
        }
    }

    /// With `MPI_BOTTOM`, the datatype holds the buffer's address. Its extent stays the same.
    fn at_address(&mut self, side: &Side, offset: i64, datatype: Arg) -> Arg {
        if !self.transfer.has(Flag::Bottom) {
            return datatype;
        }
        let args = vec![int(1), int(1), Arg::Pointer(ADDRESS), datatype];
        self.wrap("MPI_Type_create_hindexed_block", args, Some(address(side, offset)))
    }

    /// Where the status of the call with this number goes.
    pub fn status(&self, index: usize) -> Arg {
        match self.transfer.has(Flag::Status) {
            true => Arg::Pointer(status(index)),
            false => constant("MPI_STATUS_IGNORE"),
        }
    }

    pub fn has_null_peer(&self, direction: Direction) -> bool {
        let moves_data = self.transfer.call.pattern() == Pattern::Swap
            && (direction == Direction::Send) == (self.member == self.transfer.root);
        self.transfer.has(Flag::ProcNull) && !moves_data
    }

    fn peer(&self, direction: Direction) -> Arg {
        if self.has_null_peer(direction) { constant("MPI_PROC_NULL") } else { self.partner() }
    }

    /// A message with no data: all the arguments up to its communicator.
    pub fn empty_message(&self, peer: Arg, tag: i64) -> [Arg; 6] {
        let comm = communicator(self.transfer.comm);
        [constant("NULL"), int(0), constant("MPI_BYTE"), peer, Arg::Int(tag), comm]
    }

    /// The other end of a message.
    pub fn partner(&self) -> Arg {
        let to = self.transfer.receiver();
        int(self.comm.mpi_rank(if self.member == to { self.transfer.root } else { to }))
    }

    /// A tag of its own keeps a wildcard source from matching the message of another step.
    pub fn tag(&self) -> Arg {
        Arg::Int(FIRST_STEP_TAG + i64::from(self.step) % (TAG_BOUND - FIRST_STEP_TAG))
    }

    fn wildcard(&self, flag: Flag, name: &str) -> Option<Arg> {
        self.transfer.has(flag).then(|| constant(name))
    }

    fn root(&self) -> Arg {
        let root = self.transfer.root;
        if self.comm.peers(self.member).contains(&root) {
            int(self.comm.mpi_rank(root))
        } else {
            constant(if self.member == root { "MPI_ROOT" } else { "MPI_PROC_NULL" })
        }
    }

    /// Where a count and a datatype are not significant, programs mostly pass this block's.
    fn typical_block(&self) -> Option<&'a Block> {
        let own = Direction::BOTH.into_iter().filter_map(|direction| self.side(direction));
        let mut own = own.flat_map(|side| side.input.iter().chain(&side.blocks));
        own.next().or_else(|| self.exchange.blocks().next())
    }

    fn count_and_datatype(&mut self, block: Option<&Block>) -> [Arg; 2] {
        let (count, datatype) = block.map_or((0, 0), |block| (block.count, block.datatype));
        [Arg::Int(count as i64), self.datatype(datatype)]
    }

    fn buffer(&self, direction: Direction) -> Arg {
        let Transfer { call, root, .. } = *self.transfer;
        let has_both_roles = !call.has_root() || self.member == root;
        match self.side(direction) {
            Some(side) => self.start(side, 0),
            None if self.transfer.has(Flag::InPlace) && has_both_roles => constant("MPI_IN_PLACE"),
            None if self.needs_placeholders() => Arg::Scratch(1),
            None => constant("NULL"),
        }
    }

    /// Between two groups, only convention says which arguments of an idle side are ignored.
    fn needs_placeholders(&self) -> bool {
        self.comm.is_inter() && !self.transfer.has(Flag::Nulls)
    }

    /// An in-place all-to-all is usually given the receive arguments twice.
    fn described_side(&self, direction: Direction) -> Option<&'a Side> {
        let is_given_twice =
            self.transfer.call.pattern() == Pattern::Alltoall && !self.transfer.has(Flag::Nulls);
        self.side(direction).or(self.side(Direction::Recv).filter(|_| is_given_twice))
    }

    fn one_block(&mut self, direction: Direction) -> [Arg; 3] {
        let [count, datatype] = match self.described_side(direction) {
            Some(side) if !side.blocks.is_empty() => {
                let [_, count, datatype] =
                    self.message(side, &Block { offset: 0, ..side.blocks[0] });
                [count, datatype]
            }
            Some(side) => {
                // With no neighbours on this side, the count must still match the other ranks'.
                let units = self.exchange.datatypes[side.datatype].1.units;
                let count = self.transfer.counts[0].checked_div(units).unwrap_or(1);
                [Arg::Int(count as i64), self.datatype(side.datatype)]
            }
            None if self.transfer.has(Flag::Nulls) => [int(0), constant("MPI_DATATYPE_NULL")],
            None => self.count_and_datatype(self.typical_block()),
        };
        [self.buffer(direction), count, datatype]
    }

    fn blocks(&mut self, direction: Direction) -> [Arg; 4] {
        let has_types = self.transfer.call.variety() == Variety::Types;
        let (buffer, null) = (self.buffer(direction), || constant("NULL"));
        let Some(side) = self.described_side(direction) else {
            let datatype = match self.transfer.has(Flag::Nulls) {
                _ if has_types => null(),
                true => constant("MPI_DATATYPE_NULL"),
                false => self.datatype(self.typical_block().map_or(0, |block| block.datatype)),
            };
            if has_types || !self.needs_placeholders() {
                return [buffer, null(), null(), datatype];
            }
            let zeros = self.comm.peers(self.member).map(|_| 0);
            return [buffer, self.counts(zeros.clone()), self.displacements(zeros), datatype];
        };
        let blocks = side.blocks.iter();
        let mut datatype = |index| {
            let datatype = self.datatype(index);
            self.at_address(side, 0, datatype)
        };
        let datatypes = match has_types {
            true => Arg::Datatypes(blocks.clone().map(|it| datatype(it.datatype)).collect()),
            false => datatype(side.datatype),
        };
        let counts = self.counts(blocks.clone().map(|block| block.count as i64));
        [buffer, counts, self.displacements(blocks.map(|block| block.displacement)), datatypes]
    }

    fn operands(&mut self) -> [Arg; 5] {
        let (call, exchange) = (self.transfer.call, self.exchange);
        let share = |member| exchange.side(member, Direction::Recv).map(|side| &side.blocks[0]);
        let [count, datatype] = if call.takes(Parameter::OperandsWithCounts) {
            let shares = self.comm.group(self.member).filter_map(share);
            [self.counts(shares.map(|block| block.count as i64)), self.datatype(0)]
        } else if call.pattern() == Pattern::ReduceScatter {
            self.count_and_datatype(share(self.member))
        } else {
            self.count_and_datatype(self.typical_block())
        };
        let op = self.op.clone().expect("a reduction has one");
        [self.buffer(Direction::Send), self.buffer(Direction::Recv), count, datatype, op]
    }

    /// The first call that asks gets a new buffer, and the next one gets the same.
    fn packed(&mut self) -> [Arg; 3] {
        let bytes = self.exchange.largest_block() + PACKING_OVERHEAD;
        let position = if self.transfer.call == Call::PackExternal { ADDRESS } else { INDEX };
        let is_made = std::mem::replace(&mut self.has_packed_buffer, true);
        let buffer = if is_made { Arg::LastScratch } else { Arg::Scratch(bytes) };
        [buffer, Arg::Int(bytes as i64), Arg::Pointer(position)]
    }

    /// The C binding has `MPI_Aint` for large counts, and for `MPI_Neighbor_alltoallw`.
    fn displacements(&self, values: impl Iterator<Item = i64>) -> Arg {
        let call = self.transfer.call;
        let is_neighbor_w = call.is_neighborhood() && call.variety() == Variety::Types;
        if self.transfer.has(Flag::LargeCount) || is_neighbor_w {
            Arg::Addresses(values.collect())
        } else {
            self.counts(values)
        }
    }

    fn counts(&self, values: impl Iterator<Item = i64>) -> Arg {
        if self.transfer.has(Flag::LargeCount) {
            Arg::Counts(values.collect())
        } else {
            Arg::Ints(values.map(|value| value as i32).collect())
        }
    }
}

/// The address `offset` bytes past the one that a collective is given.
pub fn address(side: &Side, offset: i64) -> Arg {
    Arg::Buffer { slot: side.slot, offset: side.below + offset }
}
