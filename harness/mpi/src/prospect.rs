//! Tells which of several plans is the likeliest to meet a new bug, before any of them runs.
//!
//! Many bugs take no edge of their own: code that is right for plain data overlooks an odd shape of
//! it. A library that overlooks a shape in one place often does so in others. So a plan promises
//! most if it takes the shapes of known triggers down paths that have not seen them yet.

use std::collections::HashMap;

use itertools::Itertools;
use layerfuzz_core::{Clause, CoverageKey, Trigger, coverage_key};

use crate::coverage::size_class;
use crate::features;
use crate::guide::{cost, forced_for};
use crate::model::Resolved;
use crate::plan::{Plan, Step};

/// Stands for any data, so that a path is worth something by itself.
const ANY_SHAPE: &str = "";

#[derive(Default)]
pub struct Prospector {
    /// How often each shape has gone down each path.
    visits: HashMap<CoverageKey, u32>,
    /// How many known triggers name each tag.
    blame: HashMap<String, usize>,
}

impl Prospector {
    pub fn learn(&mut self, triggers: &[&Trigger]) {
        let tags =
            triggers.iter().flat_map(|trigger| &trigger.0).filter_map(|clause| match clause {
                Clause::AnyOf(tags) => Some(tags),
                _ => None,
            });
        self.blame = tags.flatten().cloned().counts();
    }

    /// Takes one of `drafts`, which must not be empty, and counts it as run.
    pub fn choose(&mut self, drafts: Vec<(Plan, Vec<Resolved>)>) -> (Plan, Vec<Resolved>) {
        let rated = drafts.into_iter().map(|draft| {
            let visits = visits(&draft.0, &draft.1);
            let worth = |(shape, visit): &(&str, CoverageKey)| {
                let blame = self.blame.get(*shape).unwrap_or(&0);
                let before = self.visits.get(visit).unwrap_or(&0);
                (1 + blame) as f64 / f64::from(1 + before)
            };
            (visits.iter().map(worth).sum::<f64>() / (cost(&draft.1) as f64).sqrt(), visits, draft)
        });
        let (_, visits, draft) =
            rated.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a draft");
        visits.into_iter().for_each(|(_, visit)| *self.visits.entry(visit).or_default() += 1);
        draft
    }
}

/// Each shape of data in a plan, and a mark for it together with its path.
fn visits(plan: &Plan, resolved: &[Resolved]) -> Vec<(&'static str, CoverageKey)> {
    let mut visits = Vec::new();
    for (step, resolved) in plan.steps.iter().zip(resolved) {
        let (Step::Transfer(transfer), Some(exchange)) = (step, &resolved.exchange) else {
            continue;
        };
        let call = (transfer.call as u8, transfer.form as u8, transfer.mode as u8);
        let size = size_class(exchange.largest_block());
        let path =
            coverage_key((call, forced_for(transfer, &plan.settings), resolved.comm.kind(), size));
        let shapes = features::data(transfer, exchange).chain([ANY_SHAPE]);
        visits.extend(shapes.map(|shape| (shape, coverage_key((path, shape)))));
    }
    visits.into_iter().unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(prospector: &mut Prospector, steps: [&str; 2]) -> String {
        let draft = |step| {
            let plan: Plan = format!("layerfuzz plan 1\nranks 2\n{step}").parse().unwrap();
            let resolved = plan.resolve();
            (plan, resolved)
        };
        prospector.choose(steps.map(draft).into()).0.steps[0].to_string()
    }

    #[test]
    fn a_path_that_has_run_gives_way_to_one_that_has_not() {
        let prospector = &mut Prospector::default();
        let first = choose(prospector, ["bcast", "gather"]);
        assert_ne!(choose(prospector, ["bcast", "gather"]), first);
    }

    #[test]
    fn the_shape_of_a_known_bug_is_tried_elsewhere() {
        let steps = ["bcast count=0", "bcast count=2 type=vector(2,1,3,int)"];
        for (tag, expected) in [("zero-count", "count=0"), ("gaps", "vector")] {
            let trigger = Trigger(vec![Clause::tag("call=gather"), Clause::tag(tag)]);
            let prospector = &mut Prospector::default();
            prospector.learn(&[&trigger; 3]);
            assert!(choose(prospector, steps).contains(expected));
        }
    }
}
