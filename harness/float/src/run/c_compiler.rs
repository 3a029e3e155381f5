//! C compilers, and the flags that each is tried with.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use layerfuzz_core::process::{Ending, Finished};
use layerfuzz_core::{Layer, StackLayer, Symptom, environment};
use layerfuzz_faults::float::Stage;

use super::judge::{RunError, RunResult};
use super::tool::{self, Scratch, TOOL_TIME, words};
use super::{Testbed, ieee, stack_layer};
use crate::run::parallel;

const LEVELS: [&str; 5] = ["-O0", "-O2", "-O1", "-O3", "-Os"];

const EMPTY_PROGRAM: &str = "int main(void) { return 0; }\n";

/// Prints the family, the version, how floats are evaluated, whether libm is glibc's, and whether
/// the compiler itself says that it follows IEEE 754.
const PROBE: &str = r#"#if defined __clang__ || __GCC_IEC_559 > 0 || defined __STDC_IEC_559__
#define IEEE "promised"
#else
#define IEEE "unpromised"
#endif
#include <math.h>
#include <stdio.h>
int main(void) {
#if defined __TINYC__
  printf("tcc %d.%d.%d", __TINYC__ / 10000, __TINYC__ / 100 % 100, __TINYC__ % 100);
#elif defined __clang__
  printf("clang %d.%d.%d", __clang_major__, __clang_minor__, __clang_patchlevel__);
#elif defined __GNUC__
  printf("gcc %d.%d.%d", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
#else
  printf("cc unknown");
#endif
  {
    volatile double tiny = 1e-300, scale = 1e-10, subnormal = tiny * scale;
    int is_exact = sizeof(float_t) == 4 && sizeof(double_t) == 8;
    printf(" %s", subnormal / scale < tiny / 2 ? "flushed" : is_exact ? "exact" : "excess");
  }
#if defined __GLIBC__
  printf(" glibc%d", (int)sizeof(long));
#else
  printf(" other");
#endif
  printf(" %s", IEEE);
  return 0;
}
"#;

#[derive(Debug, PartialEq)]
pub struct CCompiler {
    /// Such as `gcc-12.2.0`.
    pub name: String,
    /// `gcc`, `clang`, `tcc` or `cc`.
    pub family: String,
    pub major_version: u32,
    pub command: Vec<String>,
    /// Goes before the path of a program that this compiler built.
    pub runner: Vec<String>,
    pub shares_libm: bool,
    /// One that says nothing either way is still held to IEEE 754, and its findings say so.
    pub promises_ieee: bool,
    /// Empty if the compiler does not take them.
    pub cpu_flags: Vec<String>,
}

/// A compiler with its flags.
#[derive(Clone)]
pub struct Build {
    pub compiler: Arc<CCompiler>,
    pub flags: Vec<String>,
}

/// This CPU's features, spelled out so that a report means the same on another machine.
fn cpu_flags() -> Vec<String> {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! first_present {
            ($([$($feature:tt),+]),+) => {
                $(if $(is_x86_feature_detected!($feature))&&+ {
                    return words([$(concat!("-m", $feature)),+]);
                })+
            };
        }
        first_present!(["avx512vl", "avx512dq", "fma"], ["avx2", "fma"], ["avx"], ["sse4.1"]);
    }
    Vec::new()
}

impl CCompiler {
    pub fn probe(line: &str, runner: &[String]) -> Result<Arc<Self>> {
        let command = tool::command(line)?;
        let scratch = Scratch::for_programs()?;
        scratch.write("probe.c", PROBE)?;
        let ask = |flags: &[String]| {
            let build = [&command, flags, &words(["probe.c", "-o", "probe", "-lm"])].concat();
            let mut finished = scratch.run(&build, TOOL_TIME)?;
            if finished.succeeded() {
                let program = scratch.path("probe").display().to_string();
                let ran = scratch.run(&[runner, &[program]].concat(), TOOL_TIME);
                finished = ran.context("if it is a cross-compiler, it needs --run-with")?;
            }
            if !finished.succeeded() {
                let said = format!("{:.500}", finished.stderr_text().trim());
                let cause = finished.ending.outside_cause().map(|cause| format!("it was {cause}"));
                let how = || environment::with_limits(&format!("{:?}", finished.ending));
                bail!("{}: {said}", cause.unwrap_or_else(how));
            }
            Ok(finished.stdout_text())
        };
        let answer =
            ask(&[]).with_context(|| format!("`{line}` cannot build and run a C program"))?;
        let [family, version, evaluation, libm, ieee] =
            Vec::from_iter(answer.split_whitespace())[..]
        else {
            bail!("a program built by `{line}` printed `{answer:.100}`");
        };
        ensure!(
            evaluation != "flushed",
            ieee::waived(line, "its programs flush subnormals to zero")
        );
        if evaluation != "exact" && family != "tcc" {
            bail!("`{line}` computes floats in excess precision, so its results are not specified");
        }
        let is_plain = !line.contains([' ', '/']) && (line.starts_with(family) || line == "cc");
        let has_features = runner.is_empty() && ["gcc", "clang"].contains(&family);
        let compiler = Arc::new(Self {
            name: if is_plain {
                format!("{family}-{version}")
            } else {
                format!("{family}-{version} ({line})")
            },
            family: family.to_owned(),
            major_version: version.split('.').next().and_then(|it| it.parse().ok()).unwrap_or(0),
            runner: runner.to_vec(),
            shares_libm: libm == "glibc8" && runner.is_empty() && cfg!(target_env = "gnu"),
            promises_ieee: ieee == "promised",
            cpu_flags: Some(cpu_flags())
                .filter(|it| has_features && ask(it).is_ok())
                .unwrap_or_default(),
            command,
        });
        let answers = parallel::map(compiler.builds(), |build| ieee::ensure_no_waiver(&build));
        answers.into_iter().collect::<Result<()>>().map(|()| compiler)
    }

    pub fn with<const N: usize>(self: &Arc<Self>, flags: [&str; N]) -> Build {
        Build { compiler: self.clone(), flags: words(flags) }
    }

    /// Every level with and without this CPU's features. A command that sets a level keeps it.
    pub fn builds(self: &Arc<Self>) -> Vec<Build> {
        let has_one_level =
            self.family == "tcc" || self.command.iter().any(|it| it.starts_with("-O"));
        let plain = if has_one_level {
            vec![self.with([])]
        } else {
            LEVELS.map(|it| self.with([it])).to_vec()
        };
        let tuned =
            plain.iter().filter(|_| !self.cpu_flags.is_empty()).map(|it| it.and(&self.cpu_flags));
        plain.iter().cloned().chain(tuned).collect()
    }
}

impl Build {
    pub fn and(&self, flags: &[String]) -> Self {
        Self { flags: [&self.flags, flags].concat(), ..self.clone() }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.compiler.name, self.flags.join(" ")).trim_end().to_owned()
    }

    pub fn stack_layer(&self) -> StackLayer {
        stack_layer(Layer::CCompiler, &self.compiler.name, "")
    }

    pub fn command(&self, source: &str, program: &str) -> Vec<String> {
        [self.invocation(), words([source, "-o", program, "-lm"])].concat()
    }

    /// The compiler with all its flags.
    pub(super) fn invocation(&self) -> Vec<String> {
        let CCompiler { command, family, .. } = &*self.compiler;
        // C lets a compiler fuse a multiply and an add, unless it is told not to.
        let may_fuse = ["gcc", "clang"].contains(&&**family)
            && !command.iter().any(|it| it.starts_with("-ffp-contract"));
        let contraction = Vec::from_iter(may_fuse.then(|| "-ffp-contract=off".to_owned()));
        [command.clone(), self.flags.clone(), contraction].concat()
    }
}

impl Testbed {
    /// Builds `scratch/program`, and gives what the compiler said.
    pub fn compile(
        &self,
        build: &Build,
        scratch: &Scratch,
        file: &str,
        mut source: String,
    ) -> RunResult<String> {
        let mut build = build.clone();
        if self.compilers.first() == Some(&build.compiler) {
            source = self.planted(Stage::CCompilerInput, source);
            if self.is_planted(Stage::CCompilerFlags) {
                let flags =
                    self.planted(Stage::CCompilerFlags, layerfuzz_core::shell::line(&build.flags));
                build.flags = shlex::split(&flags).unwrap_or_default();
            }
        }
        scratch.write(file, source)?;
        let finished =
            scratch.run(&build.and(&words(["-w"])).command(file, "program"), TOOL_TIME)?;
        let said = finished.stderr_text();
        if matches!(finished.ending, Ending::Exited(1..124))
            && said.is_empty()
            && finished.stdout.is_empty()
        {
            // A compiler gives a diagnostic. A wrapper that hides its compiler's fate may not.
            return Err(RunError::Inconclusive("the C compiler failed without a word".to_owned()));
        }
        let what = if file.ends_with(".ll") {
            "the LLVM IR does not compile"
        } else {
            "the C does not compile"
        };
        tool::translated(finished, "the C compiler", Symptom::InvalidOutput, what).map(|_| said)
    }

    pub fn build_and_finish(
        &self,
        build: &Build,
        file: &str,
        source: String,
        limit: Duration,
    ) -> RunResult<Finished> {
        let scratch = Scratch::for_programs()?;
        let command = self.executable(build, &scratch, file, source)?;
        let finished = scratch.run_program(&command, limit)?;
        if finished.ending != Ending::TimedOut || build.compiler.runner.is_empty() {
            return Ok(finished);
        }
        // The runner may have spent the time on starting.
        let start_up = self.time_empty_program(build)?;
        match start_up > limit / 10 {
            true => Ok(scratch.run_program(&command, limit + 3 * start_up)?),
            false => Ok(finished),
        }
    }

    /// Builds the program, and gives the command that runs it.
    fn executable(
        &self,
        build: &Build,
        scratch: &Scratch,
        file: &str,
        source: String,
    ) -> RunResult<Vec<String>> {
        self.compile(build, scratch, file, source)?;
        if !scratch.path("program").is_file() {
            return Err(RunError::Inconclusive("the C compiler wrote no program".to_owned()));
        }
        let program = scratch.path("program").display().to_string();
        Ok([&build.compiler.runner[..], &[program]].concat())
    }

    fn time_empty_program(&self, build: &Build) -> RunResult<Duration> {
        let scratch = Scratch::for_programs()?;
        let command = self.executable(build, &scratch, "program.c", EMPTY_PROGRAM.to_owned())?;
        let started = Instant::now();
        match scratch.run(&command, TOOL_TIME)?.succeeded() {
            true => Ok(started.elapsed()),
            false => Err(RunError::Inconclusive(
                "--run-with does not finish an empty program".to_owned(),
            )),
        }
    }

    pub fn build_and_run(
        &self,
        build: &Build,
        file: &str,
        source: String,
        limit: Duration,
    ) -> RunResult<String> {
        tool::executed(&self.build_and_finish(build, file, source, limit)?)
    }
}
