//! What a step uses, in the words that triggers are made of.
//!
//! Findings store these words, so a word keeps its meaning from release to release.

use itertools::Itertools;
use layerfuzz_core::Features;

use crate::model::{Communicator, Exchange, Pending, Resolved, Shape, Side, Structure};
use crate::plan::{
    Call, Datatype, Form, MatrixPart, Memory, Op, Order, Primitive, SendMode, Settings, Step,
    Transfer, settings,
};

pub const BYTES: &str = "bytes";
pub const COUNT: &str = "count";
pub const RANKS: &str = "ranks";
pub const REPEAT: &str = "repeat";
/// No algorithm is forced for the step's call.
pub const DEFAULT_ALGORITHM: &str = "algorithm=default";
pub const EMPTY_TYPE: &str = "empty-type";
pub const SETTING: &str = "set ";

/// The features of a step, without those that come from settings.
pub fn of_step(step: &Step, resolved: &Resolved, world: usize) -> Features {
    let mut features = Features::default();
    let comm = &resolved.comm;
    let mut amounts = vec![(RANKS, comm.size() as u64)];
    features.tags.insert(format!("comm={}", if comm.is_inter() { "inter" } else { "intra" }));
    features.tags.extend((comm.size() < world).then(|| "subset".to_owned()));
    features
        .tags
        .extend((!comm.members.is_sorted() && !comm.is_inter()).then(|| "reordered".to_owned()));
    match (step, &resolved.exchange) {
        (Step::Transfer(transfer), Some(exchange)) => {
            features.tags.extend(options(transfer, comm));
            features.tags.extend(data(transfer, exchange).map(String::from));
            features.tags.extend(exchange.unit.iter().copied().map(type_tag));
            let derived = transfer
                .datatypes()
                .flat_map(Datatype::nodes)
                .filter(|node| node.primitive().is_none());
            features.tags.extend(derived.map(|node| format!("constructor={}", node.constructor())));
            let count = transfer.counts.iter().copied().max().unwrap_or(0);
            amounts.extend([
                (BYTES, exchange.largest_block()),
                (COUNT, count),
                (REPEAT, transfer.repeat.into()),
            ]);
        }
        (Step::Create(create), _) => {
            features.tags.insert(format!("call={}", create.method.name()));
            amounts.push((REPEAT, create.repeat.into()));
        }
        (Step::Finalize, _) => features.tags.extend(["call=finalize".to_owned()]),
        (Step::Wait(_) | Step::Free(_), _) => {
            let kind = |pending: &Pending| {
                if pending.call == Call::Send { "message" } else { "collective" }
            };
            features.tags = resolved
                .pending
                .iter()
                .map(|pending| format!("outstanding={} {}", pending.form, kind(pending)))
                .collect();
            features.tags.insert(if let Step::Wait(by) = step {
                format!("wait={by}")
            } else {
                "call=free".to_owned()
            });
        }
        _ => features.tags.clear(),
    }
    features.amounts.extend(amounts.into_iter().map(|(name, amount)| (name.to_owned(), amount)));
    features
}

pub fn type_tag(primitive: Primitive) -> String {
    format!("type={}", primitive.name())
}

pub fn setting_tags(settings: &Settings) -> impl Iterator<Item = String> {
    settings.iter().map(|(name, value)| setting_tag(name, value))
}

pub fn setting_tag(name: &str, value: &str) -> String {
    format!("{SETTING}{name}={value}")
}

/// A collective, and whether it is in a form that uses the non-blocking algorithms.
pub fn tuned_subject(transfer: &Transfer) -> (Call, bool) {
    (transfer.call, matches!(transfer.form, Form::Nonblocking | Form::Persistent))
}

pub fn forced_subjects(settings: &Settings) -> Vec<(Call, bool)> {
    settings
        .keys()
        .filter(|name| settings::is_algorithm(name))
        .filter_map(|name| settings::subject(name))
        .collect()
}

pub fn add_algorithm_tag(features: &mut Features, step: &Step, forced: &[(Call, bool)]) {
    if !matches!(step, Step::Transfer(transfer) if forced.contains(&tuned_subject(transfer))) {
        features.tags.insert(DEFAULT_ALGORITHM.to_owned());
    }
}

/// All features of a step in a plan with these settings.
pub fn under(settings: &Settings, step: &Step, resolved: &Resolved, world: usize) -> Features {
    let mut features = of_step(step, resolved, world);
    features.tags.extend(setting_tags(settings));
    add_algorithm_tag(&mut features, step, &forced_subjects(settings));
    features
}

fn options(transfer: &Transfer, comm: &Communicator) -> Vec<String> {
    let mut tags = vec![format!("call={}", transfer.call), format!("form={}", transfer.form)];
    tags.extend(transfer.op.map(|op| format!("op={op}")));
    tags.extend(transfer.flags.iter().map(ToString::to_string));
    tags.extend(transfer.topology.map(|letter| format!("topology={letter}")));
    let has_topology = matches!(comm.structure, Structure::Topology { .. });
    tags.extend(has_topology.then(|| format!("topology={}", comm.kind())));
    tags.extend((transfer.mode != SendMode::Standard).then(|| format!("mode={}", transfer.mode)));
    let switches = [
        ("user-op", transfer.op.is_some_and(Op::is_user)),
        (
            "root=other",
            transfer.call.has_root() && transfer.root != 0 && transfer.call != Call::Send,
        ),
        ("root=0", transfer.call.has_root() && transfer.root == 0 && transfer.call != Call::Send),
        ("to-self", transfer.call == Call::Send && transfer.root == transfer.to),
        ("permuted", transfer.order != Order::Ascending),
        ("holes", transfer.hole != 0),
        ("unaligned", transfer.skew != 0),
        ("remapped", transfer.memory == Memory::Remapped),
        ("twin-neighbors", transfer.call.is_neighborhood() && comm.has_twin_neighbors()),
    ];
    tags.extend(switches.into_iter().filter(|switch| switch.1).map(|switch| switch.0.to_owned()));
    tags
}

/// What is unusual about the counts and the datatypes.
pub fn data(transfer: &Transfer, exchange: &Exchange) -> impl Iterator<Item = &'static str> {
    let used = exchange
        .blocks()
        .map(|block| block.datatype)
        .unique()
        .map(|index| &exchange.datatypes[index])
        .collect_vec();
    let any =
        |test: fn(&Shape) -> bool| used.iter().any(|(_, shape)| !shape.is_empty() && test(shape));
    let matrix = |test: fn(i64, i64, MatrixPart) -> bool| {
        used.iter().any(|used| matches!(used.0, Datatype::Matrix { rows, leading, part, .. } if test(rows, leading, part)))
    };
    let units = exchange.blocks().map(|block| block.units).collect_vec();
    let counts = transfer.counts.iter().filter(|count| **count != 0);
    let is_idle = |part: &[Option<Side>; 2]| {
        let blocks = part.iter().flatten().flat_map(|side| &side.blocks);
        blocks.map(|block| block.units).max() == Some(0)
    };
    let switches = [
        ("zero-count", units.contains(&0)),
        ("no-data", !units.is_empty() && units.iter().all(|units| *units == 0)),
        ("idle-rank", exchange.parts.iter().any(is_idle) && units.iter().any(|units| *units > 0)),
        ("uneven-counts", !counts.into_iter().all_equal()),
        ("derived", used.iter().any(|used| used.0.primitive().is_none())),
        ("mixed-types", used.len() > 1),
        ("mixed-sizes", !used.iter().map(|used| used.1.units).all_equal()),
        (EMPTY_TYPE, used.iter().any(|used| used.1.is_empty())),
        ("mixed-signature", exchange.unit.len() > 1),
        (
            "gaps",
            any(|shape| {
                shape.size as i64 != shape.extent()
                    || shape.size as i64 != shape.span[1] - shape.span[0]
            }),
        ),
        ("offset-data", any(|shape| shape.span[0] != 0)),
        ("negative-offset", any(|shape| shape.span[0] < 0)),
        ("loose-bound", any(|shape| shape.lower != shape.span[0])),
        ("interleaved", any(|shape| shape.span[1] - shape.span[0] > shape.extent())),
        ("unordered", any(|shape| !shape.layout.runs.is_sorted_by_key(|run| run.offset))),
        ("padded", matrix(|rows, leading, _| rows != leading)),
        ("trapezoid", matrix(|_, _, part| part != MatrixPart::General)),
        ("unit-diagonal", matrix(|_, _, part| part.is_strict())),
    ];
    switches.into_iter().filter(|switch| switch.1).map(|switch| switch.0)
}
