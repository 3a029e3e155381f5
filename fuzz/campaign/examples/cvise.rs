//! The minimizer beside C-Vise, on the same failing C programs.
//!
//! The programs are the first that the float campaign sees an installed C compiler get wrong. We
//! shrink the program that the C was made from, and C-Vise shrinks the C. Both use every core.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use layerfuzz_core::process::{self, Ending, Limits};
use layerfuzz_core::{Campaign, Layer, Reproducer, Round, Start, Symptom, TargetId, Verdict};
use layerfuzz_float::{FloatCampaign, FloatOptions, Program};
use layerfuzz_triage::{Budget, Failing, Minimizer};
use regex::Regex;

/// Without these flags, C-Vise reduces to undefined behaviour, on which the two compilers merely
/// differ.
const GUARDS: &str = "-fsanitize=undefined -fsanitize-undefined-trap-on-error -Werror=return-type \
    -Werror=uninitialized -Werror=implicit -Werror=int-conversion -Werror=format";
const SEARCH_TIME: Duration = Duration::from_secs(600);

#[derive(Parser)]
struct Args {
    /// How many failing programs to reduce
    #[arg(long, default_value_t = 3)]
    programs: usize,
    /// The most time that C-Vise gets for each
    #[arg(long, default_value = "30m")]
    limit: humantime::Duration,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut campaign = FloatCampaign::new(FloatOptions { seed: args.seed, ..Default::default() })?;
    println!(
        "Sizes are tokens: of the C before, of our case, of our C with its checks, of C-Vise's C."
    );
    println!(
        "{:28} {:>7} {:>6} {:>6} {:>7} {:>9} {:>9} {:>8}",
        "target", "before", "case", "our C", "C-Vise", "our s", "C-Vise s", "ratio"
    );
    for _ in 0..args.programs {
        let (target, healthy, failing) = next_failure(&mut campaign)?;
        let before = as_c(&mut campaign, target, &failing)?;
        let reference = as_c(&mut campaign, healthy, &failing)?;

        let started = Instant::now();
        let minimal =
            Minimizer::new(&mut campaign, target, &Budget::default()).minimize(failing)?;
        let ours = started.elapsed().as_secs_f64();

        let started = Instant::now();
        let (reduced, finished) = cvise(&before, &reference, *args.limit)?;
        let theirs = started.elapsed().as_secs_f64();
        println!(
            "{:28} {:>7} {:>6} {:>6} {:>7} {ours:>9.2} {theirs:>9.1} {:>8.0}{}",
            campaign.targets()[target].name.clone(),
            tokens(&before.source)?,
            tokens(&minimal.case.to_string())?,
            tokens(&as_c(&mut campaign, target, &minimal)?.source)?,
            tokens(&reduced)?,
            theirs / ours,
            if finished { "" } else { "  (C-Vise was stopped at the limit)" },
        );
    }
    Ok(())
}

/// A wrong result from a C compiler, with a target of another compiler that gets it right.
fn next_failure(campaign: &mut FloatCampaign) -> Result<(TargetId, TargetId, Failing<Program>)> {
    let compilers = Vec::from_iter((0..campaign.targets().len()).map(|id| {
        let level = campaign.stack(id).into_iter().find(|level| level.layer == Layer::CCompiler);
        level.map(|level| level.implementation)
    }));
    let deadline = Instant::now() + SEARCH_TIME;
    while Instant::now() < deadline {
        let mut suspects =
            campaign.explore(&Round { deadline, cases: u64::MAX, avoid: &[] })?.suspects;
        suspects.extend(campaign.suspend()?);
        for suspect in suspects.iter().filter(|it| it.failure.symptom == Symptom::WrongResult) {
            let Some(faulty) = &compilers[suspect.target] else { continue };
            for (id, compiler) in compilers.iter().enumerate() {
                // tcc has no sanitizer.
                let can_guard = |name: &String| name != faulty && !name.starts_with("tcc");
                if compiler.as_ref().is_some_and(can_guard)
                    && campaign.run(id, &suspect.case, Start::Fresh)? == Verdict::Pass
                {
                    return Ok((suspect.target, id, suspect.into()));
                }
            }
        }
    }
    anyhow::bail!("no installed C compiler gave a wrong result")
}

fn as_c(
    campaign: &mut FloatCampaign,
    target: TargetId,
    it: &Failing<Program>,
) -> Result<Reproducer> {
    campaign.reproducer(target, &it.case, &it.failure, Layer::CCompiler, &[])
}

/// The reduced program, and whether C-Vise came to its end.
fn cvise(failing: &Reproducer, healthy: &Reproducer, limit: Duration) -> Result<(String, bool)> {
    let folder = tempfile::tempdir()?;
    let (source, test) = (folder.path().join(&failing.file_name), folder.path().join("test.sh"));
    let ([build, run], [build_healthy, run_healthy]) =
        (&failing.commands[..], &healthy.commands[..])
    else {
        anyhow::bail!("expected one command that builds, and one that runs");
    };
    let build_healthy = build_healthy.replace(" -w ", " ");
    fs::write(&source, &failing.source)?;
    fs::write(
        &test,
        format!(
            "#!/bin/sh\n{build} || exit 1\ntimeout 2 {run}\ntest $? = 1 || exit 1\n\
             {build_healthy} {GUARDS} && timeout 2 {run_healthy}\n"
        ),
    )?;
    fs::set_permissions(&test, fs::Permissions::from_mode(0o755))?;
    let mut command = Command::new("cvise");
    command.arg("--n").arg(std::thread::available_parallelism()?.to_string());
    command.args(["--tidy", "--skip-key-off", "./test.sh", &failing.file_name]);
    command.current_dir(&folder).env("TMPDIR", folder.path());
    let finished = process::run(&mut command, Limits { time: limit, ..Limits::seconds(0) })?;
    let stopped = finished.ending == Ending::TimedOut;
    let reduced = fs::read_to_string(&source).context("C-Vise left no file")?;
    ensure!(
        (stopped || finished.succeeded()) && reduced != failing.source,
        "C-Vise reduced nothing: {}{}",
        finished.stdout_text(),
        finished.stderr_text()
    );
    Ok((reduced, !stopped))
}

/// Words, numbers and signs, outside comments, `#` lines and the header of a case.
fn tokens(text: &str) -> Result<usize> {
    let code = Regex::new(r"(?m)//.*|^#.*|^layerfuzz .*")?.replace_all(text, "");
    Ok(Regex::new(r#""(\\.|[^"])*"|\d[\w.]*|\w+|\S"#)?.find_iter(&code).count())
}
