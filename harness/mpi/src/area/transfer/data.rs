//! Proposes a transfer's operator, datatypes and counts.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::convert::{least_count, without_unfit_flags};
use super::rules::takes_primitive;
use crate::area::Proposal;
use crate::calls::{
    Call, Capability, Etype, FilePointer, Op, Parameter, Pattern, Primitive, Variety, Views,
};
use crate::model::{Communicator, Datatype, Flag, PAST_INT, Shape, Transfer, check_filetype};
use crate::random::Breadth::{All, Basic, Common};
use crate::random::datatypes::{self, Style};
use crate::random::{Choices, Swarm, Switch};

const DERIVED_TYPES: Switch = Switch::data("derived types", 50, Common);
const GAPS: Switch = Switch::data("gaps", 70, Common);
const OFFSETS: Switch = Switch::data("offsets", 35, Common);
const INTERLEAVING: Switch = Switch::data("interleaving", 20, Common);
const STRUCTS: Switch = Switch::data("structs", 20, Common);
const MIXED_TYPES: Switch = Switch::data("mixed types", 50, Common);
const EMPTY_TYPES: Switch = Switch::data("empty types", 18, All);
const USER_OPS: Switch = Switch::data("user operators", 40, Common);
const ZERO_COUNTS: Switch = Switch::data("zero counts", 40, Basic);
/// A user operator is the only way to reduce a derived type, so it mostly comes with one.
const TYPED_USER_OPS: Switch = Switch::data("typed user operators", 60, Common);
const FORTRAN_TYPES: Switch = Switch::data("Fortran types", 20, All);
const DERIVED_TARGETS: Switch = Switch::data("derived targets", 55, Common);
const MIXED_FILETYPES: Switch = Switch::data("mixed filetypes", 50, Common);
/// The most bytes that all ranks read or write in one step, and that one thread sends.
const MOST_FILE_BYTES: u64 = 1 << 20;
const MOST_THREAD_BYTES: u64 = 128 << 10;

/// The size of a block. It is often one at which the library changes its protocol or algorithm.
pub fn draw_bytes(proposal: &mut Proposal<'_, '_, '_>) -> u64 {
    let (random, most) = (&mut *proposal.random, proposal.swarm.most_bytes);
    if most > PAST_INT && random.percent(75) {
        return PAST_INT + random.magnitude(1, most - PAST_INT);
    }
    let least = if proposal.swarm.has_small_messages() { 1 } else { most / 64 };
    let thresholds = proposal.thresholds.iter().filter(|size| (least..=most).contains(size));
    match random.below(4) {
        0 if thresholds.clone().next().is_some() => *random.pick(thresholds),
        1 => random.magnitude(least, most).next_power_of_two(),
        _ => random.magnitude(least, most),
    }
}

/// Where the library has no large-count calls, the generator then drops the step.
pub fn mark_large_counts(transfer: &mut Transfer) {
    if transfer.largest_count() >= PAST_INT {
        transfer.flags.insert(Flag::LargeCount);
    }
}

fn datatype_style(swarm: &Swarm) -> Style {
    Style {
        depth: swarm.pick("depth", [1, 1, 2, 3]),
        gaps: swarm.has(GAPS),
        offsets: swarm.has(OFFSETS),
        interleaves: swarm.has(INTERLEAVING),
        widest: swarm.most_bytes.max(4096),
    }
}

fn draw_operator(random: &mut Choices<'_, '_>, swarm: &Swarm, transfer: &Transfer) -> Op {
    if transfer.call == Call::CompareAndSwap {
        return random.pick([Op::Replace, Op::Replace, Op::NoOp]);
    }
    if transfer.call.is_one_sided() {
        let calls = [Some(transfer.call), transfer.access().beside];
        let all_fetch = calls.iter().flatten().all(|call| call.pattern() == Pattern::Fetch);
        let usual = [Op::Sum, Op::Sum, Op::Sum, Op::Replace, Op::Replace, Op::NoOp];
        let all = Op::iter().filter(|op| op.is_predefined()).chain(usual);
        return random.pick(all.filter(|op| all_fetch || *op != Op::NoOp));
    }
    let is_user = swarm.has(USER_OPS) && random.percent(70);
    random.pick(Op::iter().filter(|op| if is_user { op.is_user() } else { op.is_predefined() }))
}

/// Gives the transfer its operator, datatypes and counts, for blocks of about `bytes`.
pub fn choose(proposal: &mut Proposal<'_, '_, '_>, transfer: &mut Transfer, bytes: u64) {
    let (random, swarm) = (&mut *proposal.random, proposal.swarm);
    let (call, comm) = (transfer.call, &proposal.scope.comms[&transfer.comm]);
    transfer.op = call.reduces().then(|| draw_operator(random, swarm, transfer));
    let op = transfer.op;
    let calls = [Some(call), transfer.access().beside];
    let is_one_element = calls.iter().flatten().any(|it| it.takes(Parameter::TargetElement));
    let style = match op {
        _ if is_one_element => None,
        Some(op) if op.is_user() && swarm.has(TYPED_USER_OPS) => {
            Some(Style { offsets: true, ..datatype_style(swarm) })
        }
        Some(op) if !op.is_user() && !call.is_one_sided() => None,
        _ => swarm.has(DERIVED_TYPES).then(|| datatype_style(swarm)),
    };
    let has_fortran =
        swarm.has(FORTRAN_TYPES) && proposal.capabilities.contains(&Capability::FortranTypes);
    let primitives = Primitive::all().filter(|it| {
        op.is_none_or(|op| op.applies_to(*it))
            && takes_primitive(transfer, *it)
            && (has_fortran || !it.is_fortran())
    });
    let has_one_element_type = call.is_on_file() || (call.is_one_sided() && call.reduces());
    let mixes_elements = style.is_some() && swarm.has(STRUCTS) && !has_one_element_type;
    let length = if mixes_elements { random.between(1, 3) } else { 1 };
    let primitive = |_| {
        let choices = if random.percent(30) { 1 } else { usize::MAX };
        random.pick(primitives.clone().take(choices))
    };
    let signature = (0..length).map(primitive).collect_vec();
    let describe = |random: &mut Choices<'_, '_>| {
        let unit = datatypes::unit(random, &signature);
        match style {
            Some(_) if swarm.has(EMPTY_TYPES) && random.percent(25) => {
                datatypes::empty(random, unit)
            }
            Some(style) if random.percent(75) => datatypes::describe(random, unit, style),
            _ => unit,
        }
    };
    transfer.send = vec![describe(random)];
    transfer.recv = transfer.send.clone();
    // An empty type matters most where the other side's is not.
    let mixes = swarm.has(MIXED_TYPES) || swarm.has(EMPTY_TYPES);
    if call.has_target() {
        let unit = datatypes::unit(random, &signature);
        let is_derived = swarm.has(DERIVED_TARGETS) || overlaps(transfer);
        let style = (is_derived && !is_one_element).then(|| datatype_style(swarm));
        choose_targets(random, swarm, transfer, unit, style);
        if call == Call::GetAccumulate && mixes {
            transfer.recv = vec![describe(random)];
        }
    } else if mixes && style.is_some() && !call.reduces() {
        let pool = [transfer.send[0].clone(), describe(random), describe(random)];
        for list in [&mut transfer.send, &mut transfer.recv] {
            let length = random.pick([1, 1, 2, 3]);
            *list = (0..length).map(|_| random.pick(&pool).clone()).dedup().collect();
        }
    }
    transfer.counts = match is_one_element {
        true => vec![1],
        false => counts(random, swarm, transfer, comm, bytes.min(most_bytes(transfer, comm))),
    };
    // Only with counting data is the order of racing calls checked.
    if call.pattern() == Pattern::Fetch && transfer.peers > 1 && random.percent(70) {
        transfer.seed = 0;
    }
    *transfer = without_unfit_flags(transfer.clone(), comm);
}

/// For a transfer that has its datatypes.
pub fn choose_counts(proposal: &mut Proposal<'_, '_, '_>, transfer: &mut Transfer) {
    let comm = &proposal.scope.comms[&transfer.comm];
    let bytes = draw_bytes(proposal).min(most_bytes(transfer, comm));
    transfer.counts = counts(proposal.random, proposal.swarm, transfer, comm, bytes);
}

/// Views that overlap matter most where they differ, so that their pieces have to be merged.
fn overlaps(transfer: &Transfer) -> bool {
    transfer.file_access().views == Views::Overlapping
}

fn choose_targets(
    random: &mut Choices<'_, '_>,
    swarm: &Swarm,
    transfer: &mut Transfer,
    unit: Datatype,
    style: Option<Style>,
) {
    const TRIES: usize = 4;
    let pointer = transfer.call.file_pointer();
    let is_etype = transfer.file_access().etype == Etype::Filetype;
    let may_differ = pointer.is_some_and(|it| it != FilePointer::Shared) && !is_etype;
    let differs = may_differ && (swarm.has(MIXED_FILETYPES) || overlaps(transfer));
    let length = if differs { random.between(1, 3) } else { 1 };
    let draw = |_| {
        let style = style.filter(|_| random.percent(70));
        let mut drawn =
            (0..TRIES).filter_map(|_| Some(datatypes::describe(random, unit.clone(), style?)));
        drawn.find(|it| pointer.is_none() || check_filetype(it).is_ok()).unwrap_or(unit.clone())
    };
    transfer.target = (0..length).map(draw).dedup().collect();
    if is_etype {
        (transfer.send, transfer.recv) = (transfer.target.clone(), transfer.target.clone());
    }
}

/// The largest block that fits into the transfer's window, or is quick enough elsewhere.
fn most_bytes(transfer: &Transfer, comm: &Communicator) -> u64 {
    let blocks = (transfer.peers * transfer.pieces) as u64;
    match comm.window() {
        Some(window) => window.bytes / 3 / if transfer.call.reduces() { 1 } else { blocks },
        None if transfer.call.is_on_file() => MOST_FILE_BYTES / blocks / comm.size() as u64,
        None if comm.lineage.threads.is_some() => MOST_THREAD_BYTES / blocks,
        None => u64::MAX,
    }
}

/// Counts that every datatype of the transfer divides, for blocks of about `bytes`.
fn counts(
    random: &mut Choices<'_, '_>,
    swarm: &Swarm,
    transfer: &Transfer,
    comm: &Communicator,
    bytes: u64,
) -> Vec<u64> {
    let (call, size) = (transfer.call, comm.size());
    let shapes = transfer.datatypes().filter_map(|datatype| Shape::of(datatype).ok()).collect_vec();
    if shapes.is_empty() || shapes.iter().any(Shape::is_empty) {
        return vec![0; call.count_slots(size)];
    }
    let step = least_count(transfer);
    // A threshold may apply to one block or to all of them, and a header moves it a little.
    let bytes = if random.percent(25) { bytes / size as u64 } else { bytes };
    let steps = bytes / (step * shapes[0].size / shapes[0].units);
    let room = shapes
        .iter()
        .map(|shape| shape.most_elements.saturating_mul(shape.units) / step)
        .min()
        .unwrap_or(1);
    let steps = steps
        .saturating_add_signed(random.pick([0, 0, 1, 1, -1, -16]))
        .min(room / (size as u64 + 1))
        .max(1);
    let is_even = call.variety() == Variety::Uniform
        || transfer.has(Flag::Twice)
        || (!overlaps(transfer) && random.percent(35));
    let zero_chance = match call.variety() {
        _ if transfer.has(Flag::Twice) => 0,
        _ if transfer.has(Flag::NullBuffers) => 60,
        _ if !swarm.has(ZERO_COUNTS) => 0,
        Variety::Uniform => 10,
        _ => random.pick([10, 25, 70]),
    };
    let count = |_| match () {
        () if random.percent(zero_chance) => 0,
        () if is_even => steps * step,
        () => random.pick([steps, steps + 1, steps.div_ceil(2), 1, steps.div_ceil(7)]) * step,
    };
    let mut counts = (0..call.count_slots(size)).map(count).collect_vec();
    if counts.len() > 1 && call.pattern() == Pattern::Alltoall && transfer.has(Flag::InPlace) {
        for (a, b) in (0..size).tuple_combinations() {
            counts[b * size + a] = counts[a * size + b];
        }
    }
    if call == Call::ReduceScatter && comm.is_inter() {
        let [left, right] =
            [0, size - 1].map(|member| counts[comm.group(member)].iter().sum::<u64>());
        counts[if left < right { 0 } else { size - 1 }] += left.abs_diff(right);
    }
    counts
}
