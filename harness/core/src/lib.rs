//! What both campaigns share: cases, targets, verdicts, layers and supervised child processes.
//!
//! This crate is internal to layerfuzz and offers no stable Rust API.

mod campaign;
mod case;
mod ratio;
mod system;
mod verdict;

pub use campaign::evidence::{Evidence, Inference, Investigation, Outcome, StackLayer};
pub use campaign::explanation::{
    Explanation, Location, MOST_LOCATIONS, Need, Rarity, StackTrace, Workaround,
};
pub use campaign::layer::Layer;
pub use campaign::recording::{NotRecorded, Recording};
pub use campaign::tally::Tally;
pub use campaign::{
    Avoid, Campaign, Counterpart, CoverageTable, Exploration, KnownFault, Reproducer, Round, Start,
    Suspect, Target, TargetId,
};
pub use case::trigger::{Clause, Features, Trigger};
pub use case::{CampaignKind, Case, CoverageKey, Entropy, coverage_key, digest, text};
pub use ratio::{Ratio, rate};
pub use system::janitor::Janitor;
pub use system::stopwatch::Stopwatch;
pub use system::{environment, process, scratch, shell};
pub use verdict::{Failure, Mismatch, RankState, Symptom, Verdict};
