//! `make bench`: the ratios of `docs/performance.md`, from one run.

use std::time::Duration;

use anyhow::{Result, ensure};
use layerfuzz_core::Ratio;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

const CAMPAIGN_TIME: Duration = Duration::from_secs(20);

fn main() -> Result<()> {
    let only = std::env::args().nth(1);
    let wants = |name: &str| only.as_ref().is_none_or(|only| only == name);
    let allowed = sched_getaffinity(None)?;
    let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)));
    ensure!(cores.len() >= 2, "two cores are needed");
    keep_to(&cores[..2])?;
    println!("| Measure | Ours | Against | Theirs | Ratio | Goal |\n|---|--:|---|--:|--:|--:|");
    if wants("mpi") {
        layerfuzz_mpi::speed()?.iter().for_each(show);
    }
    if wants("float") {
        layerfuzz_float::speed()?.iter().for_each(show);
        let ours = layerfuzz_float::campaign_rate(CAMPAIGN_TIME)?;
        keep_to(&cores[..1])?;
        // Twice as long, so that both go through about the same jobs.
        let theirs = layerfuzz_float::campaign_rate(CAMPAIGN_TIME * 2)?;
        let measure = "Float cases a second on 2 cores".to_owned();
        show(&Ratio { measure, against: "1 core", ours, theirs, goal: 1.8 });
    }
    Ok(())
}

/// Holds for the threads and processes that start from now on, too.
fn keep_to(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().for_each(|core| set.set(*core));
    Ok(sched_setaffinity(None, &set)?)
}

fn show(Ratio { measure, against, ours, theirs, goal }: &Ratio) {
    let ratio = ours / theirs;
    println!("| {measure} | {ours:.1} | {against} | {theirs:.1} | {ratio:.2} | {goal} |");
}
