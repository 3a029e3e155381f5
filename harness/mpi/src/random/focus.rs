//! The parts of MPI among which a search shares out its time.

use strum::{EnumIter, IntoEnumIterator};

use crate::calls::{Call, Capability, Class, Constructor};
use crate::model::{Communicator, Selection};

/// What most steps of a plan are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter)]
pub enum Focus {
    /// With the datatypes, plain messages and upper libraries that go with them.
    Collectives,
    OneSided,
    Files,
    /// Statuses, probes, cancelling and order.
    Messages,
    Partitioned,
    Threads,
    Communicators,
}

impl Focus {
    /// Those that a library can run and the user wants.
    pub fn available(selection: &Selection, capabilities: &[Capability]) -> Vec<Self> {
        let has = |capability| capabilities.contains(&capability);
        let wants =
            |focus: Self| Call::iter().any(|it| focus.is_about(it) && selection.wants_call(it));
        let has_grids = capabilities.iter().any(|it| matches!(it, Capability::Library(_)));
        let is_available = |focus: &Self| match focus {
            Self::Collectives => {
                wants(*focus) || (has_grids && selection.admits_constructor(Constructor::Grid))
            }
            Self::OneSided => wants(*focus) && has(Capability::Windows),
            Self::Files => wants(*focus) && has(Capability::Files),
            Self::Messages => wants(*focus),
            Self::Partitioned => wants(*focus) && has(Capability::Partitions),
            Self::Threads => {
                selection.admits_constructor(Constructor::Threads) && has(Capability::Threads)
            }
            Self::Communicators => selection.wants_communicators(),
        };
        Self::iter().filter(is_available).collect()
    }

    /// The focus that is about a call on this communicator.
    pub fn of(call: Call, comm: &Communicator) -> Self {
        match () {
            () if comm.lineage.threads.is_some() => Self::Threads,
            () if comm.lineage.is_from_session => Self::Communicators,
            () if comm.grid().is_some() => Self::Collectives,
            () => Self::of_call(call),
        }
    }

    fn is_about(self, call: Call) -> bool {
        self == Self::of_call(call)
    }

    pub fn of_call(call: Call) -> Self {
        match call.class() {
            Class::Collective | Class::Neighbor | Class::Local => Self::Collectives,
            Class::Message => Self::Messages,
            Class::Partitioned => Self::Partitioned,
            Class::OneSided => Self::OneSided,
            Class::File | Class::CollectiveFile => Self::Files,
        }
    }

    pub fn makes(self, call: Call) -> bool {
        match self {
            Self::Collectives => Self::Collectives.is_about(call) || call.is_message(),
            // These only put a communicator to use. More calls would meet the collectives' bugs.
            Self::Threads | Self::Communicators => {
                use Call::*;
                matches!(call, Barrier | Bcast | Allreduce | Alltoall | NeighborAllgather | Send)
            }
            _ => self.is_about(call),
        }
    }

    /// `is_made` says that the communicator is not the world.
    pub fn works_on(self, comm: &Communicator, is_made: bool) -> bool {
        match self {
            Self::Collectives => comm.parent().is_none(),
            Self::OneSided => comm.window().is_some(),
            Self::Files => comm.file().is_some(),
            Self::Messages | Self::Partitioned => comm.is_mpi_communicator(),
            Self::Threads => comm.lineage.threads.is_some(),
            Self::Communicators => comm.is_mpi_communicator() && is_made,
        }
    }
}
