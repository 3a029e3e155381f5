//! Runs a plan's ranks under a debugger.
//!
//! The ranks are a C program and not the worker, whose signal handlers and heap checks would get in
//! the debugger's way.

use anyhow::{Context, Result, bail};
use layerfuzz_core::process::Ending;
use layerfuzz_core::{Failure, Symptom, Verdict};

use super::checking_program;
use super::trial::Program;
use crate::case::Plan;
use crate::run::setup;
use crate::run::stack::{MpiOptions, Stack};

/// The alarm is the program's watchdog, so a hang shows its stacks too. The pause lets every rank
/// print before the launcher ends them.
#[rustfmt::skip]
const GDB: [&str; 15] = [
    "gdb", "-quiet", "-batch", "-return-child-result", "-iex", "set debuginfod enabled off",
    "-ex", "handle SIGALRM stop print", "-ex", "run", "-ex", "thread apply all backtrace",
    "-ex", "shell sleep 2", "--args",
];
/// Launchers and libraries send padding that they have not set, which is harmless.
const VALGRIND: [&str; 4] =
    ["valgrind", "--quiet", "--undef-value-errors=no", "--error-exitcode=99"];

pub struct Debugger {
    /// The words before the program.
    words: Vec<String>,
    /// A person may be at it, so a pause must not count as a hang.
    may_be_interactive: bool,
}

impl Debugger {
    /// `line` is `gdb`, `valgrind`, or a command that takes the program as its last word.
    pub fn new(line: &str) -> Result<Self> {
        let words = shlex::split(line).filter(|words| !words.is_empty());
        let words = words.with_context(|| format!("cannot read the command `{line}`"))?;
        which::which(&words[0]).ok().with_context(|| format!("cannot find {}", words[0]))?;
        let preset = [&GDB[..], &VALGRIND].into_iter().find(|preset| words == preset[..1]);
        Ok(Self {
            words: preset.map_or(words, |it| it.iter().map(ToString::to_string).collect()),
            may_be_interactive: preset.is_none(),
        })
    }

    fn run(&self, stack: &Stack, plan: &Plan) -> Result<Verdict> {
        let settings = stack.family.own_settings(&plan.launch_settings());
        if let Some(reason) = stack.obstacle(plan, &plan.resolve(), &settings) {
            return Ok(Verdict::Inconclusive(reason));
        }
        let source = checking_program(stack.api(), plan, !self.may_be_interactive)?;
        let program = Program::build(stack, plan, &source, &["-g", "-w"])??;
        let failed = |how: String| Failure::new(Symptom::Error, "", format!("the launcher {how}"));
        Ok(match program.run_under(&self.words)? {
            Ending::Exited(0) => Verdict::Pass,
            Ending::Exited(status) => failed(format!("exited with status {status}")).into(),
            _ => Verdict::Inconclusive("the launcher was killed".to_owned()),
        })
    }
}

/// Runs each plan on each stack. `announce` gets a plan's index and a stack's name before the run,
/// and again with the verdict.
pub fn debug(
    options: &MpiOptions,
    plans: &[Plan],
    debugger: &Debugger,
    announce: &mut dyn FnMut(usize, &str, Option<&Verdict>),
) -> Result<()> {
    let (stacks, left_out) = setup::stacks(options)?;
    if stacks.is_empty() {
        bail!(left_out.join(" "));
    }
    for ((index, plan), stack) in itertools::iproduct!(plans.iter().enumerate(), &stacks) {
        let mut plan = plan.clone();
        plan.settings.extend(stack.forced_settings());
        announce(index, &stack.name, None);
        announce(index, &stack.name, Some(&debugger.run(stack, &plan)?));
    }
    Ok(())
}
