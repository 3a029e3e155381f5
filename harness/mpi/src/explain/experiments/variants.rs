//! Plans that move a failing plan's data with plainer calls.

use itertools::Itertools;

use crate::area::communicators::Create;
use crate::area::transfer::{self, round_counts, unit_bytes};
use crate::calls::{Call, Form, Primitive, SendMode, Variety};
use crate::case::{Plan, Step};
use crate::model::{Access, CommId, Datatype, Options, Transfer, WORLD, Window};

/// The same bytes as ints, and then one int more, for a fault that depends on the count.
pub fn as_ints(plan: &Plan) -> [Plan; 2] {
    [0, 1].map(|more| {
        plan.with_transfers(|transfer| {
            let bytes = unit_bytes(transfer);
            *transfer =
                transfer.with_counts(|it| (it * bytes).div_ceil(4) + more).of_type(Datatype::INT);
        })
    })
}

/// The plan's data as messages. A collective may join or cut its blocks and use buffers of its own
/// again, so other sizes are tried too, each several times.
pub fn as_messages(plan: &Plan) -> Vec<Plan> {
    let mut exact = plan.clone();
    for (step, resolved) in exact.steps.iter_mut().zip(plan.resolve()) {
        if let Some(moved) =
            step.transfer().and_then(|it| transfer::as_messages(it, &resolved.comm))
        {
            *step = Step::Transfer(moved);
        }
    }
    // The blocks of a gather must not overlap, which those of a reduction's datatype may.
    if let Some(first) = plan.transfers().next().filter(|_| exact.validate().is_err()) {
        let send = Transfer {
            counts: vec![first.largest_count()],
            ..Transfer::message(1, SendMode::Standard)
        };
        exact = plan.with_only(send.of_type(first.send[0].clone()));
    }
    if plan.transfers().next().is_none() {
        exact = plan.with_only(Transfer { form: Form::Messages, ..Transfer::new(Call::Alltoall) });
    }
    let scaled = |times: u64, parts: u64| {
        exact.with_transfers(|transfer| {
            let call = transfer.call;
            if call.has_data() && (parts == 1 || call.variety() == Variety::Uniform) {
                *transfer = round_counts(transfer.with_counts(|it| (it * times).div_ceil(parts)));
                transfer.repeat = transfer.repeat.max(3);
            }
        })
    };
    let ranks = plan.ranks as u64;
    vec![exact.clone(), scaled(1, 1), scaled(ranks, 1), scaled(1, ranks), joined_blocks(plan)]
}

/// The plan's largest block as plain data from rank 0 to rank 1: in a put, a get and a message. Each
/// is moved a few times, from the same buffer.
pub fn as_plain_data(plan: &Plan) -> Vec<Plan> {
    let blocks = plan.resolve().into_iter().filter_map(|it| Some(it.exchange?.largest_block()));
    let bytes = blocks.max().unwrap_or(0).max(1);
    // A collective may join the blocks of all ranks.
    let is_collective = plan.transfers().any(|it| it.call.is_collective());
    let sizes = [bytes].into_iter().chain(is_collective.then_some(bytes * plan.ranks as u64));
    sizes.dedup().flat_map(|bytes| plain_transfers(plan, bytes)).collect()
}

fn plain_transfers(plan: &Plan, bytes: u64) -> [Plan; 3] {
    let (id, size) = (CommId(1), Window { bytes: bytes.next_multiple_of(16), ..Window::default() });
    let window = Step::Window(Create { id, parent: WORLD, method: size, repeat: 1 });
    let options = Options::Access(Access { to: 1, ..Access::default() });
    let access = |call| Transfer { comm: id, options, ..Transfer::new(call) };
    let as_plan = |transfer: Transfer| {
        let transfer = Transfer { counts: vec![bytes], seed: 1, repeat: 3, ..transfer };
        let window = transfer.call.is_one_sided().then(|| window.clone());
        let step = Step::Transfer(transfer.of_type(Datatype::Primitive(Primitive::BYTE)));
        Plan {
            ranks: plan.ranks.max(2),
            ..plan.with_steps(window.into_iter().chain([step]).collect())
        }
    };
    [access(Call::Put), access(Call::Get), Transfer::message(1, SendMode::Standard)].map(as_plan)
}

/// Bytes sent in each size that some consecutive blocks add up to.
fn joined_blocks(plan: &Plan) -> Plan {
    const MOST_SIZES: usize = 16;
    let sizes_of = |transfer: &Transfer| {
        let blocks = transfer.counts.iter().map(|count| count * unit_bytes(transfer));
        let blocks = blocks.cycle().take(2 * plan.ranks).collect_vec();
        let windows = (2..=plan.ranks).flat_map(|length| blocks.windows(length));
        windows.map(|window| window.iter().sum::<u64>()).collect_vec()
    };
    let send = |(seed, size)| {
        let send =
            Transfer { seed, counts: vec![size], ..Transfer::message(1, SendMode::Standard) };
        Step::Transfer(send.of_type(Datatype::Primitive(Primitive::BYTE)))
    };
    let sizes = plan.transfers().flat_map(sizes_of).unique().take(MOST_SIZES);
    plan.with_steps((1..).zip(sizes).map(send).collect())
}
