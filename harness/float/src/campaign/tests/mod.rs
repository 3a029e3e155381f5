//! Tests that span several folders of the crate.

mod imports;
mod operations;
mod properties;
