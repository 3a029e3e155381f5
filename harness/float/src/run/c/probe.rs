//! Finds out what a C compiler is, by building and running a small program with it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use layerfuzz_core::environment;

use super::compiler::{CCompiler, Family};
use super::machine::{Emulator, Machine};
use super::{ieee, types};
use crate::language::{Construct, Profile};
use crate::run::parallel;
use crate::run::tool::{self, Scratch, TOOL_TIME, words};

/// Prints the family, the version, how floats are evaluated, whether libm is glibc's, whether the
/// compiler itself says that it follows IEEE 754, and the optional constructs that it claims.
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
#if defined __GNUC__ && !defined __TINYC__
  printf(" vectors wide-vectors nan-payloads");
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  printf(" reinterpret");
#endif
#ifdef __FLT16_MANT_DIG__
  printf(" f16");
#endif
#ifdef __SIZEOF_INT128__
  printf(" i128");
#if __LDBL_MANT_DIG__ == 64
  printf(" f80");
#endif
#if __LDBL_MANT_DIG__ == 113 || defined __SIZEOF_FLOAT128__
  printf(" f128");
#endif
#endif
#endif
  return 0;
}
"#;

/// What a compiler has only if it claims it. C leaves signalling NaNs open, so none has those.
const OPTIONAL: [Construct; 9] = {
    use Construct::*;
    [Vectors, WideVectors, NanPayloads, SignallingNans, Reinterpret, F16, F80, F128, I128]
};

/// `line` is the user's command. Without an emulator, a cross compiler is paired with qemu.
pub fn probe(line: &str, emulator: Option<&Emulator>) -> Result<Arc<CCompiler>> {
    let command = tool::command(line)?;
    let foreign = Machine::of_compiler(&command);
    let emulator = match (emulator, foreign) {
        (None, Some(machine)) => Some(machine.emulator()?),
        _ => emulator.cloned(),
    };
    let runner = emulator.as_ref().map_or(&[][..], |it| &it.command);
    let answer = run_probe(&command, runner);
    let answer = answer.with_context(|| format!("`{line}` cannot build and run a C program"))?;
    let fields = Vec::from_iter(answer.split_whitespace());
    let [family, version, evaluation, libm, ieee, ref claims @ ..] = fields[..] else {
        bail!("a program built by `{line}` printed `{answer:.100}`");
    };
    let is_bare_name = !line.contains([' ', '/']) && (line.starts_with(family) || line == "cc");
    let suffix = if is_bare_name { String::new() } else { format!(" ({line})") };
    let name = format!("{family}-{version}{suffix}");
    let implementation =
        if foreign.is_some() { format!("{family}-{version}") } else { name.clone() };
    let family = family.parse().unwrap_or(Family::Other);
    ensure!(evaluation != "flushed", ieee::waived(line, "its programs flush subnormals to zero"));
    // tcc is exempt, since the sizes of `float_t` and `double_t` do not show how it evaluates.
    if evaluation != "exact" && family != Family::Tcc {
        bail!("`{line}` computes floats in excess precision, so its results are not specified");
    }
    let accepts = |flags: &Vec<String>| {
        !flags.is_empty()
            && family.takes_gcc_flags()
            && run_probe(&[&command[..], flags].concat(), runner).is_ok()
    };
    let cpu_flags = match foreign {
        Some(machine) => machine.cpu_flags.iter().map(|flag| flag.to_string()).collect(),
        None if runner.is_empty() => cpu_flags(),
        None => Vec::new(),
    };
    let shares_libm = libm == "glibc8" && runner.is_empty() && cfg!(target_env = "gnu");
    let claimed = claims.iter().filter_map(|it| it.parse().ok());
    let claimed = claimed.fold(Profile::ALL.without(&OPTIONAL), Profile::with);
    let compiler = Arc::new(CCompiler {
        name,
        implementation,
        family,
        major_version: version.split('.').next().and_then(|it| it.parse().ok()).unwrap_or(0),
        machine: foreign.map_or(std::env::consts::ARCH, |it| it.name).to_owned(),
        profile: if shares_libm { claimed } else { claimed.without_libm() },
        shares_libm,
        promises_ieee: ieee == "promised",
        cpu_flags: Some(cpu_flags).filter(accepts).unwrap_or_default(),
        emulator,
        command,
    });
    let answers = parallel::map(compiler.builds(), |build| ieee::ensure_no_waiver(&build));
    answers.into_iter().collect::<Result<()>>()?;
    let profile = types::buildable(&compiler.builds()[0], compiler.profile);
    Ok(Arc::new(CCompiler { profile, ..CCompiler::clone(&compiler) }))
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
