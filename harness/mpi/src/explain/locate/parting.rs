//! Finds the function in which the ranks of one collective call go different ways.
//!
//! All ranks must pick the same algorithm. One that returns early or picks another leaves its
//! peers waiting, or leaves a message for the next call.

use itertools::Itertools;

use super::{Block, Evidence, Run};

/// The last block that a rank entered in that function. `None` if the ranks keep together, or if
/// they part there in most passing plans too, as a root may.
pub fn find(evidence: &Evidence, is_for_the_call: impl Fn(&str) -> bool) -> Option<Block> {
    let parting = |run: &Run| in_run(run, evidence, &is_for_the_call);
    let (block, function) =
        parting(&evidence.failing).map(|it| (it, &evidence.blocks[it].function))?;
    let is_there = |block: &Block| evidence.blocks[*block].function == *function;
    let entering = evidence.passing.iter().filter(|run| run.blocks().iter().any(is_there));
    let parting_too = entering.clone().filter_map(parting).filter(is_there).count();
    (2 * parting_too <= entering.count()).then_some(block)
}

fn in_run(run: &Run, evidence: &Evidence, is_for_the_call: impl Fn(&str) -> bool) -> Option<Block> {
    let function = |block: Block| evidence.blocks[block].function.as_str();
    // Each rank's blocks in the first call that has such functions.
    let paths = run.0.iter().filter_map(|visits| {
        let mut own =
            visits.iter().filter(|(block, _)| is_for_the_call(function(*block))).peekable();
        let call = own.peek()?.1;
        Some(own.take_while(|it| it.1 == call).map(|it| it.0).collect_vec())
    });
    let paths = paths.collect_vec();
    let entered = |path: &Vec<Block>| path.iter().map(|it| function(*it)).unique().collect_vec();
    let entered = paths.iter().map(entered).collect_vec();
    let longest = entered.iter().map(Vec::len).max()?;
    let depth = (0..longest).find(|depth| !entered.iter().map(|it| it.get(*depth)).all_equal())?;
    let shared = *entered[0].get(depth.checked_sub(1)?)?;
    let shortest = paths.iter().min_by_key(|path| path.len())?;
    shortest.iter().rfind(|block| function(**block) == shared).copied()
}
