//! Runs other people's tools and their output under limits, in a scratch folder.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use layerfuzz_core::process::{self, Ending, Finished, Limits};
use layerfuzz_core::{Failure, Symptom};
use regex::Regex;

use super::judge::{Ran, Stop};

pub const TOOL_TIME: Duration = Duration::from_secs(60);
const MEMORY: u64 = 4 << 30;
const MAX_KEPT_OUTPUT: usize = 4000;

static EXHAUSTED: LazyLock<Regex> = LazyLock::new(|| {
    let signs =
        "no space left|quota exceeded|out of memory|memory exhausted|cannot allocate|bad_alloc";
    regex(&format!("(?i){signs}|resource temporarily unavailable|stack.overflow|killed signal"))
});

/// For patterns of our own.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid regex")
}

/// Removed when it is dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        tempfile::TempDir::with_prefix("layerfuzz-")
            .map(Self)
            .context("cannot make a scratch folder")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path(name);
        std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn run(&self, words: &[String], time: Duration) -> Result<Finished> {
        self.run_unbounded(words, Limits { time, memory: Some(MEMORY), ..Limits::seconds(0) })
    }

    pub fn run_unbounded(&self, words: &[String], limits: Limits) -> Result<Finished> {
        let (program, arguments) = words.split_first().context("a command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path());
        process::run(command.env("TMPDIR", self.0.path()).env("LC_ALL", "C"), limits)
    }
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).to_vec()
}

pub fn shell_line(words: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=./,+".contains(c))
    };
    let quoted = words.iter().map(|word| match is_plain(word) {
        true => word.into(),
        false => shlex::try_quote(word).unwrap_or_default(),
    });
    Vec::from_iter(quoted).join(" ")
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
    let path = which::which(program)
        .ok()
        .with_context(|| format!("cannot find the program `{program}`"))?;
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
pub fn diagnosed(symptom: Symptom, what: &str, output: &str) -> Stop {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?im)(?:error[^:\n]*: )(.+)|(undefined reference.+|multiple definition.+)")
    });
    static DETAIL: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"['`"][^'`"]*['`"]|[$%@][\w.]+|\(.*\)|\{aka.*\}|;.*|0x\w+|[0-9]+"#)
    });
    if let Some(sign) = EXHAUSTED.find(output) {
        return Stop::Inconclusive(format!("a resource ran out: {}", sign.as_str()));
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
pub fn translated(finished: Finished, tool: &str, symptom: Symptom, what: &str) -> Ran<Vec<u8>> {
    static CRASHED: LazyLock<Regex> = LazyLock::new(|| {
        regex("internal compiler error|PLEASE submit a bug report|Fatal error: exception")
    });
    let errors = finished.stderr_text();
    match finished.ending {
        Ending::Exited(0) => Ok(finished.stdout),
        Ending::Exited(_) if !CRASHED.is_match(&errors) => Err(diagnosed(symptom, what, &errors)),
        Ending::Signalled(KILLED) | Ending::TimedOut => {
            Err(Stop::Inconclusive(format!("{tool} did not finish")))
        }
        Ending::Flooded => {
            Err(Stop::Inconclusive(format!("{tool} wrote past the limit on output")))
        }
        Ending::Exited(_) | Ending::Signalled(_) => {
            Err(diagnosed(Symptom::Crash, &format!("{tool} crashes"), &errors))
        }
    }
}

/// `SIGKILL`, which comes from outside, as when memory runs out.
const KILLED: i32 = 9;

/// The output of a compiled or interpreted program.
pub fn executed(finished: &Finished) -> Ran<String> {
    let errors = finished.stderr_text();
    Err(match finished.ending {
        Ending::Exited(0) => return Ok(finished.stdout_text()),
        Ending::Exited(_) => diagnosed(Symptom::Error, "the program fails", &errors),
        Ending::Signalled(KILLED) => Stop::Inconclusive("the program was killed".to_owned()),
        Ending::Signalled(signal) => {
            diagnosed(Symptom::Crash, &format!("the program dies of signal {signal}"), &errors)
        }
        Ending::TimedOut | Ending::Flooded => never_ends(),
    })
}

pub fn never_ends() -> Stop {
    Failure::new(Symptom::Hang, "run", "the program does not end").into()
}
