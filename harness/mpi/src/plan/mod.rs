//! A plan: settings, communicators, and steps on them. `docs/plans.md` describes its text form.
//!
//! All ranks go through the steps in one order and skip those that they have no part in, which is
//! why no valid plan can deadlock.

mod call;
mod datatype;
mod parse;
mod primitive;
mod print;
pub mod settings;
mod term;

use std::collections::BTreeSet;

pub use layerfuzz_rank::script::Memory;
use strum::{Display, EnumIter, EnumString};

pub use self::call::{Call, Op, Pattern, Variety};
pub use self::datatype::{Datatype, Indexing, MatrixPart};
pub use self::primitive::{Class, Primitive};
pub use self::settings::Settings;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub(crate) ranks: usize,
    pub(crate) settings: Settings,
    pub(crate) steps: Vec<Step>,
}

pub type CommId = u8;
pub const WORLD: CommId = 0;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Create(Create),
    Free(CommId),
    Transfer(Transfer),
    /// Completes every pending transfer.
    Wait(Completion),
    /// Completes and frees everything, as the end of a plan does.
    Reset,
    Finalize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Create {
    pub id: CommId,
    pub parent: CommId,
    pub method: Method,
    /// How often it is made. All but the last are freed at once.
    pub repeat: u32,
}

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
    /// A BLACS grid, filled row by row. As a communicator it is the scope "all".
    Grid {
        members: Vec<usize>,
        rows: usize,
    },
    /// Scopes of the parent, which is a grid.
    Row {
        index: usize,
    },
    Column {
        index: usize,
    },
}

impl Method {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Dup => "dup",
            Self::Idup => "idup",
            Self::Split { .. } => "split",
            Self::Create { .. } => "create",
            Self::CreateGroup { .. } => "create-group",
            Self::Cart { .. } => "cart",
            Self::Graph { .. } => "graph",
            Self::DistGraph { .. } => "dist-graph",
            Self::Inter { .. } => "inter",
            Self::Merge { .. } => "merge",
            Self::Grid { .. } => "grid",
            Self::Row { .. } => "row",
            Self::Column { .. } => "column",
        }
    }

    /// The function that does the main work.
    pub fn function(&self) -> &'static str {
        match self {
            Self::Dup => "MPI_Comm_dup",
            Self::Idup => "MPI_Comm_idup",
            Self::Split { .. } => "MPI_Comm_split",
            Self::Create { .. } => "MPI_Comm_create",
            Self::CreateGroup { .. } => "MPI_Comm_create_group",
            Self::Cart { .. } => "MPI_Cart_create",
            Self::Graph { .. } => "MPI_Graph_create",
            Self::DistGraph { .. } => "MPI_Dist_graph_create_adjacent",
            Self::Inter { .. } => "MPI_Intercomm_create",
            Self::Merge { .. } => "MPI_Intercomm_merge",
            Self::Grid { .. } | Self::Row { .. } | Self::Column { .. } => "Cblacs_gridmap",
        }
    }
}

/// One call that moves or combines data, or a barrier. Ranks are those of its communicator, and
/// count through both groups of an inter-communicator.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub call: Call,
    pub form: Form,
    pub comm: CommId,
    /// The root, or the sender of a `send`.
    pub root: usize,
    /// The receiver of a `send`.
    pub to: usize,
    pub op: Option<Op>,
    /// In repeats of the datatypes' common signature, so that they hold for any description of it.
    /// One count, one for each rank, or one for each sender and receiver, as the call needs.
    pub counts: Vec<u64>,
    /// Ranks take datatypes from these lists in turn. A reduction has one, in both.
    pub send: Vec<Datatype>,
    pub recv: Vec<Datatype>,
    /// The order of a v or w call's blocks in memory, and the elements left free before each.
    pub order: Order,
    pub hole: u64,
    /// The slots of the send and the receive buffer.
    pub buffers: [u8; 2],
    /// How many aligned places a buffer starts past a well-aligned address.
    pub skew: u8,
    pub memory: Memory,
    /// The data. Seed 0 gives small counting numbers, and the values recur after `period`.
    pub seed: u32,
    pub period: u32,
    pub repeat: u32,
    /// A rank that arrives late.
    pub late: Option<usize>,
    pub mode: SendMode,
    /// BLACS's letter for a broadcast or combine topology.
    pub topology: Option<char>,
    pub flags: BTreeSet<Flag>,
}

impl Transfer {
    /// Prime, so that no segment size hides data that lands in the wrong place.
    pub const PERIOD: u32 = 61;

    /// The plainest use of a call, which is what fields left out of the text form mean.
    pub fn new(call: Call) -> Self {
        Self {
            call,
            form: Form::Blocking,
            comm: WORLD,
            root: 0,
            to: 0,
            op: call.reduces().then_some(Op::Sum),
            counts: vec![1],
            send: vec![Datatype::INT],
            recv: vec![Datatype::INT],
            order: Order::Ascending,
            hole: 0,
            buffers: [0, 1],
            skew: 0,
            memory: Memory::Reused,
            seed: 0,
            period: Self::PERIOD,
            repeat: 1,
            late: None,
            mode: SendMode::Standard,
            topology: None,
            flags: BTreeSet::new(),
        }
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    pub fn datatypes(&self) -> impl Iterator<Item = &Datatype> {
        self.send.iter().chain(&self.recv)
    }

    /// The same call on one int in each block. It meets any message that this one wrongly leaves
    /// behind, which would otherwise fail some later plan.
    pub fn echo(&self) -> Self {
        let Self { call, form, comm, root, to, buffers, .. } = *self;
        match form {
            Form::Blacs => self.clone(),
            _ => Self {
                form,
                comm,
                root,
                to,
                buffers,
                counts: vec![1; self.counts.len()],
                ..Self::new(call)
            },
        }
    }

    /// Libraries take short cuts for empty blocks, and ranks that disagree on one leave messages.
    pub fn has_empty_block(&self) -> bool {
        self.form != Form::Blacs && self.counts.contains(&0)
    }

    /// A copy with one change.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
    /// The same data, moved by `MPI_Isend` and `MPI_Irecv`.
    Messages,
    Blacs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    InPlace,
    /// Left outstanding until the next `wait`.
    Pending,
    /// Completed by `MPI_Test`.
    Poll,
    /// The user operator, or else the datatypes, are freed while the call is outstanding.
    FreeEarly,
    /// Arguments that are not significant on a rank are null there.
    Nulls,
    /// Through the `_c` function, whose counts have 64 bits.
    LargeCount,
    AnySource,
    AnyTag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    Ascending,
    Descending,
    /// The odd blocks, then the even ones.
    Riffled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum SendMode {
    Standard,
    Synchronous,
    Buffered,
    Ready,
}

impl SendMode {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Standard => "send",
            Self::Synchronous => "ssend",
            Self::Buffered => "bsend",
            Self::Ready => "rsend",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Completion {
    All,
    Any,
    Some,
    /// One by one, and in another order on each rank.
    Each,
    TestAll,
    TestAny,
    TestSome,
    TestEach,
}

impl Completion {
    pub fn is_one_by_one(self) -> bool {
        matches!(self, Self::Each | Self::TestEach)
    }

    pub fn function(self) -> &'static str {
        match self {
            Self::All => "MPI_Waitall",
            Self::Any => "MPI_Waitany",
            Self::Some => "MPI_Waitsome",
            Self::Each => "MPI_Wait",
            Self::TestAll => "MPI_Testall",
            Self::TestAny => "MPI_Testany",
            Self::TestSome => "MPI_Testsome",
            Self::TestEach => "MPI_Test",
        }
    }
}

impl Plan {
    pub(crate) fn transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.steps.iter().filter_map(|step| match step {
            Step::Transfer(transfer) => Some(transfer),
            _ => None,
        })
    }

    /// A copy in which every transfer is changed.
    pub(crate) fn with_transfers(&self, mut change: impl FnMut(&mut Transfer)) -> Self {
        let mut changed = self.clone();
        for step in &mut changed.steps {
            if let Step::Transfer(transfer) = step {
                change(transfer);
            }
        }
        changed
    }

    pub(crate) fn with_step(&self, index: usize, step: Step) -> Self {
        let mut changed = self.clone();
        changed.steps[index] = step;
        changed
    }

    pub(crate) fn with_settings(&self, settings: Settings) -> Self {
        Self { ranks: self.ranks, settings, steps: self.steps.clone() }
    }
}
