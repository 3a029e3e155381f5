//! A datatype as strided arrays, which is all that a sibling can describe.

use itertools::Itertools;

use crate::calls::{Primitive, TypeClass};
use crate::model::features::{Property, Tag};
use crate::model::{Datatype, Shape};

/// What every sibling calls the features of a datatype. See [`super::Api::phrase`].
pub const PHRASES: &[(Tag, &str)] = &[
    (Tag::Property(Property::Gaps), "with a stride"),
    (Tag::Property(Property::Derived), ""),
    (Tag::Property(Property::MixedTypes), "with different strides"),
];

/// The most values in one element that are looked at one by one.
const MOST_VALUES: u64 = 256;

/// Values of one type that lie equally far apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strided {
    pub primitive: Primitive,
    /// Of the first value, in bytes.
    pub offset: i64,
    pub count: u64,
    /// In values. 1 leaves no gaps.
    pub stride: u64,
}

impl Strided {
    /// One for each entry of the signature, for this many repeats of it. `None` if the values of an
    /// entry do not ascend by a whole stride.
    pub fn all(datatype: &Datatype, count: u64) -> Option<Vec<Self>> {
        let shape = Shape::of(datatype).ok().filter(|it| !it.is_empty())?;
        if let (&[primitive], true) = (&shape.unit[..], shape.layout.is_dense()) {
            let offset = shape.layout.segments[0].offset;
            return (!primitive.is_pair())
                .then(|| vec![Self { primitive, offset, count, stride: 1 }]);
        }
        let offsets = value_offsets(&shape)?;
        let of_entry = |(entry, &primitive): (usize, &Primitive)| {
            let own = offsets.iter().skip(entry).step_by(shape.unit.len());
            let next_element = (count > shape.units).then_some(offsets[entry] + shape.extent());
            let steps = own.copied().chain(next_element).tuple_windows().map(|(a, b)| b - a);
            let size = size(primitive) as i64;
            let step = steps.dedup().at_most_one().ok()?.unwrap_or(size);
            let stride = (step > 0 && step % size == 0).then_some((step / size) as u64)?;
            Some(Self { primitive, offset: offsets[entry], count, stride })
        };
        shape.unit.iter().enumerate().map(of_entry).collect()
    }

    /// For a datatype with one entry in its signature.
    pub fn one(datatype: &Datatype, count: u64) -> Option<Self> {
        Self::all(datatype, count)?.into_iter().exactly_one().ok()
    }

    pub fn bytes(self) -> u64 {
        self.count * size(self.primitive)
    }
}

/// As `sizeof` gives it.
pub fn size(primitive: Primitive) -> u64 {
    primitive.width() * if primitive.class() == TypeClass::Complex { 2 } else { 1 }
}

/// Where each value of one element starts, in the order in which they are sent.
fn value_offsets(shape: &Shape) -> Option<Vec<i64>> {
    let is_simple = shape.unit.iter().all(|it| it.is_dense())
        && shape.units * shape.unit.len() as u64 <= MOST_VALUES;
    let mut sizes = shape.unit.iter().map(|it| size(*it)).cycle();
    let mut offsets = Vec::new();
    for segment in is_simple.then_some(&shape.layout.segments)? {
        let mut used = 0;
        while used < segment.length {
            offsets.push(segment.offset + used as i64);
            used += sizes.next()?;
        }
    }
    Some(offsets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::parse_datatypes;

    #[test]
    fn only_values_that_lie_equally_far_apart_are_strided() {
        let strides = |text, count| {
            let all = Strided::all(&parse_datatypes(text).unwrap()[0], count)?;
            Some(all.iter().map(|it| (it.offset, it.stride)).collect_vec())
        };
        assert_eq!(strides("contiguous(3,int)", 6), Some(vec![(0, 1)]));
        assert_eq!(strides("resized(0,24,double)", 5), Some(vec![(0, 3)]));
        assert_eq!(strides("vector(3,1,2,int)", 3), Some(vec![(0, 2)]));
        // The next element starts right after the last value.
        assert_eq!(strides("vector(3,1,2,int)", 6), None);
        assert_eq!(strides("vector(2,2,3,int)", 4), None);
        assert_eq!(strides("resized(0,12,double)", 2), None);
        assert_eq!(strides("double_int", 1), None);
    }
}
