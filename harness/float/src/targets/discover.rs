//! Finds the tools on this machine, and makes a target of each way to combine them.

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use layerfuzz_engines::Engine;
use layerfuzz_faults::float::{FAULTS, Stage};

use super::c_compiler::CCompiler;
use super::wasm::{Optimizer, Runner};
use super::{Bench, FloatTarget, OWN, Route, tool};
use crate::backend::wasm::Floats;
use crate::language::Profile;
use crate::{FloatOptions, outside, parallel};

const USUAL_COMPILERS: [&str; 3] = ["gcc", "clang", "tcc"];

impl Bench {
    pub fn discover(options: &FloatOptions) -> Result<Self> {
        let mut bench = Self::default();
        for name in &options.plants {
            let fault = FAULTS.iter().find(|it| it.fault.name == name);
            bench
                .faults
                .push(*fault.with_context(|| format!("there is no float fault named `{name}`"))?);
        }
        bench.add(format!("{OWN} interpreter"), false, Route::Interpreter, Profile::ALL);
        for engine in Engine::ALL {
            match engine.obstacle() {
                None => bench.runners.push(Runner::Embedded(engine)),
                Some(why) => {
                    bench.left_out.push(format!("{} cannot run here: {why}.", engine.component()))
                }
            }
        }
        if options.embedded_only {
            bench.add_wasm(None);
            return Ok(bench);
        }
        let optimizer = bench.optional(Optimizer::find(), "Optimized Wasm", "binaryen");
        let v8 = bench.optional(Runner::find_v8(), "V8", "nodejs");
        bench.runners.extend(v8.into_iter().flatten());
        bench.add_wasm(optimizer.map(Arc::new));
        bench.add_c(options)?;
        bench.add_outside(options)?;
        Ok(bench)
    }

    fn add(&mut self, name: String, requested: bool, route: Route, profile: Profile) {
        if self.targets.iter().all(|target| target.name != name) {
            self.targets.push(FloatTarget { name, requested, route, profile });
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
            self.add(name, false, Route::Wasm { floats, optimizer, runner }, profile);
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
            self.add(build.name(), requested, Route::C(build), profile);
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
                self.add(backend.name(), true, Route::Outside(backend), profile);
            }
        }
        Ok(())
    }
}
