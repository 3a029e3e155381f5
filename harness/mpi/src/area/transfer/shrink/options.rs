//! Plainer options on a transfer, and calls from lower layers in place of its own.

use super::datatypes::retyped;
use crate::area::smaller_numbers;
use crate::area::transfer::convert::{recast, round_counts, without_unfit_flags};
use crate::calls::{Call, Choice, Form, Op, Pattern, SendMode};
use crate::model::{Datatype, Options, Order, Partitions, Placement, Resolved, Transfer};
use itertools::{Itertools, chain};

/// With more options than this, trying every subset takes too long.
const FEW_OPTIONS: usize = 8;

type Reset<'a> = Box<dyn Fn(&mut Transfer) + 'a>;

/// Resets as many options as can go at once, so that one failing run settles them all.
pub fn plainer_options(transfer: &Transfer, resolved: &Resolved) -> Vec<Transfer> {
    let plain = &Transfer::new(transfer.call);
    let mut resets: Vec<Reset<'_>> = vec![
        Box::new(|to| to.root = if to.call.has_receiver() { to.root } else { 0 }),
        Box::new(|to| change_placement(to, |it| it.order = Order::Ascending)),
        Box::new(|to| change_placement(to, |it| it.hole = 0)),
        Box::new(|to| (to.buffers, to.memory, to.skew) = (plain.buffers, plain.memory, plain.skew)),
        Box::new(|to| to.seed = plain.seed),
        Box::new(|to| to.repeat = plain.repeat),
        Box::new(|to| to.late = plain.late),
        Box::new(|to| match &mut to.options {
            Options::Message { mode, .. } => *mode = SendMode::Standard,
            Options::Topology(_) => to.options = Options::None,
            _ => {}
        }),
        Box::new(|to| {
            to.peers = 1;
            to.options.reset(Choice::Beside(to.call));
        }),
        Box::new(|to| to.pieces = 1),
    ];
    resets.extend(
        transfer
            .options
            .choices()
            .into_iter()
            .map(|choice| Box::new(move |to: &mut Transfer| to.options.reset(choice)) as Reset<'_>),
    );
    resets.extend((0..{ transfer.options }.numbers_mut().len()).map(|index| {
        Box::new(move |to: &mut Transfer| {
            let (number, plain) = to.options.numbers_mut().swap_remove(index);
            *number = plain;
        }) as Reset<'_>
    }));
    resets.extend(transfer.flags.iter().map(|flag| {
        Box::new(move |to: &mut Transfer| to.flags.retain(|own| own != flag)) as Reset<'_>
    }));
    resets.retain(|reset| transfer.with(reset) != *transfer);
    let sizes = (1..=resets.len())
        .rev()
        .filter(|size| resets.len() <= FEW_OPTIONS || *size == 1 || size + 2 >= resets.len());
    let groups = sizes.flat_map(|size| resets.iter().combinations(size));
    let together = groups.map(|group| transfer.with(|to| group.iter().for_each(|reset| reset(to))));
    let storage = [
        transfer.with(|to| to.buffers = plain.buffers),
        transfer.with(|to| to.memory = plain.memory),
        transfer.with(|to| to.skew = plain.skew),
    ];
    let is_access = !transfer.call.is_message() && transfer.call.has_receiver();
    let ends = [(0, 1), (1, 0)].into_iter().filter(|_| is_access).map(|(root, receiver)| {
        transfer.with(|to| {
            to.root = root;
            to.options.receiver_mut().into_iter().for_each(|it| *it = receiver);
        })
    });
    chain!(together, storage, ends)
        .map(|variant| without_unfit_flags(variant, &resolved.comm))
        .collect()
}

pub fn simpler_calls(transfer: &Transfer, resolved: &Resolved) -> Vec<Transfer> {
    let (comm, call) = (&resolved.comm, transfer.call);
    let mut variants = Vec::new();
    // A wrong extent shows only with several elements.
    let packs = |it: &Transfer| {
        [1, 3].map(|times| recast(it, Call::Pack, comm).with_counts(|count| count * times))
    };
    if call.has_target() {
        let plainer =
            [Call::Put, Call::Get, Call::Accumulate].into_iter().filter(|_| call.is_one_sided());
        variants.extend(plainer.map(|call| recast(transfer, call, comm)));
    } else if call.reduces() {
        // Other inputs, since a local reduction has only two of them.
        let local = recast(transfer, Call::ReduceLocal, comm);
        variants.extend([transfer.seed, 1, 2].map(|seed| local.with(|local| local.seed = seed)));
        let is_derived = transfer.send[0].primitive().is_none();
        variants.extend(is_derived.then(|| packs(transfer)).into_iter().flatten());
    } else if call.has_data() && transfer.topology().is_none() {
        let pairs = transfer.send.iter().cartesian_product(&transfer.recv);
        for (send, recv) in pairs.take(9) {
            let typed = transfer
                .with(|typed| (typed.send, typed.recv) = (vec![send.clone()], vec![recv.clone()]));
            variants.extend(packs(&typed));
            // A collective may send several blocks as one message.
            let message = recast(&typed, Call::Send, comm);
            let sizes = [1, comm.size() as u64]
                .map(|blocks| message.with(|message| message.counts[0] *= blocks));
            // It may also pack them first, as a buffered send does.
            let packed = sizes.clone().map(|message| Transfer {
                options: Options::Message { to: message.receiver(), mode: SendMode::Buffered },
                flags: [].into(),
                ..message
            });
            variants.extend(sizes.into_iter().chain(packed));
        }
    }
    let building_block = if call.reduces() { Call::Reduce } else { Call::Bcast };
    let is_built_on_it =
        matches!(call.pattern(), Pattern::Allreduce | Pattern::ReduceScatter | Pattern::Allgather);
    let calls = is_built_on_it.then_some(building_block).into_iter().chain(call.family());
    variants.extend(calls.map(|call| recast(transfer, call, comm)));
    variants.extend(
        [Form::Blocking, Form::Nonblocking]
            .map(|form| without_unfit_flags(transfer.with(|to| to.form = form), comm)),
    );
    if call.reduces() {
        let with_op = |op| transfer.with(|to| to.op = Some(op));
        let on_ints = with_op(Op::Sum).of_type(Datatype::INT);
        let keeping_size =
            retyped(&with_op(Op::Sum), resolved, on_ints.send.clone(), on_ints.recv.clone());
        variants.extend(
            [with_op(Op::Sum), on_ints, with_op(Op::UserAdd)].into_iter().chain(keeping_size),
        );
    }
    variants
}

pub fn smaller_other_numbers(transfer: &Transfer) -> Vec<Transfer> {
    let mut variants = smaller_numbers(transfer.repeat.into())
        .map(|repeat| transfer.with(|to| to.repeat = repeat as u32))
        .collect_vec();
    let smaller = |number: usize| smaller_numbers(number as u64).map(|it| it as usize);
    variants.extend(smaller(transfer.peers).map(|peers| Transfer { peers, ..transfer.clone() }));
    variants.extend(smaller(transfer.pieces).map(|pieces| Transfer { pieces, ..transfer.clone() }));
    for (index, (number, _)) in { transfer.options }.numbers_mut().into_iter().enumerate() {
        let with = |less| transfer.with(|to| *to.options.numbers_mut()[index].0 = less);
        variants.extend(smaller_numbers(*number).map(with));
    }
    if let Options::Partitions(own) = transfer.options {
        let options = Options::Partitions(Partitions { sent: 2, received: 2, ..own });
        variants.push(round_counts(Transfer { options, ..transfer.clone() }));
    }
    // A short tile makes a short reproducer, and changes nothing in a block shorter than it.
    let is_long = |period: &u32| {
        transfer.counts.iter().any(|count| *count > u64::from(*period)) || transfer.repeat > 1
    };
    variants.extend(
        [3, 7].into_iter().filter(is_long).map(|period| transfer.with(|to| to.period = period)),
    );
    variants.push(transfer.with(|to| {
        change_placement(to, |it| it.hole = it.hole.min(1));
        to.skew = to.skew.min(1);
    }));
    variants
}

fn change_placement(transfer: &mut Transfer, change: impl FnOnce(&mut Placement)) {
    if let Options::Displacements(placement) = &mut transfer.options {
        change(placement);
    }
}
