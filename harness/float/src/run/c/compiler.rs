//! C compilers, and the flags that each is tried with.

use std::sync::Arc;

use layerfuzz_core::{Layer, StackLayer};

use crate::language::Profile;
use crate::run::tool::words;

/// The first is the one at which a compiler gives a second opinion in experiments.
const LEVELS: [&str; 5] = ["-O0", "-O2", "-O1", "-O3", "-Os"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Gcc,
    Clang,
    Tcc,
    #[strum(serialize = "cc")]
    Other,
}

#[derive(Debug, PartialEq)]
pub struct CCompiler {
    /// Such as `gcc-12.2.0`.
    pub name: String,
    pub family: Family,
    pub major_version: u32,
    pub command: Vec<String>,
    /// The command that goes before the path of a program that this compiler built.
    pub runner: Vec<String>,
    /// Its programs call the same maths library as the reference interpreter.
    pub shares_libm: bool,
    /// A compiler that says nothing either way is still held to IEEE 754, and its findings say so.
    pub promises_ieee: bool,
    /// The flags for this CPU's features. Empty if the compiler does not take them.
    pub cpu_flags: Vec<String>,
}

/// A compiler with its flags.
#[derive(Clone)]
pub struct Build {
    pub compiler: Arc<CCompiler>,
    pub flags: Vec<String>,
}

impl Family {
    pub fn takes_gcc_flags(self) -> bool {
        matches!(self, Self::Gcc | Self::Clang)
    }
}

impl CCompiler {
    pub fn with<const N: usize>(self: &Arc<Self>, flags: [&str; N]) -> Build {
        Build { compiler: self.clone(), flags: words(flags) }
    }

    /// Every level with and without this CPU's features. A command that sets a level keeps it.
    pub fn builds(self: &Arc<Self>) -> Vec<Build> {
        let sets_level = self.command.iter().any(|word| word.starts_with("-O"));
        let plain = if sets_level || self.family == Family::Tcc {
            vec![self.with([])]
        } else {
            LEVELS.map(|level| self.with([level])).to_vec()
        };
        let tuned = plain.iter().filter(|_| !self.cpu_flags.is_empty());
        plain.iter().cloned().chain(tuned.map(|build| build.and(&self.cpu_flags))).collect()
    }

    pub fn profile(&self) -> Profile {
        if self.shares_libm { Profile::ALL } else { Profile::ALL.without_libm() }
    }
}

impl Build {
    pub fn and(&self, flags: &[String]) -> Self {
        Self { flags: [&self.flags, flags].concat(), ..self.clone() }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.compiler.name, self.flags.join(" ")).trim_end().to_owned()
    }

    /// Whether we add nothing to the user's command but an optimization level.
    pub fn is_plain(&self) -> bool {
        self.flags.iter().all(|flag| LEVELS.contains(&flag.as_str()))
    }

    pub fn stack_layer(&self) -> StackLayer {
        let implementation = self.compiler.name.clone();
        StackLayer { layer: Layer::CCompiler, implementation, component: String::new() }
    }

    pub fn command(&self, source: &str, program: &str) -> Vec<String> {
        [self.invocation(), words([source, "-o", program, "-lm"])].concat()
    }

    /// The compiler with all its flags.
    pub(super) fn invocation(&self) -> Vec<String> {
        let CCompiler { command, family, .. } = &*self.compiler;
        // C lets a compiler fuse a multiply and an add, unless it is told not to.
        let sets_contraction = command.iter().any(|word| word.starts_with("-ffp-contract"));
        let may_fuse = family.takes_gcc_flags() && !sets_contraction;
        let contraction = Vec::from_iter(may_fuse.then(|| "-ffp-contract=off".to_owned()));
        [command.clone(), self.flags.clone(), contraction].concat()
    }
}
