//! The search: the scheduler decides what runs next, and the explorer runs it.

mod coverage;
mod explorer;
mod groups;
mod job;
mod scheduler;

pub use explorer::Explorer;
