//! Findings, from planted faults and from the stored cases of real bugs.

use serde_json::Value;

use crate::workdir::{Workdir, corpora};

/// Scores one fault, which ends the run as soon as it is found. The time is only a safeguard.
fn check_planted(fault: &str, flags: &str, layer: &str, most: u64) {
    let workdir = Workdir::new();
    let output = workdir.run(&format!("score {fault} --time 15m --out scores {flags}"));
    output.expect(0, &["1 planted, 1 found, 1 given the right layer"]);
    let findings = workdir.findings(&format!("scores/{fault}"));
    let seconds = |finding: &&Value| finding["found"]["seconds"].as_f64().unwrap() as u64;
    let finding = findings.iter().max_by_key(seconds).unwrap();
    assert_eq!(finding["layer"], layer);
    assert!(finding["size"]["minimized"].as_u64().unwrap() <= most, "{finding:#}");
    assert!(finding["reproducer"].is_string(), "{finding:#}");
}

#[test]
fn a_partial_barrier_that_hangs_is_a_collective_fault() {
    check_planted("partial-barrier-hang", "", "collective", 3);
}

#[test]
fn a_stale_buffer_is_a_transport_fault() {
    check_planted("stale-buffer", "", "transport", 3);
}

#[test]
fn untyped_locals_are_a_wasm_backend_fault() {
    check_planted("untyped-locals", "", "wasm-backend", 12);
}

#[test]
fn a_finding_is_replayed_merged_accepted_and_seen_to_be_fixed() {
    let workdir = Workdir::new();
    let run = |flags: &str| workdir.run_bare(&format!("run float --cases 40 {flags}"));
    run("--plant untyped-locals --seed 1 --out one").expect(1, &["1 finding."]);
    run("--plant untyped-locals --seed 2 --out two").expect(1, &["1 finding."]);
    workdir.run_bare("merge one two --out all").expect(1, &["1 finding."]);

    let finding = workdir.findings("all").remove(0);
    let (id, case) = (finding["id"].as_str().unwrap(), finding["case"].as_str().unwrap());
    workdir.run_bare(&format!("replay all/{case} --plant untyped-locals")).expect(1, &["fail ("]);
    workdir.run_bare("replay all/findings").expect(0, &["pass"]);

    // As cargo-fuzz leaves it: no suffix, and beside other files.
    std::fs::create_dir(workdir.path("artifacts")).unwrap();
    std::fs::copy(workdir.path("all").join(case), workdir.path("artifacts/crash-1")).unwrap();
    std::fs::write(workdir.path("artifacts/crash-2"), [0xff, 0]).unwrap();
    let triaged = workdir.run_bare("triage artifacts --plant untyped-locals --out again");
    triaged.expect(1, &["crash-1: finding", "wasm-backend"]);

    workdir
        .run_bare(&format!("accept {id} --out all --known known.toml --note seen"))
        .expect(0, &[]);
    run("--plant untyped-locals --seed 3 --known known.toml").expect(0, &["besides 1 known"]);
    run("--known known.toml").expect(0, &[&format!("{id} no longer reproduces")]);
}

#[test]
fn every_stored_case_gets_a_verdict() {
    let workdir = Workdir::new();
    let output = workdir.run(&format!("replay {}", corpora("")));
    let status = i32::from(output.stdout.contains("  fail ("));
    for case in output.expect(status, &[".plan", ".program"]).stdout.split("corpora/").skip(1) {
        let answers = ["  pass", "  fail (", "has no BLACS"];
        assert!(answers.iter().any(|answer| case.contains(answer)), "no verdict on {case}");
    }
}

#[test]
fn a_corpus_is_kept_resumed_merged_and_pruned() {
    let workdir = Workdir::new();
    let size = |folder: &str| {
        let count =
            |kind| workdir.path(folder).join("corpus").join(kind).read_dir().unwrap().count();
        ["mpi", "float"].map(count)
    };
    let flags = "--embedded-only --mpi mpicc.openmpi --max-bytes 64 --ranks 2";
    let run = |seed| workdir.run(&format!("run --cases 30 --seed {seed} --out one {flags}"));
    run(1);
    let first = size("one");
    run(1);
    assert_eq!(size("one")[1], first[1], "the same programs reach nothing new");
    run(2);
    let second = size("one");
    assert!(first[0] > 0 && first[1] > 0 && second[0] > first[0], "{first:?} {second:?}");

    workdir.run("merge one --out all");
    let twin = workdir.path("all/corpus/mpi").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::copy(twin, workdir.path("all/corpus/mpi/twin.plan")).unwrap();
    assert_eq!(size("all"), [second[0] + 1, second[1]]);
    workdir.run(&format!("prune all {flags}")).expect(0, &["mpi: kept", "float: kept"]);
    assert!((1..=second[0]).contains(&size("all")[0]));
}
