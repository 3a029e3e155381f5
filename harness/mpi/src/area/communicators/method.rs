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
}

impl Method {
    pub fn constructor(&self) -> Constructor {
        match self {
            Self::Dup => Constructor::Dup,
            Self::Idup => Constructor::Idup,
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
        Constructor::iter().filter(|it| !it.makes_grid()).map(|it| it.to_string()).collect()
    }

    fn parse(word: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let method = match parse_value("step", word)? {
            Constructor::Dup => Method::Dup,
            Constructor::Idup => Method::Idup,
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
            Constructor::Grid | Constructor::Row | Constructor::Column => {
                return Err(format!("`{word}` is not one of MPI's constructors"));
            }
        };
        Self::parse_fields(method, fields)
    }

    fn resources(&self) -> Resources {
        Resources { uses: Some(self.parent), makes: Some(self.id) }
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.parent.replace(old, new);
        self.id.replace(old, new);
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
        self.write(f, self.method.constructor(), |f| match &self.method {
            Method::Dup | Method::Idup | Method::Merge { swap: false } => Ok(()),
            Method::Merge { swap: true } => f.write_str(" swap"),
            Method::Split { members, rest } => {
                write_field(f, "members", members, &[])?;
                f.write_str(if *rest { " rest" } else { "" })
            }
            Method::Create { members } | Method::CreateGroup { members } => {
                write_field(f, "members", members, &[])
            }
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
        })
    }
}
