//! Runs programs on targets, and judges what they print.
//!
//! A target is one toolchain: a backend and the tools under it. The [`Testbed`] holds all targets
//! that were found on this machine.

pub mod c;
mod configuration;
pub mod diagnose;
mod discover;
mod faults;
#[cfg(test)]
mod fixture;
pub mod judge;
pub mod outside;
pub mod parallel;
mod sweep;
mod target;
mod testbed;
pub mod tool;
pub mod wasm;

pub use discover::FloatOptions;
pub use sweep::Swept;
pub use target::{FloatTarget, Toolchain, WasmToolchain, prepare};
pub use testbed::{Batch, Testbed};
