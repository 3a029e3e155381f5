//! Finds the tools on this machine, and makes a target of each way to combine them.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use layerfuzz_engines::Engine;
use layerfuzz_faults::float::{FAULTS, Stage};

use super::c_compiler::CCompiler;
use super::wasm::{Optimizer, Runner};
use super::{FloatTarget, OWN, Testbed, Toolchain, tool};
use super::{outside, parallel};
use crate::backend::wasm::Floats;
use crate::language::Profile;

const USUAL_COMPILERS: [&str; 3] = ["gcc", "clang", "tcc"];

#[derive(Clone, Debug, Default)]
pub struct FloatOptions {
    pub seed: u64,
    /// Commands. With none, gcc, clang and tcc are used where they are found.
    pub c_compilers: Vec<String>,
    /// The command that runs what `c_compilers` build, such as an emulator.
    pub run_with: Option<String>,
    /// Outside compilers, each as `NAME=PATH` or `FILE.toml`.
    pub compilers: Vec<String>,
    /// The names of faults to plant.
    pub plants: Vec<String>,
    /// Only the targets that start no process.
    pub embedded_only: bool,
}

impl Testbed {
    pub fn discover(options: &FloatOptions) -> Result<Self> {
        let mut testbed = Self::default();
        for name in &options.plants {
            let fault = FAULTS.iter().find(|it| it.fault.name == name);
            testbed
                .faults
                .push(*fault.with_context(|| format!("there is no float fault named `{name}`"))?);
        }
        testbed.add(format!("{OWN} interpreter"), false, Toolchain::Interpreter, Profile::ALL);
        for engine in Engine::ALL {
            match engine.obstacle() {
                None => testbed.runners.push(Runner::Embedded(engine)),
                Some(why) => {
                    testbed.left_out.push(format!("{} cannot run here: {why}.", engine.component()))
                }
            }
        }
        if options.embedded_only {
            testbed.add_wasm(None);
            return Ok(testbed);
        }
        let optimizer = testbed.optional(Optimizer::find(), "Optimized Wasm", "binaryen");
        let v8 = testbed.optional(Runner::find_v8(), "V8", "nodejs");
        testbed.runners.extend(v8.into_iter().flatten());
        testbed.add_wasm(optimizer.map(Arc::new));
        testbed.add_c(options)?;
        testbed.add_outside(options)?;
        Ok(testbed)
    }

    fn add(&mut self, name: String, requested: bool, toolchain: Toolchain, profile: Profile) {
        if self.targets.iter().all(|target| target.name != name) {
            self.targets.push(FloatTarget { name, requested, toolchain, profile });
        }
    }

    fn optional<T>(&mut self, found: Result<T>, what: &str, package: &str) -> Option<T> {
        let note = |error: anyhow::Error| match error.is::<which::Error>() {
            true => format!("{what} is left out: {error}. On Debian, install `{package}`."),
            false => format!("{what} is left out: {error:#}."),
        };
        found.map_err(|error| self.left_out.push(note(error))).ok()
    }

    fn add_wasm(&mut self, optimizer: Option<Arc<Optimizer>>) {
        let optimizers = [None].into_iter().chain(optimizer.map(Some));
        for (optimizer, floats, runner) in
            iproduct!(optimizers, [Floats::Boxed, Floats::Unboxed], self.runners.clone())
        {
            let after =
                optimizer.as_ref().map(|it| format!(" after {}", it.name)).unwrap_or_default();
            let profile = if matches!(runner, Runner::V8 { .. }) {
                Profile::ALL.without_libm()
            } else {
                Profile::ALL
            };
            let name = format!("{} {floats}{after}", runner.name());
            self.add(name, false, Toolchain::Wasm { floats, optimizer, runner }, profile);
        }
    }

    fn add_c(&mut self, options: &FloatOptions) -> Result<()> {
        let runner =
            options.run_with.as_deref().map(tool::command).transpose()?.unwrap_or_default();
        let requested = !options.c_compilers.is_empty();
        anyhow::ensure!(requested || runner.is_empty(), "--run-with needs a compiler from --cc");
        for line in &options.c_compilers {
            self.compilers.push(CCompiler::probe(line, &runner)?);
        }
        let usual = parallel::map(USUAL_COMPILERS, |name| (name, CCompiler::probe(name, &[])));
        for (name, found) in usual {
            let found = if requested { found.ok() } else { self.optional(found, name, name) };
            self.compilers.extend(found);
        }
        let tested = if requested { options.c_compilers.len() } else { self.compilers.len() };
        for build in self.compilers[..tested].iter().flat_map(CCompiler::builds).collect_vec() {
            let profile =
                if build.compiler.shares_libm { Profile::ALL } else { Profile::ALL.without_libm() };
            self.add(build.name(), requested, Toolchain::C(build), profile);
        }
        self.compilers = self.compilers.drain(..).unique_by(|it| it.name.clone()).collect();
        Ok(())
    }

    fn add_outside(&mut self, options: &FloatOptions) -> Result<()> {
        let mut compilers = options.compilers.clone();
        if compilers.is_empty() && self.is_planted(Stage::LlvmBackendOutput) {
            // Only an outside compiler has an LLVM backend, so this program stands in for one.
            compilers.push(format!("layerfuzz={}", std::env::current_exe()?.display()));
        }
        for argument in compilers {
            let (backends, left_out) =
                outside::load(&argument, self).with_context(|| format!("--compiler {argument}"))?;
            self.left_out.extend(left_out);
            for (backend, profile) in backends {
                self.add(backend.name(), true, Toolchain::Outside(backend), profile);
            }
        }
        Ok(())
    }
}
