//! The communicator that a method makes from its parent.

use itertools::Itertools;

use super::Method;
use crate::model::{Communicator, Structure, require};

pub fn derive(parent: &Communicator, method: &Method) -> Result<Communicator, String> {
    let fits_parent = match method {
        _ if parent.grid().is_some() => false,
        Method::Dup | Method::Idup => true,
        _ => matches!(method, Method::Merge { .. }) == parent.is_inter(),
    };
    let (constructor, kind) = (method.constructor(), parent.kind());
    require!(fits_parent, "`{constructor}` cannot start from a {kind} communicator");
    let whole = |structure| Ok(Communicator { members: parent.members.clone(), structure });
    match method {
        Method::Dup | Method::Idup => Ok(parent.clone()),
        Method::Split { members, .. }
        | Method::Create { members }
        | Method::CreateGroup { members } => parent.subset(members, Structure::Plain),
        Method::Cart { dims, periodic } => whole(cartesian(parent.size(), dims, periodic)?),
        Method::Graph { edges } => {
            let both_ways = edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)].into_iter().dedup());
            whole(graph(parent.size(), &both_ways.collect_vec())?)
        }
        Method::DistGraph { edges } => whole(graph(parent.size(), edges)?),
        Method::Inter { members, left } => {
            require!((1..members.len()).contains(left), "both groups need a member");
            parent.subset(members, Structure::Inter { left: *left })
        }
        Method::Merge { swap } => {
            let mut members = parent.members.clone();
            members.rotate_left(if *swap { parent.group(0).end } else { 0 });
            Ok(Communicator { members, structure: Structure::Plain })
        }
    }
}

fn cartesian(size: usize, dims: &[usize], periodic: &[bool]) -> Result<Structure, String> {
    let cells = dims.iter().try_fold(1_usize, |cells, dim| cells.checked_mul(*dim));
    let fits = cells == Some(size) && (1..=4).contains(&dims.len()) && periodic.len() == dims.len();
    require!(fits, "1 to 4 `dims` must multiply to {size}, each with an entry in `periodic`");
    let neighbors = |member: usize| {
        let along = |axis: usize| {
            let (length, stride) = (dims[axis], dims[axis + 1..].iter().product::<usize>());
            let at = member / stride % length;
            let step = |to: usize, wraps: bool| {
                (!wraps || periodic[axis]).then(|| member - at * stride + to % length * stride)
            };
            [step(at + length - 1, at == 0), step(at + 1, at + 1 == length)]
        };
        (0..dims.len()).flat_map(along).collect_vec()
    };
    let sources: Vec<_> = (0..size).map(neighbors).collect();
    Ok(Structure::Topology { destinations: sources.clone(), sources, cartesian: true })
}

fn graph(size: usize, edges: &[(usize, usize)]) -> Result<Structure, String> {
    let fits = edges.iter().all(|(from, to)| from.max(to) < &size) && edges.iter().all_unique();
    require!(fits, "edges join ranks below {size}, and none is given twice");
    let (mut sources, mut destinations) = (vec![Vec::new(); size], vec![Vec::new(); size]);
    for &(from, to) in edges {
        destinations[from].push(Some(to));
        sources[to].push(Some(from));
    }
    Ok(Structure::Topology { sources, destinations, cartesian: false })
}
