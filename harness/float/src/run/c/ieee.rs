//! Whether a C compiler promises IEEE 754 arithmetic under the flags that it really gets.
//!
//! A wrapper can add flags, so the command line does not tell. Nor does `__STDC_IEC_559__`: glibc
//! defines it for any compiler that says nothing itself. A test of its arithmetic would mistake
//! real bugs for waivers. So we read the macros and the output of the compiler.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::compiler::{Build, Family};
use crate::run::tool::{self, Scratch, TOOL_TIME, words};

const QUESTION: &str = r#"#if defined __FAST_MATH__
#error "waiver: it defines __FAST_MATH__"
#elif __FINITE_MATH_ONLY__
#error "waiver: it defines __FINITE_MATH_ONLY__"
#elif defined __GCC_IEC_559 && __GCC_IEC_559 == 0
#error "waiver: it defines __GCC_IEC_559 as 0"
#elif __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "waiver: it computes in excess precision"
#endif
double f(double a, double b, double c) { return a * b + c / a; }
"#;

/// Fails if `build` gives IEEE 754 up.
pub fn ensure_no_waiver(build: &Build) -> Result<()> {
    // gcc lists its flags in verbose assembly, and clang marks each operation in its IR.
    let showing = match build.compiler.family {
        Family::Gcc => words(["-S", "-fverbose-asm"]),
        Family::Clang => words(["-S", "-emit-llvm"]),
        Family::Tcc | Family::Other => words(["-c"]),
    };
    let scratch = Scratch::new()?;
    scratch.write("probe.c", QUESTION)?;
    let command = [build.and(&showing).invocation(), words(["probe.c", "-o", "answer"])].concat();
    let errors = scratch.run(&command, TOOL_TIME)?.stderr_text();
    let answer = std::fs::read_to_string(scratch.path("answer")).unwrap_or_default();
    match waiver(&errors, &answer) {
        Some(reason) => bail!(waived(&build.name(), &reason)),
        None => Ok(()),
    }
}

pub fn waived(compiler: &str, reason: &str) -> String {
    format!("the flags of `{compiler}` waive IEEE 754, so its results are not specified: {reason}")
}

fn waiver(errors: &str, answer: &str) -> Option<String> {
    static MACRO: LazyLock<Regex> = LazyLock::new(|| tool::regex(r#"waiver: ([^"\n]+)"#));
    static CONTRACTION: LazyLock<Regex> = LazyLock::new(|| tool::regex(r"-ffp-contract=\w+"));
    static RELAXED_IR: LazyLock<Regex> = LazyLock::new(|| {
        let flags = "fast|reassoc|nnan|ninf|nsz|arcp|contract|afn";
        let flushing = r#""denormal-fp-math[-f32]*"="(preserve-sign|positive-zero)"#;
        tool::regex(&format!(r"= f(add|mul|div)( ({flags}))+\b|llvm\.fmuladd|{flushing}"))
    });
    let contraction = || CONTRACTION.find_iter(answer).last().map(|flag| flag.as_str());
    let contraction = || contraction().filter(|flag| !flag.ends_with("=off"));
    let relaxed = || RELAXED_IR.find(answer).map(|found| found.as_str().trim_start_matches("= "));
    (MACRO.captures(errors).map(|found| found[1].to_owned()))
        .or_else(|| contraction().map(|flag| format!("{flag} lets it fuse operations")))
        .or_else(|| relaxed().map(|words| format!("its IR has `{words}`")))
}
