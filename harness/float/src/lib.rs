//! The float campaign: typed programs, run on compilers and engines and checked against a
//! reference interpreter.
//!
//! Each folder imports only from those above it in this table.
//!
//! | Folder | Job |
//! |---|---|
//! | `language` | what a case is: programs, their text, their types and the reference interpreter |
//! | `features` | the tags of a program, which triggers are matched against |
//! | `generate` | makes valid programs |
//! | `shrink` | proposes simpler programs |
//! | `backend` | our own compiler, to C and to Wasm |
//! | `run` | finds the tools, runs programs on them and judges the output |
//! | `search` | decides what runs next, and runs it |
//! | `explain` | experiments on a failure, its trigger and its reproducer |
//! | `campaign` | all of that behind the traits of `layerfuzz_core` |
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

mod backend;
mod campaign;
mod explain;
mod features;
mod generate;
mod language;
mod run;
mod search;
mod shrink;

pub use backend::{Emit, emit};
pub use campaign::{FloatCampaign, campaign_rate, doctor, speed, subjects};
pub use language::Program;
pub use run::FloatOptions;
pub use run::outside::emit_source;
