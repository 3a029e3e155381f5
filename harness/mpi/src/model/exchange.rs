//! What one transfer does: the blocks in each rank's buffers, before and after.

use itertools::Itertools;

use super::patterns::{Payload, Role, Roles};
use super::shape::bounded;
use super::{Communicator, Content, Datatype, Flag, Order, Shape, Transfer, require};
use crate::calls::{Direction, Parameter, Pattern, Primitive, SendMode, Variety};

/// Enough for any datatype, so a buffer's data is aligned wherever it starts.
const ALIGNMENT: i64 = 16;

pub struct Exchange {
    /// The transfer's datatypes, each once.
    pub datatypes: Vec<(Datatype, Shape)>,
    /// The signature that they all repeat. Empty if they all are.
    pub unit: Vec<Primitive>,
    /// One for each member.
    pub parts: Vec<Part>,
}

/// A member's send side and its receive side, where it has them.
pub type Part = [Option<Side>; 2];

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
    above: i64,
}

impl Side {
    pub fn bytes(&self) -> u64 {
        (self.below + self.above) as u64
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub datatype: usize,
    /// In elements of the datatype, and in repeats of the exchange's unit.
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
        let mut exchange = Self { datatypes, unit, parts: Vec::new() };
        let roles = Roles { transfer, comm };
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
        for member in 0..comm.size() {
            let part = exchange.part(transfer, member, roles.of(member))?;
            exchange.parts.push(part);
        }
        Ok(exchange)
    }

    pub fn shape(&self, block: &Block) -> &Shape {
        &self.datatypes[block.datatype].1
    }

    pub fn side(&self, member: usize, direction: Direction) -> Option<&Side> {
        let [send, recv] = &self.parts[member];
        if direction == Direction::Send { send.as_ref() } else { recv.as_ref() }
    }

    pub fn sides(&self) -> impl Iterator<Item = &Side> {
        self.parts.iter().flatten().flatten()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.sides().flat_map(|side| side.blocks.iter().chain(&side.input))
    }

    /// The size of the largest message.
    pub fn largest_block(&self) -> u64 {
        self.blocks().map(|block| block.count * self.shape(block).size).max().unwrap_or(0)
    }

    /// A rough measure of the work that all ranks do, in bytes copied.
    pub fn work(&self) -> u64 {
        const BYTES_PER_SEGMENT: u64 = 64;
        let cost = |block: &Block| {
            let layout = &self.shape(block).layout;
            if layout.is_dense() {
                0
            } else {
                block.count * layout.segments.len() as u64 * BYTES_PER_SEGMENT
            }
        };
        let buffers = self.sides().map(Side::bytes);
        buffers.chain(self.blocks().map(cost)).fold(0, u64::saturating_add)
    }

    fn part(&self, transfer: &Transfer, member: usize, role: Role) -> Result<Part, String> {
        let side = |direction, payloads: Option<_>, input| {
            payloads.map(|it| self.place(transfer, direction, member, it, input)).transpose()
        };
        Ok([
            side(Direction::Send, role.sends, None)?,
            side(Direction::Recv, role.receives, role.input)?,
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
            Direction::Recv => (&transfer.recv, transfer.buffers[1]),
        };
        let by_bytes = transfer.call.variety() == Variety::Types;
        let datatype = |block: usize| {
            let chosen = &datatypes[(member + if by_bytes { block } else { 0 }) % datatypes.len()];
            self.datatypes.iter().position(|known| known.0 == *chosen).expect("all were listed")
        };
        let block = |(index, payload)| self.block(transfer, datatype(index), payload);
        let mut side = Side {
            blocks: payloads.into_iter().enumerate().map(block).try_collect()?,
            input: input.map(|payload| block((0, payload))).transpose()?,
            datatype: datatype(0),
            slot,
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
                next = byte_range(block, shape)?[1].max(block.offset);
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
            let [low, high] = byte_range(block, self.shape(block))?;
            (side.below, side.above) = (side.below.max(align(-low)), side.above.max(high));
        }
        Ok(side)
    }

    fn block(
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
        require!(!is_packed || bytes < 1 << 30, "packed and buffered data is limited to 1 GiB");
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

/// The first byte of a block and the one after its last.
fn byte_range(block: &Block, shape: &Shape) -> Result<[i64; 2], String> {
    if block.units == 0 {
        return Ok([block.offset; 2]);
    }
    let last = bounded(i128::from(block.count - 1) * i128::from(shape.extent()))?;
    Ok([block.offset + shape.span[0], block.offset + last + shape.span[1]])
}
