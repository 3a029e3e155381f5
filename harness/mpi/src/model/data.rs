//! The bytes of a transfer: a pure function of its seed, the member, the block and the position.
//!
//! Data is a short tile that recurs, so a block of any size is cheap to describe, fill and check.

use std::collections::BTreeMap;

use super::values::{self, Value};
use super::{Content, Exchange, FileLayout, Flag, Transfer};
use crate::calls::{Op, Primitive, TypeClass};
use fastrand::Rng;
use layerfuzz_rank::script::{self, Bytes, combine};

pub struct Data<'a> {
    transfer: &'a Transfer,
    unit: &'a [Primitive],
    file: Option<&'a FileLayout>,
    members: usize,
    /// The units in a tile.
    period: usize,
    /// For a predefined operator: for each position in the tile, every member's value.
    columns: Vec<Vec<Value>>,
    /// Most tiles are needed several times: by their sender, and by each receiver.
    tiles: BTreeMap<Content, Bytes>,
}

impl<'a> Data<'a> {
    pub fn new(transfer: &'a Transfer, exchange: &'a Exchange) -> Self {
        let longest = exchange.blocks().map(|block| block.units).max().unwrap_or(0);
        let needed = longest + u64::from(exchange.rounds - 1);
        let period = match transfer.has(Flag::Twice) {
            true => transfer.largest_count() / 2,
            false => needed.min(transfer.period.into()),
        };
        let (period, members, file) =
            (period.max(1) as usize, exchange.inputs, exchange.file.as_ref());
        let (unit, columns, tiles) = (&exchange.unit, Vec::new(), BTreeMap::new());
        let mut data = Self { transfer, unit, file, members, period, columns, tiles };
        if let Some((op, primitive)) = data.arithmetic() {
            let (mut random, primitive) = (data.random(0, 0), data.range_of(primitive));
            let column = |position| match &mut random {
                Some(random) => values::exact_column(op, primitive, members, random),
                None => values::counting_column(op, primitive, members, position),
            };
            data.columns = (0..period).map(column).collect();
            for column in data.columns.iter_mut().filter(|_| exchange.has_equal_operands) {
                let operand = column[1];
                column[1..].fill(operand);
            }
        }
        data
    }

    pub fn period(&self) -> usize {
        self.period
    }

    /// How many inputs a reduction has.
    pub fn members(&self) -> usize {
        self.members
    }

    pub fn columns(&self) -> &[Vec<Value>] {
        &self.columns
    }

    /// The bytes that one unit takes in a tile.
    pub fn unit_bytes(&self) -> usize {
        self.unit.iter().map(|primitive| values::encoded_length(*primitive)).sum()
    }

    /// `None` where the content is not data.
    pub fn tile(&mut self, content: Content) -> Option<Bytes> {
        if let Some(tile) = self.tiles.get(&content) {
            return Some(tile.clone());
        }
        let tile = script::bytes(self.make_tile(content)?);
        self.tiles.insert(content, tile.clone());
        Some(tile)
    }

    fn make_tile(&self, content: Content) -> Option<Vec<u8>> {
        match content {
            Content::Background | Content::Unspecified => None,
            Content::Sent { member, block } => Some(self.given(member, block)),
            Content::Stored { member, block } => Some(self.stored(self.file?, member, block)),
            Content::Reduced { first, end, skip } => {
                let members = first..end;
                let mut tile = match self.arithmetic() {
                    Some((op, primitive)) => self
                        .encode(primitive, |column| values::reduce(op, &column[members.clone()])),
                    None => {
                        let commutative = self.transfer.op == Some(Op::UserAdd);
                        let fold = |left: Vec<u8>, right: Vec<u8>| {
                            left.iter()
                                .zip(right)
                                .map(|(left, right)| combine(commutative, *left, right))
                                .collect()
                        };
                        members.clone().map(|member| self.given(member, 0)).reduce(fold)?
                    }
                };
                tile.rotate_left((skip % self.period as u64) as usize * self.unit_bytes());
                Some(tile)
            }
        }
    }

    /// The values recur once both the file's data and the filetype do.
    fn stored(&self, file: &FileLayout, member: usize, block: usize) -> Vec<u8> {
        let (view, size) = (&file.views[member], self.unit_bytes());
        let (piece, whole) = (view.pieces[block], self.given(0, 0));
        let length = piece.moved.min(self.period as u64 * view.values_in_filetype());
        let value = |number| {
            let index = (file.start + view.position(number)) as usize / size;
            &whole[index % self.period * size..][..size]
        };
        (piece.first..piece.first + length).flat_map(value).copied().collect()
    }

    fn given(&self, member: usize, block: usize) -> Vec<u8> {
        if let Some((_, primitive)) = self.arithmetic() {
            return self.encode(primitive, |column| column[member]);
        }
        let mut tile = Vec::with_capacity(self.period * self.unit_bytes());
        let is_any_pattern_valid = |it: &Primitive| {
            it.class() != TypeClass::Bool && it.width() <= 8 && self.range_of(*it) == *it
        };
        match self.random(member, block) {
            Some(mut random) if self.unit.iter().all(is_any_pattern_valid) => {
                tile.resize(self.period * self.unit_bytes(), 0);
                random.fill(&mut tile);
            }
            mut random => {
                let first = 1000 * (member + 1) + 100 * block;
                let primitives = self.unit.iter().cycle().take(self.period * self.unit.len());
                for (number, primitive) in (first..).zip(primitives) {
                    let is_unsigned = self.range_of(*primitive) == Primitive::UNSIGNED
                        && self.transfer.has(Flag::Narrow);
                    let number = match &mut random {
                        Some(random) if is_unsigned => random.u32(..).into(),
                        Some(random) => random.i32(..).into(),
                        None => number as i128,
                    };
                    values::from_number(*primitive, number).encode(*primitive, &mut tile);
                }
            }
        }
        if self.transfer.op == Some(Op::UserCompose) {
            // An odd factor makes each map invertible, so that no input can hide another.
            tile.iter_mut()
                .for_each(|byte| *byte = byte.wrapping_add(member as u8 % 4 * 32) | 0x10);
        }
        tile
    }

    fn encode(&self, primitive: Primitive, pick: impl Fn(&[Value]) -> Value) -> Vec<u8> {
        let mut tile = Vec::with_capacity(self.period * self.unit_bytes());
        self.columns.iter().for_each(|column| pick(column).encode(primitive, &mut tile));
        tile
    }

    /// The type whose values `primitive` takes.
    fn range_of(&self, primitive: Primitive) -> Primitive {
        match primitive.class() {
            _ if !self.transfer.has(Flag::Narrow) || primitive.width() <= 4 => primitive,
            TypeClass::Signed | TypeClass::Address => Primitive::INT,
            TypeClass::Unsigned => Primitive::UNSIGNED,
            _ => primitive,
        }
    }

    /// The operator and its type, unless data is only moved or goes to a user operator.
    fn arithmetic(&self) -> Option<(Op, Primitive)> {
        self.transfer.op.filter(|op| !op.is_user()).zip(self.unit.first().copied())
    }

    /// `None` for counting data. Stored plans rely on this generator's sequence staying the same.
    fn random(&self, member: usize, block: usize) -> Option<Rng> {
        let stream = (member * 4 * self.members + block) as u64;
        (self.transfer.seed != 0)
            .then(|| Rng::with_seed((u64::from(self.transfer.seed) << 32) | stream))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::Call;
    use crate::model::{Datatype, Scope, WORLD};

    /// Of a transfer on two ranks.
    fn tiles(transfer: &Transfer, contents: &[Content]) -> Vec<Vec<u8>> {
        let exchange = Exchange::new(transfer, &Scope::new(2).comms[&WORLD]).unwrap();
        let mut data = Data::new(transfer, &exchange);
        contents.iter().map(|content| data.tile(*content).unwrap().to_vec()).collect()
    }

    fn seeded(call: Call, op: Option<Op>, count: u64, datatype: &str, seed: u32) -> Transfer {
        let plain = Transfer { op, seed, counts: vec![count], ..Transfer::new(call) };
        plain.of_type(Datatype::Primitive(Primitive::named(datatype).unwrap()))
    }

    const INPUTS_AND_RESULT: [Content; 3] = [
        Content::Sent { member: 0, block: 0 },
        Content::Sent { member: 1, block: 0 },
        Content::Reduced { first: 0, end: 2, skip: 0 },
    ];

    #[test]
    fn the_maximum_of_unsigned_values_is_unsigned() {
        let maximum = seeded(Call::Allreduce, Some(Op::Max), 16, "unsigned_long", 1);
        let tiles = tiles(&maximum, &INPUTS_AND_RESULT);
        let values = |tile: &[u8]| {
            Vec::from_iter(tile.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)))
        };
        let pairs = Vec::from_iter(values(&tiles[0]).into_iter().zip(values(&tiles[1])));
        assert!(pairs.iter().any(|(a, b)| (a ^ b) >> 63 == 1));
        assert_eq!(values(&tiles[2]), Vec::from_iter(pairs.iter().map(|(a, b)| *a.max(b))));
    }

    #[test]
    fn narrow_longs_and_their_sums_fit_into_an_int_and_have_both_signs() {
        for (call, op, contents) in [(Call::Bcast, None, 1), (Call::Allreduce, Some(Op::Sum), 3)] {
            let narrow =
                Transfer { flags: [Flag::Narrow].into(), ..seeded(call, op, 16, "long", 1) };
            let bytes = tiles(&narrow, &INPUTS_AND_RESULT[..contents]).concat();
            let values =
                Vec::from_iter(bytes.as_chunks().0.iter().map(|it| i64::from_le_bytes(*it)));
            assert!(values.iter().all(|it| i32::try_from(*it).is_ok()));
            assert!(values.iter().any(|it| *it < 0) && values.iter().any(|it| *it > 0));
        }
    }

    /// A stored plan must go on meaning the same bytes.
    #[test]
    fn seeded_data_never_changes() {
        let steps = [
            seeded(Call::Bcast, None, 9, "int", 7),
            seeded(Call::Scan, Some(Op::Prod), 9, "float", 7),
            seeded(Call::Scan, Some(Op::Bor), 9, "int", 7),
        ];
        let bytes = steps.map(|step| tiles(&step, &INPUTS_AND_RESULT[..2]).concat()).concat();
        assert_eq!(layerfuzz_core::digest(bytes), "132c2b099e0acd02");
    }
}
