//! The search: the scheduler decides what runs next, and the explorer runs it.

mod coverage;
mod enumeration;
mod explorer;
mod groups;
mod job;
mod scheduler;
mod sweep;

pub use explorer::Explorer;
pub use scheduler::Selection;
pub use sweep::sweep_formulas;
