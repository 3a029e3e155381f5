//! The stored plans: seeds, and regression cases for real bugs.

use std::path::{Path, PathBuf};

use layerfuzz_core::{Campaign, Failure, Layer, Outcome, Start, Symptom};
use layerfuzz_mpi::MpiOptions;

use crate::{alone, campaign, options};

/// The versions on which every stored plan has been tried. Any other may have bugs of its own.
const TRIED: [&str; 7] = [
    "openmpi-4.1.4",
    "openmpi-5.0.11",
    "mpich-4.0.2",
    "mpich-5.0.2",
    "openshmem-4.1.4",
    "openshmem-5.0.11",
    "pvm-3.4.6",
];

pub fn stored(folder: &str, is_wanted: fn(&Path) -> bool) -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpora/mpi").join(folder);
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    let cases = Vec::from_iter(paths.filter(|path| is_wanted(path)).map(read));
    assert!(!cases.is_empty());
    cases
}

fn plain_seeds() -> Vec<(PathBuf, String)> {
    stored("seeds", |path| !path.ends_with("blacs.plan"))
}

pub fn check_verdicts(cases: &[(PathBuf, String)]) {
    check_verdicts_with(options(&[]), cases);
}

fn check_verdicts_with(options: MpiOptions, cases: &[(PathBuf, String)]) {
    let _alone = alone();
    let mut campaign = campaign(options);
    for (path, text) in cases {
        let fails_on = text.lines().find_map(|line| line.strip_prefix("# fails on: "));
        for (id, target) in campaign.targets().to_vec().iter().enumerate() {
            let verdict = campaign.run(id, &text.parse().unwrap(), Start::Fresh).unwrap();
            let is_listed = fails_on.is_some_and(|it| it.split(' ').any(|it| it == target.name));
            let is_expected = match Outcome::from(&verdict) {
                Outcome::Passes => !is_listed,
                Outcome::Fails => is_listed || !TRIED.contains(&target.name.as_str()),
                // A library may lack a call, a component or an algorithm.
                Outcome::Inconclusive => {
                    !is_listed && verdict.reason().unwrap().contains(" has no ")
                }
            };
            assert!(is_expected, "{} on {}: {verdict:?}", path.display(), target.name);
        }
    }
}

pub fn check_reproducers(cases: &[(PathBuf, String)]) {
    let _alone = alone();
    let mut campaign = campaign(options(&[]));
    let failure = Failure::new(Symptom::EarlyBarrier, "", "text that ends a comment */ #error");
    for (path, text) in cases {
        let plan = text.parse().unwrap();
        let outcome = Outcome::from(&campaign.run(0, &plan, Start::Warm).unwrap());
        let made = campaign.reproducer(0, &plan, &failure, Layer::Unknown, &[]).unwrap();
        assert_eq!(made.checked[0].1, outcome, "{}:\n{}", path.display(), made.source);
    }
}

#[test]
fn seeds_pass_and_regressions_fail_on_the_versions_that_they_name() {
    check_verdicts(&[plain_seeds(), stored("regressions", |_| true)].concat());
}

#[test]
fn the_reproducer_of_a_seed_builds_and_agrees_with_it() {
    check_reproducers(&plain_seeds());
}

#[test]
fn the_siblings_pass_the_seeds_and_fail_only_where_their_plans_say() {
    let (shmem, pvm, named_only) = (vec!["oshcc".into()], true, true);
    let cases = [plain_seeds(), stored("siblings", |_| true)].concat();
    check_verdicts_with(MpiOptions { shmem, pvm, named_only, ..options(&[]) }, &cases);
}
