//! One rank's script while it is being written, with the requests and communicators that it holds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use layerfuzz_rank::script::{
    Arg, Call, FileId, Handle, HandleKind, Instruction, Returns, Script, ThreadGroup, Until,
};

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
    /// How to free each window and close each file, which comes first.
    pub closes: BTreeMap<CommId, Script>,
    /// Ends the sessions, once their communicators are gone.
    pub last: Script,
    /// The file behind each open handle, and whether a step has used it.
    pub files: BTreeMap<CommId, (FileId, bool)>,
    /// What other threads will run, when the plan ends.
    pub threads: BTreeMap<CommId, Threads>,
    pub outstanding: Vec<Outstanding>,
    /// Held by the outstanding transfers.
    pub held: HandleCounts,
}

pub struct Threads {
    /// The communicator of each.
    pub given: Vec<Handle>,
    pub rounds: u32,
    pub rank: RankScript,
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
    /// Other ranks take part in what follows, so all must come to it in the same order.
    pub ends_collectively: bool,
}

impl RankScript {
    pub fn new(world_rank: usize) -> Self {
        Self { world_rank, ..Self::default() }
    }

    /// The script of the threads that this step has started, or else of the main thread.
    pub fn of(&mut self, threads: Option<CommId>) -> &mut Self {
        match threads {
            Some(id) => &mut self.threads.get_mut(&id).expect("their step came first").rank,
            None => self,
        }
    }

    pub fn begin_step(&mut self, step: u32) {
        self.step = step;
        self.script.push(Instruction::Step(step));
    }

    pub fn complete_pending(&mut self, completion: Completion) {
        let pending = std::mem::take(&mut self.outstanding);
        let requests = std::mem::take(&mut self.held).requests;
        let (collective, mut pending): (Vec<_>, Vec<_>) =
            pending.into_iter().partition(|it| it.ends_collectively);
        let one_by_one = completion.is_one_by_one();
        if !one_by_one {
            self.script.extend(complete(0..requests, completion));
        } else if !pending.is_empty() {
            // Each rank completes them in another order.
            let first = self.world_rank / 2 % pending.len();
            pending.rotate_left(first);
            if self.world_rank % 2 == 1 {
                pending.reverse();
            }
        }
        for transfer in pending.into_iter().chain(collective) {
            if one_by_one {
                self.script.extend(complete(transfer.requests, completion));
            }
            self.script.extend(transfer.afterwards);
            self.script.push(Instruction::Step(self.step));
        }
    }

    /// Frees a communicator or a window, or closes a file.
    pub fn free(&mut self, id: CommId) {
        self.script
            .extend(self.frees.remove(&id).or(self.closes.remove(&id)).into_iter().flatten());
    }

    /// The whole script of a plan with this many steps.
    pub fn finish(mut self, steps: usize) -> Script {
        self.begin_step(steps as u32);
        self.reset();
        self.script
    }

    /// Runs the threads, and completes and frees everything.
    pub fn reset(&mut self) {
        self.run_threads();
        self.complete_pending(Completion::All);
        let frees = [&mut self.closes, &mut self.frees].map(std::mem::take);
        self.script.extend(frees.into_iter().flat_map(BTreeMap::into_values).flatten());
        self.script.append(&mut self.last);
    }

    fn run_threads(&mut self) {
        let group = |(id, Threads { given, rounds, mut rank }): (CommId, Threads)| {
            rank.reset();
            let script = match rounds {
                1 => rank.script,
                times => vec![Instruction::Repeat { times, shift: 0, body: rank.script }],
            };
            let own = Handle(HandleKind::Comm, id.0.into());
            ThreadGroup { given, own, script: Arc::new(script) }
        };
        let groups = Vec::from_iter(std::mem::take(&mut self.threads).into_iter().map(group));
        self.script.extend((!groups.is_empty()).then_some(Instruction::Threads(groups)));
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
