//! Looks for flags that make a C compiler or `wasm-opt` right on the program.

use anyhow::Result;
use layerfuzz_core::{Location, Verdict, Workaround};

use super::experiment::Experiment;
use super::investigator::Investigator;
use crate::run::c::{Build, Family};
use crate::run::tool::words;
use crate::run::wasm::{Optimizer, WasmEngine};

/// Flags that forbid rewrites of float operations, the least intrusive first.
const GCC_FLAGS: [&str; 3] = ["-fno-builtin", "-fsignaling-nans", "-frounding-math"];
const CLANG_FLAGS: [&str; 3] =
    ["-fno-builtin", "-frounding-math", "-ffp-exception-behavior=strict"];
const WASM_OPT_LEVELS: [&str; 2] = ["-O2", "-O1"];

impl Investigator<'_> {
    pub fn add_workaround(&mut self, flags: Vec<String>) {
        self.explanation.workarounds.push(Workaround { flags, ..Workaround::default() });
    }

    pub fn try_stricter_flags(&mut self, build: &Build) -> Result<()> {
        let flags = match build.compiler.family {
            Family::Gcc => GCC_FLAGS,
            Family::Clang => CLANG_FLAGS,
            Family::Tcc | Family::Other => return Ok(()),
        };
        let builds = flags.map(|flag| build.and(&words([flag])));
        let experiments = flags.iter().zip(&builds);
        let experiments = experiments.map(|(flag, it)| (flag.to_string(), Experiment::OwnC(it)));
        for (flag, verdict) in self.run_each(experiments)? {
            if verdict == Verdict::Pass {
                self.look_at_front_end(build, &flag);
                self.add_workaround(vec![flag]);
            }
        }
        Ok(())
    }

    /// gcc rewrites expressions while it parses them, which no flag for a pass turns off.
    fn look_at_front_end(&mut self, build: &Build, cure: &str) {
        if build.compiler.family != Family::Gcc || !self.explanation.locations.is_empty() {
            return;
        }
        let trees = [build, &build.and(&words([cure]))].map(|it| self.runner.front_end_tree(it));
        if matches!(trees, [Some(failing), Some(passing)] if failing != passing) {
            let evidence = format!("{cure} cures it, and already changes -fdump-tree-original");
            let function = "the front end's folding (fold-const, match.pd)".to_owned();
            self.explanation.locations.push(Location {
                function,
                file: None,
                line: None,
                evidence,
            });
        }
    }

    pub fn try_lower_levels(
        &mut self,
        optimizer: &Optimizer,
        engine: &dyn WasmEngine,
    ) -> Result<()> {
        for passes in WASM_OPT_LEVELS {
            let lower = Optimizer { passes, ..optimizer.clone() };
            if self.run(Experiment::OwnModule(Some(&lower), engine))? == Verdict::Pass {
                self.add_workaround(words([passes]));
                break;
            }
        }
        Ok(())
    }
}
