//! What surrounds the calls of every transfer: datatypes, buffers, data, completion and checks.

use std::sync::Arc;

use layerfuzz_rank::script::{
    self, Arg, Buffer, Check, Handle, HandleKind, Instruction, Placement, Script,
};

use crate::calls::{Completion, Direction, Form, Op};
use crate::model::{Block, Communicator, Content, Data, Exchange, Flag, Resolved, Side, Transfer};
use crate::script::{
    HandleCounts, Outstanding, RankScript, call, complete, constant, datatypes, names, request,
};

/// One member's view of a transfer, from which its calls are written.
pub struct Participant<'a> {
    pub transfer: &'a Transfer,
    pub exchange: &'a Exchange,
    pub comm: &'a Communicator,
    pub member: usize,
    pub(super) step: u32,
    pub(super) op: Option<Arg>,
    pub(super) has_packed_buffer: bool,
    /// The handles in use, this transfer's included.
    held: HandleCounts,
    /// The datatypes that the calls have asked for, and the calls that build them.
    built: Vec<Option<Arg>>,
    setup: Script,
}

/// The calls of one transfer on one rank.
#[derive(Default)]
pub struct Calls {
    /// Makes persistent requests.
    pub init: Script,
    pub start: Script,
    /// Follows the completion of the requests.
    pub finish: Script,
}

impl<'a> Participant<'a> {
    pub fn side(&self, direction: Direction) -> Option<&'a Side> {
        self.exchange.side(self.member, direction)
    }

    /// The send side if there is one, and else the receive side.
    pub fn first_side(&self) -> Option<(Direction, &'a Side)> {
        Direction::BOTH.into_iter().find_map(|direction| Some((direction, self.side(direction)?)))
    }

    pub fn datatype(&mut self, index: usize) -> Arg {
        let datatype = &self.exchange.datatypes[index].0;
        let build = || datatypes::commit(datatype, &mut self.held.datatypes, &mut self.setup);
        self.built[index].get_or_insert_with(build).clone()
    }

    pub fn new_request(&mut self) -> Arg {
        self.held.requests += 1;
        request(self.held.requests - 1)
    }

    /// Adds the call that does `verb` in this form, with a request where the form has one.
    pub fn post(&mut self, calls: &mut Calls, verb: &str, form: Form, mut args: Vec<Arg>) {
        let mut function = form.function(verb);
        if self.transfer.has(Flag::LargeCount) {
            function += "_c";
        }
        let request = form.has_request().then(|| self.new_request());
        args.extend(request.clone());
        if form == Form::Persistent {
            calls.init.push(call(&function, args));
            calls.start.push(call("MPI_Start", request));
        } else {
            calls.start.push(call(&function, args));
        }
    }

    /// Gives the calls that free it.
    fn make_operator(&mut self) -> Script {
        let Some(op) = self.transfer.op else { return Vec::new() };
        if !op.is_user() {
            self.op = Some(constant(&op.constant()));
            return Vec::new();
        }
        let (handle, commutative) =
            (Handle(HandleKind::Op, self.held.operators), op == Op::UserAdd);
        self.held.operators += 1;
        let function = Arg::Operator {
            commutative,
            datatype: Box::new(self.datatype(0)),
            layout: Arc::clone(&self.exchange.datatypes[0].1.layout),
        };
        let args = [function, Arg::Int(commutative.into()), Arg::Pointer(handle)];
        self.setup.push(call("MPI_Op_create", args));
        self.op = Some(Arg::Value(handle));
        vec![call("MPI_Op_free", [Arg::Pointer(handle)])]
    }

    /// The instructions that prepare the buffers, that fill them, and that check them.
    fn buffers(&self, data: &mut Data<'_>) -> [Script; 3] {
        let Transfer { skew, memory, op, .. } = *self.transfer;
        let unit = &self.exchange.unit;
        let alignment = unit.iter().map(|primitive| primitive.alignment()).max().unwrap_or(1);
        let c_type = if let [primitive] = unit[..] { primitive.c_type() } else { "" };
        let c_type = (!c_type.is_empty()).then(|| names::intern(c_type));
        let (mut prepare, mut fill, mut verify) = (Vec::new(), Vec::new(), Vec::new());
        for direction in Direction::BOTH {
            let Some(side @ &Side { slot, .. }) = self.side(direction) else { continue };
            let skew = u64::from(skew) * alignment;
            prepare.push(Instruction::Prepare(Buffer { slot, bytes: side.bytes(), skew, memory }));
            for block in side.blocks.iter().chain(&side.input).filter(|block| block.units > 0) {
                let place = |tile| Placement {
                    slot,
                    offset: side.below + block.offset,
                    layout: Arc::clone(&self.exchange.shape(block).layout),
                    count: block.count,
                    tile,
                    c_type,
                };
                fill.extend(data.tile(block.before).map(place).map(Instruction::Put));
                let Block { after, .. } = *block;
                let check = match after {
                    Content::Background => continue,
                    Content::Unspecified => Check::Unspecified,
                    _ if direction == Direction::Send => Check::Unchanged,
                    Content::Reduced { .. } if op.is_some_and(Op::is_logical) => {
                        Check::Truth(unit[0].width() as u8)
                    }
                    Content::Sent { .. } | Content::Reduced { .. } => Check::Received,
                };
                let expected = data.tile(after).unwrap_or_else(|| script::bytes(vec![0]));
                verify.push(Instruction::Expect(place(expected), check));
            }
            verify.push(Instruction::ExpectUntouched(slot));
        }
        [prepare, fill, verify]
    }
}

pub fn lower(
    transfer: &Transfer,
    resolved: &Resolved,
    members: &mut [&mut RankScript],
    calls_of: impl Fn(&mut Participant<'_>) -> Calls,
) {
    let exchange = resolved.exchange.as_ref().expect("a transfer has one");
    let mut data = Data::new(transfer, exchange);
    for (member, rank) in members.iter_mut().enumerate() {
        let mut participant = Participant {
            transfer,
            exchange,
            comm: &resolved.comm,
            member,
            step: rank.step,
            op: None,
            has_packed_buffer: false,
            held: rank.held,
            built: vec![None; exchange.datatypes.len()],
            setup: Vec::new(),
        };
        let free_operator = participant.make_operator();
        let calls = calls_of(&mut participant);
        write(rank, participant, &mut data, calls, free_operator);
    }
}

fn write(
    rank: &mut RankScript,
    participant: Participant<'_>,
    data: &mut Data<'_>,
    calls: Calls,
    free_operator: Script,
) {
    let Participant { transfer, comm, member, step, held, .. } = participant;
    let requests = rank.held.requests..held.requests;
    // A user operator is handed its datatype, so with one, only the operator may be freed early.
    let early_frees = if free_operator.is_empty() { usize::MAX } else { free_operator.len() };
    let mut cleanup = free_operator;
    cleanup.extend(participant.built.iter().flatten().flat_map(datatypes::free));
    if transfer.form == Form::Persistent {
        cleanup.splice(..0, requests.clone().map(|at| call("MPI_Request_free", [request(at)])));
    }

    let [prepare, fill, mut verify] = participant.buffers(data);
    let script = &mut rank.script;
    script.extend(participant.setup.into_iter().chain(prepare).chain(calls.init));
    let round_start = script.len();
    script.extend(fill);
    script.extend((transfer.late == Some(member)).then_some(Instruction::Delay));
    if !transfer.call.has_data() {
        script.push(Instruction::Enter);
        let members = comm.peers(member).map(|peer| comm.members[peer] as u32).collect();
        verify.push(Instruction::Left { step, members });
    }
    script.extend(calls.start);
    if transfer.has(Flag::FreeEarly) {
        script.extend(cleanup.drain(..early_frees.min(cleanup.len())));
    }
    let afterwards = calls.finish.into_iter().chain(verify);
    if transfer.has(Flag::Pending) {
        let afterwards = [Instruction::Step(step)].into_iter().chain(afterwards).chain(cleanup);
        rank.outstanding.push(Outstanding { requests, afterwards: afterwards.collect() });
        rank.held = held;
        return;
    }
    let completion = match (requests.len(), transfer.has(Flag::Poll)) {
        (1, false) => Completion::Each,
        (1, true) => Completion::TestEach,
        (_, false) => Completion::All,
        (_, true) => Completion::TestAll,
    };
    script.extend(complete(requests, completion).into_iter().chain(afterwards));
    if transfer.repeat > 1 {
        let (body, shift) = (script.split_off(round_start), data.unit_bytes() as u32);
        script.push(Instruction::Repeat { times: transfer.repeat, shift, body });
    }
    script.extend(cleanup);
}
