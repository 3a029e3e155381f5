//! Mistakes and bare machines.

use std::fs;

use crate::Bench;

#[test]
fn a_mistake_gives_status_2_and_names_its_cause() {
    let bench = Bench::new();
    fs::write(bench.path("bad.plan"), "layerfuzz plan 1\n\nnonsense(\n").unwrap();
    fs::write(bench.path("bad.program"), "layerfuzz program 99\n").unwrap();
    fs::write(bench.path("notes.txt"), "hello").unwrap();
    fs::write(bench.path("known.toml"), "[[finding]\n").unwrap();
    fs::create_dir(bench.path("empty")).unwrap();
    for (line, cause) in [
        ("run --tiem 5s", "--tiem"),
        ("run --time soon", "'soon' for '--time"),
        ("run --time 5s --cases 5", "cannot be used with"),
        ("run --ranks 0", "--ranks"),
        ("run --plant typo", "no planted fault is called `typo`"),
        ("run float --plant stale-buffer", "belongs to the mpi campaign"),
        ("run mpi --env NAME", "`NAME` is not NAME=VALUE"),
        ("run --mpi no-such-mpicc", "no-such-mpicc"),
        ("run float --cc no-such-cc", "no-such-cc"),
        ("run float --compiler mere=no-such-mere", "no-such-mere"),
        ("run --known known.toml", "line 1"),
        ("run --out notes.txt/out", "cannot write to the output folder notes.txt/out"),
        ("replay bad.plan", "bad.plan: line 3"),
        ("replay --mpi mpicc bad.plan", "bad.plan: line 3"),
        ("triage bad.program", "not 99"),
        ("triage notes.txt", "notes.txt is not a case"),
        ("triage missing.plan", "cannot read missing.plan"),
        ("triage empty", "there is no case in empty"),
        ("replay", "name at least one case"),
        ("report empty", "cannot read empty/report.json"),
        ("merge empty --out all", "cannot read empty/report.json"),
    ] {
        let ran = bench.run(line).expect(2, &[]);
        assert!(ran.stderr.contains(cause), "{line}: {}", ran.stderr);
    }
}

#[test]
fn a_bare_machine_still_fuzzes_the_embedded_backends() {
    let bench = Bench::new();
    let ran =
        bench.run_bare("run --cases 100 --seed 1").expect(0, &["left out", "MPI", "0 findings"]);
    assert!(!ran.stdout.contains('\u{1b}') && !ran.stderr.contains('\u{1b}'));
    let report = bench.report("layerfuzz-out");
    let runs = report["runs"].as_array().unwrap();
    assert!(runs.iter().all(|run| run["campaign"] == "float"));
    assert!(
        runs.iter().any(|run| run["target"].to_string().contains("wasmtime") && run["cases"] != 0)
    );

    bench.run_bare("run mpi").expect(2, &["the mpi campaign has no target"]);
    bench.run_bare("doctor").expect(0, &["install", "stale-buffer", "untyped-locals"]);
}

#[test]
fn the_shortest_run_still_hears_from_a_compiler_that_was_asked_for() {
    let bench = Bench::new();
    let ran = bench.run("run float --cc gcc --time 1ms --seed 1");
    assert!(ran.status < 2, "{}", ran.stderr);
    let report = bench.report("layerfuzz-out");
    let mut runs = report["runs"].as_array().unwrap().iter();
    assert!(runs.any(|run| run["target"].to_string().contains("gcc") && run["cases"] != 0));
}

#[test]
fn completions_know_the_flags() {
    Bench::new().run("completions bash").expect(0, &["--as-installed", "bisect"]);
}
