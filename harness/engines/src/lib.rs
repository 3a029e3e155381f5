//! The embedded Wasm engines, behind one trait. This is the only crate that links them.
//!
//! It is internal to layerfuzz and offers no stable Rust API.

mod engine;
mod host;
mod memory;
mod runtime;
mod runtimes;

pub use engine::Engine;
pub use host::{Guest, Host, Number};
pub use runtime::Trouble;
pub use runtimes::wasmtime::validate;
