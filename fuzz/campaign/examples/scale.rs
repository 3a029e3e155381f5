//! `make bench-scale`: how time and memory grow with ten times the input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use layerfuzz_core::{Clause, Features, Trigger};
use layerfuzz_triage::Report;
use tempfile::TempDir;

const REPLAY_PLAN: &str = "replay case --mpi mpicc.openmpi";

/// Writes an input of the given size into a folder.
type Write = fn(&Path, usize) -> Result<()>;

fn main() -> Result<()> {
    let trials: [(&str, usize, Write, &str); 4] = [
        ("Steps in a plan", 5_000, steps, REPLAY_PLAN),
        ("Bytes in a message", 6 << 20, bytes, REPLAY_PLAN),
        ("Expressions in a program", 5_000, expressions, "replay case --embedded-only"),
        ("Findings to merge and report", 1_000, findings, "merge shard --out all"),
    ];
    layerfuzz(&std::env::temp_dir(), "prepare")?;
    println!("| Ten times the | From | Time | Memory |\n|---|--:|--:|--:|");
    for (name, size, write, line) in trials {
        let measure = |size| {
            let folder = TempDir::new()?;
            write(folder.path(), size)?;
            layerfuzz(folder.path(), line)
        };
        let ([time, memory], [more_time, more_memory]) = (measure(size)?, measure(10 * size)?);
        println!("| {name} | {size} | {:.1} | {:.1} |", more_time / time, more_memory / memory);
    }
    Ok(())
}

/// The seconds that a command takes, and its peak memory.
fn layerfuzz(folder: &Path, line: &str) -> Result<[f64; 2]> {
    let program: PathBuf = std::env::current_exe()?.with_file_name("../layerfuzz");
    let mut command = Command::new("time");
    command.args(["--format", "%e %M"]).arg(program).args(line.split(' ')).current_dir(folder);
    let output = command.output().context("GNU time is needed")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(matches!(output.status.code(), Some(0 | 1)), "`{line}` failed: {said}");
    let figures = said.split_whitespace().tail(2).filter_map(|word| word.parse().ok());
    figures.collect_array().with_context(|| format!("no figures in: {said}"))
}

fn write_plan(folder: &Path, steps: &str) -> Result<()> {
    Ok(fs::write(folder.join("case"), format!("layerfuzz plan 1\nranks 2\n{steps}"))?)
}

fn steps(folder: &Path, count: usize) -> Result<()> {
    let calls = ["bcast", "allreduce", "alltoall", "gather"];
    let step = |seed| format!("{} count=8 seed={seed}", calls[seed % calls.len()]);
    write_plan(folder, &(0..count).map(step).join("\n"))
}

fn bytes(folder: &Path, count: usize) -> Result<()> {
    write_plan(folder, &format!("bcast count={} seed=1 repeat=50", count / 4))
}

fn expressions(folder: &Path, count: usize) -> Result<()> {
    // Each line has about 100 expressions.
    let line =
        |at| format!("print({})", (0..25).map(|term| format!("{at}.5 * {term}.25")).join(" + "));
    let lines = (0..count / 100).map(line).join("\n");
    Ok(fs::write(folder.join("case"), format!("layerfuzz program 1\n{lines}"))?)
}

/// Copies of one real finding, each with a trigger of its own.
fn findings(folder: &Path, count: usize) -> Result<()> {
    layerfuzz(
        folder,
        "run float --embedded-only --plant untyped-locals --cases 40 --seed 1 --out shard",
    )?;
    let mut report = Report::read(&folder.join("shard"))?;
    let first = report.findings.drain(..).next().context("the planted fault was missed")?;
    for number in 0..count {
        let id = format!("{number:08}");
        let mut copy = first.clone();
        copy.case = first.case.replace(&first.id, &id);
        (copy.reproducer, copy.stand_alone.file) = (None, None);
        for signature in &mut copy.signatures {
            signature.trigger = Trigger(vec![Clause::tag(&id)]);
            signature.places = vec![Features { tags: [id.clone()].into(), ..Features::default() }];
            signature.case_text += &format!("# {id}\n");
        }
        copy.id = id;
        report.findings.push(copy);
    }
    Ok(fs::write(folder.join("shard/report.json"), serde_json::to_string(&report)?)?)
}
