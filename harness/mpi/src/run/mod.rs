//! Runs plans on real ranks. A stack is an installed MPI, and a pool is one launch of it.

mod cores;
mod local;
pub mod pool;
mod runner;
pub mod setup;
pub mod stack;

pub use self::cores::Cores;
pub use self::local::LocalMpi;
pub use self::runner::{Runner, await_ranks};
