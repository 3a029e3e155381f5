//! The calls that complete requests.

use strum::{Display, EnumIter, EnumString};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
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
