//! What surrounds every transfer: datatypes, buffers, data, completion and checks.

use std::sync::Arc;

use layerfuzz_rank::script::{Arg, Buffer, Check, Handle, Instruction, Kind, Placement, Script};

use super::{
    Held, Pending, Rank, blacs, call, collective, complete, constant, datatypes, messages, request,
};
use crate::model::{Block, Communicator, Content, Data, Exchange, SEND, Side};
use crate::plan::{Call, Completion, Flag, Form, Op, Transfer};

/// One member's view of a transfer, from which its calls are written.
pub struct Site<'a> {
    pub transfer: &'a Transfer,
    pub exchange: &'a Exchange,
    pub comm: &'a Communicator,
    pub member: usize,
    pub step: u32,
    pub op: Option<Arg>,
    pub persistent_is_extension: bool,
    /// The handles in use, this transfer's included.
    held: Held,
    /// The datatypes that the calls have asked for, and the calls that build them.
    built: Vec<Option<Arg>>,
    setup: Script,
}

/// The calls of one transfer on one rank.
#[derive(Default)]
pub struct Action {
    /// Makes persistent requests.
    pub init: Script,
    pub start: Script,
    /// Follows the completion of the requests.
    pub finish: Script,
}

impl<'a> Site<'a> {
    pub fn side(&self, which: usize) -> Option<&'a Side> {
        self.exchange.parts[self.member][which].as_ref()
    }

    /// An address `offset` bytes past the one that a collective would be given.
    pub fn address(&self, which: usize, offset: i64) -> Arg {
        let slot = self.transfer.buffers[which];
        self.side(which)
            .map_or(constant("NULL"), |side| Arg::Buffer { slot, offset: side.below + offset })
    }

    pub fn datatype(&mut self, index: usize) -> Arg {
        let datatype = &self.exchange.datatypes[index].0;
        let build = || datatypes::commit(datatype, &mut self.held.datatypes, &mut self.setup);
        self.built[index].get_or_insert_with(build).clone()
    }

    /// Address, count and datatype, as point-to-point calls take them.
    pub fn message(&mut self, which: usize, block: &Block) -> [Arg; 3] {
        [
            self.address(which, block.offset),
            Arg::Int(block.count as i64),
            self.datatype(block.datatype),
        ]
    }

    pub fn new_request(&mut self) -> Arg {
        self.held.requests += 1;
        request(self.held.requests - 1)
    }

    pub fn suffixed(&self, function: String) -> String {
        if self.transfer.has(Flag::LargeCount) { function + "_c" } else { function }
    }

    /// Gives the calls that free it.
    fn make_operator(&mut self) -> Script {
        let Some(op) = self.transfer.op else { return Vec::new() };
        if !op.is_user() {
            self.op = Some(constant(op.constant()));
            return Vec::new();
        }
        let handle = Handle(Kind::Op, self.held.operators);
        self.held.operators += 1;
        let (datatype, layout) =
            (self.datatype(0), Arc::clone(&self.exchange.datatypes[0].1.layout));
        self.setup.push(Instruction::Operator {
            op: handle,
            commutative: op == Op::UserAdd,
            datatype,
            layout,
        });
        self.op = Some(Arg::Value(handle));
        vec![call("MPI_Op_free", [Arg::Pointer(handle)])]
    }

    /// The instructions that prepare the buffers, that fill them, and that check them.
    fn buffers(&self, data: &Data<'_>) -> [Script; 3] {
        let Transfer { buffers, skew, memory, op, .. } = *self.transfer;
        let unit = &self.exchange.unit;
        let alignment = unit.iter().map(|primitive| primitive.alignment()).max().unwrap_or(1);
        let c_type = if let [primitive] = unit[..] { primitive.c_type() } else { "" };
        let (mut prepare, mut fill, mut verify) = (Vec::new(), Vec::new(), Vec::new());
        for (which, slot) in buffers.into_iter().enumerate() {
            let Some(side) = self.side(which) else { continue };
            let skew = u64::from(skew) * alignment;
            prepare.push(Instruction::Prepare(Buffer { slot, bytes: side.bytes(), skew, memory }));
            for block in side.blocks.iter().chain(&side.input).filter(|block| block.units > 0) {
                let place = |tile: Vec<u8>| Placement {
                    slot,
                    offset: side.below + block.offset,
                    layout: Arc::clone(&self.exchange.shape(block).layout),
                    count: block.count,
                    tile,
                    c_type: c_type.into(),
                };
                fill.extend(data.tile(&block.before).map(place).map(Instruction::Put));
                let check = match block.after {
                    Content::Background => continue,
                    Content::Unspecified => Check::Unspecified,
                    _ if which == SEND => Check::Unchanged,
                    Content::Reduced { .. } if op.is_some_and(Op::is_logical) => {
                        Check::Truth(unit[0].width() as u8)
                    }
                    _ => Check::Received,
                };
                verify.push(Instruction::Expect(
                    place(data.tile(&block.after).unwrap_or(vec![0])),
                    check,
                ));
            }
            verify.push(Instruction::ExpectUntouched(slot));
        }
        [prepare, fill, verify]
    }
}

impl Rank {
    pub(super) fn transfer(&mut self, data: &Data<'_>, comm: &Communicator, member: usize) {
        let Data { transfer, exchange, .. } = *data;
        let mut site = Site {
            transfer,
            exchange,
            comm,
            member,
            step: self.step,
            op: None,
            persistent_is_extension: self.dialect.persistent_is_extension,
            held: self.held,
            built: vec![None; exchange.datatypes.len()],
            setup: Vec::new(),
        };
        let mut cleanup = site.make_operator();
        let action = match transfer.form {
            Form::Blacs => blacs::action(&site),
            Form::Messages => messages::in_place_of_collective(&mut site),
            _ if transfer.call == Call::Send => messages::send(&mut site),
            _ => collective::action(&mut site),
        };
        let requests = self.held.requests..site.held.requests;
        // A user operator is handed its datatype, which must then stay valid.
        let early = if transfer.op.is_some_and(Op::is_user) { cleanup.len() } else { usize::MAX };
        cleanup.extend(site.built.iter().flatten().flat_map(datatypes::free));
        if transfer.form == Form::Persistent {
            cleanup.splice(..0, requests.clone().map(|at| call("MPI_Request_free", [request(at)])));
        }

        let [prepare, mut round, mut verify] = site.buffers(data);
        self.script.extend(site.setup.into_iter().chain(prepare).chain(action.init));
        round.extend(
            (transfer.late == Some(member))
                .then_some(Instruction::Delay(self.dialect.delay_micros)),
        );
        if transfer.call == Call::Barrier {
            round.push(Instruction::Enter);
            let members = comm.peers(member).map(|peer| comm.members[peer] as u32).collect();
            verify.push(Instruction::Left { step: self.step, members });
        }
        round.extend(action.start);
        if transfer.has(Flag::FreeEarly) {
            round.extend(cleanup.drain(..early.min(cleanup.len())));
        }
        let afterwards = action.finish.into_iter().chain(verify);
        if transfer.has(Flag::Pending) {
            self.script.extend(round);
            let afterwards =
                [Instruction::Step(self.step)].into_iter().chain(afterwards).chain(cleanup);
            self.pending.push(Pending { requests, afterwards: afterwards.collect() });
            self.held = site.held;
            return;
        }
        let completion = match (requests.len(), transfer.has(Flag::Poll)) {
            (1, false) => Completion::Each,
            (1, true) => Completion::TestEach,
            (_, false) => Completion::All,
            (_, true) => Completion::TestAll,
        };
        round.extend(complete(requests, completion).into_iter().chain(afterwards));
        if transfer.repeat > 1 {
            round = vec![Instruction::Repeat {
                times: transfer.repeat,
                shift: data.unit_bytes() as u32,
                body: round,
            }];
        }
        self.script.extend(round.into_iter().chain(cleanup));
    }
}
