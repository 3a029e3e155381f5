//! Proposes communicators.

use itertools::Itertools;

use super::{Create, Method, draw_parent, resource_is_due};
use crate::area::Proposal;
use crate::calls::{Capability, Constructor};
use crate::model::{Scope, WORLD};
use crate::random::{Breadth, Choices, Focus, Switch};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Subset,
    Duplicate,
    Topology,
    Inter,
}

const KINDS: [(Kind, Switch); 4] = [
    (Kind::Subset, Switch::step("subsets", 46, Breadth::Basic)),
    (Kind::Duplicate, Switch::step("duplicates", 17, Breadth::Basic)),
    (Kind::Topology, Switch::step("topologies", 17, Breadth::All)),
    (Kind::Inter, Switch::step("inter-communicators", 17, Breadth::All)),
];

const SPECIAL_WAYS: Switch = Switch::step("special constructors", 10, Breadth::All);

/// How likely the next step makes a communicator. The first comes early, so that it gets some use.
pub fn creation_percent(scope: &Scope) -> usize {
    if scope.comms.len() == 1 { 70 } else { 18 }
}

pub fn propose(proposal: &mut Proposal<'_, '_, '_>) -> Option<Create<Method>> {
    if resource_is_due(proposal, Focus::Threads) {
        let (parent, _) = draw_parent(proposal);
        let count = proposal.random.pick([1, 2, 2, 3, 4, 4, 4]);
        let rounds = proposal.random.pick([1, 1, 3, 10]);
        return Some(Create {
            repeat: 1,
            ..Create::propose(proposal, parent, Method::Threads { count, rounds })
        });
    }
    let Proposal { scope, swarm, focus, selection, .. } = *proposal;
    let is_the_focus = matches!(focus, Focus::Threads | Focus::Communicators);
    let kinds = KINDS.iter().filter(|(_, switch)| is_the_focus || swarm.has(*switch));
    let percent = match focus {
        Focus::Communicators if scope.comms.len() == 1 => 100,
        Focus::Threads | Focus::Communicators => 40,
        Focus::OneSided | Focus::Files => creation_percent(scope) / 3,
        _ => creation_percent(scope),
    };
    let random = &mut *proposal.random;
    if kinds.clone().next().is_none() || !random.percent(percent) {
        return None;
    }
    let parents = scope.comms.iter().filter(|(_, it)| it.is_mpi_communicator());
    let in_threads =
        parents.clone().filter(|(_, it)| focus == Focus::Threads && it.lineage.threads.is_some());
    let (parent, comm) = random.pick_or(in_threads, parents);
    let size = comm.size();
    let is_special = (is_the_focus || swarm.has(SPECIAL_WAYS)) && random.percent(50);
    let has_sessions = proposal.capabilities.contains(&Capability::Sessions)
        && selection.admits_constructor(Constructor::Session);
    if focus == Focus::Communicators && has_sessions && random.percent(25) {
        let method =
            Method::Session { members: draw_subset(random, scope.comms[&WORLD].size(), 1) };
        return Some(Create { repeat: 1, ..Create::propose(proposal, WORLD, method) });
    }
    let method = match random.pick(kinds).0 {
        _ if let Some(dims) = comm.dimensions().filter(|_| is_special) => Method::CartSub {
            remain: dims.iter().map(|_| random.percent(50)).collect(),
            member: random.below(size),
        },
        Kind::Duplicate if is_special => Method::Idups { count: random.between(2, 4) as u32 },
        Kind::Duplicate => random.pick([Method::Dup, Method::Dup, Method::Idup]),
        _ if comm.is_inter() => Method::Merge { swap: random.percent(50) },
        Kind::Subset if is_special => Method::SplitType { members: draw_subset(random, size, 1) },
        Kind::Topology if is_special => Method::Reordered(Box::new(topology(random, size))),
        Kind::Subset => {
            let members = draw_subset(random, size, 1);
            match random.below(4) {
                0 | 1 => Method::Split { members, rest: random.percent(50) },
                2 => Method::Create { members },
                _ => Method::CreateGroup { members },
            }
        }
        Kind::Topology => topology(random, size),
        Kind::Inter => {
            let members = draw_subset(random, size, 2);
            Method::Inter { left: random.between(1, members.len() - 1), members }
        }
    };
    Some(Create::propose(proposal, *parent, method))
}

pub fn draw_subset(random: &mut Choices<'_, '_>, size: usize, least: usize) -> Vec<usize> {
    let mut members = random.shuffled((0..size).collect());
    members.truncate(random.between(least, size).max(random.between(least, size)));
    if random.percent(30) {
        members.sort_unstable();
    }
    members
}

pub fn draw_divisor(random: &mut Choices<'_, '_>, number: usize) -> usize {
    random.pick((1..=number).filter(|divisor| number.is_multiple_of(*divisor)))
}

fn topology(random: &mut Choices<'_, '_>, size: usize) -> Method {
    let way = random.below(3);
    if way == 0 {
        let mut dims = vec![size];
        for _ in 0..random.below(3) {
            let length = draw_divisor(random, dims[0]);
            dims[0] /= length;
            dims.push(length);
        }
        return Method::Cart { periodic: dims.iter().map(|_| random.percent(50)).collect(), dims };
    }
    let density = random.pick([20, 50, 90]);
    let pairs = (0..size).cartesian_product(0..size).filter(|(from, to)| way == 1 || from <= to);
    let edges = random.some(density, pairs);
    let edges = random.shuffled(edges);
    if way == 1 { Method::DistGraph { edges } } else { Method::Graph { edges } }
}
