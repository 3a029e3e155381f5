//! Runs plans on real ranks. A stack is an installed MPI, and a pool is one launch of it.

pub mod code;
mod cores;
mod local;
pub mod pool;
mod runner;
pub mod setup;
pub mod stack;

pub use self::cores::Cores;
pub use self::local::LocalMpi;
pub use self::runner::{Observation, Runner, await_ranks};
