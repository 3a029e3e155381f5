//! `emit`: exposes the built-in backends as a compiler, for users and for compiler descriptions.

use std::path::Path;

use anyhow::Result;

use crate::float;
use crate::status::Status;
use crate::terminal::say;

pub fn emit(form: &str, path: &Path) -> Result<Status> {
    float::emit(form, path)?.lines().for_each(say);
    Ok(Status::Clean)
}
