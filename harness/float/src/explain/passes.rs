//! Finds the optimization that a C compiler's wrong answer needs.

use anyhow::Result;
use layerfuzz_core::{Inference, Outcome, Verdict};

use super::Investigator;
use crate::backend::Harness;
use crate::run::c_compiler::Build;
use crate::run::tool::{Scratch, TOOL_TIME, regex, words};

/// The least `n` up to `most` at which `holds` turns true, if it does.
fn bisect(most: usize, holds: impl Fn(usize) -> Result<bool>) -> Result<Option<usize>> {
    if !holds(most)? {
        return Ok(None);
    }
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle)? { high = middle } else { low = middle + 1 }
    }
    Ok(Some(low))
}

impl Investigator<'_> {
    pub(super) fn find_pass(&mut self, build: &Build) -> Result<()> {
        let unoptimized = build.compiler.with(["-O0"]);
        let component = if build.compiler.family == "tcc" || self.is_late() {
            None
        } else if self.is_alike(&self.attempt(|| self.run_own_c(&unoptimized))?) {
            Some("code generation, even at -O0".to_owned())
        } else if build.compiler.family == "clang" {
            self.clang_pass(build)?
        } else {
            self.gcc_flag(build)?
        };
        // A search that the deadline cut short proves nothing.
        let component = component.filter(|_| !self.is_late());
        self.stack.last_mut().into_iter().zip(component).for_each(|(tier, it)| tier.component = it);
        Ok(())
    }

    fn passes_with(&self, build: &Build) -> Result<bool> {
        Ok(self.attempt(|| self.run_own_c(build))? == Verdict::Pass)
    }

    fn clang_pass(&mut self, build: &Build) -> Result<Option<String>> {
        let limited =
            |limit: isize| build.and(&words(["-mllvm", &format!("-opt-bisect-limit={limit}")]));
        let source = self.testbed.c_source(std::slice::from_ref(&self.test), Harness::Report);
        let log = self
            .testbed
            .compile(&limited(-1), &Scratch::new()?, "program.c", source)
            .unwrap_or_default();
        let passes = Vec::from_iter(
            regex(r"running pass \([0-9]+\) (.+?) on ")
                .captures_iter(&log)
                .map(|it| it[1].to_owned()),
        );
        let first = bisect(passes.len(), |limit| Ok(!self.passes_with(&limited(limit as isize))?))?;
        let Some(last_good) =
            first.and_then(|first| first.checked_sub(1)).filter(|_| !self.is_late())
        else {
            return Ok(None);
        };
        let experiment = format!(
            "only the passes before {} (-mllvm -opt-bisect-limit={last_good})",
            passes[last_good]
        );
        self.note(experiment, Outcome::Passes, Inference::Nothing);
        Ok(Some(passes[last_good].clone()))
    }

    fn gcc_flag(&mut self, build: &Build) -> Result<Option<String>> {
        let enabled = |flags: &[String]| -> Result<Vec<String>> {
            let command =
                [&build.compiler.command[..], flags, &words(["-Q", "--help=optimizers"])].concat();
            let listing = Scratch::new()?.run(&command, TOOL_TIME)?.stdout_text();
            Ok(regex(r"(?m)^\s+-f([\w-]+)\s+\[enabled\]")
                .captures_iter(&listing)
                .map(|it| it[1].to_owned())
                .collect())
        };
        let (always, mut flags) = (enabled(&words(["-O0"]))?, enabled(&build.flags)?);
        flags.retain(|flag| !always.contains(flag) || flag.starts_with("tree-"));
        let negated = Vec::from_iter(flags.iter().map(|flag| format!("-fno-{flag}")));
        let needed =
            bisect(negated.len(), |count| self.passes_with(&build.and(&negated[..count])))?;
        let Some(last) = needed.and_then(|count| count.checked_sub(1)).filter(|_| !self.is_late())
        else {
            self.note(
                "the same level with every optimization flag turned off",
                Outcome::Fails,
                Inference::Nothing,
            );
            return Ok(None);
        };
        let is_enough = self.passes_with(&build.and(&negated[last..=last]))?;
        let others = if is_enough { String::new() } else { format!(" and {last} other flags") };
        self.note(
            format!("the same level with {}{others}", negated[last]),
            Outcome::Passes,
            Inference::Nothing,
        );
        Ok(Some(format!("-f{}", flags[last])).filter(|_| is_enough))
    }
}
