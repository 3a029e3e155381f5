//! Simpler ways to make a communicator.

use itertools::Itertools;

use super::Method;

pub fn list_complexity(members: &[usize]) -> usize {
    2 * members.len() + usize::from(!members.is_sorted())
}

pub fn complexity(method: &Method) -> usize {
    match method {
        Method::Dup => 0,
        Method::Idups { count } => *count as usize,
        Method::Reordered(topology) => complexity(topology) + 1,
        Method::CartSub { remain, member } => 1 + remain.len() + usize::from(*member > 0),
        Method::SplitType { members } | Method::Session { members } => list_complexity(members) + 3,
        Method::Threads { count, rounds } => (1 + count + rounds) as usize,
        Method::Idup | Method::Merge { .. } => 1,
        Method::Split { members, rest } => list_complexity(members) + usize::from(*rest),
        Method::Create { members } | Method::CreateGroup { members } => {
            list_complexity(members) + 2
        }
        Method::Inter { members, .. } => list_complexity(members),
        Method::Cart { dims, periodic } => {
            2 * dims.len() + periodic.iter().filter(|wraps| **wraps).count()
        }
        Method::Graph { edges } | Method::DistGraph { edges } => edges.len(),
    }
}

pub fn simpler(method: &Method) -> Vec<Method> {
    let sorted = |members: &[usize]| members.iter().copied().sorted().collect_vec();
    match method {
        Method::Idup => vec![Method::Dup],
        Method::Idups { .. } => vec![Method::Dup, Method::Idup, Method::Idups { count: 2 }],
        Method::Reordered(topology) => {
            let reordered = simpler(topology).into_iter().map(|it| Method::Reordered(Box::new(it)));
            [Method::Dup, (**topology).clone()].into_iter().chain(reordered).collect()
        }
        Method::CartSub { remain, .. } => {
            vec![Method::Dup, Method::CartSub { remain: remain.clone(), member: 0 }]
        }
        Method::SplitType { members } => {
            let split = Method::Split { members: members.clone(), rest: false };
            vec![Method::Dup, split, Method::SplitType { members: sorted(members) }]
        }
        Method::Session { members } => {
            let split = Method::Split { members: members.clone(), rest: false };
            vec![Method::Dup, split, Method::Session { members: sorted(members) }]
        }
        // A race gets rarer with each thread and round less, so few steps are taken.
        &Method::Threads { count, rounds } => vec![
            Method::Dup,
            Method::Threads { count: 1, rounds: 1 },
            Method::Threads { count, rounds: 1 },
            Method::Threads { count: count.min(2), rounds },
        ],
        Method::Split { members, .. }
        | Method::Create { members }
        | Method::CreateGroup { members } => {
            let split = |members| Method::Split { members, rest: false };
            vec![Method::Dup, split(sorted(members)), split(members.clone())]
        }
        Method::Inter { members, left } => {
            vec![Method::Inter { members: sorted(members), left: *left }]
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
            let is_directed = matches!(method, Method::DistGraph { .. });
            let graph = |edges| {
                if is_directed { Method::DistGraph { edges } } else { Method::Graph { edges } }
            };
            let alone = edges.iter().map(|edge| vec![*edge]);
            let without = (0..edges.len()).map(|at| [&edges[..at], &edges[at + 1..]].concat());
            alone.chain(without).map(graph).collect()
        }
        Method::Dup | Method::Merge { .. } => Vec::new(),
    }
}

/// Takes `gone` out of a list of ranks, and renumbers those above it.
pub fn remove_from_list(ranks: &mut Vec<usize>, gone: usize) {
    ranks.retain(|rank| *rank != gone);
    ranks.iter_mut().for_each(|rank| *rank -= usize::from(*rank > gone));
}

pub fn remove_member(method: &mut Method, gone: usize, size: usize) {
    match method {
        Method::Split { members, .. }
        | Method::Create { members }
        | Method::SplitType { members }
        | Method::Session { members }
        | Method::CreateGroup { members } => remove_from_list(members, gone),
        Method::Reordered(topology) => remove_member(topology, gone, size),
        Method::CartSub { member, .. } => {
            *member = member.saturating_sub(usize::from(*member >= gone))
        }
        Method::Idups { .. } | Method::Threads { .. } => {}
        Method::Inter { members, left } => {
            *left -= usize::from(members[..*left].contains(&gone));
            remove_from_list(members, gone);
        }
        Method::Cart { dims, .. } => {
            let longest = dims.iter().position_max().unwrap_or(0);
            dims.fill(1);
            dims[longest] = size - 1;
        }
        Method::Graph { edges } | Method::DistGraph { edges } => {
            let shift = |rank: usize| rank - usize::from(rank > gone);
            edges.retain(|edge| edge.0 != gone && edge.1 != gone);
            edges.iter_mut().for_each(|edge| *edge = (shift(edge.0), shift(edge.1)));
        }
        Method::Dup | Method::Idup | Method::Merge { .. } => {}
    }
}
