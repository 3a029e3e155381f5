//! Finds out what one version of an outside compiler accepts, so that only that is generated.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use layerfuzz_core::Verdict;
use layerfuzz_engines::Engine;
use regex::RegexSet;

use super::description::{self, Emits, without};
use super::{Compiler, Downstream, OutsideBackend, command};
use crate::language::Semantics;
use crate::language::{Construct, Expr, Item, Op, Profile, Program, Scalar, Type};
use crate::run::judge::{self, RunError, TestProgram};
use crate::run::parallel;
use crate::run::tool::{self, Scratch, TOOL_TIME};
use crate::run::{Testbed, Toolchain};

/// A small use of each construct that a backend may decline as a whole.
const CONSTRUCT_PROBES: [(Construct, &str); 2] = [
    (Construct::StructuralEquality, "print((1, 2) == (1, 2))"),
    (Construct::StructuralOrdering, "print((1, 2) < (1, 2))"),
];

type Accepting = (OutsideBackend, Profile);

fn program(body: &str) -> Result<Program> {
    Ok(format!("layerfuzz program 1\n{body}").parse()?)
}

/// The backends that can run here with what each accepts, and a note on each that cannot.
pub fn load(argument: &str, testbed: &Testbed) -> Result<(Vec<Accepting>, Vec<String>)> {
    let (mut backends, mut left_out) = backends(argument, testbed, false)?;
    if !prints_exactly(backends.first().context("none of its backends can run here")?, testbed)? {
        backends = self::backends(argument, testbed, true)?.0;
    }
    let objections =
        parallel::map(&backends, |backend| objection_to_empty_program(backend, testbed));
    let mut objections = objections.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
    // The first backend stands for the dialect. Another may only lack a tool that works.
    if let Some(objection) = objections.next().flatten() {
        bail!(objection);
    }
    let unusable = backends.extract_if(1.., |_| {
        let objection = objections.next().flatten();
        objection.map(|objection| left_out.push(format!("{objection}."))).is_some()
    });
    unusable.for_each(drop);
    let profiles = parallel::map(&backends, |backend| accepted(backend, testbed));
    Ok((
        backends.into_iter().zip(profiles.into_iter().collect::<Result<Vec<_>>>()?).collect(),
        left_out,
    ))
}

fn backends(
    argument: &str,
    testbed: &Testbed,
    in_two_parts: bool,
) -> Result<(Vec<OutsideBackend>, Vec<String>)> {
    let (description, mut dialect) = description::load(argument)?;
    if in_two_parts {
        dialect.print_in_two_parts();
    }
    let mut name = description.name.clone();
    if let Some(template) = &description.version {
        let command = command(template, &description.program, "");
        let finished = Scratch::new()?.run(&command, TOOL_TIME)?;
        let version = tool::version_in(&finished.stdout_text()).filter(|_| finished.succeeded());
        name = format!(
            "{name}-{}",
            version.with_context(|| format!(
                "`{}` gave no version",
                layerfuzz_core::shell::line(&command)
            ))?
        );
    }
    let refusals = RegexSet::new(&description.refusals).context("in `refusals`")?;
    let compiler = Arc::new(Compiler { name, description, dialect, refusals });
    let (mut backends, mut left_out) = (Vec::new(), Vec::new());
    for (index, backend) in compiler.description.backends.iter().enumerate() {
        let native = |families: &[&str]| {
            let usable = testbed
                .compilers
                .iter()
                .filter(|it| families.contains(&&*it.family) && it.runner.is_empty());
            // Of the usual compilers, clang is the quicker on a large runtime that is mostly unused.
            let is_requested = |compiler| {
                testbed.targets.iter().any(|it| {
                    it.requested
                        && matches!(&it.toolchain, Toolchain::C(build) if build.compiler == compiler)
                })
            };
            let found =
                usable.min_by_key(|it| (!is_requested(Arc::clone(it)), it.family != "clang"));
            found
                .map(|it| Downstream::Compiler(it.with(["-O0"])))
                .ok_or_else(|| families.join(" or "))
        };
        let downstream = match backend.emits {
            Emits::Output => Ok(Downstream::Nothing),
            Emits::C => native(&["gcc", "clang"]),
            Emits::Llvm => native(&["clang"]),
            Emits::Wat | Emits::Wasm => Ok(Downstream::Engine(Engine::CraneliftUnoptimized)),
        };
        match downstream {
            Ok(downstream) => {
                backends.push(OutsideBackend { compiler: compiler.clone(), index, downstream })
            }
            Err(tool) => left_out.push(format!(
                "{} {} is left out, since it needs {tool}.",
                compiler.name, backend.name
            )),
        }
    }
    Ok((backends, left_out))
}

/// The empty program is the control of every finding, and where shrinking ends.
fn objection_to_empty_program(
    backend: &OutsideBackend,
    testbed: &Testbed,
) -> Result<Option<String>> {
    let test = TestProgram { program: Program::default(), trace: Default::default() };
    let ran = backend.run(testbed, &test);
    let verdict =
        ran.map_or_else(RunError::verdict, |printed| Ok(judge::against_model(&[], &printed)))?;
    let objection = |reason| format!("{} cannot run the empty program: {reason}", backend.name());
    Ok(verdict.reason().map(objection))
}

/// Also shows that the compiler works at all.
fn prints_exactly(backend: &OutsideBackend, testbed: &Testbed) -> Result<bool> {
    let program = program("print(0.30000000000000004) print(1.0000000000000002)")?;
    let test = TestProgram { trace: program.trace(Semantics::default()), program };
    match backend.run(testbed, &test) {
        Ok(printed) => Ok(judge::against_model(&test.trace.outputs, &printed) == Verdict::Pass),
        Err(stop) => match stop.verdict()?.reason() {
            Some(reason) => bail!("{} cannot print a constant: {reason}", backend.name()),
            None => Ok(true),
        },
    }
}

fn accepted(backend: &OutsideBackend, testbed: &Testbed) -> Result<Profile> {
    let mut profile = without(backend.compiler.dialect.profile(), &backend.description().without)?;
    if matches!(&backend.downstream, Downstream::Compiler(build) if !build.compiler.shares_libm) {
        profile = profile.without_libm();
    }
    let is_refused =
        |program: &Program| match backend.emit(testbed, &backend.compiler.dialect.write(program)) {
            Err(RunError::Broken(error)) => Err(error),
            emitted => Ok(matches!(emitted, Err(RunError::Refused(_)))),
        };
    let uses = Op::all().filter_map(|op| {
        let ty =
            [Type::F64, Type::Int, Type::Bool].into_iter().find(|ty| op.result(ty).is_some())?;
        Some((
            op,
            Item::print(Expr::op(op, vec![Expr::literal(Scalar::near(&ty, 1.0)); op.arity()])),
        ))
    });
    let fits =
        |item: &Item| profile.lacks(Profile::of(&Program { items: vec![item.clone()] })).is_empty();
    let uses = Vec::from_iter(uses.filter(|(_, item)| fits(item)));
    let mut groups = vec![&uses[..]];
    while let Some(group) = groups.pop() {
        match group {
            _ if !is_refused(&Program {
                items: group.iter().map(|(_, item)| item.clone()).collect(),
            })? => {}
            [] => {}
            [(refused, _)] => profile = profile.keep_ops(|op| op != *refused),
            _ => groups.extend(<[_; 2]>::from(group.split_at(group.len() / 2))),
        }
    }
    for (construct, text) in CONSTRUCT_PROBES {
        let probe = program(text)?;
        if profile.lacks(Profile::of(&probe)).is_empty() && is_refused(&probe)? {
            profile = profile.keep(|it| it != construct);
        }
    }
    Ok(profile)
}
