//! The TOML file of a dialect. `docs/compilers.md` explains its keys.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::language::{Op, Type};

pub type Table = BTreeMap<String, String>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Templates {
    pub format: u32,
    pub extension: String,
    #[serde(default)]
    pub own_conventions: bool,
    /// The language does not let a name be bound twice.
    #[serde(default)]
    pub unique_names: bool,
    /// What every program prints after its values.
    pub last_line: Option<String>,
    #[serde(default)]
    pub reserved: Vec<String>,
    #[serde(default)]
    pub without: Vec<String>,
    pub syntax: Table,
    pub operations: Table,
    #[serde(default)]
    pub named_operations: Table,
    /// Operations as function values.
    #[serde(default)]
    pub built_ins: Table,
    #[serde(default)]
    pub made_up_names: MadeUpNames,
}

/// How the compiler names what has no name in the source.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MadeUpNames {
    pub tuple: Option<NameScheme>,
    pub closure: Option<NameScheme>,
    pub instance: Option<NameScheme>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NameScheme {
    pub template: String,
    pub separator: String,
}

impl Templates {
    pub fn has(&self, syntax: &str) -> bool {
        self.syntax.contains_key(syntax)
    }

    pub fn operation_keys(&self) -> impl Iterator<Item = &String> {
        [&self.operations, &self.named_operations, &self.built_ins]
            .into_iter()
            .flat_map(Table::keys)
    }
}

/// The key and template for `op` on operands of type `ty`. A key without a type does not stand for
/// an integer `min`, `max` or `abs`, since our language has those only for floats.
pub fn entry_for<'a>(table: &'a Table, op: Op, ty: &Type) -> Option<(&'a String, &'a String)> {
    let for_all_types = || table.get_key_value(op.name()).filter(|_| op.result(ty).is_some());
    table.get_key_value(&format!("{}.{}", op.name(), ty.sort().name())).or_else(for_all_types)
}
