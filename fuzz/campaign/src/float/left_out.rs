//! What a build without the float campaign answers when it is asked for it.

use std::path::Path;

use anyhow::{Result, bail};
use layerfuzz_core::CampaignKind;
use layerfuzz_triage::Fuzzer;

use crate::cli::Targets;

const MESSAGE: &str = "this layerfuzz was built without the float campaign. To get it, install \
    again without --no-default-features: `cargo install --locked --path fuzz/campaign`";

/// Programs are still recognised, so that they get [`MESSAGE`] and are not called invalid.
pub const EXTENSION: &str = "program";

pub fn subjects() -> Vec<&'static str> {
    Vec::new()
}

pub fn ensure_built_in() -> Result<()> {
    bail!(MESSAGE)
}

pub fn open(_: &Targets, _seed: u64) -> Result<Box<dyn Fuzzer>> {
    bail!(MESSAGE)
}

pub fn open_both(_: &[Targets; 2], _seed: u64) -> Result<(Box<dyn Fuzzer>, [String; 2])> {
    bail!(MESSAGE)
}

pub fn generated(_seed: u64) -> Result<Vec<(&'static str, String)>> {
    bail!(MESSAGE)
}

/// An error only if a float target was named, as for any other target that cannot be used.
pub fn doctor(targets: &Targets) -> Result<Vec<String>> {
    if targets.require(CampaignKind::Float) {
        bail!(MESSAGE);
    }
    Ok(vec![format!("left out: {MESSAGE}")])
}

pub fn validate(_text: &str) -> Result<()> {
    bail!(MESSAGE)
}

pub fn emit(_form: &str, _: &Path, _compiler: Option<&str>) -> Result<String> {
    bail!(MESSAGE)
}
