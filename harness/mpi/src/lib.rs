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
mod guide;
mod investigate;
mod local;
mod lower;
mod measure;
mod model;
mod options;
mod plan;
mod pool;
#[cfg(test)]
mod properties;
mod prospect;
mod reproducer;
mod setup;
mod shrink;
mod speed;
mod stack;
mod suite;

pub use campaign::MpiCampaign;
pub use local::LocalMpi;
pub use options::MpiOptions;
pub use plan::Plan;
pub use setup::{doctor, prepare};
pub use speed::speed;
pub use suite::{Suite, SuiteRun, conclude};
