//! Tells which of several plans is the likeliest to meet a new bug, before any of them runs.
//!
//! Many bugs take no edge of their own: the code is right for plain data, and wrong for gaps, say.
//! A library that mishandles such a property in one place often does so in others. So the best plan
//! takes the properties of known triggers down code paths that have not seen them yet.

use std::collections::HashMap;

use itertools::Itertools;
use layerfuzz_core::CoverageKey;

use super::corpus::cost;
use crate::area::transfer::data_properties;
use crate::case::coverage_keys::{Forced, key, size_class};
use crate::generate::Generated;
use crate::model::features::{Property, Tag, Trigger, tags_of};

#[derive(Default)]
pub struct Novelty {
    /// How often each property has gone down each path.
    visits: HashMap<CoverageKey, u32>,
    /// How many known triggers name each property.
    mentions: HashMap<Property, usize>,
}

impl Novelty {
    pub fn set_triggers(&mut self, triggers: &[Trigger]) {
        let tags = triggers.iter().flat_map(|trigger| &trigger.0).flat_map(tags_of);
        let property = |tag: &Tag| if let Tag::Property(it) = tag { Some(*it) } else { None };
        self.mentions = tags.filter_map(property).counts();
    }

    /// Takes one of `candidates`, which must not be empty, and counts it as run.
    pub fn choose(&mut self, candidates: Vec<Generated>, forced: &Forced) -> Generated {
        let worth = |(property, visit): &(Option<Property>, CoverageKey)| {
            let mentions = property.and_then(|it| self.mentions.get(&it)).unwrap_or(&0);
            (1 + mentions) as f64 / f64::from(1 + self.visits.get(visit).unwrap_or(&0))
        };
        let rated = candidates.into_iter().map(|plan| {
            let visits = visits(&plan, forced);
            (
                visits.iter().map(worth).sum::<f64>() / (cost(&plan.resolved) as f64).sqrt(),
                visits,
                plan,
            )
        });
        let (_, visits, plan) = rated.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is one");
        visits.into_iter().for_each(|(_, visit)| *self.visits.entry(visit).or_default() += 1);
        plan
    }
}

/// Each property of data in a plan, and a key for it together with its path. `None` stands for any
/// data, so that a path is worth something by itself.
fn visits(plan: &Generated, forced: &Forced) -> Vec<(Option<Property>, CoverageKey)> {
    let mut visits = Vec::new();
    for (step, resolved) in plan.steps.iter().zip(&plan.resolved) {
        let Some((transfer, exchange)) = step.transfer().zip(resolved.exchange.as_ref()) else {
            continue;
        };
        let size = size_class(exchange.largest_block());
        let path = key((forced.code_path(transfer), transfer.mode(), resolved.comm.kind(), size));
        let properties = data_properties(transfer, exchange).map(Some).chain([None]);
        visits.extend(properties.map(|property| (property, key((path, property)))));
    }
    visits.into_iter().unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::Call;
    use crate::model::features::Clause;

    fn choose(novelty: &mut Novelty, steps: [&str; 2]) -> String {
        let plan =
            |step| Generated::from(&format!("layerfuzz plan 1\nranks 2\n{step}").parse().unwrap());
        novelty.choose(steps.map(plan).into(), &Forced::default()).steps[0].to_string()
    }

    #[test]
    fn a_path_that_has_run_gives_way_to_one_that_has_not() {
        let novelty = &mut Novelty::default();
        let first = choose(novelty, ["bcast", "gather"]);
        assert_ne!(choose(novelty, ["bcast", "gather"]), first);
    }

    #[test]
    fn the_property_of_a_known_bug_is_tried_elsewhere() {
        let steps = ["bcast count=0", "bcast count=2 type=vector(2,1,3,int)"];
        for (property, expected) in [(Property::ZeroCount, "count=0"), (Property::Gaps, "vector")] {
            let trigger = layerfuzz_core::Trigger(vec![
                Clause::tag(Tag::Call(Call::Gather)),
                Clause::tag(property),
            ]);
            let novelty = &mut Novelty::default();
            novelty.set_triggers(&vec![trigger; 3]);
            assert!(choose(novelty, steps).contains(expected));
        }
    }
}
