//! The MPI campaign, as triage and the program see it.

use std::time::Instant;

use anyhow::Result;
use arbitrary::Unstructured;
use itertools::Itertools;
use layerfuzz_core::{
    Avoid, Campaign, Case, CoverageKey, CoverageTable, Exploration, Failure, Investigation, Layer,
    Reproducer, Round, StackLayer, Start, Suspect, Tally, Target, TargetId, Trigger, Verdict,
};

use crate::bench::Bench;
use crate::detour::detour;
use crate::explore::Explorer;
use crate::features::tuned_subject;
use crate::generate::{Dice, Profile, generate};
use crate::plan::{Settings, Step, settings};
use crate::shrink::keeping;
use crate::stack::DEVICE_COLLECTIVES;
use crate::{MpiOptions, Plan, investigate, measure, reproducer, setup};

/// How many plans one stack runs before the next has its turn.
const TURN_CASES: u64 = 100;
/// Variations that force another algorithm. Each costs a launch.
const FORCING_PERCENT: usize = 4;

pub struct MpiCampaign {
    bench: Bench,
    explorers: Vec<Explorer>,
    detours: Vec<Avoid>,
    targets: Vec<Target>,
    left_out: Vec<String>,
}

impl MpiCampaign {
    /// Finds the stacks, and builds their workers if they are not cached.
    pub fn new(options: MpiOptions) -> Result<Self> {
        let (stacks, mut left_out) = setup::stacks(&options)?;
        for stack in stacks.iter().filter(|stack| !stack.lacks().is_empty()) {
            left_out.push(format!("{} has no {}.", stack.name, stack.lacks().join(", and no ")));
        }
        let requested = !options.wrappers.is_empty();
        Ok(Self {
            targets: stacks
                .iter()
                .map(|stack| Target { name: stack.name.clone(), requested })
                .collect(),
            explorers: stacks
                .iter()
                .enumerate()
                .map(|(target, stack)| Explorer::new(target, stack))
                .collect(),
            bench: Bench::new(stacks),
            detours: Vec::new(),
            left_out,
        })
    }

    /// A variation on `parent`, for a fuzzer that keeps the corpus itself.
    pub fn vary(&self, parent: &Plan, bytes: &mut Unstructured<'_>) -> Plan {
        let dice = &mut Dice(bytes);
        let (stack, mut settings) = (dice.pick(&self.bench.stacks), parent.settings.clone());
        let transfers = parent.transfers().collect_vec();
        if !transfers.is_empty() && dice.percent(FORCING_PERCENT) {
            let subject = tuned_subject(dice.pick(transfers));
            let drawn = stack.tuning.draw(dice, parent.ranks, |_, _| 0).into_iter();
            settings = Settings::from_iter(drawn.filter(|(name, _)| {
                name == DEVICE_COLLECTIVES || settings::subject(name) == Some(subject)
            }));
        }
        let profile = Profile::of(stack, parent.ranks, settings);
        generate(bytes, &profile, &parent.steps, |_, _| true).0
    }
}

/// A step that mishandles an empty block shows in the calls after it, with any symptom. If it also
/// fails alone, that is the plainer failure, and shrinking could not change symptoms to reach it.
fn traced_to_empty_block(bench: &mut Bench, suspect: Suspect<Plan>) -> Result<Suspect<Plan>> {
    let mut near = suspect.failure.step.into_iter().flat_map(|step| [step, step.saturating_sub(1)]);
    let has_empty_block = |index: &usize| matches!(&suspect.case.steps[*index], Step::Transfer(transfer) if transfer.has_empty_block());
    if let Some(index) = near.find(has_empty_block) {
        let case = keeping(&suspect.case, &[index]);
        if let Verdict::Fail(failure) = bench.run(suspect.target, &case, Start::Warm)? {
            return Ok(Suspect { case, failure: *failure, history: Vec::new(), ..suspect });
        }
    }
    Ok(suspect)
}

impl Campaign for MpiCampaign {
    type Case = Plan;

    fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// All other layers are a stack's own.
    fn stack(&self, _target: TargetId) -> Vec<StackLayer> {
        let implementation = investigate::SINGLE_COPY.to_owned();
        vec![StackLayer { layer: Layer::Transport, implementation, component: String::new() }]
    }

    fn left_out(&self) -> Vec<String> {
        self.left_out.clone()
    }

    /// What one stack has is no typo, though another version may lack it.
    fn typo_in(&self, plan: &Plan) -> Option<String> {
        plan.settings.iter().find_map(|(name, value)| {
            let setting = Settings::from([(name.clone(), value.clone())]);
            let readers = self.bench.stacks.iter().filter(|stack| stack.family.understands(name));
            let unknown: Option<Vec<_>> =
                readers.map(|stack| stack.unknown_setting(&setting)).collect();
            unknown?.into_iter().find(|unknown| unknown.is_typo).map(|unknown| unknown.message)
        })
    }

    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Plan>> {
        self.bench.suspend();
        let mut found = Exploration {
            generated: 0,
            tallies: vec![Tally::default(); self.targets.len()],
            suspects: Vec::new(),
            interesting: Vec::new(),
        };
        while let Some(target) =
            self.explorers.iter().position_min_by_key(|explorer| explorer.generated)
        {
            let triggers = round
                .avoid
                .iter()
                .chain(&self.detours)
                .filter(|avoid| avoid.target == target)
                .map(|avoid| &avoid.trigger)
                .collect_vec();
            let cases =
                TURN_CASES.min((round.cases - found.generated).div_ceil(self.targets.len() as u64));
            let (stack, tally) = (&self.bench.stacks[target], &mut found.tallies[target]);
            if let Some(suspect) =
                self.explorers[target].run(stack, &triggers, cases, round.deadline, tally)?
            {
                found.suspects.push(traced_to_empty_block(&mut self.bench, suspect)?);
            }
            found.interesting.append(&mut self.explorers[target].interesting);
            found.generated = found.tallies.iter().map(|tally| tally.cases).sum();
            if !found.suspects.is_empty()
                || found.generated >= round.cases
                || Instant::now() >= round.deadline
            {
                break;
            }
        }
        for (tally, stack) in found.tallies.iter_mut().zip(&mut self.bench.stacks) {
            *tally += &std::mem::take(stack.launches.get_mut().expect("no holder panics"));
        }
        Ok(found)
    }

    fn resume(&mut self, corpus: Vec<Plan>) {
        let explorers = self.explorers.iter_mut().zip(&self.bench.stacks);
        explorers.for_each(|(explorer, stack)| explorer.resume(stack, &corpus));
    }

    fn measure(&mut self, cases: &[Plan]) -> Result<Vec<Vec<CoverageKey>>> {
        let mut marks = cases.iter().map(Plan::coverage_keys).collect_vec();
        for stack in self.bench.stacks.iter().filter(|stack| stack.is_instrumented()) {
            measure::add_edges(stack, cases, &mut marks)?;
        }
        Ok(marks)
    }

    fn take_edges(&mut self) -> Vec<CoverageKey> {
        std::mem::take(&mut self.bench.edges)
    }

    fn run(&mut self, target: TargetId, case: &Plan, start: Start) -> Result<Verdict> {
        self.bench.run(target, case, start)
    }

    fn investigate(
        &mut self,
        target: TargetId,
        case: &Plan,
        failure: &Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Result<Investigation> {
        investigate::Lab { bench: &mut self.bench, target, plan: case, failure, repeats, deadline }
            .investigate()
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
        self.bench.make_room(target, 2 * case.ranks);
        let stacks = &self.bench.stacks;
        reproducer::make(
            &stacks[target],
            stacks.iter().find(|stack| passes_on.contains(&stack.name)),
            case,
            failure,
        )
    }

    fn note_triggers(&mut self, suspect: &Suspect<Plan>, triggers: &[Trigger]) {
        self.detours.extend(
            detour(suspect, triggers).map(|trigger| Avoid { target: suspect.target, trigger }),
        );
    }

    fn coverage(&self) -> Vec<CoverageTable> {
        self.explorers.iter().flat_map(|explorer| explorer.coverage.tables()).collect()
    }

    fn suspend(&mut self) -> Result<Vec<Suspect<Plan>>> {
        self.bench.suspend();
        let retired = self
            .explorers
            .iter_mut()
            .zip(&self.bench.stacks)
            .map(|(explorer, stack)| explorer.retire(stack));
        retired.flatten_ok().collect()
    }
}
