//! `emit`: exposes the built-in backends as a compiler, for users and for compiler descriptions.

use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::text;
use layerfuzz_float::{Emit, Program};

use crate::status::Status;
use crate::terminal::say;

pub fn emit(form: Emit, path: &Path) -> Result<Status> {
    let program: Program = text::read(path)?.parse().with_context(|| path.display().to_string())?;
    for line in layerfuzz_float::emit(&program, form).lines() {
        say(line);
    }
    Ok(Status::Clean)
}
