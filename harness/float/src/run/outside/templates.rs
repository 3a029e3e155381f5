//! The TOML file of a dialect. `docs/compilers.md` explains its keys.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Templates {
    pub format: u32,
    pub extension: String,
    #[serde(default)]
    pub own_conventions: bool,
    /// What every program prints after its values.
    pub last_line: Option<String>,
    #[serde(default)]
    pub reserved: Vec<String>,
    #[serde(default)]
    pub without: Vec<String>,
    pub syntax: BTreeMap<String, String>,
    pub operations: BTreeMap<String, String>,
    #[serde(default)]
    pub named_operations: BTreeMap<String, String>,
}
