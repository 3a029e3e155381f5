//! The work of BLACS calls, done by MPI's own.

use itertools::iproduct;

use crate::model;
use crate::plan::{Call, Datatype, Flag, Form, Method, Op, Plan, SendMode, Step, Transfer};

/// The plan with MPI's own calls in place of BLACS's. `None` if it has none.
pub fn plain_blacs(plan: &Plan) -> Option<Plan> {
    let mut plain = plan.clone();
    for (step, resolved) in plain.steps.iter_mut().zip(model::validate(plan).ok()?) {
        match (step, &resolved.created) {
            (Step::Create(create), Some(created)) if created.grid().is_some() => {
                let in_parent =
                    |rank: &usize| resolved.comm.members.iter().position(|member| member == rank);
                create.method = Method::Create {
                    members: created.members.iter().filter_map(in_parent).collect(),
                };
            }
            (Step::Transfer(transfer), _) if transfer.form == Form::Blacs => {
                (transfer.form, transfer.topology) = (Form::Blocking, None);
                // BLACS packs a matrix before it combines it.
                if let (Some(_), Datatype::Matrix { of, .. }) = (transfer.op, &transfer.send[0]) {
                    transfer.send = vec![Datatype::Primitive(*of)];
                    transfer.recv = transfer.send.clone();
                    transfer.op =
                        Some(if transfer.op == Some(Op::Sum) { Op::Sum } else { Op::UserAdd });
                }
            }
            _ => {}
        }
    }
    (plain != *plan).then_some(plain)
}

/// The data of each BLACS call as one message, in each way that BLACS sends or receives one. Its
/// topologies are built of these, and not of MPI's collectives.
pub fn blacs_messages(plan: &Plan) -> Vec<Plan> {
    let Some(plain) = plain_blacs(plan) else { return Vec::new() };
    let ways = iproduct!(
        [Form::Blocking, Form::Nonblocking],
        [SendMode::Standard, SendMode::Ready],
        [None, Some(Flag::AnySource)]
    );
    let data = plain.transfers().filter(|transfer| transfer.call != Call::Barrier);
    let messages = iproduct!(data, ways).map(|(transfer, (form, mode, flag))| Transfer {
        to: 1,
        form,
        mode,
        flags: flag.into_iter().collect(),
        counts: transfer.counts[..1].to_vec(),
        send: transfer.send.clone(),
        recv: transfer.recv.clone(),
        ..Transfer::new(Call::Send)
    });
    let alone = |message| Plan { steps: vec![Step::Transfer(message)], ..plan.clone() };
    messages.map(alone).collect()
}
