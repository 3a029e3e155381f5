//! The contents of `report.json`, and the rules that decide which failures are the same fault.

pub mod acceptance;
pub mod finding;
pub mod group;
pub mod index;
pub mod known;
pub mod recognise;
pub mod schema;
pub mod signature;
