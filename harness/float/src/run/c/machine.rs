//! Other machines: their cross compilers, and the `qemu-user` that runs what those build.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::run::tool::{self, Scratch, regex, words};

pub struct Machine {
    /// The first part of its target triple.
    pub name: &'static str,
    qemu: &'static str,
    /// Turn on the vector unit and the newer float instructions that qemu's default CPU has.
    pub cpu_flags: &'static [&'static str],
}

pub const MACHINES: [Machine; 5] = [
    Machine { name: "aarch64", qemu: "qemu-aarch64", cpu_flags: &["-march=armv8.2-a+fp16+sve"] },
    Machine { name: "riscv64", qemu: "qemu-riscv64", cpu_flags: &[] },
    Machine { name: "powerpc64le", qemu: "qemu-ppc64le", cpu_flags: &["-mcpu=power9"] },
    Machine { name: "powerpc", qemu: "qemu-ppc", cpu_flags: &[] },
    Machine { name: "s390x", qemu: "qemu-s390x", cpu_flags: &["-march=z14"] },
];

/// The command that goes before the path of a built program.
#[derive(Clone, Debug, PartialEq)]
pub struct Emulator {
    /// Such as `qemu-aarch64-7.2.22`.
    pub name: String,
    pub command: Vec<String>,
}

impl Emulator {
    /// Only qemu is asked for its version, since another command may take `--version` for a program.
    pub fn new(command: Vec<String>) -> Self {
        let program = tool::file_name(&command[0]);
        let version = program
            .starts_with("qemu-")
            .then(|| tool::version_from(&words([&command[0], "--version"])));
        let name = match version {
            Some(Ok(version)) => format!("{program}-{version}"),
            _ => program.to_owned(),
        };
        Self { name, command }
    }

    /// qemu with no optimization across instructions. Each version reads one of these variables.
    fn one_instruction_at_a_time(&self) -> Self {
        let variables = words(["env", "QEMU_SINGLESTEP=1", "QEMU_ONE_INSN_PER_TB=1"]);
        let name = format!("{}, one instruction at a time", self.name);
        Self { name, command: [variables, self.command.clone()].concat() }
    }
}

impl Machine {
    /// The machine with this name, unless it is the one that we run on.
    pub fn foreign(name: &str) -> Option<&'static Self> {
        MACHINES.iter().find(|it| it.name == name && name != std::env::consts::ARCH)
    }

    /// The other machine that a compiler builds for, if it says so.
    pub fn of_compiler(command: &[String]) -> Option<&'static Self> {
        let question = [command, &words(["-dumpmachine"])].concat();
        let triple =
            Scratch::new().ok()?.run(&question, Duration::from_secs(10)).ok()?.stdout_text();
        Self::foreign(triple.split('-').next()?)
    }

    /// Each qemu for this machine on the `PATH`.
    fn emulators(&self) -> impl Iterator<Item = Emulator> {
        let names = [self.qemu.to_owned(), format!("{}-static", self.qemu)];
        let paths = names.into_iter().filter_map(|name| which::which_all(name).ok()).flatten();
        let libraries = format!("/usr/{}-linux-gnu", self.name);
        paths.map(move |path| {
            let mut command = vec![path.display().to_string()];
            if Path::new(&libraries).is_dir() {
                command.extend(words(["-L", &libraries]));
            }
            Emulator::new(command)
        })
    }

    pub fn emulator(&self) -> Result<Emulator> {
        self.emulators().next().with_context(|| {
            format!(
                "programs for {} need `{}`, from Debian's `qemu-user`, or --run-with",
                self.name, self.qemu
            )
        })
    }

    /// The other ways to run what `own` runs.
    pub fn other_emulators(&self, own: &Emulator) -> Vec<Emulator> {
        let versions = Vec::from_iter(self.emulators().unique_by(|it| it.name.clone()));
        let careful = versions.first().map(Emulator::one_instruction_at_a_time);
        versions.into_iter().filter(|it| it.command != own.command).chain(careful).collect()
    }

    /// The commands of gcc and clang for this machine. clang links with the files of gcc, so there is
    /// none without that.
    pub fn compilers(&self) -> Vec<String> {
        let triple = format!("{}-linux-gnu", self.name);
        let found = which::which_re(regex(&format!("^{triple}-gcc(-[0-9]+)?$")));
        let names = found
            .into_iter()
            .flatten()
            .map(|path| tool::file_name(&path.to_string_lossy()).to_owned());
        // The one without a version is the system's default. Failing that, the newest.
        let gcc = names.max_by_key(|name| (name.ends_with("gcc"), name.len(), name.clone()));
        let clang = (gcc.is_some() && tool::located("clang").is_ok())
            .then(|| format!("clang --target={triple}"));
        gcc.into_iter().chain(clang).collect()
    }
}
