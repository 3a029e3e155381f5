//! The calls that make communicators, windows and files.

use strum::{Display, EnumIter, EnumString};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Constructor {
    Dup,
    Idup,
    Split,
    Create,
    CreateGroup,
    Cart,
    Graph,
    DistGraph,
    Inter,
    Merge,
    Grid,
    Row,
    Column,
    CartSub,
    SplitType,
    Session,
    /// Copies of a communicator, each for a thread of its own.
    Threads,
    Window,
    File,
}

impl Constructor {
    /// A process grid of an upper library, or one line of it.
    pub fn makes_grid(self) -> bool {
        matches!(self, Self::Grid | Self::Row | Self::Column)
    }

    pub fn makes_communicator(self) -> bool {
        !self.makes_grid() && !matches!(self, Self::Window | Self::File)
    }

    /// The function that does the main work.
    pub fn function(self) -> &'static str {
        match self {
            Self::Dup | Self::Threads => "MPI_Comm_dup",
            Self::Idup => "MPI_Comm_idup",
            Self::Split => "MPI_Comm_split",
            Self::Create => "MPI_Comm_create",
            Self::CreateGroup => "MPI_Comm_create_group",
            Self::Cart => "MPI_Cart_create",
            Self::Graph => "MPI_Graph_create",
            Self::DistGraph => "MPI_Dist_graph_create_adjacent",
            Self::Inter => "MPI_Intercomm_create",
            Self::Merge => "MPI_Intercomm_merge",
            Self::Grid | Self::Row | Self::Column => "Cblacs_gridmap",
            Self::CartSub => "MPI_Cart_sub",
            Self::SplitType => "MPI_Comm_split_type",
            Self::Session => "MPI_Comm_create_from_group",
            Self::Window => "MPI_Win_create",
            Self::File => "MPI_File_open",
        }
    }
}
