//! The program as `--no-default-features` builds it, without the float campaign.

#![cfg(not(feature = "float"))]

#[expect(dead_code, reason = "the tests of the full program use the rest")]
#[path = "program/workdir.rs"]
mod workdir;

use serde_json::Value;

use crate::workdir::Workdir;

const HOW_TO_GET_IT: [&str; 2] = ["built without the float campaign", "cargo install"];
const SMALL_MPI: &str = "--mpi mpicc.openmpi --ranks 2 --max-bytes 64";

/// An output folder `out` and a `known.toml` from a full build, with MPI and float findings.
fn with_float_findings() -> Workdir {
    let workdir = Workdir::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/630090d/.");
    workdir.run_script(&format!("cp -R {} .", shlex::try_quote(folder).unwrap())).expect(0, &[]);
    workdir
}

/// The id, case and signatures of each float finding.
fn float_findings(workdir: &Workdir, folder: &str) -> Vec<[Value; 3]> {
    let floats = workdir.findings(folder).into_iter().filter(|it| it["campaign"] == "float");
    floats.map(|it| ["id", "case_text", "signatures"].map(|field| it[field].clone())).collect()
}

#[test]
fn asking_for_the_float_campaign_says_how_to_get_it() {
    let workdir = with_float_findings();
    workdir.write_cases();
    workdir.run_script("mkdir artifacts && cp ok.program artifacts/crash-1").expect(0, &[]);
    for line in [
        "run float",
        "run --cc gcc",
        "run --compiler mere=mere",
        "run --embedded-only",
        "run --plant untyped-locals",
        "replay ok.plan ok.program",
        "triage ok.program",
        "triage artifacts",
        "emit c ok.program",
        "bisect 057560e7 gcc --out out",
        "score float",
        "score stale-buffer untyped-locals",
        "doctor --cc gcc",
    ] {
        workdir.run_bare(line).expect(2, &HOW_TO_GET_IT);
    }
    assert!(!workdir.path("layerfuzz-out").exists());
}

#[test]
fn doctor_and_score_say_what_is_left_out() {
    let workdir = Workdir::new();
    let listed = workdir.run_bare("doctor").expect(0, &HOW_TO_GET_IT).stdout;
    assert!(listed.contains("stale-buffer") && !listed.contains("untyped-locals"), "{listed}");
    workdir.run_bare("score").expect(2, &["left out: this layerfuzz", "mpi campaign has no"]);
}

#[test]
fn float_findings_are_reported_merged_and_accepted() {
    let workdir = with_float_findings();
    let before = float_findings(&workdir, "out");
    assert_eq!(before.len(), 2);
    workdir.run_bare("report out").expect(1, &["5 findings", "057560e7", "24c6681c"]);
    workdir.run_bare("merge out --out merged").expect(1, &["5 findings"]);
    assert_eq!(float_findings(&workdir, "merged"), before);
    workdir.run_script("diff -r out/corpus merged/corpus").expect(0, &[]);
    workdir.run_bare("report merged --known known.toml").expect(0, &["besides 5 known"]);
    workdir.run_bare("accept --all --out merged --known new.toml").expect(0, &["added 5"]);
}

#[test]
fn a_cause_is_shown_and_accepted_by_its_id() {
    let workdir = with_float_findings();
    let shown = ["5 causes, 5 findings.", "priority   low: forced settings; silently gives wrong"];
    workdir.run_bare("merge out --out merged").expect(1, &shown);
    let id = workdir.report("merged")["causes"][0]["id"].as_str().unwrap().to_owned();
    workdir.run_bare(&format!("accept {id} --out out --known new.toml")).expect(0, &["1 cause"]);
    workdir.run_bare("report out --known new.toml").expect(1, &["4 causes, 4 findings, besides 1"]);
    workdir.run_bare("accept 0 --out out --known new.toml").expect(2, &["no finding or cause `0`"]);
}

#[test]
fn a_run_fuzzes_mpi_and_keeps_the_float_findings_and_corpus() {
    let workdir = with_float_findings();
    let before = float_findings(&workdir, "out");
    workdir.run_script("cp -R out/corpus/float programs").expect(0, &[]);
    let line = format!("run --cases 3 --seed 1 --out out {SMALL_MPI}");
    workdir.run(&line).expect(1, &["targets: 1 mpi", "left out: this layerfuzz was built without"]);
    assert_eq!(float_findings(&workdir, "out"), before);
    let report = workdir.report("out");
    let latest = report["runs"].as_array().unwrap().last().unwrap();
    assert!(latest["campaign"] == "mpi" && latest["cases"] != 0, "{latest}");

    workdir.run(&format!("prune out {SMALL_MPI}")).expect(0, &["mpi: kept", "float: left as it"]);
    workdir.run_script("diff -r programs out/corpus/float").expect(0, &[]);
}
