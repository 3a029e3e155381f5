//! The MPI campaign. Each module uses only those that are listed before it:
//!
//! - `calls`: the tables of calls, operators and predefined types
//! - `model`: what is legal, and what each rank must end up with
//! - `script`, `random`: the parts from which steps are lowered and proposed
//! - `area`: one folder for each area of MPI
//! - `library`: MPI, and the libraries that are built on it
//! - `case`: whole plans
//! - `sibling`: PVM and OpenSHMEM, which run the same plans with their own calls
//! - `generate`, `run`, `record`, `search`, `explain`: the stages of the campaign
//! - `campaign`, `benchmark`, `export`: what other crates call
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

mod area;
mod benchmark;
mod calls;
mod campaign;
mod case;
mod explain;
pub mod export;
mod generate;
mod library;
mod model;
mod random;
mod record;
mod run;
mod script;
mod search;
mod sibling;
#[cfg(test)]
mod tests;

pub use benchmark::speed;
pub use campaign::MpiCampaign;
pub use case::Plan;
pub use explain::reproducer::{Debugger, debug};
pub use explain::suite::{Suite, SuiteRun, conclude};
pub use model::settings::parse_settings;
pub use model::{Selection, Subject};
pub use record::{Recorded, record};
pub use run::LocalMpi;
pub use run::setup::{doctor, is_wrapper, prepare};
pub use run::stack::MpiOptions;
