//! Two versions of a tool: comparing them, merging their reports, and checking a fix.

use std::path::Path;

use itertools::Itertools;
use layerfuzz_triage::{
    Budget, Change, Invocation, Limit, Report, Session, Store, Versions, fuzzer,
};
use tempfile::tempdir;

use crate::browser::Browser;
use crate::fake::*;

fn version(number: &str, seed: u64, bugs: &[Bug]) -> Fake {
    let mut fake = Fake::new(seed, bugs);
    fake.targets[0].name = format!("one-{number}");
    fake.targets[1].name = format!("one-{number} -O2");
    fake
}

fn compare(old: Fake, new: Fake, folder: &Path) -> Report {
    let (both, mut store) = (Versions::new(old, new).unwrap(), Store::open(folder).unwrap());
    store.report.begin_comparison(both.names());
    let observer = &mut Silent;
    let mut session = Session::start(
        store,
        vec![fuzzer(both)],
        Invocation::default(),
        Budget::default(),
        observer,
    );
    session.run(Limit::Cases(400)).unwrap();
    session.finish().unwrap()
}

/// The calls of the findings that are worse, fixed and the same.
fn changes(report: &Report) -> [String; 3] {
    let comparison = report.comparison.as_ref().unwrap();
    let calls = |ids: &[String]| {
        ids.iter().map(|id| &report.finding(id).unwrap().operations[0]).sorted().dedup().join("")
    };
    [&comparison.worse, &comparison.fixed, &comparison.same].map(|ids| calls(ids))
}

#[test]
fn only_what_differs_is_triaged_and_only_what_is_worse_is_open() {
    let folder = tempdir().unwrap();
    let (old, new) = (
        version("1.0", 1, &[bug('a', 900), bug('b', 900)]),
        version("2.0", 2, &[bug('a', 900), bug('c', 900)]),
    );
    let report = compare(old, new, folder.path());
    assert_eq!(changes(&report), ["c", "b", ""]);
    let comparison = report.comparison.as_ref().unwrap();
    assert_eq!([&comparison.old, &comparison.new], ["one-1.0", "one-2.0"]);
    assert_eq!((report.open_findings(), &*comparison.on_both[0].place), (1, "a"));
    assert!(report.findings[0].passes_on.contains(&comparison.old));

    assert_eq!(Report::read(folder.path()).unwrap().comparison, report.comparison);
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(quick_junit::Report::deserialize_from_str(&read("junit.xml")).unwrap().failures, 1);
    assert!(read("summary.md").contains("1 cause got worse, 1 fixed"));
    let tags = Browser::open(folder.path(), "")
        .visible(".cause header :is(.worse, .fixed)", "textContent");
    assert_eq!(tags, ["worse", "fixed"]);
}

#[test]
fn a_fault_that_only_moves_within_its_trigger_is_the_same() {
    for (old, new) in [(500, 900), (900, 500)] {
        let report = compare(
            version("1.0", 1, &[bug('a', old)]),
            version("2.0", 2, &[bug('a', new)]),
            tempdir().unwrap().path(),
        );
        assert_eq!(changes(&report), ["", "", "a"]);
    }
}

#[test]
fn a_race_that_both_versions_have_is_never_worse() {
    for seed in 0..20 {
        let race = [Bug { chance: 0.3, amounts: 950..=951, ..bug('a', 0) }];
        let report = compare(
            version("1.0", seed, &race),
            version("1.0", seed + 99, &race),
            tempdir().unwrap().path(),
        );
        assert_eq!(report.comparison.as_ref().unwrap().old, "one-1.0+old");
        assert_eq!(report.open_findings(), 0, "seed {seed}");
    }
}

#[test]
fn earlier_findings_are_judged_on_both_versions() {
    let (folder, all) = (tempdir().unwrap(), [bug('a', 5), bug('b', 5), bug('c', 5)]);
    run_in(version("0.9", 1, &all), folder.path());
    let report = compare(version("1.0", 2, &all[..2]), version("2.0", 3, &all[..1]), folder.path());
    assert_eq!(changes(&report), ["", "b", "a"]);
    assert_eq!(report.findings.iter().filter(|it| it.change == Some(Change::Neither)).count(), 1);
}

#[test]
fn a_merge_shows_one_bug_in_two_versions_as_one_cause() {
    let merged = tempdir().unwrap();
    let mut store = Store::open(merged.path()).unwrap();
    let renamed = |keys| Bug { amounts: 90..=u64::MAX, ..keyed('a', keys) };
    for fake in [
        version("1.0", 1, &[keyed('a', "old"), bug('b', 5)]),
        version("2.0", 2, &[renamed("new"), bug('c', 5)]),
    ] {
        let folder = tempdir().unwrap();
        store.merge(folder.path(), run_in(fake, folder.path())).unwrap();
    }
    let versions =
        store.report.causes.iter().map(|it| (it.findings.len(), it.other_versions.len()));
    assert_eq!(versions.sorted().collect_vec(), [(1, 0), (1, 0), (2, 1)]);
}

#[test]
fn a_fix_for_the_minimal_case_alone_does_not_close_a_finding() {
    let folder = tempdir().unwrap();
    let id = run_in(Fake::new(1, &[bug('a', 5)]), folder.path()).findings.remove(0).id;
    let rechecked = |bugs: &[Bug]| {
        session(Fake::new(2, bugs), folder.path(), &Default::default(), |it| {
            it.run(Limit::Cases(0)).unwrap()
        })
    };
    let report = rechecked(&[bug('a', 700)]);
    assert_eq!(
        (minimal_cases(&report), report.finding(&id).unwrap().is_open()),
        (vec!["a700"], true)
    );
    assert_eq!(rechecked(&[]).open_findings(), 0);
}
