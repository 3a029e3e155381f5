//! Plans that do part of a failing plan's work, in one layer.

use itertools::Itertools;

use crate::model::{Communicator, Shape, Structure};
use crate::plan::{
    Call, Create, Datatype, Flag, Form, Method, Pattern, Plan, Primitive, Settings, Step, Transfer,
    Variety, WORLD, settings,
};
use crate::shrink::recast;

pub fn setting(plan: &Plan, name: &str, value: Option<String>) -> Plan {
    let mut changed = plan.clone();
    changed.settings.remove(name);
    changed.settings.extend(value.map(|value| (name.to_owned(), value)));
    changed
}

/// The plainest plan that uses the algorithm which this variable selects.
pub fn plainest_use(variable: &str) -> Option<Plan> {
    let (call, nonblocking) = settings::subject(variable)?;
    let ranks = 2;
    let method = match () {
        () if call.is_neighborhood() => Method::Cart { dims: vec![ranks], periodic: vec![false] },
        () if variable.contains("_INTER_") => Method::Inter { members: vec![0, 1], left: 1 },
        () => Method::Dup,
    };
    let form = if nonblocking { Form::Nonblocking } else { Form::Blocking };
    let transfer =
        Transfer { form, comm: 1, counts: vec![1; call.count_slots(ranks)], ..Transfer::new(call) };
    let steps = vec![
        Step::Create(Create { id: 1, parent: WORLD, method, repeat: 1 }),
        Step::Transfer(transfer),
    ];
    Some(Plan { ranks, settings: Settings::new(), steps })
}

/// These transfers as a local call, in the pool that the plan has.
fn local(plan: &Plan, call: Call, transfers: impl Iterator<Item = Transfer>) -> Vec<Plan> {
    let world = Communicator { members: (0..plan.ranks).collect(), structure: Structure::Plain };
    let alone = |transfer: Transfer| {
        let step =
            Step::Transfer(Transfer { comm: WORLD, late: None, ..recast(&transfer, call, &world) });
        Plan { ranks: plan.ranks, settings: plan.settings.clone(), steps: vec![step] }
    };
    transfers.map(alone).collect()
}

pub fn packed(plan: &Plan) -> Vec<Plan> {
    let each_type = |transfer: &Transfer| {
        let only = |(send, recv): (&Datatype, &Datatype)| Transfer {
            send: vec![send.clone()],
            recv: vec![recv.clone()],
            ..transfer.clone()
        };
        // A type that is wrong alike at both ends shows only against another.
        let alike = transfer.datatypes().map(|datatype| (datatype, datatype));
        let unlike = itertools::iproduct!(&transfer.send, &transfer.recv).filter(|(a, b)| a != b);
        // What goes wrong between one element and the next needs several.
        let longer = |only: Transfer| {
            [
                only.clone(),
                only.with(|longer| longer.counts.iter_mut().for_each(|count| *count *= 3)),
            ]
        };
        alike.chain(unlike).map(only).flat_map(longer).collect_vec()
    };
    local(
        plan,
        Call::Pack,
        plan.transfers().filter(|transfer| transfer.call != Call::Barrier).flat_map(each_type),
    )
}

/// The same bytes as ints, and then one int more, for a fault that depends on the count.
pub fn flattened(plan: &Plan) -> [Plan; 2] {
    [0, 1].map(|more| {
        plan.with_transfers(|transfer| {
            let unit_bytes = unit_bytes(transfer);
            transfer
                .counts
                .iter_mut()
                .for_each(|count| *count = (*count * unit_bytes).div_ceil(4) + more);
            (transfer.send, transfer.recv) = (vec![Datatype::INT], vec![Datatype::INT]);
        })
    })
}

/// A local reduction has two inputs where the collective had more, so it gets several seeds.
pub fn reduced_locally(plan: &Plan) -> Vec<Plan> {
    let with_more_data = |transfer: &Transfer| {
        let longer = |seed| {
            let counts = transfer
                .counts
                .iter()
                .map(|count| if *count < 256 { count * 256 } else { *count })
                .collect();
            Transfer { seed, counts, period: 251, ..transfer.clone() }
        };
        [transfer.clone(), longer(1), longer(2)]
    };
    local(
        plan,
        Call::ReduceLocal,
        plan.transfers().filter(|transfer| transfer.call.reduces()).flat_map(with_more_data),
    )
}

/// The plan's data as messages. A collective may join or cut its blocks and use buffers of its own
/// again, so other sizes are tried too, each several times.
pub fn as_messages(plan: &Plan) -> Vec<Plan> {
    let mut exact = plan.clone();
    for (step, resolved) in exact.steps.iter_mut().zip(plan.resolve()) {
        let Step::Transfer(transfer) = step else { continue };
        let moved = match transfer.call.pattern() {
            _ if !transfer.call.is_collective() => continue,
            Pattern::Reduce => Call::Gather,
            _ if transfer.call.reduces() => Call::Allgather,
            _ => transfer.call,
        };
        let flags = transfer.flags.iter().copied().filter(|flag| *flag == Flag::Poll).collect();
        *transfer =
            Transfer { form: Form::Messages, flags, ..recast(transfer, moved, &resolved.comm) };
    }
    if plan.transfers().next().is_none() {
        exact.steps = vec![Step::Transfer(Transfer {
            form: Form::Messages,
            ..Transfer::new(Call::Alltoall)
        })];
    }
    let scaled = |times: u64, parts: u64| {
        exact.with_transfers(|transfer| {
            if transfer.call != Call::Barrier
                && (parts == 1 || transfer.call.variety() == Variety::Uniform)
            {
                transfer
                    .counts
                    .iter_mut()
                    .for_each(|count| *count = (*count * times).div_ceil(parts));
                *transfer =
                    crate::shrink::refit(transfer.with(|again| again.repeat = again.repeat.max(3)));
            }
        })
    };
    let ranks = plan.ranks as u64;
    vec![exact.clone(), scaled(1, 1), scaled(ranks, 1), scaled(1, ranks), joined_blocks(plan)]
}

/// Bytes sent in each size that a run of neighbouring blocks has.
fn joined_blocks(plan: &Plan) -> Plan {
    const MOST_SIZES: usize = 16;
    let sizes_of = |transfer: &Transfer| {
        let blocks = transfer.counts.iter().map(|count| count * unit_bytes(transfer));
        let blocks = blocks.cycle().take(2 * plan.ranks).collect_vec();
        let runs = (2..=plan.ranks).flat_map(|length| blocks.windows(length));
        runs.map(|run| run.iter().sum::<u64>()).collect_vec()
    };
    let send = |(seed, size)| {
        let bytes = vec![Datatype::Primitive(Primitive::BYTE)];
        let plain = Transfer { to: 1, seed, counts: vec![size], ..Transfer::new(Call::Send) };
        Step::Transfer(Transfer { send: bytes.clone(), recv: bytes, ..plain })
    };
    let sizes = plan.transfers().flat_map(sizes_of).unique().take(MOST_SIZES);
    Plan { steps: (1..).zip(sizes).map(send).collect(), ..plan.clone() }
}

/// The size of what the transfer's counts count.
fn unit_bytes(transfer: &Transfer) -> u64 {
    let mut shapes = transfer.datatypes().filter_map(|datatype| Shape::of(datatype).ok());
    shapes.find(|shape| !shape.is_empty()).map_or(0, |shape| shape.size / shape.units)
}
