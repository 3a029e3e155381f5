//! The features of each place in a program, which triggers are matched against.
//!
//! A place is one expression with one set of operand values. Its features are a set of [`Tag`]s.

pub mod names;
mod places;
mod structure;
mod tag;

pub use places::{coverage_keys, matches_from, observe, suspect_items, visit_places};
pub use structure::{BuiltIn, bindings, usages};
pub use tag::{FloatClause, FloatTrigger, Key, NameHazard, NameRole, Tag, Tags, Usage};
