//! Reproducers of generated plans, on the real MPI libraries of this machine.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use itertools::Itertools;
use layerfuzz_core::{Case, Entropy, Failure, Outcome, Start, Symptom, Verdict};
use strum::IntoEnumIterator;

use super::MOST_TIME;
use super::checks::Checks;
use super::code::wrap::COLUMNS;
use super::source::{Style, program};
use super::trial::{Expected, HeapCheck, Program};
use crate::calls::Call;
use crate::case::Plan;
use crate::generate::{self, ENTROPY_BYTES, Profile};
use crate::model::Settings;
use crate::model::settings::{MULTIPLE, THREADS};
use crate::run::stack::{MpiOptions, Stack};
use crate::run::{Runner, setup};
use crate::sibling::Api;

fn generated(seed: u64, profile: &Profile) -> Plan {
    generate::plan(&mut Entropy::new(seed).draw(ENTROPY_BYTES), profile, &[])
}

/// What shrinking might leave of a plan.
fn shrunk(mut plan: Plan, seed: u64) -> Plan {
    let (failure, mut random) =
        (Failure::new(Symptom::Crash, "", ""), fastrand::Rng::with_seed(seed));
    let transfers = plan.steps.iter().positions(|step| step.transfer().is_some()).collect_vec();
    plan = plan.slice(&Vec::from_iter(random.choice(transfers)));
    for _ in 0..3 {
        let pass = random.usize(..Plan::SHRINK_PASSES);
        let candidates = plan.shrinks(pass, &failure).take(8).collect_vec();
        plan = random.choice(candidates).unwrap_or(plan);
    }
    plan
}

fn every_check() -> Checks {
    Checks::default().widened()
}

fn runner(plants: &[&str]) -> Runner {
    let plants = plants.iter().map(ToString::to_string).collect();
    let (stacks, left_out) = setup::stacks(&MpiOptions { plants, ..Default::default() }).unwrap();
    assert!(stacks.len() >= 2, "two MPIs are needed: {left_out:?}");
    Runner::new(stacks)
}

/// The outcome of a run, and what it printed.
fn run(stack: &Stack, plan: &Plan, source: &str, expected: Expected) -> (Outcome, String) {
    let built = Program::build(stack, plan, source, &["-Wall", "-Werror"]).unwrap();
    let built = built.unwrap_or_else(|error| panic!("{plan}\n{source}\n{error}"));
    (built.run(HeapCheck::None, expected, Instant::now() + MOST_TIME).unwrap(), built.output())
}

#[test]
fn nearly_every_small_plan_can_be_said_plainly_in_short_lines() {
    let (mut plain, mut calls) = (0, BTreeSet::new());
    for seed in 0..3000 {
        let profile = Profile { ranks: 1 + seed as usize % 5, ..Profile::default() };
        let plan = shrunk(generated(seed, &profile), seed);
        for style in [Style::Plain, Style::Exact, Style::Mapped] {
            let Some(source) = program(Api::Mpi, &plan, &every_check(), style) else {
                assert_eq!(style, Style::Plain, "{plan}");
                continue;
            };
            assert!(source.lines().all(|line| line.len() <= COLUMNS), "{plan}\n{source}");
            if style == Style::Plain {
                assert!(!source.contains("0x") && !source.contains("..."), "{plan}\n{source}");
                calls.extend(plan.transfers().map(|transfer| transfer.call));
                plain += 1;
            }
        }
    }
    assert!(plain >= 2850, "{plain}");
    assert_eq!(calls, Call::iter().collect());
}

fn siblings() -> Runner {
    let (shmem, pvm) = (vec!["oshcc".into()], true);
    let options = MpiOptions { shmem, pvm, named_only: true, ..Default::default() };
    Runner::new(setup::stacks(&options).unwrap().0)
}

fn check_that_reproducers_pass(mut runner: Runner, seeds: std::ops::Range<u64>) {
    let (mut passed, all) = (0, seeds.end - seeds.start);
    for seed in seeds {
        let (target, ranks) = (seed as usize % 2, 1 + seed as usize / 2 % 4);
        let threads = Settings::from([(THREADS.to_owned(), MULTIPLE.to_owned())]);
        let api = runner.stacks[target].api();
        let profile = runner.stacks[target].profile(ranks, threads);
        let whole = generated(seed, &Profile { max_bytes: 4096, ..profile });
        let whole = whole
            .with_settings(Settings::new())
            .with_transfers(|it| (it.repeat, it.late) = (it.repeat.min(3), None));
        let checks = match seed / 8 % 3 {
            0 => every_check(),
            1 => Checks { data: true, ..Checks::default() },
            _ => Checks { overwrites: true, ..Checks::default() },
        };
        let style = if seed % 7 == 6 { Style::Mapped } else { Style::Plain };
        let can_be_said =
            |step: &usize| program(api, &whole.slice(&[*step]), &checks, style).is_some();
        // Libraries have races in making communicators, which one pass does not rule out.
        let may_race = |step: &usize| {
            let slice = whole.slice(&[*step]);
            let mut steps = slice.steps.iter().zip(slice.resolve());
            steps.any(|(step, it)| {
                step.resources().makes.is_some() && it.comm.lineage.threads.is_some()
            })
        };
        let mut kept =
            (0..whole.steps.len()).filter(|it| can_be_said(it) && !may_race(it)).collect_vec();
        // A real bug may fail a step, which is then left out.
        let mut passes =
            |plan: &Plan| runner.run(target, plan, Start::Warm).unwrap() == Verdict::Pass;
        while !kept.is_empty() && !passes(&whole.slice(&kept)) {
            kept.truncate(kept.len() / 2);
        }
        let plan = whole.slice(&kept);
        if plan.transfers().next().is_none() {
            continue;
        }
        // Steps that use one window for several types need the exact form.
        let source = program(api, &plan, &checks, style)
            .or(program(api, &plan, &checks, Style::Exact))
            .unwrap();
        // Ranks that spin on too few cores are slow, which must not be taken for a hang.
        let expected = if ranks == 4 { Expected::FailureOrHang } else { Expected::Pass };
        let (outcome, output) = run(&runner.stacks[target], &plan, &source, expected);
        assert_eq!(outcome, Outcome::Passes, "seed {seed}\n{plan}\n{source}\n{output}");
        passed += 1;
    }
    assert!(2 * passed > all, "only {passed} of {all} plans ran");
}

#[test]
fn reproducers_of_generated_plans_compile_cleanly_and_pass() {
    check_that_reproducers_pass(runner(&[]), 0..32);
}

#[test]
fn reproducers_for_the_siblings_compile_cleanly_and_pass() {
    check_that_reproducers_pass(siblings(), 0..48);
}

#[test]
#[ignore = "it takes minutes"]
fn many_more_reproducers_pass() {
    check_that_reproducers_pass(runner(&[]), 32..300);
}

#[test]
#[ignore = "it takes minutes"]
fn many_more_reproducers_for_the_siblings_pass() {
    check_that_reproducers_pass(siblings(), 48..400);
}

#[test]
fn a_plain_reproducer_names_the_value_that_a_planted_fault_spoils() {
    let table = [
        ("gather-overrun", "gather type=char", "rank 0: recvbuf[3] is 0, expected -1"),
        ("vector-lost-gap", "pack count=3 send=vector(3,1,2,int)", "recvbuf[1] is 0, expected"),
        ("indexed-sorted-blocks", "bcast count=3 recv=indexed([2,1],[3,0],int)", "buf[3] is 2,"),
        ("send-odd-element", "send to=1 count=1025", "rank 1: buf[1024] is -1, expected 1025"),
        ("narrow-xor", "allreduce op=bxor count=4 type=long seed=1", "recvbuf["),
        (
            "put-odd-displacement",
            "window new=1 unit=4\nput window=1 to=1 at=4",
            "rank 1: window[1] is -1,",
        ),
        (
            "view-aligned-down",
            "file new=1\nfile_read_at file=1 count=1,1,1 type=short",
            "rank 1: buf[0] is 1, expected 2",
        ),
        (
            "write-all-keeps-pointer",
            "file new=1\nfile_write_all file=1 count=1,1,1 status",
            "MPI_File_get_position gave 0, expected 1",
        ),
        (
            "probe-loses-source",
            "send root=1 to=2 any-source probe status",
            "MPI_SOURCE gave 0, expected 1",
        ),
        ("wildcard-first-byte", "send to=2 peers=2 count=300 any-source", "1 times, expected 0"),
        ("split-ignores-key", "split new=1 members=0,2,1", "MPI_Comm_rank gave 1, expected 2"),
        (
            "blacs-unit-diagonal",
            "grid new=1 members=0,1 rows=1\n\
             send form=blacs comm=1 to=1 count=3 type=matrix(3,3,3,strict_upper,double)",
            "rank 1: buf[0] is 0, expected -2",
        ),
    ];
    for (fault, steps, words) in table {
        let mut runner = runner(&[fault]);
        let plan: Plan = format!("layerfuzz plan 1\nranks 3\n{steps}").parse().unwrap();
        let verdict = runner.run(0, &plan, Start::Fresh).unwrap();
        let checks = Checks::of(verdict.failure().unwrap_or_else(|| panic!("{fault} passed")));
        let source = program(Api::Mpi, &plan, &checks, Style::Plain).unwrap();
        let (outcome, output) = run(&runner.stacks[0], &plan, &source, Expected::Failure);
        assert!(outcome == Outcome::Fails && output.contains(words), "{source}\n{output}");
        assert_eq!(source.matches("errors++").count(), 1, "one check is enough: {source}");
    }
}

#[test]
fn a_run_that_the_deadline_cuts_short_is_not_taken_for_a_hang() {
    let plan: Plan = "layerfuzz plan 1\nranks 2\nbarrier".parse().unwrap();
    let (runner, source) =
        (runner(&[]), program(Api::Mpi, &plan, &every_check(), Style::Plain).unwrap());
    let source = source.replace("MPI_Finalize();", "MPI_Finalize(); for (;;) {}");
    let built = Program::build(&runner.stacks[0], &plan, &source, &[]).unwrap().unwrap();
    let deadline = Instant::now() + Duration::from_secs(2);
    let outcome = built.run(HeapCheck::None, Expected::FailureOrHang, deadline).unwrap();
    assert_eq!(outcome, Outcome::Inconclusive);
}

#[test]
fn a_crash_needs_no_check_of_data() {
    let plan: Plan = "layerfuzz plan 1\nranks 2\nallreduce count=9".parse().unwrap();
    let checks = Checks::of(&Failure::new(Symptom::Crash, "", ""));
    let source = program(Api::Mpi, &plan, &checks, Style::Plain).unwrap();
    assert!(source.contains("MPI_Allreduce(sendbuf, recvbuf, 9,") && !source.contains("errors"));
}
