//! Where the values of a datatype lie, as an expression in the number `i` of a value.

use itertools::Itertools;

use super::super::code::{Definitions, Sum};
use crate::calls::{Primitive, TypeClass};
use crate::model::Shape;

/// The most values in one element that are looked at, and that are listed one by one.
const MOST_VALUES: u64 = 1 << 22;
const MOST_LISTED: usize = 128;

/// The places in bytes, in one element, of one entry of the signature that the datatype repeats.
pub struct TypeMap {
    offsets: Vec<i64>,
    extent: i64,
}

/// One of the nested loops that visit the values.
#[derive(Clone, Copy)]
struct Level {
    count: u64,
    stride: i64,
}

impl TypeMap {
    /// One for each entry of the shape's unit.
    pub fn all(shape: &Shape) -> Option<Vec<Self>> {
        if shape.units * shape.unit.len() as u64 > MOST_VALUES {
            return None;
        }
        let empty = |_| Self { offsets: Vec::new(), extent: shape.extent() };
        let mut maps = shape.unit.iter().map(empty).collect_vec();
        let (mut segments, mut rest) = (shape.layout.segments.iter(), 0..0);
        for _ in 0..shape.units {
            for (map, primitive) in maps.iter_mut().zip(&shape.unit) {
                for (part, length) in parts(*primitive).enumerate() {
                    if rest.is_empty() {
                        rest = segments.next().map(|it| it.offset..it.offset + it.length as i64)?;
                    }
                    map.offsets.extend((part == 0).then_some(rest.start));
                    rest.start += length as i64;
                }
            }
        }
        Some(maps)
    }

    pub fn first(&self) -> Option<i64> {
        self.offsets.first().copied()
    }

    pub fn is_aligned_to(&self, size: i64) -> bool {
        self.offsets.iter().chain([&self.extent]).all(|offset| offset % size == 0)
    }

    /// For `count` elements in an array whose entries have `size` bytes. `None` if the offsets
    /// follow no rule, and are too many to list.
    pub fn index(&self, count: u64, size: i64, definitions: &mut Definitions) -> Option<Sum> {
        let offsets = self.offsets.iter().map(|offset| offset / size).collect_vec();
        let elements = Level { count, stride: self.extent / size };
        if let Some(levels) = levels(&offsets) {
            return Some(nested(offsets[0], levels.into_iter().chain([elements])));
        }
        let length = Some(offsets.len()).filter(|length| *length <= MOST_LISTED)?;
        let offsets = offsets.iter().map(ToString::to_string).collect_vec();
        let table = definitions.table("offsets", "long", &offsets);
        Some(match count {
            1 => Sum::of(0).with_term(1, &format!("{table}[i]")),
            _ => Sum::of(0)
                .with_term(1, &format!("{table}[i % {length}]"))
                .with_term(elements.stride, &format!("i / {length}")),
        })
    }
}

/// The lengths of the parts of a value, between which there may be padding.
fn parts(primitive: Primitive) -> impl Iterator<Item = u64> {
    let first = primitive.significant_width();
    let second = match primitive.class() {
        TypeClass::Complex => Some(first),
        _ => primitive.is_pair().then_some(4),
    };
    [first].into_iter().chain(second)
}

/// The innermost comes first.
fn levels(offsets: &[i64]) -> Option<Vec<Level>> {
    let (mut starts, mut levels) = (offsets.to_vec(), Vec::new());
    while let [first, second, ..] = starts[..] {
        let stride = second - first;
        let run =
            |rest: &[i64]| 1 + rest.windows(2).take_while(|it| it[1] - it[0] == stride).count();
        let count = run(&starts);
        if !starts.chunks(count).all(|chunk| run(chunk) == count) {
            return None;
        }
        levels.push(Level { count: count as u64, stride });
        starts = starts.into_iter().step_by(count).collect();
    }
    Some(levels)
}

fn nested(start: i64, levels: impl Iterator<Item = Level>) -> Sum {
    let join = |inner: Level, outer: Level| match outer.stride == inner.count as i64 * inner.stride
    {
        true => Ok(Level { count: inner.count.saturating_mul(outer.count), ..inner }),
        false => Err((inner, outer)),
    };
    let levels = levels.filter(|level| level.count > 1).coalesce(join).collect_vec();
    let (mut sum, mut inside) = (Sum::of(start), 1_u64);
    for (depth, Level { count, stride }) in levels.iter().enumerate() {
        let mut term = if inside == 1 { "i".to_owned() } else { format!("i / {inside}") };
        if depth + 1 < levels.len() {
            term += &format!(" % {count}");
        }
        sum = sum.with_term(*stride, &term);
        inside = inside.saturating_mul(*count);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::parse_datatypes;

    #[test]
    fn regular_datatypes_get_a_formula_and_others_a_table() {
        let table = [
            ("contiguous(3,int)", 2, "i"),
            ("vector(3,2,4,int)", 1, "4 * (i / 2) + i % 2"),
            ("vector(3,2,4,int)", 2, "10 * (i / 6) + 4 * (i / 2 % 3) + i % 2"),
            ("vector(2,1,-3,int)", 1, "-3 * i"),
            ("indexed([1],[1],int)", 5, "i + 1"),
            ("indexed([3,1],[4,0],int)", 2, "7 * (i / 4) + offsets[i % 4]"),
        ];
        for (text, count, expected) in table {
            let shape = Shape::of(&parse_datatypes(text).unwrap()[0]).unwrap();
            let map = &TypeMap::all(&shape).unwrap()[0];
            let index = map.index(count, 4, &mut Definitions::default()).unwrap();
            assert_eq!(index.to_string(), expected, "{text}");
        }
    }
}
