//! The TOML file that describes an outside compiler. `docs/compilers.md` explains its keys.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use layerfuzz_core::text;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::dialect::Dialect;
use super::templates::Templates;
use crate::backend::template;
use crate::language::{Profile, Program};
use crate::run::tool;

const FORMAT: u32 = 1;

/// What `{executable}` stands for in a command.
pub const EXECUTABLE: &str = "./compiled";

const BUILT_IN: [(&str, &str); 4] = [
    ("mere", include_str!("../../../descriptions/mere.toml")),
    ("rustc", include_str!("../../../descriptions/rustc.toml")),
    ("go", include_str!("../../../descriptions/go.toml")),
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
    /// It differs from another backend in that it optimizes.
    #[serde(default)]
    pub optimizes: bool,
    #[serde(default)]
    pub host: HostKind,
    /// For the compiler of the C or LLVM IR.
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub without: Vec<String>,
}

/// What a backend's command makes. All but an executable go to its standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Emits {
    /// What the program prints.
    Output,
    Executable,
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
        let values = [("source", source), ("program", &self.program), ("executable", EXECUTABLE)];
        let fill = |word: String| template::fill(&word, &values);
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

/// Reads what `--compiler` names, and finds its program.
pub fn load(argument: &str) -> Result<(Description, Dialect)> {
    let (mut description, dialect) = read(argument)?;
    description.program = tool::located(&description.program)?;
    Ok((description, dialect))
}

/// `program` in the language of the compiler that `--compiler argument` names, which is not run.
pub fn emit_source(program: &Program, argument: &str) -> Result<String> {
    let (_, dialect) = read(argument).with_context(|| format!("--compiler {argument}"))?;
    let lacking = dialect.profile().lacks(Profile::of(program)).join(", ");
    ensure!(
        lacking.is_empty(),
        "the program uses {lacking}, which the dialect of {argument} lacks"
    );
    Ok(dialect.write(program))
}

/// Paths in a file are relative to its folder.
fn read(argument: &str) -> Result<(Description, Dialect)> {
    let built_in = argument.split_once('=').filter(|_| !Path::new(argument).is_file());
    let folder = Path::new(argument).parent().unwrap_or(Path::new(""));
    let mut description: Description;
    if let Some((name, program)) = built_in {
        let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            let known = BUILT_IN.map(|(known, _)| format!("`{known}=PATH`")).join(", ");
            bail!("`{name}` is not built in; give {known} or a TOML file");
        };
        description = parse(text, |it: &Description| it.format)?;
        description.program = program.to_owned();
    } else {
        description = parse(&text::read(Path::new(argument))?, |it: &Description| it.format)?;
        if description.program.contains('/') {
            description.program = folder.join(&description.program).display().to_string();
        }
    }
    ensure!(!description.backends.is_empty(), "there is no [[backend]]");
    for BackendDescription { name, command, emits, optimizes, .. } in &description.backends {
        ensure!(
            !optimizes || matches!(emits, Emits::Output | Emits::Executable),
            "the backend `{name}` has `optimizes`, so it must emit `output` or `executable`"
        );
        ensure!(
            *emits != Emits::Executable || command.contains("{executable}"),
            "the backend `{name}` emits an executable, so its command must have {{executable}}"
        );
    }
    let templates = match &*description.dialect {
        "layerfuzz" => return Ok((description, Dialect::Own)),
        "mere" => include_str!("../../../descriptions/mere-dialect.toml").to_owned(),
        "rust" => include_str!("../../../descriptions/rust-dialect.toml").to_owned(),
        "go" => include_str!("../../../descriptions/go-dialect.toml").to_owned(),
        file => text::read(&folder.join(file))?,
    };
    let dialect = parse(&templates, |it: &Templates| it.format).and_then(Dialect::new);
    let dialect = dialect.with_context(|| format!("in the dialect {}", description.dialect))?;
    Ok((description, dialect))
}
