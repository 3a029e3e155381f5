//! The parts from which areas write a rank's script.

mod arguments;
pub mod datatypes;
pub mod names;
mod rank;

pub use self::arguments::{
    ADDRESS, FLAG, INDEX, OFFSET, barrier, call, check, communicator, complete_one, constant,
    expect_result, file, int, ints, polled, query, request, returning, status, text, until_nonzero,
    window, with_hints,
};
pub use self::rank::{HandleCounts, Outstanding, RankScript, Threads, complete};

/// Tags of point-to-point messages. Those below are block numbers.
pub const SETUP_TAG: i64 = 998;
pub const READY_TAG: i64 = 999;
pub const FIRST_STEP_TAG: i64 = 1000;
