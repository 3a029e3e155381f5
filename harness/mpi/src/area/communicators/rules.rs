//! The communicator that a method makes from its parent.

use itertools::Itertools;

use super::{Create, Method};
use crate::model::{Communicator, Dimension, MAX_REPEAT, MAX_THREADS, Structure, WORLD, require};

const MAX_AT_ONCE: u32 = 16;

pub fn derive(parent: &Communicator, create: &Create<Method>) -> Result<Communicator, String> {
    let method = &create.method;
    let fits_parent = match method {
        _ if !parent.is_mpi_communicator() => false,
        _ if matches!(parent.structure, Structure::Changed { .. }) => false,
        Method::Dup | Method::Idup | Method::Idups { .. } | Method::Threads { .. } => true,
        Method::CartSub { .. } => parent.dimensions().is_some(),
        _ => matches!(method, Method::Merge { .. }) == parent.is_inter(),
    };
    let (constructor, kind) = (method.constructor(), parent.kind());
    require!(fits_parent, "`{constructor}` cannot start from a {kind} communicator");
    let whole = |structure| Ok(parent.with_structure(structure));
    match method {
        Method::Dup | Method::Idup => Ok(parent.clone()),
        Method::Split { members, .. }
        | Method::Create { members }
        | Method::SplitType { members }
        | Method::CreateGroup { members } => parent.subset(members, Structure::Plain),
        Method::Idups { count } => {
            require!((2..=MAX_AT_ONCE).contains(count), "`at-once` is from 2 to {MAX_AT_ONCE}");
            Ok(parent.clone())
        }
        Method::Reordered(topology) => {
            derive(parent, &create.with((**topology).clone())).and(whole(Structure::Plain))
        }
        Method::CartSub { remain, member } => part_of_grid(parent, remain, *member),
        Method::Session { members } => {
            require!(create.parent == WORLD, "a session starts from the world's ranks");
            let mut made = parent.subset(members, Structure::Plain)?;
            made.lineage.is_from_session = true;
            Ok(made)
        }
        Method::Threads { count, rounds } => {
            require!(parent.lineage.threads.is_none(), "only the main thread starts others");
            require!((1..=MAX_THREADS).contains(count), "`count` is from 1 to {MAX_THREADS}");
            require!((1..=MAX_REPEAT).contains(rounds), "`rounds` is from 1 to {MAX_REPEAT}");
            let mut made = parent.clone();
            made.lineage.threads = Some(create.id);
            Ok(made)
        }
        Method::Cart { dims, periodic } => {
            whole(cartesian(dimensions(parent.size(), dims, periodic)?))
        }
        Method::Graph { edges } => whole(graph(parent.size(), &both_ways(edges))?),
        Method::DistGraph { edges } => whole(graph(parent.size(), edges)?),
        Method::Inter { members, left } => {
            require!((1..members.len()).contains(left), "both groups need a member");
            parent.subset(members, Structure::Inter { left: *left })
        }
        Method::Merge { swap } => {
            let mut members = parent.members.clone();
            members.rotate_left(if *swap { parent.group(0).end } else { 0 });
            Ok(Communicator { members, ..parent.with_structure(Structure::Plain) })
        }
    }
}

fn dimensions(size: usize, dims: &[usize], periodic: &[bool]) -> Result<Vec<Dimension>, String> {
    let cells = dims.iter().try_fold(1_usize, |cells, dim| cells.checked_mul(*dim));
    let fits = cells == Some(size) && (1..=4).contains(&dims.len()) && periodic.len() == dims.len();
    require!(fits, "1 to 4 `dims` must multiply to {size}, each with an entry in `periodic`");
    let dimension = |(&length, &is_periodic)| Dimension { length, is_periodic };
    Ok(dims.iter().zip(periodic).map(dimension).collect())
}

/// How far apart the ranks of two neighbours along this axis are.
fn stride(dims: &[Dimension], axis: usize) -> usize {
    dims[axis + 1..].iter().map(|dim| dim.length).product()
}

fn cartesian(dims: Vec<Dimension>) -> Structure {
    let neighbors = |member: usize| {
        let along = |axis: usize| {
            let (Dimension { length, is_periodic }, stride) = (dims[axis], stride(&dims, axis));
            let at = member / stride % length;
            let step = |to: usize, wraps: bool| {
                (!wraps || is_periodic).then(|| member - at * stride + to % length * stride)
            };
            [step(at + length - 1, at == 0), step(at + 1, at + 1 == length)]
        };
        (0..dims.len()).flat_map(along).collect_vec()
    };
    let sources: Vec<_> = (0..dims.iter().map(|dim| dim.length).product()).map(neighbors).collect();
    Structure::Topology { destinations: sources.clone(), sources, cartesian: Some(dims) }
}

fn part_of_grid(
    parent: &Communicator,
    remain: &[bool],
    member: usize,
) -> Result<Communicator, String> {
    let dims = parent.dimensions().unwrap_or_default();
    require!(
        remain.len() == dims.len(),
        "`remain` has an entry for each of {} dimensions",
        dims.len()
    );
    require!(member < parent.size(), "the grid has {} ranks", parent.size());
    let dropped_coordinates = |rank: usize| {
        let axes = (0..dims.len()).filter(|axis| !remain[*axis]);
        axes.map(|axis| rank / stride(dims, axis) % dims[axis].length).collect_vec()
    };
    let own = dropped_coordinates(member);
    let members = (0..parent.size()).filter(|rank| dropped_coordinates(*rank) == own).collect_vec();
    let kept = dims.iter().zip(remain).filter(|(_, remains)| **remains).map(|(dim, _)| *dim);
    parent.subset(&members, cartesian(kept.collect()))
}

pub fn both_ways(edges: &[(usize, usize)]) -> Vec<(usize, usize)> {
    edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)].into_iter().dedup()).collect()
}

fn graph(size: usize, edges: &[(usize, usize)]) -> Result<Structure, String> {
    let fits = edges.iter().all(|(from, to)| from.max(to) < &size) && edges.iter().all_unique();
    require!(fits, "edges join ranks below {size}, and none is given twice");
    let (mut sources, mut destinations) = (vec![Vec::new(); size], vec![Vec::new(); size]);
    for &(from, to) in edges {
        destinations[from].push(Some(to));
        sources[to].push(Some(from));
    }
    Ok(Structure::Topology { sources, destinations, cartesian: None })
}
