//! The float campaign: typed programs, run on compilers and engines and checked against a
//! reference interpreter.
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

mod backend;
mod campaign;
mod case;
mod coverage;
mod explore;
mod features;
mod generate;
mod investigate;
mod language;
mod outside;
mod parallel;
mod placement;
#[cfg(test)]
mod properties;
mod reproducer;
mod shrink;
mod speed;
mod targets;

pub use backend::{Emit, emit};
pub use campaign::{FloatCampaign, FloatOptions, doctor};
pub use language::Program;
pub use speed::{campaign_rate, speed};
