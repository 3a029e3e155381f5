//! Fewer ranks, and simpler communicators.

use itertools::Itertools;
use layerfuzz_core::Failure;

use super::{Candidates, blacs_messages, ladder, plain_blacs, pruned};
use crate::model;
use crate::plan::{
    CommId, Completion, Create, Method, Pattern, Plan, Step, Transfer, Variety, WORLD,
};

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

fn without_rank(plan: &Plan, rank: usize) -> Option<Plan> {
    let mut smaller = Plan { ranks: plan.ranks - 1, ..plan.clone() };
    for (step, resolved) in smaller.steps.iter_mut().zip(model::validate(plan).ok()?) {
        let Some(gone) = resolved.comm.members.iter().position(|member| *member == rank) else {
            continue;
        };
        match step {
            Step::Create(create) => {
                drop_from_method(&mut create.method, gone, resolved.comm.size())
            }
            Step::Transfer(transfer) => drop_from_transfer(transfer, gone, resolved.comm.size()),
            _ => {}
        }
    }
    Some(pruned(smaller)).filter(|smaller| smaller.transfers().count() == plan.transfers().count())
}

fn drop_from_method(method: &mut Method, gone: usize, size: usize) {
    let shift = |rank: usize| rank - usize::from(rank > gone);
    let drop_member = |members: &mut Vec<usize>| {
        *members = members.iter().filter(|rank| **rank != gone).map(|rank| shift(*rank)).collect()
    };
    match method {
        Method::Split { members, .. }
        | Method::Create { members }
        | Method::CreateGroup { members } => drop_member(members),
        Method::Inter { members, left } => {
            *left -= usize::from(members[..*left].contains(&gone));
            drop_member(members);
        }
        Method::Grid { members, rows } => {
            drop_member(members);
            if !members.len().is_multiple_of(*rows) {
                *rows = if *rows > members.len() { members.len() } else { 1 };
            }
        }
        Method::Cart { dims, .. } => {
            let longest = dims.iter().position_max().unwrap_or(0);
            dims.fill(1);
            dims[longest] = size - 1;
        }
        Method::Graph { edges } | Method::DistGraph { edges } => {
            edges.retain(|edge| edge.0 != gone && edge.1 != gone);
            edges.iter_mut().for_each(|edge| *edge = (shift(edge.0), shift(edge.1)));
        }
        Method::Dup
        | Method::Idup
        | Method::Merge { .. }
        | Method::Row { .. }
        | Method::Column { .. } => {}
    }
}

fn drop_from_transfer(transfer: &mut Transfer, gone: usize, size: usize) {
    // The next rank takes over the role of the one that goes.
    let shift = |rank: usize| (rank - usize::from(rank > gone)).min(size.saturating_sub(2));
    (transfer.root, transfer.to, transfer.late) =
        (shift(transfer.root), shift(transfer.to), transfer.late.map(shift));
    if transfer.call.variety() != Variety::Uniform {
        let is_matrix = transfer.call.pattern() == Pattern::Alltoall;
        let stays = |at: &usize| at % size != gone && !(is_matrix && at / size == gone);
        transfer.counts =
            (0..transfer.counts.len()).filter(stays).map(|at| transfer.counts[at]).collect();
    }
    for list in [&mut transfer.send, &mut transfer.recv] {
        if list.len() > 1 && size > 1 && transfer.call.variety() != Variety::Types {
            *list = (0..size)
                .filter(|member| *member != gone)
                .map(|member| list[member % list.len()].clone())
                .collect();
        }
    }
}

/// The steps on a communicator and on those made from it, with it as the world.
pub fn hoist(plan: &Plan, comm: CommId) -> Option<Plan> {
    let is_its_creation = |step: &Step| matches!(step, Step::Create(create) if create.id == comm);
    let created = plan.steps.iter().position(is_its_creation)?;
    let ranks = model::validate(plan).ok()?[created].created.as_ref()?.size();
    let mut steps = plan.steps[created + 1..].to_vec();
    steps.retain_mut(|step| {
        let used = match step {
            Step::Create(create) => &mut create.parent,
            Step::Transfer(transfer) => &mut transfer.comm,
            _ => return true,
        };
        let was_on_world = *used == WORLD;
        if *used == comm {
            *used = WORLD;
        }
        !was_on_world
    });
    Some(pruned(Plan { ranks, settings: plan.settings.clone(), steps }))
        .filter(|plan| !plan.steps.is_empty())
}

pub fn simpler_communicators<'a>(plan: &'a Plan, _: &'a Failure) -> Candidates<'a> {
    let of_step = move |(index, step): (usize, &Step)| match step {
        Step::Create(create) => {
            let variants = simpler_creations(create)
                .into_iter()
                .map(|simpler| plan.with_step(index, Step::Create(simpler)));
            hoist(plan, create.id)
                .into_iter()
                .chain(variants)
                .chain(renumbered(plan, create.id))
                .collect()
        }
        Step::Transfer(transfer) => {
            vec![plan.with_step(index, Step::Transfer(transfer.with(|moved| moved.comm = WORLD)))]
        }
        Step::Wait(_) => vec![plan.with_step(index, Step::Wait(Completion::All))],
        _ => Vec::new(),
    };
    let without_blacs = plain_blacs(plan).into_iter().chain(blacs_messages(plan));
    Box::new(without_blacs.chain(plan.steps.iter().enumerate().flat_map(of_step)))
}

fn simpler_creations(create: &Create) -> Vec<Create> {
    let sorted = |members: &[usize]| members.iter().copied().sorted().collect_vec();
    let methods = match &create.method {
        Method::Idup => vec![Method::Dup],
        Method::Split { members, .. }
        | Method::Create { members }
        | Method::CreateGroup { members } => {
            let split = |members| Method::Split { members, rest: false };
            vec![Method::Dup, split(sorted(members)), split(members.clone())]
        }
        Method::Inter { members, left } => {
            vec![Method::Inter { members: sorted(members), left: *left }]
        }
        Method::Grid { members, rows } => {
            [1, *rows].map(|rows| Method::Grid { members: sorted(members), rows }).to_vec()
        }
        Method::Cart { dims, periodic } => {
            let line =
                |wraps| Method::Cart { dims: vec![dims.iter().product()], periodic: vec![wraps] };
            let without = |axis: usize| {
                let (mut dims, mut periodic) = (dims.clone(), periodic.clone());
                dims.remove(axis);
                periodic.remove(axis);
                Method::Cart { dims, periodic }
            };
            let open = Method::Cart { dims: dims.clone(), periodic: vec![false; periodic.len()] };
            [line(false), line(true), open]
                .into_iter()
                .chain((0..dims.len()).map(without))
                .collect()
        }
        Method::Graph { edges } | Method::DistGraph { edges } => {
            let is_directed = matches!(create.method, Method::DistGraph { .. });
            let graph = |edges| {
                if is_directed { Method::DistGraph { edges } } else { Method::Graph { edges } }
            };
            let alone = edges.iter().map(|edge| vec![*edge]);
            let without = (0..edges.len()).map(|at| [&edges[..at], &edges[at + 1..]].concat());
            alone.chain(without).map(graph).collect()
        }
        _ => Vec::new(),
    };
    let repeats = ladder(create.repeat.into())
        .map(|repeat| Create { repeat: repeat as u32, ..create.clone() });
    repeats.chain(methods.into_iter().map(|method| Create { method, ..create.clone() })).collect()
}

/// The plan with the lowest number that it does not use in place of `id`.
fn renumbered(plan: &Plan, id: CommId) -> Option<Plan> {
    let is_taken = |id: &CommId| {
        plan.steps.iter().any(|step| matches!(step, Step::Create(create) if create.id == *id))
    };
    let lower = (1..id).find(|id| !is_taken(id))?;
    let mut renumbered = plan.clone();
    let mentions = renumbered.steps.iter_mut().flat_map(|step| match step {
        Step::Create(create) => vec![&mut create.id, &mut create.parent],
        Step::Free(comm) => vec![comm],
        Step::Transfer(transfer) => vec![&mut transfer.comm],
        _ => Vec::new(),
    });
    mentions.filter(|mention| **mention == id).for_each(|mention| *mention = lower);
    Some(renumbered)
}
