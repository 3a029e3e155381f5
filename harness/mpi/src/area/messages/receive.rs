//! The receiver's calls: cancelling, probing, receiving, and checking the status.

use itertools::chain;
use layerfuzz_rank::script::{Arg, Handle, HandleKind, Instruction, Script, StatusField};

use super::needs_handshake;
use crate::area::transfer::{Calls, Participant};
use crate::calls::{Direction, Form, Parameter, SendMode};
use crate::model::{Block, Flag};
use crate::script::{
    FLAG, INDEX, READY_TAG, call, check, complete_one, constant, int, polled, request, status,
};

const MESSAGE: Handle = Handle(HandleKind::Message, 0);

pub fn receive(participant: &mut Participant<'_>, calls: &mut Calls) {
    let transfer = participant.transfer;
    let side = participant.side(Direction::Recv).expect("the rank receives");
    let is_ready_mode = transfer.mode() == SendMode::Ready;
    let form = match transfer.form {
        Form::Blocking if is_ready_mode && needs_handshake(transfer) => Form::Nonblocking,
        form => form,
    };
    let handshake = participant.empty_message(participant.partner(), READY_TAG);
    let mut handshake = needs_handshake(transfer).then(|| call("MPI_Send", handshake));
    if transfer.has(Flag::Cancel) {
        let cancelled = cancel(participant, &side.blocks[0]);
        calls.start.extend(chain!(cancelled, handshake.take_if(|_| !is_ready_mode)));
    }
    for (index, block) in side.blocks.iter().enumerate() {
        let mut args = participant.message(side, block).to_vec();
        if transfer.has(Flag::Probe) {
            calls.start.push(probe(participant, index));
            calls.start.extend(check_status(participant, index, block, args[2].clone()));
        }
        let checks = check_status(participant, index, block, args[2].clone());
        let is_matched = transfer.has(Flag::Matched);
        match is_matched {
            true => args.push(Arg::Pointer(MESSAGE)),
            false => args.extend(participant.arguments(&[Parameter::Source, Parameter::Comm])),
        }
        args.extend((!form.has_request()).then(|| participant.status(index)));
        let posted = participant.post(calls, if is_matched { "mrecv" } else { "recv" }, form, args);
        if let Some(posted) = posted.filter(|_| transfer.has(Flag::Status)) {
            calls
                .waits
                .get_or_insert_default()
                .push(participant.wait(posted, participant.status(index)));
        }
        calls.finish.extend(checks);
    }
    calls.start.extend(handshake);
}

/// The sender waits for the handshake, so the receive cannot have been matched.
fn cancel(participant: &mut Participant<'_>, block: &Block) -> Script {
    let side = participant.side(Direction::Recv).expect("the rank receives");
    let is_persistent = participant.transfer.form == Form::Persistent;
    let (own, result) = (request(participant.spare_request()), Arg::Pointer(status(0)));
    let envelope = participant.arguments(&[Parameter::Source, Parameter::Comm]);
    let args = chain!(participant.message(side, block), envelope, [own.clone()]);
    let with_request = |function| call(function, [own.clone()]);
    let mut script = match is_persistent {
        true => vec![call("MPI_Recv_init", args), with_request("MPI_Start")],
        false => vec![call("MPI_Irecv", args)],
    };
    script.extend([
        with_request("MPI_Cancel"),
        complete_one(own.clone(), result.clone(), false),
        check("MPI_Test_cancelled", [result, Arg::Pointer(FLAG)], FLAG, [int(1)]),
    ]);
    script.extend(is_persistent.then(|| with_request("MPI_Request_free")));
    script
}

fn probe(participant: &mut Participant<'_>, index: usize) -> Instruction {
    let [is_matched, is_polled] =
        [Flag::Matched, Flag::PolledProbe].map(|it| participant.transfer.has(it));
    let args = chain!(
        participant.arguments(&[Parameter::Source, Parameter::Comm]),
        is_polled.then_some(Arg::Pointer(FLAG)),
        is_matched.then_some(Arg::Pointer(MESSAGE)),
        [participant.status(index)],
    );
    let verb = if is_matched { "mprobe" } else { "probe" };
    match is_polled {
        true => polled(&Form::Nonblocking.function(verb), args),
        false => call(&Form::Blocking.function(verb), args),
    }
}

/// Checks the source, the tag and the count of the message that fills this block.
pub fn check_status(
    participant: &Participant<'_>,
    index: usize,
    block: &Block,
    datatype: Arg,
) -> Script {
    let Participant { transfer, exchange, comm, .. } = *participant;
    if !transfer.has(Flag::Status) {
        return Script::new();
    }
    let count = block.units.checked_div(exchange.shape(block).units).unwrap_or(0);
    let (sources, tag, count) = match participant.has_null_peer(Direction::Recv) {
        true => (vec![constant("MPI_PROC_NULL")], constant("MPI_ANY_TAG"), 0),
        false if transfer.peers > 1 => {
            let senders = transfer.senders(comm.size()).map(|it| int(comm.mpi_rank(it)));
            (senders.collect(), participant.tag(), count)
        }
        false => (vec![participant.partner()], participant.tag(), count),
    };
    let (status, count) = (status(index), Arg::Int(count as i64));
    vec![
        Instruction::ExpectField { status, field: StatusField::Source, legal: sources },
        Instruction::ExpectField { status, field: StatusField::Tag, legal: vec![tag] },
        check(
            "MPI_Get_count",
            [Arg::Pointer(status), datatype, Arg::Pointer(INDEX)],
            INDEX,
            [count],
        ),
    ]
}
