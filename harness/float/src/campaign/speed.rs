//! The float campaign's part of `make bench`. All but [`campaign_rate`] run on one thread.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use layerfuzz_core::{Campaign, Entropy, Ratio, Round, rate};

use super::{FloatCampaign, reach};
use crate::backend::Harness;
use crate::backend::wasm::Floats;
use crate::generate::{Config, generate_from};
use crate::run::FloatOptions;
use crate::run::judge::TestProgram;
use crate::run::tool::{Scratch, TOOL_TIME, regex, words};
use crate::run::wasm::Module;
use crate::run::{Batch, FloatTarget, Testbed, Toolchain};

const BATCH: u64 = 40;
const BATCHES: u64 = 10;
const CSMITH_PROGRAMS: u64 = 20;
/// Some of Csmith's programs never end.
const CSMITH_TIME: Duration = Duration::from_secs(1);

pub fn speed() -> Result<Vec<Ratio>> {
    let embedded = Testbed::discover(&FloatOptions { embedded_only: true, ..Default::default() })?;
    let boxed = |target: &&FloatTarget| match &target.toolchain {
        Toolchain::Wasm(toolchain) => toolchain.floats == Floats::Boxed,
        _ => false,
    };
    let engines = Vec::from_iter(embedded.targets.iter().filter(boxed));
    let compilers = words(["gcc -O0", "gcc -O2"]);
    let native = Testbed::discover(&FloatOptions { c_compilers: compilers, ..Default::default() })?;
    let is_plain_gcc = |it: &&FloatTarget| matches!(&it.toolchain, Toolchain::C(it) if it.flags.is_empty() && it.callee.is_none());
    let gcc = Vec::from_iter(native.targets.iter().filter(is_plain_gcc));

    let [programs, operations] = checked_rates(&native, &gcc, BATCH, BATCHES)?;
    let ratio = |measure: &str, against, ours, theirs, goal| Ratio {
        measure: measure.to_owned(),
        against,
        ours,
        theirs,
        goal,
    };
    let rates = vec![
        ratio(
            "In-process programs a second",
            "ready-made modules",
            checked_rates(&embedded, &engines, BATCH, BATCHES)?[0],
            ready_made_rate(&embedded, &engines)?,
            0.75,
        ),
        ratio(
            "Programs a second through gcc",
            "one call for each",
            programs,
            checked_rates(&native, &gcc, 1, BATCH)?[0],
            4.0,
        ),
        ratio(
            "Float operations checked a second",
            "csmith --float",
            operations,
            csmith_rate()?,
            10.0,
        ),
    ];
    Ok(rates
        .into_iter()
        .chain(reach::expression_rates()?)
        .chain(reach::vectorized_loops()?)
        .collect())
}

/// Programs a second over all targets, on the cores that this process may use.
pub fn campaign_rate(time: Duration) -> Result<f64> {
    let mut campaign = FloatCampaign::new(FloatOptions::default())?;
    let (deadline, mut programs) = (Instant::now() + time, 0);
    rate(|| {
        while Instant::now() < deadline {
            let round = campaign.explore(&Round { deadline, cases: u64::MAX, avoid: &[] })?;
            programs += round.tallies.iter().map(|tally| tally.cases).sum::<u64>();
        }
        Ok(programs)
    })
}

pub(super) fn tests(numbers: Range<u64>, config: Config<'_>) -> Vec<TestProgram> {
    let made = numbers.map(|number| generate_from(&mut Entropy::new(number), config));
    made.map(|it| TestProgram { program: it.program, trace: it.trace }).collect()
}

/// How many programs, and how many float operations, are generated and checked on all `targets`
/// in a second.
fn checked_rates(
    testbed: &Testbed,
    targets: &[&FloatTarget],
    size: u64,
    batches: u64,
) -> Result<[f64; 2]> {
    let mut operations = 0;
    let programs = rate(|| {
        for tests in
            (0..batches).map(|batch| tests(batch * size..(batch + 1) * size, Config::DEFAULT))
        {
            operations += tests.iter().map(|it| it.trace.float_operations).sum::<u64>();
            let batch = Batch::new(&tests);
            for target in targets {
                testbed.run_batch(target, &batch, &|_| false)?;
            }
        }
        Ok(size * batches)
    })?;
    Ok([programs, programs * operations as f64 / (size * batches) as f64])
}

fn ready_made_rate(testbed: &Testbed, targets: &[&FloatTarget]) -> Result<f64> {
    let assemble = |batch| {
        Module::assemble(testbed.faults.emit_wat(
            &tests(batch * BATCH..(batch + 1) * BATCH, Config::DEFAULT),
            Floats::Boxed,
            Harness::Report,
        ))
        .ok()
    };
    let modules =
        (0..BATCHES).map(assemble).collect::<Option<Vec<_>>>().context("a module is invalid")?;
    rate(|| {
        for (module, target) in itertools::iproduct!(&modules, targets) {
            if let Toolchain::Wasm(toolchain) = &target.toolchain {
                ensure!(
                    toolchain.engine.execute(module, TOOL_TIME).is_ok(),
                    "{} failed",
                    target.name
                );
            }
        }
        Ok(BATCH * BATCHES)
    })
}

/// Float operations a second in a loop that has Csmith write a program, and builds and runs it at
/// -O0 and -O2. They are counted in a third, untimed build that counts calls to Csmith's wrappers.
fn csmith_rate() -> Result<f64> {
    let (scratch, mut operations, mut spent) = (Scratch::new()?, 0, Duration::ZERO);
    let build_and_run = |source: &str, level: &str| {
        scratch.write("p.c", source)?;
        let build = words(["gcc", "-w", level, "-I/usr/include/csmith", "p.c", "-o", "p", "-lm"]);
        let built = scratch.run(&build, TOOL_TIME)?;
        ensure!(built.succeeded(), "gcc cannot build Csmith's program: {}", built.stderr_text());
        scratch.run(&[scratch.path("p").display().to_string()], CSMITH_TIME)
    };
    for seed in 1..=CSMITH_PROGRAMS {
        let started = Instant::now();
        let command = words(["csmith", "--float", "--seed", &seed.to_string()]);
        let source = scratch.run(&command, TOOL_TIME)?.stdout_text();
        if build_and_run(&source, "-O0")?.succeeded() && build_and_run(&source, "-O2")?.succeeded()
        {
            // Programs that never end are left out, which favours Csmith.
            spent += started.elapsed();
            let counting = regex(r"safe_\w+_float\w*").replace_all(&source, "(counted++, $0)");
            let counter = "#include <stdio.h>\nstatic long counted;\n__attribute__((destructor)) \
                           static void tell(void) { fprintf(stderr, \"%ld\", counted); }\n";
            operations += build_and_run(&format!("{counter}{counting}"), "-O0")?
                .stderr_text()
                .parse::<u64>()?;
        }
    }
    Ok(operations as f64 / spent.as_secs_f64())
}
