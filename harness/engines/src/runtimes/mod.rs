//! One file for each Wasm runtime.

pub mod wasmi;
pub mod wasmtime;

use crate::memory::MemoryLimit;
use crate::runtime::BoxedHost;

/// The data of a store. The host is taken out during a call, so that it can borrow the store as a
/// [`crate::Guest`].
type State = (Option<BoxedHost>, MemoryLimit);
