//! The parts from which areas write a rank's script.

mod arguments;
pub mod datatypes;
pub mod names;
mod rank;

pub use self::arguments::{
    FLAG, INDEX, call, communicator, constant, int, ints, query, request, returning,
};
pub use self::rank::{HandleCounts, Outstanding, RankScript, complete};

/// Tags of point-to-point messages. Those below are block numbers.
pub const SETUP_TAG: i64 = 998;
pub const READY_TAG: i64 = 999;
pub const FIRST_STEP_TAG: i64 = 1000;
