//! Finds the optimization that a C compiler's wrong answer needs.

use anyhow::Result;
use layerfuzz_core::{Inference, Layer, Outcome, Verdict};

use super::experiment::Experiment;
use super::investigator::Investigator;
use crate::run::c::{Build, Family};
use crate::run::tool::words;

impl Investigator<'_> {
    pub fn find_pass(&mut self, build: &Build) -> Result<()> {
        let family = build.compiler.family;
        if family == Family::Tcc || self.is_late() {
            Ok(())
        } else if self.fails_alike(&self.run(Experiment::OwnC(&build.compiler.with(["-O0"])))?) {
            self.set_component(Layer::CCompiler, "code generation, even at -O0".to_owned());
            Ok(())
        } else if family == Family::Clang {
            self.clang_pass(build)
        } else {
            self.gcc_flag(build)
        }
    }

    fn passes_with(&self, build: &Build) -> Result<bool> {
        Ok(self.run(Experiment::OwnC(build))? == Verdict::Pass)
    }

    /// The first pass after which the program fails.
    fn clang_pass(&mut self, build: &Build) -> Result<()> {
        let passes = self.runner.optimizations(build)?;
        let limit = |count: usize| words(["-mllvm", &format!("-opt-bisect-limit={count}")]);
        let fails = |count| Ok(!self.passes_with(&build.and(&limit(count)))?);
        // Past the deadline no experiment passes, which misleads the bisection.
        let Some(index) = deciding_item(passes.len(), fails)?.filter(|_| !self.is_late()) else {
            return Ok(());
        };
        let (pass, flags) = (&passes[index], limit(index).join(" "));
        let experiment = format!("only the passes before {pass} ({flags})");
        self.record(experiment, Outcome::Passes, Inference::Nothing);
        let evidence = format!("the program passes with {flags}, and fails with one pass more");
        self.blame_pass(Layer::CCompiler, pass, evidence);
        Ok(())
    }

    /// The flag that the failure needs, if turning that one off is enough.
    fn gcc_flag(&mut self, build: &Build) -> Result<()> {
        let flags = self.runner.optimizations(build)?;
        let negated = Vec::from_iter(flags.iter().map(|flag| format!("-fno-{flag}")));
        let passes = |count| self.passes_with(&build.and(&negated[..count]));
        let Some(index) = deciding_item(negated.len(), passes)?.filter(|_| !self.is_late()) else {
            let experiment = "the same level with every optimization flag turned off";
            self.record(experiment, Outcome::Fails, Inference::Nothing);
            return Ok(());
        };
        let is_enough = self.passes_with(&build.and(&negated[index..=index]))?;
        let others = if is_enough { String::new() } else { format!(" and {index} other flags") };
        let experiment = format!("the same level with {}{others}", negated[index]);
        self.record(experiment, Outcome::Passes, Inference::Nothing);
        if is_enough {
            let evidence = format!("the program passes with {}", negated[index]);
            self.blame_pass(Layer::CCompiler, &format!("-f{}", flags[index]), evidence);
            self.add_workaround(vec![negated[index].clone()]);
        }
        Ok(())
    }
}

/// Bisects a list. `holds(n)` tests its first `n` items, and this gives the index of the item that
/// makes the test true. `None` if it is false for the whole list, or true for the empty one.
fn deciding_item(length: usize, holds: impl Fn(usize) -> Result<bool>) -> Result<Option<usize>> {
    if !holds(length)? {
        return Ok(None);
    }
    let (mut low, mut high) = (0, length);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle)? { high = middle } else { low = middle + 1 }
    }
    Ok(low.checked_sub(1))
}
