//! Proposes what all transfers have, from the features that a plan has switched on.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::rules::allows;
use crate::area::Proposal;
use crate::calls::{Call, Capability, Form, Op, Pattern, Primitive, Variety};
use crate::model::{self, Communicator, Flag, Memory, Shape, Transfer};
use crate::random::Breadth::{All, Basic, Common};
use crate::random::datatypes::{self, Style};
use crate::random::{Choices, Swarm, Switch};

/// The least size and count that a C `int` cannot hold.
const PAST_INT: u64 = 1 << 31;

const DERIVED_TYPES: Switch = Switch::data("derived types", 50, Common);
const GAPS: Switch = Switch::data("gaps", 70, Common);
const OFFSETS: Switch = Switch::data("offsets", 35, Common);
const INTERLEAVING: Switch = Switch::data("interleaving", 20, Common);
const STRUCTS: Switch = Switch::data("structs", 20, Common);
const MIXED_TYPES: Switch = Switch::data("mixed types", 50, Common);
const EMPTY_TYPES: Switch = Switch::data("empty types", 18, All);
const USER_OPS: Switch = Switch::data("user operators", 40, Common);
const ZERO_COUNTS: Switch = Switch::data("zero counts", 40, Basic);
const UNALIGNED: Switch = Switch::data("unaligned", 30, Basic);
const LATE_RANKS: Switch = Switch::data("late ranks", 3, Basic);

fn form_switch(form: Form) -> Option<Switch> {
    match form {
        Form::Blocking => Some(Switch::step("blocking", 50, Basic)),
        Form::Nonblocking => Some(Switch::step("nonblocking", 50, Common)),
        Form::Persistent => Some(Switch::step("persistent", 25, All)),
        Form::Messages => Some(Switch::step("as messages", 5, Common)),
        // It follows from the communicator.
        Form::Blacs => None,
    }
}

fn flag_switch(flag: Flag) -> Switch {
    match flag {
        Flag::InPlace => Switch::data("flag", 40, Basic),
        Flag::Pending | Flag::Poll | Flag::LargeCount => Switch::step("flag", 40, Common),
        Flag::Nulls | Flag::AnySource | Flag::AnyTag => Switch::data("flag", 40, Common),
        Flag::FreeEarly => Switch::data("flag", 40, All),
    }
}

/// One of the calls that the plan has switched on, and that suits the communicator.
pub fn draw_call(random: &mut Choices<'_, '_>, swarm: &Swarm, comm: &Communicator) -> Call {
    let wants_neighbors = comm.has_topology() && random.percent(75);
    let fitting = Call::iter().filter(|call| call.is_neighborhood() == wants_neighbors);
    let switch = Switch::step("call", swarm.pick("share of calls", [100, 30, 10]), Basic);
    let mut calls = fitting.clone().filter(|call| swarm.has_for(switch, call)).collect_vec();
    if calls.is_empty() {
        calls.extend(fitting);
    }
    // A message with a request has modes and wildcards in each form, so it counts twice.
    let varied = calls.iter().filter(|call| call.is_message() && call.forms().len() > 1);
    *random.pick(calls.iter().chain(varied))
}

/// A transfer with the proposal's call and communicator, in a form that the plan has switched on.
pub fn draw_form(proposal: &mut Proposal<'_, '_, '_>) -> Transfer {
    let Proposal { swarm, scope, call, comm, .. } = *proposal;
    let is_on = |form: &&Form| form_switch(**form).is_some_and(|switch| swarm.has(switch));
    let forms = call.forms().iter().filter(is_on).copied().collect_vec();
    let form = if forms.is_empty() { Form::Blocking } else { *proposal.random.pick(&forms) };
    let root = if call.has_root() { proposal.random.below(scope.comms[&comm].size()) } else { 0 };
    Transfer { form, comm, root, ..Transfer::new(call) }
}

pub fn draw_memory(random: &mut Choices<'_, '_>, swarm: &Swarm) -> Memory {
    // Libraries cache the addresses of large buffers only.
    let percent = if swarm.has_small_messages() { 4 } else { 30 };
    if swarm.has(Switch::data("remapping", percent, Basic)) {
        random.pick([Memory::Reused, Memory::Remapped, Memory::Remapped, Memory::Fresh])
    } else {
        Memory::Reused
    }
}

pub fn choose_options(proposal: &mut Proposal<'_, '_, '_>, transfer: &mut Transfer) {
    let Proposal { swarm, scope, capabilities, .. } = *proposal;
    let (random, comm) = (&mut *proposal.random, &scope.comms[&transfer.comm]);
    transfer.seed = random.seed();
    let repeats = Switch::data("repeats", if swarm.has_small_messages() { 15 } else { 6 }, Basic);
    if swarm.has(repeats) && random.percent(40) {
        let most = if swarm.most_bytes <= 64 && random.percent(10) { 400 } else { 12 };
        transfer.repeat = random.magnitude(2, most) as u32;
    }
    let has_data = transfer.call.has_data();
    let late_percent = if has_data { 30 * usize::from(swarm.has(LATE_RANKS)) } else { 40 };
    if random.percent(late_percent) && transfer.repeat < 8 {
        transfer.late = Some(random.below(comm.size()));
    }
    for flag in Flag::iter().filter(|flag| swarm.has_for(flag_switch(*flag), flag)) {
        let percent = match flag {
            Flag::LargeCount => 30 * usize::from(capabilities.contains(&Capability::LargeCounts)),
            _ => 60,
        };
        if random.percent(percent) && allows(transfer, comm, flag) {
            transfer.flags.insert(flag);
        }
    }
    let mut slots = scope.free_slots().to_vec();
    if random.percent(50) {
        slots = random.shuffled(slots);
    }
    transfer.buffers = [slots[0], slots[1]];
    if has_data {
        transfer.memory = draw_memory(random, swarm);
        transfer.skew = if swarm.has(UNALIGNED) { random.below(16) as u8 } else { 0 };
    }
}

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

fn datatype_style(swarm: &Swarm) -> Option<Style> {
    swarm.has(DERIVED_TYPES).then(|| Style {
        depth: swarm.pick("depth", [1, 1, 2, 3]),
        gaps: swarm.has(GAPS),
        offsets: swarm.has(OFFSETS),
        interleaves: swarm.has(INTERLEAVING),
        widest: swarm.most_bytes.max(4096),
    })
}

pub fn choose_data(proposal: &mut Proposal<'_, '_, '_>, transfer: &mut Transfer, bytes: u64) {
    let (random, swarm) = (&mut *proposal.random, proposal.swarm);
    let (call, comm) = (transfer.call, &proposal.scope.comms[&transfer.comm]);
    if call.reduces() {
        let is_user = swarm.has(USER_OPS) && random.percent(70);
        let fits = |op: &Op| if is_user { op.is_user() } else { op.is_predefined() };
        transfer.op = Some(random.pick(Op::iter().filter(fits)));
    }
    let op = transfer.op;
    let style = datatype_style(swarm).filter(|_| op.is_none_or(Op::is_user));
    let primitives = Primitive::all().filter(|it| op.is_none_or(|op| op.applies_to(*it)));
    let length = if style.is_some() && swarm.has(STRUCTS) { random.between(1, 3) } else { 1 };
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
    if mixes && style.is_some() && !call.reduces() {
        let pool = [transfer.send[0].clone(), describe(random), describe(random)];
        for list in [&mut transfer.send, &mut transfer.recv] {
            let length = random.pick([1, 1, 2, 3]);
            *list = (0..length).map(|_| random.pick(&pool).clone()).dedup().collect();
        }
    }
    transfer.counts = counts(random, swarm, transfer, comm, bytes);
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
    let step = model::common_multiple(&shapes);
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
    let is_even = call.variety() == Variety::Uniform || random.percent(35);
    let zero_chance = match call.variety() {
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
