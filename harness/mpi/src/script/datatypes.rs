//! The calls that build datatypes.

use super::{call, constant, int};
use crate::model::{Datatype, Indexing};
use layerfuzz_rank::script::{Arg, Handle, HandleKind, Script};

/// Builds and commits `datatype`, with handles from `*next` on, and gives what names it.
/// With `is_large`, it uses the constructors whose counts have 64 bits.
pub fn commit(datatype: &Datatype, is_large: bool, next: &mut u32, script: &mut Script) -> Arg {
    let built = build(datatype, is_large, *next, script);
    if let Arg::Value(handle) = built {
        script.push(call("MPI_Type_commit", [Arg::Pointer(handle)]));
        *next += 1;
    }
    built
}

pub fn free(datatype: &Arg) -> Script {
    match datatype {
        Arg::Value(handle) => vec![call("MPI_Type_free", [Arg::Pointer(*handle)])],
        _ => Vec::new(),
    }
}

/// Uses handle `index` for the result, and those above it while building.
fn build(datatype: &Datatype, is_large: bool, index: u32, script: &mut Script) -> Arg {
    if let Some(expanded) = datatype.expand_matrix() {
        return build(&expanded, is_large, index, script);
    }
    let parts = (index + 1..).zip(datatype.children());
    let parts = Vec::from_iter(parts.map(|(index, child)| build(child, is_large, index, script)));
    let narrow = |values: &mut dyn Iterator<Item = i64>| match is_large {
        true => Arg::Counts(values.collect()),
        false => Arg::Ints(values.map(|value| value as i32).collect()),
    };
    let wide = if is_large { Arg::Counts } else { Arg::Addresses };
    let of = || parts[0].clone();
    let (function, mut args) = match datatype {
        Datatype::Primitive(primitive) => return constant(&primitive.constant()),
        Datatype::Matrix { .. } => unreachable!("expanded above"),
        Datatype::Dup(_) => ("MPI_Type_dup", vec![of()]),
        Datatype::Contiguous { count, .. } => ("MPI_Type_contiguous", vec![Arg::Int(*count), of()]),
        Datatype::Vector { count, length, stride, in_bytes, .. } => {
            let function = if *in_bytes { "MPI_Type_create_hvector" } else { "MPI_Type_vector" };
            (function, vec![Arg::Int(*count), Arg::Int(*length), Arg::Int(*stride), of()])
        }
        Datatype::Indexed { blocks, indexing, .. } => {
            let mut lengths = blocks.iter().map(|block| block.0);
            let mut places = blocks.iter().map(|block| block.1);
            let lengths = if indexing.has_one_length() {
                Arg::Int(lengths.next().unwrap_or(0))
            } else {
                narrow(&mut lengths)
            };
            let places =
                if indexing.in_bytes() { wide(places.collect()) } else { narrow(&mut places) };
            let function = match indexing {
                Indexing::Indexed => "MPI_Type_indexed",
                Indexing::Hindexed => "MPI_Type_create_hindexed",
                Indexing::IndexedBlock => "MPI_Type_create_indexed_block",
                Indexing::HindexedBlock => "MPI_Type_create_hindexed_block",
            };
            (function, vec![int(blocks.len()), lengths, places, of()])
        }
        Datatype::Struct(fields) => {
            let lengths = narrow(&mut fields.iter().map(|field| field.0));
            let places = wide(fields.iter().map(|field| field.1).collect());
            (
                "MPI_Type_create_struct",
                vec![int(fields.len()), lengths, places, Arg::Datatypes(parts.clone())],
            )
        }
        Datatype::Subarray { dims, fortran, .. } => {
            let [sizes, subsizes, starts] =
                [0, 1, 2].map(|column| narrow(&mut dims.iter().map(|dim| dim[column])));
            let order = constant(if *fortran { "MPI_ORDER_FORTRAN" } else { "MPI_ORDER_C" });
            (
                "MPI_Type_create_subarray",
                vec![int(dims.len()), sizes, subsizes, starts, order, of()],
            )
        }
        Datatype::Resized { lower, extent, .. } => {
            ("MPI_Type_create_resized", vec![of(), Arg::Int(*lower), Arg::Int(*extent)])
        }
    };
    let handle = Handle(HandleKind::Datatype, index);
    args.push(Arg::Pointer(handle));
    let suffix = if is_large && !matches!(datatype, Datatype::Dup(_)) { "_c" } else { "" };
    script.push(call(&[function, suffix].concat(), args));
    script.extend(parts.iter().flat_map(free));
    Arg::Value(handle)
}
