//! The figures of `make bench` on how much of a compiler the generated code reaches.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use itertools::Itertools;
use layerfuzz_core::{Ratio, rate};

use super::speed::tests;
use crate::backend::Harness;
use crate::generate::{Config, Theme};
use crate::language::{Expr, Kind, Profile, Program};
use crate::run::c::{Build, Executable, Family};
use crate::run::tool::{regex, words};
use crate::run::{Batch, FloatOptions, FloatTarget, Testbed};
use crate::search::sweep_formulas;

const SWEEPS: usize = 8;
const BATCHES: u64 = 10;
const BATCH: u64 = 40;
const LOOPS: u64 = 400;

/// Distinct expressions a second through `gcc -O2`, in sweeps and in random programs.
pub fn expression_rates() -> Result<Vec<Ratio>> {
    let testbed =
        Testbed::discover(&FloatOptions { c_compilers: words(["gcc"]), ..Default::default() })?;
    let is_plain_o2 =
        |it: &FloatTarget| !it.is_pair() && it.c_build().is_some_and(|it| it.flags == ["-O2"]);
    let id = testbed.targets.iter().position(is_plain_o2).unwrap_or_default();
    let ours = rate(|| {
        Ok(sweep_formulas(&testbed, id, SWEEPS)?
            .iter()
            .map(|it| it.program().to_string())
            .unique()
            .count() as u64)
    })?;
    let (mut at_edges, mut anywhere) = (HashSet::new(), HashSet::new());
    let config = Config { profile: Profile::format_1(), ..Config::DEFAULT };
    let batches = rate(|| {
        for tests in (0..BATCHES).map(|batch| tests(batch * BATCH..(batch + 1) * BATCH, config)) {
            testbed.run_batch(&testbed.targets[id], &Batch::new(&tests), &|_| false)?;
            tests
                .iter()
                .for_each(|it| collect_expressions(&it.program, &mut at_edges, &mut anywhere));
        }
        Ok(1)
    })?;
    let ratio = |against, count: usize, goal| Ratio {
        measure: "Distinct expressions a second through gcc -O2".to_owned(),
        against,
        ours,
        theirs: count as f64 * batches,
        goal,
    };
    Ok(vec![
        ratio("random programs, called on 3 or more sets of operands", at_edges.len(), 20.0),
        ratio("random programs, anywhere and on any operands", anywhere.len(), 1.0),
    ])
}

/// Adds the largest trees of operations and conditionals, with their leaves replaced by their types.
/// `at_edges` gets those of functions that the program calls at least three times.
fn collect_expressions(
    program: &Program,
    at_edges: &mut HashSet<String>,
    anywhere: &mut HashSet<String>,
) {
    fn outline(expr: &Expr, found: &mut Vec<String>) -> String {
        let is_operation = |it: &Expr| matches!(it.kind, Kind::Op(..) | Kind::If);
        let parts = Vec::from_iter(
            expr.children.iter().map(|child| (is_operation(child), outline(child, found))),
        );
        if is_operation(expr) {
            return format!("{}({})", expr.kind.label(), parts.iter().map(|it| &it.1).join(", "));
        }
        found.extend(parts.into_iter().filter(|it| it.0).map(|it| it.1));
        if let Kind::Literal(scalar) = expr.kind { scalar.to_string() } else { expr.ty.to_string() }
    }
    let dependencies = program.dependencies();
    for (index, item) in program.items.iter().enumerate() {
        let mut found = Vec::new();
        outline(
            &Expr::new(Kind::Compound, item.children.clone(), item.children[0].ty.clone()),
            &mut found,
        );
        if item.header().is_some()
            && dependencies.iter().filter(|it| it.contains(&index)).count() >= 3
        {
            at_edges.extend(found.iter().cloned());
        }
        anywhere.extend(found);
    }
}

/// For gcc and clang at `-O3` with this CPU's features: the generated loops in which the compiler
/// reports vector code, against all of them.
pub fn vectorized_loops() -> Result<Vec<Ratio>> {
    let testbed = Testbed::discover(&FloatOptions {
        c_compilers: words(["gcc", "clang"]),
        ..Default::default()
    })?;
    let share = |build: Build| {
        let mut tests = tests(
            0..LOOPS,
            Config { profile: build.profile(), theme: Theme::Loops, groups: 1, ..Config::DEFAULT },
        );
        tests.retain(|it| !it.program.items.is_empty());
        let flags = match build.compiler.family {
            Family::Gcc => words(["-fopt-info-vec-optimized"]),
            _ => words(["-Rpass=loop-vectorize|slp-vectorizer"]),
        };
        let (build, source) =
            (build.and(&flags), testbed.faults.emit_c(&tests, Harness::Report, build.files()));
        // The extern functions come first, each from its head to a line that is only a brace.
        let heads = source
            .lines()
            .positions(|line| line.starts_with("__attribute__((noinline))") && line.ends_with('{'))
            .collect_vec();
        ensure!(heads.len() == 2 * tests.len(), "each program should be one loop and its caller");
        let log = Executable::build(&build, &testbed.faults, "program.c", source).map(|it| it.log);
        let log = log.map_err(|error| anyhow::anyhow!("{} failed: {error:?}", build.name()))?;
        let lines = regex(r"program\.c:([0-9]+):.*(vectorized|Vectorized)");
        let lines = lines.captures_iter(&log).filter_map(|it| it[1].parse::<usize>().ok());
        let functions = lines.map(|line| heads.partition_point(|head| *head < line)).unique();
        Ok(Ratio {
            measure: format!("Loops that {} vectorizes", build.compiler.name),
            against: "all generated loops",
            ours: functions.filter(|it| (1..=tests.len()).contains(it)).count() as f64,
            theirs: tests.len() as f64,
            goal: 0.25,
        })
    };
    testbed.compilers[..2].iter().map(|it| share(it.with(["-O3"]).and(&it.cpu_flags))).collect()
}
