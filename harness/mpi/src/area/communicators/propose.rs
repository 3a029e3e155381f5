//! Proposes communicators.

use itertools::Itertools;

use super::{Create, Method};
use crate::area::Proposal;
use crate::model::Scope;
use crate::random::{Breadth, Choices, Switch};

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

/// How likely the next step makes a communicator. The first comes early, so that it gets some use.
pub fn creation_percent(scope: &Scope) -> usize {
    if scope.comms.len() == 1 { 70 } else { 18 }
}

pub fn propose(proposal: &mut Proposal<'_, '_, '_>) -> Option<Create<Method>> {
    let (random, scope) = (&mut *proposal.random, proposal.scope);
    let kinds = KINDS.iter().filter(|(_, switch)| proposal.swarm.has(*switch));
    if kinds.clone().next().is_none() || !random.percent(creation_percent(scope)) {
        return None;
    }
    let (parent, comm) = random.pick(scope.comms.iter().filter(|(_, it)| it.grid().is_none()));
    let size = comm.size();
    let method = match random.pick(kinds).0 {
        Kind::Duplicate => random.pick([Method::Dup, Method::Dup, Method::Idup]),
        _ if comm.is_inter() => Method::Merge { swap: random.percent(50) },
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
