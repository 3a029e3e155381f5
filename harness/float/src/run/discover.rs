//! Finds the tools on this machine, and makes a target of each way to combine them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use layerfuzz_engines::Engine;
use layerfuzz_faults::float::Stage;

use super::c::{self, CCompiler, Emulator, Family, MACHINES, Machine};
use super::faults::Faults;
use super::outside::{self, NativeCompilers};
use super::target::{FloatTarget, Toolchain, WasmToolchain};
use super::testbed::Testbed;
use super::wasm::engine::{FINDERS, Finder, command};
use super::wasm::{Embedded, EngineKind, Optimizer};
use super::{parallel, tool};
use crate::backend::wasm::Floats;

const USUAL_COMPILERS: [&str; 3] = ["gcc", "clang", "tcc"];

#[derive(Clone, Debug, Default)]
pub struct FloatOptions {
    pub seed: u64,
    /// Commands. With none, gcc, clang, tcc and cross compilers are used where they are found.
    pub c_compilers: Vec<String>,
    /// The command that runs what `c_compilers` build, such as an emulator.
    pub run_with: Option<String>,
    /// Outside compilers, each as `NAME=PATH` or `FILE.toml`.
    pub compilers: Vec<String>,
    /// Commands that run the WASI module `{module}`.
    pub engines: Vec<String>,
    /// Only the targets of `c_compilers`, `compilers` and `engines`. The other tools still serve in
    /// experiments.
    pub named_only: bool,
    /// Operations and constructs, by name. Each generated program uses one of `only`, and none of
    /// `skip`.
    pub only: Vec<String>,
    pub skip: Vec<String>,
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
        for line in options.engines.iter().unique() {
            let engine = command::load(line, &testbed.engines, &mut testbed.left_out);
            testbed.engines.push(engine.with_context(|| format!("--engine `{line}`"))?);
        }
        testbed.add_wasm(optimizer);
        testbed.add_c(options)?;
        testbed.add_outside(options)?;
        if options.named_only {
            testbed.targets.retain(|target| target.requested);
            ensure!(!testbed.targets.is_empty(), "--named-only needs --cc, --engine or --compiler");
        }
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
            // Five engines already check what the optimizer writes, and these two are slow.
            let kind = engine.kind();
            if optimizer.is_none() || kind <= EngineKind::Subprocess {
                let toolchain = WasmToolchain { floats, optimizer, engine };
                self.add(Toolchain::Wasm(toolchain), kind == EngineKind::Wasi);
            }
        }
    }

    fn add_c(&mut self, options: &FloatOptions) -> Result<()> {
        let emulator =
            options.run_with.as_deref().map(tool::command).transpose()?.map(Emulator::new);
        let requested = !options.c_compilers.is_empty();
        ensure!(requested || emulator.is_none(), "--run-with needs a compiler from --cc");
        let named = parallel::map(&options.c_compilers, |line| c::probe(line, emulator.as_ref()));
        self.compilers = named.into_iter().collect::<Result<_>>()?;

        // Other machines take long to set up, so a run that names its targets looks only at theirs.
        let names_nothing = !requested && options.compilers.len() + options.engines.len() == 0;
        let is_wanted = |machine: &&Machine| {
            let is_named = self.compilers.iter().any(|it| it.machine == machine.name);
            Machine::foreign(machine.name).is_some() && (names_nothing || is_named)
        };
        let cross = MACHINES.iter().filter(is_wanted).flat_map(Machine::compilers);
        let lines = USUAL_COMPILERS.map(str::to_owned).into_iter().chain(cross);
        let lines = lines.filter(|line| emulator.is_some() || !options.c_compilers.contains(line));
        for (found, line) in parallel::map(lines, |line| (c::probe(&line, None), line)) {
            let package = if USUAL_COMPILERS.contains(&&*line) { &line } else { "qemu-user" };
            let found = if requested { found.ok() } else { self.optional(found, &line, package) };
            self.compilers.extend(found);
        }
        let tested = if requested { options.c_compilers.len() } else { self.compilers.len() };
        let tested = self.compilers[..tested].to_vec();
        for build in tested.iter().flat_map(CCompiler::builds) {
            self.add(Toolchain::C(build), requested);
        }
        self.compilers = self.compilers.drain(..).unique_by(|it| it.name.clone()).collect();
        self.faults.faulty_compiler = self.compilers.first().map(|it| it.name.clone());
        self.add_pairs(&tested, requested);
        Ok(())
    }

    /// Pairs each tested compiler with each other one for its machine, as caller and as callee.
    fn add_pairs(&mut self, tested: &[Arc<CCompiler>], requested: bool) {
        let mut known = self.compilers.clone();
        // tcc is no reference for a calling convention, and cannot link all that the others write.
        known.retain(|it| it.family.takes_gcc_flags() || tested.contains(it));
        for (caller, callee) in iproduct!(&known, &known) {
            let is_tested = tested.contains(caller) || tested.contains(callee);
            let differ =
                (caller.family, caller.major_version) != (callee.family, callee.major_version);
            if is_tested
                && differ
                && caller.machine == callee.machine
                && caller.family.takes_gcc_flags()
            {
                self.add(
                    Toolchain::C(caller.usual_build().calling(callee.usual_build())),
                    requested,
                );
            }
        }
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
        let usable = self.compilers.iter().filter(|it| fits(it.family) && it.emulator.is_none());
        usable.min_by_key(|it| (!is_requested(it), it.family != Family::Clang)).cloned()
    }
}
