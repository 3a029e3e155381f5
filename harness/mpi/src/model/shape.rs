//! What a datatype means: its type map, signature and bounds.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::{Datatype, require};
use crate::calls::{Primitive, TypeClass};
use itertools::Itertools;
use layerfuzz_rank::script::{Layout, Segment};

/// The most separate segments of bytes in one element.
const MAX_SEGMENTS: usize = 4096;
/// The longest signature that is not a repeat of a shorter one.
const MAX_SIGNATURE: u64 = 256;
const MAX_OFFSET: i128 = 1 << 40;

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub layout: Arc<Layout>,
    /// The signature is `units` repeats of `unit`, which is as short as can be.
    pub unit: Vec<Primitive>,
    pub units: u64,
    /// As `MPI_Type_size` gives it.
    pub size: u64,
    pub lower: i64,
    /// Where the bytes of an element really start and end.
    pub span: [i64; 2],
    pub alignment: u64,
    /// How many elements can lie in a row before two of them overlap.
    pub most_elements: u64,
    /// Bounds were set by hand somewhere in it.
    resized: bool,
}

/// `length` elements of a child, from a displacement in bytes.
type Piece<'a> = (i64, i128, &'a Shape);

impl Shape {
    pub fn of(datatype: &Datatype) -> Result<Self, String> {
        static PREDEFINED: LazyLock<BTreeMap<Primitive, Shape>> = LazyLock::new(|| {
            let shape = |it| Shape { most_elements: u64::MAX, ..Shape::primitive(it) };
            Primitive::all().map(|primitive| (primitive, shape(primitive))).collect()
        });
        if let Datatype::Primitive(primitive) = datatype {
            return Ok(PREDEFINED[primitive].clone());
        }
        let mut shape = Self::build(datatype, false)?;
        shape.most_elements = shape.find_most_elements()?;
        Ok(shape)
    }

    pub fn extent(&self) -> i64 {
        self.layout.extent
    }

    pub fn is_empty(&self) -> bool {
        self.units == 0
    }

    /// The same endless run of elements, without its first `bytes` of data.
    pub fn starting_at(&self, mut bytes: u64) -> Self {
        let (mut layout, mut passed) =
            (Layout { extent: self.extent(), ..Layout::default() }, Vec::new());
        for &Segment { offset, length } in &self.layout.segments {
            let skipped = bytes.min(length);
            bytes -= skipped;
            passed.push(Segment { offset: offset + layout.extent, length: skipped });
            if skipped < length {
                let rest = Segment { offset: offset + skipped as i64, length: length - skipped };
                append(&mut layout.segments, rest);
            }
        }
        let passed = passed.into_iter().filter(|segment| segment.length > 0);
        passed.for_each(|segment| append(&mut layout.segments, segment));
        Self { layout: Arc::new(layout), ..self.clone() }
    }

    /// `bounds_unused` says that the parent replaces this type's bounds.
    fn build(datatype: &Datatype, bounds_unused: bool) -> Result<Self, String> {
        let child = |of: &Datatype| {
            let shape = Self::build(of, false)?;
            // Libraries differ on the bounds that copies of an empty type add up to.
            require!(
                !shape.is_empty(),
                "only contiguous, resized and struct take an empty datatype"
            );
            Ok(shape)
        };
        match datatype {
            Datatype::Primitive(primitive) => Ok(Self::primitive(*primitive)),
            Datatype::Dup(of) => Self::build(of, bounds_unused),
            Datatype::Contiguous { count, of } => {
                Self::join(&[(*count, 0, &Self::build(of, false)?)])
            }
            Datatype::Vector { count, length, stride, in_bytes, of } => {
                require!(
                    (0..=MAX_SEGMENTS as i64).contains(count),
                    "a vector has at most {MAX_SEGMENTS} blocks"
                );
                require!(
                    *length >= 0 && i32::try_from(*stride).is_ok(),
                    "a vector's numbers must fit an int"
                );
                let of = child(of)?;
                let stride = i128::from(*stride) * if *in_bytes { 1 } else { of.extent().into() };
                let blocks = (0..i128::from(*count)).map(|block| (*length, block * stride, &of));
                Self::join(&blocks.collect_vec())
            }
            Datatype::Indexed { blocks, indexing, of } => {
                let one_length = blocks.iter().map(|block| block.0).all_equal();
                require!(one_length || !indexing.has_one_length(), "{indexing} takes one length");
                let fits = indexing.in_bytes()
                    || blocks.iter().all(|block| i32::try_from(block.1).is_ok());
                require!(fits, "a displacement must fit an int");
                let of = child(of)?;
                let scale: i128 = if indexing.in_bytes() { 1 } else { of.extent().into() };
                let place = |&(length, at): &(i64, i64)| (length, i128::from(at) * scale, &of);
                Self::join(&blocks.iter().map(place).collect_vec())
            }
            Datatype::Struct(fields) => {
                let shapes: Vec<_> =
                    fields.iter().map(|field| Self::build(&field.2, false)).try_collect()?;
                let pieces = fields
                    .iter()
                    .zip(&shapes)
                    .map(|(field, shape)| (field.0, field.1.into(), shape));
                let pieces = pieces.collect_vec();
                let shape = Self::join(&pieces)?;
                // Libraries differ on a struct's padding, and on its members' explicit bounds.
                let is_plain =
                    |piece: &Piece<'_>| piece.0 > 0 && !piece.2.is_empty() && !piece.2.resized;
                let is_clear =
                    pieces.iter().all(is_plain) && shape.extent() % shape.alignment as i64 == 0;
                require!(
                    is_clear || bounds_unused,
                    "this struct has no portable extent: resize it"
                );
                Ok(shape)
            }
            Datatype::Subarray { dims, fortran, of } => Self::subarray(dims, *fortran, &child(of)?),
            Datatype::Resized { lower, extent, of } => {
                Self::build(of, true)?.with_bounds((*lower).into(), (*extent).into())
            }
            Datatype::Matrix { rows, columns, leading, of, .. } => {
                let fits =
                    (1..=*leading).contains(rows) && (1..=MAX_SEGMENTS as i64).contains(columns);
                require!(
                    fits && *leading < 1 << 30,
                    "a matrix needs 1 to `leading` rows, and 1 to {MAX_SEGMENTS} columns"
                );
                require!(of.blas_letter().is_some(), "BLACS has no precision `{}`", of.name());
                Self::build(&datatype.expand_matrix().expect("it is a matrix"), false)
            }
        }
    }

    fn primitive(primitive: Primitive) -> Self {
        let (width, alignment) = (primitive.width(), primitive.alignment());
        let segment = |offset: u64, length: u64| Segment { offset: offset as i64, length };
        let value = segment(0, primitive.significant_width());
        let (parts, size, extent) = match primitive.class() {
            TypeClass::Complex => (vec![value, segment(width, value.length)], 2 * width, 2 * width),
            _ if primitive.is_pair() => {
                (vec![value, segment(alignment, 4)], width + 4, 2 * alignment)
            }
            _ => (vec![value], width, width),
        };
        let mut layout = Layout { extent: extent as i64, ..Layout::default() };
        let next_starts = parts.iter().skip(1).map(|part| part.offset as u64).chain([extent]);
        for (part, next) in parts.iter().zip(next_starts) {
            let end = part.offset as u64 + part.length;
            append(&mut layout.segments, *part);
            layout.padding.extend((end < next).then(|| segment(end, next - end)));
        }
        let (layout, span) = (Arc::new(layout), [0, extent as i64]);
        Self { layout, unit: vec![primitive], units: 1, size, span, alignment, ..Self::default() }
    }

    fn subarray(dims: &[[i64; 3]], fortran: bool, of: &Self) -> Result<Self, String> {
        let fits = |&[size, subsize, start]: &[i64; 3]| {
            (1..1 << 20).contains(&size)
                && (1..=size).contains(&subsize)
                && (0..=size - subsize).contains(&start)
        };
        require!(
            (1..=4).contains(&dims.len()) && dims.iter().all(fits),
            "a subarray has 1 to 4 dimensions, and lies in its array"
        );
        require!(
            !of.resized || of.lower == 0,
            "a subarray's element has no explicit lower bound but 0"
        );
        let mut fastest_first = dims.to_vec();
        if !fortran {
            fastest_first.reverse();
        }
        fastest_first.iter().try_fold(of.clone(), |inner, &[size, subsize, start]| {
            let extent = i128::from(inner.extent());
            Self::join(&[(subsize, i128::from(start) * extent, &inner)])?
                .with_bounds(0, i128::from(size) * extent)
        })
    }

    fn with_bounds(mut self, lower: i128, extent: i128) -> Result<Self, String> {
        let is_usable =
            extent >= i128::from(!self.is_empty()) && extent % i128::from(self.alignment) == 0;
        require!(is_usable, "an extent is a positive multiple of the data's alignment");
        Arc::make_mut(&mut self.layout).extent = bounded(extent)?;
        Ok(Self { lower: bounded(lower)?, resized: true, ..self })
    }

    fn join(pieces: &[Piece<'_>]) -> Result<Self, String> {
        let mut shape = Self { alignment: 1, ..Self::default() };
        let (mut layout, mut bounds, mut span) = (Layout::default(), None, None);
        for &(length, at, of) in pieces {
            require!((0..=i32::MAX.into()).contains(&length), "a length is from 0 to {}", i32::MAX);
            let at = bounded(at)?;
            if length == 0 || of.is_empty() {
                continue;
            }
            require!(at % of.alignment as i64 == 0, "a displacement of {at} misaligns the data");
            let last = at + bounded(i128::from(length - 1) * i128::from(of.extent()))?;
            widen(&mut bounds, [at + of.lower, last + of.lower + of.extent()]);
            widen(&mut span, [at + of.span[0], last + of.span[1]]);
            for (joined, segments) in [
                (&mut layout.segments, &of.layout.segments),
                (&mut layout.padding, &of.layout.padding),
            ] {
                let spread =
                    of.layout.spread(segments, if segments.is_empty() { 0 } else { length as u64 });
                for segment in spread {
                    append(joined, Segment { offset: at + segment.offset, ..segment });
                    require!(
                        joined.len() <= MAX_SEGMENTS,
                        "a datatype has at most {MAX_SEGMENTS} separate parts"
                    );
                }
            }
            shape.size =
                bounded(i128::from(shape.size) + i128::from(length) * i128::from(of.size))? as u64;
            shape.extend_signature(&of.unit, of.units * length as u64)?;
            shape.alignment = shape.alignment.max(of.alignment);
            shape.resized |= of.resized;
        }
        let [lower, upper] = bounds.unwrap_or_default();
        layout.extent = bounded((upper - lower).into())?;
        Ok(Self { layout: Arc::new(layout), lower, span: span.unwrap_or_default(), ..shape })
    }

    fn extend_signature(&mut self, unit: &[Primitive], units: u64) -> Result<(), String> {
        if self.units == 0 || self.unit == unit {
            (self.unit, self.units) = (unit.to_vec(), self.units + units);
            return Ok(());
        }
        let length = self.unit.len() as u64 * self.units + unit.len() as u64 * units;
        require!(length <= MAX_SIGNATURE, "a mixed signature has at most {MAX_SIGNATURE} entries");
        let whole = [self.unit.repeat(self.units as usize), unit.repeat(units as usize)].concat();
        let repeats = |period: &usize| whole.chunks(*period).all_equal();
        let period = (1..whole.len()).find(repeats).unwrap_or(whole.len());
        (self.unit, self.units) = (whole[..period].to_vec(), (whole.len() / period) as u64);
        Ok(())
    }

    fn find_most_elements(&self) -> Result<u64, String> {
        let mut segments = [&self.layout.segments[..], &self.layout.padding[..]].concat();
        segments.sort_by_key(|segment| segment.offset);
        let end = |segment: &Segment| segment.offset + segment.length as i64;
        let is_apart =
            segments.iter().tuple_windows().all(|(first, next)| end(first) <= next.offset);
        require!(is_apart, "the parts of a datatype overlap");
        let extent = self.extent();
        if self.span[1] - self.span[0] <= extent {
            return Ok(u64::MAX);
        }
        require!(segments.len() <= 256, "an interleaved datatype has at most 256 separate parts");
        // The fewest extents by which one segment must move to meet another.
        let meeting = |(moved, met): (&Segment, &Segment)| {
            let steps = ((met.offset - end(moved)).div_euclid(extent) + 1).max(1);
            (moved.offset + steps * extent < end(met)).then_some(steps as u64)
        };
        Ok(segments
            .iter()
            .cartesian_product(&segments)
            .filter_map(meeting)
            .min()
            .unwrap_or(u64::MAX))
    }
}

pub fn bounded(bytes: i128) -> Result<i64, String> {
    require!(bytes.abs() <= MAX_OFFSET, "sizes and offsets are limited to 1 TiB");
    Ok(bytes as i64)
}

fn append(segments: &mut Vec<Segment>, segment: Segment) {
    match segments.last_mut() {
        Some(last) if last.offset + last.length as i64 == segment.offset => {
            last.length += segment.length
        }
        _ => segments.push(segment),
    }
}

fn widen(range: &mut Option<[i64; 2]>, [low, high]: [i64; 2]) {
    let [old_low, old_high] = range.unwrap_or([low, high]);
    *range = Some([old_low.min(low), old_high.max(high)]);
}

/// The fewest units that are a whole number of each of these datatypes. Zero if one is empty.
pub fn common_multiple(shapes: &[Shape]) -> u64 {
    fn divisor(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { divisor(b, a % b) }
    }
    let multiple =
        |known: u64, units: u64| known.saturating_mul(units / divisor(known, units).max(1));
    shapes.iter().map(|shape| shape.units).fold(1, multiple)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::parse_datatypes;

    fn shape(datatype: &str) -> Result<Shape, String> {
        Shape::of(&parse_datatypes(datatype)?[0])
    }

    #[test]
    fn type_maps_and_bounds_follow_the_standard() {
        type Segments = &'static [(i64, u64)];
        let table: [(&str, i64, i64, Segments); 6] = [
            ("vector(2,3,4,int)", 0, 28, &[(0, 12), (16, 12)]),
            ("vector(3,1,-2,double)", -32, 40, &[(0, 8), (-16, 8), (-32, 8)]),
            ("indexed([3,0,1],[4,9,0],int)", 0, 28, &[(16, 12), (0, 4)]),
            ("contiguous(2,resized(-4,12,int))", -4, 24, &[(0, 4), (12, 4)]),
            ("subarray([3,4],[2,2],[1,1],c,short)", 0, 24, &[(10, 4), (18, 4)]),
            ("matrix(3,2,4,strict_upper,int)", 0, 24, &[(0, 4), (16, 8)]),
        ];
        for (text, lower, extent, segments) in table {
            let shape = shape(text).unwrap();
            let found = Vec::from_iter(
                shape.layout.segments.iter().map(|segment| (segment.offset, segment.length)),
            );
            assert_eq!(
                (shape.lower, shape.extent(), &found[..]),
                (lower, extent, segments),
                "{text}"
            );
        }
    }

    #[test]
    fn interleaved_elements_are_counted_until_they_overlap() {
        assert_eq!(shape("resized(0,4,vector(2,1,5,int))").unwrap().most_elements, 5);
        assert_eq!(shape("resized(0,8,vector(2,1,3,int))").unwrap().most_elements, u64::MAX);
        assert!(shape("vector(2,2,1,int)").unwrap_err().contains("overlap"));
    }
}
