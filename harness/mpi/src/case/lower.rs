//! Turns a plan into one script for each rank.

use layerfuzz_rank::protocol;
use layerfuzz_rank::script::{Bytes, Instruction, Script};

use super::Step;
use crate::model::{Communicator, Resolved};
use crate::script::RankScript;

pub fn scripts(ranks: usize, steps: &[Step], resolved: &[Resolved]) -> Vec<Script> {
    let mut ranks = Vec::from_iter((0..ranks).map(RankScript::new));
    for (index, (step, resolved)) in (0..).zip(steps.iter().zip(resolved)) {
        let mut members = members(&mut ranks, &resolved.comm);
        members.iter_mut().for_each(|member| member.begin_step(index));
        step.lower(resolved, &mut members);
    }
    ranks.into_iter().map(|rank| rank.finish(steps.len())).collect()
}

/// The scripts of the threads that use the communicator, in its order.
pub fn members<'a>(ranks: &'a mut [RankScript], comm: &Communicator) -> Vec<&'a mut RankScript> {
    let mut unclaimed = Vec::from_iter(ranks.iter_mut().map(Some));
    let claim = |rank: &usize| unclaimed[*rank].take().expect("members differ");
    comm.members.iter().map(claim).map(|rank| rank.of(comm.lineage.threads)).collect()
}

/// Steps that are ready to be sent. Nothing in them depends on settings, so they can run in any
/// pool of their size and their library.
pub struct Lowered {
    pub steps: Vec<Step>,
    pub resolved: Vec<Resolved>,
    /// One for each rank, encoded.
    pub scripts: Vec<Bytes>,
    /// The most calls that one rank makes.
    pub calls: u64,
}

impl Lowered {
    pub fn new(steps: Vec<Step>, resolved: Vec<Resolved>, scripts: &[Script]) -> Self {
        let calls = scripts.iter().map(count_calls).max().unwrap_or(0);
        Self { steps, resolved, scripts: scripts.iter().map(protocol::encode).collect(), calls }
    }

    pub fn finalizes(&self) -> bool {
        self.steps.last() == Some(&Step::FINALIZE)
    }
}

fn count_calls(script: &Script) -> u64 {
    let calls = |instruction: &Instruction| match instruction {
        Instruction::Call(_) => 1,
        Instruction::Repeat { times, body, .. } => u64::from(*times) * count_calls(body),
        Instruction::Threads(groups) => {
            groups.iter().map(|it| it.given.len() as u64 * count_calls(&it.script)).sum()
        }
        _ => 0,
    };
    script.iter().map(calls).sum()
}
