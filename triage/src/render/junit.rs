//! `junit.xml`, for CI systems.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::common::describe;
use crate::report::schema::Report;

/// One suite for each target. An open finding fails, an accepted one is skipped, and a fixed one
/// passes.
pub(super) fn render(report: &Report) -> Result<String> {
    let mut junit = quick_junit::Report::new("layerfuzz");
    for run in report.totals(None) {
        let mut suite = TestSuite::new(&run.target);
        let test = |name: String, status| {
            let mut test = TestCase::new(name, status);
            test.set_classname(format!("{}.{}", run.campaign, run.target));
            test
        };
        let conclusive = run.tally.cases > run.tally.inconclusive;
        let status = if conclusive { TestCaseStatus::success() } else { TestCaseStatus::skipped() };
        let mut ran = test("runs cases".to_owned(), status);
        ran.set_time(Duration::try_from_secs_f64(run.tally.seconds).unwrap_or_default());
        ran.set_system_out(format!("{} cases", run.tally.cases));
        suite.add_test_case(ran);
        // A finding is listed once, under the first of its targets.
        for finding in report.findings.iter().filter(|f| f.fails_on.first() == Some(&run.target)) {
            let mut status = match finding.accepted {
                _ if finding.is_gone() => TestCaseStatus::success(),
                Some(_) => TestCaseStatus::skipped(),
                None => TestCaseStatus::non_success(NonSuccessKind::Failure),
            };
            status.set_type(finding.symptom.to_string()).set_message(&finding.failure.summary);
            status.set_description(format!("{}\n\n{}", describe(finding), finding.case_text));
            suite.add_test_case(test(format!("{}: {}", finding.id, finding.title), status));
        }
        junit.add_test_suite(suite);
    }
    Ok(junit.to_string()?)
}
