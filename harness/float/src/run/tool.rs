//! Runs external tools, and the programs that they build, under limits in a scratch folder.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use layerfuzz_core::process::{self, Finished, Limits};
use layerfuzz_core::scratch::{self, TempDir};
use layerfuzz_core::{environment, shell};
use regex::Regex;

pub const TOOL_TIME: Duration = Duration::from_secs(60);
const MEMORY: u64 = 4 << 30;

/// Compiles a pattern that is written in our source, and so is known to be valid.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid regex")
}

/// A temporary folder, which is removed when this is dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        scratch::folder().map(Self)
    }

    /// A folder in which programs can be executed.
    pub fn for_programs() -> Result<Self> {
        scratch::folder_for_programs().map(Self)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        std::fs::write(self.path(name), content).with_context(scratch::advice)
    }

    pub fn run(&self, words: &[String], time: Duration) -> Result<Finished> {
        self.run_with_limits(words, Limits { time, memory: Some(MEMORY), ..Limits::seconds(0) })
    }

    /// Runs a program under test. Its timeout will count as a hang, so a program that is waiting
    /// for the CPU gets up to [`TOOL_TIME`] more.
    pub fn run_program(&self, words: &[String], time: Duration) -> Result<Finished> {
        let limits = Limits { time, memory: Some(MEMORY), ..Limits::seconds(0) };
        process::run_with_grace(&mut self.command(words)?, limits, TOOL_TIME)
    }

    pub fn run_with_limits(&self, words: &[String], limits: Limits) -> Result<Finished> {
        process::run(&mut self.command(words)?, limits)
    }

    fn command(&self, words: &[String]) -> Result<Command> {
        let (program, arguments) = words.split_first().context("a command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path());
        command.env("TMPDIR", self.0.path()).env("LC_ALL", "C");
        // A compiler that is written in Rust or OCaml then says where it crashed.
        let ocaml = std::env::var("OCAMLRUNPARAM").map_or("b".to_owned(), |it| it + ",b");
        command.env("RUST_BACKTRACE", "1").env("OCAMLRUNPARAM", ocaml);
        Ok(command)
    }
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).to_vec()
}

/// The words of a user's command, with a program that is known to exist.
pub fn command(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let mut words = words.with_context(|| format!("`{line}` is not a command"))?;
    // A line that names a file is one path, even if it has spaces in it.
    if std::path::Path::new(line).is_file() {
        words = vec![line.to_owned()];
    }
    words[0] = located(&words[0])?;
    Ok(words)
}

/// A name for a program that also works from a scratch folder.
pub fn located(program: &str) -> Result<String> {
    let path =
        which::which(program).with_context(|| format!("cannot find the program `{program}`"))?;
    Ok(if program.contains('/') {
        std::path::absolute(path)?.display().to_string()
    } else {
        program.to_owned()
    })
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The first version number in a tool's output.
pub fn version_in(text: &str) -> Option<String> {
    Some(regex(r"[0-9]+(\.[0-9]+)+|\b[0-9]+\b").find(text)?.as_str().to_owned())
}

/// The version that `command` prints.
pub fn version_from(command: &[String]) -> Result<String> {
    located(&command[0])?;
    let finished = Scratch::new()?.run_with_limits(command, Limits::seconds(60))?;
    let found = version_in(&finished.stdout_text()).filter(|_| finished.succeeded());
    found.with_context(|| environment::with_limits(&format!("`{}` failed", shell::line(command))))
}
