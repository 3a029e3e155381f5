//! The float campaign, in a build that has it.

use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::{CampaignKind, Case, text};
use layerfuzz_float::{FloatCampaign, FloatOptions, Program};
use layerfuzz_triage::{Fuzzer, fuzzer};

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
