//! The scheduler: which settings the next pool gets, and which plans it runs.

mod launch;

use layerfuzz_core::{CoverageTable, Entropy, Symptom, Tally, TargetId, Verdict};

use super::avoid::Avoided;
use super::back_off::{BackOff, Candidate};
use super::corpus::{Corpus, Passed};
use super::coverage::{Coverage, Exercised};
use super::novelty::Novelty;
use super::shares::{Shares, plan_cost, width_cost};
use super::soak::Soak;
use super::stages::Stages;
use crate::case::coverage_keys::Forced;
use crate::case::{Lowered, Plan, Step};
use crate::generate::{ENTROPY_BYTES, Generated, Profile, generate};
use crate::model::features::{Features, Trigger};
use crate::model::settings;
use crate::model::{Exchange, Settings};
use crate::random::{Choices, Focus, Stage};
use crate::run::pool::BatchResult;
use crate::run::stack::Stack;
use crate::run::stack::memory::{HUGE_BUDGET, HUGE_MESSAGE, allows_huge_messages};

/// Enough to pay for the launch, and few enough to replay as a history.
const EPOCH_PLANS: usize = 1200;
/// An epoch that forces settings is shorter, since other algorithms wait for their turn.
const FORCED_EPOCH_PLANS: usize = 250;
/// Enough that sending them costs little, and few enough that little is wasted when one fails.
pub const BATCH_PLANS: usize = 32;
/// The share of forced epochs that keep to common features. They then end on the bugs of their
/// algorithms, and not on those of rare datatypes.
const COMMON_PERCENT: usize = 50;
/// The least and the most share of the collectives whose algorithm a launch forces. It falls while
/// forced epochs fail within their first batch, since the sound algorithms then get no plans.
const FORCED_PERCENT: [usize; 2] = [30, 85];
/// In one of this many epochs, the last plans do not avoid the known triggers. As they are the
/// last, any damage that they do fails no other plan.
const RECHECK_EPOCHS: u64 = 8;
const RECHECK_PLANS: usize = 10;
/// The share of plans that are mutants from the corpus. Edges say more of a plan than features do.
const MUTANT_PERCENT: usize = 15;
const MUTANT_PERCENT_WITH_EDGES: usize = 25;
/// Where edges are counted, an epoch ends after this many plans without a new one. Each new edge
/// extends the epoch by a few plans only, because polling loops hit new edges by chance.
const PLANS_WITHOUT_EDGES: u64 = 60;
const PLANS_PER_NEW_EDGE: u64 = 3;
/// There, a plan costs far more to run than to generate, so it is the best of this many.
const CANDIDATES_WITH_EDGES: usize = 4;
/// An epoch on many ranks is slow, so it is short.
const WIDE_PLANS: usize = 64;
const WIDE_MAX_BYTES: u64 = 128 << 10;
/// A message past 2 GiB takes seconds, so one is sent after this many plans of collectives.
const PLANS_PER_HUGE_MESSAGE: u64 = 15_000;

pub struct Scheduler {
    entropy: Entropy,
    epochs: u64,
    stages: Stages,
    soak: Soak,
    pub shares: Shares,
    huge_messages: u64,
    /// The plans since the early stages, and how many of those had nothing forced.
    late_plans: u64,
    late_plain_plans: u64,
    forced_percent: usize,
    triggers: Vec<Trigger>,
    back_off: BackOff,
    coverage: Coverage,
    corpus: Corpus,
    novelty: Novelty,
    /// Plans that have joined the corpus, and are not yet stored.
    pub interesting: Vec<Plan>,
    /// Stored plans whose edges are not yet known. Those of one launch are next to each other.
    unmeasured: Vec<Plan>,
}

pub struct Epoch {
    pub profile: Profile,
    focus: Focus,
    forced: Forced,
    avoided: Avoided,
    /// It runs stored plans, and ends with the last of them.
    is_replay: bool,
    /// It forces more than the user does.
    has_drawn_settings: bool,
    keeps_to_common: bool,
    rechecks: bool,
    plans_left: usize,
    passed: usize,
    plans_without_edges: u64,
    exercised: Exercised,
}

/// A plan that is ready to run.
pub struct Scheduled {
    pub plan: Lowered,
    features: Vec<Features>,
}

impl Scheduler {
    pub fn new(target: TargetId, stack: &Stack) -> Self {
        Self {
            entropy: Entropy::new(stack.options.seed.wrapping_mul(64).wrapping_add(target as u64)),
            epochs: 0,
            stages: Stages::new(&stack.profile(stack.options.ranks, Settings::new())),
            shares: Shares::new(&stack.foci(&stack.capabilities)),
            soak: Soak::default(),
            huge_messages: 0,
            late_plans: 0,
            late_plain_plans: 0,
            forced_percent: FORCED_PERCENT[1],
            triggers: Vec::new(),
            back_off: BackOff::default(),
            coverage: Coverage::new(stack),
            corpus: Corpus::default(),
            novelty: Novelty::default(),
            interesting: Vec::new(),
            unmeasured: Vec::new(),
        }
    }

    /// Takes up the plans of an earlier run. An instrumented library must run them again.
    pub fn resume(&mut self, stack: &Stack, corpus: &[Plan]) {
        let own = corpus.iter().filter(|it| stack.family.own_settings(&it.settings) == it.settings);
        for plan in own.filter(|plan| plan.ranks <= stack.options.ranks && !plan.finalizes()) {
            let Generated { steps, resolved, features } = plan.into();
            if stack.obstacle(plan, &resolved, &plan.settings).is_some() {
                continue;
            }
            if stack.edges > 0 {
                self.unmeasured.push(plan.clone());
                continue;
            }
            let (ranks, settings, forced) =
                (plan.ranks, &plan.settings, &Forced::new(&plan.settings));
            let (steps, resolved, features) = (&steps[..], &resolved[..], &features[..]);
            self.corpus.observe(&Passed {
                ranks,
                settings,
                forced,
                steps,
                resolved,
                features,
                edges: &[],
            });
        }
        self.unmeasured.sort_by(|a, b| (a.ranks, &a.settings).cmp(&(b.ranks, &b.settings)));
    }

    /// The triggers to steer around from now on, in the running epoch too.
    pub fn set_triggers(&mut self, triggers: Vec<Trigger>, running: Option<&mut Epoch>) {
        self.novelty.set_triggers(&triggers);
        if let Some(epoch) = running {
            epoch.avoided = Avoided::new(&triggers, &epoch.profile.settings);
        }
        self.triggers = triggers;
    }

    pub fn next_epoch(&mut self, stack: &Stack) -> Epoch {
        self.epochs += 1;
        let stored = self.unmeasured.last().map(|plan| (plan.ranks, plan.launch_settings()));
        let is_replay = stored.is_some();
        let focus = if self.is_early() { Focus::Collectives } else { self.shares.next() };
        let is_huge = !is_replay && focus == Focus::Collectives && self.takes_huge_turn(stack);
        let huge = is_huge.then(|| (2, Settings::new()));
        let (ranks, settings) = stored.or(huge).unwrap_or_else(|| self.draw_launch(stack, focus));
        let has_drawn_settings = !settings.is_empty();
        let (ranks, settings) = match is_replay {
            true => (ranks, settings),
            false => launch::with_forced_settings(stack, ranks, settings),
        };
        self.coverage.add_launch(&settings);
        // Another component has its own code for every kind of communicator.
        let may_be_common = focus == Focus::Collectives
            && has_drawn_settings
            && !settings.keys().any(|it| settings::is_component(it));
        let mut profile =
            Profile { foci: vec![focus], is_huge, ..stack.profile(ranks, settings.clone()) };
        if self.is_early() {
            profile.other_foci = vec![focus];
        }
        let mut plans = match focus {
            Focus::Collectives if has_drawn_settings => FORCED_EPOCH_PLANS,
            // A sibling's plans are slower, so its other settings would wait too long.
            Focus::Collectives if stack.api().sibling().is_some() => EPOCH_PLANS / 3,
            Focus::Collectives => EPOCH_PLANS,
            _ => EPOCH_PLANS / 4 / plan_cost(focus),
        };
        if is_huge {
            (profile.max_bytes, profile.rank_budget, plans) = (HUGE_MESSAGE, HUGE_BUDGET, 1);
        } else if ranks > stack.options.ranks {
            (profile.max_bytes, plans) = (profile.max_bytes.min(WIDE_MAX_BYTES), WIDE_PLANS);
        }
        Epoch {
            focus,
            forced: Forced::new(&settings),
            avoided: Avoided::new(&self.triggers, &settings),
            is_replay,
            has_drawn_settings,
            keeps_to_common: may_be_common
                && Choices(&mut self.entropy.draw(1)).percent(COMMON_PERCENT),
            rechecks: self.epochs.is_multiple_of(RECHECK_EPOCHS),
            plans_left: plans,
            passed: 0,
            plans_without_edges: 0,
            exercised: Exercised::default(),
            profile,
        }
    }

    /// Up to `most` plans. If there are none, the epoch is over.
    pub fn next_batch(
        &mut self,
        stack: &Stack,
        epoch: &mut Epoch,
        most: usize,
        tally: &mut Tally,
    ) -> Vec<Scheduled> {
        // Edges are read after each batch, and each plan of the tour depends on the last one.
        let size = if stack.edges > 0 || self.is_touring(epoch) {
            1
        } else {
            let cost = plan_cost(epoch.focus) * width_cost(epoch.profile.ranks);
            most.min((BATCH_PLANS / cost).max(1))
        };
        let ranks = epoch.profile.ranks;
        let plans = std::iter::from_fn(|| self.next_plan(stack, epoch, tally)).take(size);
        let lower = |Generated { steps, resolved, features }| Scheduled {
            plan: stack.api().lower(ranks, steps, resolved),
            features,
        };
        plans.map(lower).collect()
    }

    /// Takes note of a batch that has run.
    pub fn observe(
        &mut self,
        stack: &Stack,
        epoch: &mut Epoch,
        batch: &[Scheduled],
        result: &BatchResult,
        tally: &mut Tally,
    ) {
        for (index, Scheduled { plan, features }) in batch[..=result.last].iter().enumerate() {
            let has_passed = index < result.last || result.verdict == Verdict::Pass;
            let failing_step =
                result.verdict.failure().filter(|_| !has_passed).and_then(|it| it.step);
            let steps = plan.steps.iter().zip(features);
            self.shares.add_plan(epoch.focus);
            if epoch.focus == Focus::Collectives {
                self.stages.observe(steps.take(failing_step.map_or(usize::MAX, |step| step + 1)));
            }
            let Profile { ranks, ref settings, .. } = epoch.profile;
            if epoch.focus == Focus::Collectives && !self.is_early() {
                self.late_plans += 1;
                self.late_plain_plans += u64::from(!epoch.has_drawn_settings);
            }
            let reached = if has_passed { usize::MAX } else { failing_step.map_or(0, |it| it + 1) };
            epoch.exercised.add(plan, reached);
            if !has_passed {
                if let Some(index) = failing_step.filter(|_| !epoch.outlives(result)) {
                    self.back_off
                        .add_failure(&epoch.candidate(&plan.steps[index], &features[index]));
                }
                let failing = failing_step.and_then(|step| plan.steps[step].transfer());
                return self.coverage.add_failure(settings, failing);
            }
            epoch.passed += 1;
            self.soak.note_pass(&plan.steps);
            let (steps, resolved, edges) = (&plan.steps[..], &plan.resolved[..], &result.edges[..]);
            let forced = &epoch.forced;
            let added = self.corpus.observe(&Passed {
                ranks,
                settings,
                forced,
                steps,
                resolved,
                features,
                edges,
            });
            tally.edges += added.edges;
            self.interesting.extend(added.entry.filter(|_| !epoch.is_replay));
            if follows_edges(stack) {
                self.count_new_edges(epoch, added.edges);
            }
        }
    }

    /// `output` is what the ranks printed. It is `None` if they did not start.
    pub fn end_epoch(&mut self, stack: &Stack, epoch: &Epoch, output: Option<&str>) {
        let width = (epoch.profile.ranks as f64 / stack.options.ranks as f64).max(1.0);
        self.shares.add_epoch(epoch.focus, epoch.passed, width * width);
        if epoch.focus == Focus::Collectives && epoch.has_drawn_settings {
            let [least, most] = FORCED_PERCENT;
            let percent = self.forced_percent;
            let next = if epoch.passed < BATCH_PLANS { percent * 3 / 4 } else { percent * 5 / 4 };
            self.forced_percent = next.clamp(least, most);
        }
        match output {
            Some(output) => {
                self.coverage.add(stack, &epoch.exercised, &epoch.profile.settings, output)
            }
            None => drop(self.unmeasured.pop()),
        }
    }

    pub fn coverage(&self) -> impl Iterator<Item = CoverageTable> {
        self.coverage.tables()
    }

    /// Until the early stages are over, all epochs go to collectives.
    fn is_early(&self) -> bool {
        self.shares.has(Focus::Collectives) && self.stages.is_early()
    }

    fn is_touring(&self, epoch: &Epoch) -> bool {
        epoch.focus == Focus::Collectives && self.stages.is_touring()
    }

    fn takes_huge_turn(&mut self, stack: &Stack) -> bool {
        let is_due = self.late_plans / PLANS_PER_HUGE_MESSAGE > self.huge_messages;
        self.huge_messages += u64::from(is_due);
        is_due
            && stack.options.may_be_huge
            && stack.api().sibling().is_none()
            && stack.is_placed_by_us()
            && !stack.is_instrumented()
            && allows_huge_messages()
    }

    fn count_new_edges(&mut self, epoch: &mut Epoch, new_edges: u64) {
        let without =
            (epoch.plans_without_edges + 1).saturating_sub(new_edges * PLANS_PER_NEW_EDGE);
        epoch.plans_without_edges = if without > PLANS_WITHOUT_EDGES { 0 } else { without };
        if without > PLANS_WITHOUT_EDGES && self.is_early() {
            self.stages.skip_ahead();
        } else if without > PLANS_WITHOUT_EDGES {
            epoch.plans_left = 0;
        }
    }

    fn next_plan(
        &mut self,
        stack: &Stack,
        epoch: &mut Epoch,
        tally: &mut Tally,
    ) -> Option<Generated> {
        if epoch.is_replay {
            return self.next_stored(epoch, tally);
        }
        epoch.plans_left = epoch.plans_left.checked_sub(1)?;
        if epoch.profile.is_huge {
            return self.huge_plan(stack, epoch, tally);
        }
        while self.is_touring(epoch) {
            let plan = self.generate(stack, epoch, tally);
            if plan
                .steps
                .iter()
                .zip(&plan.features)
                .any(|(step, it)| self.stages.is_untried(step, it))
            {
                return Some(plan);
            }
        }
        if !follows_edges(stack) {
            let plan = self.generate(stack, epoch, tally);
            return Some(self.soak_in_place_of(&plan, stack, epoch, tally).unwrap_or(plan));
        }
        let candidates =
            (0..CANDIDATES_WITH_EDGES).map(|_| self.generate(stack, epoch, tally)).collect();
        Some(self.novelty.choose(candidates, &epoch.forced))
    }

    /// Forced algorithms, wide pools and instrumented libraries can be too slow for a soak.
    fn soak_in_place_of(
        &mut self,
        plan: &Generated,
        stack: &Stack,
        epoch: &Epoch,
        tally: &mut Tally,
    ) -> Option<Generated> {
        let ranks = epoch.profile.ranks;
        let is_slow =
            epoch.has_drawn_settings || ranks > stack.options.ranks || stack.is_instrumented();
        if is_slow || !self.stages.is_past_the_basics() {
            return None;
        }
        let soak = self.soak.derive(plan, ranks)?;
        let is_admitted =
            soak.steps.iter().zip(&soak.features).all(|(step, it)| epoch.admits(step, it, tally));
        is_admitted.then_some(soak)
    }

    fn huge_plan(
        &mut self,
        stack: &Stack,
        epoch: &mut Epoch,
        tally: &mut Tally,
    ) -> Option<Generated> {
        const TRIES: usize = 200;
        let is_huge = |plan: &Generated| {
            let mut exchanges = plan.resolved.iter().flat_map(|it| &it.exchange);
            exchanges.any(Exchange::is_huge)
                && plan.steps.iter().filter_map(Step::transfer).all(|it| it.repeat == 1)
        };
        (0..TRIES).map(|_| self.generate(stack, epoch, tally)).find(is_huge)
    }

    fn next_stored(&mut self, epoch: &Epoch, tally: &mut Tally) -> Option<Generated> {
        let launch = (epoch.profile.ranks, &epoch.profile.settings);
        let stored = std::iter::from_fn(|| {
            self.unmeasured.pop_if(|it| (it.ranks, &it.launch_settings()) == launch)
        });
        stored.map(|plan| Generated::from(&plan)).find(|plan| {
            plan.steps.iter().zip(&plan.features).all(|(step, it)| epoch.admits(step, it, tally))
        })
    }

    fn generate(&mut self, stack: &Stack, epoch: &mut Epoch, tally: &mut Tally) -> Generated {
        let mut bytes = self.entropy.draw(ENTROPY_BYTES);
        let random = &mut Choices(&mut bytes);
        let stage = match epoch.focus {
            _ if epoch.profile.is_huge => Stage::COMMON,
            Focus::Collectives => self.stages.draw(random),
            focus => self.shares.draw_stage(focus, random),
        };
        epoch.profile.stage = if epoch.keeps_to_common { Stage::COMMON } else { stage };
        let mutates = epoch.profile.stage == Stage::ALL && random.percent(mutant_percent(stack));
        let parent =
            mutates.then(|| self.corpus.pick(random, epoch.focus, Some(&epoch.forced))).flatten();
        let parent = parent.map_or(&[][..], |parent| &parent.steps);
        generate(&mut bytes, &epoch.profile, parent, &mut |step, features| {
            let is_off_tour =
                stage == Stage::EVERY_STEP && !self.stages.belongs_on_tour(step, features);
            !is_off_tour
                && epoch.admits(step, features, tally)
                && self.back_off.admits(&epoch.candidate(step, features))
        })
    }
}

impl Epoch {
    /// Wrong data in a window, a file or a status seldom harms later plans, and is far too common to
    /// pay for a launch each time.
    pub fn outlives(&self, result: &BatchResult) -> bool {
        let is_wrong =
            result.verdict.failure().is_some_and(|it| it.symptom == Symptom::WrongResult);
        is_wrong && result.is_complete && matches!(self.focus, Focus::OneSided | Focus::Files)
    }

    fn candidate<'a>(&'a self, step: &'a Step, features: &'a Features) -> Candidate<'a> {
        Candidate { focus: self.focus, settings: &self.profile.settings, step, features }
    }

    /// Whether the step may run, or matches a known trigger. Either way it is counted.
    fn admits(&self, step: &Step, features: &Features, tally: &mut Tally) -> bool {
        let is_forced = step.transfer().is_some_and(|it| self.forced.algorithm(it).is_some());
        let rechecks = self.rechecks && self.plans_left < RECHECK_PLANS;
        let is_avoided = !rechecks && self.avoided.covers(features, is_forced);
        tally.steps += 1;
        tally.steps_avoided += u64::from(is_avoided);
        !is_avoided
    }
}

fn follows_edges(stack: &Stack) -> bool {
    stack.edges > 0 && !stack.options.blind
}

fn mutant_percent(stack: &Stack) -> usize {
    match stack.edges {
        _ if stack.options.blind => 0,
        0 => MUTANT_PERCENT,
        _ => MUTANT_PERCENT_WITH_EDGES,
    }
}
