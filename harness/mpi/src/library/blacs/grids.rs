//! Process grids, and their rows and columns. A plan uses each as a communicator.

use std::fmt;

use itertools::Itertools;
use layerfuzz_rank::script::{Arg, Handle, HandleKind, Returns};
use strum::IntoEnumIterator;

use super::CAPABILITY;
use crate::area::communicators::{
    Create, Method, creation_percent, draw_divisor, draw_subset, list_complexity, remove_from_list,
};
use crate::area::{Area, Aspect, Complexity, Fields, Proposal, Resources, StepData, parse_value};
use crate::calls::{Call, Capability, Constructor};
use crate::model::features::Features;
use crate::model::{
    CommId, Communicator, GridScope, Lineage, MAX_REPEAT, Resolved, Scope, Structure, require,
};
use crate::random::{Breadth, Focus, Switch};
use crate::script::{RankScript, communicator, int, ints, returning};

const GRIDS: Switch = Switch::step("grids", 17, Breadth::Common);
/// More than any of MPI's communicators, so that shrinking prefers those.
const LEAST_COMPLEXITY: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Grid {
    /// The members are ranks in the parent, and fill the grid row by row.
    Whole {
        members: Vec<usize>,
        rows: usize,
    },
    /// Lines of the parent, which is a grid.
    Row(usize),
    Column(usize),
}

impl Grid {
    fn constructor(&self) -> Constructor {
        match self {
            Self::Whole { .. } => Constructor::Grid,
            Self::Row(_) => Constructor::Row,
            Self::Column(_) => Constructor::Column,
        }
    }

    fn derive(&self, id: CommId, parent: &Communicator) -> Result<Communicator, String> {
        let line = |grid: CommId, places: &[[usize; 2]], scope, axis: usize, index: usize| {
            let chosen = places.iter().positions(|place| place[axis] == index).collect_vec();
            let places = chosen.iter().map(|member| places[*member]).collect();
            parent.subset(&chosen, Structure::Grid { grid, scope, places })
        };
        match (self, &parent.structure) {
            (Self::Whole { members, rows }, Structure::Plain | Structure::Topology { .. }) => {
                require!(parent.lineage == Lineage::default(), "BLACS has no threads or sessions");
                require!(*rows > 0 && members.len() % rows == 0, "the members must fill the rows");
                let columns = members.len() / rows;
                let places = (0..members.len()).map(|at| [at / columns, at % columns]).collect();
                parent.subset(members, Structure::Grid { grid: id, scope: GridScope::All, places })
            }
            (Self::Row(index), Structure::Grid { grid, scope: GridScope::All, places }) => {
                line(*grid, places, GridScope::Row, 0, *index)
            }
            (Self::Column(index), Structure::Grid { grid, scope: GridScope::All, places }) => {
                line(*grid, places, GridScope::Column, 1, *index)
            }
            _ => {
                let (constructor, kind) = (self.constructor(), parent.kind());
                Err(format!("`{constructor}` cannot start from a {kind} communicator"))
            }
        }
    }
}

impl Create<Grid> {
    /// MPI's communicator of the same processes.
    pub fn as_subset(&self, resolved: &Resolved) -> Create<Method> {
        let in_parent = |rank: &usize| resolved.comm.members.iter().position(|own| own == rank);
        let ranks = resolved.created().into_iter().flat_map(|created| &created.members);
        let method = Method::Create { members: ranks.filter_map(in_parent).collect() };
        Create { id: self.id, parent: self.parent, method, repeat: self.repeat }
    }
}

impl fmt::Display for Create<Grid> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, self.method.constructor(), |f| match &self.method {
            Grid::Whole { members, rows } => {
                write!(f, " members={} rows={rows}", members.iter().format(","))
            }
            Grid::Row(index) | Grid::Column(index) => write!(f, " index={index}"),
        })
    }
}

impl StepData for Create<Grid> {
    fn words() -> Vec<String> {
        Constructor::iter().filter(|it| it.makes_grid()).map(|it| it.to_string()).collect()
    }

    fn parse(word: &str, fields: &mut Fields<'_>) -> Result<Self, String> {
        let method = match parse_value("step", word)? {
            Constructor::Row => Grid::Row(fields.required("index")?),
            Constructor::Column => Grid::Column(fields.required("index")?),
            _ => Grid::Whole { members: fields.list("members")?, rows: fields.required("rows")? },
        };
        Self::parse_fields(method, fields)
    }

    fn resources(&self) -> Resources {
        self.parent_and_own()
    }

    fn rename(&mut self, old: CommId, new: CommId) {
        self.replace(old, new);
    }
}

/// The int that holds a grid's context. The two before these are `FLAG` and `INDEX`, and no grid
/// has the world's id.
pub fn context(grid: CommId) -> Handle {
    Handle(HandleKind::Int, 1 + u32::from(grid.0))
}

pub struct Grids;

impl Area for Grids {
    type Step = Create<Grid>;

    fn propose(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Self::Step> {
        let (random, scope) = (&mut *proposal.random, proposal.scope);
        let is_all_that_is_wanted =
            !Call::iter().any(|call| call.is_collective() && proposal.selection.wants_call(call));
        let is_on = (proposal.swarm.has(GRIDS) || is_all_that_is_wanted)
            && proposal.focus == Focus::Collectives
            && proposal.capabilities.contains(&CAPABILITY);
        // MPI's own constructors are asked next, and get the rest of this chance.
        if !is_on || !random.percent(creation_percent(scope) * 2 / 3) {
            return None;
        }
        let (parent, comm) =
            random.pick(scope.comms.iter().filter(|(_, it)| it.parent().is_none()));
        let method = if let Structure::Grid { places, .. } = &comm.structure {
            let [row, column] = *random.pick(places);
            if random.percent(50) { Grid::Row(row) } else { Grid::Column(column) }
        } else {
            let members = draw_subset(random, comm.size(), 1);
            Grid::Whole { rows: draw_divisor(random, members.len()), members }
        };
        Some(Create::propose(proposal, *parent, method))
    }

    fn resolve(&self, create: &Self::Step, scope: &Scope) -> Result<Resolved, String> {
        let most_repeats = if matches!(create.method, Grid::Whole { .. }) { MAX_REPEAT } else { 1 };
        create.resolve(scope, most_repeats, |parent| create.method.derive(create.id, parent))
    }

    fn function(&self, create: &Self::Step) -> Option<String> {
        Some(create.method.constructor().function().to_owned())
    }

    fn needs(&self, _: &Self::Step) -> Vec<Capability> {
        vec![CAPABILITY]
    }

    /// A row or a column needs no call, since each routine takes its scope as an argument.
    fn lower(&self, create: &Self::Step, resolved: &Resolved, ranks: &mut [&mut RankScript]) {
        let Grid::Whole { ref members, rows } = create.method else { return };
        let (context, columns) = (context(create.id), members.len() / rows);
        let by_column = (0..members.len()).map(|at| members[at % rows * columns + at / rows]);
        let map = [Arg::Pointer(context), ints(by_column), int(rows), int(rows), int(columns)];
        let make = vec![
            returning(Returns::Int(context), "Csys2blacs_handle", [communicator(create.parent)]),
            returning(Returns::Nothing, "Cblacs_gridmap", map),
        ];
        let free = vec![
            returning(Returns::Nothing, "Cblacs_freebuff", [Arg::Value(context), int(1)]),
            returning(Returns::Nothing, "Cblacs_gridexit", [Arg::Value(context)]),
        ];
        ranks.iter_mut().for_each(|rank| create.lower(resolved, rank, make.clone(), free.clone()));
    }

    fn features(&self, create: &Self::Step, _: &Resolved, features: &mut Features) {
        create.add_features(create.method.constructor(), features);
    }

    fn complexity(&self, create: &Self::Step) -> Complexity {
        let own = match &create.method {
            Grid::Whole { members, rows } => list_complexity(members) + rows,
            Grid::Row(_) | Grid::Column(_) => 0,
        };
        create.complexity(LEAST_COMPLEXITY + own)
    }

    fn simpler(&self, create: &Self::Step, _: &Resolved, aspect: Aspect) -> Vec<Self::Step> {
        create.simpler(aspect, || {
            let Grid::Whole { members, rows } = &create.method else { return Vec::new() };
            let sorted = || members.iter().copied().sorted().collect();
            [1, *rows].map(|rows| Grid::Whole { members: sorted(), rows }).to_vec()
        })
    }

    fn remove_member(&self, create: &mut Self::Step, gone: usize, _: usize) {
        let Grid::Whole { members, rows } = &mut create.method else { return };
        remove_from_list(members, gone);
        if !members.len().is_multiple_of(*rows) {
            *rows = if *rows > members.len() { members.len() } else { 1 };
        }
    }
}
