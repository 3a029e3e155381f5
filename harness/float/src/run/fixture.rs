//! A testbed for unit tests, which is the same on every machine and is made without running a tool.

use std::sync::Arc;

use layerfuzz_engines::Engine;

use super::c::{CCompiler, Family};
use super::faults::Faults;
use super::outside::{NativeCompilers, OutsideCompiler, description};
use super::target::Toolchain;
use super::testbed::Testbed;
use super::wasm::{Embedded, Optimizer};
use crate::language::Profile;

impl Testbed {
    /// The embedded engines, `wasm-opt`, gcc, clang and tcc. The names of the last four have no
    /// version.
    pub fn fixture(plants: &[String]) -> Self {
        let mut testbed = Self { faults: Faults::named(plants).unwrap(), ..Self::default() };
        testbed.faults.faulty_compiler = Some("gcc".to_owned());
        testbed.add(Toolchain::Interpreter, false);
        for engine in Engine::ALL {
            testbed.engines.push(Arc::new(Embedded(engine)));
        }
        testbed.add_wasm(Some(Optimizer { name: "wasm-opt".to_owned(), passes: "-O3" }));
        for family in [Family::Gcc, Family::Clang, Family::Tcc] {
            let compiler = Arc::new(CCompiler {
                name: family.to_string(),
                implementation: family.to_string(),
                family,
                major_version: 0,
                command: vec![family.to_string()],
                machine: std::env::consts::ARCH.to_owned(),
                emulator: None,
                profile: if family == Family::Tcc {
                    Profile::format_1()
                } else {
                    Profile::PORTABLE
                },
                shares_libm: true,
                promises_ieee: true,
                cpu_flags: Vec::new(),
            });
            compiler.builds().into_iter().for_each(|it| testbed.add(Toolchain::C(it), false));
            testbed.compilers.push(compiler);
        }
        testbed
    }

    /// Adds the targets `toy interpreter`, `toy wasm`, `toy c` and `toy llvm`, which cannot be run.
    pub fn with_outside_compiler(mut self) -> Self {
        let (description, dialect) = description::load("layerfuzz=false").unwrap();
        let compiler = OutsideCompiler::new("toy".to_owned(), description, dialect).unwrap();
        let clang = self.compilers.iter().find(|it| it.family == Family::Clang).cloned();
        let native = NativeCompilers { for_c: clang.clone(), for_llvm: clang };
        for backend in compiler.backends(&native, &mut Vec::new()).unwrap() {
            self.add(Toolchain::Outside(backend), true);
        }
        self
    }

    /// The first target whose name has all of `words`.
    pub fn target_named(&self, words: &str) -> usize {
        let fits = |name: &str| words.split(' ').all(|word| name.contains(word));
        self.targets.iter().position(|target| fits(&target.name)).expect(words)
    }
}
