//! C compilers, and the flags that each is tried with.

use std::sync::Arc;

use itertools::Itertools;
use layerfuzz_core::{Layer, StackLayer};

use super::machine::{Emulator, Machine};
use crate::backend::c::Files;
use crate::language::{Construct, Profile};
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

#[derive(Clone, Debug, PartialEq)]
pub struct CCompiler {
    /// Such as `gcc-12.2.0`.
    pub name: String,
    /// Its name, less the machine that it builds for. A fault that all its machines share is then
    /// one finding.
    pub implementation: String,
    pub family: Family,
    pub major_version: u32,
    pub command: Vec<String>,
    /// Such as `x86_64`.
    pub machine: String,
    /// What runs the programs that it builds.
    pub emulator: Option<Emulator>,
    /// What our C for it may use.
    pub profile: Profile,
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
    /// Another compiler, which builds the extern functions.
    pub callee: Option<Box<Build>>,
}

impl Family {
    pub fn takes_gcc_flags(self) -> bool {
        matches!(self, Self::Gcc | Self::Clang)
    }
}

impl CCompiler {
    pub fn with<const N: usize>(self: &Arc<Self>, flags: [&str; N]) -> Build {
        Build { compiler: self.clone(), flags: words(flags), callee: None }
    }

    /// Every level with and without this CPU's features. A command that sets a level keeps it.
    /// A compiler for another machine gets fewer, since there are many of those.
    pub fn builds(self: &Arc<Self>) -> Vec<Build> {
        let mut builds = self.all_builds();
        if Machine::foreign(&self.machine).is_some() {
            builds.retain(|build| build.importance() > 1);
        }
        builds
    }

    /// The build that most programs get.
    pub fn usual_build(self: &Arc<Self>) -> Build {
        self.builds().into_iter().max_by_key(Build::importance).expect("it has a build")
    }

    /// The layer of this compiler's calling convention, which is another on each machine.
    pub fn convention_layer(&self) -> StackLayer {
        self.convention_of(&self.implementation)
    }

    fn convention_of(&self, compilers: &str) -> StackLayer {
        let machine = Machine::foreign(&self.machine).map(|it| format!(" for {}", it.name));
        StackLayer {
            layer: Layer::CCompiler,
            implementation: format!("{compilers}{}", machine.unwrap_or_default()),
            component: "the calling convention".to_owned(),
        }
    }

    fn all_builds(self: &Arc<Self>) -> Vec<Build> {
        let sets_level = self.command.iter().any(|word| word.starts_with("-O"));
        let plain = if sets_level || self.family == Family::Tcc {
            vec![self.with([])]
        } else {
            LEVELS.map(|level| self.with([level])).to_vec()
        };
        let tuned = plain.iter().filter(|_| !self.cpu_flags.is_empty());
        plain.iter().cloned().chain(tuned.map(|build| build.and(&self.cpu_flags))).collect()
    }
}

impl Build {
    pub fn and(&self, flags: &[String]) -> Self {
        Self { flags: [&self.flags, flags].concat(), ..self.clone() }
    }

    pub fn name(&self) -> String {
        let own = format!("{} {}", self.compiler.name, self.flags.join(" "));
        match &self.callee {
            Some(callee) => format!("{} calling {}", own.trim_end(), callee.name()),
            None => own.trim_end().to_owned(),
        }
    }

    /// Its share of its compiler's time. The other levels run mostly the passes of these.
    pub fn importance(&self) -> u8 {
        let has_vector_unit = !self.compiler.cpu_flags.is_empty();
        match (
            self.flags.first().filter(|it| it.starts_with("-O")).map(String::as_str),
            self.is_plain(),
        ) {
            (None, true) => 18,
            (None, false) => 14,
            (Some("-O2"), true) => 12,
            (Some("-O3"), is_plain) if is_plain != has_vector_unit => 10,
            (Some("-O0"), true) => 3,
            _ => 1,
        }
    }

    /// This build for the callers of extern functions, and `callee` for those functions.
    pub fn calling(self, callee: Self) -> Self {
        Self { callee: Some(Box::new(callee)), ..self }
    }

    /// For a caller and a callee, each of the two on its own.
    pub fn alone(&self) -> Option<[Self; 2]> {
        Some([Self { callee: None, ..self.clone() }, *self.callee.clone()?])
    }

    pub fn files(&self) -> Files {
        if self.callee.is_some() { Files::CallerAndCallee } else { Files::One }
    }

    pub fn profile(&self) -> Profile {
        let Some(callee) = &self.callee else { return self.compiler.profile };
        // Where vectors travel is fixed only for those that fit a register which the machine always has.
        let has_registers = ["x86_64", "aarch64", "powerpc64le"].contains(&&*self.compiler.machine);
        let open: &[_] =
            if has_registers { &[Construct::WideVectors] } else { &[Construct::Vectors] };
        self.compiler.profile.intersection(callee.compiler.profile).without(open)
    }

    /// The command that runs `program`.
    pub fn run_command(&self, program: &str) -> Vec<String> {
        let emulator = self.compiler.emulator.iter().flat_map(|it| it.command.clone());
        emulator.chain([program.to_owned()]).collect()
    }

    /// Whether we add nothing to the user's command but an optimization level.
    pub fn is_plain(&self) -> bool {
        self.flags.iter().all(|flag| LEVELS.contains(&flag.as_str()))
    }

    pub fn stack_layer(&self) -> StackLayer {
        let implementation = self.compiler.implementation.clone();
        let Some(callee) = &self.callee else {
            return StackLayer {
                layer: Layer::CCompiler,
                implementation,
                component: String::new(),
            };
        };
        let both = [&implementation, &callee.compiler.implementation];
        self.compiler.convention_of(&both.into_iter().sorted().join(" and "))
    }

    /// The commands that build `program`.
    pub fn commands(&self, source: &str, program: &str) -> Vec<Vec<String>> {
        let mut own = [self.invocation(), words([source, "-o", program, "-lm"])].concat();
        let Some(callee) = &self.callee else { return vec![own] };
        own.insert(own.len() - 3, "callee.o".to_owned());
        vec![
            [callee.invocation(), words(["-DCALLEE", "-c", source, "-o", "callee.o"])].concat(),
            own,
        ]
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
