//! The operating system: child processes, resource limits, scratch folders and shell commands.

pub mod environment;
pub mod janitor;
pub mod process;
pub mod scratch;
pub mod shell;
pub mod stopwatch;
