//! Proposes transfers, from the features that a plan has switched on.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::communicators::Way;
use super::datatypes::{self, Style};
use super::{Dice, Profile, Stage};
use crate::model::{self, BLACS_TOPOLOGIES, Communicator, Scope, Shape, Structure};
use crate::plan::{
    Call, Datatype, Flag, Form, Memory, Op, Order, Pattern, Primitive, SendMode, Transfer, Variety,
};

/// How many plans in 10,000 have messages of up to this size. Larger ones are rarer, so that each
/// class takes a similar share of the time.
const SIZE_CLASSES: [(usize, u64); 5] =
    [(5000, 64), (3400, 4 << 10), (1500, 128 << 10), (97, 2 << 20), (3, u64::MAX)];

/// The least size and count that a C `int` cannot hold.
const PAST_INT: u64 = 1 << 31;

pub struct Swarm {
    pub methods: Vec<Way>,
    pub churns: bool,
    calls: Vec<Call>,
    forms: Vec<Form>,
    flags: Vec<Flag>,
    most_bytes: u64,
    /// `None` for predefined datatypes only.
    style: Option<Style>,
    mixes_types: bool,
    has_empty_types: bool,
    has_structs: bool,
    has_user_ops: bool,
    has_zeros: bool,
    has_holes: bool,
    is_skewed: bool,
    remaps: bool,
    repeats: bool,
    delays: bool,
}

impl Swarm {
    pub fn new(dice: &mut Dice<'_, '_>, profile: &Profile) -> Self {
        let mut ticket = dice.below(10_000);
        let class = SIZE_CLASSES
            .iter()
            .find(|class| ticket.checked_sub(class.0).map(|rest| ticket = rest).is_none());
        let most_bytes = class.map_or(0, |class| class.1).min(profile.max_bytes);
        let is_light = most_bytes <= 4 << 10;
        let mut methods =
            dice.some(17, Way::iter().filter(|way| *way != Way::Grid || profile.abilities.blacs));
        methods.extend(dice.percent(35).then_some(Way::Subset));
        let share_of_calls = dice.pick([100, 30, 10]);
        let mut forms = dice.some(50, [Form::Blocking, Form::Nonblocking]);
        forms.extend(dice.percent(25).then_some(Form::Persistent));
        forms.extend(dice.percent(5).then_some(Form::Messages));
        let style = Style {
            depth: dice.pick([1, 1, 2, 3]),
            gaps: dice.percent(70),
            offsets: dice.percent(35),
            interleaves: dice.percent(20),
            widest: most_bytes.max(4096),
        };
        let flags = dice.some(
            40,
            Flag::iter().filter(|flag| *flag != Flag::LargeCount || profile.abilities.large_count),
        );
        let swarm = Self {
            methods,
            churns: dice.percent(2) && dice.percent(10),
            calls: dice.some(share_of_calls, Call::iter()),
            forms,
            flags,
            most_bytes,
            style: dice.percent(50).then_some(style),
            mixes_types: dice.percent(50),
            has_empty_types: dice.percent(18),
            has_structs: dice.percent(20),
            has_user_ops: dice.percent(40),
            has_zeros: dice.percent(40),
            has_holes: dice.percent(40),
            is_skewed: dice.percent(30),
            remaps: dice.percent(if is_light { 4 } else { 30 }),
            repeats: dice.percent(if is_light { 15 } else { 6 }),
            delays: dice.percent(3),
        };
        match profile.stage {
            Stage::Basic => swarm.basic(),
            Stage::Common => swarm.common(),
            Stage::All => swarm,
        }
    }

    fn basic(mut self) -> Self {
        self.methods.retain(|way| matches!(way, Way::Subset | Way::Duplicate));
        self.flags.retain(|flag| *flag == Flag::InPlace);
        Self { forms: Vec::new(), style: None, has_user_ops: false, has_holes: false, ..self }
    }

    fn common(mut self) -> Self {
        self.methods.retain(|way| matches!(way, Way::Subset | Way::Duplicate | Way::Grid));
        self.forms.retain(|form| *form != Form::Persistent);
        self.flags.retain(|flag| *flag != Flag::FreeEarly);
        Self { has_empty_types: false, ..self }
    }

    pub fn is_heavy(&self) -> bool {
        self.most_bytes > 128 << 10
    }

    pub fn most_work(&self, profile: &Profile) -> u64 {
        (self.most_bytes.max(8 << 10) * 8).saturating_mul(profile.ranks as u64)
    }

    pub fn memory(&self, dice: &mut Dice<'_, '_>) -> Memory {
        if self.remaps {
            dice.pick([Memory::Reused, Memory::Remapped, Memory::Remapped, Memory::Fresh])
        } else {
            Memory::Reused
        }
    }

    pub fn bytes(&self, dice: &mut Dice<'_, '_>, profile: &Profile) -> u64 {
        if self.most_bytes > PAST_INT && dice.percent(75) {
            return PAST_INT + dice.magnitude(1, self.most_bytes - PAST_INT);
        }
        let least = if self.most_bytes > 4 << 10 { self.most_bytes / 64 } else { 1 };
        let limits = profile
            .limits
            .iter()
            .filter(|limit| (least..=self.most_bytes).contains(limit))
            .collect_vec();
        match dice.below(4) {
            0 if !limits.is_empty() => *dice.pick(limits),
            1 => dice.magnitude(least, self.most_bytes).next_power_of_two(),
            _ => dice.magnitude(least, self.most_bytes),
        }
    }
}

pub fn transfer(
    dice: &mut Dice<'_, '_>,
    swarm: &Swarm,
    profile: &Profile,
    scope: &Scope,
) -> Transfer {
    // The newest communicator is the likeliest, or few would see much use.
    let (id, comm) = dice.pick(scope.comms.iter().chain(scope.comms.last_key_value()));
    let (call, form) = call_and_form(dice, swarm, comm);
    let mut transfer = Transfer { form, comm: *id, seed: dice.seed(), ..Transfer::new(call) };
    let size = comm.size();
    if call.has_root() {
        transfer.root = dice.below(size);
    }
    if call == Call::Send {
        transfer.to = dice.pick(comm.peers(transfer.root));
        transfer.mode =
            if form == Form::Blacs { SendMode::Standard } else { dice.pick(SendMode::iter()) };
    }
    if form == Form::Blacs && !matches!(call, Call::Send | Call::Barrier) && dice.percent(80) {
        transfer.topology = Some(dice.pick(BLACS_TOPOLOGIES.chars()));
    }
    if swarm.repeats && dice.percent(40) {
        let most = if swarm.most_bytes <= 64 && dice.percent(10) { 400 } else { 12 };
        transfer.repeat = dice.magnitude(2, most) as u32;
    }
    if dice.percent(if call == Call::Barrier { 40 } else { 30 * usize::from(swarm.delays) })
        && transfer.repeat < 8
    {
        transfer.late = Some(dice.below(size));
    }
    for flag in &swarm.flags {
        if dice.percent(if *flag == Flag::LargeCount { 30 } else { 60 })
            && model::allows(&transfer, comm, *flag)
        {
            transfer.flags.insert(*flag);
        }
    }
    let mut free_slots = scope.free_slots();
    if dice.percent(50) {
        free_slots = dice.shuffled(free_slots);
    }
    transfer.buffers = [free_slots[0], free_slots[1]];
    if call != Call::Barrier {
        transfer.memory = swarm.memory(dice);
        transfer.skew = if swarm.is_skewed { dice.below(16) as u8 } else { 0 };
        if swarm.has_holes && call.has_arrays().contains(&true) {
            (transfer.order, transfer.hole) = (dice.pick(Order::iter()), dice.below(3) as u64);
        }
        let bytes = swarm.bytes(dice, profile);
        choose_data(dice, swarm, &mut transfer, comm, bytes);
        // Where the library has no such call, the draft drops the step.
        if transfer.counts.iter().any(|count| *count >= PAST_INT) {
            transfer.flags.insert(Flag::LargeCount);
        }
    }
    transfer
}

fn call_and_form(dice: &mut Dice<'_, '_>, swarm: &Swarm, comm: &Communicator) -> (Call, Form) {
    if comm.grid().is_some() {
        return (dice.pick(Call::iter().filter(|call| call.has_form(Form::Blacs))), Form::Blacs);
    }
    let wants_neighbors = matches!(comm.structure, Structure::Topology { .. }) && dice.percent(75);
    let fits = |call: &Call| call.is_neighborhood() == wants_neighbors;
    let mut calls = swarm.calls.iter().copied().filter(fits).collect_vec();
    if calls.is_empty() {
        calls.extend(Call::iter().filter(fits));
    }
    // Messages come in more kinds than any collective.
    if calls.contains(&Call::Send) {
        calls.push(Call::Send);
    }
    let call = dice.pick(calls);
    let forms = swarm.forms.iter().copied().filter(|form| call.has_form(*form)).collect_vec();
    (call, if forms.is_empty() { Form::Blocking } else { dice.pick(forms) })
}

pub fn choose_data(
    dice: &mut Dice<'_, '_>,
    swarm: &Swarm,
    transfer: &mut Transfer,
    comm: &Communicator,
    bytes: u64,
) {
    let call = transfer.call;
    if transfer.form == Form::Blacs {
        transfer.send = datatypes::matrices(dice, bytes, call.reduces());
        transfer.send.truncate(if call.reduces() { 1 } else { 2 });
        transfer.recv = transfer.send.clone();
        transfer.op = call.reduces().then(|| dice.pick([Op::Sum, Op::AbsMax, Op::AbsMin]));
        transfer.counts = vec![Shape::of(&transfer.send[0]).map_or(0, |shape| shape.units)];
        return;
    }
    if call.reduces() {
        let is_user = swarm.has_user_ops && dice.percent(70);
        transfer.op =
            Some(dice.pick(
                Op::iter().filter(|op| if is_user { op.is_user() } else { op.is_predefined() }),
            ));
    }
    let style = swarm.style.filter(|_| transfer.op.is_none_or(Op::is_user));
    let primitives = Primitive::all()
        .filter(|primitive| transfer.op.is_none_or(|op| op.applies_to(*primitive)))
        .collect_vec();
    let length = if style.is_some() && swarm.has_structs { dice.between(1, 3) } else { 1 };
    let signature = (0..length)
        .map(|_| if dice.percent(30) { primitives[0] } else { *dice.pick(&primitives) })
        .collect_vec();
    let describe = |dice: &mut Dice<'_, '_>| {
        let unit = datatypes::unit(dice, &signature);
        match style {
            Some(_) if swarm.has_empty_types && dice.percent(25) => datatypes::empty(dice, unit),
            Some(style) if dice.percent(75) => datatypes::describe(dice, unit, style),
            _ => unit,
        }
    };
    transfer.send = vec![describe(dice)];
    transfer.recv = transfer.send.clone();
    // An empty type matters most where the other side's is not.
    if (swarm.mixes_types || swarm.has_empty_types) && !call.reduces() {
        let pool = [transfer.send[0].clone(), describe(dice), describe(dice)];
        for list in [&mut transfer.send, &mut transfer.recv] {
            *list =
                (0..dice.pick([1, 1, 2, 3])).map(|_| dice.pick(&pool).clone()).dedup().collect();
        }
    }
    transfer.counts = counts(dice, swarm, transfer, comm, bytes);
}

/// Counts that every datatype of the transfer divides, for blocks of about `bytes`.
fn counts(
    dice: &mut Dice<'_, '_>,
    swarm: &Swarm,
    transfer: &Transfer,
    comm: &Communicator,
    bytes: u64,
) -> Vec<u64> {
    let (call, size) = (transfer.call, comm.size());
    let shapes = transfer
        .datatypes()
        .filter_map(|datatype: &Datatype| Shape::of(datatype).ok())
        .collect_vec();
    if shapes.is_empty() || shapes.iter().any(Shape::is_empty) {
        return vec![0; call.count_slots(size)];
    }
    let step = model::common_multiple(&shapes);
    // A limit may apply to one block or to all of them, and a header moves it a little.
    let bytes = if dice.percent(25) { bytes / size as u64 } else { bytes };
    let steps = bytes / (step * shapes[0].size / shapes[0].units);
    let room = shapes
        .iter()
        .map(|shape| shape.most_elements.saturating_mul(shape.units) / step)
        .min()
        .unwrap_or(1);
    let steps = steps
        .saturating_add_signed(dice.pick([0, 0, 1, 1, -1, -16]))
        .min(room / (size as u64 + 1))
        .max(1);
    let is_even = call.variety() == Variety::Uniform || dice.percent(35);
    let zero_chance = match call.variety() {
        _ if !swarm.has_zeros => 0,
        Variety::Uniform => 10,
        _ => dice.pick([10, 25, 70]),
    };
    let count = |_| match () {
        () if dice.percent(zero_chance) => 0,
        () if is_even => steps * step,
        () => dice.pick([steps, steps + 1, steps.div_ceil(2), 1, steps.div_ceil(7)]) * step,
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
