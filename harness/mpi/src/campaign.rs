//! The MPI campaign, as triage and the program see it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::case::Plan;
use crate::explain::{self, Investigator, LiveTestbed, reproducer};
use crate::generate;
use crate::model::features;
use crate::model::settings::{self, Collective, DEVICE_COLLECTIVES, Settings};
use crate::random::Choices;
use crate::run::stack::{MpiOptions, Stack};
use crate::run::{Runner, setup};
use crate::search::{self, Explorer, SharedFailures, draw_settings};
use crate::sibling::Api;
use anyhow::{Context, Result, ensure};
use arbitrary::Unstructured;
use itertools::Itertools;
use layerfuzz_core::{
    Campaign, Case, CoverageKey, CoverageTable, Explanation, Exploration, Failure, Investigation,
    KnownFault, Layer, Reproducer, Round, StackLayer, Start, Suspect, Target, TargetId, Trigger,
    Verdict,
};

/// The share of mutants that force another algorithm. Each costs a launch.
const FORCING_PERCENT: usize = 4;
/// The most time for the variants of one trigger. They take a second or two where they all pass.
const TRIGGER_TIME: Duration = Duration::from_secs(15);

pub struct MpiCampaign {
    runner: Runner,
    explorers: Vec<Explorer>,
    indirect_triggers: Vec<(TargetId, features::Trigger)>,
    shared_failures: SharedFailures,
    /// From the latest investigation: a plan that fails without the layers above the one at fault.
    lowest_failure: Option<(Plan, Failure)>,
    /// From the latest investigation: how many runs its plan may need to fail.
    repeats: usize,
    copies: explain::Copies,
    /// Those of all findings so far.
    cause_keys: HashSet<(TargetId, String)>,
    rounds: u64,
    targets: Vec<Target>,
    left_out: Vec<String>,
}

impl MpiCampaign {
    /// Finds the stacks, and builds their workers if they are not cached.
    pub fn new(options: MpiOptions) -> Result<Self> {
        let (stacks, mut left_out) = setup::stacks(&options)?;
        left_out.extend(stacks.iter().filter_map(what_it_lacks));
        Self::of_stacks(stacks, left_out)
    }

    /// One campaign for each of two versions. Each searches only what the other can run too.
    pub fn comparable([old, new]: [MpiOptions; 2]) -> Result<[Self; 2]> {
        let only = |options| {
            let one = setup::stacks(options)?.0.into_iter().exactly_one().ok();
            one.context("a comparison takes two versions, and no further library")
        };
        let [mut old, mut new] = [only(&old)?, only(&new)?];
        ensure!(
            old.api() == new.api(),
            "{} and {} are no versions of one library",
            old.name,
            new.name
        );
        let left_out = [&old, &new].map(|stack| Vec::from_iter(what_it_lacks(stack)));
        old.capabilities.retain(|it| new.capabilities.contains(it));
        new.capabilities.clone_from(&old.capabilities);
        old.searched_tuning.keep_shared_with(&new.searched_tuning);
        new.searched_tuning.keep_shared_with(&old.searched_tuning);
        let [of_old, of_new] = left_out;
        Ok([Self::of_stacks(vec![old], of_old)?, Self::of_stacks(vec![new], of_new)?])
    }

    fn of_stacks(stacks: Vec<Stack>, left_out: Vec<String>) -> Result<Self> {
        let explorers =
            stacks.iter().enumerate().map(|(target, stack)| Explorer::new(target, stack));
        let explorers = explorers.collect_vec();
        let is_idle = |it: &Explorer| it.scheduler.shares.is_empty();
        ensure!(
            stacks.is_empty() || !explorers.iter().all(is_idle),
            "--only and --skip leave nothing that these libraries can run. {}",
            left_out.join(" ")
        );
        Ok(Self {
            targets: stacks
                .iter()
                .map(|stack| Target { name: stack.name.clone(), requested: stack.is_named() })
                .collect(),
            explorers,
            cause_keys: HashSet::new(),
            runner: Runner::new(stacks),
            indirect_triggers: Vec::new(),
            shared_failures: SharedFailures::default(),
            lowest_failure: None,
            repeats: 1,
            copies: explain::Copies::default(),
            rounds: 0,
            left_out,
        })
    }

    /// A variation on `parent`, for a fuzzer that keeps the corpus itself.
    pub fn vary(&self, parent: &Plan, bytes: &mut Unstructured<'_>) -> Plan {
        let random = &mut Choices(bytes);
        let (stack, mut settings) = (random.pick(&self.runner.stacks), parent.settings.clone());
        let transfers = parent.transfers().collect_vec();
        if !transfers.is_empty() && random.percent(FORCING_PERCENT) {
            let subject = Collective::of(random.pick(transfers));
            let drawn =
                draw_settings(&stack.tuning, random, parent.ranks, 100, |_, _| 0).into_iter();
            settings = Settings::from_iter(drawn.filter(|(name, _)| {
                name == DEVICE_COLLECTIVES || settings::collective(name) == Some(subject)
            }));
        }
        let profile = stack.profile(parent.ranks, settings);
        generate::plan(bytes, &profile, &parent.steps)
    }
}

fn what_it_lacks(stack: &Stack) -> Option<String> {
    let lacks = stack.lacks();
    (!lacks.is_empty()).then(|| format!("{} has no {}.", stack.name, lacks.join(", no ")))
}

impl Campaign for MpiCampaign {
    type Case = Plan;

    fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// All other layers are a stack's own.
    fn stack(&self, target: TargetId) -> Vec<StackLayer> {
        let stack = &self.runner.stacks[target];
        let single_copy =
            (stack.api() == Api::Mpi || stack.runs_on_ucx()).then_some(explain::SINGLE_COPY);
        let shared = single_copy.into_iter().chain(stack.runs_on_ucx().then_some(explain::UCX));
        let layer = |name: &str| StackLayer {
            layer: Layer::Transport,
            implementation: name.to_owned(),
            component: String::new(),
        };
        shared.map(layer).collect()
    }

    fn left_out(&self) -> Vec<String> {
        self.left_out.clone()
    }

    /// What one stack has is no typo, though another version may lack it.
    fn typo_in(&self, plan: &Plan) -> Option<String> {
        plan.settings.iter().find_map(|(name, value)| {
            let setting = Settings::from([(name.clone(), value.clone())]);
            let readers = self.runner.stacks.iter().filter(|stack| stack.family.understands(name));
            let unknown: Option<Vec<_>> =
                readers.map(|stack| stack.unknown_setting(&setting)).collect();
            unknown?.into_iter().find(|unknown| unknown.is_typo).map(|unknown| unknown.message)
        })
    }

    fn with_forced_settings(&self, mut plan: Plan) -> Plan {
        plan.settings.extend(self.runner.stacks.iter().flat_map(Stack::forced_settings));
        plan
    }

    fn is_selected(&self, plan: &Plan) -> bool {
        let mut steps = plan.steps.iter().zip(plan.resolve());
        let mut selections = self.runner.stacks.iter().map(|stack| &stack.options.selection);
        selections.next().is_none_or(|selection| {
            steps.all(|(step, resolved)| {
                selection.admits_step(step.transfer(), step.constructor(), &resolved.comm)
            })
        })
    }

    fn steer_around(&mut self, _: TargetId, plan: &Plan, failure: &Failure) -> bool {
        self.shared_failures.add(plan, failure);
        true
    }

    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Plan>> {
        self.runner.suspend();
        let avoid =
            round.avoid.iter().map(|it| (it.target, features::Trigger::from_text(&it.trigger)));
        let mut triggers = avoid.filter_map(|(target, it)| Some((target, it?))).collect_vec();
        triggers.extend(self.indirect_triggers.iter().cloned());
        for (target, explorer) in self.explorers.iter_mut().enumerate() {
            let own = triggers.iter().filter(|(own, _)| *own == target);
            let own = own.map(|(_, trigger)| trigger.clone());
            explorer.set_triggers(own.chain(self.shared_failures.triggers(self.rounds)).collect());
        }
        self.rounds += 1;
        let mut found =
            search::run_round(&mut self.explorers, &self.runner.stacks, round, self.rounds)?;
        for (tally, stack) in found.tallies.iter_mut().zip(&mut self.runner.stacks) {
            *tally += &std::mem::take(stack.launches.get_mut().expect("no holder panics"));
        }
        Ok(found)
    }

    fn resume(&mut self, corpus: Vec<Plan>, _: &[CoverageTable]) {
        let explorers = self.explorers.iter_mut().zip(&self.runner.stacks);
        explorers.for_each(|(explorer, stack)| explorer.scheduler.resume(stack, &corpus));
    }

    fn measure(&mut self, cases: &[Plan]) -> Result<Vec<Vec<CoverageKey>>> {
        let mut keys = cases.iter().map(Plan::coverage_keys).collect_vec();
        for stack in self.runner.stacks.iter().filter(|stack| stack.is_instrumented()) {
            search::add_edges(stack, cases, &mut keys)?;
        }
        Ok(keys)
    }

    fn take_edges(&mut self) -> Vec<CoverageKey> {
        std::mem::take(&mut self.runner.edges)
    }

    fn run(&mut self, target: TargetId, case: &Plan, start: Start) -> Result<Verdict> {
        self.runner.run(target, case, start)
    }

    fn output(&self) -> Option<String> {
        Some(self.runner.output.clone())
    }

    /// One mistake can crash one version and corrupt data in the next. So a variant that uses
    /// nothing more than the plan and its trigger counts with any symptom.
    fn fuzz_trigger(
        &mut self,
        target: TargetId,
        plan: &Plan,
        fault: &KnownFault<'_>,
    ) -> Result<Option<(Plan, Failure)>> {
        let Some(mut trigger) = features::Trigger::from_text(fault.trigger) else {
            return Ok(None);
        };
        if fault.keeps_to_its_functions {
            trigger = generate::with_functions_of(plan, trigger);
        }
        let deadline = Instant::now() + TRIGGER_TIME;
        for variant in generate::variants_within(plan, &trigger) {
            let is_the_fault = |it: &Failure| !variant.uses_more || it.symptom == fault.symptom;
            if Instant::now() > deadline {
                break;
            }
            if self.run(target, &variant.plan, Start::Warm)?.failure().is_some_and(is_the_fault)
                && let Verdict::Fail(failure) = self.run(target, &variant.plan, Start::Fresh)?
                && is_the_fault(&failure)
            {
                return Ok(Some((variant.plan, *failure)));
            }
        }
        Ok(None)
    }

    fn investigate(
        &mut self,
        target: TargetId,
        case: &Plan,
        failure: &Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Result<Investigation> {
        let testbed = &mut LiveTestbed::new(&mut self.runner);
        let investigator = Investigator::new(testbed, target, case, failure, repeats, deadline);
        let (mut investigation, lowest_failure) = explain::investigate(investigator)?;
        (self.lowest_failure, self.repeats) = (lowest_failure, repeats);
        investigation.explanation.configuration = Some(self.runner.stacks[target].configuration());
        Ok(investigation)
    }

    fn locate(
        &mut self,
        target: TargetId,
        plan: &Plan,
        failure: &Failure,
        layer: Layer,
        repeats: usize,
        explanation: &mut Explanation,
    ) -> Result<()> {
        explanation.stack_traces.clone_from(&failure.stack_traces);
        let focus = plan.focus();
        let lowest = self.lowest_failure.take().filter(|_| layer != Layer::Collective);
        let (plan, failure) = lowest.as_ref().map_or((plan, failure), |it| (&it.0, &it.1));
        let forced = self.runner.stacks[target].family.own_settings(&plan.settings);
        let fault =
            explain::Fault { api: self.runner.stacks[target].api(), plan, failure, layer, forced };
        explain::locate(&mut self.runner, target, &fault, repeats, explanation)?;
        let keys = explanation.cause_keys.iter();
        if keys.filter(|key| !self.cause_keys.insert((target, (*key).clone()))).count() == 0 {
            self.explorers[target].scheduler.shares.add_cause(focus);
        }
        let for_all_calls = self.copies.add(target, plan, failure.symptom, &explanation.cause_keys);
        let avoided = for_all_calls.into_iter().chain(explain::same_cause(&fault));
        self.indirect_triggers.extend(avoided.map(|trigger| (target, trigger)));
        Ok(())
    }

    fn reproducer(
        &mut self,
        target: TargetId,
        case: &Plan,
        failure: &Failure,
        _culprit: Layer,
        passes_on: &[String],
    ) -> Result<Reproducer> {
        // It runs on two stacks at once.
        self.runner.make_room(target, 2 * case.ranks);
        let stacks = &self.runner.stacks;
        // A program is written in the calls of one library.
        let is_healthy =
            |it: &&Stack| passes_on.contains(&it.name) && it.api() == stacks[target].api();
        // Another version of the same library may have the same race, and have passed by chance.
        let may_share_race = |it: &&Stack| case.has_threads() && it.family == stacks[target].family;
        reproducer::make(
            &stacks[target],
            stacks.iter().filter(is_healthy).min_by_key(may_share_race),
            case,
            failure,
            self.repeats,
        )
    }

    fn note_triggers(&mut self, suspect: &Suspect<Plan>, triggers: &[Trigger]) {
        let triggers = triggers.iter().filter_map(features::Trigger::from_text).collect_vec();
        let indirect = search::indirect_trigger(suspect, &triggers);
        self.indirect_triggers.extend(indirect.map(|trigger| (suspect.target, trigger)));
    }

    fn coverage(&self) -> Vec<CoverageTable> {
        self.explorers.iter().flat_map(|explorer| explorer.scheduler.coverage()).collect()
    }

    fn suspend(&mut self) -> Result<Vec<Suspect<Plan>>> {
        self.runner.suspend();
        let retired = self
            .explorers
            .iter_mut()
            .zip(&self.runner.stacks)
            .map(|(explorer, stack)| explorer.finalize(stack));
        retired.flatten_ok().collect()
    }
}
