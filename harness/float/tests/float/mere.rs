//! The built-in description of Mere, on a real binary.

use layerfuzz_core::{Campaign, Verdict};
use layerfuzz_float::{FloatCampaign, FloatOptions};

use crate::{run, stored};

/// The regression cases that each version is known to fail, with the backend.
const KNOWN: [(&str, &str, &str); 8] = [
    ("mere-0.1.56 ", "wasm", "float-in-function"),
    ("mere-0.1.307 ", "c", "tuple-equality"),
    ("mere-0.1.307 ", "wasm", "tuple-equality"),
    ("mere-0.1.307 ", "llvm", "nan-not-equal"),
    ("mere-0.1.307 ", "c", "repeated-parameter"),
    ("mere-0.1.307 ", "c", "partial-built-in"),
    ("mere-0.1.307 ", "c", "regrouped-tuples"),
    ("mere-0.1.307 ", "c", "type-named-like-tuple"),
];

#[test]
#[ignore = "needs LAYERFUZZ_MERE, the path of a Mere binary"]
fn mere_runs_the_regression_cases_and_fails_those_of_its_version() {
    let path = std::env::var("LAYERFUZZ_MERE").expect("LAYERFUZZ_MERE is not set");
    let options =
        FloatOptions { compilers: vec![format!("mere={path}")], ..FloatOptions::default() };
    let mut campaign = FloatCampaign::new(options).unwrap();
    let names = Vec::from_iter(
        campaign.targets().iter().filter(|it| it.requested).map(|it| it.name.clone()),
    );
    assert_eq!(names.len(), 4, "{names:?}");
    for (id, name) in (campaign.targets().len() - 4..).zip(&names) {
        let mut verdict = |case| {
            campaign
                .run(id, &stored(&format!("regressions/{case}")), layerfuzz_core::Start::Fresh)
                .unwrap()
        };
        let known = Vec::from_iter(
            KNOWN.iter().filter(|(version, backend, _)| *name == format!("{version}{backend}")),
        );
        for (_, _, case) in &known {
            assert!(verdict(*case).failure().is_some(), "{case} passes on {name}");
        }
        if known.iter().all(|(_, _, case)| *case != "float-in-function") {
            assert_eq!(verdict("float-in-function"), Verdict::Pass, "{name}");
        }
    }
    assert_eq!(
        run(&mut campaign, "mere interpreter", &stored("regressions/tuple-equality")),
        Verdict::Pass
    );
}
