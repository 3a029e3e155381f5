//! Finds out what a C compiler is, by building and running a small program with it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use layerfuzz_core::environment;

use super::compiler::{CCompiler, Family};
use super::ieee;
use crate::run::parallel;
use crate::run::tool::{self, Scratch, TOOL_TIME, words};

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

/// `line` is the user's command. `runner` goes before the path of a program that it built.
pub fn probe(line: &str, runner: &[String]) -> Result<Arc<CCompiler>> {
    let command = tool::command(line)?;
    let answer = run_probe(&command, runner);
    let answer = answer.with_context(|| format!("`{line}` cannot build and run a C program"))?;
    let fields = Vec::from_iter(answer.split_whitespace());
    let [family, version, evaluation, libm, ieee] = fields[..] else {
        bail!("a program built by `{line}` printed `{answer:.100}`");
    };
    let is_bare_name = !line.contains([' ', '/']) && (line.starts_with(family) || line == "cc");
    let suffix = if is_bare_name { String::new() } else { format!(" ({line})") };
    let name = format!("{family}-{version}{suffix}");
    let family = family.parse().unwrap_or(Family::Other);
    ensure!(evaluation != "flushed", ieee::waived(line, "its programs flush subnormals to zero"));
    // tcc is exempt, since the sizes of `float_t` and `double_t` do not show how it evaluates.
    if evaluation != "exact" && family != Family::Tcc {
        bail!("`{line}` computes floats in excess precision, so its results are not specified");
    }
    let accepts = |flags: &Vec<String>| {
        let is_native = runner.is_empty() && family.takes_gcc_flags();
        is_native && run_probe(&[&command[..], flags].concat(), runner).is_ok()
    };
    let compiler = Arc::new(CCompiler {
        name,
        family,
        major_version: version.split('.').next().and_then(|it| it.parse().ok()).unwrap_or(0),
        runner: runner.to_vec(),
        shares_libm: libm == "glibc8" && runner.is_empty() && cfg!(target_env = "gnu"),
        promises_ieee: ieee == "promised",
        cpu_flags: Some(cpu_flags()).filter(accepts).unwrap_or_default(),
        command,
    });
    let answers = parallel::map(compiler.builds(), |build| ieee::ensure_no_waiver(&build));
    answers.into_iter().collect::<Result<()>>().map(|()| compiler)
}

fn run_probe(command: &[String], runner: &[String]) -> Result<String> {
    let scratch = Scratch::for_programs()?;
    scratch.write("probe.c", PROBE)?;
    let build = [command, &words(["probe.c", "-o", "probe", "-lm"])].concat();
    let mut finished = scratch.run(&build, TOOL_TIME)?;
    if finished.succeeded() {
        let program = scratch.path("probe").display().to_string();
        let ran = scratch.run(&[runner, &[program]].concat(), TOOL_TIME);
        finished = ran.context("if it is a cross-compiler, it needs --run-with")?;
    }
    if !finished.succeeded() {
        let cause = finished.ending.outside_cause().map(|cause| format!("it was {cause}"));
        let how = || environment::with_limits(&format!("{:?}", finished.ending));
        bail!("{}: {:.500}", cause.unwrap_or_else(how), finished.stderr_text().trim());
    }
    Ok(finished.stdout_text())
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
