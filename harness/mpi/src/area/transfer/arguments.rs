//! The arguments that a member passes for each parameter of a call's row.

use layerfuzz_rank::script::Arg;

use super::Participant;
use crate::calls::{Direction, Parameter, Pattern, Variety};
use crate::model::{Block, Flag, Side, Transfer};
use crate::script::{FIRST_STEP_TAG, INDEX, communicator, constant, int};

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
                Parameter::OneBuffer => {
                    let side = self.first_side();
                    args.push(side.map_or(Arg::Scratch(1), |(_, side)| address(side, 0)));
                    args.extend(self.count_and_datatype(self.typical_block()));
                }
                Parameter::Operands | Parameter::OperandsWithCounts => args.extend(self.operands()),
                Parameter::Packed => args.extend(self.packed()),
                Parameter::Root => args.push(self.root()),
                Parameter::Destination => args.extend([self.partner(), self.tag()]),
                Parameter::Source => args.extend([
                    self.wildcard(Flag::AnySource, "MPI_ANY_SOURCE").unwrap_or(self.partner()),
                    self.wildcard(Flag::AnyTag, "MPI_ANY_TAG").unwrap_or(self.tag()),
                ]),
                Parameter::Comm => args.push(communicator(self.transfer.comm)),
                Parameter::Status => args.push(constant("MPI_STATUS_IGNORE")),
            }
        }
        args
    }

    /// Address, count and datatype, as point-to-point calls take them.
    pub fn message(&mut self, side: &Side, block: &Block) -> [Arg; 3] {
        [address(side, block.offset), Arg::Int(block.count as i64), self.datatype(block.datatype)]
    }

    /// A message with no data: all the arguments up to its communicator.
    pub fn empty_message(&self, peer: Arg, tag: i64) -> [Arg; 6] {
        let comm = communicator(self.transfer.comm);
        [constant("NULL"), int(0), constant("MPI_BYTE"), peer, Arg::Int(tag), comm]
    }

    /// The other end of a message.
    pub fn partner(&self) -> Arg {
        let root = self.transfer.root;
        int(self.comm.mpi_rank(if self.member == root { self.transfer.receiver() } else { root }))
    }

    /// A tag of its own keeps a wildcard source from matching the message of another step.
    fn tag(&self) -> Arg {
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
            Some(side) => address(side, 0),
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
            Some(side) => {
                // With no neighbours on this side, the count must still match the other ranks'.
                let units = self.exchange.datatypes[side.datatype].1.units;
                let usual = self.transfer.counts[0].checked_div(units).unwrap_or(1);
                let count = side.blocks.first().map_or(usual, |block| block.count);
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
        let datatypes = match has_types {
            true => Arg::Datatypes(blocks.clone().map(|it| self.datatype(it.datatype)).collect()),
            false => self.datatype(side.datatype),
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
        let block = self.typical_block().expect("packing has data");
        let bytes = block.count * self.exchange.shape(block).size + PACKING_OVERHEAD;
        let is_made = std::mem::replace(&mut self.has_packed_buffer, true);
        let buffer = if is_made { Arg::LastScratch } else { Arg::Scratch(bytes) };
        [buffer, Arg::Int(bytes as i64), Arg::Pointer(INDEX)]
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
