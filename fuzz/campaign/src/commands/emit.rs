//! `emit`: exposes the built-in backends as a compiler, and shows what outside compilers are given.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::cli::SOURCE_FORM;
use crate::float;
use crate::status::Status;
use crate::terminal::say;

pub fn emit(form: &str, path: &Path, compiler: Option<&str>) -> Result<Status> {
    ensure!(
        compiler.is_none() || form == SOURCE_FORM,
        "--compiler goes with `emit {SOURCE_FORM}`, not with `emit {form}`"
    );
    float::emit(form, path, compiler)?.lines().for_each(say);
    Ok(Status::Clean)
}
