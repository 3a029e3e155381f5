//! Turns a plan into one script for each rank of a sibling.

use layerfuzz_rank::script::{Instruction, Script};

use super::Sibling;
use crate::area::communicators::Free;
use crate::case::Step;
use crate::model::Resolved;
use crate::script::RankScript;

/// Every rank comes to every step, since a sibling may need all of them to meet there.
pub fn scripts(
    sibling: &dyn Sibling,
    ranks: usize,
    steps: &[Step],
    resolved: &[Resolved],
) -> Vec<Script> {
    let mut ranks = Vec::from_iter((0..ranks).map(RankScript::new));
    for (index, (step, resolved)) in (0..).zip(steps.iter().zip(resolved)) {
        for rank in &mut ranks {
            rank.begin_step(index);
            match step {
                Step::Free(Free(id)) => rank.free(*id),
                Step::End(_) => rank.reset(),
                _ => {}
            }
        }
        sibling.lower(step, resolved, &mut ranks);
        if *step == Step::FINALIZE {
            ranks.iter_mut().for_each(|rank| rank.script.push(Instruction::Finalized));
        }
    }
    ranks.into_iter().map(|rank| rank.finish(steps.len())).collect()
}
