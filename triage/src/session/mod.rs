//! One invocation: schedules exploring and triage, and takes each failure through the pipeline.

pub mod fuzzer;
mod judge;
pub mod pipeline;
pub mod queue;
mod recheck;
mod recorded;
pub mod scheduler;
pub mod versions;
pub mod whole_trigger;
