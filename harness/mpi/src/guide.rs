//! The guide: what plans have reached on one stack, and which of them are worth varying.
//!
//! A *mark* is a combination of features, or an edge of an instrumented library. A plan that makes a
//! new mark joins the corpus. Those whose marks stay rare are picked as parents.

use std::collections::HashMap;

use itertools::Itertools;
use layerfuzz_core::{CoverageKey, coverage_key};

use crate::coverage::size_class;
use crate::features::{self, BYTES, RANKS, tuned_subject};
use crate::generate::Dice;
use crate::model::Resolved;
use crate::plan::settings::{self, TRANSPORT};
use crate::plan::{Plan, Settings, Step, Transfer};
use crate::shrink::keeping;

/// How many entries compete to be a parent.
const RIVALS: usize = 6;
/// A plan that moves this many bytes takes about twice as long as one that moves none.
const WORK_OF_A_PLAN: u64 = 256 << 10;
/// What holds an entry back when its algorithms are not the ones in force.
const MISFIT: u64 = 8;

#[derive(Default)]
pub struct Guide {
    hits: HashMap<CoverageKey, u64>,
    entries: Vec<Entry>,
}

struct Entry {
    plan: Plan,
    /// Those that it was the first to make.
    marks: Vec<CoverageKey>,
    cost: u64,
    picks: u64,
}

/// What a plan added.
#[derive(Default)]
pub struct News {
    pub edges: u64,
    pub entry: Option<Plan>,
}

impl Guide {
    /// Takes note of a plan that passed.
    pub fn observe(&mut self, plan: &Plan, resolved: &[Resolved], edges: &[u32]) -> News {
        let mut is_new = |mark: &CoverageKey| {
            let hits = self.hits.entry(*mark).or_default();
            *hits += 1;
            *hits == 1
        };
        let mut marks =
            edges.iter().copied().map(CoverageKey::from).filter(&mut is_new).collect_vec();
        let is_instrumented = !edges.is_empty();
        let (edges, mut telling) = (marks.len() as u64, Vec::new());
        for (index, (step, resolved)) in plan.steps.iter().zip(resolved).enumerate() {
            let before = marks.len();
            marks.extend(step_marks(plan, step, resolved).into_iter().filter(&mut is_new));
            telling.extend((marks.len() > before).then_some(index));
        }
        if marks.is_empty() {
            return News::default();
        }
        // Which step took an edge is not known.
        let mut plan = if edges > 0 { plan.clone() } else { keeping(plan, &telling) };
        // An instrumented library runs its corpus again, with one launch for each set of settings.
        if !is_instrumented {
            plan.settings = bearing_on(&plan);
        }
        let cost = cost(&plan.resolve());
        self.entries.push(Entry { plan: plan.clone(), marks, cost, picks: 0 });
        News { edges, entry: Some(plan) }
    }

    /// A cheap plan with rare marks. With `settings`, it is likelier one that ran under their like.
    pub fn pick(&mut self, dice: &mut Dice<'_, '_>, settings: Option<&Settings>) -> Option<&Plan> {
        let wear = |index: &usize| {
            let Entry { plan, marks, cost, picks } = &self.entries[*index];
            let rarest = marks.iter().map(|mark| self.hits[mark]).min().unwrap_or(0);
            let fits = settings.is_none_or(|settings| {
                plan.transfers().any(|transfer| {
                    let subject = tuned_subject(transfer);
                    algorithms(settings, subject).eq(algorithms(&plan.settings, subject))
                })
            });
            (rarest + picks) * cost * if fits { 1 } else { MISFIT }
        };
        let count = Some(self.entries.len()).filter(|count| *count > 0)?;
        let chosen = (0..RIVALS).map(|_| dice.below(count)).min_by_key(wear)?;
        self.entries[chosen].picks += 1;
        Some(&self.entries[chosen].plan)
    }
}

/// In units of the time that a plan with no data takes.
pub fn cost(resolved: &[Resolved]) -> u64 {
    let work: u64 = resolved.iter().flat_map(|it| &it.exchange).map(|it| it.work()).sum();
    1 + work / WORK_OF_A_PLAN
}

type Subject = (crate::plan::Call, bool);

fn algorithms(settings: &Settings, subject: Subject) -> impl Iterator<Item = (&String, &String)> {
    let selects =
        move |name: &str| settings::is_algorithm(name) && settings::subject(name) == Some(subject);
    settings.iter().filter(move |(name, _)| selects(name))
}

/// The component and the algorithms that `settings` force on a transfer.
pub fn forced_for<'a>(
    transfer: &Transfer,
    settings: &'a Settings,
) -> Vec<(&'a String, &'a String)> {
    let component = settings.iter().filter(|(name, _)| settings::is_component(name));
    component.chain(algorithms(settings, tuned_subject(transfer))).collect()
}

/// The plan's settings, without those for collectives that it does not call.
pub fn bearing_on(plan: &Plan) -> Settings {
    let subjects = plan.transfers().map(tuned_subject).collect_vec();
    let mut kept = plan.settings.clone();
    kept.retain(|name, _| settings::subject(name).is_none_or(|it| subjects.contains(&it)));
    kept
}

/// The call with each of its options, and its algorithm with its sizes and its transport.
pub fn step_marks(plan: &Plan, step: &Step, resolved: &Resolved) -> Vec<CoverageKey> {
    let features = features::of_step(step, resolved, plan.ranks);
    let ranks = features.amounts.get(RANKS);
    let Step::Transfer(transfer) = step else { return vec![coverage_key((&features.tags, ranks))] };
    let call = (transfer.call as u8, transfer.form as u8);
    let algorithm = forced_for(transfer, &plan.settings);
    let bytes = features.amounts[BYTES];
    let of_tag = |tag: &String| match tag.starts_with("type=") {
        true => coverage_key((transfer.op.map(|op| op as u8), tag)),
        false => coverage_key((call, tag)),
    };
    let paths = [
        coverage_key((call, &algorithm, size_class(bytes))),
        coverage_key((call, &algorithm, ranks, resolved.comm.kind())),
        coverage_key((plan.settings.get(TRANSPORT), bytes.checked_ilog2())),
    ];
    features.tags.iter().map(of_tag).chain(paths).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observe(guide: &mut Guide, steps: &str, edges: &[u32]) -> (u64, Option<String>) {
        let plan: Plan = format!("layerfuzz plan 1\nranks 2\n{steps}").parse().unwrap();
        let News { edges, entry } = guide.observe(&plan, &plan.resolve(), edges);
        (edges, entry.map(|plan| plan.steps.iter().join("; ")))
    }

    #[test]
    fn only_what_is_new_joins_the_corpus() {
        let guide = &mut Guide::default();
        assert_eq!(observe(guide, "bcast", &[1, 2]), (2, Some("bcast".into())));
        assert_eq!(observe(guide, "bcast seed=5", &[2]), (0, None));
        assert_eq!(observe(guide, "bcast\nscan", &[1]), (0, Some("scan".into())));
        assert_eq!(observe(guide, "bcast\nscan", &[3]), (1, Some("bcast; scan".into())));
    }
}
