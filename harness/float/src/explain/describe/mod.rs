//! Puts what the experiments found into words: the title, and the explanation that triage groups
//! and ranks causes by.

mod backtrace;
mod cause_keys;
mod convention;
mod generated;
mod legality;
mod locations;
mod needs;
mod title;

use itertools::Itertools;
use layerfuzz_core::{
    Clause, Explanation, Failure, Inference, Layer, Symptom, Verdict, Workaround,
};

use super::backends::TargetVerdict;
use super::investigator::Investigator;
use super::trigger::main_expression;
use super::variants::MainExpr;
use crate::features::{self, FloatTrigger, Tag, Tags};
use crate::language::eval::Output;
use crate::language::value::Unspecified;
use crate::language::{Header, Kind, Op, Type};
use crate::run::judge::{self, TestProgram, WRONG_VALUE};
use crate::run::{FloatTarget, Toolchain};

/// A minimal case, with all that is known about its failure.
struct Subject<'a> {
    target: &'a FloatTarget,
    test: &'a TestProgram,
    failure: &'a Failure,
    main: Option<MainExpr<'a>>,
    trigger: &'a FloatTrigger,
    verdicts: &'a [TargetVerdict<'a>],
    /// The layers that one experiment shows to be at fault, or else those that none clears.
    suspected: Vec<Layer>,
}

/// The title and the explanation.
pub fn describe<'a>(
    investigator: &Investigator<'a>,
    trigger: &FloatTrigger,
    verdicts: &[TargetVerdict<'a>],
) -> (String, Explanation) {
    let Investigator { target, test, failure, runner, .. } = *investigator;
    let observed = features::observe(&test.program);
    let main = main_expression(&test.program, failure, &observed).map(|(main, _)| main);
    let suspected = suspected_layers(investigator);
    let subject = Subject { target, test, failure, main, trigger, verdicts, suspected };
    let found = investigator.explanation.clone();
    let (locations, locations_limit) = locations::find(&subject, runner, found.locations.clone());
    let configurations = subject.suspected.iter().filter_map(|it| runner.configuration(*it));
    let explanation = Explanation {
        locations,
        locations_limit,
        stack_traces: Vec::from_iter(backtrace::stack_trace(&failure.output)),
        cause_keys: cause_keys::keys(&subject, found.locations.first()),
        needs: needs::all(&subject),
        workarounds: found.workarounds.into_iter().chain(subject.passing_settings()).collect(),
        legality: Some(legality::sentence(&subject)),
        configuration: Some(configurations.unique().join("\n\n")).filter(|it| !it.is_empty()),
    };
    (title::title(&subject), explanation)
}

fn suspected_layers(investigator: &Investigator<'_>) -> Vec<Layer> {
    let inferences = || investigator.evidence.iter().map(|it| &it.inference);
    let is_shown = |layer: &Layer| inferences().contains(&Inference::Shows(*layer));
    let is_cleared = |layer: &Layer| {
        inferences().any(|it| matches!(it, Inference::Clears(layers) if layers.contains(layer)))
    };
    let layers = investigator.stack.iter().map(|it| it.layer);
    match layers.clone().any(|layer| is_shown(&layer)) {
        true => layers.filter(is_shown).collect(),
        false => layers.filter(|layer| !is_cleared(layer)).collect(),
    }
}

impl Subject<'_> {
    fn suspects(&self, layer: Layer) -> bool {
        self.suspected.contains(&layer)
    }

    fn suspects_backend(&self) -> bool {
        let backends = [Layer::CBackend, Layer::LlvmBackend, Layer::WasmBackend];
        backends.into_iter().any(|layer| self.suspects(layer))
    }

    /// The main expression's operation and the type of its operands, if it is an operation.
    fn operation(&self) -> Option<(Op, &Type)> {
        let expr = self.main.as_ref()?.expr;
        if let Kind::Op(op, _) = expr.kind { Some((op, &expr.children[0].ty)) } else { None }
    }

    /// A backend mostly fails on a construct, whatever operations are left in it. The tools under a
    /// backend see no constructs, only instructions.
    fn is_about_operation(&self) -> bool {
        self.failure.symptom == Symptom::WrongResult
            || !self.suspects_backend() && self.target.outside().is_none()
    }

    /// The name of the main expression's intrinsic and the type that it works on, if it has one.
    fn intrinsic(&self) -> Option<(&'static str, &Type)> {
        let expr = self.main.as_ref()?.expr;
        let ty = if expr.ty.is_vector() { &expr.ty } else { &expr.children.last()?.ty };
        Some((expr.computing_intrinsic()?.name(), ty))
    }

    /// Whether the main expression is the program's only operation.
    fn main_is_alone(&self) -> bool {
        let mut operations = 0;
        self.test
            .program
            .walk(&mut |expr| operations += usize::from(matches!(expr.kind, Kind::Op(..))));
        operations == 1
    }

    /// The function on whose call two compilers disagree.
    fn disputed_callee(&self) -> Option<&Header> {
        convention::callee(&self.test.program).filter(|_| self.target.is_pair())
    }

    /// The tags of each clause of the trigger.
    fn alternatives(&self) -> impl Iterator<Item = &Tags> {
        self.trigger.0.iter().filter_map(|clause| match clause {
            Clause::AnyOf(tags) => Some(tags),
            Clause::AtLeast(..) | Clause::AtMost(..) => None,
        })
    }

    /// The tags that the trigger has no alternative to.
    fn required_tags(&self) -> Vec<Tag> {
        self.alternatives().filter(|tags| tags.len() == 1).flatten().copied().collect()
    }

    fn is_wrong_value(&self) -> bool {
        self.failure.site == WRONG_VALUE
    }

    /// The output that was printed wrongly.
    fn expected(&self) -> Option<&Output> {
        self.test.trace.outputs.get(self.failure.step.filter(|_| self.is_wrong_value())?)
    }

    /// The backends of a compiler disagree, and the reference has no answer.
    fn is_convention(&self) -> bool {
        self.expected().is_some_and(|it| it.unspecified == Unspecified::Convention)
    }

    fn expects_zero(&self) -> bool {
        judge::wrong_float(self.failure).is_some_and(|(expected, _)| expected.number() == 0.0)
    }

    fn differs_only_in_sign(&self) -> bool {
        judge::wrong_float(self.failure).is_some_and(|(a, b)| a.number() == -b.number())
    }

    fn is_one_ulp_off(&self) -> bool {
        judge::wrong_float(self.failure).and_then(|(a, b)| judge::ulps_between(a, b)) == Some(1)
    }

    /// The verdicts of the targets that have the same tools as this one, with any flags.
    fn same_tool(&self) -> impl Iterator<Item = &TargetVerdict<'_>> {
        self.verdicts.iter().filter(|(other, _)| match (&self.target.toolchain, &other.toolchain) {
            (Toolchain::C(own), Toolchain::C(other)) => {
                own.compiler == other.compiler && own.callee.is_some() == other.callee.is_some()
            }
            (Toolchain::Wasm(own), Toolchain::Wasm(other)) => {
                (own.floats, &own.optimizer) == (other.floats, &other.optimizer)
                    && own.engine.implementation() == other.engine.implementation()
            }
            _ => std::ptr::eq(self.target, *other),
        })
    }

    /// The levels of the same compiler and the modes of the same engine that pass.
    fn passing_settings(&self) -> Vec<Workaround> {
        let passing = self.same_tool().filter(|(_, verdict)| *verdict == Verdict::Pass);
        let flags = passing.filter_map(|(target, _)| match &target.toolchain {
            Toolchain::C(build) if build.is_plain() && build.callee.is_none() => {
                Some(build.flags.clone())
            }
            Toolchain::Wasm(wasm) => Some(wasm.engine.flags()),
            _ => None,
        });
        let flags = flags.filter(|flags| !flags.is_empty());
        let flags = flags.sorted_by_key(|flags| flags.iter().any(|flag| flag == "-O0"));
        flags.map(|flags| Workaround { flags, ..Workaround::default() }).collect()
    }
}
