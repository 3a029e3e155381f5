//! From failures to findings: minimization, flakiness, history and grouping.

use std::time::Duration;

use itertools::Itertools;
use layerfuzz_core::{Campaign, CampaignKind, Layer, Start, Symptom};
use layerfuzz_triage::{Budget, Confidence, Failing, KnownFile, Limit, Minimizer, Triaged};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fake::*;

fn minimize(fake: &mut Fake, case: Calls, budget: &Budget) -> Calls {
    let failure = fake.run(0, &case, Start::Fresh).unwrap().failure().unwrap().clone();
    Minimizer::new(fake, 0, budget).minimize(Failing { case, failure }).unwrap().case
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::with_cases(64)
    })]

    #[test]
    fn the_exact_threshold_is_found_and_no_candidate_runs_twice(
        mut others in prop::collection::vec((prop::char::range('a', 'c'), 0..999u64), 0..40),
        threshold in 0..1u64 << 20,
        batch_size in 1..9usize,
    ) {
        others.insert(others.len() / 2, ('r', 1 << 26));
        let mut fake = Fake::new(0, &[bug('r', threshold)]);
        fake.batch_size = batch_size;
        let minimal = minimize(&mut fake, Calls(others), &Budget::default());
        prop_assert_eq!(minimal, Calls(vec![('r', threshold)]));
        prop_assert!(batch_size > 1 || fake.log.iter().all_unique());
    }
}

#[test]
fn the_search_does_not_slide_to_another_bug() {
    let small = Bug { amounts: 0..=9, symptom: Symptom::Hang, ..bug('r', 0) };
    let mut fake = Fake::new(0, &[small, bug('r', 100), bug('a', 0)]);
    assert_eq!(minimize(&mut fake, calls("r500 a1"), &Budget::default()), calls("r100"));
}

#[test]
fn a_spent_budget_keeps_the_best_case_so_far() {
    let mut fake = Fake::new(0, &[bug('r', 100)]);
    fake.interrupts = Some(Budget::default());
    let budget = fake.interrupts.clone().unwrap();
    assert_eq!(minimize(&mut fake, calls("a1 b1 r500 c1"), &budget), calls("r500 c1"));
}

#[test]
fn a_deterministic_bug_is_one_finding_for_four_fresh_runs() {
    let fake = Fake::new(1, &[bug('a', 300)]);
    let (fresh_runs, investigations) = (fake.fresh_runs.clone(), fake.investigations.clone());
    let report = run(fake);
    assert_eq!(minimal_cases(&report), ["a300"]);
    let finding = &report.findings[0];
    assert_eq!((finding.layer, finding.confidence), (Layer::Collective, Confidence::Confirmed));
    assert_eq!((&*finding.fails_on[0], &*finding.passes_on[0]), ("one-1.0", "two-2.0"));
    assert_eq!((finding.size.original, finding.size.minimized), (12, 1));
    assert_eq!((fresh_runs.get(), investigations.get()), (4, 1));
    assert_eq!(report.runs[0].tally.cases, 60);
}

#[test]
fn a_flaky_bug_is_minimized_and_called_flaky() {
    let correct = (0..100).filter(|&seed| {
        let report = run(Fake::new(seed, &[Bug { chance: 0.3, ..bug('a', 0) }]));
        let [finding] = &report.findings[..] else { panic!("{:?}", minimal_cases(&report)) };
        finding.size.minimized == 1 && finding.reproduces.is_flaky()
    });
    let correct = correct.count();
    assert!(correct >= 90, "{correct} of 100");
}

#[test]
fn a_bug_that_needs_earlier_cases_takes_them_into_its_case() {
    for seed in 0..10 {
        let report = run(Fake::new(seed, &[Bug { needs: Some('y'), ..bug('z', 500) }]));
        assert_eq!(minimal_cases(&report), ["y0 z500"], "seed {seed}");
        assert!(!report.findings[0].reproduces.is_flaky());
    }
}

#[test]
fn a_failure_that_never_recurs_is_kept_but_is_no_finding() {
    let folder = tempfile::tempdir().unwrap();
    let report =
        run_in(Fake::new(1, &[Bug { only_while_exploring: true, ..bug('a', 980) }]), folder.path());
    assert_eq!(report.findings, []);
    let saved = std::fs::read_to_string(folder.path().join(&report.unreproduced[0].case)).unwrap();
    assert!(saved.parse::<Calls>().unwrap().0.iter().any(|&(name, n)| name == 'a' && n >= 980));
}

#[test]
fn two_bugs_with_one_call_and_symptom_stay_apart() {
    let low = Bug { amounts: 1..=400, ..bug('a', 0) };
    for seed in 0..10 {
        // Shrinking the upper one leads into the lower one, in another layer.
        let high = Bug { layer: Layer::Transport, ..bug('a', 800) };
        let report = run(Fake::new(seed, &[low.clone(), high]));
        assert_eq!(minimal_cases(&report), ["a1", "a800"], "seed {seed}");
    }
}

#[test]
fn one_case_gives_a_finding_for_each_implementation() {
    let report = run(Fake::new(1, &[Bug { targets: vec![0, 1], ..bug('a', 300) }]));
    let [one, two] = &report.findings[..] else { panic!("{:?}", minimal_cases(&report)) };
    assert_eq!(
        (one.fails_on.join(" "), two.fails_on.join(" ")),
        ("one-1.0".into(), "two-2.0".into())
    );
    assert_eq!(
        (&one.related[..], &two.related[..]),
        (&[two.id.clone()][..], &[one.id.clone()][..])
    );
}

#[test]
fn a_fault_below_both_targets_is_one_finding() {
    let shared =
        Bug { targets: vec![0, 1], shared: true, layer: Layer::Transport, ..bug('a', 300) };
    let report = run(Fake::new(1, &[shared]));
    let [finding] = &report.findings[..] else { panic!("{:?}", minimal_cases(&report)) };
    assert_eq!((finding.attributed_on.len(), finding.related.len()), (2, 0));
}

#[test]
fn default_settings_come_first() {
    let forced = |call| Bug { default_settings: false, ..bug(call, 0) };
    let report = run(Fake::new(1, &[forced('a'), bug('b', 900), forced('c')]));
    assert_eq!(
        report.findings.iter().map(|f| f.default_settings).collect_vec(),
        [true, false, false]
    );
}

#[test]
fn a_named_target_is_triaged_before_one_that_was_only_found() {
    for named in 0..2 {
        let mut fake = Fake::new(1, &[Bug { targets: vec![0, 1], ..bug('a', 0) }]);
        fake.targets[named].requested = true;
        let name = fake.targets[named].name.clone();
        let findings = run(fake).findings;
        let first = findings.iter().min_by(|a, b| a.found.seconds.total_cmp(&b.found.seconds));
        assert_eq!(first.unwrap().fails_on[0], name);
    }
}

#[test]
fn a_program_that_did_not_fail_is_not_called_a_reproducer() {
    let mut fake = Fake::new(1, &[bug('a', 300)]);
    fake.reproducer_fails = false;
    let folder = tempfile::tempdir().unwrap();
    let finding = run_in(fake, folder.path()).findings.remove(0);
    assert_eq!(finding.reproducer, None);
    let issue = std::fs::read_to_string(folder.path().join(finding.path("issue.md"))).unwrap();
    assert!(issue.contains("layerfuzz replay") && !issue.contains("cc repro.c"), "{issue}");
}

#[test]
fn a_hang_that_ends_with_more_time_is_no_finding() {
    let mut fake = Fake::new(1, &[Bug { symptom: Symptom::Hang, ..bug('a', 300) }]);
    (fake.reproducer_fails, fake.is_only_slow) = (false, true);
    let report = run(fake);
    assert!(report.findings.is_empty() && !report.unreproduced.is_empty());
}

#[test]
fn an_interrupted_failure_is_kept_and_can_be_taken_up() {
    let folder = tempfile::tempdir().unwrap();
    let mut fake = Fake::new(1, &[bug('a', 300)]);
    fake.interrupts = Some(Budget::default());
    let report = run_in(fake, folder.path());
    assert!(report.invocations[0].interrupted && report.findings.is_empty());

    let text = std::fs::read_to_string(folder.path().join(&report.untriaged[0].case)).unwrap();
    let fake = Fake::new(1, &[bug('a', 300)]);
    let report = session(fake, folder.path(), &KnownFile::default(), |session| {
        let (_, triaged) = session.submit(CampaignKind::Mpi, &text, "a.calls").unwrap();
        assert!(matches!(triaged[..], [Triaged::New(_)]));
    });
    assert_eq!((minimal_cases(&report), report.untriaged.len()), (vec!["a300"], 0));
}

#[test]
fn a_slow_failure_is_kept_untriaged_when_the_run_is_long_over() {
    let folder = tempfile::tempdir().unwrap();
    let slow = Bug { delay: Duration::from_secs(4), ..bug('b', 0) };
    let fake = Fake::new(1, &[bug('a', 0), slow]);
    let report = session(fake, folder.path(), &KnownFile::default(), |session| {
        session.submit(CampaignKind::Mpi, &calls("a0").to_string(), "a.calls").unwrap();
        session.limit_time(Duration::from_secs(5));
        session.submit(CampaignKind::Mpi, &calls("b0").to_string(), "b.calls").unwrap();
    });
    assert_eq!((minimal_cases(&report), report.untriaged.len()), (vec!["a0"], 1));
}

#[test]
fn a_run_with_no_time_still_reports_what_it_met() {
    let folder = tempfile::tempdir().unwrap();
    let fake = Fake::new(1, &[bug('a', 0), bug('b', 0), bug('c', 0)]);
    let hurried = session(fake, folder.path(), &KnownFile::default(), |session| {
        session.run(Limit::Time(Duration::ZERO)).unwrap();
    });
    assert!(!hurried.findings[0].fully_minimized);
    assert_eq!(hurried.findings[0].confidence, Confidence::Likely);

    let later = run_in(Fake::new(2, &[bug('a', 0), bug('b', 0), bug('c', 0)]), folder.path());
    assert_eq!(minimal_cases(&later), ["a0", "b0", "c0"]);
    let finished = later.finding(&hurried.findings[0].id).unwrap();
    assert_eq!((finished.fully_minimized, finished.confidence), (true, Confidence::Confirmed));
}
