//! One file for each Wasm runtime.

pub mod wasmi;
pub mod wasmtime;
