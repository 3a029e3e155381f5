//! One invocation: schedules exploring and triage, and takes each failure through the pipeline.

pub mod fuzzer;
pub mod pipeline;
pub mod queue;
pub mod scheduler;
