//! The ways in which one-sided, file and partitioned steps can be made.
//!
//! The first value of each is the plainest, which a plan leaves out and shrinking ends at.

use std::fmt;

use strum::{Display, EnumIter, EnumString};

use super::Call;

/// Makes an enum of each row, and [`Choice`] with a variant for each.
macro_rules! choices {
    ($($(#[$about:meta])* $name:ident = $field:literal { $($values:tt)* })*) => {
        $(
            $(#[$about])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
            #[derive(Display, EnumIter, EnumString)]
            #[strum(serialize_all = "kebab-case")]
            pub enum $name {
                #[default]
                $($values)*
            }

            impl From<$name> for Choice {
                fn from(value: $name) -> Self {
                    Self::$name(value)
                }
            }
        )*

        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Choice {
            $($name($name),)*
            /// The call that the other origins of an access make.
            Beside(Call),
        }

        impl Choice {
            pub fn parse(field: &str, value: &str) -> Option<Self> {
                match field {
                    $($field => value.parse().ok().map(Self::$name),)*
                    "beside" => value.parse().ok().map(Self::Beside),
                    _ => None,
                }
            }

            pub fn is_plain(self) -> bool {
                match self {
                    Self::Hint(_) | Self::Beside(_) => false,
                    $(#[allow(unreachable_patterns)] Self::$name(it) => it == $name::default(),)*
                }
            }
        }

        impl fmt::Display for Choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$name(value) => write!(f, "{}={value}", $field),)*
                    Self::Beside(call) => write!(f, "beside={call}"),
                }
            }
        }
    };
}

choices! {
    WindowKind = "window" { Allocate, Create, Shared, Dynamic }

    /// How the epoch of an access is opened and closed.
    Synchronization = "sync" {
        Fence,
        /// Post, start, complete and wait.
        Pscw,
        Lock,
        LockShared,
        LockAll,
    }

    /// What completes an access before its passive epoch closes.
    Flush = "flush" { None, Target, All, Local, LocalAll }

    /// The unit in which a view's offsets count.
    Etype = "etype" { Element, Byte, Filetype }

    /// How the ranks' views lie in the file.
    Views = "views" { Separate, Interleaved, Overlapping }

    /// What a seek counts from.
    Whence = "seek" { Set, Current, End }

    /// What a file holds before it is written.
    Before = "before" { Empty, Data, SetSize, Preallocate }

    /// The call that marks partitions as ready.
    Ready = "ready" { Range, Each, Backwards, List }

    /// Hints change how a library works, and never the result.
    Hint = "hint" {
        NoncontiguousMemory,
        SameOperator,
        SmallCollectiveBuffer,
        SmallSieveBuffer,
        TwoAggregators,
        CollectiveBuffering,
        NoCollectiveBuffering,
        Sieving,
        NoSieving,
    }
}

impl WindowKind {
    pub fn function(self) -> &'static str {
        match self {
            Self::Create => "MPI_Win_create",
            Self::Allocate => "MPI_Win_allocate",
            Self::Shared => "MPI_Win_allocate_shared",
            Self::Dynamic => "MPI_Win_create_dynamic",
        }
    }

    pub fn is_allocated_by_mpi(self) -> bool {
        matches!(self, Self::Allocate | Self::Shared)
    }
}

impl Synchronization {
    /// The target takes no part in the epoch.
    pub fn is_passive(self) -> bool {
        matches!(self, Self::Lock | Self::LockShared | Self::LockAll)
    }
}

impl Hint {
    /// The keys and values of its info object.
    pub fn entries(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::NoncontiguousMemory => &[("alloc_shared_noncontig", "true")],
            Self::SameOperator => &[("accumulate_ops", "same_op")],
            Self::SmallCollectiveBuffer => &[("cb_buffer_size", "1000")],
            Self::SmallSieveBuffer => {
                &[("ind_rd_buffer_size", "500"), ("ind_wr_buffer_size", "500")]
            }
            Self::TwoAggregators => &[("cb_nodes", "2"), ("cb_config_list", "*:*")],
            Self::CollectiveBuffering => {
                &[("romio_cb_read", "enable"), ("romio_cb_write", "enable")]
            }
            Self::NoCollectiveBuffering => &[
                ("collective_buffering", "false"),
                ("romio_cb_read", "disable"),
                ("romio_cb_write", "disable"),
            ],
            Self::Sieving => &[("romio_ds_read", "enable"), ("romio_ds_write", "enable")],
            Self::NoSieving => &[("romio_ds_read", "disable"), ("romio_ds_write", "disable")],
        }
    }

    pub fn is_for_windows(self) -> bool {
        matches!(self, Self::NoncontiguousMemory | Self::SameOperator)
    }

    pub fn shrinks_a_buffer(self) -> bool {
        matches!(self, Self::SmallCollectiveBuffer | Self::SmallSieveBuffer)
    }
}
