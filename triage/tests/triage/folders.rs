//! Output folders over time: later runs, known findings, and merging.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use layerfuzz_core::CampaignKind;
use layerfuzz_triage::{Acceptance, KnownFile, Report, Store};
use tempfile::tempdir;

use crate::fake::*;

#[test]
fn other_seeds_give_a_fault_the_same_id() {
    let ids = (0..4).map(|seed| run(Fake::new(seed, &[bug('a', 300)])).findings.remove(0).id);
    assert_eq!(ids.unique().count(), 1);
}

#[test]
fn a_later_run_adds_steers_and_notices_a_fix() {
    let folder = tempdir().unwrap();
    let first = run_in(Fake::new(1, &[bug('a', 300), bug('b', 5)]), folder.path());
    assert_eq!(first, Report::read(folder.path()).map(|read| close_to(read, &first)).unwrap());

    let fake = Fake::new(2, &[bug('a', 300), bug('c', 7)]);
    let investigations = fake.investigations.clone();
    let second = run_in(fake, folder.path());
    assert_eq!(minimal_cases(&second), ["a300", "b5", "c7"]);
    assert_eq!((investigations.get(), second.open_findings()), (1, 2));
    assert_eq!(second.findings[2].no_longer_reproduces_on, ["one-1.0"]);
    assert_eq!(second.totals(None)[0].tally.cases, 120);
    assert_eq!(second.coverage[0].rows["a"]["small"], 2000);

    assert_eq!(run_in(Fake::new(3, &[bug('b', 5)]), folder.path()).findings[0].operations, ["b"]);
}

/// JSON can round the last bit of a time.
fn close_to(mut read: Report, written: &Report) -> Report {
    read.invocations = written.invocations.clone();
    for (read, written) in read.findings.iter_mut().zip(&written.findings) {
        read.found.seconds = written.found.seconds;
    }
    read
}

fn accept(bugs: &[Bug], file: &Path) -> KnownFile {
    let report = run(Fake::new(1, bugs));
    let ticket = Some("https://example.org/1".to_owned());
    let acceptance = Acceptance { note: Some("reported".into()), ticket };
    for (finding, added) in itertools::iproduct!(&report.findings, [1, 0]) {
        assert_eq!(KnownFile::add(file, &report, &[&finding.id], &acceptance).unwrap(), added);
    }
    KnownFile::read(file).unwrap()
}

#[test]
fn known_findings_are_steered_around_until_they_are_fixed() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("known é.toml");
    accept(&[bug('a', 300), bug('b', 5)], &file);
    let saved_on_windows = fs::read_to_string(&file).unwrap().replace('\n', "\r\n");
    fs::write(&file, format!("\u{feff}# ours\r\n{saved_on_windows}")).unwrap();

    let fake = Fake::new(2, &[bug('a', 300), bug('c', 7)]);
    let report = run_known(fake, &folder.path().join("out"), &KnownFile::read(&file).unwrap());
    assert_eq!(minimal_cases(&report), ["c7"]);
    let seen = |at: usize| {
        let known = &report.known[at];
        (known.reproduces_on.len(), known.no_longer_reproduces_on.len())
    };
    assert_eq!([seen(0), seen(1)], [(1, 0), (0, 1)]);
}

fn length(known: &KnownFile) -> usize {
    let mut report = Report::default();
    report.accept(known);
    report.known.len()
}

#[test]
fn accepting_continues_a_list_however_it_is_written() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("known.toml");
    for (start, entries) in [
        ("finding = []", 2),
        ("format = 1\r\nfinding = [ # none yet\r\n]\r\n", 2),
        ("finding = [{ id = 'aaaa' }, ] # ours\nformat = 1", 3),
        ("[[finding]]\nid = 'aaaa'", 3),
    ] {
        fs::write(&file, start).unwrap();
        assert_eq!(length(&accept(&[bug('a', 300), bug('b', 5)], &file)), entries, "{start}");
    }
}

#[test]
fn accepting_writes_through_a_link() {
    let folder = tempdir().unwrap();
    let link = folder.path().join("known.toml");
    std::os::unix::fs::symlink("shared.toml", &link).unwrap();
    accept(&[bug('a', 300), bug('b', 5)], &link);
    assert!(link.is_symlink());
    assert_eq!(length(&KnownFile::read(&folder.path().join("shared.toml")).unwrap()), 2);
}

#[test]
fn a_known_finding_that_there_was_no_time_for_says_so() {
    let folder = tempdir().unwrap();
    let known = accept(&[bug('a', 300)], &folder.path().join("known.toml"));
    let report = session(Fake::new(2, &[]), &folder.path().join("out"), &known, |session| {
        session.limit_time(std::time::Duration::ZERO);
        session.recheck(false).unwrap();
    });
    assert_eq!(report.known[0].unchecked_on, ["one-1.0"]);
}

#[test]
fn a_deleted_finding_is_restored_by_a_merge() {
    let [shard, all] = [(); 2].map(|()| tempdir().unwrap());
    let finding = run_in(Fake::new(1, &[bug('a', 300)]), shard.path()).findings.remove(0);
    let paths = [finding.path("issue.md"), finding.case, finding.reproducer.unwrap()];
    let texts = |folder: &Path| paths.each_ref().map(|it| fs::read(folder.join(it)).unwrap());
    let before = texts(shard.path());
    fs::remove_dir_all(shard.path().join("findings")).unwrap();

    let mut store = Store::open(all.path()).unwrap();
    assert!(Report::read(all.path()).is_err(), "an empty report would read as a pass");
    store.merge(shard.path(), Report::read(shard.path()).unwrap()).unwrap();
    store.publish().unwrap();
    assert_eq!(texts(all.path()), before);
}

#[test]
fn a_known_finding_stays_known_in_the_next_version() {
    let folder = tempdir().unwrap();
    let known = accept(&[bug('a', 300)], &folder.path().join("known.toml"));
    let mut fake = Fake::new(2, &[bug('a', 300)]);
    fake.targets[0].name = "one-1.1".into();
    let report = run_known(fake, &folder.path().join("out"), &known);
    assert_eq!((report.open_findings(), &*report.known[0].reproduces_on[0]), (0, "one-1.1"));
}

#[test]
fn a_report_serves_as_known_only_while_it_is_given() {
    let folder = tempdir().unwrap();
    let fake = || Fake::new(1, &[bug('a', 300)]);
    run_in(fake(), folder.path());
    let known = KnownFile::read(&folder.path().join("report.json")).unwrap();
    assert_eq!(run_known(fake(), folder.path(), &known).open_findings(), 0);
    assert_eq!(run_in(fake(), folder.path()).open_findings(), 1);
}

#[test]
fn shards_merge_without_duplicates_however_often() {
    let [one, two, all] = [(); 3].map(|()| tempdir().unwrap());
    let on_both = Bug { targets: vec![0, 1], ..bug('a', 300) };
    run_in(Fake::new(1, &[on_both.clone(), bug('b', 5)]), one.path());
    run_in(Fake::new(2, &[on_both, bug('c', 7)]), two.path());

    let mut store = Store::open(all.path()).unwrap();
    for shard in [one.path(), two.path(), one.path()] {
        store.merge(shard, Report::read(shard).unwrap()).unwrap();
    }
    store.publish().unwrap();
    let report = Report::read(all.path()).unwrap();
    assert_eq!(minimal_cases(&report), ["a300", "a300", "b5", "c7"]);
    assert_eq!(report.totals(None)[0].tally.cases, 120);
    assert_eq!(report.coverage[0].rows["a"]["small"], 2000);
    assert_eq!(
        report.findings.iter().flat_map(|f| &f.related).flat_map(|id| report.finding(id)).count(),
        2
    );
    for finding in &report.findings {
        assert!(all.path().join(finding.reproducer.as_ref().unwrap()).is_file());
    }
}

fn merged(folder: &Path, shards: &[&Path]) -> Report {
    let mut store = Store::open(folder).unwrap();
    shards.iter().for_each(|shard| store.merge(shard, Report::read(shard).unwrap()).unwrap());
    store.publish().unwrap();
    Report::read(folder).unwrap()
}

fn cause_ids(report: &Report) -> Vec<&str> {
    report.causes.iter().map(|cause| cause.id.as_str()).sorted().collect()
}

#[test]
fn a_cause_keeps_its_id_in_later_runs_and_in_merges() {
    let [one, two, all] = [(); 3].map(|()| tempdir().unwrap());
    let first = run_in(Fake::new(1, &[keyed('a', "y")]), one.path());
    assert_eq!(cause_ids(&run(Fake::new(2, &[keyed('b', "y")]))), cause_ids(&first));
    let other = run_in(Fake::new(2, &[keyed('b', "x")]), two.path());
    let apart = merged(all.path(), &[one.path(), two.path()]);
    assert_eq!(apart.causes.len(), 2);
    assert!(apart.cause(&first.causes[0].id).and(apart.cause(&other.causes[0].id)).is_some());

    let bugs = [keyed('a', "y"), keyed('b', "x"), keyed('c', "x y")];
    let later = run_in(Fake::new(3, &bugs), one.path());
    assert_eq!((cause_ids(&later), later.findings.len()), (cause_ids(&first), 3));
    // The folder's own id stays, although the other is older.
    assert_eq!(cause_ids(&merged(two.path(), &[one.path()])), cause_ids(&other));
}

#[test]
fn inputs_and_explanations_survive_repeats_and_merges() {
    let [old, new, all] = [(); 3].map(|()| tempdir().unwrap());
    let triage = |bug, folder: &Path, cases: &[&str]| {
        session(Fake::new(1, &[bug]), folder, &KnownFile::default(), |session| {
            for case in cases {
                session.submit(CampaignKind::Mpi, &calls(case).to_string(), case).unwrap();
            }
        })
    };
    let first = triage(bug('a', 5), old.path(), &["a9", "b1", "c1 a70", "a9"]);
    assert_eq!(first.findings[0].inputs, ["a9", "c1 a70"]);
    let mut explained = keyed('a', "x");
    explained.explanation.legality = Some("It is legal.".into());
    triage(explained.clone(), new.path(), &["a8"]);

    let report = merged(all.path(), &[old.path(), new.path(), old.path()]);
    let [finding] = &report.findings[..] else { panic!("{:?}", minimal_cases(&report)) };
    assert_eq!(finding.inputs, ["a9", "c1 a70", "a8"]);
    assert_eq!(finding.explanation, explained.explanation);
    assert_eq!(finding.cause, first.causes[0].id);
}

#[test]
fn an_accepted_cause_covers_its_later_findings_and_an_accepted_finding_does_not() {
    let folder = tempdir().unwrap();
    let first = run(Fake::new(1, &[keyed('a', "y")]));
    let (cause, finding) = (&first.causes[0].id, &first.findings[0].id);
    let file = |name| folder.path().join(name);
    KnownFile::add(&file("cause"), &first, &[cause], &Acceptance::default()).unwrap();
    KnownFile::add(&file("finding"), &first, &[finding], &Acceptance::default()).unwrap();
    fs::write(file("id"), format!("[[finding]]\nid = '{cause}'")).unwrap();

    // `c` is linked to the accepted cause only through `b`.
    let bugs = [keyed('b', "x y"), keyed('c', "x"), keyed('z', "other")];
    for (known, target, open) in [
        ("cause", "one-1.0", "z"),
        ("cause", "one-1.1", "z"),
        ("cause", "three-1.0", "bcz"),
        ("id", "one-1.0", "z"),
        ("finding", "one-1.0", "bcz"),
    ] {
        let mut fake = Fake::new(2, &bugs);
        fake.targets[0].name = target.into();
        let out = tempdir().unwrap();
        let report = run_known(fake, out.path(), &KnownFile::read(&file(known)).unwrap());
        let found = report.findings.iter().filter(|finding| finding.is_open());
        assert_eq!(found.map(|it| &it.operations[0]).sorted().join(""), open, "{known} {target}");
        assert_eq!(report.findings.len(), 3);
    }
}

#[test]
fn a_cause_that_was_accepted_without_keys_is_recognised_by_its_finding() {
    let folder = tempdir().unwrap();
    let (old, file) = (run(Fake::new(1, &[bug('a', 5)])), folder.path().join("known.toml"));
    KnownFile::add(&file, &old, &[&old.causes[0].id], &Acceptance::default()).unwrap();
    let mut fake = Fake::new(2, &[keyed('a', "x"), keyed('b', "x"), keyed('c', "y")]);
    fake.targets[0].name = "one-1.1".into();
    let mut report = run(fake);
    report.accept(&KnownFile::read(&file).unwrap());
    assert_eq!((report.open_findings(), &*report.findings[0].operations[0]), (1, "c"));
}

#[test]
fn a_folder_takes_one_run_at_a_time() {
    let folder = tempdir().unwrap();
    let _first = Store::open(folder.path()).unwrap();
    let error = Store::open(folder.path()).err().unwrap().to_string();
    assert!(error.contains("another layerfuzz is using"), "{error}");
}

#[test]
fn a_damaged_report_is_refused_and_left_as_it_is() {
    let folder = tempdir().unwrap();
    let id = run_in(Fake::new(1, &[bug('a', 300)]), folder.path()).findings.remove(0).id;
    let path = folder.path().join("report.json");
    let good = fs::read_to_string(&path).unwrap();
    for (damaged, message) in [
        (good[..good.len() / 2].to_owned(), "EOF while parsing"),
        (good.replace("\"format\": 1", "\"format\": 2"), "it has format 2"),
        (good.replace(&format!("findings/{id}/repro.c"), "../repro.c"), "is not in findings/"),
    ] {
        fs::write(&path, &damaged).unwrap();
        let error = format!("{:#}", Store::open(folder.path()).err().unwrap());
        assert!(error.contains(message), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
    }
}
