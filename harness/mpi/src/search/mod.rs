//! The search. Each stack has a scheduler, which decides what runs next, and an explorer to run it.
//!
//! An *epoch* is the plans that one pool runs, all under the same settings.

mod avoid;
mod back_off;
mod corpus;
mod coverage;
mod explorer;
mod measure;
mod novelty;
mod round;
mod scheduler;
mod settings;
mod shared_failures;
mod shares;
mod soak;
mod stages;

pub use self::avoid::indirect_trigger;
pub use self::corpus::{Corpus, Passed};
pub use self::explorer::Explorer;
pub use self::measure::add_edges;
pub use self::round::run_round;
pub use self::scheduler::BATCH_PLANS;
pub use self::settings::draw_settings;
pub use self::shared_failures::SharedFailures;
