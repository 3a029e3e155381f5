//! Finds the tools on this machine, and makes a target of each way to combine them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use layerfuzz_engines::Engine;
use layerfuzz_faults::float::Stage;

use super::c::{self, CCompiler, Family};
use super::faults::Faults;
use super::outside::{self, NativeCompilers};
use super::target::{FloatTarget, Toolchain, WasmToolchain};
use super::testbed::Testbed;
use super::wasm::engine::{FINDERS, Finder};
use super::wasm::{Embedded, Optimizer};
use super::{parallel, tool};
use crate::backend::wasm::Floats;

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
        let mut testbed = Self { faults: Faults::named(&options.plants)?, ..Self::default() };
        testbed.add(Toolchain::Interpreter, false);
        for engine in Engine::ALL {
            let name = engine.component();
            match engine.obstacle() {
                None => testbed.engines.push(Arc::new(Embedded(engine))),
                Some(why) => testbed.left_out.push(format!("{name} cannot run here: {why}.")),
            }
        }
        if options.embedded_only {
            testbed.add_wasm(None);
            return Ok(testbed);
        }
        let optimizer = testbed.optional(Optimizer::find(), "Optimized Wasm", "binaryen");
        for Finder { name, package, find } in FINDERS {
            let engines = testbed.optional(find(), name, package);
            testbed.engines.extend(engines.into_iter().flatten());
        }
        testbed.add_wasm(optimizer);
        testbed.add_c(options)?;
        testbed.add_outside(options)?;
        Ok(testbed)
    }

    pub(super) fn add(&mut self, toolchain: Toolchain, requested: bool) {
        let target = FloatTarget::new(toolchain, requested);
        if self.targets.iter().all(|known| known.name != target.name) {
            self.targets.push(target);
        }
    }

    /// A tool that nobody asked for is left out with a note if it does not work.
    fn optional<T>(&mut self, found: Result<T>, what: &str, package: &str) -> Option<T> {
        let note = |error: anyhow::Error| match error.is::<which::Error>() {
            true => format!("{what} is left out: {error}. On Debian, install `{package}`."),
            false => format!("{what} is left out: {error:#}."),
        };
        found.map_err(|error| self.left_out.push(note(error))).ok()
    }

    pub(super) fn add_wasm(&mut self, optimizer: Option<Optimizer>) {
        let optimizers = [None].into_iter().chain(optimizer.map(Some));
        let floats = [Floats::Boxed, Floats::Unboxed];
        for (optimizer, floats, engine) in iproduct!(optimizers, floats, self.engines.clone()) {
            self.add(Toolchain::Wasm(WasmToolchain { floats, optimizer, engine }), false);
        }
    }

    fn add_c(&mut self, options: &FloatOptions) -> Result<()> {
        let runner =
            options.run_with.as_deref().map(tool::command).transpose()?.unwrap_or_default();
        let requested = !options.c_compilers.is_empty();
        ensure!(requested || runner.is_empty(), "--run-with needs a compiler from --cc");
        for line in &options.c_compilers {
            self.compilers.push(c::probe(line, &runner)?);
        }
        for (name, found) in parallel::map(USUAL_COMPILERS, |name| (name, c::probe(name, &[]))) {
            let found = if requested { found.ok() } else { self.optional(found, name, name) };
            self.compilers.extend(found);
        }
        let tested = if requested { options.c_compilers.len() } else { self.compilers.len() };
        for build in self.compilers[..tested].iter().flat_map(CCompiler::builds).collect_vec() {
            self.add(Toolchain::C(build), requested);
        }
        self.compilers = self.compilers.drain(..).unique_by(|it| it.name.clone()).collect();
        self.faults.faulty_compiler = self.compilers.first().map(|it| it.name.clone());
        Ok(())
    }

    fn add_outside(&mut self, options: &FloatOptions) -> Result<()> {
        let mut compilers = options.compilers.clone();
        if compilers.is_empty() && self.faults.any_at(Stage::LlvmBackendOutput) {
            // Only an outside compiler has an LLVM backend, so this program stands in for one.
            compilers.push(format!("layerfuzz={}", std::env::current_exe()?.display()));
        }
        let native = NativeCompilers {
            for_c: self.native_compiler(Family::takes_gcc_flags),
            for_llvm: self.native_compiler(|family| family == Family::Clang),
        };
        for argument in compilers {
            let loaded = outside::load(&argument, &native, &self.faults, &mut self.left_out);
            for backend in loaded.with_context(|| format!("--compiler {argument}"))? {
                self.add(Toolchain::Outside(backend), true);
            }
        }
        Ok(())
    }

    /// Prefers a compiler that the user named, and then clang, which is the quicker on a large
    /// runtime that is mostly unused.
    fn native_compiler(&self, fits: impl Fn(Family) -> bool) -> Option<Arc<CCompiler>> {
        let is_requested = |compiler: &Arc<CCompiler>| {
            let mut requested = self.targets.iter().filter(|target| target.requested);
            requested
                .any(|it| matches!(&it.toolchain, Toolchain::C(it) if it.compiler == *compiler))
        };
        let usable = self.compilers.iter().filter(|it| fits(it.family) && it.runner.is_empty());
        usable.min_by_key(|it| (!is_requested(it), it.family != Family::Clang)).cloned()
    }
}
