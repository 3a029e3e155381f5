//! What surrounds the calls of every transfer: datatypes, buffers, data, completion and checks.

use std::sync::Arc;

use itertools::chain;
use layerfuzz_rank::script::{
    self, Arg, Buffer, Check, FileId, Handle, HandleKind, Instruction, Placement, Returns, Script,
};

use crate::calls::{Completion, Direction, Form, Op};
use crate::model::{
    Block, Communicator, Content, Data, Datatype, Exchange, Flag, Memory, Resolved, Side, Transfer,
};
use crate::script::{
    ADDRESS, HandleCounts, Outstanding, RankScript, call, complete, complete_one, constant,
    datatypes, int, names, request, returning,
};

/// How many other datatypes exist with `many-types`, and the first of their handles.
const MANY_TYPES: u32 = 600;
const FIRST_OF_MANY: Handle = Handle(HandleKind::Datatype, 2048);

/// One member's view of a transfer, from which its calls are written.
pub struct Participant<'a> {
    pub transfer: &'a Transfer,
    pub exchange: &'a Exchange,
    pub comm: &'a Communicator,
    pub member: usize,
    /// The open file that the transfer is on, and whether an earlier step has used it.
    pub file: Option<(FileId, bool)>,
    pub(super) step: u32,
    pub(super) op: Option<Arg>,
    pub(super) has_packed_buffer: bool,
    /// The handles in use, this transfer's included.
    held: HandleCounts,
    /// The datatypes that the calls have asked for, and the calls that build them.
    built: Vec<Option<Arg>>,
    /// Further datatypes, each after the arguments and the address that it was made from.
    others: Vec<(Vec<Arg>, Arg)>,
    setup: Script,
}

/// The calls of one transfer on one rank.
#[derive(Default)]
pub struct Calls {
    /// Makes persistent requests.
    pub init: Script,
    pub before_fill: Script,
    pub start: Script,
    /// Completes the requests, in place of the usual calls.
    pub waits: Option<Script>,
    /// Follows the completion of the requests.
    pub finish: Script,
    /// After the checks of the call's own buffers, and before those of its window or file.
    pub between_checks: Script,
    pub after_checks: Script,
    /// The call may overwrite its send buffer.
    pub spoils_input: bool,
    /// Every member passes both buffers, from symmetric memory, even one that it has no data in.
    pub is_symmetric: bool,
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
        let is_large = self.transfer.has(Flag::LargeTypes);
        let build =
            || datatypes::commit(datatype, is_large, &mut self.held.datatypes, &mut self.setup);
        self.built[index].get_or_insert_with(build).clone()
    }

    /// A datatype that is not one of the transfer's own.
    pub fn build(&mut self, datatype: &Datatype) -> Arg {
        let is_large = self.transfer.has(Flag::LargeTypes);
        let built =
            datatypes::commit(datatype, is_large, &mut self.held.datatypes, &mut self.setup);
        self.others.push((Vec::new(), built.clone()));
        built
    }

    /// A datatype from one constructor around another. It may read `address` from [`ADDRESS`].
    pub(super) fn wrap(&mut self, function: &str, args: Vec<Arg>, address: Option<Arg>) -> Arg {
        let identity = Vec::from_iter(args.iter().cloned().chain(address.clone()));
        if let Some((_, made)) = self.others.iter().find(|(known, _)| *known == identity) {
            return made.clone();
        }
        let handle = Handle(HandleKind::Datatype, self.held.datatypes);
        self.held.datatypes += 1;
        self.setup.extend(address.map(|it| call("MPI_Get_address", [it, Arg::Pointer(ADDRESS)])));
        self.setup.push(call(function, args.into_iter().chain([Arg::Pointer(handle)])));
        self.setup.push(call("MPI_Type_commit", [Arg::Pointer(handle)]));
        self.others.push((identity, Arg::Value(handle)));
        Arg::Value(handle)
    }

    pub fn new_request(&mut self) -> Arg {
        self.held.requests += 1;
        request(self.held.requests - 1)
    }

    /// The number of a request that none of this transfer's others has. It must be over before
    /// they are completed.
    pub fn spare_request(&self) -> u32 {
        self.held.requests + 2 * self.transfer.pieces as u32
    }

    /// Adds the call that does `verb` in this form. Gives its request, where the form has one.
    pub fn post(
        &mut self,
        calls: &mut Calls,
        verb: &str,
        form: Form,
        args: Vec<Arg>,
    ) -> Option<Handle> {
        self.post_as(calls, form.function(verb), form, args)
    }

    pub fn post_as(
        &mut self,
        calls: &mut Calls,
        mut function: String,
        form: Form,
        mut args: Vec<Arg>,
    ) -> Option<Handle> {
        if self.transfer.has(Flag::LargeCount) {
            function += "_c";
        }
        let handle = form.has_request().then_some(Handle(HandleKind::Request, self.held.requests));
        let request = handle.map(|_| self.new_request());
        args.extend(request.clone());
        if form == Form::Persistent {
            calls.init.push(call(&function, args));
            calls.start.push(call("MPI_Start", request));
        } else {
            calls.start.push(call(&function, args));
        }
        handle
    }

    pub fn wait(&self, request: Handle, status: Arg) -> Instruction {
        complete_one(Arg::Pointer(request), status, self.transfer.has(Flag::Poll))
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

    /// The instructions that prepare a buffer, that fill it, and that check it.
    fn buffer_instructions(
        &self,
        direction: Direction,
        calls: &Calls,
        data: &mut Data<'_>,
    ) -> [Script; 3] {
        let is_target = direction == Direction::Target;
        let is_symmetric = calls.is_symmetric && !is_target;
        let of_others = (0..self.comm.size()).filter(|_| is_symmetric);
        let of_others = of_others.filter_map(|member| self.exchange.side(member, direction));
        let largest = of_others.max_by_key(|side| side.bytes());
        let own = self.side(direction);
        let Some(side @ &Side { slot, .. }) = own.or(largest) else { return Default::default() };
        let Transfer { skew, memory, op, call, .. } = *self.transfer;
        let memory = if is_symmetric { Memory::Symmetric } else { memory };
        let bytes = largest.unwrap_or(side).bytes();
        let unit = &self.exchange.unit;
        let alignment = unit.iter().map(|primitive| primitive.alignment()).max().unwrap_or(1);
        let c_type = if let [primitive] = unit[..] { primitive.c_type() } else { "" };
        let c_type = (!c_type.is_empty()).then(|| names::intern(c_type));
        let skew = if is_target { 0 } else { u64::from(skew) * alignment };
        let prepare = Instruction::Prepare(Buffer { slot, bytes, skew, memory });
        // A window's memory is ready from its creation on.
        let prepare = Vec::from_iter((!is_target || !call.is_one_sided()).then_some(prepare));
        let (mut fill, mut verify, mut unordered) = (Vec::new(), Vec::new(), Vec::new());
        let unit_bytes = data.unit_bytes() as u64;
        let blocks = own.into_iter().flat_map(|side| side.blocks.iter().chain(&side.input));
        for block in blocks.filter(|block| block.units > 0) {
            let place = |tile| Placement {
                slot,
                offset: side.below + block.offset,
                layout: Arc::clone(&self.exchange.shape(block).layout),
                count: block.count,
                bytes: block.units * unit_bytes,
                tile,
                c_type,
            };
            fill.extend(data.tile(block.before).map(place).map(Instruction::Put));
            let Block { before, after, .. } = *block;
            let check = match after {
                Content::Background => continue,
                Content::Unspecified => Check::Unspecified,
                _ if direction == Direction::Send && calls.spoils_input => Check::Unspecified,
                _ if direction == Direction::Send || (is_target && before == after) => {
                    Check::Unchanged
                }
                Content::Reduced { .. } if op.is_some_and(Op::is_logical) => {
                    Check::Truth(unit[0].width() as u8)
                }
                Content::Sent { .. } | Content::Reduced { .. } | Content::Stored { .. } => {
                    Check::Received
                }
            };
            let expected = place(data.tile(after).unwrap_or_else(|| script::bytes(vec![0])));
            match side.is_unordered {
                true => unordered.push(expected),
                false => verify.push(Instruction::Expect(expected, check)),
            }
        }
        verify.extend((!unordered.is_empty()).then_some(Instruction::ExpectInAnyOrder(unordered)));
        verify.push(Instruction::ExpectUntouched(slot));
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
            file: rank
                .files
                .get_mut(&transfer.comm)
                .map(|it| (it.0, std::mem::replace(&mut it.1, true))),
            step: rank.step,
            op: None,
            has_packed_buffer: false,
            held: rank.held,
            built: vec![None; exchange.datatypes.len()],
            others: Vec::new(),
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
    let others = participant.others.iter().map(|(_, datatype)| datatype);
    cleanup.extend(participant.built.iter().flatten().chain(others).flat_map(datatypes::free));
    if transfer.form == Form::Persistent {
        cleanup.splice(..0, requests.clone().map(|at| call("MPI_Request_free", [request(at)])));
    }

    let [send, recv, target] =
        Direction::ALL.map(|it| participant.buffer_instructions(it, &calls, data));
    let ([prepare, fill, mut verify], [prepare_target, fill_target, verify_target]) =
        (std::array::from_fn(|at| [&send[at][..], &recv[at]].concat()), target);
    let ([enter, leave], script) = (surroundings(transfer), &mut rank.script);
    // A datatype may hold the address of a buffer.
    let [first, second] = if transfer.has(Flag::Bottom) {
        [prepare, participant.setup]
    } else {
        [participant.setup, prepare]
    };
    script.extend(chain!(enter, first, second, prepare_target, calls.init));

    let round_start = script.len();
    script.extend(chain!(fill, calls.before_fill, fill_target));
    script.extend((transfer.late == Some(member)).then_some(Instruction::Delay));
    // The board has one place for all of a rank's threads.
    let is_in_thread = comm.lineage.threads.is_some();
    if !transfer.call.has_data() && !is_in_thread {
        script.push(Instruction::Enter);
        let members = comm.peers(member).map(|peer| comm.members[peer] as u32).collect();
        verify.push(Instruction::Left { step, members });
    }
    script.extend(calls.start);
    if transfer.has(Flag::FreeEarly) {
        script.extend(cleanup.drain(..early_frees.min(cleanup.len())));
    }
    let afterwards =
        chain!(calls.finish, verify, calls.between_checks, verify_target, calls.after_checks);
    if transfer.has(Flag::Pending) {
        let afterwards = [Instruction::Step(step)].into_iter().chain(afterwards).chain(cleanup);
        let (afterwards, ends_collectively) = (afterwards.collect(), transfer.call.has_target());
        rank.outstanding.push(Outstanding { requests, afterwards, ends_collectively });
        rank.held = held;
        return;
    }
    let completion = match (requests.len(), transfer.has(Flag::Poll)) {
        (1, false) => Completion::Each,
        (1, true) => Completion::TestEach,
        (_, false) => Completion::All,
        (_, true) => Completion::TestAll,
    };
    script
        .extend(chain!(calls.waits.unwrap_or_else(|| complete(requests, completion)), afterwards));
    if transfer.repeat > 1 || (is_in_thread && transfer.call.has_data()) {
        let (body, shift) = (script.split_off(round_start), data.unit_bytes() as u32);
        script.push(Instruction::Repeat { times: transfer.repeat, shift, body });
    }
    script.extend(chain!(cleanup, leave));
}

/// What sets up the state of the process that the flags ask for, and what undoes it.
fn surroundings(transfer: &Transfer) -> [Script; 2] {
    let [mut enter, mut leave] = [Script::new(), Script::new()];
    let round = |mode| returning(Returns::Nothing, "fesetround", [constant(mode)]);
    for (flag, mode) in [(Flag::RoundUp, "FE_UPWARD"), (Flag::RoundDown, "FE_DOWNWARD")] {
        if transfer.has(flag) {
            enter.push(round(mode));
            leave.push(round("FE_TONEAREST"));
        }
    }
    if transfer.has(Flag::ManyTypes) {
        let each = |body| Instruction::Repeat { times: MANY_TYPES, shift: 0, body };
        let own = || Arg::PointerOfRound(FIRST_OF_MANY);
        let make = call("MPI_Type_vector", [int(2), int(1), int(2), constant("MPI_INT"), own()]);
        enter.push(each(vec![make, call("MPI_Type_commit", [own()])]));
        leave.push(each(vec![call("MPI_Type_free", [own()])]));
    }
    [enter, leave]
}
