//! The transfers that PVM can make, and the calls that work on a whole group.

use itertools::chain;
use layerfuzz_rank::script::{Arg, Instruction, Returns, Script};

use super::{groups, messages};
use crate::area::transfer::{self, Calls, Participant, address};
use crate::calls::{Call, Direction, Form, Op, Pattern, SendMode, TypeClass};
use crate::case::members;
use crate::model::{Communicator, Flag, Resolved, Transfer, require};
use crate::script::{INDEX, RankScript, call, constant, int, returning};
use crate::sibling::strides::{Strided, size};

pub const OPERATORS: [(Op, &str); 4] =
    [(Op::Sum, "PvmSum"), (Op::Prod, "PvmProduct"), (Op::Min, "PvmMin"), (Op::Max, "PvmMax")];

/// Whether the call takes a whole array and its type, and does its own packing.
pub fn takes_array(transfer: &Transfer) -> bool {
    transfer.call.reduces()
        || transfer.form != Form::Messages && matches!(transfer.call, Call::Gather | Call::Scatter)
}

pub fn check(transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
    let Transfer { call, form, op, .. } = *transfer;
    let has_form = match form {
        Form::Blocking => !matches!(call, Call::Allgather | Call::Alltoall),
        Form::Nonblocking => call.is_message() && !transfer.has(Flag::OneCall),
        _ => true,
    };
    require!(has_form, "`{call}` in the form `{form}`");
    // Every send of PVM is a buffered one.
    let mode = transfer.mode();
    require!(matches!(mode, SendMode::Standard | SendMode::Buffered), "`mode={mode}`");
    require!(call == Call::Reduce || !transfer.has(Flag::InPlace), "`{call}` in place");
    require!(op.is_none_or(|op| operator(op).is_some()), "such operator");
    for datatype in transfer.datatypes() {
        // The blocks of a gather or a scatter are one array.
        let count = if takes_array(transfer) { u64::MAX } else { transfer.largest_count() };
        let arrays = Strided::all(datatype, count).unwrap_or_default();
        let is_known = |it: &Strided| messages::type_name(it.primitive).is_some();
        require!(!arrays.is_empty() && arrays.iter().all(is_known), "datatype `{datatype}`");
        let is_array = matches!(arrays[..], [Strided { offset: 0, stride: 1, .. }]);
        let needs_array = takes_array(transfer) || transfer.has(Flag::OneCall);
        require!(is_array || !needs_array, "`{datatype}` in {}", function(transfer));
    }
    require!(
        !needs_narrow_data(transfer) || transfer.has(Flag::Narrow),
        "longs past 32 bits in XDR"
    );
    require!(
        !transfer.has(Flag::DataInPlace) || sends_without_gaps(transfer),
        "stride with PvmDataInPlace"
    );
    // PVM refuses it on purpose, with PvmNoInst.
    require!(comm.size() > 1 || function(transfer) != "pvm_bcast", "pvm_bcast to a group of one");
    if takes_array(transfer) {
        let is_unsigned = transfer.primitives().any(|it| it.class() == TypeClass::Unsigned);
        require!(!is_unsigned, "unsigned types in {}", function(transfer));
        require!(transfer.counts != [0], "count of 0 in {}", function(transfer));
        // They index an array by instance number.
        require!(call.reduces() || !comm.has_instance_gaps(), "`{call}` on a group with gaps");
    }
    Ok(())
}

/// XDR has 32 bits for a long, and the manual gives an error for a value that needs more.
pub fn needs_narrow_data(transfer: &Transfer) -> bool {
    let is_xdr = ![Flag::Raw, Flag::DataInPlace, Flag::OneCall].iter().any(|it| transfer.has(*it));
    is_xdr && transfer.seed != 0 && transfer.primitives().any(|it| it.name().ends_with("long"))
}

pub fn sends_without_gaps(transfer: &Transfer) -> bool {
    let arrays = transfer.send.iter().filter_map(|it| Strided::all(it, transfer.largest_count()));
    arrays.flatten().all(|array| array.stride == 1)
}

pub fn function(transfer: &Transfer) -> String {
    let name = match transfer.call {
        _ if transfer.form == Form::Messages => "pvm_send",
        Call::Bcast if transfer.has(Flag::Multicast) => "pvm_mcast",
        Call::Barrier | Call::Bcast | Call::Reduce | Call::Gather | Call::Scatter => {
            return format!("pvm_{}", transfer.call);
        }
        Call::Pack => {
            let name = transfer.primitives().next().and_then(messages::type_name);
            return format!("pvm_pk{}", name.unwrap_or_default());
        }
        Call::ReduceLocal => transfer.op.and_then(operator).unwrap_or_default(),
        _ if transfer.has(Flag::OneCall) => "pvm_psend",
        _ if transfer.form == Form::Nonblocking => "pvm_nrecv",
        _ if transfer.has_wildcard() => "pvm_recv",
        _ => "pvm_send",
    };
    name.to_owned()
}

pub fn lower(transfer: &Transfer, resolved: &Resolved, ranks: &mut [RankScript]) {
    transfer::lower(transfer, resolved, &mut members(ranks, &resolved.comm), |participant| {
        let start = match transfer.call.pattern() {
            _ if transfer.form == Form::Messages => messages::exchange(participant),
            Pattern::Barrier => vec![barrier(transfer, &resolved.comm)],
            Pattern::Bcast => messages::broadcast(participant),
            Pattern::Pack => messages::pack_and_unpack(participant),
            _ if takes_array(transfer) => on_arrays(participant),
            _ => messages::exchange(participant),
        };
        Calls { start, spoils_input: transfer.call == Call::Reduce, ..Calls::default() }
    });
}

fn barrier(transfer: &Transfer, comm: &Communicator) -> Instruction {
    call("pvm_barrier", [groups::name(transfer.comm), int(comm.size())])
}

fn operator(op: Op) -> Option<&'static str> {
    OPERATORS.iter().find(|row| row.0 == op).map(|row| row.1)
}

fn on_arrays(participant: &Participant<'_>) -> Script {
    let Participant { transfer, exchange, comm, .. } = *participant;
    let [input, result] = Direction::BOTH.map(|it| participant.side(it).map(|it| address(it, 0)));
    let (count, primitive) = (transfer.counts[0], exchange.unit[0]);
    let array = [Arg::Int(count as i64), messages::type_constant(primitive)];
    let group = [participant.tag(), groups::name(transfer.comm), int(comm.instance(transfer.root))];
    let (function, or_null) =
        (function(transfer), |it: Option<Arg>| it.unwrap_or(constant("NULL")));
    match transfer.op.and_then(operator) {
        None => vec![call(&function, chain!([result, input].map(or_null), array, group))],
        Some(_) if transfer.call == Call::ReduceLocal => {
            let [count, datatype] = array.map(|it| Arg::IntsOf(vec![it]));
            let args = chain!([datatype], result, input, [count, Arg::Pointer(INDEX)]);
            vec![returning(Returns::Nothing, &function, args)]
        }
        // The root's input and its result are one array.
        Some(operator) => {
            let copy = result.clone().zip(input.clone()).map(|(to, from)| {
                let bytes = Arg::Int((count * size(primitive)) as i64);
                returning(Returns::Nothing, "memcpy", [to, from, bytes])
            });
            let args = chain!([constant(operator)], result.or(input), array, group);
            // The manual asks for a barrier where calls could mix, and all rounds have one tag.
            let barrier = (transfer.repeat > 1).then(|| barrier(transfer, comm));
            chain!(copy, [call(&function, args)], barrier).collect()
        }
    }
}
