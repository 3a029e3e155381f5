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
        let component = if family == Family::Tcc || self.is_late() {
            None
        } else if self.fails_alike(&self.run(Experiment::OwnC(&build.compiler.with(["-O0"])))?) {
            Some("code generation, even at -O0".to_owned())
        } else if family == Family::Clang {
            self.clang_pass(build)?
        } else {
            self.gcc_flag(build)?
        };
        // Past the deadline no experiment passes, which misleads the bisection.
        if let Some(component) = component.filter(|_| !self.is_late()) {
            self.set_component(Layer::CCompiler, component);
        }
        Ok(())
    }

    fn passes_with(&self, build: &Build) -> Result<bool> {
        Ok(self.run(Experiment::OwnC(build))? == Verdict::Pass)
    }

    /// The first pass after which the program fails.
    fn clang_pass(&mut self, build: &Build) -> Result<Option<String>> {
        let passes = self.runner.optimizations(build)?;
        let limit = |count: usize| words(["-mllvm", &format!("-opt-bisect-limit={count}")]);
        let fails = |count| Ok(!self.passes_with(&build.and(&limit(count)))?);
        let Some(index) = deciding_item(passes.len(), fails)?.filter(|_| !self.is_late()) else {
            return Ok(None);
        };
        let (pass, flags) = (&passes[index], limit(index).join(" "));
        let experiment = format!("only the passes before {pass} ({flags})");
        self.record(experiment, Outcome::Passes, Inference::Nothing);
        Ok(Some(pass.clone()))
    }

    /// The flag that the failure needs, if turning that one off is enough.
    fn gcc_flag(&mut self, build: &Build) -> Result<Option<String>> {
        let flags = self.runner.optimizations(build)?;
        let negated = Vec::from_iter(flags.iter().map(|flag| format!("-fno-{flag}")));
        let passes = |count| self.passes_with(&build.and(&negated[..count]));
        let Some(index) = deciding_item(negated.len(), passes)?.filter(|_| !self.is_late()) else {
            let experiment = "the same level with every optimization flag turned off";
            self.record(experiment, Outcome::Fails, Inference::Nothing);
            return Ok(None);
        };
        let is_enough = self.passes_with(&build.and(&negated[index..=index]))?;
        let others = if is_enough { String::new() } else { format!(" and {index} other flags") };
        let experiment = format!("the same level with {}{others}", negated[index]);
        self.record(experiment, Outcome::Passes, Inference::Nothing);
        Ok(is_enough.then(|| format!("-f{}", flags[index])))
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
