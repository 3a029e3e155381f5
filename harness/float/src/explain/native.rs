//! Experiments that tell a backend which emits C or LLVM IR from the compiler under it.

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Symptom, Verdict};

use super::Investigator;
use crate::backend::Harness;
use crate::run::c_compiler::Build;
use crate::run::judge::{self, Printed, RunResult};
use crate::run::outside::{Downstream, OutsideBackend};
use crate::run::parallel;
use crate::run::time_limit;
use crate::run::tool::words;

impl Investigator<'_> {
    /// Builds and runs the C that our own backend writes for the case.
    pub(super) fn run_own_c(&self, build: &Build) -> RunResult<Vec<Printed>> {
        let tests = std::slice::from_ref(&self.test);
        let source = self.testbed.c_source(tests, Harness::Report);
        let report = self.testbed.build_and_run(build, "program.c", source, time_limit(tests))?;
        judge::read_bits(&report).pop().ok_or_else(judge::cut_short)
    }

    fn each_build(
        &self,
        builds: Vec<Build>,
        run: &(impl Fn(&Build) -> RunResult<Vec<Printed>> + Sync),
    ) -> Result<Vec<(String, Verdict)>> {
        parallel::map(builds, |build| Ok((build.name(), self.attempt(|| run(&build))?)))
            .into_iter()
            .collect()
    }

    /// The other compilers, and one with the sanitizer for undefined behaviour.
    fn witnesses(&self, own: &Build, families: &[&str]) -> (Vec<Build>, Option<Build>) {
        let usable = self.testbed.compilers.iter().filter(|it| families.contains(&&*it.family));
        let others =
            usable.clone().filter(|it| **it != own.compiler).map(|it| it.builds().swap_remove(0));
        let sanitizer = usable
            .filter(|it| ["gcc", "clang"].contains(&&*it.family))
            .min_by_key(|it| **it == own.compiler);
        let flags = [
            "-O0",
            "-fsanitize=undefined,float-cast-overflow",
            "-fsanitize-undefined-trap-on-error",
        ];
        (others.collect(), sanitizer.map(|it| it.with(flags)))
    }

    /// Whether the sanitizer stops the program.
    fn is_undefined(
        &mut self,
        sanitizer: Option<Build>,
        run: impl Fn(&Build) -> RunResult<Vec<Printed>>,
    ) -> Result<bool> {
        let Some(build) = sanitizer.filter(|_| self.failure.symptom == Symptom::WrongResult) else {
            return Ok(false);
        };
        let verdict = self.attempt(|| run(&build))?;
        let outcome = match verdict.failure().map(|it| it.symptom) {
            None | Some(Symptom::Crash) => Outcome::from(&verdict),
            Some(Symptom::WrongResult) => Outcome::Passes,
            Some(_) => Outcome::Inconclusive,
        };
        let inference = if outcome == Outcome::Fails {
            Inference::Clears(vec![Layer::CCompiler])
        } else {
            Inference::Nothing
        };
        self.note(
            format!("the check for undefined behaviour of {}, on the same C", build.compiler.name),
            outcome,
            inference,
        );
        Ok(outcome == Outcome::Fails)
    }

    pub(super) fn own_c(&mut self, build: &Build) -> Result<()> {
        let (others, sanitizer) = self.witnesses(build, &["gcc", "clang", "tcc", "cc"]);
        let levels = build
            .compiler
            .builds()
            .into_iter()
            .filter(|it| it.flags != build.flags && it.flags.len() <= 1);
        let others = self.each_build(others, &|it| self.run_own_c(it))?;
        let levels = self.each_build(levels.collect(), &|it| self.run_own_c(it))?;
        let probe = self.detached();
        let is_undefined = self.is_undefined(sanitizer, |it| probe.run_own_c(it))?;
        let one_passes = others.iter().chain(&levels).any(|(_, it)| *it == Verdict::Pass);
        let another_fails = others.iter().any(|(_, it)| self.is_alike(it));
        let infer = |outcome, is_independent: bool| match outcome {
            Outcome::Passes if !is_undefined => {
                Inference::Clears(vec![Layer::FrontEnd, Layer::CBackend])
            }
            Outcome::Fails if is_independent && another_fails && !one_passes => {
                Inference::Clears(vec![Layer::CCompiler])
            }
            _ => Inference::Nothing,
        };
        self.note_classes("the same C under", &others, |outcome| infer(outcome, true));
        self.note_classes("the same C under", &levels, |outcome| infer(outcome, false));
        Ok(())
    }

    /// A copy that can run experiments while this one records them.
    pub(super) fn detached(&self) -> Self {
        Self { test: self.test.clone(), stack: Vec::new(), evidence: Vec::new(), ..*self }
    }

    pub(super) fn outside_native(
        &mut self,
        backend: &OutsideBackend,
        build: &Build,
        emitted: &[u8],
    ) -> Result<()> {
        let probe = self.detached();
        let run = |build: &Build| {
            backend.finish(
                probe.testbed,
                &Downstream::Compiler(build.clone()),
                emitted,
                std::slice::from_ref(&probe.test),
            )
        };
        let (layer, is_llvm) = (backend.layer(), backend.layer() == Layer::LlvmBackend);
        let is_invalid = self.failure.symptom == Symptom::InvalidOutput;
        if is_llvm && is_invalid {
            self.note(
                "LLVM's own parser and verifier, on the IR",
                Outcome::Fails,
                Inference::Shows(layer),
            );
            return Ok(());
        }
        let (mut others, mut sanitizer) =
            self.witnesses(build, if is_llvm { &["clang"] } else { &["gcc", "clang"] });
        if is_llvm {
            // LLVM has a second instruction selector.
            others.push(build.and(&words(["-mllvm", "-fast-isel=false"])));
            sanitizer = None;
        }
        let others = self.each_build(others, &run)?;
        let one_passes = others.iter().any(|(_, it)| *it == Verdict::Pass);
        let is_undefined = one_passes && self.is_undefined(sanitizer, run)?;
        // Another compiler may only be kinder to code that leaves something open.
        if one_passes && !is_invalid && !is_undefined {
            let verdict = self.attempt(|| self.run_own_c(build))?;
            let inference = if self.is_alike(&verdict) {
                Inference::Shows(Layer::CCompiler)
            } else {
                Inference::Nothing
            };
            self.note(
                format!("the same program as our own C, under {}", build.name()),
                Outcome::from(&verdict),
                inference,
            );
        }
        let experiment = if is_llvm { "the same IR under" } else { "the same C under" };
        self.note_classes(experiment, &others, |outcome| match outcome {
            Outcome::Fails if !one_passes => Inference::Clears(vec![Layer::CCompiler]),
            Outcome::Passes if is_invalid => Inference::Suggests(layer),
            _ => Inference::Nothing,
        });
        Ok(())
    }
}
