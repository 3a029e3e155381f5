//! The places that a fault may be in, and why there are no better ones.

use itertools::Itertools;
use layerfuzz_core::{Layer, Location, MOST_LOCATIONS, Symptom};

use super::{Subject, backtrace, generated};
use crate::explain::experiment::CaseRunner;
use crate::language::{Binder, Expr, Pattern};
use crate::run::Toolchain;
use crate::run::c::Family;
use crate::shrink::rewrite::plainest;

/// `passes` are the places that the experiments found.
pub fn find(
    subject: &Subject<'_>,
    runner: &dyn CaseRunner,
    passes: Vec<Location>,
) -> (Vec<Location>, Option<String>) {
    let mut found = backtrace::locations(&subject.failure.output);
    // The pass goes after the innermost frame, and before its callers.
    let at = found.len().min(1);
    found.splice(at..at, passes);
    let mut limit = None;
    if found.is_empty() {
        if subject.suspects_backend() {
            found = in_generated_code(subject, runner).unwrap_or_default();
        }
        limit = Some(why_no_more(subject, !found.is_empty()).to_owned());
    }
    (found.into_iter().unique_by(|it| it.function.clone()).take(MOST_LOCATIONS).collect(), limit)
}

fn in_generated_code(subject: &Subject<'_>, runner: &dyn CaseRunner) -> Option<Vec<Location>> {
    let code = runner.generated_code(&subject.test.program)?;
    if subject.failure.symptom == Symptom::InvalidOutput {
        return Some(vec![generated::rejected_function(&code, &subject.failure.output)?]);
    }
    let main = subject.main.as_ref().filter(|_| subject.operation().is_some())?;
    // The operands are still computed, so that only the operation itself makes a difference.
    let operands_only =
        main.expr.children.iter().rfold(plainest(&main.expr.ty), |scope, operand| {
            Expr::bind(Binder::Let(Pattern::Ignore), [operand.clone()], scope)
        });
    let without = runner.generated_code(&main.with(main.expr, operands_only))?;
    Some(match subject.is_wrong_value() {
        true => generated::added_by_operation(&code, &without),
        // If an operand prints too often, the calls that are added are only those that print.
        false => Vec::from_iter(generated::added_line(&code, &without)),
    })
}

fn why_no_more(subject: &Subject<'_>, names_generated_code: bool) -> &'static str {
    let has_crashed = matches!(subject.failure.symptom, Symptom::Crash | Symptom::Error);
    match &subject.target.toolchain {
        _ if names_generated_code => {
            "The compiler ends normally, so these are places in the code that it generated. Search \
             its source for their names or text."
        }
        _ if has_crashed => "No backtrace with function names was printed.",
        _ if subject.suspects_backend() => {
            "The compiler ends normally and has no passes to turn off, and nothing in its output \
             can be tied to the failure."
        }
        Toolchain::C(build) if build.compiler.family == Family::Tcc => {
            "tcc has no passes to turn off."
        }
        Toolchain::C(_) => "No single pass or flag was found that the failure needs.",
        Toolchain::Wasm(_) if subject.suspects(Layer::WasmOptimizer) => {
            "No single pass of wasm-opt gives the failure."
        }
        _ => "The tool ends normally, and has no single passes to turn off.",
    }
}
