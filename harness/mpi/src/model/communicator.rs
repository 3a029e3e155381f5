//! Communicators: who is in one, and who is whose peer.

use std::ops::Range;

use itertools::Itertools;

use super::require;
use crate::plan::{CommId, Create, Method};

#[derive(Clone, Debug, PartialEq)]
pub struct Communicator {
    /// World ranks, in this communicator's order.
    pub members: Vec<usize>,
    pub structure: Structure,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Structure {
    Plain,
    /// The first `left` members are one group, and the rest are the other.
    Inter {
        left: usize,
    },
    /// Each member's neighbours in MPI's order. `None` is past the edge of a Cartesian grid.
    Topology {
        sources: Neighbors,
        destinations: Neighbors,
        cartesian: bool,
    },
    /// A scope of a BLACS grid, named by its letter, and each member's row and column.
    Blacs {
        grid: CommId,
        scope: u8,
        places: Vec<[usize; 2]>,
    },
}

pub type Neighbors = Vec<Vec<Option<usize>>>;

impl Communicator {
    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn is_inter(&self) -> bool {
        matches!(self.structure, Structure::Inter { .. })
    }

    pub fn grid(&self) -> Option<CommId> {
        match self.structure {
            Structure::Blacs { grid, .. } => Some(grid),
            _ => None,
        }
    }

    /// The members of `member`'s own group.
    pub fn group(&self, member: usize) -> Range<usize> {
        match self.structure {
            Structure::Inter { left } if member < left => 0..left,
            Structure::Inter { left } => left..self.size(),
            _ => 0..self.size(),
        }
    }

    /// The members that `member` exchanges data with: everyone, or the other group.
    pub fn peers(&self, member: usize) -> Range<usize> {
        match self.structure {
            Structure::Inter { left } if member < left => left..self.size(),
            Structure::Inter { left } => 0..left,
            _ => 0..self.size(),
        }
    }

    /// The rank by which MPI knows a member.
    pub fn mpi_rank(&self, member: usize) -> usize {
        member - self.group(member).start
    }

    /// Whether some member has one process as its neighbour twice.
    pub fn has_twin_neighbors(&self) -> bool {
        let Structure::Topology { sources, .. } = &self.structure else { return false };
        sources.iter().any(|neighbors| !neighbors.iter().flatten().all_unique())
    }

    /// A word for triggers and coverage.
    pub fn kind(&self) -> &'static str {
        match self.structure {
            Structure::Plain => "plain",
            Structure::Inter { .. } => "inter",
            Structure::Topology { cartesian: true, .. } => "cartesian",
            Structure::Topology { .. } => "graph",
            Structure::Blacs { .. } => "blacs",
        }
    }

    pub(super) fn derive(&self, create: &Create) -> Result<Self, String> {
        let fits_parent = match (&create.method, &self.structure) {
            (Method::Row { .. } | Method::Column { .. }, structure) => {
                matches!(structure, Structure::Blacs { scope: b'A', .. })
            }
            (_, Structure::Blacs { .. }) => false,
            (Method::Dup | Method::Idup, _) => true,
            (method, _) => matches!(method, Method::Merge { .. }) == self.is_inter(),
        };
        require!(
            fits_parent,
            "`{}` cannot start from a {} communicator",
            create.method.name(),
            self.kind()
        );
        let whole = |structure| Ok(Self { members: self.members.clone(), structure });
        match &create.method {
            Method::Dup | Method::Idup => Ok(self.clone()),
            Method::Split { members, .. }
            | Method::Create { members }
            | Method::CreateGroup { members } => self.subset(members, Structure::Plain),
            Method::Cart { dims, periodic } => whole(cartesian(self.size(), dims, periodic)?),
            Method::Graph { edges } => {
                let both_ways =
                    edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)].into_iter().dedup());
                whole(graph(self.size(), &both_ways.collect_vec())?)
            }
            Method::DistGraph { edges } => whole(graph(self.size(), edges)?),
            Method::Inter { members, left } => {
                require!((1..members.len()).contains(left), "both groups need a member");
                self.subset(members, Structure::Inter { left: *left })
            }
            Method::Merge { swap } => {
                let mut members = self.members.clone();
                members.rotate_left(if *swap { self.group(0).end } else { 0 });
                Ok(Self { members, structure: Structure::Plain })
            }
            Method::Grid { members, rows } => {
                require!(*rows > 0 && members.len() % rows == 0, "the members must fill the rows");
                let columns = members.len() / rows;
                let places = (0..members.len()).map(|at| [at / columns, at % columns]).collect();
                self.subset(members, Structure::Blacs { grid: create.id, scope: b'A', places })
            }
            Method::Row { index } => self.line(b'R', 0, *index),
            Method::Column { index } => self.line(b'C', 1, *index),
        }
    }

    fn subset(&self, chosen: &[usize], structure: Structure) -> Result<Self, String> {
        require!(!chosen.is_empty(), "a communicator needs a member");
        let are_ranks =
            chosen.iter().all(|member| *member < self.size()) && chosen.iter().all_unique();
        require!(are_ranks, "members are different ranks of the parent, which has {}", self.size());
        Ok(Self { members: chosen.iter().map(|member| self.members[*member]).collect(), structure })
    }

    fn line(&self, scope: u8, axis: usize, index: usize) -> Result<Self, String> {
        let Structure::Blacs { grid, places, .. } = &self.structure else {
            unreachable!("checked")
        };
        let chosen = places.iter().positions(|place| place[axis] == index).collect_vec();
        let places = chosen.iter().map(|member| places[*member]).collect();
        self.subset(&chosen, Structure::Blacs { grid: *grid, scope, places })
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
        (0..dims.len()).flat_map(along).collect()
    };
    let sources: Neighbors = (0..size).map(neighbors).collect();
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
