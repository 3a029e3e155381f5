//! The tools under a Wasm backend: `wasm-opt` and the engines.

pub mod engine;
pub mod host;
mod module;
mod optimizer;

pub use engine::{Embedded, EngineKind, WasmEngine};
pub use module::Module;
pub use optimizer::Optimizer;
