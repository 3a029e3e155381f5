//! Generates batches of programs and runs them, with one job in flight for each core.
//!
//! Targets that can share a batch form a lane. Lanes take turns in an order that does not depend on
//! the clock, and each program comes from the seed and its own number. Lanes that the user asked for open
//! with the same few programs, and so does any that is still waiting when the cases run out.
//! Programs from the corpus of an earlier run join the jobs a few at a time.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use layerfuzz_core::{
    Avoid, Case, CoverageKey, Entropy, Exploration, Round, Suspect, Tally, TargetId, Verdict,
};

use super::coverage::Coverage;
use crate::features::{self, FloatTrigger};
use crate::generate::{BYTES_PER_GROUP, Config, generate};
use crate::language::Program;
use crate::run::judge::TestProgram;
use crate::run::parallel;
use crate::run::wasm::EngineKind;
use crate::run::{Batch, FloatTarget, Testbed, Toolchain};

/// How many programs an opening job has.
const OPENING: u64 = 4;
/// One job in this many ignores the known triggers.
const RECHECK: u64 = 50;
/// A job takes one stored program for this many new ones.
const NEW_FOR_EACH_STORED: usize = 4;
/// A lane that has failed waits this many turns, since triage takes the time of several jobs.
const TURNS_AFTER_FAILURE: f64 = 2.0;

/// What sets a lane apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Outside,
    Embedded,
    C,
    WasmTools,
}

struct Lane {
    family: Family,
    targets: Vec<TargetId>,
    /// Programs in one job, chosen so that every job takes a few tenths of a second.
    batch: u64,
    /// The lane with the least goes next, and then adds its stride.
    due: f64,
    stride: f64,
    jobs: u64,
    /// Its first job is a short one.
    opens: bool,
}

struct Job {
    lane: usize,
    targets: Vec<TargetId>,
    groups: usize,
    seed: u64,
    numbers: Range<u64>,
    /// How many of the programs no other job has.
    new: u64,
    avoid: Vec<FloatTrigger>,
    stored: Vec<Program>,
}

struct Report {
    tallies: Vec<(TargetId, Tally)>,
    suspects: Vec<Suspect<Program>>,
    coverage: Coverage,
    /// A program that passed, for the corpus. Marking every one would halve the rate.
    sample: Option<(Program, Vec<CoverageKey>)>,
}

/// A job's lane, its count of new programs, and its report.
type Done = (usize, u64, Result<Report>);

pub struct Explorer {
    seed: u64,
    lanes: Vec<Lane>,
    next_number: u64,
    jobs_in_flight: usize,
    programs_in_flight: u64,
    seen: HashSet<CoverageKey>,
    stored: Vec<Program>,
    channel: (Sender<Done>, Receiver<Done>),
    pub coverage: Coverage,
}

fn lanes(targets: &[FloatTarget]) -> Vec<Lane> {
    let mut grouped = BTreeMap::<_, Vec<TargetId>>::new();
    for (id, target) in targets.iter().enumerate() {
        let key = match &target.toolchain {
            Toolchain::Interpreter => (Family::Embedded, 0, 1000),
            Toolchain::Wasm(wasm) => {
                let (floats, kind) = (wasm.floats as usize, wasm.engine.kind());
                let tools = 2 * usize::from(wasm.optimizer.is_some())
                    + usize::from(kind == EngineKind::Subprocess);
                match kind {
                    _ if wasm.starts_a_process() => (Family::WasmTools, 4 * floats + tools, 25),
                    EngineKind::EmbeddedInterpreter => (Family::Embedded, floats, 1000),
                    _ => (Family::Embedded, 2 + floats, 20),
                }
            }
            Toolchain::C(build) if build.compiler.family == crate::run::c::Family::Tcc => {
                (Family::C, id, 400)
            }
            Toolchain::C(build) => {
                (Family::C, id, if build.flags.contains(&"-O0".into()) { 80 } else { 40 })
            }
            Toolchain::Outside(_) => (Family::Outside, id, 2),
        };
        grouped.entry(key).or_default().push(id);
    }
    let lane = |(&(family, _, batch), members): (&(Family, usize, u64), &Vec<TargetId>)| {
        let share = match family {
            Family::Outside => 150.0,
            Family::C if targets[members[0]].requested => 30.0,
            Family::C => 6.0,
            Family::Embedded | Family::WasmTools => 2.0,
        };
        let (first, siblings) =
            (&targets[members[0]], grouped.keys().filter(|key| key.0 == family));
        // A compiler with one level would otherwise get a tenth of another's time.
        let is_alone = matches!(&first.toolchain, Toolchain::C(build) if build.flags.is_empty());
        let stride = siblings.count() as f64 / share / if is_alone { 3.0 } else { 1.0 };
        // The golden ratio spreads the first turns evenly over the tools.
        let due = if first.requested { 0.0 } else { stride * (members[0] as f64 * 0.618).fract() };
        let opens = first.requested;
        Lane { family, targets: members.clone(), batch, due, stride, jobs: 0, opens }
    };
    grouped.iter().map(lane).collect()
}

impl Explorer {
    pub fn new(seed: u64, targets: &[FloatTarget]) -> Self {
        let (lanes, coverage) = (lanes(targets), Coverage::default());
        Self {
            seed,
            lanes,
            next_number: 0,
            jobs_in_flight: 0,
            programs_in_flight: 0,
            seen: HashSet::new(),
            stored: Vec::new(),
            channel: channel(),
            coverage,
        }
    }

    pub fn resume(&mut self, corpus: Vec<Program>) {
        self.seen.extend(corpus.iter().flat_map(Program::coverage_keys));
        self.stored = corpus;
    }

    /// The next job, with at most `allowed` new programs.
    fn plan(&mut self, allowed: u64, avoid: &[Avoid]) -> Option<Job> {
        let has_opened = self.next_number > 0;
        let open = self
            .lanes
            .iter_mut()
            .enumerate()
            .filter(|(_, lane)| allowed > 0 || has_opened && lane.jobs == 0);
        let (index, lane) = open.min_by(|(_, a), (_, b)| a.due.total_cmp(&b.due))?;
        let is_opening = lane.jobs == 0 && (lane.opens || allowed == 0);
        let numbers = match is_opening {
            true => 0..(self.next_number.saturating_add(allowed)).min(OPENING).min(lane.batch),
            false => self.next_number..self.next_number + allowed.min(lane.batch),
        };
        let new = numbers.end.saturating_sub(self.next_number);
        self.next_number += new;
        lane.jobs += 1;
        lane.due += if is_opening { lane.stride / 100.0 } else { lane.stride };
        let known =
            avoid.iter().filter(|it| lane.jobs % RECHECK != 0 && lane.targets.contains(&it.target));
        let avoid = itertools::Itertools::unique(
            known.filter_map(|it| FloatTrigger::from_text(&it.trigger)),
        )
        .collect();
        // An outside compiler costs about the same for a long program as for a short one.
        let groups = if lane.family == Family::Outside { 20 } else { Config::DEFAULT.groups };
        let taken = (new as usize / NEW_FOR_EACH_STORED).min(self.stored.len());
        Some(Job {
            stored: self.stored.drain(..taken).collect(),
            lane: index,
            targets: lane.targets.clone(),
            groups,
            seed: self.seed,
            numbers,
            new,
            avoid,
        })
    }

    fn start(&mut self, testbed: &Arc<Testbed>, job: Job) -> Result<()> {
        let (testbed, sender, new) = (Arc::clone(testbed), self.channel.0.clone(), job.new);
        std::thread::Builder::new()
            .stack_size(parallel::STACK_BYTES)
            .spawn(move || {
                let report =
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run(&testbed)));
                let report = report.unwrap_or_else(|_| {
                    Err(anyhow!(
                        "a bug in layerfuzz, on programs {:?} of seed {}",
                        job.numbers,
                        job.seed
                    ))
                });
                // Nobody listens once the campaign is over.
                let _ = sender.send((job.lane, job.new, report));
            })
            .context("cannot start a thread")?;
        self.jobs_in_flight += 1;
        self.programs_in_flight += new;
        Ok(())
    }

    fn finish(&mut self, (lane, new, report): Done, into: &mut Exploration<Program>) -> Result<()> {
        self.jobs_in_flight -= 1;
        self.programs_in_flight -= new;
        let Report { tallies, suspects, coverage, sample } = report?;
        if let Some((program, marks)) = sample {
            let before = self.seen.len();
            self.seen.extend(marks);
            into.interesting.extend((self.seen.len() > before).then_some(program));
        }
        if !suspects.is_empty() {
            self.lanes[lane].due += TURNS_AFTER_FAILURE * self.lanes[lane].stride;
        }
        into.generated += new;
        into.suspects.extend(suspects);
        tallies.iter().for_each(|(target, tally)| into.tallies[*target] += tally);
        self.coverage.merge(coverage);
        Ok(())
    }

    /// Jobs may still be in flight at the end, so that no core idles between rounds.
    pub fn explore(
        &mut self,
        testbed: &Arc<Testbed>,
        round: &Round<'_>,
    ) -> Result<Exploration<Program>> {
        let mut found = nothing(testbed);
        loop {
            let is_last = found.generated >= round.cases;
            let goes_on = is_last || found.suspects.is_empty() && Instant::now() < round.deadline;
            while goes_on && self.jobs_in_flight < parallel::cores() {
                let allowed = round.cases.saturating_sub(found.generated + self.programs_in_flight);
                let Some(job) = self.plan(allowed, round.avoid) else { break };
                self.start(testbed, job)?;
            }
            if !goes_on || self.jobs_in_flight == 0 {
                return Ok(found);
            }
            // No later round would collect the jobs of the last one.
            let patience = if is_last {
                std::time::Duration::MAX
            } else {
                round.deadline.saturating_duration_since(Instant::now())
            };
            if let Ok(report) = self.channel.1.recv_timeout(patience) {
                self.finish(report, &mut found)?;
            }
        }
    }

    /// Waits for the jobs in flight.
    pub fn drain(&mut self, testbed: &Testbed) -> Result<Exploration<Program>> {
        let mut found = nothing(testbed);
        while self.jobs_in_flight > 0 {
            self.finish(self.channel.1.recv()?, &mut found)?;
        }
        Ok(found)
    }
}

fn nothing(testbed: &Testbed) -> Exploration<Program> {
    Exploration {
        generated: 0,
        tallies: vec![Tally::default(); testbed.targets.len()],
        suspects: Vec::new(),
        interesting: Vec::new(),
    }
}

impl Job {
    fn run(&self, testbed: &Testbed) -> Result<Report> {
        let (start, first) = (Instant::now(), &testbed.targets[self.targets[0]]);
        let own_conventions = first.semantics().own_conventions;
        let config = Config {
            profile: first.profile,
            own_conventions,
            groups: self.groups,
            avoid: &self.avoid,
        };
        let (mut steering, mut coverage) = (Tally::default(), Coverage::default());
        let mut tests = Vec::from_iter(self.numbers.clone().map(|number| {
            let mut entropy =
                Entropy::new(self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number));
            let made = generate(&mut entropy.draw(self.groups * BYTES_PER_GROUP), config);
            steering.steps += made.kept + made.avoided;
            steering.steps_avoided += made.avoided;
            TestProgram { program: made.program, trace: made.trace }
        }));
        let is_known = |program: &&Program| {
            features::matches_from(program, 0, &features::observe(program), &self.avoid)
        };
        let stored = self.stored.iter().filter(|program| !is_known(program));
        tests.extend(stored.filter_map(|program| first.prepare(program).ok()));
        tests.iter().for_each(|test| coverage.count_program(test));
        steering.seconds = start.elapsed().as_secs_f64() / self.targets.len() as f64;
        let (batch, mut tallies, mut suspects) = (Batch::new(&tests), Vec::new(), Vec::new());
        for &target in &self.targets {
            let start = Instant::now();
            let judged = testbed
                .run_batch(&testbed.targets[target], &batch, &|it| it.failure().is_some())?;
            coverage.count_verdicts(&testbed.targets[target].name, &judged);
            let verdicts = Vec::from_iter(judged.into_iter().map(|it| it.verdict));
            let mut tally = steering.clone();
            for (test, verdict) in tests.iter().zip(&verdicts) {
                let is_conclusive = !matches!(verdict, Verdict::Inconclusive(_));
                tally.count(verdict);
                tally.calls += test.trace.float_operations * u64::from(is_conclusive);
            }
            tally.seconds += start.elapsed().as_secs_f64();
            tallies.push((target, tally));

            let failed = tests
                .iter()
                .zip(&verdicts)
                .filter_map(|(it, verdict)| Some((it, verdict.failure()?)));
            // Triage tries the other targets of the lane, and steering then lets rarer bugs through.
            let smallest =
                failed.filter(|_| suspects.is_empty()).min_by_key(|(it, _)| it.program.nodes());
            suspects.extend(smallest.map(|(it, failure)| Suspect {
                target,
                case: it.program.clone(),
                failure: failure.clone(),
                history: Vec::new(),
            }));
        }
        let sample = tests.first().filter(|_| suspects.is_empty());
        let sample = sample.map(|test| (test.program.clone(), test.program.coverage_keys()));
        Ok(Report { tallies, suspects, coverage, sample })
    }
}
