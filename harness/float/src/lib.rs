//! The float campaign: typed programs, run on compilers and engines and checked against a
//! reference interpreter.
//!
//! Each module imports only from those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `language` | what a case is: programs, their text, their types and the reference interpreter |
//! | `features` | the tags of a program, which triggers are matched against |
//! | `generate` | makes valid programs |
//! | `shrink` | proposes simpler programs |
//! | `backend` | our own compiler, to C and to Wasm |
//! | `case` | a program as triage sees it |
//! | `export` | a program as the public API sees it |
//! | `run` | finds the tools, runs programs on them and judges the output |
//! | `search` | decides what runs next, and runs it |
//! | `explain` | experiments on a failure, its trigger and its reproducer |
//! | `campaign` | all of that behind the traits of `layerfuzz_core` |
//!
//! The last four need the feature `campaign`, which brings in the Wasm engines.
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

// Much of the first folders serves only the last four.
#![cfg_attr(not(feature = "campaign"), allow(dead_code, unused_imports))]

mod backend;
#[cfg(feature = "campaign")]
mod campaign;
mod case;
#[cfg(feature = "campaign")]
mod explain;
pub mod export;
mod features;
mod generate;
mod language;
#[cfg(feature = "campaign")]
mod run;
#[cfg(feature = "campaign")]
mod search;
mod shrink;

pub use backend::{Emit, emit};
pub use language::Program;
#[cfg(feature = "campaign")]
pub use {
    campaign::{FloatCampaign, campaign_rate, doctor, speed, subjects},
    run::{FloatOptions, outside::emit_source},
};
