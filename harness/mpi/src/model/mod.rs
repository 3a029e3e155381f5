//! The model of MPI's semantics: what is legal, and what each rank must end up with.
//!
//! It holds what all areas share. `docs/mpi-model.md` lists what it leaves unchecked.

mod access;
mod communicator;
mod data;
mod datatype;
mod datatype_text;
mod exchange;
pub mod features;
mod options;
mod patterns;
mod resources;
mod scope;
mod selection;
pub mod settings;
mod shape;
mod transfer;
mod values;
mod views;

pub use self::access::{Accesses, Origin};
pub use self::communicator::{
    CommId, Communicator, Dimension, GridScope, Lineage, Structure, WORLD,
};
pub use self::data::Data;
pub use self::datatype::{Datatype, Indexing, MatrixPart, TypeConstructor};
pub use self::datatype_text::parse_datatypes;
pub use self::exchange::{Block, Exchange, MAX_THREADS, PAST_INT, Side};
pub use self::options::{Access, FileAccess, Options, Order, Partitions, Placement};
pub use self::patterns::Content;
pub use self::resources::{File, Window};
pub use self::scope::{Effect, Pending, Resolved, Scope, SlotSizes};
pub use self::selection::{Selection, Subject};
pub use self::settings::Settings;
pub use self::shape::{Shape, common_multiple};
pub use self::transfer::{Flag, Memory, Transfer};
pub use self::values::Value;
pub use self::views::{FileLayout, View, check_filetype};

pub const MAX_REPEAT: u32 = 100_000;

/// Returns the broken rule from the enclosing function unless the condition holds.
macro_rules! require {
    ($condition:expr, $($rule:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($rule)+));
        }
    };
}
pub(crate) use require;
