//! Tests that span several folders of the crate.

mod fma;
mod imports;
mod operations;
mod properties;
mod sweeps;
