//! Builds and runs a reproducer, and tells its own failure from a launch that failed.

mod hang;
mod heap;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use layerfuzz_core::process::{self, Ending, Limits, Supervised};
use layerfuzz_core::scratch::TempDir;
use layerfuzz_core::{Outcome, Stopwatch, environment, scratch, shell};
use layerfuzz_rank::shared_memory;
use rustix::process::{Pid, Signal, kill_process};

use self::hang::HangWatch;
pub use self::heap::HeapCheck;
use super::source::watchdog_seconds;
use crate::calls::Capability;
use crate::case::Plan;
use crate::model::Flag;
use crate::run::stack::{Launch, Stack, assignments, cache_folder};

pub const SOURCE: &str = "repro.c";
const PROGRAM: &str = "repro";
/// Linked beside the reproducer. It writes [`LOG`].
const PROBE: &str = include_str!("probe.c");
const WRAPS: &str = "-Wl,--wrap=main,--wrap=MPI_Init,--wrap=MPI_Init_thread,--wrap=MPI_Finalize";
const LOG: &str = "started";
const OUTPUT: &str = "output";
/// MPICH's launcher exits with this once a rank has been killed, by whomever.
const RANK_KILLED: Ending = Ending::Exited(9);
/// Open MPI prints these when a call returns an error, and when a rank crashes. The launch then
/// sometimes never ends.
const FATAL: [&str; 2] = ["*** MPI_ERRORS_ARE_FATAL", "*** Process received signal"];
const TICK: Duration = Duration::from_millis(5);
/// A look at the ranks costs more than one at the log.
const TICKS_PER_LOOK: u32 = 4;
const VALGRIND_SECONDS: u64 = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Expected {
    /// Its command is not printed, so the launch may take the pools' short cuts.
    Pass,
    /// The program has a watchdog, so that it fails if it hangs.
    FailureOrHang,
    Failure,
}

/// A reproducer that was built for one stack.
pub struct Program<'a> {
    stack: &'a Stack,
    plan: &'a Plan,
    folder: TempDir,
    /// Where it runs and makes its files, if the user has named a folder for those.
    files: Option<TempDir>,
}

/// The commands that build and run a reproducer, as a report prints them.
pub fn commands(stack: &Stack, plan: &Plan, heap: HeapCheck) -> Result<Vec<String>> {
    let compiler = stack.wrapper.environment().into_iter();
    let compiler = compiler.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let wrapper = vec![stack.wrapper.path.display().to_string()];
    let build = [assignments(&compiler), wrapper, build_arguments(stack, plan)].concat();
    let (env, program) = (heap.environment(stack, &plan.settings), format!("./{PROGRAM}"));
    let run = stack.command_words(plan.ranks, &env, &heap.words(&program))?;
    Ok(Vec::from([build, run].map(|words| shell::hide_home_in_command(&shell::line(words)))))
}

fn build_arguments(stack: &Stack, plan: &Plan) -> Vec<String> {
    let mut words = [SOURCE, "-o", PROGRAM].map(String::from).to_vec();
    let rounds = plan.transfers().any(|it| it.has(Flag::RoundUp) || it.has(Flag::RoundDown));
    words.extend(plan.has_threads().then(|| "-pthread".to_owned()));
    words.extend(rounds.then(|| "-lm".to_owned()));
    words.extend(stack.libraries_for(&plan.steps).map(|library| library.display().to_string()));
    words.extend(stack.wrapper.libraries());
    words.extend(stack.wrapper.run_paths().into_iter().filter(|flag| !flag.contains(",/usr/lib")));
    words
}

/// Has the probe wrap the calls that start and end the library.
fn probe_flags(stack: &Stack, plan: &Plan) -> Vec<String> {
    let Some(frame) = stack.api().sibling().map(|it| it.frame(plan)) else {
        return vec![WRAPS.to_owned()];
    };
    let (first, last) = (frame.first_call, frame.last_call);
    let wraps = format!("-Wl,--wrap=main,--wrap={first},--wrap={last}");
    vec![wraps, format!("-DFIRST_CALL={first}"), format!("-DLAST_CALL={last}")]
}

impl<'a> Program<'a> {
    /// The inner error is the compiler's.
    pub fn build(
        stack: &'a Stack,
        plan: &'a Plan,
        source: &str,
        flags: &[&str],
    ) -> Result<Result<Self>> {
        let folder = match stack.options.listen {
            // Other hosts see the cache, since the worker is in it.
            Some(_) => scratch::folder_in(&cache_folder()?)?,
            None => scratch::folder_for_programs()?,
        };
        for (name, text) in [(SOURCE, source), ("probe.c", PROBE)] {
            fs::write(folder.path().join(name), text).with_context(scratch::advice)?;
        }
        let own = ["-pipe", "probe.c"].iter().chain(flags).map(ToString::to_string);
        let arguments =
            Vec::from_iter(own.chain(probe_flags(stack, plan)).chain(build_arguments(stack, plan)));
        let files = stack.options.files.as_deref().map(scratch::folder_in).transpose()?;
        Ok(stack.wrapper.compile(folder.path(), &arguments).map(|()| Self {
            stack,
            plan,
            folder,
            files,
        }))
    }

    /// What the last run printed.
    pub fn output(&self) -> String {
        read(&self.folder.path().join(OUTPUT))
    }

    /// A run that `deadline` cuts short is inconclusive.
    pub fn run(&self, heap: HeapCheck, expected: Expected, deadline: Instant) -> Result<Outcome> {
        let log = self.folder.path().join(LOG);
        fs::write(&log, "")?;
        let ending = Supervised::spawn(&mut self.command(heap, expected)?, None)
            .and_then(|launcher| self.wait(&launcher, heap, expected, deadline));
        let log = read(&log);
        if !self.stack.is_isolated() && self.stack.options.listen.is_none() {
            shared_memory::files_in(&log).into_iter().for_each(|file| drop(fs::remove_file(file)));
        }
        let Some(ending) = ending? else { return Ok(Outcome::Inconclusive) };
        let output = self.output();
        let was_killed = match ending {
            RANK_KILLED => count(&log, "exited") == 0,
            ending => ending.outside_cause().is_some(),
        };
        Ok(match ending {
            _ if log.is_empty() => Outcome::Inconclusive,
            Ending::Exited(0) => Outcome::Passes,
            _ if was_killed || environment::shortage_in(&output).is_some() => Outcome::Inconclusive,
            Ending::Exited(_) | Ending::Signalled(_) => match heap {
                HeapCheck::Valgrind if !heap::has_invalid_access(&output) => Outcome::Inconclusive,
                _ => Outcome::Fails,
            },
            Ending::TimedOut if expected == Expected::FailureOrHang => Outcome::Fails,
            Ending::TimedOut | Ending::Flooded => Outcome::Inconclusive,
        })
    }

    /// Runs each rank under `tool`, with the output on ours and no limit on the time.
    pub fn run_under(&self, tool: &[String]) -> Result<Ending> {
        let (stack, folder) = (self.stack, self.folder.path());
        let program = [tool, &[folder.join(PROGRAM).display().to_string()]].concat();
        let (ranks, settings) = (self.plan.ranks, &self.plan.settings);
        let launch = Launch { ranks, settings, program, scratch: folder, env: Vec::new() };
        let mut command = stack.command(launch)?;
        stack.speed_up_start(&mut command, settings);
        if self.plan.needs().any(|it| it == Capability::Files) {
            command.current_dir(self.files.as_ref().unwrap_or(&self.folder).path());
        }
        let launcher = Supervised::spawn(command.stdin(Stdio::null()), None)?;
        loop {
            process::ensure_not_cancelled()?;
            match launcher.ending() {
                Some(ending) => return Ok(ending),
                None => std::thread::sleep(TICK),
            }
        }
    }

    fn command(&self, heap: HeapCheck, expected: Expected) -> Result<Command> {
        let (stack, folder) = (self.stack, self.folder.path());
        let (settings, program) = (&self.plan.settings, folder.join(PROGRAM));
        // A second `env` overrides what the launch sets itself.
        let (usual, mut own) =
            (stack.rank_environment(settings, &[]), heap.environment(stack, settings));
        own.retain(|name, value| usual.get(name) != Some(value));
        let program = [assignments(&own), heap.words(&program.display().to_string())].concat();
        let ranks = self.plan.ranks;
        let mut command =
            stack.command(Launch { ranks, settings, program, scratch: folder, env: Vec::new() })?;
        if expected == Expected::Pass {
            stack.speed_up_start(&mut command, settings);
        }
        if self.plan.needs().any(|it| it == Capability::Files) {
            command.current_dir(self.files.as_ref().unwrap_or(&self.folder).path());
        }
        let output = File::create(folder.join(OUTPUT))?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        Ok(command)
    }

    /// `None` if the deadline came first.
    fn wait(
        &self,
        launcher: &Supervised,
        heap: HeapCheck,
        expected: Expected,
        deadline: Instant,
    ) -> Result<Option<Ending>> {
        let (stack, folder) = (self.stack, self.folder.path());
        let launch_seconds = if stack.options.launcher.is_some() { 30 } else { 5 };
        let tool_seconds = if heap == HeapCheck::Valgrind { VALGRIND_SECONDS } else { 0 };
        let limits = Limits::seconds(launch_seconds + tool_seconds + watchdog_seconds(self.plan));
        let mut watch = (expected != Expected::Pass)
            .then(|| HangWatch::new(stack.api(), self.plan, &folder.join(PROGRAM)));
        let (mut stopwatch, mut ticks, mut early) = (Stopwatch::start(), 0, None);
        loop {
            process::ensure_not_cancelled()?;
            if let Some(ending) = launcher.ending() {
                return Ok(early.or(Some(ending)));
            } else if stopwatch.elapsed() > limits.time {
                return Ok(early.or(Some(Ending::TimedOut)));
            } else if Instant::now() > deadline {
                return Ok(early);
            } else if fs::metadata(folder.join(OUTPUT))?.len() > limits.output as u64 {
                return Ok(Some(Ending::Flooded));
            }
            std::thread::sleep(TICK);
            ticks += 1;
            if ticks % TICKS_PER_LOOK == 0 && early.is_none() && heap != HeapCheck::Valgrind {
                early = self.end_early(launcher, watch.as_mut());
            }
        }
    }

    /// Ends a launch that has failed or is stuck, and says which.
    fn end_early(&self, launcher: &Supervised, watch: Option<&mut HangWatch>) -> Option<Ending> {
        let (log, ranks) = (read(&self.folder.path().join(LOG)), self.plan.ranks);
        let has_started = count(&log, "started") == ranks;
        let has_failed = count(&log, "failed") > 0
            || has_started && FATAL.iter().any(|it| self.output().contains(it));
        if !has_failed {
            // In `MPI_Finalize`, ranks wait for the launcher, which may take its time.
            let is_under_way = has_started && count(&log, "finalizing") < ranks;
            let stuck = watch.filter(|_| is_under_way)?.stuck_ranks(launcher.child.id() as i32)?;
            for pid in stuck.into_iter().filter_map(Pid::from_raw) {
                let _ = kill_process(pid, Signal::ALARM);
            }
        }
        // That is the first process in the namespaces. Without them, the launcher must clean up.
        if self.stack.is_isolated() {
            launcher.kill_children();
        }
        Some(if has_failed { Ending::Exited(1) } else { Ending::TimedOut })
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn count(log: &str, line: &str) -> usize {
    log.lines().filter(|own| *own == line).count()
}
