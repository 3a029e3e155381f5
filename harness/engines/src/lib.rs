//! Internal to layerfuzz: the Wasm engines.
