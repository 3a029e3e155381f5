//! The search on one stack. The scheduler decides what runs next, and the explorer runs it.
//!
//! An *epoch* is the plans that one pool runs, all under the same settings.

mod avoid;
mod corpus;
mod coverage;
mod explorer;
mod measure;
mod novelty;
mod scheduler;
mod settings;
mod stages;

pub use self::avoid::indirect_trigger;
pub use self::corpus::{Corpus, Passed};
pub use self::explorer::Explorer;
pub use self::measure::add_edges;
pub use self::scheduler::BATCH_PLANS;
pub use self::settings::draw_settings;
