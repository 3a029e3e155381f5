//! The float campaign, in a build that has it.

use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::{CampaignKind, Case, text};
use layerfuzz_float::{FloatCampaign, FloatOptions, Program};
use layerfuzz_triage::{Fuzzer, Versions, fuzzer};

use crate::cli::Targets;

/// The file extension of a program, and the second word of its header.
pub const EXTENSION: &str = Program::EXTENSION;

/// The names that `--only` and `--skip` take.
pub fn subjects() -> Vec<&'static str> {
    layerfuzz_float::subjects()
}

pub fn ensure_built_in() -> Result<()> {
    Ok(())
}

pub fn open(targets: &Targets, seed: u64) -> Result<Box<dyn Fuzzer>> {
    Ok(fuzzer(FloatCampaign::new(options(targets, seed))?))
}

/// The old version and the new one, with their names.
pub fn open_both(versions: &[Targets; 2], seed: u64) -> Result<(Box<dyn Fuzzer>, [String; 2])> {
    let [old, new] = std::thread::scope(|scope| {
        let open = |targets| FloatCampaign::new(options(targets, seed));
        let old = std::thread::Builder::new().spawn_scoped(scope, move || open(&versions[0]));
        let new = open(&versions[1]);
        [old.context("cannot start a thread").and_then(|it| it.join().expect("no panic")), new]
    });
    let both = Versions::new(old?, new?)?;
    let names = both.names();
    Ok((fuzzer(both), names))
}

/// The extension and the content of each file for one generated program.
pub fn generated(seed: u64) -> Result<Vec<(&'static str, String)>> {
    let program = layerfuzz_cases::Program::from_seed(seed);
    let expected = program.expected().iter().map(|value| format!("{value}\n")).collect();
    let wat = program.to_wat()?;
    Ok(vec![
        (EXTENSION, program.to_string()),
        ("expected", expected),
        ("c", program.to_c()),
        ("wat", wat),
    ])
}

pub fn doctor(targets: &Targets) -> Result<Vec<String>> {
    layerfuzz_float::doctor(&options(targets, 0))
}

pub fn validate(text: &str) -> Result<()> {
    text.parse::<Program>()?;
    Ok(())
}

pub fn emit(form: &str, path: &Path, compiler: Option<&str>) -> Result<String> {
    let program: Program = text::read(path)?.parse().with_context(|| path.display().to_string())?;
    match compiler {
        Some(compiler) => layerfuzz_float::emit_source(&program, compiler),
        None => Ok(layerfuzz_float::emit(&program, form.parse()?)),
    }
}

fn options(targets: &Targets, seed: u64) -> FloatOptions {
    FloatOptions {
        seed,
        c_compilers: targets.cc.clone(),
        run_with: targets.run_with.clone(),
        compilers: targets.compiler.clone(),
        engines: targets.engine.clone(),
        named_only: targets.named_only,
        only: targets.selection.float_only.clone(),
        skip: targets.selection.float_skip.clone(),
        plants: targets.plants(CampaignKind::Float),
        embedded_only: targets.embedded_only,
    }
}
