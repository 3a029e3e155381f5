//! Records a user's program through the profiling interface, and turns its calls into plans.
//!
//! Each rank writes a log. Its calls become *posts*, the posts of all ranks are matched into
//! *operations*, and each operation becomes a step.

mod blocks;
mod datatypes;
mod deadlock;
mod functions;
mod launch;
mod log;
mod matching;
mod plans;
mod posts;
mod rules;
mod set_up;
mod steps;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use layerfuzz_core::{NotRecorded, Recording, shell};

use self::functions::{Function, Role};
pub use self::launch::{
    Job, LOADER_ERRORS, NotRun, ProgramRun, Recorder, ending_in_words, telling_line,
};
use self::log::Log;
use self::matching::Operation;
use self::plans::{Kept, Steps};
use self::posts::Trace;
use self::steps::Fidelity;
use crate::case::Plan;
use crate::run::setup;
use crate::run::stack::{MpiOptions, Stack};

/// A program has hung once all its ranks have stood in their calls for this long.
pub const STANDSTILL: Duration = Duration::from_secs(20);
/// One mistake often breaks a rule in every later call too.
const MOST_BROKEN_RULES: usize = 5;
/// The block sizes that are tried for a call whose own data a plan cannot have.
const PLAIN_SIZES: [u64; 2] = [16 << 20, 256 << 10];

pub struct Recorded {
    pub recording: Recording,
    pub plans: Vec<Plan>,
    /// What the program printed.
    pub output: String,
}

/// Runs `command` as the ranks, on each stack that it is linked against.
pub fn record(command: &[String], time: Duration, options: &MpiOptions) -> Result<Vec<Recorded>> {
    anyhow::ensure!(options.siblings().is_empty(), "only the calls of MPI can be recorded");
    let (stacks, mut reasons) = setup::stacks(options)?;
    let mut all = Vec::new();
    for stack in stacks {
        let (words, settings) = (&filled(command, &stack), &stack.forced_settings());
        let job = Job {
            words,
            folder: Path::new("."),
            settings,
            time,
            standstill: STANDSTILL,
            logs_calls: true,
        };
        let recorder = Recorder::new(stack)?;
        let reason = match recorder.run(&job)? {
            Ok(run) => match recorder.convert(words, &run)? {
                Some(recorded) => {
                    all.push(recorded);
                    continue;
                }
                None => format!(
                    "{} never called MPI_Init in a shared library ({})",
                    words[0], run.ending
                ),
            },
            Err(
                NotRun::Missing(reason) | NotRun::OtherMpi(reason) | NotRun::CannotStart(reason),
            ) => reason,
        };
        reasons.push(format!("On {}, {reason}.", recorder.stack.name));
    }
    if all.is_empty() {
        bail!("nothing was recorded. {}", reasons.join(" "));
    }
    Ok(all)
}

/// The words with their placeholders filled in for one stack.
pub fn filled(words: &[String], stack: &Stack) -> Vec<String> {
    let wrapper = stack.wrapper.path.display().to_string();
    words
        .iter()
        .map(|word| word.replace("{mpi}", stack.product()).replace("{mpicc}", &wrapper))
        .collect()
}

impl Recorder {
    /// `None` if no rank has a log.
    pub fn convert(&self, words: &[String], run: &ProgramRun) -> Result<Option<Recorded>> {
        let ranks = self.stack.options.ranks;
        let logs: Vec<_> = (0..ranks).map(|rank| Log::read(run.logs.path(), rank)).try_collect()?;
        if logs.iter().all(Option::is_none) {
            return Ok(None);
        }
        let by_name = HashMap::from_iter(self.functions.iter().map(|it| (it.name.as_str(), it)));
        let mut trace = Trace::default();
        logs.iter()
            .for_each(|log| trace.add_rank(log.as_ref().map_or(&[], |it| &it.lines), &by_name));
        let operations = matching::operations(&trace);
        let calls = self.functions.iter().enumerate().map(|(number, function)| {
            (function, logs.iter().flatten().filter_map(|log| log.header.calls.get(number)).sum())
        });
        let calls = calls.filter(|(_, count)| *count > 0).collect_vec();

        // These let messages match in ways that the logs do not show.
        let hides_matches = |it: &Function| {
            it.role == Role::Cancel || it.role == Role::Unknown && it.name.contains("recv")
        };
        let is_certain = !calls.iter().any(|(function, _)| hides_matches(function))
            && !logs.iter().flatten().any(|log| log.header.has_threads);
        let mut steps = Steps::new(ranks, self.stack.options.rank_budget());
        let (mut fates, mut illegal) = (vec![None; trace.posts.len()], Vec::new());
        for operation in &operations {
            let is_checked = is_certain || !matches!(operation, Operation::Message { .. });
            let broken = is_checked.then(|| rules::broken_by(&trace, operation)).flatten();
            let fate = match &broken {
                Some(_) => Err("the call is illegal".to_owned()),
                None => add(&mut steps, &trace, operation),
            };
            // A call that sends and receives has two operations, and counts as the worse.
            operation
                .posts()
                .into_iter()
                .for_each(|it| fates[it] = fates[it].take().max(Some(fate.clone())));
            illegal.extend(
                broken.filter(|it| illegal.len() < MOST_BROKEN_RULES && !illegal.contains(it)),
            );
        }
        if is_certain && illegal.is_empty() {
            illegal.extend(deadlock::find(&trace, &operations));
        }
        let recording = Recording {
            command: shell::line(words),
            target: self.stack.name.clone(),
            ending: run.ending.clone(),
            seconds: run.seconds,
            illegal,
            ..count_calls(&calls, &trace, fates)
        };
        Ok(Some(Recorded {
            recording,
            plans: steps.plans(&self.stack.forced_settings()),
            output: run.finished.stdout_text() + &run.finished.stderr_text(),
        }))
    }
}

/// Adds the step that is closest to the operation. The error says why there is none.
fn add(steps: &mut Steps, trace: &Trace<'_>, operation: &Operation) -> Result<Kept, String> {
    let times = operation.posts().iter().map(|it| trace.posts[*it].starts).fold(1, u64::max);
    let mut fate = Err("a plan cannot have its arguments".to_owned());
    for fidelity in [Fidelity::Exact]
        .into_iter()
        .chain(PLAIN_SIZES.map(|most_bytes| Fidelity::Plain { most_bytes }))
    {
        let Some(drafts) = steps::drafts(trace, operation, fidelity).filter(|_| fate.is_err())
        else {
            continue;
        };
        fate = drafts
            .into_iter()
            .map(|it| steps.add(it, fidelity, times))
            .fold_ok(Kept::Captured, Kept::max);
    }
    fate
}

/// A recording that has only its counts. `fates` has one entry for each post.
fn count_calls(
    calls: &[(&Function, u64)],
    trace: &Trace<'_>,
    fates: Vec<Option<Result<Kept, String>>>,
) -> Recording {
    let (mut recording, mut lost) = (Recording::default(), BTreeMap::<(&str, String), u64>::new());
    let mut posted = HashMap::<&str, u64>::new();
    for (post, fate) in trace.posts.iter().zip(fates).filter(|(post, _)| post.is_call) {
        *posted.entry(&post.function.name).or_default() += 1;
        match fate {
            Some(Ok(Kept::Captured)) | None => recording.captured += 1,
            Some(Ok(Kept::Simplified)) => recording.simplified += 1,
            Some(Err(reason)) => *lost.entry((&post.function.name, reason)).or_default() += 1,
        }
    }
    for (Function { name, role, .. }, count) in calls {
        let reason = match role {
            Role::Unknown | Role::Cancel => "no step stands for it",
            Role::Transfer(..) => {
                "the log was full, the request was never started, or the communicator reaches outside the world"
            }
            _ => continue,
        };
        lost.insert(
            (name, reason.to_owned()),
            count.saturating_sub(posted.get(name.as_str()).copied().unwrap_or(0)),
        );
    }
    let lost = lost
        .into_iter()
        .filter(|(_, calls)| *calls > 0)
        .sorted_by_key(|(_, calls)| Reverse(*calls));
    let entry = |((function, reason), calls): ((&str, _), _)| NotRecorded {
        function: function.to_owned(),
        calls,
        reason,
    };
    Recording { not_recorded: lost.map(entry).collect(), ..recording }
}
