//! The embedded Wasm engines, behind one trait. This is the only crate that links them.
//!
//! It is internal to layerfuzz and offers no stable Rust API.

mod engine;
mod host;
mod memory;
mod panics;
mod runtime;
mod runtimes;
mod symbols;

pub use engine::Engine;
pub use host::{Guest, Host, Number};
pub use runtime::Trouble;
pub use runtimes::wasmtime::validate;
pub use symbols::function_at;
