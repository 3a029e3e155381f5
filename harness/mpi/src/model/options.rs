//! What only some transfers take.

use strum::{Display, EnumIter, EnumString};

use crate::calls::{
    Before, Call, Choice, Class, Etype, Flush, Ready, SendMode, Synchronization, Views, Whence,
};

/// [`Options::plain`] says which variant a call has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Options {
    None,
    Displacements(Placement),
    Message {
        to: usize,
        mode: SendMode,
    },
    /// An upper library's letter for the tree that it broadcasts or combines along.
    Topology(char),
    Access(Access),
    File(FileAccess),
    Partitions(Partitions),
}

/// Where the blocks of a v or w call lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    pub order: Order,
    /// The elements left free before each block.
    pub hole: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    #[default]
    Ascending,
    Descending,
    /// The odd blocks, then the even ones.
    Riffled,
}

/// An access to a window, in an epoch of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    pub to: usize,
    /// The data starts at least this many bytes into the window.
    pub at: u64,
    pub sync: Synchronization,
    pub flush: Flush,
    /// The call that all origins but the first make.
    pub beside: Option<Call>,
}

/// A read or a write, with the view that it is made through.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileAccess {
    /// The displacement of the first rank's view.
    pub at: u64,
    /// How many values of its view each rank leaves out before it starts.
    pub skip: u64,
    /// By how many values the file is too short for a read.
    pub missing: u64,
    pub etype: Etype,
    pub views: Views,
    pub seek: Whence,
    pub before: Before,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Partitions {
    pub to: usize,
    pub sent: u64,
    pub received: u64,
    pub ready: Ready,
}

impl Default for Partitions {
    fn default() -> Self {
        Self { to: 0, sent: 1, received: 1, ready: Ready::default() }
    }
}

impl Options {
    pub fn plain(call: Call) -> Self {
        match call.class() {
            Class::Message => Self::Message { to: 0, mode: SendMode::Standard },
            Class::OneSided => Self::Access(Access::default()),
            Class::File | Class::CollectiveFile => Self::File(FileAccess::default()),
            Class::Partitioned => Self::Partitions(Partitions::default()),
            _ if call.has_displacements() => Self::Displacements(Placement::default()),
            Class::Collective | Class::Neighbor | Class::Local => Self::None,
        }
    }

    /// The rank that receives, or whose window is accessed.
    pub fn receiver_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Message { to, .. }
            | Self::Access(Access { to, .. })
            | Self::Partitions(Partitions { to, .. }) => Some(to),
            Self::None | Self::Displacements(_) | Self::Topology(_) | Self::File(_) => None,
        }
    }

    pub fn choices(self) -> Vec<Choice> {
        match self {
            Self::Access(Access { sync, flush, beside, .. }) => {
                [sync.into(), flush.into()].into_iter().chain(beside.map(Choice::Beside)).collect()
            }
            Self::File(FileAccess { etype, views, seek, before, .. }) => {
                vec![etype.into(), views.into(), seek.into(), before.into()]
            }
            Self::Partitions(Partitions { ready, .. }) => vec![ready.into()],
            Self::None | Self::Displacements(_) | Self::Message { .. } | Self::Topology(_) => {
                Vec::new()
            }
        }
    }

    /// Puts back the plainest value of the field that this choice is in.
    pub fn reset(&mut self, choice: Choice) {
        match (self, choice) {
            (Self::Access(it), Choice::Synchronization(_)) => {
                (it.sync, it.flush) = Default::default();
            }
            (Self::Access(it), Choice::Flush(_)) => it.flush = Flush::default(),
            (Self::Access(it), Choice::Beside(_)) => it.beside = None,
            (Self::File(it), Choice::Etype(_)) => it.etype = Etype::default(),
            (Self::File(it), Choice::Views(_)) => it.views = Views::default(),
            (Self::File(it), Choice::Whence(_)) => it.seek = Whence::default(),
            (Self::File(it), Choice::Before(_)) => it.before = Before::default(),
            (Self::Partitions(it), Choice::Ready(_)) => it.ready = Ready::default(),
            _ => {}
        }
    }

    /// Each number, with its plainest value.
    pub fn numbers_mut(&mut self) -> Vec<(&mut u64, u64)> {
        match self {
            Self::Access(it) => vec![(&mut it.at, 0)],
            Self::File(it) => vec![(&mut it.at, 0), (&mut it.skip, 0), (&mut it.missing, 0)],
            Self::Partitions(it) => vec![(&mut it.sent, 1), (&mut it.received, 1)],
            Self::None | Self::Displacements(_) | Self::Message { .. } | Self::Topology(_) => {
                Vec::new()
            }
        }
    }
}
