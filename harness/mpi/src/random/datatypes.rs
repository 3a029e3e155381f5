//! Proposes datatypes: many descriptions of one signature.

use super::Choices;
use crate::calls::Primitive;
use crate::model::{Datatype, Indexing, Shape};
use strum::IntoEnumIterator;

/// What a plan's datatypes may do.
#[derive(Clone, Copy)]
pub struct Style {
    pub depth: usize,
    pub gaps: bool,
    /// Data that starts away from the buffer's address, on either side.
    pub offsets: bool,
    pub interleaves: bool,
    /// The largest extent to make on purpose.
    pub widest: u64,
}

/// The plainest datatype of a signature. Several primitives make a struct.
pub fn unit(random: &mut Choices<'_, '_>, primitives: &[Primitive]) -> Datatype {
    if let [primitive] = primitives {
        return Datatype::Primitive(*primitive);
    }
    let alignment = primitives.iter().map(|primitive| primitive.alignment()).max().unwrap_or(1);
    let mut fields =
        Vec::from_iter(primitives.iter().map(|primitive| (1, 0, Datatype::Primitive(*primitive))));
    let mut end: u64 = 0;
    let order = Vec::from_iter(0..fields.len());
    for index in if random.percent(25) { random.shuffled(order) } else { order } {
        let start = end.next_multiple_of(primitives[index].alignment());
        fields[index].1 = start as i64;
        end = start + extent(&fields[index].2) as u64;
    }
    let plain = Datatype::Struct(fields);
    let is_portable = Shape::of(&plain).is_ok();
    if is_portable { plain } else { plain.resized(0, end.next_multiple_of(alignment) as i64) }
}

/// Wraps `base` in constructors.
pub fn describe(random: &mut Choices<'_, '_>, base: Datatype, style: Style) -> Datatype {
    let mut datatype = base;
    for _ in 0..random.between(1, style.depth) {
        let Ok(shape) = Shape::of(&datatype) else { break };
        let wrapped = wrap(random, datatype.clone(), &shape, style);
        if Shape::of(&wrapped).is_ok_and(|shape| !shape.is_empty()) {
            datatype = wrapped;
        }
    }
    datatype
}

pub fn empty(random: &mut Choices<'_, '_>, base: Datatype) -> Datatype {
    match random.below(4) {
        0 => {
            Datatype::Vector { count: 2, length: 0, stride: 1, in_bytes: false, of: Box::new(base) }
        }
        1 => base.contiguous(0).resized(0, 16),
        _ => base.contiguous(0),
    }
}

fn extent(datatype: &Datatype) -> i64 {
    Shape::of(datatype).map_or(0, |shape| shape.extent())
}

fn wrap(random: &mut Choices<'_, '_>, inner: Datatype, shape: &Shape, style: Style) -> Datatype {
    let (extent, alignment) = (shape.extent(), shape.alignment as i64);
    let gap = |random: &mut Choices<'_, '_>| if style.gaps { random.number(0, 2) } else { 0 };
    let start = if style.offsets { random.number(-2, 3) } else { 0 };
    let of = Box::new(inner);
    match random.below(11) {
        0 => of.contiguous(random.pick([1, 2, 2, 3, 4, 10, 33])),
        1 | 2 => {
            let (count, length, in_bytes) =
                (random.pick([1, 2, 2, 3, 4, 17]), random.number(1, 3), random.percent(30));
            let stride = if in_bytes {
                length * extent + gap(random) * alignment
            } else {
                length + gap(random)
            };
            let sign = if style.offsets && random.percent(20) { -1 } else { 1 };
            Datatype::Vector { count, length, stride: sign * stride, in_bytes, of }
        }
        3 | 4 => {
            let (indexing, common) = (random.pick(Indexing::iter()), random.number(1, 2));
            let mut next = start;
            let blocks = (0..random.between(1, 4)).map(|_| {
                let length =
                    if indexing.has_one_length() { common } else { random.pick([1, 1, 2, 3, 0]) };
                let at = next;
                next += length + gap(random);
                (length, if indexing.in_bytes() { at * extent } else { at })
            });
            let blocks = blocks.collect();
            Datatype::Indexed {
                blocks: if random.percent(40) { random.shuffled(blocks) } else { blocks },
                indexing,
                of,
            }
        }
        5 => {
            let second = (start + 1 + gap(random)) * extent;
            let other =
                if random.percent(20) { empty(random, Datatype::INT) } else { (*of).clone() };
            let fields = vec![(1, start * extent, *of), (random.number(1, 2), second, other)];
            let fields = Datatype::Struct(random.shuffled(fields));
            if Shape::of(&fields).is_ok() {
                fields
            } else {
                fields.resized(start * extent, 5 * extent)
            }
        }
        6 if style.gaps => {
            let dim = |_| {
                let (subsize, before, after) =
                    (random.number(1, 3), start.rem_euclid(3), random.number(0, 1));
                [before + subsize + after, subsize, before]
            };
            let dims = (0..1 + start.rem_euclid(2) + extent / alignment % 2).map(dim).collect();
            Datatype::Subarray { dims, fortran: random.percent(50), of }
        }
        // Consecutive elements interleave, as the columns of a row-major matrix do.
        7 if style.interleaves => {
            let (stride, step) = random.pick([(64, 1), (1024, 1), (3, 2)]);
            let count = if step == 1 { random.number(2, 3) } else { 2 };
            Datatype::Vector { count, length: 1, stride, in_bytes: false, of }
                .resized(0, step * extent)
        }
        8 if style.gaps && random.percent(15) => {
            of.resized(0, extent + random.magnitude(256, style.widest).next_multiple_of(16) as i64)
        }
        9 if random.percent(30) => Datatype::Dup(of),
        _ => {
            let lower = if random.percent(50) {
                shape.span[0]
            } else {
                shape.span[0].min(0) - start * alignment
            };
            of.resized(lower, shape.span[1] - shape.span[0] + gap(random) * alignment)
        }
    }
}
