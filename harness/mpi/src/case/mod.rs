//! Whole plans: their text, their validity, their scripts, and how they shrink.

pub mod bucket;
mod conditions;
pub mod coverage_keys;
pub mod input_kind;
mod lower;
mod plan;
mod shrink;
mod step;
mod text;
mod triage;

pub use self::conditions::Conditions;
pub use self::lower::{Lowered, members, scripts};
pub use self::plan::{Plan, rank_memory, slice};
pub use self::shrink::with_world;
pub use self::step::Step;
