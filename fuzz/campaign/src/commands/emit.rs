//! `emit`: our own backends, as a compiler that a user or a description can call.

use std::path::Path;

use anyhow::{Context, Result};
use layerfuzz_core::text;
use layerfuzz_float::{Emit, Program};

use crate::Status;
use crate::terminal::say;

pub fn emit(form: Emit, path: &Path) -> Result<Status> {
    let program: Program = text::read(path)?.parse().with_context(|| path.display().to_string())?;
    for line in layerfuzz_float::emit(&program, form).lines() {
        say(line);
    }
    Ok(Status::Clean)
}
