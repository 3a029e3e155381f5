//! The search on one stack: epochs of generated plans, each in one pool with its own settings.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, bail};
use layerfuzz_core::{Clause, Entropy, Suspect, Tally, TargetId, Trigger, Verdict};

use crate::bench::{await_ranks, obstacle};
use crate::coverage::{Coverage, Exercised};
use crate::features::{self, SETTING};
use crate::generate::{Dice, ENTROPY_BYTES, Profile, Stage, generate};
use crate::guide::{Guide, bearing_on};
use crate::model::Resolved;
use crate::plan::{Call, Plan, Settings, Step, settings};
use crate::pool::{Care, Pool};
use crate::prospect::Prospector;
use crate::stack::Stack;

/// Enough to pay for the launch, and few enough to replay as a history.
const EPOCH_CASES: usize = 1200;
/// An epoch that forces settings is shorter, since other algorithms wait for their turn.
const FORCED_EPOCH_CASES: usize = 250;
/// Forced epochs that keep to common features, and so end on their algorithms' own bugs.
const COMMON_PERCENT: usize = 50;
/// The share of plans that run with nothing forced, once the early stages are over. A share of the
/// epochs would leave each algorithm a few dozen calls, since forced epochs are short and fail early.
const PLAIN_PERCENT: u64 = 30;
/// Now and then, an epoch's last cases recheck the known triggers. Damage then misleads no others.
const RECHECK_EPOCHS: u64 = 8;
const RECHECK_CASES: usize = 10;
/// The share of plans that vary one from the corpus. Edges say more of a plan than features do.
const VARIED_PERCENT: usize = 15;
const VARIED_PERCENT_WITH_EDGES: usize = 25;
/// Where edges are counted, an epoch ends once this many plans have gone by that no new edge paid
/// for. One pays for only a few, since polling code gives a trickle of them by chance.
const DRY_CASES: u64 = 60;
const CASES_FOR_AN_EDGE: u64 = 3;
/// There, a plan costs far more to run than to generate, so it is the most promising of this many.
const DRAFTS_WITH_EDGES: usize = 4;

pub struct Explorer {
    target: TargetId,
    entropy: Entropy,
    epochs: u64,
    epoch: Option<Epoch>,
    pub generated: u64,
    /// The plans since the early stages, and how many of those had nothing forced.
    late_plans: u64,
    late_plain_plans: u64,
    /// Moves on early where a stage has stopped taking new edges.
    stage: Stage,
    pub coverage: Coverage,
    guide: Guide,
    prospector: Prospector,
    /// Plans that have joined the corpus, and are not yet stored.
    pub interesting: Vec<Plan>,
    /// Stored plans whose edges are not yet known. Those of one launch are next to each other.
    stored: Vec<Plan>,
}

struct Epoch {
    pool: Pool,
    profile: Profile,
    forced: Vec<(Call, bool)>,
    length: usize,
    widest_stage: Stage,
    history: Vec<Plan>,
    exercised: Exercised,
    /// Plans that no new edge has paid for.
    dry: u64,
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
            late_plans: 0,
            late_plain_plans: 0,
            stage: Stage::Basic,
            coverage: Coverage::new(stack),
            guide: Guide::default(),
            prospector: Prospector::default(),
            interesting: Vec::new(),
            stored: Vec::new(),
        }
    }

    /// Takes up the plans of an earlier run. An instrumented library must run them again.
    pub fn resume(&mut self, stack: &Stack, corpus: &[Plan]) {
        for plan in corpus.iter().filter(|plan| stack.own_settings(&plan.settings) == plan.settings)
        {
            let resolved = plan.resolve();
            let fits = plan.ranks <= stack.options.ranks
                && !plan.steps.contains(&Step::Finalize)
                && obstacle(stack, plan, &resolved, &plan.settings).is_none();
            match stack.edges {
                _ if !fits => {}
                0 => drop(self.guide.observe(plan, &resolved, &[])),
                _ => self.stored.push(plan.clone()),
            }
        }
        self.stored.sort_by(|a, b| (a.ranks, &a.settings).cmp(&(b.ranks, &b.settings)));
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
        self.prospector.learn(triggers);
        let triggers = specialized(triggers, &epoch.profile.settings);
        for _ in 0..cases {
            let rechecks = self.epochs.is_multiple_of(RECHECK_EPOCHS)
                && epoch.history.len() + RECHECK_CASES >= epoch.length;
            let mut is_new_ground = |step: &Step, resolved: &Resolved| {
                let is_known = !rechecks && !triggers.is_empty() && {
                    let mut features = features::of_step(step, resolved, epoch.profile.ranks);
                    features::add_algorithm_tag(&mut features, step, &epoch.forced);
                    triggers.iter().any(|trigger| trigger.matches(&features))
                };
                tally.steps += 1;
                tally.steps_avoided += u64::from(is_known);
                !is_known
            };
            let launch = (epoch.profile.ranks, &epoch.profile.settings);
            let stored = self.stored.pop_if(|plan| (plan.ranks, &plan.settings) == launch);
            let is_stored = stored.is_some();
            let (plan, resolved) = match stored {
                Some(plan) => {
                    let resolved = plan.resolve();
                    if !plan.steps.iter().zip(&resolved).all(|(a, b)| is_new_ground(a, b)) {
                        continue;
                    }
                    (plan, resolved)
                }
                None => {
                    let mut drafts = Vec::new();
                    for _ in 0..if follows_edges(stack) { DRAFTS_WITH_EDGES } else { 1 } {
                        let mut bytes = self.entropy.draw(ENTROPY_BYTES);
                        let dice = &mut Dice(&mut bytes);
                        let varies = epoch.profile.stage == Stage::All
                            && dice.percent(varied_percent(stack));
                        let parent = varies.then(|| self.guide.pick(dice, Some(launch.1)));
                        let parent = parent.flatten().map_or(&[][..], |parent| &parent.steps);
                        drafts.push(generate(
                            &mut bytes,
                            &epoch.profile,
                            parent,
                            &mut is_new_ground,
                        ));
                    }
                    match follows_edges(stack) {
                        true => self.prospector.choose(drafts),
                        false => drafts.remove(0),
                    }
                }
            };
            let run = epoch.pool.run(stack, &plan, &resolved, Care::Searching)?;
            self.generated += 1;
            if self.stage == Stage::All {
                self.late_plans += 1;
                self.late_plain_plans += u64::from(plan.settings.is_empty());
            }
            tally.count(&run.verdict);
            tally.calls += run.calls;
            if run.verdict != Verdict::Pass {
                return Ok(self.end(stack, plan, run.verdict));
            }
            epoch.exercised.add(&plan, &resolved);
            let news = self.guide.observe(&plan, &resolved, &run.edges);
            tally.edges += news.edges;
            self.interesting.extend(news.entry.filter(|_| !is_stored));
            epoch.dry = (epoch.dry + 1).saturating_sub(news.edges * CASES_FOR_AN_EDGE);
            epoch.history.push(plan);
            let mut is_dry = follows_edges(stack) && epoch.dry > DRY_CASES;
            self.stage = self.stage.max(Stage::after(self.generated));
            if is_dry && self.stage != Stage::All {
                (self.stage, epoch.dry, is_dry) = (self.stage.next(), 0, false);
            }
            let is_replayed = is_stored
                && self.stored.last().is_none_or(|next| (next.ranks, &next.settings) != launch);
            epoch.profile.stage = self.stage.min(epoch.widest_stage);
            if (epoch.history.len() >= epoch.length && !is_stored) || is_dry || is_replayed {
                return self.retire(stack);
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(None)
    }

    /// The ranks and the settings of the next epoch.
    fn draw_launch(&mut self, stack: &Stack, triggers: &[&Trigger]) -> (usize, Settings) {
        let options = &stack.options;
        let mut bytes = self.entropy.draw(ENTROPY_BYTES);
        let dice = &mut Dice(&mut bytes);
        if self.stage != Stage::All {
            return (options.ranks, Settings::new());
        }
        let mut ranks = options.ranks;
        if dice.percent(25) {
            ranks = dice.between(2, ranks).min(ranks);
        }
        let is_plain =
            options.as_installed || self.late_plain_plans * 100 <= self.late_plans * PLAIN_PERCENT;
        let rechecks = self.epochs.is_multiple_of(RECHECK_EPOCHS * RECHECK_EPOCHS);
        // A trigger of one clause can only be an algorithm that fails whatever it is given.
        let is_broken = |name: &str, value: &str| {
            let tag = features::setting_tag(name, value);
            let names_it =
                |it: &&Trigger| matches!(&it.0[..], [Clause::AnyOf(tags)] if tags.contains(&tag));
            !rechecks && triggers.iter().any(names_it)
        };
        let wear = |name: &str, value: &str| match options.blind {
            _ if is_broken(name, value) => u64::MAX,
            true => 0,
            false => self.coverage.wear(name, value),
        };
        let mut settings =
            if is_plain { Settings::new() } else { stack.tuning.draw(dice, ranks, wear) };
        // A rare edge may lie in an algorithm that only these settings select.
        if stack.edges > 0
            && dice.percent(varied_percent(stack))
            && let Some(parent) = self.guide.pick(dice, None)
        {
            ranks = parent.ranks;
            settings = stack.tuning.draw(dice, ranks, wear);
            settings.retain(|_, _| !options.as_installed);
            settings.extend(bearing_on(parent));
        }
        settings.retain(|name, value| {
            !is_broken(name, value) && stack.overriding_variable(name, value).is_none()
        });
        for fan_out in stack.conditions(&settings).unfit_fan_outs {
            settings.remove(&fan_out);
        }
        (ranks, settings)
    }

    fn begin(&mut self, stack: &Stack, triggers: &[&Trigger]) -> Result<Option<Epoch>> {
        self.epochs += 1;
        let stored = self.stored.last().map(|plan| (plan.ranks, plan.settings.clone()));
        let (ranks, settings) = stored.unwrap_or_else(|| self.draw_launch(stack, triggers));
        if let Some(reason) = stack.conditions(&Settings::new()).broken_by_launch(ranks) {
            bail!(
                "{} cannot be fuzzed on {ranks} ranks with the settings given: {reason}",
                stack.name
            );
        }
        let Ok(pool) = await_ranks(stack, Pool::launch(stack, ranks, &settings)?)? else {
            self.stored.pop();
            return Ok(None);
        };
        // Another component has its own code for every kind of communicator.
        let is_common = Dice(&mut self.entropy.draw(1)).percent(COMMON_PERCENT)
            && !settings.keys().any(|name| settings::is_component(name));
        let (length, widest_stage) = match settings.is_empty() {
            true => (EPOCH_CASES, Stage::All),
            false => (FORCED_EPOCH_CASES, if is_common { Stage::Common } else { Stage::All }),
        };
        let stage = self.stage.min(widest_stage);
        let profile = Profile { stage, ..Profile::of(stack, ranks, settings) };
        let forced = features::forced_subjects(&profile.settings);
        Ok(Some(Epoch {
            pool,
            profile,
            forced,
            length,
            widest_stage,
            history: Vec::new(),
            exercised: Exercised::default(),
            dry: 0,
        }))
    }

    /// Ends the epoch with `MPI_Finalize`, which is where some damage first shows.
    pub fn retire(&mut self, stack: &Stack) -> Result<Option<Suspect<Plan>>> {
        let Some(epoch) = &mut self.epoch else { return Ok(None) };
        let (plan, verdict) = epoch.pool.finalize(stack)?;
        Ok(self.end(stack, plan, verdict))
    }

    fn end(&mut self, stack: &Stack, case: Plan, verdict: Verdict) -> Option<Suspect<Plan>> {
        let epoch = self.epoch.take()?;
        self.coverage.add(stack, &epoch.exercised, &epoch.profile.settings, &epoch.pool.output());
        let Verdict::Fail(failure) = verdict else { return None };
        Some(Suspect { target: self.target, case, failure: *failure, history: epoch.history })
    }
}

fn follows_edges(stack: &Stack) -> bool {
    stack.edges > 0 && !stack.options.blind
}

fn varied_percent(stack: &Stack) -> usize {
    match stack.edges {
        _ if stack.options.blind => 0,
        0 => VARIED_PERCENT,
        _ => VARIED_PERCENT_WITH_EDGES,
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
