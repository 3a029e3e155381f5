//! Experiments on the layers that move no data: requests and communicators.
//!
//! Nearly every plan uses both. So each is a suspect only once the same transfers have passed with
//! other calls of that layer, which also clears the layers below.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::Inference::{Clears, Nothing};
use layerfuzz_core::{Layer, Outcome, StackLayer};

use super::{Experiment, Investigator};
use crate::area::communicators::{Create, Method};
use crate::area::requests::Wait;
use crate::calls::{Completion, Form};
use crate::case::{Plan, Step};
use crate::model::{Flag, WORLD};

impl Investigator<'_> {
    /// Says whether one of the two layers is all that is left.
    pub(super) fn try_bookkeeping(&mut self) -> Result<bool> {
        // A sibling has no requests, and one way to make a group.
        if self.api().sibling().is_some() {
            return Ok(false);
        }
        // A failure that needs a setting is not in these layers alone, and other calls would hide a
        // race by their timing. Among threads, though, a race is what is looked for.
        if !self.own_settings().is_empty() || (self.repeats > 1 && !self.plan.has_threads()) {
            return Ok(false);
        }
        let experiments = [
            (Layer::Request, Experiment::OtherCompletion, completed_otherwise(self.plan)),
            (Layer::Communicator, Experiment::OtherConstructor, made_otherwise(self.plan)),
        ];
        for (layer, experiment, (plans, calls)) in experiments {
            let others = self.found.stack.iter().map(|it| it.layer).filter(|it| *it != layer);
            if !plans.is_empty()
                && self.run(experiment, &plans, Clears(others.collect()), Nothing)?
                    == Outcome::Passes
            {
                let implementation = self.info().name.clone();
                self.found.stack.retain(|it| it.layer != layer);
                self.found.stack.push(StackLayer { layer, implementation, component: calls });
                self.found.stack.sort_by_key(|it| it.layer);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The plan with other calls to complete its requests, and the names of its own.
fn completed_otherwise(plan: &Plan) -> (Vec<Plan>, String) {
    let waits = plan
        .steps
        .iter()
        .filter_map(|it| if let Step::Wait(Wait(by)) = it { Some(*by) } else { None });
    // An epoch or a split call can be pending without a request.
    let has = |flag| {
        plan.transfers()
            .any(|it| it.has(flag) && (it.form.has_request() || it.form == Form::Messages))
    };
    // The end of a plan completes what is pending.
    let implied = [(Flag::Poll, Completion::TestEach), (Flag::Pending, Completion::All)];
    let own = waits.chain(implied.into_iter().filter(|(flag, _)| has(*flag)).map(|it| it.1)).next();
    let Some(own) = own else { return Default::default() };
    let others = [Completion::All, Completion::Any, Completion::TestSome];
    let variants = others.into_iter().filter(|other| *other != own).take(2).map(|other| {
        let mut variant = plan.with_transfers(|it| it.flags.retain(|flag| *flag != Flag::Poll));
        variant.steps.push(Step::Wait(Wait(other)));
        let waits = variant.steps.iter_mut().filter(|step| matches!(step, Step::Wait(_)));
        waits.for_each(|step| *step = Step::Wait(Wait(other)));
        variant
    });
    (variants.collect(), own.function().to_owned())
}

/// The plan with an equal communicator that is made another way, and the name of its constructor.
fn made_otherwise(plan: &Plan) -> (Vec<Plan>, String) {
    let is_freed = plan.steps.iter().any(|step| matches!(step, Step::Free(_)));
    let mut steps = plan.steps.iter().zip(plan.resolve()).enumerate().rev();
    let last = steps.find_map(|(index, (step, resolved))| match step {
        Step::Create(create) => Some((index, create, resolved.created()?.clone(), resolved.comm)),
        _ => None,
    });
    let Some((index, create, made, parent)) =
        last.filter(|_| !is_freed && plan.transfers().next().is_some())
    else {
        return Default::default();
    };
    let with = |create| Some(plan.with_step(index, Step::Create(create)));
    let members = made.members.clone();
    let from_world = |method| with(Create { parent: WORLD, method, ..create.clone() });
    let variant = match &create.method {
        // Only its own constructor makes these, but it can start from a plainer parent.
        Method::Cart { .. }
        | Method::Graph { .. }
        | Method::DistGraph { .. }
        | Method::Inter { .. } => {
            let is_like_world =
                create.parent != WORLD && parent.members.iter().copied().eq(0..plan.ranks);
            from_world(create.method.clone()).filter(|_| is_like_world)
        }
        // A copy of a topology or of two groups is left out, and its parent is used.
        Method::Dup | Method::Idup | Method::Idups { .. } => {
            let mut variant = plan.clone();
            variant.steps.remove(index);
            variant.steps.iter_mut().for_each(|step| step.rename(create.id, create.parent));
            Some(variant).filter(|_| create.parent != WORLD || create.method != Method::Dup)
        }
        // Communicators of threads descend from theirs.
        Method::Threads { .. } => None,
        Method::Split { members, .. } if made.lineage.threads.is_some() => {
            with(create.with(Method::Create { members: members.clone() }))
        }
        Method::Create { members }
        | Method::CreateGroup { members }
        | Method::SplitType { members }
            if made.lineage.threads.is_some() =>
        {
            with(create.with(Method::Split { members: members.clone(), rest: false }))
        }
        Method::Split { .. } => from_world(Method::Create { members }),
        Method::Create { .. }
        | Method::CreateGroup { .. }
        | Method::Merge { .. }
        | Method::Reordered(_)
        | Method::CartSub { .. }
        | Method::SplitType { .. }
        | Method::Session { .. } => from_world(Method::Split { members, rest: false }),
    };
    (variant.into_iter().collect_vec(), create.method.function().to_owned())
}
