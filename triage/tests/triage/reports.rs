//! The reports, with markup in every text that a tool could have written.

use std::fs;

use itertools::Itertools;
use layerfuzz_core::{Layer, Symptom};
use layerfuzz_triage::{Finding, KnownFile, Report, render};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::fake::*;

/// Three findings, of which the last is accepted.
pub fn reported() -> (TempDir, Report) {
    let folder = tempdir().unwrap();
    let bugs = [bug('a', 300), Bug { layer: Layer::Transport, ..bug('b', 5) }, bug('c', 7)];
    let file = folder.path().join("known.toml");
    let id = run_in(Fake::new(1, &bugs), folder.path()).findings.remove(0).id;
    fs::write(&file, format!("[[finding]]\nid = '{id}'\nnote = '<i>'")).unwrap();
    let report = run_known(Fake::new(2, &bugs), folder.path(), &KnownFile::read(&file).unwrap());
    (folder, report)
}

/// A grave cause of the findings `c` and `b`, with a full explanation, and a lesser one of `a`.
pub fn with_causes() -> (TempDir, Report) {
    let folder = tempdir().unwrap();
    let explained = |call, symptom| Bug { explanation: explained(), symptom, ..bug(call, 5) };
    let forced = Bug { default_settings: false, ..bug('a', 5) };
    let bugs = [forced, explained('b', Symptom::Crash), explained('c', Symptom::Hang)];
    let report = run_in(Fake::new(1, &bugs), folder.path());
    assert_eq!(report.findings.iter().map(|it| &it.operations[0]).join(""), "cba");
    (folder, report)
}

fn read(folder: &TempDir, path: &str) -> String {
    fs::read_to_string(folder.path().join(path)).unwrap()
}

#[test]
fn the_json_has_its_fixed_fields() {
    let (folder, report) = reported();
    let json: Value = serde_json::from_str(&read(&folder, "report.json")).unwrap();
    let id = &report.findings[0].id;
    let expected = json!({
        "id": id, "campaign": "mpi", "symptom": "crash", "layer": "collective", "component": "",
        "confidence": "confirmed", "fails_on": ["one-1.0"], "passes_on": ["two-2.0"], "related": [],
        "operations": ["c"], "reproduces": {"runs": 3, "failures": 3}, "ranks": 2, "env": {},
        "case": format!("findings/{id}/case.calls"), "reproducer": format!("findings/{id}/repro.c"),
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&json["findings"][0][field], value, "{field}");
    }
    assert_eq!(json["findings"][0]["size"]["minimized"], 1);
    assert_eq!(json["findings"][0]["evidence"][0]["outcome"], "fails");
    assert_eq!((&json["format"], &json["runs"][0]["calls"]), (&json!(1), &json!(720)));
}

#[test]
fn a_cause_has_its_fixed_fields() {
    let (folder, report) = with_causes();
    let json: Value = serde_json::from_str(&read(&folder, "report.json")).unwrap();
    let [c, b, a] = &report.findings[..] else { panic!("{:?}", minimal_cases(&report)) };
    let expected = json!({
        "id": a.cause, "title": a.title, "implementation": "one-1.0", "layer": "collective",
        "findings": [a.id], "priority": "low", "why": "forced settings; crashes",
        "locations": [], "workaround": null,
    });
    assert_eq!(json["causes"][1], expected);
    let grave = &json["causes"][0];
    assert_eq!(grave["findings"], json!([c.id, b.id]));
    assert_eq!(grave["workaround"]["env"], json!({"SINGLE_COPY": "no thanks"}));
    let evidence = &c.explanation.locations[0].evidence;
    let location =
        json!({"function": "pack_loop", "file": "src/pack.c", "line": 42, "evidence": evidence});
    assert_eq!(grave["locations"][0], location);
    let second = &json["findings"][1];
    assert_eq!((&second["cause"], &second["inputs"]), (&grave["id"], &json!([])));
}

#[test]
fn ci_files_follow_the_causes_and_name_them() {
    let (folder, report) = with_causes();
    let junit = read(&folder, "junit.xml");
    let name = |it: &Finding| junit.find(&format!("name=\"{}: {} fails", it.id, it.operations[0]));
    assert!(report.findings.iter().map(|it| name(it).unwrap()).is_sorted());
    let cause = format!("Cause {}, of high priority: plain ints", report.causes[0].id);
    for text in [&junit, &read(&folder, "report.sarif")] {
        assert_eq!(text.matches(&cause).count(), 2, "{text}");
        assert_eq!(text.matches("Look in pack_loop (src/pack.c:42), ").count(), 2, "{text}");
    }
    let sarif: Value = serde_json::from_str(&read(&folder, "report.sarif")).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    for (result, finding) in results.iter().zip_eq(&report.findings) {
        assert_eq!(result["partialFingerprints"]["layerfuzz/v1"], finding.id);
        assert_eq!(result["properties"]["cause"], finding.cause);
    }
    assert_eq!(results[2]["properties"]["priority"], "low");
}

#[test]
fn the_issue_explains_the_fault_and_names_the_other_findings_of_its_cause() {
    let (folder, report) = with_causes();
    let issue = read(&folder, &report.findings[0].path("issue.md"));
    for part in [
        "- **Workaround:** it passes with SINGLE_COPY='no thanks' ",
        "\n1. `pack_loop (src/pack.c:42)`: runs only in the failing case",
        "\n\nSome symbols are missing",
        "\n\nSection 6.4 allows it",
        "````\nrank 1, at the crash",
        ":\n  memcpy\n",
        "have this cause\n\n- b fails from 5",
        "````\nconfigured with --fast\n",
    ] {
        assert!(issue.contains(part), "no {part:?} in {issue}");
    }
    let outside_code = String::from_iter(issue.split("````").step_by(2));
    assert!(!outside_code.replace(r"\<", "").contains('<'), "{outside_code}");
    let bare = read(&folder, &report.findings[2].path("issue.md"));
    let headings = Vec::from_iter(bare.lines().filter_map(|line| line.strip_prefix("## ")));
    assert_eq!(
        headings,
        ["To reproduce", "Where each rank stood", "Output", "What narrows it down"]
    );
}

#[test]
fn ci_files_fail_only_for_open_findings() {
    let (folder, _) = reported();
    let junit = quick_junit::Report::deserialize_from_str(&read(&folder, "junit.xml")).unwrap();
    assert_eq!((junit.tests, junit.failures), (5, 2));

    let sarif: Value = serde_json::from_str(&read(&folder, "report.sarif")).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert_eq!(sarif["runs"][0]["properties"]["accepted"][0]["note"], "<i>");
    let hashes = results.iter().map(|it| &it["partialFingerprints"]["primaryLocationLineHash"]);
    assert_eq!(hashes.flat_map(Value::as_str).unique().count(), 2);
    assert_eq!(results.len(), 2);
    let file = &results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
    assert!(folder.path().join(file.as_str().unwrap()).is_file());
}

#[test]
fn sarif_paths_start_at_the_top_of_the_checkout() {
    let checkout = tempdir().unwrap();
    fs::create_dir(checkout.path().join(".git")).unwrap();
    let id = run_in(Fake::new(1, &[bug('a', 300)]), &checkout.path().join("ci/o t"))
        .findings
        .remove(0)
        .id;
    let sarif: Value = serde_json::from_str(&read(&checkout, "ci/o t/report.sarif")).unwrap();
    let location = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], format!("ci/o%20t/findings/{id}/repro.c"));
}

#[test]
fn an_edited_issue_is_kept_and_a_newer_text_goes_beside_it() {
    let (folder, mut report) = reported();
    let [issue, newer] = ["issue.md", "issue.new.md"].map(|name| report.findings[0].path(name));
    fs::write(folder.path().join(&issue), "my words").unwrap();
    assert_eq!(render::write_all(folder.path(), &report).unwrap(), [""; 0]);

    report.findings.iter_mut().for_each(|finding| finding.title = "a better title".into());
    let notices = render::write_all(folder.path(), &report).unwrap();
    assert!(notices.len() == 1 && notices[0].contains("was edited"), "{notices:?}");
    assert_eq!(read(&folder, &issue), "my words");
    for path in [newer, report.findings[1].path("issue.md")] {
        assert!(read(&folder, &path).contains("a better title"));
    }
}

#[test]
fn the_issue_holds_the_reproducer_and_keeps_markup_as_text() {
    let (folder, report) = reported();
    let issue = read(&folder, &report.findings[0].path("issue.md"));
    assert!(
        issue.contains("```sh\ncc repro.c\n```") && issue.contains("fails on one-1.0."),
        "{issue}"
    );
    let outside_code = String::from_iter(issue.split("````").step_by(2));
    assert!(!outside_code.replace(r"\<", "").contains('<'), "{outside_code}");
}

#[test]
fn the_job_summary_lists_open_causes_and_keeps_markup_as_text() {
    let (folder, report) = reported();
    let summary = read(&folder, "summary.md");
    assert!(summary.contains("**2 open causes.**"), "{summary}");
    let rows = Vec::from_iter(summary.lines().filter(|line| line.starts_with("| `")));
    for (row, cause) in rows.iter().zip_eq(&report.listing()[..2]) {
        assert!(
            row.contains(&cause.cause.id) && row.replace(r"\|", "").matches('|').count() == 6,
            "{row}"
        );
    }
    assert!(!summary.replace(r"\<", "").contains("<script"), "{summary}");
}
