//! Turns a plan into one script for each rank.

mod blacs;
mod collective;
mod communicators;
mod datatypes;
mod messages;
mod transfer;

use std::collections::BTreeMap;

use layerfuzz_rank::script::{Arg, Call, Handle, Instruction, Kind, Name, Returns, Script, Until};

pub use self::blacs::routine as blacs_routine;
use crate::model::{Data, Resolved};
use crate::plan::{CommId, Completion, Plan, Step, WORLD};

/// What differs from one library, or one kind of run, to another.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// Persistent collectives are named `MPIX_`, as before MPI 4.
    pub persistent_is_extension: bool,
    /// How late a late rank is.
    pub delay_micros: u32,
}

/// Ints that calls write to.
const FLAG: Handle = Handle(Kind::Int, 0);
const INDEX: Handle = Handle(Kind::Int, 1);
/// Tags of point-to-point messages. Those below are block numbers.
const SETUP_TAG: i64 = 998;
const READY_TAG: i64 = 999;
const FIRST_STEP_TAG: i64 = 1000;

pub fn scripts(plan: &Plan, resolved: &[Resolved], dialect: Dialect) -> Vec<Script> {
    let mut ranks = Vec::from_iter((0..plan.ranks).map(|rank| Rank::new(rank, dialect)));
    for (index, (step, resolved)) in (0..).zip(plan.steps.iter().zip(resolved)) {
        let data = match (step, &resolved.exchange) {
            (Step::Transfer(transfer), Some(exchange)) => Some(Data::new(transfer, exchange)),
            _ => None,
        };
        for (member, world_rank) in resolved.comm.members.iter().enumerate() {
            let rank = &mut ranks[*world_rank];
            rank.script.push(Instruction::Step(index));
            rank.step = index;
            match step {
                Step::Create(create) => rank.create(create, resolved, member),
                Step::Free(id) => rank.script.extend(rank.frees.remove(id).into_iter().flatten()),
                Step::Transfer(_) => {
                    rank.transfer(data.as_ref().expect("made above"), &resolved.comm, member)
                }
                Step::Wait(completion) => rank.complete_pending(*completion),
                Step::Reset => rank.reset(),
                Step::Finalize => {
                    rank.reset();
                    rank.script.push(call("MPI_Finalize", []));
                }
            }
        }
    }
    let finish = |mut rank: Rank| {
        rank.step = plan.steps.len() as u32;
        rank.script.push(Instruction::Step(rank.step));
        rank.reset();
        rank.script
    };
    ranks.into_iter().map(finish).collect()
}

/// One rank's script, while it is being written.
struct Rank {
    world_rank: usize,
    dialect: Dialect,
    step: u32,
    script: Script,
    /// How to free each communicator that the rank holds.
    frees: BTreeMap<CommId, Script>,
    pending: Vec<Pending>,
    /// How many handles of each kind the pending transfers hold.
    held: Held,
}

#[derive(Clone, Copy, Default)]
struct Held {
    requests: u16,
    datatypes: u16,
    operators: u16,
}

struct Pending {
    requests: std::ops::Range<u16>,
    /// The checks and the cleaning up that follow its completion.
    afterwards: Script,
}

impl Rank {
    fn new(world_rank: usize, dialect: Dialect) -> Self {
        let (script, frees, pending) = Default::default();
        Self { world_rank, dialect, step: 0, script, frees, pending, held: Held::default() }
    }

    fn complete_pending(&mut self, completion: Completion) {
        let mut pending = std::mem::take(&mut self.pending);
        let requests = std::mem::take(&mut self.held).requests;
        let one_by_one = completion.is_one_by_one();
        if one_by_one && !pending.is_empty() {
            let turn = self.world_rank / 2 % pending.len();
            pending.rotate_left(turn);
            if self.world_rank % 2 == 1 {
                pending.reverse();
            }
        } else {
            self.script.extend(complete(0..requests, completion));
        }
        for transfer in pending {
            if one_by_one {
                self.script.extend(complete(transfer.requests, completion));
            }
            self.script.extend(transfer.afterwards);
            self.script.push(Instruction::Step(self.step));
        }
    }

    fn reset(&mut self) {
        self.complete_pending(Completion::All);
        self.script.extend(std::mem::take(&mut self.frees).into_values().flatten());
    }
}

fn complete(requests: std::ops::Range<u16>, completion: Completion) -> Script {
    let (count, flag, index) = (int(requests.len()), Arg::Pointer(FLAG), Arg::Pointer(INDEX));
    let (status, statuses) = (constant("MPI_STATUS_IGNORE"), constant("MPI_STATUSES_IGNORE"));
    let (all, indices) =
        ([count, request(requests.start)], Arg::Scratch(4 * requests.len() as u64));
    let done = Some(Until::Set(FLAG));
    let (results, until, calls) = match completion {
        Completion::All => (vec![statuses], None, 1),
        Completion::TestAll => (vec![flag, statuses], done, 1),
        Completion::Some | Completion::TestSome => {
            (vec![index, indices, statuses], Some(Until::Undefined(INDEX)), 1)
        }
        Completion::Any => (vec![index, status], None, requests.len()),
        Completion::TestAny => (vec![index, flag, status], done, requests.len()),
        Completion::Each => (vec![status], None, requests.len()),
        Completion::TestEach => (vec![flag, status], done, requests.len()),
    };
    let one_call = |at: u16| {
        let which = if completion.is_one_by_one() { vec![request(at)] } else { all.to_vec() };
        let (function, args) = (completion.function().into(), [which, results.clone()].concat());
        Instruction::Call(Call { function, args, returns: Returns::ErrorCode, until })
    };
    requests.take(calls).map(one_call).collect()
}

fn call(function: impl Into<Name>, args: impl IntoIterator<Item = Arg>) -> Instruction {
    returning(Returns::ErrorCode, function, args)
}

fn returning(
    returns: Returns,
    function: impl Into<Name>,
    args: impl IntoIterator<Item = Arg>,
) -> Instruction {
    let args = args.into_iter().collect();
    Instruction::Call(Call { function: function.into(), args, returns, until: None })
}

fn constant(name: impl Into<Name>) -> Arg {
    Arg::Constant(name.into())
}

fn int(value: usize) -> Arg {
    Arg::Int(value as i64)
}

fn ints(values: impl IntoIterator<Item = usize>) -> Arg {
    Arg::Ints(values.into_iter().map(|value| value as i32).collect())
}

fn request(index: u16) -> Arg {
    Arg::Pointer(Handle(Kind::Request, index))
}

fn communicator(id: CommId) -> Arg {
    if id == WORLD { constant("MPI_COMM_WORLD") } else { Arg::Value(Handle(Kind::Comm, id.into())) }
}
