//! The model of MPI's semantics: what is legal, and what each rank must end up with.
//!
//! It holds what all areas share. `docs/mpi-model.md` lists what it leaves unchecked.

mod communicator;
mod data;
mod datatype;
mod datatype_text;
mod exchange;
pub mod features;
mod patterns;
mod scope;
pub mod settings;
mod shape;
mod transfer;
mod values;

pub use self::communicator::{CommId, Communicator, GridScope, Structure, WORLD};
pub use self::data::Data;
pub use self::datatype::{Datatype, Indexing, MatrixPart, TypeConstructor};
pub use self::datatype_text::parse_datatypes;
pub use self::exchange::{Block, Exchange, Side};
pub use self::patterns::Content;
pub use self::scope::{Effect, Pending, Resolved, Scope, SlotSizes};
pub use self::settings::Settings;
pub use self::shape::{Shape, common_multiple};
pub use self::transfer::{Flag, Memory, Options, Order, Placement, Transfer};
pub use self::values::Value;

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
