//! How far one group of targets has come through the grammar, in this run and the earlier ones.
//!
//! Each level is walked in strides of about its size over the golden ratio, so any stretch of the
//! walk is spread evenly over the level. The report's coverage keeps the start and the progress.

use std::collections::BTreeMap;

use layerfuzz_core::{CoverageTable, coverage_key};

use crate::generate::grammar::{Formula, Grammar, HOMES, MAX_COST};
use crate::language::{Profile, Type};

pub const TITLE: &str = "Expressions enumerated, by home type and level";
const START: &str = "started at";
const DONE: &str = "done";

/// The cheapest level that is not finished gets this much of a sweep, the next one as much of the
/// rest, and so on.
const SHARE_OF_A_LEVEL: f64 = 0.7;
/// With `--only`, few numbers of a level may stand for a formula that is wanted.
const MAX_NUMBERS_FOR_EACH: usize = 40;

pub struct Enumeration {
    target: String,
    seed: u64,
    /// By the name of the level.
    walks: BTreeMap<String, Walk>,
    /// For each home type, how many formulas it has had in this run.
    taken: Vec<usize>,
}

#[derive(Default)]
struct Walk {
    start: u64,
    done: u64,
    /// What earlier runs have done.
    resumed: Option<u64>,
}

/// The size is part of the name, so that a level starts afresh if a later release changes it.
fn level_name(home: &Type, cost: usize, size: u64) -> String {
    format!("{home}, level {cost:2}, of {size}")
}

/// It shares no factor with `size`, so that the walk reaches every number once.
fn stride(size: u64) -> u64 {
    let shares_factor = |mut a: u64, mut b: u64| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a != 1
    };
    ((size as f64 * 0.618_033_988_75) as u64..).find(|it| !shares_factor(*it, size)).unwrap_or(1)
}

impl Enumeration {
    pub fn new(target: &str, seed: u64) -> Self {
        Self {
            target: target.to_owned(),
            seed,
            walks: BTreeMap::new(),
            taken: vec![0; HOMES.len()],
        }
    }

    pub fn resume(&mut self, coverage: &[CoverageTable]) {
        let own = coverage.iter().filter(|it| it.target == self.target && it.title == TITLE);
        for (level, counts) in own.flat_map(|table| &table.rows) {
            let [start, done] =
                [START, DONE].map(|column| counts.get(column).copied().unwrap_or(0));
            self.walks.insert(level.clone(), Walk { start, done, resumed: Some(done) });
        }
    }

    /// What this run adds. The report sums the tables of all runs.
    pub fn coverage(&self) -> Option<CoverageTable> {
        let walked =
            self.walks.iter().filter(|(_, walk)| Some(walk.done) != walk.resumed && walk.done > 0);
        let rows = walked.map(|(level, walk)| {
            let start = if walk.resumed.is_none() { walk.start } else { 0 };
            let counts = [(START, start), (DONE, walk.done - walk.resumed.unwrap_or(0))];
            (level.clone(), counts.map(|(column, count)| (column.to_owned(), count)).into())
        });
        let rows = BTreeMap::from_iter(rows);
        (!rows.is_empty()).then(|| CoverageTable {
            target: self.target.clone(),
            title: TITLE.to_owned(),
            rows,
        })
    }

    /// Up to `count` formulas that fit `profile` and use something from `only`. All have one home
    /// type, so that they have few signatures.
    pub fn next(&mut self, count: usize, profile: Profile, only: Profile) -> Vec<Formula> {
        let homes = (0..HOMES.len()).filter(|at| profile.has_type(&HOMES[*at].1));
        // The seed breaks ties, so that runs of a few sweeps do not all have the same types.
        let turn = |at: &usize| {
            let head_start = coverage_key((self.seed, &self.target, at)) % count as u64;
            (self.taken[*at] as u64 + head_start) / u64::from(HOMES[*at].0)
        };
        let Some(at) = homes.min_by_key(turn) else { return Vec::new() };
        self.taken[at] += count;
        let (home, mut formulas) = (&HOMES[at].1, Vec::new());
        let grammar = Grammar::of(home);
        for cost in 0..=MAX_COST {
            let share = if cost == MAX_COST { 1.0 } else { SHARE_OF_A_LEVEL };
            let wanted = ((count - formulas.len()) as f64 * share).ceil() as usize;
            let (size, end) = (grammar.level_size(cost), formulas.len() + wanted);
            let Some(start) = coverage_key((self.seed, &self.target, cost)).checked_rem(size)
            else {
                continue;
            };
            let walk = self
                .walks
                .entry(level_name(home, cost, size))
                .or_insert(Walk { start, ..Walk::default() });
            let (stride, last) =
                (stride(size), size.min(walk.done + (wanted * MAX_NUMBERS_FOR_EACH) as u64));
            while formulas.len() < end && walk.done < last {
                let number = (u128::from(walk.start) + u128::from(walk.done) * u128::from(stride))
                    % u128::from(size);
                walk.done += 1;
                formulas.extend(grammar.formula(cost, number as u64).filter(|formula| {
                    let uses = Profile::of_expr(&formula.body);
                    profile.includes(uses) && only.is_met_by(uses)
                }));
            }
        }
        formulas
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn texts(enumeration: &mut Enumeration, sweeps: usize) -> Vec<String> {
        let sweeps =
            (0..sweeps).flat_map(|_| enumeration.next(300, Profile::format_1(), Profile::NONE));
        sweeps.map(|formula| formula.program().to_string()).collect()
    }

    #[test]
    fn a_later_run_with_another_seed_repeats_nothing() {
        let mut first = Enumeration::new("gcc", 1);
        let mut all = texts(&mut first, 12);
        let mut second = Enumeration::new("gcc", 2);
        second.resume(&Vec::from_iter(first.coverage()));
        all.extend(texts(&mut second, 12));
        assert_eq!((all.len(), all.iter().unique().count()), (7200, 7200));
        let mut fresh = texts(&mut Enumeration::new("gcc", 2), 12);
        fresh.retain(|text| all[..3600].contains(text));
        assert!(!fresh.is_empty());
    }

    #[test]
    fn a_walk_reaches_every_number() {
        for size in 1..200 {
            assert_eq!(
                (0..size).map(|step| step * stride(size) % size).unique().count() as u64,
                size
            );
        }
    }
}
