//! The loops that fill and check one rank's buffer in one step.

use super::super::code::wrap::BREAK;
use super::super::code::{Code, Definitions, Sum};
use super::super::writer::ROUND;
use super::arrays::{Arrays, Buffer, Usage};
use super::elements;
use super::reductions::Reduction;
use crate::calls::{Direction, Op, Primitive};
use crate::model::{Block, Content, Flag, Side};

/// The most by which the values of two blocks are apart. Values then fit an int.
const MOST_BLOCK_SCALE: i64 = 100_000;

pub struct Loops<'a> {
    pub usage: &'a Usage<'a>,
    pub arrays: &'a Arrays,
    pub side: &'a Side,
    pub buffer: Buffer,
    /// Added to the values, so that no step sends what an earlier one did.
    pub earlier_rounds: i64,
    pub checks_data: bool,
    pub checks_gaps: bool,
    pub is_send: bool,
}

/// Writes what is done with a block's value at an index. The number is its entry of the signature.
type Action<'a> = &'a dyn Fn(&Block, usize, Sum, &mut Definitions) -> Option<Code>;

impl Loops<'_> {
    /// Puts a value that no rank sends into all of a buffer that will be checked.
    pub fn clear(&self, definitions: &mut Definitions) -> Vec<Code> {
        let receives = self.checks_data && !self.is_send;
        let is_new = |block: &Block| has_data(block.after) && block.before == Content::Background;
        if !(self.checks_gaps || receives && self.blocks().any(is_new)) {
            return Vec::new();
        }
        let start = match self.arrays.get(self.buffer.array).length {
            1 => format!("{}[0] = ", self.name(definitions)),
            _ => format!("{}{}[i] = ", self.whole_array(), self.name(definitions)),
        };
        vec![Code::from(start) + self.background(definitions) + ";"]
    }

    pub fn fill(&self, definitions: &mut Definitions) -> Option<Vec<Code>> {
        let assign: Action<'_> = &|block, entry, index, definitions| {
            let value = self.value(block, block.before, entry, definitions)?;
            Some(self.element(self.usage.exchange.unit[entry], index, definitions) + " = " + value)
        };
        self.each_value(|block| has_data(block.before), assign, definitions)
    }

    pub fn check(&self, definitions: &mut Definitions) -> Option<Vec<Code>> {
        let compare: Action<'_> = &|block, entry, index, definitions| {
            let is_result = matches!(block.after, Content::Reduced { .. });
            let as_truth = is_result && self.usage.transfer.op.is_some_and(Op::is_logical);
            let expected = self.value(block, block.after, entry, definitions)?;
            let primitive = self.usage.exchange.unit[entry];
            Some(self.check_call(primitive, as_truth, index, expected, definitions))
        };
        let is_compared = |block: &Block| self.checks_data && has_data(block.after);
        let mut code = match self.side.is_unordered && self.checks_data {
            true => Vec::from_iter(self.check_order(definitions)),
            false => self.each_value(is_compared, compare, definitions)?,
        };
        if self.checks_gaps {
            code.extend(self.check_gaps(definitions)?);
        }
        Some(code)
    }

    /// The first value of each block tells whose it is.
    fn check_order(&self, definitions: &mut Definitions) -> Option<Code> {
        let primitive = self.usage.exchange.unit.first().copied().filter(|it| !it.is_pair())?;
        let (c_type, size) =
            (elements::c_type(primitive, definitions), elements::size(self.usage.entry));
        let [mut got, mut expected] = [(); 2].map(|()| Code::from(format!(", ({c_type}[]){{")));
        for (number, block) in self.side.blocks.iter().enumerate() {
            let first = self.usage.maps[block.datatype][0].first().filter(|_| block.units > 0)?;
            let index = Sum::of(self.buffer.origin + (block.offset + first) / size);
            let comma = if number == 0 { "" } else { ", " };
            got = got + comma + self.element(primitive, index, definitions);
            let alone = Block { units: 1, ..*block };
            expected = expected + comma + self.value(&alone, block.after, 0, definitions)?;
        }
        let function = elements::order_check_function(primitive, definitions);
        Some(
            Code::from(format!("{function}({}", self.side.blocks.len()))
                + got
                + "}"
                + expected
                + "});",
        )
    }

    fn check_gaps(&self, definitions: &mut Definitions) -> Option<Vec<Code>> {
        let erase: Action<'_> = &|_, entry, index, definitions| {
            let primitive = self.usage.exchange.unit[entry];
            let background = self.background(definitions);
            if primitive == self.usage.entry {
                return Some(self.element(primitive, index, definitions) + " = " + background);
            }
            let size = format!(", sizeof({}))", elements::c_type(primitive, definitions));
            let start = format!("memset(&{}[", self.name(definitions));
            Some(Code::from(start) + index + "], " + background + size)
        };
        let is_written = |block: &Block| block.after != Content::Background;
        let erasures = self.each_value(is_written, erase, definitions)?.into_iter();
        let mut code = Vec::from_iter(erasures.map(|it| it + " /* erases the data */"));
        let (index, background) = (Sum::of(0).with_term(1, "i"), self.background(definitions));
        let check = self.check_call(self.usage.entry, false, index, background, definitions);
        code.push(Code::from(self.whole_array()) + check + "; /* nothing else was written */");
        Some(code)
    }

    /// A loop for each block and each entry of the signature. Blocks that are alike share theirs.
    fn each_value(
        &self,
        is_wanted: impl Fn(&Block) -> bool,
        action: Action<'_>,
        definitions: &mut Definitions,
    ) -> Option<Vec<Code>> {
        let (size, mut code) = (elements::size(self.usage.entry), Vec::new());
        for entry in 0..self.usage.exchange.unit.len() {
            let mut loops = Vec::new();
            for block in self.blocks().filter(|block| is_wanted(block)) {
                let index = self.usage.maps[block.datatype][entry]
                    .index(block.count, size, definitions)?
                    .plus(self.buffer.origin + block.offset / size);
                // A block may be the first value of a longer element.
                let first = self.usage.maps[block.datatype][entry].first()?;
                let alone = Sum::of(self.buffer.origin + (block.offset + first) / size);
                let index = if block.units > 1 { index } else { alone };
                let head =
                    if block.units > 1 { self.head("i", block.units) } else { String::new() };
                loops.push(Code::from(head) + action(block, entry, index, definitions)? + ";");
            }
            match Code::through(&loops, "block").filter(|_| loops.len() > 1) {
                Some(shared) => {
                    code.push(Code::from(self.head("block", loops.len() as u64)) + shared)
                }
                None => code.extend(loops),
            }
        }
        Some(code)
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.side.blocks.iter().chain(&self.side.input).filter(|block| block.units > 0)
    }

    fn head(&self, variable: &str, count: u64) -> String {
        let c_type = if self.arrays.longest() < 1 << 30 { "int" } else { "long" };
        format!("for ({c_type} {variable} = 0; {variable} < {count}; {variable}++){BREAK}")
    }

    fn whole_array(&self) -> String {
        self.head("i", self.arrays.get(self.buffer.array).length)
    }

    fn name(&self, definitions: &mut Definitions) -> String {
        self.arrays.name(self.buffer.array, definitions)
    }

    fn element(&self, primitive: Primitive, index: Sum, definitions: &mut Definitions) -> Code {
        let [before, after] =
            access(&self.name(definitions), self.usage.entry, primitive, definitions);
        Code::from(before) + index + after
    }

    fn check_call(
        &self,
        primitive: Primitive,
        as_truth: bool,
        index: Sum,
        expected: Code,
        definitions: &mut Definitions,
    ) -> Code {
        let name = self.name(definitions);
        let element = access(&name, self.usage.entry, primitive, definitions).join("at");
        let function =
            elements::check_function(primitive, [&name, &element], as_truth, definitions);
        Code::from(function + "(") + index + ", " + expected + ")"
    }

    fn background(&self, definitions: &mut Definitions) -> Code {
        background(self.usage.entry, self.checks_gaps, self.is_send, definitions)
    }

    /// The value number `i` of a block.
    fn value(
        &self,
        block: &Block,
        content: Content,
        entry: usize,
        definitions: &mut Definitions,
    ) -> Option<Code> {
        let Usage { transfer, exchange, .. } = *self.usage;
        let (primitive, has_loop) = (exchange.unit[entry], i64::from(block.units > 1));
        let rounds = Sum::of(entry as i64).with_term((exchange.rounds > 1).into(), ROUND);
        let position = rounds.clone().with_term(has_loop, "i");
        let reduction = transfer.op.map(|op| Reduction { transfer, exchange, op, primitive });
        let number = |member: usize| Sum::of(member as i64);
        let half = transfer.largest_count() / 2;
        let is_repeated = transfer.has(Flag::Twice) && block.units > half;
        let i = if is_repeated { format!("i % {half}") } else { "i".to_owned() };
        Some(match (content, reduction) {
            (Content::Stored { member, block: piece }, _) => {
                let image = exchange.side(member, Direction::Target)?;
                let (place, size) = (&image.blocks[piece], elements::size(self.usage.entry));
                let map = &self.usage.maps[place.datatype][0];
                let index = match has_loop {
                    0 => Sum::of(map.first()? / size),
                    _ => map.index(place.count, size, definitions)?,
                };
                let file = Loops { buffer: self.usage.buffers[&image.slot], ..*self };
                file.element(primitive, index.plus(place.offset / size), definitions)
            }
            (Content::Sent { member, block }, None) => {
                let [per_member, per_block, largest] = self.scales();
                let start = per_member * member as i64 + per_block * block as i64;
                let number = rounds.with_term(has_loop * exchange.unit.len() as i64, &i);
                let number = number.plus(start + self.earlier_rounds + 1);
                elements::from_number(primitive, number, largest, definitions)
            }
            (Content::Sent { member, .. }, Some(reduction)) => {
                let call = Code::from(reduction.input(definitions) + "(");
                call + number(member) + ", " + position + ")"
            }
            (Content::Reduced { first, end, skip }, Some(reduction)) => {
                let call = Code::from(reduction.result(definitions) + "(");
                let members = Code::from(number(first)) + ", " + number(end - 1);
                call + members + ", " + position.plus(skip as i64) + ")"
            }
            _ => unreachable!("only data has values"),
        })
    }

    /// Powers of ten, so that a value's digits show its sender and its block. Then the largest
    /// value.
    fn scales(&self) -> [i64; 3] {
        let exchange = self.usage.exchange;
        let above = |number: i64| 10_i64.pow(number.max(1).ilog10() + 1);
        let longest = exchange.blocks().map(|block| block.units as i64).max().unwrap_or(0);
        let span =
            longest * exchange.unit.len() as i64 + self.earlier_rounds + i64::from(exchange.rounds)
                - 1;
        let last_block = exchange.blocks().map(|block| match block.before {
            Content::Sent { block, .. } => block as i64,
            _ => 0,
        });
        let per_block = above(span).min(MOST_BLOCK_SCALE);
        let per_member = match last_block.max().unwrap_or(0) {
            0 => per_block.max(100),
            last => per_block * above(last).min(100),
        };
        [per_member, per_block, per_member * exchange.parts.len() as i64 + span]
    }
}

/// Where gaps are checked it differs by rank and by buffer, so that a copied gap shows.
pub fn background(
    entry: Primitive,
    checks_gaps: bool,
    is_send: bool,
    definitions: &mut Definitions,
) -> Code {
    let number = match checks_gaps {
        true => Sum::of(if is_send { -50 } else { -1 }).with_term(-1, "rank"),
        false => Sum::of(-1),
    };
    elements::from_number(entry, number, 0, definitions)
}

/// What stands before and after an index, to reach a `primitive` in an array of `entry`.
pub fn access(
    array: &str,
    entry: Primitive,
    primitive: Primitive,
    definitions: &mut Definitions,
) -> [String; 2] {
    let cast = match primitive == entry {
        true => String::new(),
        false => format!("*({} *)&", elements::c_type(primitive, definitions)),
    };
    [format!("{cast}{array}["), "]".to_owned()]
}

fn has_data(content: Content) -> bool {
    matches!(content, Content::Sent { .. } | Content::Reduced { .. } | Content::Stored { .. })
}
