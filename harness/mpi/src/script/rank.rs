//! One rank's script while it is being written, with the requests and communicators that it holds.

use std::collections::BTreeMap;
use std::ops::Range;

use layerfuzz_rank::script::{Arg, Call, Instruction, Returns, Script, Until};

use super::names::intern;
use super::{FLAG, INDEX, constant, int, request};
use crate::calls::Completion;
use crate::model::CommId;

#[derive(Default)]
pub struct RankScript {
    pub world_rank: usize,
    pub step: u32,
    pub script: Script,
    /// How to free each communicator that the rank holds.
    pub frees: BTreeMap<CommId, Script>,
    pub outstanding: Vec<Outstanding>,
    /// Held by the outstanding transfers.
    pub held: HandleCounts,
}

#[derive(Clone, Copy, Default)]
pub struct HandleCounts {
    pub requests: u32,
    pub datatypes: u32,
    pub operators: u32,
}

pub struct Outstanding {
    pub requests: Range<u32>,
    /// The checks and the cleaning up that follow its completion.
    pub afterwards: Script,
}

impl RankScript {
    pub fn new(world_rank: usize) -> Self {
        Self { world_rank, ..Self::default() }
    }

    pub fn begin_step(&mut self, step: u32) {
        self.step = step;
        self.script.push(Instruction::Step(step));
    }

    pub fn complete_pending(&mut self, completion: Completion) {
        let mut pending = std::mem::take(&mut self.outstanding);
        let requests = std::mem::take(&mut self.held).requests;
        let one_by_one = completion.is_one_by_one();
        if one_by_one && !pending.is_empty() {
            // Each rank completes them in another order.
            let first = self.world_rank / 2 % pending.len();
            pending.rotate_left(first);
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

    /// Completes and frees everything.
    pub fn reset(&mut self) {
        self.complete_pending(Completion::All);
        self.script.extend(std::mem::take(&mut self.frees).into_values().flatten());
    }
}

pub fn complete(requests: Range<u32>, completion: Completion) -> Script {
    if requests.is_empty() {
        return Script::new();
    }
    let (count, flag, index) = (int(requests.len()), Arg::Pointer(FLAG), Arg::Pointer(INDEX));
    let (status, statuses) = (constant("MPI_STATUS_IGNORE"), constant("MPI_STATUSES_IGNORE"));
    let (all, indices) =
        ([count, request(requests.start)], Arg::Scratch(4 * requests.len() as u64));
    let done = Some(Until::Set(FLAG));
    let (results, until, calls) = match completion {
        Completion::All => (vec![statuses], None, 1),
        Completion::TestAll => (vec![flag, statuses], done, 1),
        Completion::Some | Completion::TestSome => {
            (vec![index, indices, statuses], Some(Until::Equal(INDEX, intern("MPI_UNDEFINED"))), 1)
        }
        Completion::Any => (vec![index, status], None, requests.len()),
        Completion::TestAny => (vec![index, flag, status], done, requests.len()),
        Completion::Each => (vec![status], None, requests.len()),
        Completion::TestEach => (vec![flag, status], done, requests.len()),
    };
    let one_call = |at: u32| {
        let which = if completion.is_one_by_one() { vec![request(at)] } else { all.to_vec() };
        let (function, args) = (intern(completion.function()), [which, results.clone()].concat());
        Instruction::Call(Call { function, args, returns: Returns::ErrorCode, until })
    };
    requests.take(calls).map(one_call).collect()
}
