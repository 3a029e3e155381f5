//! Fewer ranks, and simpler communicators.

use itertools::Itertools;
use layerfuzz_core::Failure;

use super::Candidates;
use crate::area::Aspect;
use crate::case::{Plan, Step};
use crate::model::{CommId, Resolved, WORLD};

/// How many subsets of each size are tried.
const SUBSETS: usize = 12;

pub fn fewer_ranks<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    // Few failures survive on one rank, and each size costs a launch.
    let sizes = (2..plan.ranks).chain((plan.ranks == 2).then_some(1));
    let subsets =
        sizes.flat_map(|size| (0..plan.ranks).rev().combinations(plan.ranks - size).take(SUBSETS));
    Box::new(subsets.filter_map(|dropped| {
        dropped.into_iter().try_fold(plan.clone(), |plan, rank| without_rank(&plan, rank))
    }))
}

pub fn without_rank(plan: &Plan, rank: usize) -> Option<Plan> {
    let mut smaller = Plan { ranks: plan.ranks - 1, ..plan.clone() };
    for (step, resolved) in smaller.steps.iter_mut().zip(plan.validate().ok()?) {
        if let Some(gone) = resolved.comm.members.iter().position(|member| *member == rank) {
            step.remove_member(gone, resolved.comm.size());
        }
    }
    let smaller = smaller.without_invalid_steps();
    (smaller.transfers().count() == plan.transfers().count()).then_some(smaller)
}

/// The steps on a communicator and on those made from it, with it as the world.
pub fn with_world(plan: &Plan, comm: CommId) -> Option<Plan> {
    let creation = plan.steps.iter().position(|step| step.resources().makes == Some(comm))?;
    let ranks = plan.validate().ok()?[creation].created()?.size();
    let later = plan.steps[creation + 1..].iter();
    let mut steps =
        later.filter(|step| step.resources().uses != Some(WORLD)).cloned().collect_vec();
    steps.iter_mut().for_each(|step| step.rename(comm, WORLD));
    let smaller = Plan { ranks, ..plan.with_steps(steps) }.without_invalid_steps();
    (!smaller.steps.is_empty()).then_some(smaller)
}

pub fn simpler_communicators<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    let of_step = move |(index, (step, resolved)): (usize, (&Step, Resolved))| {
        let variants = step.simpler(&resolved, Aspect::Resources).into_iter();
        let variants = variants.map(move |simpler| plan.with_step(index, simpler));
        let made = step.resources().makes;
        let as_world = made.and_then(|id| with_world(plan, id));
        as_world.into_iter().chain(variants).chain(made.and_then(|id| renumbered(plan, id)))
    };
    let in_plain_mpi = plan.in_plain_mpi().into_iter().chain(plan.as_upper_library_messages());
    Box::new(
        in_plain_mpi.chain(plan.steps.iter().zip(plan.resolve()).enumerate().flat_map(of_step)),
    )
}

/// The plan with the lowest number that it does not use in place of `id`.
fn renumbered(plan: &Plan, id: CommId) -> Option<Plan> {
    let is_taken = |id: &CommId| plan.steps.iter().any(|step| step.resources().makes == Some(*id));
    let lower = (1..id.0).map(CommId).find(|id| !is_taken(id))?;
    let mut renumbered = plan.clone();
    renumbered.steps.iter_mut().for_each(|step| step.rename(id, lower));
    Some(renumbered)
}
