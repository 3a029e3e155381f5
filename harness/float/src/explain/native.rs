//! Experiments that tell a backend which emits C or LLVM IR from the compiler under it.

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Symptom};

use super::experiment::Experiment;
use super::investigator::{Investigator, NamedVerdict, any_passes};
use crate::run::c::{Build, Family};
use crate::run::tool::words;

const SANITIZER_FLAGS: [&str; 3] =
    ["-O0", "-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"];

/// Makes the experiment that builds one piece of C: ours, or that of an outside compiler.
type UnderBuild = for<'b> fn(&'b Build) -> Experiment<'b>;
const OWN_C: UnderBuild = |build| Experiment::OwnC(build);
const EMITTED_CODE: UnderBuild = |build| Experiment::EmittedCode(build);

impl Investigator<'_> {
    /// Gives whether the C is well defined and some other build of it passes.
    pub fn try_own_c(&mut self, build: &Build) -> Result<bool> {
        let others = self.under_each(&self.second_opinions(build), OWN_C)?;
        let mut levels = build.compiler.builds();
        levels.retain(|level| level.name() != build.name() && level.is_plain());
        let levels = self.under_each(&levels, OWN_C)?;
        let is_undefined = self.is_undefined(build, OWN_C)?;
        let one_passes = any_passes(others.iter().chain(&levels));
        let another_fails = others.iter().any(|(_, verdict)| self.fails_alike(verdict));
        let infer = |outcome, is_other_compiler: bool| match outcome {
            Outcome::Passes if !is_undefined => {
                Inference::Clears(vec![Layer::FrontEnd, Layer::CBackend])
            }
            Outcome::Fails if is_other_compiler && another_fails && !one_passes => {
                Inference::Clears(vec![Layer::CCompiler])
            }
            _ => Inference::Nothing,
        };
        self.record_by_outcome("the same C under", &others, |outcome| infer(outcome, true));
        self.record_by_outcome("the same C under", &levels, |outcome| infer(outcome, false));
        Ok(one_passes && !is_undefined)
    }

    /// `backend` is the layer of the outside compiler that emitted the code.
    pub fn try_emitted_code(&mut self, backend: Layer, build: &Build) -> Result<()> {
        let is_llvm = backend == Layer::LlvmBackend;
        let is_invalid = self.failure.symptom == Symptom::InvalidOutput;
        if is_llvm && is_invalid {
            let experiment = "LLVM's own parser and verifier, on the IR";
            self.record(experiment, Outcome::Fails, Inference::Shows(backend));
            return Ok(());
        }
        let others = if is_llvm {
            // LLVM's second instruction selector stands in for another compiler.
            let mut others = self.other_compilers(build, |family| family == Family::Clang);
            others.push(build.and(&words(["-mllvm", "-fast-isel=false"])));
            others
        } else {
            self.other_compilers(build, Family::takes_gcc_flags)
        };
        let others = Vec::from_iter(others.into_iter().filter(|it| it.compiler.emulator.is_none()));
        let others = self.under_each(&others, EMITTED_CODE)?;
        let one_passes = any_passes(&others);
        let is_undefined = one_passes && !is_llvm && self.is_undefined(build, EMITTED_CODE)?;
        // The emitted code may rely on something that C leaves open, so a pass elsewhere does not
        // show a fault in this compiler. A failure of our own C, which relies on nothing, does.
        if one_passes && !is_invalid && !is_undefined {
            let verdict = self.run(Experiment::OwnC(build))?;
            let inference = match self.fails_alike(&verdict) {
                true => Inference::Shows(Layer::CCompiler),
                false => Inference::Nothing,
            };
            let experiment = format!("the same program as our own C, under {}", build.name());
            self.record(experiment, Outcome::from(&verdict), inference);
        }
        let experiment = if is_llvm { "the same IR under" } else { "the same C under" };
        self.record_by_outcome(experiment, &others, |outcome| match outcome {
            Outcome::Fails if !one_passes => Inference::Clears(vec![Layer::CCompiler]),
            Outcome::Passes if is_invalid => Inference::Suggests(backend),
            _ => Inference::Nothing,
        });
        Ok(())
    }

    /// The other compilers that can build the program. Those for a third machine are slow, and are
    /// asked only if there is no other.
    fn second_opinions(&self, own: &Build) -> Vec<Build> {
        let mut able = self.other_compilers(own, |_| true);
        able.retain(|it| it.profile().allows(&self.test.program));
        let is_near = |it: &Build| {
            it.compiler.emulator.is_none() || it.compiler.machine == own.compiler.machine
        };
        let (near, far): (Vec<_>, Vec<_>) = able.into_iter().partition(is_near);
        if near.is_empty() { far } else { near }
    }

    fn under_each(&self, builds: &[Build], experiment: UnderBuild) -> Result<Vec<NamedVerdict>> {
        self.run_each(builds.iter().map(|build| (build.name(), experiment(build))))
    }

    /// Each other compiler of a fitting family, at its lowest level.
    fn other_compilers(&self, own: &Build, fits: impl Fn(Family) -> bool) -> Vec<Build> {
        let compilers = self.testbed.compilers.iter();
        let others = compilers.filter(|it| fits(it.family) && **it != own.compiler);
        others.map(|compiler| compiler.builds().swap_remove(0)).collect()
    }

    /// Whether the sanitizer for undefined behaviour stops a program that gave a wrong result.
    /// It prefers the sanitizer of another compiler than `own`.
    fn is_undefined(&mut self, own: &Build, experiment: UnderBuild) -> Result<bool> {
        let compilers = self
            .testbed
            .compilers
            .iter()
            .filter(|it| it.family.takes_gcc_flags() && it.profile.allows(&self.test.program));
        let compiler = compilers.min_by_key(|it| (it.emulator.is_some(), **it == own.compiler));
        let Some(compiler) = compiler.filter(|_| self.failure.symptom == Symptom::WrongResult)
        else {
            return Ok(false);
        };
        let verdict = self.run(experiment(&compiler.with(SANITIZER_FLAGS)))?;
        let outcome = match verdict.failure().map(|failure| failure.symptom) {
            None | Some(Symptom::Crash) => Outcome::from(&verdict),
            // The program ran to its end, so the sanitizer found nothing.
            Some(Symptom::WrongResult) => Outcome::Passes,
            Some(_) => Outcome::Inconclusive,
        };
        let name = &compiler.name;
        let experiment = format!("the check for undefined behaviour of {name}, on the same C");
        self.record_check(experiment, outcome, Inference::Clears(vec![Layer::CCompiler]));
        Ok(outcome == Outcome::Fails)
    }
}
