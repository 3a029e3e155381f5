//! The corpus: the plans that reached something new on one stack, and which of them to mutate.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use layerfuzz_core::CoverageKey;
use rustc_hash::FxBuildHasher;

use crate::case::coverage_keys::Forced;
use crate::case::{Plan, Step, slice};
use crate::model::features::Features;
use crate::model::settings::{self, Collective};
use crate::model::{Resolved, Settings};
use crate::random::{Choices, Focus};

/// A parent is the best of this many entries, drawn at random.
const TOURNAMENT_SIZE: usize = 6;
/// A plan that moves this many bytes takes about twice as long as one that moves none.
const WORK_OF_A_PLAN: u64 = 256 << 10;
/// An entry counts as this many times worse if it ran under other algorithms than are now forced.
const OTHER_ALGORITHM_PENALTY: u64 = 8;

#[derive(Default)]
pub struct Corpus {
    /// How often each key has been reached.
    hits: HashMap<CoverageKey, u64, FxBuildHasher>,
    entries: BTreeMap<Focus, Vec<Entry>>,
}

struct Entry {
    plan: Plan,
    forced: Forced,
    /// Those that it was the first to reach.
    keys: Vec<CoverageKey>,
    cost: u64,
    picks: u64,
}

/// A plan that has passed, with what is known of it.
pub struct Passed<'a> {
    pub ranks: usize,
    pub settings: &'a Settings,
    pub forced: &'a Forced,
    pub steps: &'a [Step],
    /// One of each for each step.
    pub resolved: &'a [Resolved],
    pub features: &'a [Features],
    pub edges: &'a [u32],
}

/// What a plan added.
#[derive(Default)]
pub struct Added {
    pub edges: u64,
    pub entry: Option<Plan>,
}

impl Corpus {
    pub fn observe(&mut self, passed: &Passed<'_>) -> Added {
        let Passed { ranks, settings, forced, steps, resolved, features, edges } = *passed;
        let mut is_new = |key: &CoverageKey| {
            let hits = self.hits.entry(*key).or_default();
            *hits += 1;
            *hits == 1
        };
        let mut keys =
            edges.iter().copied().map(CoverageKey::from).filter(&mut is_new).collect_vec();
        let (new_edges, mut new_steps) = (keys.len() as u64, Vec::new());
        for (index, step) in steps.iter().enumerate() {
            let before = keys.len();
            let reached = forced.keys(step, &resolved[index], &features[index]);
            keys.extend(reached.into_iter().filter(&mut is_new));
            new_steps.extend((keys.len() > before).then_some(index));
        }
        if keys.is_empty() {
            return Added::default();
        }
        // Which step took an edge is not known.
        let steps = if new_edges > 0 { steps.to_vec() } else { slice(steps, &new_steps) };
        let mut plan = Plan { ranks, settings: Settings::new(), steps }.without_invalid_steps();
        // An instrumented library runs its corpus again, with one launch for each set of settings.
        plan.settings = match edges {
            [] => relevant_settings(&plan, settings),
            _ => settings.clone(),
        };
        let (cost, forced) = (cost(&plan.resolve()), Forced::new(&plan.settings));
        let entry = Entry { plan: plan.clone(), forced, keys, cost, picks: 0 };
        self.entries.entry(plan.focus()).or_default().push(entry);
        Added { edges: new_edges, entry: Some(plan) }
    }

    /// A cheap plan with rare keys. With `forced`, it is likelier one that ran under its
    /// algorithms.
    pub fn pick(
        &mut self,
        random: &mut Choices<'_, '_>,
        focus: Focus,
        forced: Option<&Forced>,
    ) -> Option<&Plan> {
        let entries = self.entries.get_mut(&focus)?;
        let penalty = |index: &usize| {
            let entry = &entries[*index];
            let rarest = entry.keys.iter().map(|key| self.hits[key]).min().unwrap_or(0);
            let fits = forced.is_none_or(|now| {
                entry.plan.transfers().any(|it| now.algorithm(it) == entry.forced.algorithm(it))
            });
            (rarest + entry.picks) * entry.cost * if fits { 1 } else { OTHER_ALGORITHM_PENALTY }
        };
        let count = entries.len();
        let chosen = (0..TOURNAMENT_SIZE).map(|_| random.below(count)).min_by_key(penalty)?;
        entries[chosen].picks += 1;
        Some(&entries[chosen].plan)
    }
}

/// In units of the time that a plan with no data takes.
pub fn cost(resolved: &[Resolved]) -> u64 {
    let work: u64 = resolved.iter().flat_map(|it| &it.exchange).map(|it| it.work()).sum();
    1 + work / WORK_OF_A_PLAN
}

/// `settings` without those for collectives that the plan does not call.
pub fn relevant_settings(plan: &Plan, settings: &Settings) -> Settings {
    let called = plan.transfers().map(Collective::of).collect_vec();
    let is_relevant = |name: &str| settings::collective(name).is_none_or(|it| called.contains(&it));
    let relevant = settings.iter().filter(|(name, _)| is_relevant(name));
    relevant.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::Generated;

    fn observe(corpus: &mut Corpus, steps: &str, edges: &[u32]) -> (u64, Option<String>) {
        let plan = Generated::from(&format!("layerfuzz plan 1\nranks 2\n{steps}").parse().unwrap());
        let Added { edges, entry } = corpus.observe(&Passed {
            ranks: 2,
            settings: &Settings::new(),
            steps: &plan.steps,
            resolved: &plan.resolved,
            features: &plan.features,
            forced: &Forced::default(),
            edges,
        });
        (edges, entry.map(|plan| plan.steps.iter().join("; ")))
    }

    #[test]
    fn only_what_is_new_joins_the_corpus() {
        let corpus = &mut Corpus::default();
        assert_eq!(observe(corpus, "bcast", &[1, 2]), (2, Some("bcast".into())));
        assert_eq!(observe(corpus, "bcast seed=5", &[2]), (0, None));
        assert_eq!(observe(corpus, "bcast\nscan", &[1]), (0, Some("scan".into())));
        assert_eq!(observe(corpus, "bcast\nscan", &[3]), (1, Some("bcast; scan".into())));
    }
}
