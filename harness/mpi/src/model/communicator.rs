//! Communicators: who is in one, and who is whose peer.

use super::features::Property;
use std::fmt;
use std::num::ParseIntError;
use std::ops::Range;
use std::str::FromStr;

use itertools::Itertools;

use super::{File, Window, require};

/// A communicator's number in a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommId(pub u8);

pub const WORLD: CommId = CommId(0);

impl CommId {
    pub fn replace(&mut self, old: Self, new: Self) {
        *self = if *self == old { new } else { *self };
    }
}

impl fmt::Display for CommId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for CommId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Communicator {
    /// World ranks, in this communicator's order.
    pub members: Vec<usize>,
    pub structure: Structure,
    pub lineage: Lineage,
}

/// What a communicator hands down to all that is made from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lineage {
    /// The `threads` step whose threads use it.
    pub threads: Option<CommId>,
    pub is_from_session: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimension {
    pub length: usize,
    pub is_periodic: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Structure {
    Plain,
    /// Ranks have left or joined it. Each member has an instance number, and these ascend.
    Changed {
        instances: Vec<usize>,
    },
    /// The first `left` members are one group, and the rest are the other.
    Inter {
        left: usize,
    },
    /// Each member's neighbours in MPI's order. `None` is past the edge of a Cartesian grid.
    Topology {
        sources: Neighbors,
        destinations: Neighbors,
        /// `None` for a graph.
        cartesian: Option<Vec<Dimension>>,
    },
    /// All of a process grid, or one line of it, and each member's row and column.
    Grid {
        grid: CommId,
        scope: GridScope,
        places: Vec<[usize; 2]>,
    },
    /// The ranks of a window or of a file meet on its `parent`.
    Window {
        parent: CommId,
        window: Window,
    },
    File {
        parent: CommId,
        file: File,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GridScope {
    All,
    Row,
    Column,
}

pub type Neighbors = Vec<Vec<Option<usize>>>;

impl Communicator {
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// The kind of its topology, if it has one.
    pub fn topology(&self) -> Option<Property> {
        let Structure::Topology { cartesian, .. } = &self.structure else { return None };
        Some(if cartesian.is_some() { Property::Cartesian } else { Property::Graph })
    }

    pub fn is_inter(&self) -> bool {
        matches!(self.structure, Structure::Inter { .. })
    }

    pub fn has_topology(&self) -> bool {
        matches!(self.structure, Structure::Topology { .. })
    }

    pub fn dimensions(&self) -> Option<&[Dimension]> {
        let Structure::Topology { cartesian, .. } = &self.structure else { return None };
        cartesian.as_deref()
    }

    pub fn window(&self) -> Option<&Window> {
        if let Structure::Window { window, .. } = &self.structure { Some(window) } else { None }
    }

    pub fn file(&self) -> Option<&File> {
        if let Structure::File { file, .. } = &self.structure { Some(file) } else { None }
    }

    /// Of a window or a file.
    pub fn parent(&self) -> Option<CommId> {
        match self.structure {
            Structure::Window { parent, .. } | Structure::File { parent, .. } => Some(parent),
            _ => None,
        }
    }

    /// Whether it is an `MPI_Comm`, and no grid, window or file.
    pub fn is_mpi_communicator(&self) -> bool {
        self.grid().is_none() && self.parent().is_none()
    }

    pub fn with_structure(&self, structure: Structure) -> Self {
        Self { members: self.members.clone(), structure, lineage: self.lineage }
    }

    pub fn grid(&self) -> Option<CommId> {
        match self.structure {
            Structure::Grid { grid, .. } => Some(grid),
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

    /// The number by which PVM knows a member.
    pub fn instance(&self, member: usize) -> usize {
        if let Structure::Changed { instances } = &self.structure {
            instances[member]
        } else {
            member
        }
    }

    pub fn has_instance_gaps(&self) -> bool {
        self.instance(self.size() - 1) >= self.size()
    }

    /// Whether some member has one process as its neighbour twice.
    pub fn has_repeated_neighbor(&self) -> bool {
        let Structure::Topology { sources, .. } = &self.structure else { return false };
        sources.iter().any(|neighbors| !neighbors.iter().flatten().all_unique())
    }

    /// A word for errors and coverage.
    pub fn kind(&self) -> &'static str {
        match self.structure {
            Structure::Plain => "plain",
            Structure::Changed { .. } => "changed",
            Structure::Inter { .. } => "inter",
            Structure::Topology { cartesian: Some(_), .. } => "cartesian",
            Structure::Topology { .. } => "graph",
            Structure::Grid { .. } => "grid",
            Structure::Window { .. } => "window",
            Structure::File { .. } => "file",
        }
    }

    pub fn subset(&self, chosen: &[usize], structure: Structure) -> Result<Self, String> {
        require!(!chosen.is_empty(), "a communicator needs a member");
        let are_ranks =
            chosen.iter().all(|member| *member < self.size()) && chosen.iter().all_unique();
        require!(are_ranks, "members are different ranks of the parent, which has {}", self.size());
        let members = chosen.iter().map(|member| self.members[*member]).collect();
        Ok(Self { members, structure, lineage: self.lineage })
    }
}
