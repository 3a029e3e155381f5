//! From a failing case to a report: confirm, minimize, attribute, group, store and render.
//!
//! Everything here is generic over [`layerfuzz_core::Campaign`], and knows no fault by name. This
//! crate is internal to layerfuzz and offers no stable Rust API.

mod attribute;
mod bisect;
mod budget;
mod confirm;
mod control;
mod corpus;
mod finding;
mod group;
mod index;
mod known;
mod lane;
mod merge;
mod minimize;
mod pipeline;
mod queue;
mod reduce;
pub mod render;
mod report;
mod session;
mod store;

pub use attribute::Confidence;
pub use bisect::{Bisection, counterparts};
pub use budget::Budget;
pub use confirm::{Failing, confirm};
pub use control::out_of_order;
pub use corpus::{Pruned, corpus_files};
pub use finding::Finding;
pub use known::{Acceptance, KnownFile};
pub use lane::{Lane, lane};
pub use minimize::Search;
pub use pipeline::Triaged;
pub use report::{Invocation, Report};
pub use session::{Limit, Observer, Progress, Session};
pub use store::Store;
