//! Healthy compilers with flags that waive IEEE 754, or behind wrappers that get in the way.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::workdir::Workdir;

/// A workdir with the cases, and with a script `./tool`.
fn with_tool(script: &str) -> Workdir {
    let workdir = Workdir::new();
    workdir.write_cases();
    workdir.write("tool", &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(workdir.path("tool"), Permissions::from_mode(0o755)).unwrap();
    workdir
}

/// `./tool` is gcc during set-up, and then runs `script`. `$calls` counts from 1.
fn after_set_up(script: &str) -> Workdir {
    let start = r#"case "$*" in *probe.c*) exec gcc "$@" ;; esac
        echo >>"$0.calls"; calls=$(wc -l <"$0.calls")"#;
    with_tool(&format!("{start}\n{script}"))
}

#[test]
fn flags_that_waive_ieee_754_are_refused_even_when_a_wrapper_hides_them() {
    let workdir = with_tool(r#"exec $COMPILER "$@" $HIDDEN"#);
    for (compiler, flag) in [
        ("gcc", "-Ofast"),
        ("gcc", "-ffp-contract=fast"),
        ("gcc", "-fno-signed-zeros"),
        ("gcc", "-fsingle-precision-constant"),
        ("clang", "-ffast-math"),
        ("clang", "-ffp-contract=fast"),
        ("clang", "-ffp-contract=on"),
        ("clang", "-fno-honor-nans"),
        ("clang", "-freciprocal-math"),
    ] {
        workdir
            .run(&format!("triage ok.program --cc '{compiler} -O2 {flag}'"))
            .expect(2, &["waive IEEE 754"]);
        let hidden =
            format!(r#"COMPILER={compiler} HIDDEN={flag} "$0" triage ok.program --cc ./tool"#);
        workdir.run_script(&hidden).expect(2, &["waive IEEE 754"]);
    }
    for compiler in ["gcc -O2 -fno-math-errno", "clang -O2 -fno-trapping-math"] {
        workdir.run(&format!("replay ok.program --cc '{compiler}'")).expect(0, &[]);
    }
}

#[test]
fn a_wrong_float_from_a_compiler_that_promises_nothing_says_so() {
    let workdir = Workdir::new();
    workdir.write("case.program", "layerfuzz program 1\nprint(@ceil(@input(0.5_f32)))");
    for (compiler, has_caveat) in [("tcc", true), ("gcc -O0", false)] {
        let line = format!(
            "triage case.program --plant ceil-as-trunc --cc '{compiler}' --out '{compiler}'"
        );
        workdir.run(&line).expect(1, &[]);
        let title = workdir.findings(compiler)[0]["title"].to_string();
        assert_eq!(title.contains("does not promise IEEE 754"), has_caveat, "{title}");
    }
}

#[test]
fn a_compiler_that_stops_working_is_a_broken_set_up() {
    let refusal = "echo 'error: license checkout failed' >&2; exit 1";
    for script in [refusal, &format!(r#"[ $calls -le 2 ] && exec gcc "$@"; {refusal}"#)] {
        let workdir = after_set_up(script);
        workdir.run("triage ok.program --cc ./tool").expect(2, &["stopped working", "license"]);
        workdir.run("run float --cases 40 --seed 1 --cc ./tool").expect(2, &["stopped working"]);
        workdir.expect_no_finding();
    }
}

#[test]
fn a_compiler_that_works_only_at_times_gives_no_finding() {
    for period in [2, 3] {
        let script = format!(
            r#"[ $((calls % {period})) = 0 ] && exec gcc "$@"; echo 'error: no seat' >&2; exit 1"#
        );
        let workdir = after_set_up(&script);
        workdir.run("triage ok.program --cc './tool -O1'").expect(2, &["no seat"]);
        workdir.expect_no_finding();
    }
}

#[test]
fn a_compiler_that_is_killed_or_meets_a_limit_gives_no_verdict() {
    for (script, reason) in [
        ("kill -KILL $$", "killed from outside"),
        ("sh -c 'kill -KILL $$'", "killed from outside"),
        ("sh -c 'kill -TERM $$'", "killed from outside"),
        ("sh -c 'kill -KILL $$' || exit 1", "Killed"),
        ("{ sh -c 'kill -KILL $$'; } 2>/dev/null || exit 1", "without a word"),
        ("timeout 0.01 sleep 9", "timeout"),
        (r#"ulimit -f 1; gcc "$@""#, "size limit"),
        (r#"ulimit -v 20000; gcc "$@""#, "no verdict"),
        ("exec yes", "wrote past the limit on output"),
    ] {
        let workdir = after_set_up(script);
        workdir.run("triage ok.program --cc './tool -O1'").expect(2, &["no verdict", reason]);
        workdir.expect_no_finding();
    }
}

#[test]
fn a_runner_that_is_slow_to_start_is_no_hang() {
    let workdir = with_tool(r#"case "$1" in *probe) ;; *) sleep 6 ;; esac; exec "$@""#);
    workdir.run("replay ok.program --cc tcc --run-with ./tool").expect(0, &["pass"]);
}

#[test]
fn a_dialect_that_cannot_run_the_empty_program_is_refused() {
    let workdir = with_tool(
        r#"grep -q '0\.3\|1\.0' "$1" || { echo 'Error: empty' >&2; exit 1; }; exec node "$1""#,
    );
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../harness/float/examples");
    for name in ["javascript.toml", "javascript-dialect.toml"] {
        fs::copy(format!("{examples}/{name}"), workdir.path(name)).unwrap();
    }
    workdir.run("doctor --compiler javascript.toml").expect(0, &[]);
    let description = workdir.read("javascript.toml");
    let tool = shlex::try_quote(workdir.path("tool").to_str().unwrap()).unwrap().into_owned();
    workdir.write(
        "javascript.toml",
        &description.replace("{program} {source}", &format!("{tool} {{source}}")),
    );
    workdir.run("doctor --compiler javascript.toml").expect(2, &["cannot run the empty program"]);
}

#[test]
fn a_compilers_output_stays_text_wherever_it_is_shown() {
    let noise =
        r"x.c:1: error: */ <script> ]]> \033[31mRED\033]0;T\007 \001 \357\277\276 \377 ``` |";
    let workdir = after_set_up(&format!(
        r#"grep -qF '1.5' program.c || exec gcc "$@"; printf '{noise}' >&2; exit 1"#
    ));
    let output = workdir.run("triage ok.program --cc './tool -O1'").expect(1, &[]);
    let finding = workdir.findings("layerfuzz-out").remove(0);
    let issue = format!("findings/{}/issue.md", finding["id"].as_str().unwrap());
    let files =
        ["junit.xml", "report.html", &issue, finding["stand_alone"]["file"].as_str().unwrap()];
    for text in files
        .map(|file| workdir.read(&format!("layerfuzz-out/{file}")))
        .iter()
        .chain([&output.stdout])
    {
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{1}', '\u{fffe}']), "{text}");
    }
    workdir.run_script("xmllint --noout layerfuzz-out/junit.xml").expect(0, &[]);
}
