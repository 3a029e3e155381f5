//! The steps that make the communicator, window or file of a recorded call.

use itertools::Itertools;

use super::posts::Group;
use crate::calls::{Call, Constructor, WindowKind};
use crate::model::CommId;

/// Lines of a plan. Each makes something from what the line before it made.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SetUp(pub Vec<String>);

impl SetUp {
    /// `None` if no rank has described the communicator.
    pub fn of(group: &Group, call: Call) -> Option<Self> {
        let (mut set_up, members) = (Self::default(), group.members.iter().join(","));
        let described = group.descriptions.iter().flatten().next()?;
        let ways = [Constructor::Create, Constructor::CreateGroup, Constructor::SplitType];
        let constructor = ways.into_iter().find(|it| it.function() == described.function);
        match group.left {
            Some(left) => set_up.add("inter", &format!("members={members} left={left}")),
            None if described.function.is_empty() && group.members.len() > 1 => {}
            None => {
                set_up.add(constructor.unwrap_or(Constructor::Split), &format!("members={members}"))
            }
        }
        match described.function.as_str() {
            name if name.starts_with("MPI_Comm_dup") => set_up.add(Constructor::Dup, ""),
            name if name.starts_with("MPI_Comm_idup") => set_up.add(Constructor::Idup, ""),
            _ => {}
        }
        if let Some(dims) = described.dims.as_ref().filter(|dims| !dims.is_empty()) {
            let periodic = described.periodic.iter().map(|it| *it != 0).join(",");
            set_up.add(
                Constructor::Cart,
                &format!("dims={} periodic={periodic}", dims.iter().join(",")),
            );
        } else if call.is_neighborhood() {
            let edges = group.descriptions.iter().enumerate().flat_map(|(from, description)| {
                let destinations = description.iter().flat_map(|it| &it.destinations).flatten();
                destinations.map(move |to| format!("{from}>{to}"))
            });
            set_up.add(Constructor::DistGraph, &format!("edges={}", edges.format(",")));
        }
        Some(set_up)
    }

    pub fn add_window(&mut self, kind: WindowKind, bytes: u64, unit: u64) {
        self.add(Constructor::Window, &format!("kind={kind} bytes={bytes} unit={unit}"));
    }

    pub fn add_file(&mut self) {
        self.add(Constructor::File, "");
    }

    /// What the last line makes, or the world.
    pub fn last(&self) -> CommId {
        CommId(self.0.len() as u8)
    }

    fn add(&mut self, word: impl std::fmt::Display, fields: &str) {
        let from = self.0.len();
        self.0.push(format!("{word} new={} from={from} {fields}", from + 1));
    }
}
