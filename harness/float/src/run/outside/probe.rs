//! Finds out what one version of an outside compiler accepts, so that only that is generated.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use itertools::{Itertools, iproduct};
use layerfuzz_core::{Verdict, shell};

use super::abilities::SCALARS;
use super::backend::{NativeCompilers, OutsideBackend, OutsideCompiler};
use super::dialect::Dialect;
use super::{description, smoke_programs};
use crate::language::{Construct, Expr, Item, Op, Profile, Program, Scalar, Semantics, Type};
use crate::run::faults::Faults;
use crate::run::judge::{self, RunError, TestProgram};
use crate::run::parallel;
use crate::run::tool::{self, Scratch, TOOL_TIME};

/// A small use of each construct that a backend may decline as a whole.
const CONSTRUCT_PROBES: [(Construct, &str); 2] = [
    (Construct::StructuralEquality, "print((1, 2) == (1, 2))"),
    (Construct::StructuralOrdering, "print((1, 2) < (1, 2))"),
];

/// The backends of the compiler that `--compiler argument` names. Each one that cannot run here
/// adds a note to `left_out`.
pub fn load(
    argument: &str,
    native: &NativeCompilers,
    faults: &Faults,
    left_out: &mut Vec<String>,
) -> Result<Vec<OutsideBackend>> {
    let mut backends = compiler(argument, false)?.backends(native, left_out)?;
    if !prints_exactly(backends.first().context("none of its backends can run here")?, faults)? {
        backends = compiler(argument, true)?.backends(native, &mut Vec::new())?;
    }
    let objections = parallel::map(&backends, |it| objection_to_empty_program(it, faults));
    let mut usable = Vec::new();
    for (position, (backend, objection)) in backends.into_iter().zip(objections).enumerate() {
        match objection? {
            None => usable.push(backend),
            // If the first backend fails, the dialect is probably wrong. A later one may only
            // lack a tool that works.
            Some(objection) if position == 0 => bail!(objection),
            Some(objection) => left_out.push(format!("{objection}.")),
        }
    }
    let probed = parallel::map(usable, |backend| {
        let backend = OutsideBackend { profile: accepted(&backend, faults)?, ..backend };
        Ok(OutsideBackend { dialect: with_accepted_built_ins(&backend, faults)?.into(), ..backend })
    });
    probed.into_iter().collect()
}

fn compiler(argument: &str, prints_in_two_parts: bool) -> Result<Arc<OutsideCompiler>> {
    let (description, mut dialect) = description::load(argument)?;
    if prints_in_two_parts {
        dialect.print_in_two_parts();
    }
    let mut name = description.name.clone();
    if let Some(template) = &description.version {
        let command = description.command(template, "");
        let finished = Scratch::new()?.run(&command, TOOL_TIME)?;
        let version = tool::version_in(&finished.stdout_text()).filter(|_| finished.succeeded());
        let version =
            version.with_context(|| format!("`{}` gave no version", shell::line(&command)))?;
        name = format!("{name}-{version}");
    }
    OutsideCompiler::new(name, description, dialect)
}

fn program(body: &str) -> Result<Program> {
    Ok(format!("layerfuzz program 1\n{body}").parse()?)
}

/// Triage runs the empty program to check that a target works, and shrinking can end at it.
fn objection_to_empty_program(backend: &OutsideBackend, faults: &Faults) -> Result<Option<String>> {
    let empty = TestProgram { program: Program::default(), trace: Default::default() };
    let verdict = match backend.run(faults, &empty) {
        Ok(printed) => judge::against_model(&[], &printed),
        Err(error) => error.verdict()?,
    };
    let objection = |reason| format!("{} cannot run the empty program: {reason}", backend.name());
    Ok(verdict.reason().map(objection))
}

/// Whether the backend prints floats with all their digits. It is an error if it prints none.
fn prints_exactly(backend: &OutsideBackend, faults: &Faults) -> Result<bool> {
    let program = program("print(0.30000000000000004) print(1.0000000000000002)")?;
    let test = TestProgram { trace: program.trace(Semantics::default()), program };
    match backend.run(faults, &test) {
        Ok(printed) => Ok(judge::against_model(&test.trace.outputs, &printed) == Verdict::Pass),
        Err(error) => {
            let verdict = error.verdict()?;
            let reason = verdict.reason().unwrap_or_default();
            let source = backend.dialect.source(&test.program);
            bail!(
                "{} cannot print a constant: {reason}\ntemplates: {}\nsource:\n{}",
                backend.name(),
                source.keys.iter().join(", "),
                source.text.trim_end()
            )
        }
    }
}

/// The described profile, less the operations and constructs that the backend refuses.
fn accepted(backend: &OutsideBackend, faults: &Faults) -> Result<Profile> {
    let mut profile = backend.profile;
    let ops = Vec::from_iter(Op::all().filter(|op| profile.allows(&use_of(&[*op]))));
    let refused = refused_among(&ops, |group| is_refused(backend, faults, &use_of(group)))?;
    profile = profile.keep_ops(|op| !refused.contains(&&op));
    for (construct, text) in CONSTRUCT_PROBES {
        let probe = program(text)?;
        if profile.allows(&probe) && is_refused(backend, faults, &probe)? {
            profile = profile.keep(|it| it != construct);
        }
    }
    Ok(profile)
}

/// The dialect, less the built-ins that the backend refuses as values.
fn with_accepted_built_ins(backend: &OutsideBackend, faults: &Faults) -> Result<Dialect> {
    let uses = iproduct!(Op::all(), &SCALARS).filter_map(|(op, ty)| {
        Some((backend.dialect.built_in_key(op, ty)?, smoke_programs::as_value(op, ty)?))
    });
    let uses = Vec::from_iter(uses.filter(|(_, program)| backend.profile.allows(program)));
    let mut dialect = Dialect::clone(&backend.dialect);
    let refused = refused_among(&uses, |group| {
        let items = group.iter().flat_map(|(_, program)| program.items.clone()).collect();
        is_refused(backend, faults, &Program { items })
    });
    refused?.into_iter().for_each(|(key, _)| dialect.forget_built_in(key));
    Ok(dialect)
}

fn is_refused(backend: &OutsideBackend, faults: &Faults, program: &Program) -> Result<bool> {
    match backend.emit(faults, &backend.dialect.write(program)) {
        Err(RunError::Broken(error)) => Err(error),
        emitted => Ok(matches!(emitted, Err(RunError::Refused { .. }))),
    }
}

/// All are tried in one group. A group that is refused is split in two.
fn refused_among<T>(all: &[T], is_refused: impl Fn(&[T]) -> Result<bool>) -> Result<Vec<&T>> {
    let (mut groups, mut refused) = (vec![all], Vec::new());
    while let Some(group) = groups.pop() {
        if group.is_empty() || !is_refused(group)? {
            continue;
        }
        match group {
            [only] => refused.push(only),
            _ => groups.extend(<[_; 2]>::from(group.split_at(group.len() / 2))),
        }
    }
    Ok(refused)
}

/// A program that prints one use of each of `ops`, on a type that every dialect has.
fn use_of(ops: &[Op]) -> Program {
    let items = ops.iter().filter_map(|op| {
        let ty =
            [Type::F64, Type::Int, Type::Bool].into_iter().find(|it| op.result(it).is_some())?;
        let operands = vec![Expr::literal(Scalar::near(&ty, 1.0)); op.arity()];
        Some(Item::print(Expr::op(*op, operands)))
    });
    Program { items: items.collect() }
}
