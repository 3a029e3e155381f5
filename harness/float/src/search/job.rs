//! A job: one batch of programs, generated and run on one group of targets.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{CoverageKey, Entropy, Suspect, Tally, TargetId, Verdict};

use super::coverage::Coverage;
use crate::features::{self, FloatTrigger};
use crate::generate::grammar::Formula;
use crate::generate::{Config, Generated, Theme, generate_from, survey};
use crate::language::{Profile, Program};
use crate::run::judge::{Judgement, TestProgram};
use crate::run::{Batch, FloatTarget, Testbed};

/// Programs about one loop or call are small, and several that fail often have several causes.
const MOST_THEMED_SUSPECTS: usize = 8;

pub struct Job {
    /// The scheduler's index for the group of targets.
    pub group: usize,
    pub targets: Vec<TargetId>,
    pub seed: u64,
    /// Each program is generated from the seed and its number.
    pub numbers: Range<u64>,
    /// How many of those numbers no earlier job has had.
    pub new_programs: u64,
    pub work: Work,
    /// What its programs may use, and what each must use something of.
    pub profile: Profile,
    pub only: Profile,
    pub avoid: Vec<FloatTrigger>,
}

pub enum Work {
    Programs(Programs),
    Sweep(Vec<Formula>),
}

pub struct Programs {
    pub theme: Theme,
    /// The first numbers are used for a survey, and only the rest for random programs.
    pub has_survey: bool,
    /// Groups of definitions in one program.
    pub size: usize,
    /// From the corpus of an earlier run.
    pub stored: Vec<Program>,
}

#[derive(Default)]
pub struct JobResult {
    pub tallies: Vec<(TargetId, Tally)>,
    /// The programs that failed on the first target to fail, the smallest first.
    pub suspects: Vec<Suspect<Program>>,
    pub coverage: Coverage,
    /// One program that passed, as a candidate for the corpus. Working out the keys of every
    /// program would halve the rate.
    pub sample: Option<(Program, Vec<CoverageKey>)>,
}

impl JobResult {
    /// Adds the verdicts of one target to `tally`, with the time since `start`.
    pub(super) fn count(
        &mut self,
        id: TargetId,
        target: &FloatTarget,
        tests: &[TestProgram],
        judged: &[Judgement],
        mut tally: Tally,
        start: Instant,
    ) {
        for (test, Judgement { verdict, .. }) in tests.iter().zip(judged) {
            tally.count(verdict);
            if !matches!(verdict, Verdict::Inconclusive(_)) {
                tally.calls += test.trace.float_operations;
            }
        }
        tally.seconds += start.elapsed().as_secs_f64();
        self.tallies.push((id, tally));
        self.coverage.count_verdicts(&target.name, judged);
    }
}

impl Job {
    pub fn run(&self, testbed: &Testbed) -> Result<JobResult> {
        match &self.work {
            Work::Programs(programs) => self.run_programs(testbed, programs),
            Work::Sweep(formulas) => self.sweep(testbed, formulas),
        }
    }

    pub fn has_survey(&self) -> bool {
        matches!(self.work, Work::Programs(Programs { has_survey: true, .. }))
    }

    pub(super) fn seed_of(&self, number: u64) -> u64 {
        // The multiplier keeps the programs of neighbouring seeds apart.
        self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number)
    }

    pub(super) fn is_known(&self, program: &Program) -> bool {
        features::matches_from(program, 0, &features::observe(program), &self.avoid)
    }

    fn run_programs(&self, testbed: &Testbed, programs: &Programs) -> Result<JobResult> {
        let (start, mut result) = (Instant::now(), JobResult::default());
        let (tests, mut generating) = self.generate(&testbed.targets[self.targets[0]], programs);
        tests.iter().for_each(|test| result.coverage.count_program(test));
        generating.seconds = start.elapsed().as_secs_f64() / self.targets.len() as f64;
        let batch = Batch::new(&tests);
        for &id in &self.targets {
            let (start, target) = (Instant::now(), &testbed.targets[id]);
            // One failure is mostly enough, since triage tries it on the other targets, and rarer
            // faults show once it is steered around. An outside compiler is too slow to throw the
            // rest of a batch away.
            let wants_all = target.outside().is_some();
            let is_enough = |verdict: &Verdict| !wants_all && verdict.failure().is_some();
            let judged = testbed.run_batch(target, &batch, &is_enough)?;
            result.count(id, target, &tests, &judged, generating.clone(), start);
            if result.suspects.is_empty() {
                let most = match programs.theme {
                    _ if wants_all => tests.len(),
                    Theme::Anything => 1,
                    Theme::Loops | Theme::Calls => MOST_THEMED_SUSPECTS,
                };
                result.suspects = failing(id, &tests, &judged).take(most).collect();
            }
        }
        let sample = tests.first().filter(|_| result.suspects.is_empty());
        result.sample = sample.map(|it| (it.program.clone(), features::coverage_keys(&it.program)));
        Ok(result)
    }

    /// The programs for `target`, and a tally of how much was generated and avoided.
    fn generate(&self, target: &FloatTarget, programs: &Programs) -> (Vec<TestProgram>, Tally) {
        let config = Config {
            profile: self.profile,
            only: self.only,
            theme: programs.theme,
            own_conventions: target.semantics().own_conventions,
            groups: programs.size,
            avoid: &self.avoid,
        };
        let entropy = |number| Entropy::new(self.seed_of(number));
        let mut generated = if programs.has_survey {
            survey(&mut entropy(self.numbers.start), config)
        } else {
            Vec::new()
        };
        let random = self.numbers.clone().skip(generated.len());
        generated.extend(random.map(|number| generate_from(&mut entropy(number), config)));
        let (mut tests, mut tally) = (Vec::new(), Tally::default());
        for Generated { program, trace, kept, avoided } in generated {
            tally.steps += kept + avoided;
            tally.steps_avoided += avoided;
            tests.push(TestProgram { program, trace });
        }
        let is_wanted =
            |it: &&Program| self.profile.allows(it) && self.only.is_met_by(Profile::of(it));
        let stored = programs.stored.iter().filter(is_wanted).filter(|it| !self.is_known(it));
        tests.extend(stored.filter_map(|program| target.prepare(program).ok()));
        (tests, tally)
    }
}

/// The smallest comes first.
pub(super) fn failing(
    target: TargetId,
    tests: &[TestProgram],
    judged: &[Judgement],
) -> impl Iterator<Item = Suspect<Program>> {
    let each = tests.iter().zip(judged);
    let failing = each.filter_map(|(test, it)| Some((&test.program, it.verdict.failure()?)));
    failing.sorted_by_cached_key(|(case, _)| case.nodes()).map(move |(case, failure)| Suspect {
        target,
        case: case.clone(),
        failure: failure.clone(),
        history: Vec::new(),
    })
}
