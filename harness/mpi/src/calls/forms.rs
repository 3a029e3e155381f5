//! The forms in which a call can be made, and what a library must have for them.

use std::fmt;

use strum::{Display, EnumIter, EnumString};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
    /// The same data, moved by `MPI_Isend` and `MPI_Irecv`.
    Messages,
    Blacs,
    /// A collective file access, as a call that begins it and one that ends it.
    Split,
}

impl Form {
    pub fn has_request(self) -> bool {
        matches!(self, Self::Nonblocking | Self::Persistent)
    }

    /// Whether it is MPI's own function for the call, which a setting can then tune.
    pub fn is_direct(self) -> bool {
        matches!(self, Self::Blocking | Self::Nonblocking | Self::Persistent | Self::Split)
    }

    /// Such a call takes exactly one matrix, combines it in place, and may return before its data
    /// has left.
    pub fn takes_matrix(self) -> bool {
        self == Self::Blacs
    }

    /// MPI's function that does `verb`, given in lower case, in this form.
    pub fn function(self, verb: &str) -> String {
        let capital = verb[..1].to_ascii_uppercase();
        match self {
            Self::Nonblocking => ["MPI_I", verb].concat(),
            Self::Persistent => ["MPI_", &capital, &verb[1..], "_init"].concat(),
            Self::Split => ["MPI_", &capital, &verb[1..], "_begin"].concat(),
            Self::Blocking | Self::Messages | Self::Blacs => {
                ["MPI_", &capital, &verb[1..]].concat()
            }
        }
    }

    /// Shrinking prefers the form with the lower number.
    pub fn complexity(self) -> u64 {
        match self {
            Self::Blocking => 0,
            Self::Nonblocking => 1,
            Self::Persistent | Self::Split => 2,
            Self::Messages => 3,
            Self::Blacs => 4,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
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

/// What an installed MPI may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    PersistentCollectives,
    LargeCounts,
    NonblockingSendrecv,
    Partitions,
    Sessions,
    FortranTypes,
    Windows,
    /// MPI's file calls, and a folder that all ranks see.
    Files,
    Threads,
    /// All ranks can share memory.
    OneNode,
    /// An upper library, by its name.
    Library(&'static str),
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PersistentCollectives => "persistent collectives",
            Self::LargeCounts => "large-count calls",
            Self::NonblockingSendrecv => "MPI_Isendrecv",
            Self::Partitions => "partitioned messages",
            Self::Sessions => "sessions",
            Self::FortranTypes => "Fortran types",
            Self::Windows => "windows",
            Self::Files => "files",
            Self::Threads => "threads",
            Self::OneNode => "memory that all ranks share",
            Self::Library(name) => name,
        })
    }
}
