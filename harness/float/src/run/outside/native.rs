//! How to build the C or LLVM IR that an outside compiler emitted.

use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_core::Symptom;
use regex::Regex;

use super::description::{BackendDescription, Emits};
use crate::language::{Class, Op, Profile};
use crate::run::c::{Build, Executable, Family, SYNTAX_ONLY};
use crate::run::faults::Faults;
use crate::run::judge::{RunError, RunResult, TestProgram, time_limit};
use crate::run::tool::{self, words};

/// The first clang that reads opaque pointers without a flag.
const OPAQUE_POINTERS_SINCE: u32 = 15;

pub struct NativeBuild {
    pub build: Build,
    pub extension: &'static str,
    /// Text that must be added to the end of the file.
    pub appendix: String,
    /// The compiler needs an experimental flag to read the file at all.
    is_experimental: bool,
}

impl NativeBuild {
    pub fn new(
        backend: &BackendDescription,
        build: &Build,
        emitted: &str,
        tests: &[TestProgram],
    ) -> Self {
        let (mut flags, compiler) = (backend.flags.clone(), &build.compiler);
        if backend.emits == Emits::Llvm {
            let is_experimental =
                compiler.major_version < OPAQUE_POINTERS_SINCE && emitted.contains("ptr ");
            if is_experimental {
                flags.extend(words(["-mllvm", "-opaque-pointers"]));
            }
            let appendix = missing_intrinsics(emitted);
            return Self { build: build.and(&flags), extension: "ll", appendix, is_experimental };
        }
        // C lets a compiler fold these with another rounding than the library's.
        let used = Vec::from_iter(tests.iter().map(|test| Profile::of(&test.program)));
        let is_used = |op: &Op| used.iter().any(|profile| profile.has_op(*op));
        let foldable = Op::of_class(Class::Transcendental).filter(is_used);
        flags.extend(foldable.map(|op| format!("-fno-builtin-{}", op.name())));
        if compiler.family == Family::Clang {
            flags.push("-fbracket-depth=4096".to_owned());
        }
        let appendix = String::new();
        Self { build: build.and(&flags), extension: "c", appendix, is_experimental: false }
    }

    /// Builds and runs `emitted`, and gives what it prints.
    pub fn run(&self, faults: &Faults, emitted: &str, tests: &[TestProgram]) -> RunResult<String> {
        self.compile(&self.build, faults, emitted)?.run(time_limit(tests))
    }

    /// Has the compiler read `emitted`, without generating code.
    pub fn check(&self, faults: &Faults, emitted: &str) -> RunResult<()> {
        // clang does not read IR at all for `-fsyntax-only`.
        let flags = match self.extension {
            "ll" => words(["-c", "-emit-llvm"]),
            _ => words([SYNTAX_ONLY]),
        };
        self.compile(&self.build.and(&flags), faults, emitted).map(drop)
    }

    fn compile<'a>(
        &self,
        build: &'a Build,
        faults: &Faults,
        emitted: &str,
    ) -> RunResult<Executable<'a>> {
        let (file, source) = (format!("program.{}", self.extension), [emitted, &self.appendix]);
        match Executable::build(build, faults, &file, source.concat()) {
            Err(RunError::Failed(it)) if self.is_experimental && it.symptom == Symptom::Crash => {
                let reason = "this clang is older than the IR, and crashed on it";
                Err(RunError::Inconclusive(reason.to_owned()))
            }
            built => built,
        }
    }
}

/// Declarations of the intrinsics that `ir` calls without one, which only newer LLVMs allow.
fn missing_intrinsics(ir: &str) -> String {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| tool::regex(r"call (\S+) (@llvm\.[\w.]+)\((.*)\)"));
    let mut declarations = String::new();
    let calls = CALL.captures_iter(ir).map(|call| call.extract().1);
    for [result, name, arguments] in calls.unique_by(|[_, name, _]| *name) {
        let declares =
            |line: &str| line.starts_with("declare") && line.contains(&format!("{name}("));
        if !ir.lines().any(declares) {
            let types = arguments.split(", ").filter_map(|argument| argument.split(' ').next());
            declarations +=
                &format!("\ndeclare {result} {name}({})", Vec::from_iter(types).join(", "));
        }
    }
    declarations
}
