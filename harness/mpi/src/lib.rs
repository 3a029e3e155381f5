//! The MPI campaign: plans, their model and generator, pools of real ranks, and experiments.
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

mod bench;
mod campaign;
mod case;
mod conditions;
mod coverage;
mod detour;
mod explore;
mod features;
mod generate;
mod investigate;
mod lower;
mod model;
mod options;
mod plan;
mod pool;
#[cfg(test)]
mod properties;
mod reproducer;
mod setup;
mod shrink;
mod stack;
mod suite;

pub use campaign::MpiCampaign;
pub use options::MpiOptions;
pub use plan::Plan;
pub use setup::{doctor, prepare};
pub use suite::{Suite, SuiteRun, conclude};
