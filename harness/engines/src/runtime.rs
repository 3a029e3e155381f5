//! The trait that each engine implements.

use std::time::Duration;

use crate::host::Host;

pub(crate) trait Runtime {
    /// The crate's name and version. A test compares it with the lock file.
    fn implementation(&self) -> &'static str;

    /// Which of that crate's engines this is.
    fn component(&self) -> &'static str;

    /// Why the engine cannot run on this machine, if so.
    fn obstacle(&self) -> Option<String> {
        None
    }

    /// Calls the export `main`, with `host` answering all imports, and gives the host back.
    fn run(&self, wasm: &[u8], host: BoxedHost, limit: Duration) -> Result<BoxedHost, Trouble>;
}

pub(crate) type BoxedHost = Box<dyn Host>;

/// Why a module did not run to its end.
#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    /// The engine did not load the module, which may be invalid or use what the engine lacks.
    Rejected(String),
    Trapped(String),
    /// The engine itself panicked. The message is followed by the place and a backtrace.
    Panicked(String),
    StackExhausted,
    TimedOut,
    /// An allocation within the module's limit failed.
    OutOfMemory,
}
