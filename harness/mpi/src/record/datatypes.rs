//! Turns the datatypes in a log into those of a plan.

use std::cell::OnceCell;

use itertools::izip;
use serde::Deserialize;

use crate::calls::Primitive;
use crate::model::{Datatype, Indexing, Shape};

/// Names for one type, besides the one that a plan uses.
const ALIASES: [(&str, &str); 6] = [
    ("long_long_int", "long_long"),
    ("c_complex", "c_float_complex"),
    ("cxx_bool", "c_bool"),
    ("cxx_float_complex", "c_float_complex"),
    ("cxx_double_complex", "c_double_complex"),
    ("cxx_long_double_complex", "c_long_double_complex"),
];
/// A displacement past this is an address, as used with `MPI_BOTTOM`.
const LEAST_ADDRESS: i64 = 1 << 22;

/// As `MPI_Type_get_contents` gives it. One that the recorder cannot take apart has only a size.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoggedType {
    pub size: u64,
    pub name: String,
    combiner: String,
    lower: i64,
    extent: i64,
    ints: Vec<i64>,
    addresses: Vec<i64>,
    counts: Vec<i64>,
    is_fortran_order: bool,
    parts: Vec<LoggedType>,
    #[serde(skip)]
    converted: OnceCell<Option<(Datatype, u64)>>,
}

impl LoggedType {
    /// The same datatype in a plan, and how many counts of a plan one element is.
    pub fn exact(&self) -> Option<&(Datatype, u64)> {
        let convert = || {
            let datatype = self.convert()?;
            let units = Shape::of(&datatype).ok()?.units;
            Some((datatype, units))
        };
        self.converted.get_or_init(convert).as_ref()
    }

    /// The predefined type that all of its data has, if there is one.
    pub fn element(&self) -> Option<Primitive> {
        let mut elements = self.parts.iter().map(Self::element);
        match elements.next() {
            None => self.primitive(),
            Some(first) => first.filter(|_| elements.all(|other| other == first)),
        }
    }

    /// The same, as the datatype of a buffer that is `MPI_BOTTOM`. Its addresses become offsets.
    pub fn relative(&self) -> Option<(Datatype, u64)> {
        let mut datatype = self.convert()?;
        if let Datatype::Resized { of, .. } = datatype {
            datatype = *of;
        }
        let mut places = match &mut datatype {
            Datatype::Struct(fields) => Vec::from_iter(fields.iter_mut().map(|it| &mut it.1)),
            Datatype::Indexed { blocks, indexing, .. } if indexing.in_bytes() => {
                blocks.iter_mut().map(|it| &mut it.1).collect()
            }
            _ => return None,
        };
        let base = places.iter().map(|it| **it).min().filter(|it| *it >= LEAST_ADDRESS)? & !15;
        places.iter_mut().for_each(|place| **place -= base);
        if Shape::of(&datatype).is_err() {
            datatype = datatype
                .resized(0, self.extent.checked_add(self.lower - base)?.checked_add(15)? & !15);
        }
        let units = Shape::of(&datatype).ok()?.units;
        Some((datatype, units))
    }

    pub fn primitive(&self) -> Option<Primitive> {
        let name = self.name.strip_prefix("MPI_")?.to_lowercase();
        Primitive::named(ALIASES.iter().find(|it| it.0 == name).map_or(&name, |it| it.1))
    }

    fn convert(&self) -> Option<Datatype> {
        if self.combiner.is_empty() {
            return self.primitive().map(Datatype::Primitive);
        }
        let parts: Vec<_> = self.parts.iter().map(Self::convert).collect::<Option<_>>()?;
        let of = || parts.first().cloned().map(Box::new);
        // A constructor for large counts keeps all of its numbers in `counts`, except for the
        // number of a subarray's dimensions.
        let ints =
            &self.ints[..self.ints.len().min(if self.counts.is_empty() { usize::MAX } else { 1 })];
        let numbers = [ints, &self.addresses, &self.counts].concat();
        let combiner = self.combiner.to_lowercase();
        if let (Ok(indexing), [count, rest @ ..]) = (combiner.parse::<Indexing>(), &numbers[..]) {
            let lengths = if indexing.has_one_length() { 1 } else { (*count).try_into().ok()? };
            let (lengths, places) = rest.split_at_checked(lengths)?;
            let blocks = lengths.iter().copied().cycle().zip(places.iter().copied()).collect();
            return Some(Datatype::Indexed { blocks, indexing, of: of()? });
        }
        Some(match (combiner.as_str(), &numbers[..]) {
            ("dup", _) => Datatype::Dup(of()?),
            ("contiguous", &[count]) => of()?.contiguous(count),
            ("resized", &[lower, extent]) => of()?.resized(lower, extent),
            ("vector" | "hvector", &[count, length, stride]) => Datatype::Vector {
                count,
                length,
                stride,
                in_bytes: combiner == "hvector",
                of: of()?,
            },
            ("struct", [_, rest @ ..]) => {
                let (lengths, places) = rest.split_at_checked(parts.len())?;
                let fields = izip!(lengths.iter().copied(), places.iter().copied(), parts);
                let plain = Datatype::Struct(fields.collect());
                // Where libraries differ on its extent, it gets the one that this library gave it.
                if Shape::of(&plain).is_ok() {
                    plain
                } else {
                    plain.resized(self.lower, self.extent)
                }
            }
            ("subarray", [count, rest @ ..]) => {
                let count = usize::try_from(*count).ok().filter(|it| 3 * it <= rest.len())?;
                let dims = (0..count).map(|at| [0, 1, 2].map(|list| rest[list * count + at]));
                Datatype::Subarray {
                    dims: dims.collect(),
                    fortran: self.is_fortran_order,
                    of: of()?,
                }
            }
            _ => return None,
        })
    }
}
