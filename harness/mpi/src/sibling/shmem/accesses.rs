//! Symmetric memory, and the puts, gets and atomic calls on it. All PEs meet around each step.

use itertools::chain;
use layerfuzz_rank::script::{
    Arg, Buffer, Element, Handle, HandleKind, Instruction, Returns, Script,
};

use super::collectives::check_symmetric;
use super::{barrier_all, call};
use crate::area::communicators::Create;
use crate::area::transfer::{self, Calls, Participant, address};
use crate::calls::{Call, Direction, Flush, Form, Op, Pattern, Synchronization};
use crate::case::members;
use crate::model::{
    Accesses, Block, Flag, Memory, Origin, Resolved, Side, Transfer, WORLD, Window, require,
};
use crate::script::{RankScript, constant, int, names, returning};
use crate::sibling::strides::{Strided, size};

/// Several such blocks fit beside the worker's buffers in the default heap of 256 MiB.
pub const MOST_WINDOW_BYTES: u64 = 16 << 20;
const REMOTE: Handle = Handle(HandleKind::Pointer, 0);

/// A type's name in a plan, and in the functions. Atomic calls take the first six, and the bitwise
/// ones only the unsigned of those.
pub const TYPES: [(&str, &str); 12] = [
    ("int", "int"),
    ("long", "long"),
    ("long_long", "longlong"),
    ("unsigned", "uint"),
    ("unsigned_long", "ulong"),
    ("unsigned_long_long", "ulonglong"),
    ("double", "double"),
    ("float", "float"),
    ("short", "short"),
    ("unsigned_short", "ushort"),
    ("char", "char"),
    ("unsigned_char", "uchar"),
];

pub fn atomic_types(op: Op) -> &'static [(&'static str, &'static str)] {
    &TYPES[if matches!(op, Op::Band | Op::Bor | Op::Bxor) { 3 } else { 0 }..6]
}

pub fn check_window(create: &Create<Window>) -> Result<(), String> {
    let Window { bytes, ref units, .. } = create.method;
    require!(create.parent == WORLD, "memory that only some PEs allocate");
    let plain = Window { bytes, units: units.clone(), ..Window::default() };
    require!(create.method == plain, "such kind of window");
    require!(bytes <= MOST_WINDOW_BYTES, "room for this window in its default heap");
    Ok(())
}

pub fn allocate(create: &Create<Window>, resolved: &Resolved, ranks: &mut [RankScript]) {
    let (slot, bytes) = (create.id.slot(), create.method.bytes);
    let make = vec![
        returning(Returns::NewBuffer(slot), "shmem_malloc", [Arg::Int(bytes as i64)]),
        Instruction::Prepare(Buffer { slot, bytes, skew: 0, memory: Memory::Library }),
    ];
    let free = vec![call("shmem_free", [Arg::Buffer { slot, offset: 0 }])];
    ranks.iter_mut().for_each(|rank| create.lower(resolved, rank, make.clone(), free.clone()));
}

pub fn check(transfer: &Transfer, resolved: &Resolved) -> Result<(), String> {
    use Synchronization::{Fence, Lock, LockAll};
    let access = transfer.access();
    require!(matches!(access.sync, Fence | Lock | LockAll), "`sync={}`", access.sync);
    require!(access.flush == Flush::None, "`flush={}`", access.flush);
    for call in chain!([transfer.call], access.beside) {
        require!(function(transfer, call).is_some(), "`{call}` on such data in this form");
    }
    match (Accesses { transfer, comm: &resolved.comm }).checks_order() {
        true => check_symmetric(transfer, resolved),
        false => Ok(()),
    }
}

/// The function of an origin that makes `call`. `None` if none takes its data.
pub fn function(transfer: &Transfer, call: Call) -> Option<String> {
    let [local, remote] = arrays(transfer)?;
    let typed = |types: &[(&str, &'static str)]| {
        types.iter().find(|row| row.0 == local.primitive.name()).map(|row| row.1)
    };
    let is_blocking = transfer.form == Form::Blocking;
    if let Some(op) = transfer.op {
        let verb = match (op, call) {
            (_, Call::CompareAndSwap) => "compare_swap",
            (Op::NoOp, _) => "fetch",
            (Op::Replace, Call::Accumulate) => "set",
            (Op::Replace, _) => "swap",
            (Op::Sum, _) => "add",
            (Op::Band, _) => "and",
            (Op::Bor, _) => "or",
            (Op::Bxor, _) => "xor",
            _ => return None,
        };
        let fetch =
            if call.pattern() == Pattern::Fetch && op.is_predefined() { "fetch_" } else { "" };
        let of = typed(atomic_types(op)).filter(|_| is_blocking && transfer.counts == [1])?;
        return (local.offset == 0).then(|| format!("shmem_{of}_atomic_{fetch}{verb}"));
    }
    let (is_strided, bits) = ((local.stride, remote.stride) != (1, 1), 8 * size(local.primitive));
    let (i, nbi) = (if is_strided { "i" } else { "" }, if is_blocking { "" } else { "_nbi" });
    match () {
        () if is_strided && (!is_blocking || transfer.has(Flag::LoadStore)) => None,
        () if transfer.has(Flag::LoadStore) => Some("shmem_ptr".to_owned()),
        () if transfer.has(Flag::Typed) => Some(format!("shmem_{}_{i}{call}{nbi}", typed(&TYPES)?)),
        () if transfer.has(Flag::Sized) || is_strided => {
            (bits <= 128).then(|| format!("shmem_{i}{call}{bits}{nbi}"))
        }
        () => Some(format!("shmem_{call}mem{nbi}")),
    }
}

/// The origin's, and the one in the window.
fn arrays(transfer: &Transfer) -> Option<[Strided; 2]> {
    let [local] = &transfer.send[..] else { return None };
    let of = |datatype| Strided::one(datatype, transfer.counts[0]);
    Some([of(local)?, of(&transfer.target[0])?])
}

pub fn lower(transfer: &Transfer, resolved: &Resolved, ranks: &mut [RankScript]) {
    let (comm, sync) = (&resolved.comm, transfer.access().sync);
    let accesses = Accesses { transfer, comm };
    transfer::lower(transfer, resolved, &mut members(ranks, comm), |participant| {
        let mut start = vec![barrier_all()];
        if let Some(origin) = accesses.origin(participant.member) {
            let locking =
                |name| (sync == Synchronization::Lock).then(|| call(name, [constant("lock")]));
            start.extend(locking("shmem_set_lock"));
            for piece in 0..transfer.pieces {
                // An origin's atomic calls go to one place, and the model has them in order.
                start.extend((piece > 0 && transfer.op.is_some()).then(|| call("shmem_fence", [])));
                start.extend(access(participant, origin, piece));
            }
            // Clearing a lock completes the blocking calls under it.
            let needs_quiet = sync == Synchronization::LockAll || transfer.form != Form::Blocking;
            start.extend(needs_quiet.then(|| call("shmem_quiet", [])));
            start.extend(locking("shmem_clear_lock"));
        }
        // Unlike a barrier, shmem_sync_all completes no access.
        start.push(if sync.is_passive() { call("shmem_sync_all", []) } else { barrier_all() });
        start.extend(share_fetched_values(participant));
        Calls { start, is_symmetric: accesses.checks_order(), ..Calls::default() }
    });
}

fn access(participant: &Participant<'_>, origin: Origin, piece: usize) -> Script {
    let Participant { transfer, exchange, comm, .. } = *participant;
    let function = function(transfer, origin.call).expect("the step was checked");
    let [local, remote] = arrays(transfer).expect("the step was checked");
    let own = |direction, index: usize| {
        let side = participant.side(direction).expect("its call has this buffer");
        (side, &side.blocks[if side.is_unordered { origin.number } else { index }])
    };
    let window = exchange.side(origin.target, Direction::Target).expect("it is accessed");
    let place = &window.blocks[Accesses { transfer, comm }.place(origin, piece)];
    let (there, pe) = (address(window, place.offset + remote.offset), int(origin.target));
    if let Some(op) = transfer.op {
        let element = |(side, block): (&Side, &Block)| Element {
            slot: side.slot,
            offset: side.below + block.offset,
            width: local.primitive.width() as u8,
            c_type: names::intern(local.primitive.c_type()),
        };
        let is_swap = origin.call == Call::CompareAndSwap;
        let compared = is_swap.then_some(transfer.pieces + piece);
        let operands = chain!(compared, (is_swap || op != Op::NoOp).then_some(piece));
        let operands = operands.map(|index| Arg::Element(element(own(Direction::Send, index))));
        let returns = match origin.call.pattern() {
            Pattern::Fetch => Returns::Element(element(own(Direction::Recv, piece))),
            _ => Returns::Nothing,
        };
        return vec![returning(returns, &function, chain!([there], operands, [pe]))];
    }
    let is_put = origin.call == Call::Put;
    let (side, block) = own(if is_put { Direction::Send } else { Direction::Recv }, piece);
    let here = address(side, block.offset + local.offset);
    // The destination comes first.
    let in_order = |here: Arg, there: Arg| if is_put { [there, here] } else { [here, there] };
    let number = |it: u64| Arg::Int(it as i64);
    if transfer.has(Flag::LoadStore) {
        let copy = chain!(in_order(here, Arg::Value(REMOTE)), [number(local.bytes())]);
        return vec![
            returning(Returns::Pointer(REMOTE), &function, [there, pe]),
            call("memcpy", copy),
        ];
    }
    let strides = in_order(number(local.stride), number(remote.stride));
    let is_strided = (local.stride, remote.stride) != (1, 1);
    let strides = strides.into_iter().filter(|_| is_strided);
    let counts_values = is_strided || transfer.has(Flag::Typed) || transfer.has(Flag::Sized);
    let count = if counts_values { local.count } else { local.bytes() };
    vec![call(&function, chain!(in_order(here, there), strides, [number(count), pe]))]
}

/// Gives every PE all values that the origins have fetched, where their order is checked.
fn share_fetched_values(participant: &Participant<'_>) -> Script {
    let Participant { transfer, exchange, comm, member, .. } = *participant;
    let Some(side) = participant.side(Direction::Recv).filter(|side| side.is_unordered) else {
        return Script::new();
    };
    let fetch = |origin: Origin| {
        let value = address(side, side.blocks[origin.number].offset);
        let bytes = Arg::Int(size(exchange.unit[0]) as i64);
        call("shmem_getmem", [value.clone(), value, bytes, int(origin.member)])
    };
    let accesses = Accesses { transfer, comm };
    let others = accesses.origins().filter(|origin| origin.member != member);
    others.map(fetch).chain([barrier_all()]).collect()
}
