//! Experiments on a minimal failing plan, each of which changes one layer.
//!
//! A lower layer is tested on its own, with the plan's data. Swapping a part only ever suggests
//! it: a wrong collective can go unnoticed on another transport.

mod component;
mod pieces;
mod probe;
mod title;
mod transport;
mod trigger;
mod variants;

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Evidence, Failure, Inference, Investigation, Layer, Outcome, StackLayer, Start, TargetId,
    Verdict,
};

pub use self::transport::SINGLE_COPY;
use crate::bench::Bench;
use crate::plan::{Call, Datatype, Form, Memory, Plan, Transfer};
use crate::shrink::{blacs_messages, hoist, plain_blacs};
use crate::stack::{Family, Stack};

/// A failure that needs more depends on a state that any change upsets, so a pass proves nothing.
const MOST_TRANSFERS: usize = 8;

pub struct Lab<'a> {
    pub bench: &'a mut Bench,
    pub target: TargetId,
    pub plan: &'a Plan,
    pub failure: &'a Failure,
    pub repeats: usize,
    pub deadline: Instant,
}

impl Lab<'_> {
    pub fn investigate(mut self) -> Result<Investigation> {
        // What shrinking did to its pools must not be taken for an outcome.
        self.bench.forget_used();
        let mut found = Investigation {
            stack: self.tiers(),
            default_settings: self.stack().own_settings(&self.plan.settings).is_empty()
                && !self.stack().user_settings.are_forced,
            fails_on: vec![self.stack().name.clone()],
            ..Investigation::default()
        };
        self.try_siblings(&mut found)?;
        if self.plan.transfers().count() > MOST_TRANSFERS {
            found.title = title::of_long_plan(self.plan, self.failure);
            return Ok(found);
        }
        let layer = self.descend(&mut found)?;
        self.add_context(&mut found, layer)?;
        found.trigger = self.trigger(layer, &found)?;
        found.title = title::title(self.plan, self.failure, &found.trigger);
        Ok(found)
    }

    fn stack(&self) -> &Stack {
        &self.bench.stacks[self.target]
    }

    fn tiers(&self) -> Vec<StackLayer> {
        let any = |test: &dyn Fn(&Transfer) -> bool| self.plan.transfers().any(test);
        let only_creates = self.plan.transfers().next().is_none();
        let communicates = only_creates || any(&|transfer| !transfer.call.is_local());
        let layers = [
            (Layer::UpperLibrary, plain_blacs(self.plan).is_some()),
            (
                Layer::Collective,
                only_creates
                    || any(&|transfer| {
                        transfer.call.is_collective() && transfer.form != Form::Messages
                    }),
            ),
            (Layer::ReductionOp, any(&|transfer| transfer.call.reduces())),
            (
                Layer::Datatype,
                any(&|transfer| {
                    transfer.call == Call::Pack
                        || transfer.datatypes().any(|own| *own != Datatype::INT)
                }),
            ),
            (Layer::PointToPoint, communicates),
            (Layer::Transport, communicates),
        ];
        let tier = |(layer, _): (Layer, bool)| {
            let name = &self.stack().name;
            let implementation = if layer == Layer::UpperLibrary {
                format!("BLACS on {name}")
            } else {
                name.clone()
            };
            StackLayer { layer, implementation, component: String::new() }
        };
        layers.into_iter().filter(|layer| layer.1).map(tier).collect()
    }

    /// The first verdict that is no pass, over all repeats.
    fn verdict(&mut self, target: TargetId, plan: &Plan) -> Result<Verdict> {
        if Instant::now() > self.deadline || crate::model::validate(plan).is_err() {
            return Ok(Verdict::Inconclusive("not run".to_owned()));
        }
        for _ in 0..self.repeats {
            match self.bench.run(target, plan, Start::Warm)? {
                Verdict::Pass => {}
                other => return Ok(other),
            }
        }
        Ok(Verdict::Pass)
    }

    /// Fails if any of the plans does, and otherwise has the outcome of the first.
    fn outcome(&mut self, plans: &[Plan]) -> Result<Outcome> {
        let mut outcomes = Vec::new();
        for plan in plans {
            outcomes.push(match self.verdict(self.target, plan)? {
                // Wrong data can lead to any symptom, but another way of stopping is another bug.
                Verdict::Fail(other)
                    if other.symptom == self.failure.symptom || !other.mismatches.is_empty() =>
                {
                    return Ok(Outcome::Fails);
                }
                Verdict::Pass => Outcome::Passes,
                _ => Outcome::Inconclusive,
            });
        }
        Ok(outcomes.first().copied().unwrap_or(Outcome::Inconclusive))
    }

    fn experiment(
        &mut self,
        found: &mut Investigation,
        experiment: &str,
        plans: &[Plan],
        [if_passes, if_fails]: [Inference; 2],
    ) -> Result<Outcome> {
        let mut outcome = self.outcome(plans)?;
        if outcome == Outcome::Fails && if_fails != Inference::Nothing {
            // An earlier experiment may have damaged the pool and still passed.
            self.bench.forget_used();
            outcome = self.outcome(plans)?;
        }
        let inference = match outcome {
            Outcome::Passes => if_passes,
            Outcome::Fails => if_fails,
            Outcome::Inconclusive => Inference::Nothing,
        };
        found.evidence.push(Evidence { experiment: experiment.to_owned(), outcome, inference });
        Ok(outcome)
    }

    fn try_siblings(&mut self, found: &mut Investigation) -> Result<()> {
        let mut agree = !self.failure.mismatches.is_empty();
        for sibling in
            (0..self.bench.stacks.len()).filter(|sibling| *sibling != self.target).collect_vec()
        {
            let (verdict, name) =
                (self.verdict(sibling, self.plan)?, self.bench.stacks[sibling].name.clone());
            let experiment = format!("the same plan on {name}");
            found.evidence.push(Evidence {
                experiment,
                outcome: Outcome::from(&verdict),
                inference: Inference::Nothing,
            });
            match verdict {
                Verdict::Pass => found.passes_on.push(name),
                Verdict::Fail(failure) => {
                    agree &= failure.mismatches == self.failure.mismatches;
                    found.fails_on.push(name);
                }
                Verdict::Inconclusive(_) => {}
            }
        }
        found.targets_agree_against_model = agree && self.fails_on_unrelated_libraries(found);
        Ok(())
    }

    /// Whether no stack passes, and two that fail share no code. Versions of one library do, and
    /// most other libraries are derived from these two.
    fn fails_on_unrelated_libraries(&self, found: &Investigation) -> bool {
        let failing = self.bench.stacks.iter().filter(|it| found.fails_on.contains(&it.name));
        let has = |family| failing.clone().any(|stack| stack.family == family);
        found.passes_on.is_empty() && has(Family::OpenMpi) && has(Family::Mpich)
    }

    /// Tests each layer below the plan's calls on its own. Gives the lowest that still fails.
    fn descend(&mut self, found: &mut Investigation) -> Result<Layer> {
        use Inference::{Clears, Nothing, Shows, Suggests};
        let has = |found: &Investigation, layer| found.stack.iter().any(|tier| tier.layer == layer);
        let (mut plan, mut top) = (self.plan.clone(), found.stack[0].layer);
        if let Some(plain) = plain_blacs(self.plan) {
            let inferences = [Clears(vec![Layer::Collective]), Clears(vec![Layer::UpperLibrary])];
            if self.experiment(
                found,
                "the BLACS call as plain MPI calls",
                std::slice::from_ref(&plain),
                inferences,
            )? == Outcome::Fails
            {
                top = found.stack[1].layer;
            }
            plan = plain;
        }
        let alone = [
            (
                Layer::Datatype,
                "the datatype alone, through MPI_Pack and MPI_Unpack",
                variants::packed(&plan),
            ),
            (
                Layer::ReductionOp,
                "the operator alone, through MPI_Reduce_local",
                variants::reduced_locally(&plan),
            ),
        ];
        for (layer, experiment, plans) in alone {
            if has(found, layer)
                && self.experiment(
                    found,
                    experiment,
                    &plans,
                    [Clears(vec![layer]), Shows(layer)],
                )? == Outcome::Fails
            {
                return Ok(layer);
            }
        }
        if !has(found, Layer::Transport) {
            return Ok(top);
        }
        if top <= Layer::Collective {
            let below = vec![Layer::Datatype, Layer::PointToPoint, Layer::Transport];
            let has_messages = plan.transfers().next().is_some();
            let inferences = match has_messages {
                true => [Clears(below), Clears(vec![Layer::UpperLibrary, Layer::Collective])],
                false => [Suggests(top), Nothing],
            };
            let messages = [variants::as_messages(&plan), blacs_messages(self.plan)].concat();
            if self.experiment(
                found,
                "the same messages sent point to point",
                &messages,
                inferences,
            )? != Outcome::Fails
            {
                if !self.points_to_single_copy(found)? {
                    return self.try_pieces(found, &plan).map(|()| top);
                }
                reopen(found, Layer::Transport);
            }
        }
        self.swap_transports(found)
    }

    /// Swaps that narrow down the component, and tell the reader what else the failure needs.
    fn add_context(&mut self, found: &mut Investigation, layer: Layer) -> Result<()> {
        let suggests = |layer| [Inference::Suggests(layer), Inference::Nothing];
        let plan = self.plan;
        if plan.transfers().count() > 1 || plan.transfers().any(|transfer| transfer.repeat > 1) {
            let fresh = plan.with_transfers(|transfer| transfer.memory = Memory::Fresh);
            self.experiment(
                found,
                "fresh buffers in place of reused ones",
                &[fresh],
                [Inference::Nothing, Inference::Nothing],
            )?;
        }
        let component = match layer {
            Layer::ReductionOp => plan
                .transfers()
                .filter_map(|transfer| transfer.op)
                .map(|op| op.constant())
                .unique()
                .join(", "),
            Layer::UpperLibrary => plan.transfers().map(Transfer::function).unique().join(", "),
            Layer::PointToPoint => plan
                .transfers()
                .filter(|transfer| transfer.call == Call::Send && transfer.form != Form::Blacs)
                .map(Transfer::function)
                .unique()
                .join(", "),
            Layer::Datatype => plan
                .transfers()
                .flat_map(Transfer::datatypes)
                .map(Datatype::constructor)
                .unique()
                .join(", "),
            Layer::Collective => self.find_collective_component(found)?,
            _ => return Ok(()),
        };
        found
            .stack
            .iter_mut()
            .filter(|tier| tier.layer == layer)
            .for_each(|tier| tier.component.clone_from(&component));
        if layer != Layer::Collective {
            return Ok(());
        }
        let resolved = plan.resolve();
        let is_subset =
            resolved.iter().any(|step| step.exchange.is_some() && step.comm.size() < plan.ranks);
        if let Some(whole) =
            plan.transfers().last().and_then(|last| hoist(plan, last.comm)).filter(|_| is_subset)
        {
            self.experiment(found, "all ranks in place of a subset", &[whole], suggests(layer))?;
        }
        if let Some((name, swapped)) =
            self.other_transports().pop().filter(|_| self.depends_on_size())
        {
            self.experiment(found, &name, &[swapped], suggests(Layer::Transport))?;
        }
        Ok(())
    }

    fn depends_on_size(&self) -> bool {
        self.plan
            .resolve()
            .iter()
            .flat_map(|step| &step.exchange)
            .any(|exchange| exchange.largest_block() > 128)
    }
}

/// A later experiment has put `layer` in doubt again, so those that cleared it prove nothing.
fn reopen(found: &mut Investigation, layer: Layer) {
    for evidence in &mut found.evidence {
        if matches!(&evidence.inference, Inference::Clears(layers) if layers.contains(&layer)) {
            evidence.inference = Inference::Nothing;
        }
    }
}
