//! The contents of `report.json`, and the rules that decide which failures are the same fault,
//! and which faults have one cause.

pub mod acceptance;
pub mod cause;
pub mod comparison;
pub mod finding;
pub mod group;
pub mod index;
pub mod known;
pub mod listing;
pub mod rank;
pub mod recognise;
pub mod schema;
pub mod signature;
pub mod title;
pub mod versions;
