//! What one transfer does: the blocks in each rank's buffers, before and after.

use std::ops::Range;

use itertools::Itertools;

use super::roles::{Draft, Roles};
use super::shape::bounded;
use super::{Communicator, Shape, require};
use crate::plan::{
    Call, Datatype, Flag, Form, Order, Pattern, Primitive, SendMode, Transfer, Variety,
};

/// Enough for any datatype, so a buffer's data is aligned wherever it starts.
const ALIGNMENT: i64 = 16;

/// The two sides of a member's part.
pub const SEND: usize = 0;
pub const RECV: usize = 1;

pub struct Exchange {
    /// The transfer's datatypes, each once.
    pub datatypes: Vec<(Datatype, Shape)>,
    /// The signature that they all repeat. Empty if they all are.
    pub unit: Vec<Primitive>,
    /// For each member, its send side and its receive side, where it has them.
    pub parts: Vec<[Option<Side>; 2]>,
}

#[derive(Clone, Debug, Default)]
pub struct Side {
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

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Background,
    Unspecified,
    /// What a member gives in one of its blocks.
    Sent {
        member: usize,
        block: usize,
    },
    /// The inputs of these members combined in order, from unit `skip` on.
    Reduced {
        members: Range<usize>,
        skip: u64,
    },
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
            .chain([&transfer.hole])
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
            let part = exchange.part(&roles, member)?;
            exchange.parts.push(part);
        }
        Ok(exchange)
    }

    pub fn shape(&self, block: &Block) -> &Shape {
        &self.datatypes[block.datatype].1
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let sides = self.parts.iter().flatten().flatten();
        sides.flat_map(|side| side.blocks.iter().chain(&side.input))
    }

    /// The size of the largest message.
    pub fn largest_block(&self) -> u64 {
        self.blocks().map(|block| block.count * self.shape(block).size).max().unwrap_or(0)
    }

    /// A rough measure of the work that all ranks do, in bytes copied.
    pub fn work(&self) -> u64 {
        const BYTES_PER_RUN: u64 = 64;
        let cost = |block: &Block| {
            let layout = &self.shape(block).layout;
            if layout.is_dense() {
                0
            } else {
                block.count * layout.runs.len() as u64 * BYTES_PER_RUN
            }
        };
        let buffers = self.parts.iter().flatten().flatten().map(Side::bytes);
        buffers.chain(self.blocks().map(cost)).fold(0, u64::saturating_add)
    }

    fn part(&self, roles: &Roles<'_>, member: usize) -> Result<[Option<Side>; 2], String> {
        let transfer = roles.transfer;
        let (mut send, mut recv) = (roles.sends(member), roles.receives(member));
        let mut input = None;
        let combines_in_place = transfer.form == Form::Blacs && transfer.call.reduces();
        let is_in_place = transfer.has(Flag::InPlace) && send.is_some() && recv.is_some();
        if is_in_place && transfer.call.pattern() == Pattern::Scatter {
            recv = None;
        } else if is_in_place || combines_in_place {
            let (given, received) = (send.take().unwrap_or_default(), recv.get_or_insert_default());
            match transfer.call.pattern() {
                Pattern::Gather | Pattern::Allgather => received[member].1 = given[0].1.clone(),
                Pattern::Alltoall => {
                    received.iter_mut().zip(given).for_each(|(to, from)| to.1 = from.1)
                }
                _ => {
                    input =
                        given.into_iter().next().map(|from| (from.0, from.1, Content::Unspecified))
                }
            }
        }
        let send = send.map(|drafts| self.side(transfer, SEND, member, drafts, None));
        let recv = recv.map(|drafts| self.side(transfer, RECV, member, drafts, input));
        Ok([send.transpose()?, recv.transpose()?])
    }

    fn side(
        &self,
        transfer: &Transfer,
        which: usize,
        member: usize,
        drafts: Vec<Draft>,
        input: Option<Draft>,
    ) -> Result<Side, String> {
        let datatypes = [&transfer.send, &transfer.recv][which];
        let by_bytes = transfer.call.variety() == Variety::Types;
        let datatype = |block: usize| {
            let chosen = &datatypes[(member + if by_bytes { block } else { 0 }) % datatypes.len()];
            self.datatypes.iter().position(|known| known.0 == *chosen).expect("all were listed")
        };
        let block = |(index, draft)| self.block(transfer, datatype(index), draft);
        let mut side = Side {
            blocks: drafts.into_iter().enumerate().map(block).try_collect()?,
            input: input.map(|draft| block((0, draft))).transpose()?,
            datatype: datatype(0),
            ..Side::default()
        };
        let mut order = (0..side.blocks.len()).collect_vec();
        match transfer.order {
            Order::Ascending => {}
            Order::Descending => order.reverse(),
            Order::Riffled => order.sort_by_key(|index| index % 2 == 0),
        }
        let has_displacements = transfer.call.has_arrays()[which];
        let hole = if has_displacements { transfer.hole as i64 } else { 0 };
        let mut next = 0;
        for index in order {
            let block = &mut side.blocks[index];
            let shape = &self.datatypes[block.datatype].1;
            if by_bytes {
                block.offset =
                    align(bounded((next + hole * ALIGNMENT - shape.span[0].min(0)).into())?);
                block.displacement = block.offset;
                next = reach(block, shape)?[1].max(block.offset);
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
            let [low, high] = reach(block, self.shape(block))?;
            (side.below, side.above) = (side.below.max(align(-low)), side.above.max(high));
        }
        Ok(side)
    }

    fn block(&self, transfer: &Transfer, datatype: usize, draft: Draft) -> Result<Block, String> {
        let ((described, shape), (units, before, after)) = (&self.datatypes[datatype], draft);
        require!(
            units.is_multiple_of(shape.units),
            "a count of {units} is no whole number of `{described}`"
        );
        // One element of an empty type moves as little as no element of any other.
        let count = units.checked_div(shape.units).unwrap_or(1);
        require!(
            count == 1 || transfer.form != Form::Blacs,
            "the count must be that of one matrix"
        );
        require!(fits(transfer, count), "a count of {count} needs `large-count`");
        let is_packed = transfer.call == Call::Pack || transfer.mode == SendMode::Buffered;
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
fn reach(block: &Block, shape: &Shape) -> Result<[i64; 2], String> {
    if block.units == 0 {
        return Ok([block.offset; 2]);
    }
    let last = bounded(i128::from(block.count - 1) * i128::from(shape.extent()))?;
    Ok([block.offset + shape.span[0], block.offset + last + shape.span[1]])
}
