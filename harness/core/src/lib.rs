//! What both campaigns share: cases, targets, verdicts, layers and supervised child processes.
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

mod campaign;
mod case;
pub mod environment;
mod evidence;
mod layer;
pub mod process;
mod ratio;
pub mod scratch;
pub mod shell;
mod stopwatch;
pub mod text;
mod trigger;
mod verdict;

pub use campaign::{
    Avoid, Campaign, CoverageTable, Exploration, Reproducer, Round, Start, Suspect, Tally, Target,
    TargetId,
};
pub use case::{CampaignKind, Case, CoverageKey, Entropy, coverage_key, digest};
pub use evidence::{Evidence, Inference, Investigation, Outcome, StackLayer};
pub use layer::Layer;
pub use ratio::{Ratio, rate};
pub use stopwatch::Stopwatch;
pub use trigger::{Clause, Features, Trigger};
pub use verdict::{Failure, Mismatch, RankState, Symptom, Verdict};
