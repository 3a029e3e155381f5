//! From a failing case to a report: confirm, minimize, attribute, group, store and render.
//!
//! Each folder uses only those before it: `diagnose`, `report`, `render`, `store`, `session`.
//!
//! Everything here is generic over [`layerfuzz_core::Campaign`], and knows no fault by name. This
//! crate is internal to layerfuzz and offers no stable Rust API.

mod budget;
mod diagnose;
mod files;
pub mod render;
mod report;
mod session;
mod store;
mod target_names;

pub use budget::Budget;
pub use diagnose::attribute::{Attribution, Confidence, attribute};
pub use diagnose::bisect::Bisection;
pub use diagnose::confirm::{Failing, confirm};
pub use diagnose::control::control_failure;
pub use diagnose::minimize::Minimizer;
pub use report::acceptance::Acceptance;
pub use report::cause::Cause;
pub use report::comparison::{Change, Comparison};
pub use report::finding::Finding;
pub use report::listing::Listed;
pub use report::rank::Priority;
pub use report::schema::{Invocation, Report};
pub use session::fuzzer::{Fuzzer, fuzzer};
pub use session::pipeline::Triaged;
pub use session::scheduler::{Limit, Observer, Progress, Session};
pub use session::versions::Versions;
pub use session::whole_trigger::{Fault, Trial};
pub use store::corpus::{Pruned, corpus_files};
pub use store::folder::Store;
pub use store::known_file::KnownFile;
pub use target_names::{by_tool, counterparts, tool_of};
