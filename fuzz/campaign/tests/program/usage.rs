//! Mistakes and bare machines.

use std::fs;

use crate::workdir::Workdir;

#[test]
fn a_mistake_gives_status_2_and_names_its_cause() {
    let workdir = Workdir::new();
    fs::write(workdir.path("bad.plan"), "layerfuzz plan 1\n\nnonsense(\n").unwrap();
    fs::write(workdir.path("bad.program"), "layerfuzz program 99\n").unwrap();
    fs::write(workdir.path("notes.txt"), "hello").unwrap();
    fs::write(workdir.path("known.toml"), "[[finding]\n").unwrap();
    fs::create_dir(workdir.path("empty")).unwrap();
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
        let output = workdir.run(line).expect(2, &[]);
        assert!(output.stderr.contains(cause), "{line}: {}", output.stderr);
    }
}

#[test]
fn a_bare_machine_still_fuzzes_the_embedded_backends() {
    let workdir = Workdir::new();
    let output =
        workdir.run_bare("run --cases 100 --seed 1").expect(0, &["left out", "MPI", "0 findings"]);
    assert!(!output.stdout.contains('\u{1b}') && !output.stderr.contains('\u{1b}'));
    let report = workdir.report("layerfuzz-out");
    let runs = report["runs"].as_array().unwrap();
    assert!(runs.iter().all(|run| run["campaign"] == "float"));
    assert!(
        runs.iter().any(|run| run["target"].to_string().contains("wasmtime") && run["cases"] != 0)
    );

    workdir.run_bare("run mpi").expect(2, &["the mpi campaign has no target"]);
    workdir.run_bare("doctor").expect(0, &["install", "stale-buffer", "untyped-locals"]);
}

#[test]
fn the_shortest_run_still_hears_from_a_compiler_that_was_asked_for() {
    let workdir = Workdir::new();
    let output = workdir.run("run float --cc gcc --time 1ms --seed 1");
    assert!(output.status < 2, "{}", output.stderr);
    let report = workdir.report("layerfuzz-out");
    let mut runs = report["runs"].as_array().unwrap().iter();
    assert!(runs.any(|run| run["target"].to_string().contains("gcc") && run["cases"] != 0));
}

#[test]
fn completions_know_the_flags() {
    Workdir::new().run("completions bash").expect(0, &["--as-installed", "bisect"]);
}
