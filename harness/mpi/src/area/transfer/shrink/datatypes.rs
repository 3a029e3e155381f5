//! Simpler datatypes.

use std::collections::BTreeSet;

use crate::area::smaller_numbers;
use crate::area::transfer::{data_properties, round_counts};
use crate::calls::Primitive;
use crate::model::features::Property;
use crate::model::{Datatype, Exchange, Indexing, MatrixPart, Resolved, Shape, Transfer};
use itertools::{Itertools, chain};

pub fn simpler_datatypes(transfer: &Transfer, resolved: &Resolved) -> Vec<Transfer> {
    let mut lists = Vec::new();
    let unit = resolved.exchange.iter().flat_map(|exchange| &exchange.unit).copied();
    for primitive in
        [Primitive::INT, Primitive::DOUBLE, Primitive::DOUBLE_INT].into_iter().chain(unit).dedup()
    {
        lists.extend(canonical_lists(primitive));
    }
    let of_ints = |list: &[Datatype]| list.iter().map(|it| it.built_of(&Datatype::INT)).collect();
    lists.push((of_ints(&transfer.send), of_ints(&transfer.recv)));
    for datatype in transfer.send.iter().chain(&transfer.recv) {
        let one = vec![datatype.clone()];
        lists.extend([
            (one.clone(), one.clone()),
            (one.clone(), transfer.recv.clone()),
            (transfer.send.clone(), one),
        ]);
    }
    for old in transfer.send.iter().chain(&transfer.recv).dedup() {
        for new in simpler(old) {
            let replaced = |list: &[Datatype]| {
                list.iter().map(|own| if own == old { new.clone() } else { own.clone() }).collect()
            };
            lists.push((replaced(&transfer.send), replaced(&transfer.recv)));
        }
    }
    lists.extend(
        smaller_matrices(transfer).into_iter().map(|matrix| (vec![matrix.clone()], vec![matrix])),
    );

    // A candidate that is unusual in a new way might fail for a new reason.
    let unusual = |transfer: &Transfer| {
        let exchange = Exchange::new(transfer, &resolved.comm).ok()?;
        let properties = data_properties(transfer, &exchange);
        Some(BTreeSet::from_iter(properties.filter(|it| *it != Property::UnevenCounts)))
    };
    let before = unusual(transfer).unwrap_or_default();
    let variants =
        lists.into_iter().flat_map(|(send, recv)| retyped(transfer, resolved, send, recv));
    chain!(simpler_targets(transfer), variants)
        .filter(|variant| unusual(variant).is_some_and(|after| after.is_subset(&before)))
        .collect()
}

/// Other datatypes in the window or the file. Where the buffer's is the same, it changes too.
fn simpler_targets(transfer: &Transfer) -> Vec<Transfer> {
    let Some(primitive) = transfer.primitives().next().filter(|_| transfer.call.has_target())
    else {
        return Vec::new();
    };
    let mut lists = canonical_lists(primitive).into_iter().map(|(list, _)| list).collect_vec();
    for (index, old) in transfer.target.iter().enumerate() {
        lists.push(vec![old.clone()]);
        lists.push([&transfer.target[..index], &transfer.target[index + 1..]].concat());
        lists.extend(simpler(old).into_iter().map(|new| {
            let mut list = transfer.target.clone();
            list[index] = new;
            list
        }));
    }
    let is_shared = transfer.send == transfer.target;
    let with = |target: Vec<Datatype>| {
        let everywhere = is_shared.then(|| {
            transfer.with(|to| {
                (to.send, to.recv, to.target) = (target.clone(), target.clone(), target.clone())
            })
        });
        chain!(everywhere, [Transfer { target, ..transfer.clone() }])
    };
    lists.into_iter().filter(|list| !list.is_empty()).flat_map(with).map(round_counts).collect()
}

/// The transfer with other datatypes: with as many values as before, and with as many bytes.
pub fn retyped(
    transfer: &Transfer,
    resolved: &Resolved,
    send: Vec<Datatype>,
    recv: Vec<Datatype>,
) -> Vec<Transfer> {
    let unit_bytes = |shape: &Shape| shape.size.checked_div(shape.units);
    let old = resolved
        .exchange
        .iter()
        .flat_map(|exchange| &exchange.datatypes)
        .find_map(|known| unit_bytes(&known.1));
    let new = send.iter().chain(&recv).find_map(|datatype| unit_bytes(&Shape::of(datatype).ok()?));
    let mut same_values = Transfer { send, recv, ..transfer.clone() };
    // The datatype in a window or a file must keep matching them.
    let element =
        same_values.primitives().next().filter(|it| transfer.primitives().any(|old| old != *it));
    if let Some(element) = element.map(Datatype::Primitive) {
        same_values.target = transfer.target.iter().map(|it| it.built_of(&element)).collect();
    }
    let same_bytes =
        same_values.with_counts(|count| (count * old.unwrap_or(1)).div_ceil(new.unwrap_or(1)));
    // A threshold may count elements, of which the new datatypes have more or fewer.
    let scaled = [2, 4].map(|times| same_bytes.with_counts(|count| count * times));
    [same_values, same_bytes].into_iter().chain(scaled).map(round_counts).dedup().collect()
}

/// The plainest datatype of each unusual kind, on each side, so that one bug gets one minimal case.
fn canonical_lists(primitive: Primitive) -> Vec<(Vec<Datatype>, Vec<Datatype>)> {
    let plain = Datatype::Primitive(primitive);
    let extent = Shape::of(&plain).map_or(0, |shape| shape.extent());
    let at = |places: &[i64]| {
        let blocks = places.iter().map(|place| (1, *place)).collect();
        Datatype::Indexed { blocks, indexing: Indexing::Indexed, of: Box::new(plain.clone()) }
    };
    let strided = |stride| Datatype::Vector {
        count: 2,
        length: 1,
        stride,
        in_bytes: false,
        of: Box::new(plain.clone()),
    };
    let kinds = [
        plain.clone().contiguous(2),
        plain.clone().contiguous(0),
        plain.clone().resized(0, 2 * extent),
        strided(2),
        at(&[1]),
        at(&[-1]),
        at(&[1, 0]),
        plain.clone().resized(-extent, extent),
        at(&[1]).resized(0, 2 * extent),
        strided(3).resized(0, 2 * extent),
    ];
    let only_plain = vec![plain.clone()];
    let mut lists = vec![(only_plain.clone(), only_plain.clone())];
    for kind in kinds {
        for list in
            [vec![kind.clone()], vec![kind.clone(), plain.clone()], vec![plain.clone(), kind]]
        {
            lists.extend([
                (list.clone(), list.clone()),
                (list.clone(), only_plain.clone()),
                (only_plain.clone(), list),
            ]);
        }
    }
    lists
}

/// One change to one node.
fn simpler(datatype: &Datatype) -> Vec<Datatype> {
    let mut variants = datatype.children().into_iter().cloned().collect_vec();
    let mut change = |edit: &dyn Fn(&mut Datatype)| {
        let mut changed = datatype.clone();
        edit(&mut changed);
        variants.push(changed);
    };
    let lower = |number: i64| {
        [0, 1, 2, number / 2, number - number.signum()]
            .into_iter()
            .filter(move |to| to.abs() < number.abs())
            .unique()
    };
    for slot in 0..numbers(&mut datatype.clone()).len() {
        for to in lower(*numbers(&mut datatype.clone())[slot]) {
            change(&|changed| *numbers(changed)[slot] = to);
        }
    }
    for index in 0..8 {
        change(&|changed| match changed {
            Datatype::Indexed { blocks, .. } if index < blocks.len() => drop(blocks.remove(index)),
            Datatype::Struct(fields) if index < fields.len() => drop(fields.remove(index)),
            Datatype::Subarray { dims, .. } if index < dims.len() => drop(dims.remove(index)),
            _ => {}
        });
    }
    for (index, child) in datatype.children().into_iter().enumerate() {
        for new in simpler(child) {
            change(&|changed| *changed.children_mut()[index] = new.clone());
        }
    }
    match Shape::of(datatype).ok().filter(|_| datatype.primitive().is_none()) {
        Some(shape) => variants.push(Datatype::INT.contiguous(shape.units as i64)),
        None => variants.extend([Primitive::INT, Primitive::DOUBLE].map(Datatype::Primitive)),
    }
    variants.retain(|variant| variant != datatype);
    variants
}

fn numbers(datatype: &mut Datatype) -> Vec<&mut i64> {
    match datatype {
        Datatype::Contiguous { count, .. } => vec![count],
        Datatype::Vector { count, length, stride, .. } => vec![count, length, stride],
        Datatype::Indexed { blocks, .. } => {
            blocks.iter_mut().take(8).flat_map(|(length, at)| [length, at]).collect()
        }
        Datatype::Struct(fields) => {
            fields.iter_mut().take(8).flat_map(|(length, at, _)| [length, at]).collect()
        }
        Datatype::Subarray { dims, .. } => dims.iter_mut().flatten().collect(),
        Datatype::Resized { lower, extent, .. } => vec![lower, extent],
        Datatype::Primitive(_) | Datatype::Dup(_) | Datatype::Matrix { .. } => Vec::new(),
    }
}

fn smaller_matrices(transfer: &Transfer) -> Vec<Datatype> {
    let Datatype::Matrix { rows, columns, part, of, .. } = transfer.send[0] else {
        return Vec::new();
    };
    let heights = smaller_numbers(rows as u64).map(u64::cast_signed).chain([rows]);
    let sizes = heights.cartesian_product([1, 2, columns]).cartesian_product([0, 1]).collect_vec();
    let kinds = [Primitive::INT, of].into_iter().cartesian_product([MatrixPart::General, part]);
    let matrix = |((of, part), ((rows, columns), padding))| Datatype::Matrix {
        rows,
        columns,
        leading: rows + padding,
        part,
        of,
    };
    kinds
        .unique_by(|(of, part)| (of.name(), *part as u8))
        .cartesian_product(sizes)
        .map(matrix)
        .collect()
}
