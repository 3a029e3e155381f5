//! The MPI campaign's part of `make bench`.

mod bare;

use std::hint::black_box;

use crate::case::coverage_keys::Forced;
use crate::case::{Lowered, Plan, Step};
use crate::generate::{ENTROPY_BYTES, Generated, Profile, generate};
use crate::model::Settings;
use crate::random::{Focus, Stage};
use crate::run::pool::{Pool, Purpose};
use crate::run::setup;
use crate::run::stack::{Family, MpiOptions, Stack};
use crate::search::{BATCH_PLANS, Corpus, Passed};
use crate::sibling::Api;
use anyhow::{Result, ensure};
use layerfuzz_core::{Entropy, Ratio, Verdict, rate};

const PLANS: usize = 300;
const LAPS: u64 = 5;
const LAUNCHES: usize = 20;
const LARGE_BYTES: usize = 64 << 20;
const LARGE_ROUNDS: u64 = 30;

/// Plans with messages up to 4 KiB, by their seeds. They pass on every stack.
struct Workload {
    profile: Profile,
    seeds: Vec<u64>,
}

pub fn speed() -> Result<Vec<Ratio>> {
    let (mut stacks, left_out) = setup::stacks(&MpiOptions::default())?;
    stacks.sort_by_key(|stack| stack.family != Family::OpenMpi);
    ensure!(stacks.len() >= 2, "Open MPI and MPICH are needed. {}", left_out.join(" "));
    let (four, eight) = (Workload::new(&stacks, 4)?, Workload::new(&stacks, 8)?);
    let mut ratios = Vec::new();
    let mut add = |measure, against, ours, theirs, goal| {
        ratios.push(Ratio { measure, against, ours, theirs, goal });
    };
    let mut case_rates = Vec::new();
    for stack in &mut stacks[..2] {
        let name = stack.name.clone();
        let [cases, calls] = four.rates(stack)?;
        add(
            format!("Cases a second, {name}"),
            "one launch for each",
            cases,
            four.launch_rate(stack)?,
            100.0,
        );
        case_rates.push([cases, eight.rates(stack)?[0]]);
        let plans = Vec::from_iter(four.seeds.iter().map(|seed| four.plan(*seed)));
        let bare = bare::laps_a_second(stack, &plans, LAPS)? * PLANS as f64 * calls / cases;
        add(format!("Checked calls a second, {name}"), "a bare C loop", calls, bare, 0.5);
    }
    for (at, ranks) in [4, 8].into_iter().enumerate() {
        let measure = format!("Cases a second, MPICH on {ranks} ranks");
        add(measure, "Open MPI", case_rates[1][at], case_rates[0][at], 0.5);
    }
    let measure = "64 MiB filled and checked a second".to_owned();
    add(measure, "two memcpy calls", fill_rate(&stacks[0])?, copy_rate()?, 0.5);
    Ok(ratios)
}

fn pool(stack: &Stack, ranks: usize) -> Result<Pool> {
    Pool::launch(stack, ranks, &Settings::new())?.ready(stack)
}

impl Workload {
    fn new(stacks: &[Stack], ranks: usize) -> Result<Self> {
        let (stage, foci) = (Stage::BASIC, vec![Focus::Collectives]);
        let profile = Profile { ranks, max_bytes: 4 << 10, stage, foci, ..Profile::default() };
        let mut workload = Self { profile, seeds: Vec::new() };
        let mut pools =
            stacks.iter().map(|stack| pool(stack, ranks)).collect::<Result<Vec<_>>>()?;
        for seed in 0.. {
            let plan = workload.plan(seed);
            let mut passes = true;
            for (stack, live) in stacks.iter().zip(&mut pools) {
                if live.run_plan(stack, &plan, Purpose::Searching)?.verdict != Verdict::Pass {
                    (passes, *live) = (false, pool(stack, ranks)?);
                }
            }
            workload.seeds.extend(passes.then_some(seed));
            if workload.seeds.len() == PLANS {
                break;
            }
        }
        Ok(workload)
    }

    /// With no late rank, since a bare loop has no reason to wait.
    fn generate(&self, seed: u64) -> Generated {
        let mut entropy = Entropy::new(seed);
        let mut plan =
            generate(&mut entropy.draw(ENTROPY_BYTES), &self.profile, &[], &mut |_, _| true);
        for step in &mut plan.steps {
            if let Step::Transfer(transfer) = step {
                transfer.late = None;
            }
        }
        plan
    }

    fn plan(&self, seed: u64) -> Plan {
        Plan {
            ranks: self.profile.ranks,
            settings: Settings::new(),
            steps: self.generate(seed).steps,
        }
    }

    /// Generates, runs and observes one batch as a campaign does. Gives its calls.
    fn run(
        &self,
        stack: &Stack,
        pool: &mut Pool,
        corpus: &mut Corpus,
        seeds: &[u64],
    ) -> Result<u64> {
        let Profile { ranks, ref settings, .. } = self.profile;
        let lower =
            |plan: Generated| (Api::Mpi.lower(ranks, plan.steps, plan.resolved), plan.features);
        let batch = Vec::from_iter(seeds.iter().map(|seed| lower(self.generate(*seed))));
        let result =
            pool.run(stack, &Vec::from_iter(batch.iter().map(|it| &it.0)), Purpose::Searching)?;
        ensure!(
            result.verdict == Verdict::Pass,
            "{} has now failed: {:?}",
            stack.name,
            result.verdict
        );
        let forced = &Forced::default();
        for (Lowered { steps, resolved, .. }, features) in &batch {
            corpus.observe(&Passed {
                ranks,
                settings,
                forced,
                steps,
                resolved,
                features,
                edges: &[],
            });
        }
        Ok(batch.iter().map(|(plan, _)| plan.calls).sum())
    }

    /// Cases and calls a second.
    fn rates(&self, stack: &Stack) -> Result<[f64; 2]> {
        let (pool, corpus) = (&mut pool(stack, self.profile.ranks)?, &mut Corpus::default());
        let (cases, mut calls) = (LAPS * PLANS as u64, 0);
        let case_rate = rate(|| {
            for seeds in self.seeds.repeat(LAPS as usize).chunks(BATCH_PLANS) {
                calls += self.run(stack, pool, corpus, seeds)?;
            }
            Ok(cases)
        })?;
        Ok([case_rate, case_rate * calls as f64 / cases as f64])
    }

    fn launch_rate(&self, stack: &Stack) -> Result<f64> {
        rate(|| {
            for seed in &self.seeds[..LAUNCHES] {
                let pool = &mut pool(stack, self.profile.ranks)?;
                self.run(stack, pool, &mut Corpus::default(), &[*seed])?;
                pool.finalize(stack)?;
            }
            Ok(LAUNCHES as u64)
        })
    }
}

/// A broadcast on one rank moves nothing, so all that it costs is ours.
fn fill_rate(stack: &Stack) -> Result<f64> {
    let step = format!("bcast count={} seed=1 repeat={LARGE_ROUNDS}", LARGE_BYTES / 4);
    let plan: Plan = format!("layerfuzz plan 1\nranks 1\n{step}").parse()?;
    let mut pool = pool(stack, 1)?;
    rate(|| {
        let verdict = pool.run_plan(stack, &plan, Purpose::Confirming)?.verdict;
        ensure!(verdict == Verdict::Pass, "{verdict:?}");
        Ok(LARGE_ROUNDS)
    })
}

fn copy_rate() -> Result<f64> {
    let (mut one, mut other) = (vec![1_u8; LARGE_BYTES], vec![2_u8; LARGE_BYTES]);
    rate(|| {
        for _ in 0..LARGE_ROUNDS {
            black_box(&mut one).copy_from_slice(&other);
            black_box(&mut other).copy_from_slice(&one);
        }
        Ok(LARGE_ROUNDS)
    })
}
