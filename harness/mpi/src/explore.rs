//! The search on one stack: epochs of generated plans, each in one pool with its own settings.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use layerfuzz_core::{Clause, Entropy, Suspect, Tally, TargetId, Trigger, Verdict};

use crate::bench::await_ranks;
use crate::conditions::Conditions;
use crate::coverage::{Coverage, Exercised};
use crate::features::{self, SETTING};
use crate::generate::{Dice, ENTROPY_BYTES, Profile, generate};
use crate::plan::{Call, Plan, Settings, Step};
use crate::pool::{Care, Pool};
use crate::stack::{Stack, Tuning};

/// Enough to pay for the launch, and few enough to replay as a history.
const EPOCH_CASES: usize = 1200;
/// Bugs in everyday calls matter most, and a library may have more bugs than a run has time to
/// triage. So the first plans are basic and force nothing, and some later epochs force nothing.
const BASIC_CASES: u64 = 1200;
const PLAIN_PERCENT: usize = 30;
/// Now and then, an epoch's last cases recheck the known triggers. Damage then misleads no others.
const RECHECK_EPOCHS: u64 = 8;
const RECHECK_CASES: usize = 10;

pub struct Explorer {
    target: TargetId,
    entropy: Entropy,
    epochs: u64,
    epoch: Option<Epoch>,
    pub generated: u64,
    pub coverage: Coverage,
}

struct Epoch {
    pool: Pool,
    profile: Profile,
    forced: Vec<(Call, bool)>,
    history: Vec<Plan>,
    exercised: Exercised,
}

impl Explorer {
    pub fn new(target: TargetId, stack: &Stack) -> Self {
        let entropy = Entropy::new(stack.options.seed.wrapping_mul(64).wrapping_add(target as u64));
        Self {
            target,
            entropy,
            epochs: 0,
            epoch: None,
            generated: 0,
            coverage: Coverage::new(stack),
        }
    }

    /// Runs up to `cases` plans, and stops early at a failure or at the deadline.
    pub fn run(
        &mut self,
        stack: &Stack,
        triggers: &[&Trigger],
        cases: u64,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<Option<Suspect<Plan>>> {
        let started = Instant::now();
        let suspect = self.run_cases(stack, triggers, cases, deadline, tally);
        tally.seconds += started.elapsed().as_secs_f64();
        suspect
    }

    fn run_cases(
        &mut self,
        stack: &Stack,
        triggers: &[&Trigger],
        cases: u64,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<Option<Suspect<Plan>>> {
        if self.epoch.is_none() {
            self.epoch = self.begin(stack, triggers)?;
        }
        let Some(epoch) = &mut self.epoch else { return Ok(None) };
        let triggers = specialized(triggers, &epoch.profile.settings);
        for _ in 0..cases {
            let rechecks = self.epochs.is_multiple_of(RECHECK_EPOCHS)
                && epoch.history.len() + RECHECK_CASES >= EPOCH_CASES;
            let (plan, resolved) = generate(
                &mut self.entropy.draw(ENTROPY_BYTES),
                &epoch.profile,
                |step, resolved| {
                    let is_known = !rechecks && !triggers.is_empty() && {
                        let mut features = features::of_step(step, resolved, epoch.profile.ranks);
                        features::add_algorithm_tag(&mut features, step, &epoch.forced);
                        triggers.iter().any(|trigger| trigger.matches(&features))
                    };
                    tally.steps += 1;
                    tally.steps_avoided += u64::from(is_known);
                    !is_known
                },
            );
            let run = epoch.pool.run(stack, &plan, &resolved, Care::Searching)?;
            self.generated += 1;
            epoch.profile.is_basic = self.generated < BASIC_CASES;
            tally.cases += 1;
            tally.calls += run.calls;
            if run.verdict != Verdict::Pass {
                tally.inconclusive += u64::from(run.verdict.failure().is_none());
                return Ok(self.end(stack, plan, run.verdict));
            }
            epoch.exercised.add(&plan, &resolved);
            epoch.history.push(plan);
            if epoch.history.len() == EPOCH_CASES {
                return self.retire(stack);
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(None)
    }

    fn begin(&mut self, stack: &Stack, triggers: &[&Trigger]) -> Result<Option<Epoch>> {
        let options = &stack.options;
        self.epochs += 1;
        let mut bytes = self.entropy.draw(ENTROPY_BYTES);
        let dice = &mut Dice(&mut bytes);
        let is_early = self.generated < BASIC_CASES;
        let ranks = if !is_early && dice.percent(25) {
            dice.between(2, options.ranks).min(options.ranks)
        } else {
            options.ranks
        };
        let is_plain = is_early || options.as_installed || dice.percent(PLAIN_PERCENT);
        let mut settings = if is_plain { Settings::new() } else { stack.tuning.draw(dice, ranks) };
        if !self.epochs.is_multiple_of(RECHECK_EPOCHS * RECHECK_EPOCHS) {
            // A trigger of one clause can only be an algorithm that fails whatever it is given.
            let is_broken = |tag: String| {
                triggers.iter().any(|trigger| matches!(&trigger.0[..], [Clause::AnyOf(tags)] if tags.contains(&tag)))
            };
            settings.retain(|name, value| !is_broken(features::setting_tag(name, value)));
        }
        let Ok(pool) = await_ranks(stack, Pool::launch(stack, ranks, &settings)?)? else {
            return Ok(None);
        };
        let profile = Profile {
            ranks,
            conditions: Conditions::of(&settings),
            abilities: stack.abilities,
            max_bytes: options.max_bytes.min(Tuning::largest_message(&settings)),
            rank_budget: options.rank_budget(),
            limits: stack.tuning.limits(&settings),
            settings,
            is_basic: is_early,
        };
        let forced = features::forced_subjects(&profile.settings);
        Ok(Some(Epoch {
            pool,
            profile,
            forced,
            history: Vec::new(),
            exercised: Exercised::default(),
        }))
    }

    /// Ends the epoch with `MPI_Finalize`, which is where some damage first shows.
    pub fn retire(&mut self, stack: &Stack) -> Result<Option<Suspect<Plan>>> {
        let Some(epoch) = &mut self.epoch else { return Ok(None) };
        let plan = Plan {
            ranks: epoch.profile.ranks,
            settings: epoch.profile.settings.clone(),
            steps: vec![Step::Finalize],
        };
        let verdict = epoch.pool.run(stack, &plan, &plan.resolve(), Care::Confirming)?.verdict;
        Ok(self.end(stack, plan, verdict))
    }

    fn end(&mut self, stack: &Stack, case: Plan, verdict: Verdict) -> Option<Suspect<Plan>> {
        let epoch = self.epoch.take()?;
        self.coverage.add(stack, &epoch.exercised, &epoch.profile.settings, &epoch.pool.output());
        let Verdict::Fail(failure) = verdict else { return None };
        Some(Suspect { target: self.target, case, failure: *failure, history: epoch.history })
    }
}

/// The triggers that can fire under these settings, without the clauses that say so.
fn specialized(triggers: &[&Trigger], settings: &Settings) -> Vec<Trigger> {
    let set = BTreeSet::from_iter(features::setting_tags(settings));
    let settings_of = |clause: &Clause| match clause {
        Clause::AnyOf(tags) if tags.iter().all(|tag| tag.starts_with(SETTING)) => {
            Some(tags.clone())
        }
        _ => None,
    };
    let can_fire = |trigger: &&&Trigger| {
        trigger.0.iter().filter_map(settings_of).all(|tags| !tags.is_disjoint(&set))
    };
    let rest = |trigger: &&Trigger| {
        Trigger(trigger.0.iter().filter(|clause| settings_of(clause).is_none()).cloned().collect())
    };
    triggers.iter().filter(can_fire).map(rest).collect()
}
