//! Runs other people's tools and their output under limits, in a scratch folder.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use layerfuzz_core::process::{self, Ending, Finished, Limits};
use layerfuzz_core::scratch::{self, TempDir};
use layerfuzz_core::{Failure, Symptom, environment};
use regex::Regex;

use super::judge::{RunError, RunResult};

pub const TOOL_TIME: Duration = Duration::from_secs(60);
const MEMORY: u64 = 4 << 30;
const MAX_KEPT_OUTPUT: usize = 4000;

/// For patterns of our own.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid regex")
}

/// Removed when it is dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        scratch::folder().map(Self)
    }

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
        self.run_unbounded(words, Limits { time, memory: Some(MEMORY), ..Limits::seconds(0) })
    }

    /// For a program whose timeout is a hang. Only time on the CPU counts, for up to [`TOOL_TIME`] more.
    pub fn run_program(&self, words: &[String], time: Duration) -> Result<Finished> {
        let limits = Limits { time, memory: Some(MEMORY), ..Limits::seconds(0) };
        process::run_with_grace(&mut self.command(words)?, limits, TOOL_TIME)
    }

    pub fn run_unbounded(&self, words: &[String], limits: Limits) -> Result<Finished> {
        process::run(&mut self.command(words)?, limits)
    }

    fn command(&self, words: &[String]) -> Result<Command> {
        let (program, arguments) = words.split_first().context("a command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path());
        command.env("TMPDIR", self.0.path()).env("LC_ALL", "C");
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
    // A path may hold spaces, and no argument.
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

/// The first version number in a tool's output.
pub fn version_in(text: &str) -> Option<String> {
    Some(regex(r"[0-9]+(\.[0-9]+)+|\b[0-9]+\b").find(text)?.as_str().to_owned())
}

/// A failure whose site is its message, less the names and numbers that shrinking changes.
pub fn diagnosed(symptom: Symptom, what: &str, output: &str) -> RunError {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?im)(?:error[^:\n]*: )(.+)|(undefined reference.+|multiple definition.+)")
    });
    static DETAIL: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"['`"][^'`"]*['`"]|[$%@][\w.]+|\(.*\)|\{aka.*\}|;.*|0x\w+|[0-9]+"#)
    });
    static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| regex("(?i)stack.overflow"));
    let overflow = || OVERFLOW.is_match(output).then(|| "the stack ran out".to_owned());
    if let Some(reason) = environment::shortage_in(output).or_else(overflow) {
        return RunError::Inconclusive(reason);
    }
    let found = ERROR.captures(output).and_then(|groups| groups.iter().skip(1).flatten().next());
    let message = found.map(|it| it.as_str()).or(output.lines().find(|it| !it.trim().is_empty()));
    let message = message.unwrap_or_default().trim();
    let summary =
        if message.is_empty() { what.to_owned() } else { format!("{what}: {message:.200}") };
    let site = format!("{what}: {:.200}", DETAIL.replace_all(message, "").trim());
    Failure {
        output: format!("{output:.MAX_KEPT_OUTPUT$}"),
        ..Failure::new(symptom, site, summary)
    }
    .into()
}

/// The output of a compiler or optimizer. If it declines its input, that is `symptom`.
pub fn translated(
    finished: Finished,
    tool: &str,
    symptom: Symptom,
    what: &str,
) -> RunResult<Vec<u8>> {
    static CRASHED: LazyLock<Regex> = LazyLock::new(|| {
        regex("internal compiler error|PLEASE submit a bug report|Fatal error: exception")
    });
    rule_out_interference(&finished, tool)?;
    let errors = finished.stderr_text();
    match finished.ending {
        Ending::Exited(0) => Ok(finished.stdout),
        Ending::Exited(_) if !CRASHED.is_match(&errors) => Err(diagnosed(symptom, what, &errors)),
        Ending::TimedOut => Err(RunError::Inconclusive(format!("{tool} did not finish"))),
        Ending::Flooded => {
            Err(RunError::Inconclusive(format!("{tool} wrote past the limit on output")))
        }
        Ending::Exited(_) | Ending::Signalled(_) => {
            Err(diagnosed(Symptom::Crash, &format!("{tool} crashes"), &errors))
        }
    }
}

/// Stops if a process failed, and the machine may have made it fail.
fn rule_out_interference(finished: &Finished, what: &str) -> RunResult<()> {
    let cause = finished.ending.outside_cause().map(|cause| format!("{what} was {cause}"));
    let limit = || environment::little_memory().or_else(environment::small_stack);
    let limit = || limit().map(|limit| format!("{what} failed, but {limit}"));
    match cause.or_else(limit) {
        Some(reason) if !finished.succeeded() => Err(RunError::Inconclusive(reason)),
        _ => Ok(()),
    }
}

/// The output of a compiled or interpreted program.
pub fn executed(finished: &Finished) -> RunResult<String> {
    rule_out_interference(finished, "the program")?;
    let errors = finished.stderr_text();
    Err(match finished.ending {
        Ending::Exited(0) => return Ok(finished.stdout_text()),
        Ending::Exited(_) => diagnosed(Symptom::Error, "the program fails", &errors),
        Ending::Signalled(signal) => {
            diagnosed(Symptom::Crash, &format!("the program dies of signal {signal}"), &errors)
        }
        Ending::TimedOut | Ending::Flooded => never_ends(),
    })
}

pub fn never_ends() -> RunError {
    Failure::new(Symptom::Hang, "run", "the program does not end").into()
}
