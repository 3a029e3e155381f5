//! Turns the way that a process ended into its output, a failure or no verdict.

use std::sync::LazyLock;

use layerfuzz_core::process::{Ending, Finished};
use layerfuzz_core::{Failure, Symptom, environment};
use regex::Regex;

use super::judge::{RunError, RunResult};
use super::tool::regex;

const MAX_KEPT_OUTPUT: usize = 6000;
/// A compiler quotes the line of an error, and generated code can have all of `main` on one line.
const MAX_KEPT_LINE: usize = 240;

/// A place in a tool's input, as an error gives it. Both numbers count from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    /// The first `FILE:LINE` or `FILE:LINE:COLUMN` about a file that we gave to a tool.
    pub fn first_in(output: &str) -> Option<Self> {
        static POSITION: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?:\b(?:case|program)\.\w+|<anon>):([0-9]+)(?::([0-9]+))?"));
        let found = POSITION.captures(output)?;
        let number = |group| found.get(group)?.as_str().parse().ok();
        Some(Self { line: number(1)?, column: number(2).unwrap_or(1) })
    }

    pub fn offset_in(self, text: &str) -> usize {
        let before = text.split_inclusive('\n').take(self.line.saturating_sub(1));
        before.map(str::len).sum::<usize>().saturating_add(self.column.saturating_sub(1))
    }
}

pub fn is_from_linker(output: &str) -> bool {
    let signs = ["undefined reference", "multiple definition", "linker command", "ld returned"];
    signs.iter().any(|sign| output.contains(sign))
}

/// A failure with the first error in `output`. Its site is that message without names and numbers,
/// since shrinking changes those.
pub fn from_message(symptom: Symptom, what: &str, output: &str) -> RunError {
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
    let output = output.lines().map(|line| format!("{:.MAX_KEPT_LINE$}\n", line.trim_end()));
    Failure {
        output: format!("{:.MAX_KEPT_OUTPUT$}", String::from_iter(output)),
        ..Failure::new(symptom, site, summary)
    }
    .into()
}

/// The output of a compiler or optimizer. If it declines its input, that is `symptom`.
pub fn tool_output(
    finished: Finished,
    tool: &str,
    symptom: Symptom,
    what: &str,
) -> RunResult<Vec<u8>> {
    static CRASHED: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            "internal compiler error|PLEASE submit a bug report|Fatal error: exception",
            "|thread .* panicked at"
        ))
    });
    rule_out_interference(&finished, tool)?;
    let errors = finished.stderr_text();
    match finished.ending {
        Ending::Exited(0) => Ok(finished.stdout),
        Ending::Exited(_) if !CRASHED.is_match(&errors) => {
            Err(from_message(symptom, what, &errors))
        }
        Ending::TimedOut => Err(RunError::Inconclusive(format!("{tool} did not finish"))),
        Ending::Flooded => {
            Err(RunError::Inconclusive(format!("{tool} wrote past the limit on output")))
        }
        Ending::Exited(_) | Ending::Signalled(_) => {
            Err(from_message(Symptom::Crash, &format!("{tool} crashes"), &errors))
        }
    }
}

/// Gives no verdict if a process failed and the machine may be the cause.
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
pub fn program_output(finished: &Finished) -> RunResult<String> {
    rule_out_interference(finished, "the program")?;
    let errors = finished.stderr_text();
    Err(match finished.ending {
        Ending::Exited(0) => return Ok(finished.stdout_text()),
        Ending::Exited(_) => from_message(Symptom::Error, "the program fails", &errors),
        Ending::Signalled(signal) => {
            from_message(Symptom::Crash, &format!("the program dies of signal {signal}"), &errors)
        }
        Ending::TimedOut | Ending::Flooded => never_ends(),
    })
}

pub fn never_ends() -> RunError {
    Failure::new(Symptom::Hang, "run", "the program does not end").into()
}
