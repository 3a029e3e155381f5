//! Runs a user's program on one stack, under the recorder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use layerfuzz_core::Stopwatch;
use layerfuzz_core::process::{self, Ending, Finished, Limits};
use layerfuzz_core::scratch::{self, TempDir};

use regex::Regex;

use super::functions::Function;
use super::log::Header;
use crate::model::Settings;
use crate::run::stack::{Launch, Linkage, Stack, build_preload, cache_folder};

/// A rank's calls past this much of its log are only counted.
const LOG_BYTES: u64 = 64 << 20;
const OUTPUT_BYTES: usize = 256 << 20;
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// Open MPI 4 declares its persistent collectives in the second header.
const HEADERS: &str =
    "#include <mpi.h>\n#if __has_include(<mpi-ext.h>)\n#include <mpi-ext.h>\n#endif\n";
pub const LOADER_ERRORS: [&str; 2] =
    ["error while loading shared libraries", "symbol lookup error"];

/// A stack whose ranks preload the recorder.
pub struct Recorder {
    pub stack: Stack,
    pub functions: Vec<Function>,
}

pub struct Job<'a> {
    pub words: &'a [String],
    pub folder: &'a Path,
    pub settings: &'a Settings,
    pub time: Duration,
    /// It has hung once all ranks have stood in their calls for this long.
    pub standstill: Duration,
    /// Without it, the calls are only counted.
    pub logs_calls: bool,
}

pub struct ProgramRun {
    pub finished: Finished,
    /// How it ended, in words.
    pub ending: String,
    pub seconds: f64,
    pub logs: TempDir,
}

/// Why a program gave no run to judge.
pub enum NotRun {
    Missing(String),
    OtherMpi(String),
    CannotStart(String),
}

impl Recorder {
    /// Only MPI's calls can be recorded. A sibling's ranks get no recorder.
    pub fn new(mut stack: Stack) -> Result<Self> {
        if stack.api().sibling().is_some() {
            return Ok(Self { stack, functions: Vec::new() });
        }
        let folder = scratch::folder()?;
        fs::write(folder.path().join("headers.c"), HEADERS).with_context(scratch::advice)?;
        stack
            .wrapper
            .compile(folder.path(), &["-E", "headers.c", "-o", "headers.i"].map(String::from))?;
        let functions =
            Function::all_in(&String::from_utf8_lossy(&fs::read(folder.path().join("headers.i"))?));
        let wrappers = functions.iter().enumerate().map(|(number, it)| it.wrapper(number));
        let source = include_str!("recorder.c").to_owned() + &String::from_iter(wrappers);
        stack.preload_yield()?;
        // It comes first, so that it sees the program's calls before a planted fault changes them.
        stack.preloads.insert(0, build_preload(&stack.wrapper, &source)?);
        Ok(Self { stack, functions })
    }

    pub fn run(&self, job: &Job<'_>) -> Result<Result<ProgramRun, NotRun>> {
        let (stack, ranks, name) = (&self.stack, self.stack.options.ranks, &job.words[0]);
        let Ok(program) = which::which(name) else {
            return Ok(Err(NotRun::Missing(format!("cannot find the program {name}"))));
        };
        let (scratch, logs) = (scratch::folder()?, self.folder_for_logs()?);
        let mut env = Vec::from_iter(stack.yielding());
        let linkage = stack.wrapper.linkage(&program, &stack.worker);
        match &linkage {
            Linkage::OtherMpi => {
                return Ok(Err(NotRun::OtherMpi(format!("{name} is linked against another MPI"))));
            }
            Linkage::ThroughPath(path) => env.push(("LD_LIBRARY_PATH", path.clone())),
            Linkage::Unknown if stack.is_linked_against_another(&program) => {
                return Ok(Err(NotRun::OtherMpi(format!("{name} is linked against no MPI"))));
            }
            Linkage::Direct | Linkage::Unknown => {}
        }
        env.push(("LAYERFUZZ_RECORD", logs.path().display().to_string()));
        env.push((
            "LAYERFUZZ_RECORD_BYTES",
            if job.logs_calls { LOG_BYTES } else { 0 }.to_string(),
        ));
        let (settings, program) = (job.settings, job.words.to_vec());
        let mut command =
            stack.command(Launch { ranks, settings, program, scratch: scratch.path(), env })?;
        stack.speed_up_start(command.current_dir(job.folder), settings);

        let (started, mut watch) = (Instant::now(), StandstillWatch::new(logs.path(), ranks));
        let limits = Limits { time: job.time, memory: None, output: OUTPUT_BYTES };
        let finished = process::run_until_stuck(&mut command, limits, &mut || {
            watch.has_lasted(job.standstill)
        })?;
        let ending = match finished.ending {
            Ending::TimedOut if watch.is_over => {
                format!(
                    "it hangs: all ranks stood in their calls for {} s",
                    job.standstill.as_secs()
                )
            }
            _ => ending_in_words(&finished, job.time),
        };
        let sizes = Vec::from_iter(
            (0..ranks).filter_map(|rank| Some(Header::read(logs.path(), rank)?.ranks)),
        );
        if let Some(size) = sizes.iter().find(|size| **size != ranks) {
            let reason = format!(
                "a rank of {name} sees {size} ranks and not {ranks}, so it uses another MPI"
            );
            return Ok(Err(NotRun::OtherMpi(reason)));
        }
        // A script or a static program may run MPI out of the recorder's sight.
        let is_seen = linkage != Linkage::Unknown
            || matches!(finished.ending, Ending::Exited(126 | 127))
            || LOADER_ERRORS.iter().any(|it| finished.stderr_text().contains(it));
        if sizes.is_empty() && is_seen && !finished.succeeded() {
            return Ok(Err(NotRun::CannotStart(format!(
                "{name} did not get past MPI_Init: {ending}"
            ))));
        }
        Ok(Ok(ProgramRun { finished, ending, seconds: started.elapsed().as_secs_f64(), logs }))
    }

    /// Ranks on other hosts see the cache, since the recorder is in it.
    fn folder_for_logs(&self) -> Result<TempDir> {
        if self.stack.is_placed_by_us() {
            scratch::folder()
        } else {
            scratch::folder_in(&cache_folder()?)
        }
    }
}

/// Notices when no rank begins or ends a call any more.
struct StandstillWatch {
    logs: PathBuf,
    ranks: usize,
    stopwatch: Stopwatch,
    last_look: Duration,
    /// The calls that had been begun when the ranks were first seen to stand still, and that time.
    since: Option<(u64, Duration)>,
    is_over: bool,
}

impl StandstillWatch {
    fn new(logs: &Path, ranks: usize) -> Self {
        let (stopwatch, last_look) = (Stopwatch::start(), Duration::ZERO);
        Self { logs: logs.to_owned(), ranks, stopwatch, last_look, since: None, is_over: false }
    }

    fn has_lasted(&mut self, time: Duration) -> bool {
        let now = self.stopwatch.elapsed();
        if now - self.last_look < LOOK_INTERVAL {
            return false;
        }
        self.last_look = now;
        let idle = |rank| Header::read(&self.logs, rank).filter(|it| it.is_idle);
        let headers: Option<Vec<_>> = (0..self.ranks).map(idle).collect();
        let waiting = headers.filter(|all| !all.iter().all(|it| it.has_finished));
        let started = waiting.map(|all| all.iter().map(|it| it.started).sum());
        self.since = started.map(|it| self.since.filter(|old| old.0 == it).unwrap_or((it, now)));
        self.is_over = self.since.is_some_and(|(_, since)| now - since > time);
        self.is_over
    }
}

/// `time` is the limit that it ran under.
pub fn ending_in_words(finished: &Finished, time: Duration) -> String {
    match finished.ending {
        Ending::TimedOut => format!("it was still running after {} s", time.as_secs()),
        Ending::Flooded => "it printed more than the limit".to_owned(),
        Ending::Exited(0) => "exit status 0".to_owned(),
        Ending::Exited(status) => format!("exit status {status}: {}", telling_line(finished)),
        Ending::Signalled(signal) => format!("signal {signal}: {}", telling_line(finished)),
    }
}

/// The line of the output that most likely says why a program failed.
pub fn telling_line(finished: &Finished) -> String {
    const SIGNS: [&str; 6] = ["error", "assert", "signal", "abort", "fail", "wrong"];
    /// Launchers put their own messages between rules, or start them so.
    static OF_THE_LAUNCHER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^-{74}\n(?s:.*?)^-{74}$|^=.*|.*(ORTE_ERROR|PMIX ERROR|help message).*")
            .expect("the pattern is fixed")
    });
    let output = finished.stderr_text() + &finished.stdout_text();
    let own = OF_THE_LAUNCHER.replace_all(&output, "");
    let is_telling = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    let has_words = |line: &&str| line.contains(char::is_alphanumeric);
    let line = own.lines().find(is_telling).or(own.lines().rfind(has_words));
    format!("{:.300}", line.or(output.lines().find(has_words)).unwrap_or("no message").trim())
}
