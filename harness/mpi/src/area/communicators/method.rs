//! MPI's ways to make a communicator, and their lines in a plan.

use std::fmt::{self, Formatter};

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::Create;
use crate::area::{Fields, Resources, StepData, parse_value, write_field};
use crate::calls::Constructor;
use crate::model::CommId;

/// How a communicator is made. Members and edges are ranks in the parent.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    Dup,
    Idup,
    /// With `rest`, the other ranks get a communicator too.
    Split {
        members: Vec<usize>,
        rest: bool,
    },
    Create {
        members: Vec<usize>,
    },
    CreateGroup {
        members: Vec<usize>,
    },
    Cart {
        dims: Vec<usize>,
        periodic: Vec<bool>,
    },
    /// Each edge goes both ways.
    Graph {
        edges: Vec<(usize, usize)>,
    },
    DistGraph {
        edges: Vec<(usize, usize)>,
    },
    /// The first `left` members against the others.
    Inter {
        members: Vec<usize>,
        left: usize,
    },
    Merge {
        swap: bool,
    },
    /// Several copies are under way at once. All but one are used for a barrier and freed.
    Idups {
        count: u32,
    },
    /// A topology whose ranks the library may reorder. A split then restores their order.
    Reordered(Box<Method>),
    /// The part of a Cartesian grid that `member` is in.
    CartSub {
        remain: Vec<bool>,
        member: usize,
    },
    SplitType {
        members: Vec<usize>,
    },
    /// From a process set of a new session.
    Session {
        members: Vec<usize>,
    },
    /// Each of `count` threads gets a copy, and runs the steps on it `rounds` times.
    Threads {
        count: u32,
        rounds: u32,
    },
}

impl Method {
    pub fn function(&self) -> &'static str {
        match self {
            // Libraries place the ranks of this call's graph, and seldom those of an adjacent one.
            Self::Reordered(topology) if matches!(**topology, Self::DistGraph { .. }) => {
                "MPI_Dist_graph_create"
            }
            _ => self.constructor().function(),
        }
    }

    pub fn constructor(&self) -> Constructor {
        match self {
            Self::Dup => Constructor::Dup,
            Self::Idup | Self::Idups { .. } => Constructor::Idup,
            Self::Reordered(topology) => topology.constructor(),
            Self::CartSub { .. } => Constructor::CartSub,
            Self::SplitType { .. } => Constructor::SplitType,
            Self::Session { .. } => Constructor::Session,
            Self::Threads { .. } => Constructor::Threads,
            Self::Split { .. } => Constructor::Split,
            Self::Create { .. } => Constructor::Create,
            Self::CreateGroup { .. } => Constructor::CreateGroup,
            Self::Cart { .. } => Constructor::Cart,
            Self::Graph { .. } => Constructor::Graph,
            Self::DistGraph { .. } => Constructor::DistGraph,
            Self::Inter { .. } => Constructor::Inter,
            Self::Merge { .. } => Constructor::Merge,
        }
    }
}

impl StepData for Create<Method> {
    fn words() -> Vec<String> {
        Constructor::iter().filter(|it| it.makes_communicator()).map(|it| it.to_string()).collect()
    }

    fn parse(word: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let method = match parse_value("step", word)? {
            Constructor::Dup => Method::Dup,
            Constructor::Idup => {
                fields.optional("at-once")?.map_or(Method::Idup, |count| Method::Idups { count })
            }
            Constructor::CartSub => Method::CartSub {
                remain: fields.list("remain")?,
                member: fields.optional("member")?.unwrap_or(0),
            },
            Constructor::SplitType => Method::SplitType { members: fields.list("members")? },
            Constructor::Session => Method::Session { members: fields.list("members")? },
            Constructor::Threads => Method::Threads {
                count: fields.optional("count")?.unwrap_or(1),
                rounds: fields.optional("rounds")?.unwrap_or(1),
            },
            Constructor::Split => {
                Method::Split { members: fields.list("members")?, rest: fields.flag("rest") }
            }
            Constructor::Create => Method::Create { members: fields.list("members")? },
            Constructor::CreateGroup => Method::CreateGroup { members: fields.list("members")? },
            Constructor::Cart => {
                Method::Cart { dims: fields.list("dims")?, periodic: fields.list("periodic")? }
            }
            Constructor::Graph => Method::Graph { edges: parse_edges(fields)? },
            Constructor::DistGraph => Method::DistGraph { edges: parse_edges(fields)? },
            Constructor::Inter => {
                Method::Inter { members: fields.list("members")?, left: fields.required("left")? }
            }
            Constructor::Merge => Method::Merge { swap: fields.flag("swap") },
            Constructor::Grid
            | Constructor::Row
            | Constructor::Column
            | Constructor::Window
            | Constructor::File => {
                return Err(format!("`{word}` is not one of MPI's constructors"));
            }
        };
        let is_topology =
            matches!(method, Method::Cart { .. } | Method::Graph { .. } | Method::DistGraph { .. });
        let is_reordered = is_topology && fields.flag("reorder");
        Self::parse_fields(
            if is_reordered { Method::Reordered(Box::new(method)) } else { method },
            fields,
        )
    }

    fn resources(&self) -> Resources {
        self.parent_and_own()
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.replace(old, new);
    }
}

fn parse_edges(fields: &mut Fields<'_>) -> Result<Vec<(usize, usize)>, String> {
    let edge = |text: &String| {
        let (from, to) = text.split_once('>').ok_or("an edge is written as in `0>1`")?;
        Ok((parse_value("edges", from)?, parse_value("edges", to)?))
    };
    fields.list::<String>("edges")?.iter().map(edge).collect()
}

impl fmt::Display for Create<Method> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, self.method.constructor(), |f| self.method.write_fields(f))
    }
}

impl Method {
    fn write_fields(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Method::Idups { count } => write!(f, " at-once={count}"),
            Method::Reordered(topology) => topology.write_fields(f).and(f.write_str(" reorder")),
            Method::CartSub { remain, member } => {
                write_field(f, "remain", remain, &[])?;
                write_field(f, "member", &[*member], &[0])
            }
            Method::Threads { count, rounds } => {
                write_field(f, "count", &[*count], &[1])?;
                write_field(f, "rounds", &[*rounds], &[1])
            }
            Method::Dup | Method::Idup | Method::Merge { swap: false } => Ok(()),
            Method::Merge { swap: true } => f.write_str(" swap"),
            Method::Split { members, rest } => {
                write_field(f, "members", members, &[])?;
                f.write_str(if *rest { " rest" } else { "" })
            }
            Method::Create { members }
            | Method::CreateGroup { members }
            | Method::SplitType { members }
            | Method::Session { members } => write_field(f, "members", members, &[]),
            Method::Cart { dims, periodic } => {
                write_field(f, "dims", dims, &[])?;
                write_field(f, "periodic", periodic, &[])
            }
            Method::Graph { edges } | Method::DistGraph { edges } => {
                let edges = edges.iter().map(|(from, to)| format!("{from}>{to}")).collect_vec();
                write_field(f, "edges", &edges, &[])
            }
            Method::Inter { members, left } => {
                write!(f, " members={} left={left}", members.iter().format(","))
            }
        }
    }
}
