//! Runs an upper library's own test program on each stack, and concludes where a fault may lie.

mod conclusion;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use layerfuzz_core::Outcome;
use layerfuzz_core::process::{self, Ending, Finished, Limits};

pub use self::conclusion::conclude;
use crate::library::blacs::{self, tester};
use crate::model::Settings;
use crate::model::settings::{TRANSPORT, Transport};
use crate::run::setup;
use crate::run::stack::MpiOptions;
use crate::run::stack::{Launch, Stack};

pub struct Suite {
    /// The program and its arguments. Empty for the BLACS tester.
    pub command: Vec<String>,
    /// A command that builds it for one stack.
    pub build: Option<String>,
    /// A run that takes longer counts as a hang.
    pub time: Duration,
}

pub struct SuiteRun {
    pub stack: String,
    pub outcome: Outcome,
    pub remark: String,
    /// For a failure: whether it stays when the stack reads no other process's memory.
    pub without_single_copy: Option<Outcome>,
}

impl Suite {
    /// The BLACS tester's input is written for this many ranks.
    pub const RANKS: usize = 4;

    pub fn run(&self, options: &MpiOptions) -> Result<Vec<SuiteRun>> {
        let (stacks, left_out) = setup::stacks(options)?;
        if stacks.is_empty() {
            bail!(left_out.join(" "));
        }
        stacks.into_iter().map(|stack| self.run_on(stack)).collect()
    }

    fn run_on(&self, mut stack: Stack) -> Result<SuiteRun> {
        stack.preload_yield()?;
        let (outcome, remark) = match self.build(&stack)? {
            Some(refusal) => (Outcome::Inconclusive, refusal),
            None => self.attempt(&stack, &Settings::new())?,
        };
        let settings =
            Settings::from([(TRANSPORT.to_owned(), Transport::NoSingleCopy.to_string())]);
        let again = (outcome == Outcome::Fails && stack.can_swap_transport())
            .then(|| self.attempt(&stack, &settings))
            .transpose()?;
        Ok(SuiteRun {
            stack: stack.name,
            outcome,
            remark,
            without_single_copy: again.map(|again| again.0),
        })
    }

    /// Why the program could not be built, if it could not.
    fn build(&self, stack: &Stack) -> Result<Option<String>> {
        let Some(build) = &self.build else { return Ok(None) };
        let words = shlex::split(build).filter(|words| !words.is_empty());
        let words = filled(
            &words.with_context(|| format!("cannot read the build command `{build}`"))?,
            stack,
        );
        let mut command = Command::new(&words[0]);
        let built = process::run(
            command.args(&words[1..]).envs(stack.wrapper.environment()),
            self.limits(),
        )?;
        Ok((!built.succeeded()).then(|| format!("the build failed: {}", last_line(&built))))
    }

    fn attempt(&self, stack: &Stack, settings: &Settings) -> Result<(Outcome, String)> {
        let scratch = layerfuzz_core::scratch::folder()?;
        let library = stack.upper_libraries.get(blacs::NAME).map(PathBuf::as_path);
        let is_blacs = self.command.is_empty();
        let words = match is_blacs {
            true => Vec::from_iter(tester::prepare(library, stack.product(), scratch.path())?),
            false => filled(&self.command, stack),
        };
        let Some(program) = words.first() else {
            return Ok((
                Outcome::Inconclusive,
                "it has no BLACS tester (on Debian: scalapack-mpi-test)".to_owned(),
            ));
        };
        if which::which(program).is_err() {
            return Ok((Outcome::Inconclusive, format!("cannot find the program {program}")));
        }
        let launch = Launch {
            ranks: stack.options.ranks,
            settings,
            program: words,
            scratch: scratch.path(),
            env: stack.yielding().into_iter().collect(),
        };
        let mut command = stack.command(launch)?;
        command.current_dir(if is_blacs { scratch.path() } else { Path::new(".") });
        stack.speed_up_start(&mut command, settings);
        let finished = process::run(&mut command, self.limits())?;
        Ok(match finished.ending {
            Ending::TimedOut => {
                (Outcome::Fails, format!("it was still running after {} s", self.time.as_secs()))
            }
            Ending::Flooded => (Outcome::Inconclusive, "it printed more than the limit".to_owned()),
            _ if is_blacs => tester::read_summary(&finished.stdout_text()),
            Ending::Exited(0) => (Outcome::Passes, "exit status 0".to_owned()),
            Ending::Exited(status) => {
                (Outcome::Fails, format!("exit status {status}: {}", last_line(&finished)))
            }
            Ending::Signalled(signal) => {
                (Outcome::Fails, format!("signal {signal}: {}", last_line(&finished)))
            }
        })
    }

    fn limits(&self) -> Limits {
        Limits { time: self.time, ..Limits::seconds(0) }
    }
}

fn filled(words: &[String], stack: &Stack) -> Vec<String> {
    let wrapper = stack.wrapper.path.display().to_string();
    words
        .iter()
        .map(|word| word.replace("{mpi}", stack.product()).replace("{mpicc}", &wrapper))
        .collect()
}

fn last_line(finished: &Finished) -> String {
    let output = finished.stderr_text() + &finished.stdout_text();
    output
        .lines()
        .rfind(|line| line.contains(char::is_alphanumeric))
        .unwrap_or_default()
        .trim()
        .to_owned()
}
