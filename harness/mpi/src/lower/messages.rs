//! Point-to-point calls: a single message, and a collective's data sent as messages.

use layerfuzz_rank::script::{Arg, Script};

use super::transfer::{Action, Site};
use super::{FIRST_STEP_TAG, INDEX, READY_TAG, call, communicator, constant, int};
use crate::model::{Content, RECV, SEND};
use crate::plan::{Call, Flag, Form, SendMode, Transfer};

/// The largest tag that every MPI must take.
const TAG_BOUND: i64 = 32767;
/// More than any library's `MPI_BSEND_OVERHEAD`.
const BUFFERED_OVERHEAD: u64 = 1024;

pub fn send(site: &mut Site<'_>) -> Action {
    let Transfer { root, to, form, mode, .. } = *site.transfer;
    // A tag of its own keeps a wildcard source from matching the message of another step.
    let tag = Arg::Int(FIRST_STEP_TAG + i64::from(site.step) % (TAG_BOUND - FIRST_STEP_TAG));
    let [sender, receiver] = [root, to].map(|member| int(site.comm.mpi_rank(member)));
    let needs_signal = mode == SendMode::Ready && root != to;
    let mut action = Action::default();
    if let Some(side) = site.side(RECV) {
        let wild = |flag, name, exact: &Arg| {
            if site.transfer.has(flag) { constant(name) } else { exact.clone() }
        };
        let from = [
            wild(Flag::AnySource, "MPI_ANY_SOURCE", &sender),
            wild(Flag::AnyTag, "MPI_ANY_TAG", &tag),
        ];
        let args = [&site.message(RECV, &side.blocks[0])[..], &from].concat();
        let form = if needs_signal && form == Form::Blocking { Form::Nonblocking } else { form };
        post(site, &mut action, "recv", form, args);
        action
            .start
            .extend(needs_signal.then(|| call("MPI_Send", empty_message(site, sender, READY_TAG))));
    }
    if let Some(side) = site.side(SEND) {
        let block = &side.blocks[0];
        if needs_signal {
            let signal = empty_message(site, receiver.clone(), READY_TAG);
            action
                .start
                .push(call("MPI_Recv", signal.into_iter().chain([constant("MPI_STATUS_IGNORE")])));
        }
        if mode == SendMode::Buffered {
            let bytes = block.count * site.exchange.shape(block).size + BUFFERED_OVERHEAD;
            action
                .start
                .push(call("MPI_Buffer_attach", [Arg::Scratch(bytes), Arg::Int(bytes as i64)]));
            action.finish.push(call("MPI_Buffer_detach", [Arg::Scratch(8), Arg::Pointer(INDEX)]));
        }
        let args = [&site.message(SEND, block)[..], &[receiver, tag]].concat();
        post(site, &mut action, mode.verb(), form, args);
    }
    action
}

fn post(site: &mut Site<'_>, action: &mut Action, verb: &str, form: Form, mut args: Vec<Arg>) {
    let function = site.suffixed(form.function(verb));
    args.push(communicator(site.transfer.comm));
    if form == Form::Blocking {
        args.extend((verb == "recv").then(|| constant("MPI_STATUS_IGNORE")));
        return action.start.push(call(function, args));
    }
    let request = site.new_request();
    args.push(request.clone());
    if form == Form::Persistent {
        action.init.push(call(function, args));
        action.start.push(call("MPI_Start", [request]));
    } else {
        action.start.push(call(function, args));
    }
}

fn empty_message(site: &Site<'_>, peer: Arg, tag: i64) -> [Arg; 6] {
    [
        constant("NULL"),
        int(0),
        constant("MPI_BYTE"),
        peer,
        Arg::Int(tag),
        communicator(site.transfer.comm),
    ]
}

/// Every block as one message, with the collective's own buffers and datatypes.
pub fn in_place_of_collective(site: &mut Site<'_>) -> Action {
    let (comm, me) = (site.comm, site.member);
    let mut start = Script::new();
    if site.transfer.call == Call::Barrier {
        for function in ["MPI_Irecv", "MPI_Isend"] {
            for peer in comm.peers(me) {
                let message = empty_message(site, int(comm.mpi_rank(peer)), 0);
                start.push(call(function, message.into_iter().chain([site.new_request()])));
            }
        }
    }
    let exchange = site.exchange;
    for (which, function) in [(RECV, "MPI_Irecv"), (SEND, "MPI_Isend")] {
        for (receiver, part) in exchange.parts.iter().enumerate() {
            for received in part[RECV].iter().flat_map(|side| &side.blocks) {
                let Content::Sent { member: sender, block: index } = received.after else {
                    continue;
                };
                let (block, peer) = match site.side(which) {
                    Some(_) if which == RECV && receiver == me => (received, sender),
                    Some(side) if which == SEND && sender == me => (&side.blocks[index], receiver),
                    _ => continue,
                };
                let envelope = [
                    int(comm.mpi_rank(peer)),
                    int(index),
                    communicator(site.transfer.comm),
                    site.new_request(),
                ];
                start.push(call(function, site.message(which, block).into_iter().chain(envelope)));
            }
        }
    }
    Action { start, ..Action::default() }
}
