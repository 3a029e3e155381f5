//! What the crate `layerfuzz-cases` offers of plans.

use arbitrary::Unstructured;

use crate::calls::{Capability, Direction};
use crate::case::Plan;
use crate::explain::reproducer;
pub use crate::generate::ENTROPY_BYTES;
use crate::generate::{self, Profile};
use crate::model::{Content, Data, Selection};
use crate::random::{Choices, Focus};
use crate::sibling::Api;

/// One block of one rank's buffer, in the first round of a step.
pub struct Block {
    pub step: usize,
    pub rank: usize,
    pub index: usize,
    pub bytes: Vec<u8>,
}

/// A plan on 2 to 5 ranks that any library of MPI 3.1 can run.
pub fn portable_plan(bytes: &mut Unstructured<'_>) -> Plan {
    let capabilities = vec![Capability::Windows, Capability::Files];
    let foci = Focus::available(&Selection::default(), &capabilities);
    let (ranks, other_foci) = (Choices(bytes).between(2, 5), foci.clone());
    generate::plan(
        bytes,
        &Profile { ranks, capabilities, foci, other_foci, ..Profile::default() },
        &[],
    )
}

pub fn ranks(plan: &Plan) -> usize {
    plan.ranks
}

pub fn checking_c(plan: &Plan) -> anyhow::Result<String> {
    reproducer::checking_program(Api::Mpi, plan, true)
}

/// The data that the ranks give to their calls.
pub fn inputs(plan: &Plan) -> Vec<Block> {
    blocks(plan, &Direction::BOTH, |it| it.before)
}

/// The data that the receive buffers must hold afterwards.
pub fn expected(plan: &Plan) -> Vec<Block> {
    blocks(plan, &[Direction::Recv], |it| it.after)
}

fn blocks(
    plan: &Plan,
    directions: &[Direction],
    content: fn(&crate::model::Block) -> Content,
) -> Vec<Block> {
    let mut all = Vec::new();
    for (step, (own, resolved)) in plan.steps.iter().zip(plan.resolve()).enumerate() {
        let Some((transfer, exchange)) = own.transfer().zip(resolved.exchange.as_ref()) else {
            continue;
        };
        let mut data = Data::new(transfer, exchange);
        for (member, &rank) in resolved.comm.members.iter().enumerate() {
            let sides = directions.iter().filter_map(|direction| exchange.side(member, *direction));
            // Where blocks may arrive in any order, no one result is the right one.
            for side in sides.filter(|side| !side.is_unordered) {
                let of_input = side.input.iter().map(|it| (0, it));
                for (index, block) in side.blocks.iter().enumerate().chain(of_input) {
                    let Some(tile) = data.tile(content(block)) else { continue };
                    let length = block.units as usize * data.unit_bytes();
                    all.push(Block {
                        step,
                        rank,
                        index,
                        bytes: tile.iter().copied().cycle().take(length).collect(),
                    });
                }
            }
        }
    }
    all
}
