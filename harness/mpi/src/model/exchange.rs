//! What one transfer does: the blocks in each rank's buffers, before and after.

use itertools::Itertools;

use super::patterns::{Payload, Role, Roles};
use super::shape::bounded;
use super::{
    Accesses, Communicator, Content, Datatype, FileLayout, Flag, Order, Shape, Transfer,
    common_multiple, require,
};
use crate::calls::{Direction, Parameter, Pattern, Primitive, SendMode, Variety};

/// Enough for any datatype, so a buffer's data is aligned wherever it starts.
const ALIGNMENT: i64 = 16;
/// The most threads of one `threads` step. Each starts its data one round further on.
pub const MAX_THREADS: u32 = 8;
/// The least size and count that a C `int` cannot hold.
pub const PAST_INT: u64 = 1 << 31;
/// Data that is sent twice is its own tile.
const MAX_UNITS_SENT_TWICE: u64 = 1 << 17;

pub struct Exchange {
    /// The transfer's datatypes, each once. A file's image adds some of its own.
    pub datatypes: Vec<(Datatype, Shape)>,
    /// The signature that they all repeat. Empty if they all are.
    pub unit: Vec<Primitive>,
    /// One for each member.
    pub parts: Vec<Part>,
    /// How many inputs a reduction has.
    pub inputs: usize,
    /// All inputs but the first are the same.
    pub has_equal_operands: bool,
    /// How many rounds have data of their own.
    pub rounds: u32,
    pub file: Option<FileLayout>,
}

/// A member's side in each [`Direction`], where it has one.
pub type Part = [Option<Side>; 3];

#[derive(Clone, Debug, Default)]
pub struct Side {
    pub slot: u8,
    /// In the order of the call's arrays.
    pub blocks: Vec<Block>,
    /// The input of an in-place reduction, which the result overwrites.
    pub input: Option<Block>,
    /// The datatype to pass where the call takes one, as an index into the exchange's.
    pub datatype: usize,
    /// Bytes of the buffer below and above the address that the call is given.
    pub below: i64,
    pub(super) above: i64,
    /// The blocks' contents may arrive in any order.
    pub is_unordered: bool,
}

impl Side {
    pub fn bytes(&self) -> u64 {
        (self.below + self.above) as u64
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub datatype: usize,
    /// In elements of the datatype, and in repeats of the exchange's unit. The units may end
    /// before the elements do.
    pub count: u64,
    pub units: u64,
    /// As the call takes it, and in bytes.
    pub displacement: i64,
    pub offset: i64,
    pub before: Content,
    pub after: Content,
}

impl Exchange {
    pub fn new(transfer: &Transfer, comm: &Communicator) -> Result<Self, String> {
        let mut datatypes: Vec<(Datatype, Shape)> = Vec::new();
        for datatype in transfer.datatypes() {
            if datatypes.iter().all(|known| known.0 != *datatype) {
                datatypes.push((datatype.clone(), Shape::of(datatype)?));
            }
        }
        let units = datatypes.iter().map(|known| &known.1.unit).filter(|unit| !unit.is_empty());
        let unit = units.dedup().at_most_one().map_err(|_| "the datatypes' signatures differ")?;
        let unit = unit.cloned().unwrap_or_default();
        transfer
            .counts
            .iter()
            .chain([&transfer.placement().hole])
            .try_for_each(|count| bounded((*count).into()).map(drop))?;
        let is_short = transfer.largest_count() <= MAX_UNITS_SENT_TWICE;
        require!(is_short || !transfer.has(Flag::Twice), "`twice` is for shorter blocks");
        let least_units = common_multiple(&datatypes.iter().map(|it| it.1.clone()).collect_vec());
        let (roles, accesses) =
            (Roles { transfer, comm, least_units }, Accesses { transfer, comm });
        let inputs = match transfer.call.pattern() {
            Pattern::ReduceLocal => 2,
            Pattern::Accumulate | Pattern::Fetch => accesses.inputs(),
            _ => comm.size(),
        };
        let mut exchange = Self {
            datatypes,
            unit,
            parts: Vec::new(),
            inputs,
            has_equal_operands: transfer.call.is_one_sided() && accesses.have_equal_operands(),
            rounds: transfer.repeat + comm.lineage.threads.map_or(0, |_| MAX_THREADS - 1),
            file: None,
        };
        roles.check_counts()?;
        for (described, shape) in &exchange.datatypes {
            let is_whole = transfer.counts[0].is_multiple_of(shape.units);
            // Signatures must match even on a rank that has no neighbours.
            let is_everywhere =
                transfer.call.is_neighborhood() && transfer.call.variety() == Variety::Uniform;
            require!(is_whole || !is_everywhere, "the count is no whole number of `{described}`");
            let is_shared_out =
                transfer.call.pattern() == Pattern::ReduceScatter && comm.is_inter();
            require!(
                !(is_shared_out && shape.is_empty()),
                "two groups cannot share out an empty datatype"
            );
        }
        let file = transfer.call.is_on_file().then(|| FileLayout::new(transfer, &exchange));
        let file = file.transpose()?;
        for member in 0..comm.size() {
            let part = match &file {
                Some(file) => exchange.part_in_file(transfer, member, file)?,
                None if transfer.call.is_one_sided() => {
                    let target = accesses.target_side(&exchange, member)?;
                    let mut part =
                        exchange.part(transfer, member, accesses.role(member), target)?;
                    part[1].iter_mut().for_each(|side| side.is_unordered = accesses.checks_order());
                    part
                }
                None => exchange.part(transfer, member, roles.of(member), None)?,
            };
            exchange.parts.push(part);
        }
        Ok(Self { file, ..exchange })
    }

    pub fn index_of(&self, datatype: &Datatype) -> usize {
        self.datatypes.iter().position(|known| known.0 == *datatype).expect("all were listed")
    }

    pub fn shape(&self, block: &Block) -> &Shape {
        &self.datatypes[block.datatype].1
    }

    pub fn side(&self, member: usize, direction: Direction) -> Option<&Side> {
        self.parts[member][direction as usize].as_ref()
    }

    pub fn sides(&self) -> impl Iterator<Item = &Side> {
        self.parts.iter().flatten().flatten()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.sides().flat_map(|side| side.blocks.iter().chain(&side.input))
    }

    /// Without those in a window or a file.
    pub fn blocks_in_buffers(&self) -> impl Iterator<Item = &Block> {
        let sides = self.parts.iter().flat_map(|part| &part[..2]).flatten();
        sides.flat_map(|side| side.blocks.iter().chain(&side.input))
    }

    /// The size of the largest message.
    pub fn largest_block(&self) -> u64 {
        self.blocks_in_buffers()
            .map(|block| block.count * self.shape(block).size)
            .max()
            .unwrap_or(0)
    }

    pub fn is_huge(&self) -> bool {
        self.largest_block() >= PAST_INT
    }

    /// A rough measure of the work that all ranks do, in bytes copied.
    pub fn work(&self) -> u64 {
        // A window or a file may take a round trip or a system call for each segment.
        let has_target = self.parts.iter().any(|part| part[Direction::Target as usize].is_some());
        let bytes_per_segment = if has_target { 512 } else { 64 };
        let cost = |block: &Block| {
            let layout = &self.shape(block).layout;
            if layout.is_dense() {
                0
            } else {
                block.count * layout.segments.len() as u64 * bytes_per_segment
            }
        };
        let buffers = self.sides().map(Side::bytes);
        buffers.chain(self.blocks().map(cost)).fold(0, u64::saturating_add)
    }

    fn part_in_file(
        &mut self,
        transfer: &Transfer,
        member: usize,
        file: &FileLayout,
    ) -> Result<Part, String> {
        let image = file.image(transfer, self, member)?;
        let mut part = self.part(transfer, member, file.role(transfer, member), image)?;
        // After a short read, the standard does not say what the rest of the buffer holds.
        for side in part[1].iter_mut() {
            for (index, piece) in file.views[member].pieces.iter().enumerate() {
                if piece.moved < piece.wanted {
                    side.blocks.push(Block { after: Content::Unspecified, ..side.blocks[index] });
                    side.blocks[index].units = piece.moved;
                }
            }
        }
        Ok(part)
    }

    fn part(
        &self,
        transfer: &Transfer,
        member: usize,
        role: Role,
        target: Option<Side>,
    ) -> Result<Part, String> {
        let side = |direction, payloads: Option<_>, input| {
            payloads.map(|it| self.place(transfer, direction, member, it, input)).transpose()
        };
        Ok([
            side(Direction::Send, role.sends, None)?,
            side(Direction::Recv, role.receives, role.input)?,
            target,
        ])
    }

    /// Gives each payload its datatype and its place in the buffer.
    fn place(
        &self,
        transfer: &Transfer,
        direction: Direction,
        member: usize,
        payloads: Vec<Payload>,
        input: Option<Payload>,
    ) -> Result<Side, String> {
        let (datatypes, slot) = match direction {
            Direction::Send => (&transfer.send, transfer.buffers[0]),
            Direction::Recv | Direction::Target => (&transfer.recv, transfer.buffers[1]),
        };
        let by_bytes = transfer.call.variety() == Variety::Types;
        let datatype = |block: usize| {
            let chosen = &datatypes[(member + if by_bytes { block } else { 0 }) % datatypes.len()];
            self.index_of(chosen)
        };
        let is_halved = direction == Direction::Send && transfer.has(Flag::Twice);
        let room = u64::from(direction == Direction::Recv && transfer.has(Flag::Roomy));
        let block = |(index, mut payload): (usize, Payload)| {
            require!(!is_halved || payload.units.is_multiple_of(2), "`twice` needs an even count");
            payload.units >>= u32::from(is_halved);
            let block = self.block(transfer, datatype(index), payload)?;
            require!(fits(transfer, block.count + room), "`roomy` needs `large-count` here");
            Ok(Block { count: block.count + room, ..block })
        };
        let mut side = Side {
            blocks: payloads.into_iter().enumerate().map(block).try_collect()?,
            input: input.map(|payload| block((0, payload))).transpose()?,
            datatype: datatype(0),
            slot,
            is_unordered: direction == Direction::Recv
                && transfer.call.is_message()
                && transfer.peers > 1,
            ..Side::default()
        };
        let mut order = (0..side.blocks.len()).collect_vec();
        let placement = transfer.placement();
        match placement.order {
            Order::Ascending => {}
            Order::Descending => order.reverse(),
            Order::Riffled => order.sort_by_key(|index| index % 2 == 0),
        }
        let has_displacements = transfer.call.has_arrays(direction);
        let hole = if has_displacements { placement.hole as i64 } else { 0 };
        let mut next = 0;
        for index in order {
            let block = &mut side.blocks[index];
            let shape = &self.datatypes[block.datatype].1;
            if by_bytes {
                block.offset =
                    align(bounded((next + hole * ALIGNMENT - shape.span[0].min(0)).into())?);
                block.displacement = block.offset;
                next = block.byte_range(shape)?[1].max(block.offset);
            } else {
                block.displacement = next + hole;
                block.offset =
                    bounded(i128::from(block.displacement) * i128::from(shape.extent()))?;
                next = block.displacement + block.count as i64;
                require!(
                    next as u64 <= shape.most_elements,
                    "so many elements of this datatype overlap"
                );
            }
            require!(
                !has_displacements || fits(transfer, block.displacement as u64),
                "a displacement needs `large-count`"
            );
        }
        for block in side.blocks.iter().chain(&side.input) {
            let [low, high] = block.byte_range(self.shape(block))?;
            (side.below, side.above) = (side.below.max(align(-low)), side.above.max(high));
        }
        Ok(side)
    }

    pub(super) fn block(
        &self,
        transfer: &Transfer,
        datatype: usize,
        payload: Payload,
    ) -> Result<Block, String> {
        let (described, shape) = &self.datatypes[datatype];
        let Payload { units, before, after } = payload;
        require!(
            units.is_multiple_of(shape.units),
            "a count of {units} is no whole number of `{described}`"
        );
        // One element of an empty type moves as little as no element of any other.
        let count = units.checked_div(shape.units).unwrap_or(1);
        require!(fits(transfer, count), "a count of {count} needs `large-count`");
        let is_packed =
            transfer.call.takes(Parameter::Packed) || transfer.mode() == SendMode::Buffered;
        let bytes = count.saturating_mul(shape.size);
        require!(
            !is_packed || bytes.saturating_mul(transfer.pieces as u64) < 1 << 30,
            "packed and buffered data is limited to 1 GiB"
        );
        require!(count <= shape.most_elements, "{count} elements of `{described}` overlap");
        Ok(Block { datatype, count, units, displacement: 0, offset: 0, before, after })
    }
}

fn fits(transfer: &Transfer, number: u64) -> bool {
    transfer.has(Flag::LargeCount) || i32::try_from(number).is_ok()
}

fn align(bytes: i64) -> i64 {
    (bytes.max(0) as u64).next_multiple_of(ALIGNMENT as u64) as i64
}

impl Block {
    /// Its first byte and the one after its last.
    pub(super) fn byte_range(&self, shape: &Shape) -> Result<[i64; 2], String> {
        if self.count == 0 || shape.is_empty() {
            return Ok([self.offset; 2]);
        }
        let last = bounded(i128::from(self.count - 1) * i128::from(shape.extent()))?;
        Ok([self.offset + shape.span[0], self.offset + last + shape.span[1]])
    }
}
