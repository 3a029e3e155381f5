//! The TOML file that describes an outside compiler. `docs/compilers.md` explains its keys.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use layerfuzz_core::text;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::dialect::Dialect;
use super::templates::Templates;
use crate::run::tool;

const FORMAT: u32 = 1;

const BUILT_IN: [(&str, &str); 2] = [
    ("mere", include_str!("../../../descriptions/mere.toml")),
    ("layerfuzz", include_str!("../../../descriptions/layerfuzz.toml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Description {
    format: u32,
    pub name: String,
    /// What `{program}` stands for in the commands.
    pub program: String,
    pub version: Option<String>,
    dialect: String,
    /// Regular expressions for the error output of a backend that declines a program.
    #[serde(default)]
    pub refusals: Vec<String>,
    #[serde(rename = "backend")]
    pub backends: Vec<BackendDescription>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct BackendDescription {
    pub name: String,
    pub command: String,
    pub emits: Emits,
    #[serde(default)]
    pub host: HostKind,
    /// For the compiler of the C or LLVM IR.
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub without: Vec<String>,
}

/// What a backend's command writes to its standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Emits {
    /// What the program prints.
    Output,
    C,
    Llvm,
    Wat,
    Wasm,
}

/// Which set of host functions a module imports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostKind {
    #[default]
    Layerfuzz,
    Mere,
}

impl Description {
    /// Splits a command into words before it fills in the paths, which may hold any character.
    pub fn command(&self, template: &str, source: &str) -> Vec<String> {
        let fill =
            |word: String| word.replace("{source}", source).replace("{program}", &self.program);
        shlex::split(template).unwrap_or_default().into_iter().map(fill).collect()
    }
}

fn parse<T: DeserializeOwned>(text: &str, format: fn(&T) -> u32) -> Result<T> {
    let parsed = toml::from_str(text)?;
    ensure!(
        format(&parsed) == FORMAT,
        "this layerfuzz reads `format = {FORMAT}`, not {}",
        format(&parsed)
    );
    Ok(parsed)
}

/// Reads what `--compiler` names. Paths in a file are relative to its folder.
pub fn load(argument: &str) -> Result<(Description, Dialect)> {
    let built_in = argument.split_once('=').filter(|_| !Path::new(argument).is_file());
    let folder = Path::new(argument).parent().unwrap_or(Path::new(""));
    let mut description: Description;
    if let Some((name, program)) = built_in {
        let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            bail!("`{name}` is not built in; give `mere=PATH`, `layerfuzz=PATH` or a TOML file");
        };
        description = parse(text, |it: &Description| it.format)?;
        description.program = program.to_owned();
    } else {
        description = parse(&text::read(Path::new(argument))?, |it: &Description| it.format)?;
        if description.program.contains('/') {
            description.program = folder.join(&description.program).display().to_string();
        }
    }
    description.program = tool::located(&description.program)?;
    ensure!(!description.backends.is_empty(), "there is no [[backend]]");
    let templates = match &*description.dialect {
        "layerfuzz" => return Ok((description, Dialect::Own)),
        "mere" => include_str!("../../../descriptions/mere-dialect.toml").to_owned(),
        file => text::read(&folder.join(file))?,
    };
    let dialect = parse(&templates, |it: &Templates| it.format).and_then(Dialect::new);
    let dialect = dialect.with_context(|| format!("in the dialect {}", description.dialect))?;
    Ok((description, dialect))
}
