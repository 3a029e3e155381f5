//! Experiments on a minimal failing plan, each of which changes one layer.
//!
//! A lower layer is tested on its own, with the plan's data. Swapping a part only ever suggests
//! it: a wrong collective can go unnoticed on another transport.

mod title;
mod trigger;
mod variants;

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Evidence, Failure, Inference, Investigation, Layer, Outcome, Start, TargetId, Tier, Verdict,
};

use crate::bench::Bench;
use crate::features::tuned_subject;
use crate::model::Shape;
use crate::plan::settings::{self, TRANSPORT, Transport};
use crate::plan::{Call, Datatype, Form, Memory, Plan, Transfer};
use crate::shrink::{hoist, plain_blacs};
use crate::stack::{DEVICE_COLLECTIVES, Family, Stack};

/// Below every stack on Linux.
pub const SINGLE_COPY: &str = "single-copy transfer between processes";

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
            default_settings: self.stack().own_settings(&self.plan.settings).is_empty(),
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

    fn tiers(&self) -> Vec<Tier> {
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
            Tier { layer, implementation, component: String::new() }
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
        found.targets_agree_against_model =
            agree && found.fails_on.len() > 1 && found.passes_on.is_empty();
        Ok(())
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
            let messages = variants::as_messages(&plan);
            if self.experiment(
                found,
                "the same messages sent point to point",
                &messages,
                inferences,
            )? != Outcome::Fails
            {
                if !self.points_to_single_copy(found)? {
                    return self.try_packed_messages(found, &plan).map(|()| top);
                }
                found.evidence.last_mut().into_iter().for_each(|it| it.inference = Nothing);
            }
        }
        self.swap_transports(found)
    }

    /// Whether unrelated libraries all fail, and need the one layer that they share. The plain
    /// messages have then more likely missed what the transport gets wrong than cleared it.
    fn points_to_single_copy(&mut self, found: &Investigation) -> Result<bool> {
        let failing = self.bench.stacks.iter().filter(|it| found.fails_on.contains(&it.name));
        let is_shared = found.passes_on.is_empty() && !failing.map(Stack::product).all_equal();
        if !is_shared || !self.depends_on_size() || self.plan.settings.contains_key(TRANSPORT) {
            return Ok(false);
        }
        let swapped = Vec::from_iter(self.other_transports().into_iter().take(1).map(|it| it.1));
        Ok(self.outcome(&swapped)? == Outcome::Passes)
    }

    /// A collective may send packed bytes to a rank that receives them as its datatype. If that fails
    /// in any way, the plain messages have not cleared the layers below.
    fn try_packed_messages(&mut self, found: &mut Investigation, plan: &Plan) -> Result<()> {
        let plans = variants::packed_by_sender(plan);
        if plans.is_empty() || !self.depends_on_size() {
            return Ok(());
        }
        let mut outcome = Outcome::Passes;
        for plan in &plans {
            if self.verdict(self.target, plan)?.failure().is_some() {
                outcome = Outcome::Fails;
                found
                    .evidence
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.inference = Inference::Nothing);
                found
                    .evidence
                    .retain(|it| it.inference != Inference::Clears(vec![Layer::Datatype]));
                break;
            }
        }
        let inference = match outcome {
            Outcome::Fails => Inference::Suggests(Layer::Datatype),
            _ => Inference::Nothing,
        };
        let experiment = "the same data packed by the sender, through MPI_Bsend".to_owned();
        found.evidence.push(Evidence { experiment, outcome, inference });
        Ok(())
    }

    /// For a failure that needs no collective: is it in the messages, or in what carries them?
    fn swap_transports(&mut self, found: &mut Investigation) -> Result<Layer> {
        // A predefined type with no gaps is as flat as an int.
        let is_flat = |datatype: &Datatype| {
            datatype.primitive().is_some()
                && Shape::of(datatype).is_ok_and(|it| it.layout.is_dense())
        };
        if !self.plan.transfers().flat_map(Transfer::datatypes).all(is_flat) {
            let inferences = [Inference::Suggests(Layer::Datatype), Inference::Nothing];
            if self.experiment(
                found,
                "the same bytes as plain ints",
                &variants::flattened(self.plan),
                inferences,
            )? == Outcome::Passes
            {
                // Messages are packed piece by piece, which one MPI_Pack does not try.
                let packing = found.evidence.iter_mut().filter(|evidence| {
                    evidence.inference == Inference::Clears(vec![Layer::Datatype])
                });
                packing.for_each(|evidence| evidence.inference = Inference::Nothing);
            }
        }
        let mut passed = Vec::new();
        for (name, plan) in self.other_transports() {
            let inferences = [Inference::Suggests(Layer::Transport), Inference::Nothing];
            passed.push(self.experiment(found, &name, &[plan], inferences)?);
        }
        let last = found.evidence.len().saturating_sub(1);
        if !passed.is_empty() && passed.iter().all(|outcome| *outcome == Outcome::Fails) {
            found.evidence[last].inference = Inference::Clears(vec![Layer::Transport]);
        }
        if !passed.contains(&Outcome::Passes) {
            return Ok(Layer::PointToPoint);
        }
        let needs_single_copy =
            !self.plan.settings.contains_key(TRANSPORT) && passed[0] == Outcome::Passes;
        let forced = self.plan.settings.get(TRANSPORT).map_or("shared memory", String::as_str);
        let tier = found.stack.last_mut().expect("the transport is the lowest tier");
        tier.component = if needs_single_copy { SINGLE_COPY } else { forced }.to_owned();
        // Stacks share no point-to-point code, so what fails in all of them is what they do share.
        if needs_single_copy && found.fails_on.len() > 1 && found.passes_on.is_empty() {
            tier.implementation = SINGLE_COPY.to_owned();
            found.evidence.push(Evidence {
                experiment: "every stack with single copy, which is all that they share".to_owned(),
                outcome: Outcome::Fails,
                inference: Inference::Clears(vec![Layer::PointToPoint]),
            });
        }
        Ok(Layer::Transport)
    }

    fn other_transports(&self) -> Vec<(String, Plan)> {
        let choices = [
            (Some(Transport::NoSingleCopy), "without single copy"),
            (Some(Transport::Tcp), "over TCP"),
            (None, "over shared memory"),
        ];
        let current = self.plan.settings.get(TRANSPORT).and_then(|name| name.parse().ok());
        let others = choices
            .into_iter()
            .filter(|choice| choice.0 != current && self.stack().can_swap_transport())
            .take(2);
        let swap = |(transport, words): (Option<Transport>, &str)| {
            (
                format!("the same plan {words}"),
                variants::setting(self.plan, TRANSPORT, transport.map(|own| own.to_string())),
            )
        };
        others.map(swap).collect()
    }

    fn can_force(&self) -> bool {
        !self.stack().options.as_installed && self.stack().family != Family::Other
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
            Layer::UpperLibrary | Layer::PointToPoint => {
                plan.transfers().map(Transfer::function).unique().join(", ")
            }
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

    fn find_collective_component(&mut self, found: &mut Investigation) -> Result<String> {
        let suggests = || [Inference::Suggests(Layer::Collective), Inference::Nothing];
        let (plan, stack) = (self.plan, self.stack());
        let own = stack.own_settings(&plan.settings);
        let forced = own
            .iter()
            .filter(|(name, _)| settings::is_algorithm(name) || name.ends_with("_priority"));
        let forced = forced.map(|(name, value)| format!("{name}={value}")).join(", ");
        if !own.is_empty() {
            let unforced = plan.with_settings(Default::default());
            self.experiment(found, "the library's default settings", &[unforced], suggests())?;
        }
        let Some(transfer) =
            plan.transfers().last().filter(|_| forced.is_empty() && self.can_force())
        else {
            return Ok(forced);
        };
        let stack = self.stack();
        let (family, subject) = (stack.family, tuned_subject(transfer));
        let knob = stack
            .tuning
            .algorithms
            .iter()
            .find(|knob| settings::subject(&knob.name) == Some(subject))
            .cloned();
        let is_inter = plan.resolve().iter().any(|step| step.comm.is_inter());
        let (usual, rival) = match family {
            Family::Mpich if own.contains_key(DEVICE_COLLECTIVES) => ("MPIR collectives", None),
            Family::Mpich => ("ch4 device collectives", Some((DEVICE_COLLECTIVES, "none"))),
            _ if subject.1 => ("libnbc", None),
            _ => (
                if is_inter {
                    "inter"
                } else if plan.ranks == 1 {
                    "self"
                } else {
                    "tuned"
                },
                Some(("coll_basic_priority", "100")),
            ),
        };
        let mut component = usual;
        let mut base = plan.clone();
        if let Some((name, value)) = rival {
            let swapped = variants::setting(plan, name, Some(value.to_owned()));
            let experiment = format!("another collective component ({name}={value})");
            match self.experiment(found, &experiment, std::slice::from_ref(&swapped), suggests())? {
                Outcome::Passes => return Ok(usual.to_owned()),
                _ if family == Family::Mpich => (component, base) = ("MPIR collectives", swapped),
                _ => component = "",
            }
        }
        if let Some(knob) = knob.filter(|_| !is_inter) {
            let algorithm =
                knob.values.iter().find(|name| !name.ends_with("auto")).unwrap_or(&knob.values[0]);
            let experiment = format!("another algorithm ({}={algorithm})", knob.name);
            self.experiment(
                found,
                &experiment,
                &[variants::setting(&base, &knob.name, Some(algorithm.clone()))],
                suggests(),
            )?;
        }
        Ok(component.to_owned())
    }
}
