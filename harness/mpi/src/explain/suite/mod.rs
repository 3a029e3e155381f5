//! Runs an upper library's own test program on each stack, and concludes where a fault may lie.

mod conclusion;
mod outputs;
mod sibling;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use layerfuzz_core::Outcome;
use layerfuzz_core::process::{self, Ending, Limits};

pub use self::conclusion::conclude;
use crate::library::blacs::{self, tester};
use crate::model::Settings;
use crate::model::settings::{TRANSPORT, Transport};
use crate::record::{
    Job, NotRun, ProgramRun, Recorded, Recorder, STANDSTILL, filled, telling_line,
};
use crate::run::setup;
use crate::run::stack::{MpiOptions, Stack};

/// A program that has hung once is given less time to show it again.
const SECOND_STANDSTILL: Duration = Duration::from_secs(5);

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
    /// The user has asked for this stack.
    pub is_named: bool,
    pub outcome: Outcome,
    pub remark: String,
    /// For a failure: whether it stays when the stack reads no other process's memory.
    pub without_single_copy: Option<Outcome>,
    /// The program was there, and did not get as far as its first MPI call.
    pub cannot_start: bool,
    /// Where the stacks pass and print different results, this one's line.
    pub differing_line: Option<String>,
    /// A second run, if the tests failed here or their output differs.
    pub recorded: Option<Recorded>,
}

/// One run of the tests.
struct Attempt {
    outcome: Outcome,
    remark: String,
    cannot_start: bool,
    words: Vec<String>,
    run: Option<ProgramRun>,
}

impl Attempt {
    fn not_run(remark: String, cannot_start: bool) -> Self {
        Self { outcome: Outcome::Inconclusive, remark, cannot_start, words: Vec::new(), run: None }
    }

    fn output(&self) -> String {
        self.run.as_ref().map(|run| run.finished.stdout_text()).unwrap_or_default()
    }

    fn recorded(&self, recorder: &Recorder) -> Result<Option<Recorded>> {
        Ok(self.run.as_ref().map(|run| recorder.convert(&self.words, run)).transpose()?.flatten())
    }
}

impl Suite {
    /// The BLACS tester's input is written for this many ranks.
    pub const RANKS: usize = 4;

    pub fn run(&self, options: &MpiOptions) -> Result<Vec<SuiteRun>> {
        let (stacks, left_out) = setup::stacks(options)?;
        if stacks.is_empty() {
            bail!(left_out.join(" "));
        }
        let recorders: Vec<_> = stacks.into_iter().map(Recorder::new).try_collect()?;
        let (mut runs, outputs): (Vec<_>, Vec<_>) =
            recorders.iter().map(|it| self.run_on(it)).process_results(|all| all.unzip())?;
        if !self.command.is_empty() {
            self.compare_outputs(&recorders, &mut runs, &outputs)?;
        }
        Ok(runs)
    }

    /// Also gives what the program printed.
    fn run_on(&self, recorder: &Recorder) -> Result<(SuiteRun, String)> {
        let stack = &recorder.stack;
        let mut settings = stack.forced_settings();
        let first = match self.build(stack)? {
            Some(refusal) => Attempt::not_run(refusal, false),
            None => self.attempt(recorder, &settings, STANDSTILL, false)?,
        };
        let (mut recorded, mut without_single_copy) = (None, None);
        if first.outcome == Outcome::Fails {
            if stack.api().sibling().is_none() {
                recorded = self
                    .attempt(recorder, &settings, SECOND_STANDSTILL, true)?
                    .recorded(recorder)?;
            }
            settings.insert(TRANSPORT.to_owned(), Transport::NoSingleCopy.to_string());
            if stack.tuning.transports.contains(&Transport::NoSingleCopy) {
                without_single_copy =
                    Some(self.attempt(recorder, &settings, SECOND_STANDSTILL, false)?.outcome);
            }
        }
        let output = first.output();
        let Attempt { outcome, remark, cannot_start, .. } = first;
        let (stack, is_named) = (stack.name.clone(), stack.is_named());
        Ok((
            SuiteRun {
                stack,
                is_named,
                outcome,
                remark,
                without_single_copy,
                cannot_start,
                differing_line: None,
                recorded,
            },
            output,
        ))
    }

    /// If the stacks that pass print different things, runs each again to learn what is mere noise.
    fn compare_outputs(
        &self,
        recorders: &[Recorder],
        runs: &mut [SuiteRun],
        outputs: &[String],
    ) -> Result<()> {
        let passing = runs.iter().positions(|run| run.outcome == Outcome::Passes).collect_vec();
        let differ = |(one, other): (&usize, &usize)| {
            !outputs::differences(&outputs[*one], &outputs[*other]).is_empty()
        };
        if !passing.iter().tuple_windows().any(differ) {
            return Ok(());
        }
        let mut again = Vec::new();
        for recorder in passing.iter().map(|at| &recorders[*at]) {
            // The builds for all stacks may have had one name.
            self.build(&recorder.stack)?;
            again.push(self.attempt(
                recorder,
                &recorder.stack.forced_settings(),
                STANDSTILL,
                true,
            )?);
        }
        for ((&one, first), (&other, second)) in passing.iter().zip(&again).tuple_windows() {
            let (one_again, other_again) = (first.output(), second.output());
            let lines = outputs::lasting_difference(
                [&outputs[one], &one_again],
                [&outputs[other], &other_again],
            );
            for ((at, attempt), line) in
                [(one, first), (other, second)].into_iter().zip(lines.into_iter().flatten())
            {
                runs[at].differing_line = Some(line.to_owned());
                runs[at].recorded = attempt.recorded(&recorders[at])?;
            }
        }
        Ok(())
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
        let libraries =
            stack.wrapper.libraries().filter(|_| build.trim_start().starts_with("{mpicc}"));
        let limits = Limits { time: self.time, ..Limits::seconds(0) };
        let built = process::run(
            command.args(&words[1..]).args(libraries).envs(stack.wrapper.environment()),
            limits,
        )?;
        Ok((!built.succeeded()).then(|| format!("the build failed: {}", telling_line(&built))))
    }

    fn attempt(
        &self,
        recorder: &Recorder,
        settings: &Settings,
        standstill: Duration,
        logs_calls: bool,
    ) -> Result<Attempt> {
        if let Some(library) = recorder.stack.api().sibling() {
            let words = filled(&self.command, &recorder.stack);
            return sibling::attempt(&recorder.stack, library, words, settings, self.time);
        }
        let (stack, scratch) = (&recorder.stack, layerfuzz_core::scratch::folder()?);
        let library = stack.upper_libraries.get(blacs::NAME).map(PathBuf::as_path);
        let is_blacs = self.command.is_empty();
        let words = match is_blacs {
            true => Vec::from_iter(tester::prepare(library, stack.product(), scratch.path())?),
            false => filled(&self.command, stack),
        };
        if words.is_empty() {
            return Ok(Attempt::not_run(
                "it has no BLACS tester (on Debian: scalapack-mpi-test)".to_owned(),
                false,
            ));
        }
        let folder = if is_blacs { scratch.path() } else { Path::new(".") };
        let job = Job { words: &words, folder, settings, time: self.time, standstill, logs_calls };
        let run = match recorder.run(&job)? {
            Ok(run) => run,
            Err(NotRun::OtherMpi(reason) | NotRun::Missing(reason)) => {
                return Ok(Attempt::not_run(reason, false));
            }
            Err(NotRun::CannotStart(reason)) => return Ok(Attempt::not_run(reason, true)),
        };
        let (outcome, remark) = match run.finished.ending {
            Ending::TimedOut => (Outcome::Fails, run.ending.clone()),
            Ending::Flooded => (Outcome::Inconclusive, run.ending.clone()),
            _ if is_blacs => tester::read_summary(&run.finished.stdout_text()),
            Ending::Exited(0) => (Outcome::Passes, run.ending.clone()),
            Ending::Exited(_) | Ending::Signalled(_) => (Outcome::Fails, run.ending.clone()),
        };
        Ok(Attempt { outcome, remark, cannot_start: false, words, run: Some(run) })
    }
}
