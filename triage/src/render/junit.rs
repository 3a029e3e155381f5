//! `junit.xml`, for CI systems.

use std::time::Duration;

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::common::describe;
use crate::report::comparison::Change;
use crate::report::listing::Listed;
use crate::report::schema::Report;

/// One suite for each target. An open finding fails, an accepted one is skipped, and a fixed one
/// passes. CI systems follow a test by its name, so that has the title that later findings leave
/// unchanged.
pub(super) fn render(report: &Report) -> Result<String> {
    let mut junit = quick_junit::Report::new("layerfuzz");
    let listing = report.listing();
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
        let findings = listing.iter().flat_map(Listed::with_cause);
        for (finding, cause) in findings.filter(|(f, _)| f.fails_on.first() == Some(&run.target)) {
            let mut status = match () {
                _ if finding.is_gone() => TestCaseStatus::success(),
                _ if finding.change == Some(Change::Fixed) => TestCaseStatus::success(),
                _ if finding.is_open() => TestCaseStatus::non_success(NonSuccessKind::Failure),
                _ => TestCaseStatus::skipped(),
            };
            status.set_type(finding.symptom.to_string()).set_message(&finding.failure.summary);
            status.set_description(format!(
                "{}\n\n{}",
                describe(finding, cause),
                finding.case_text
            ));
            suite.add_test_case(test(format!("{}: {}", finding.id, finding.plain_title()), status));
        }
        junit.add_test_suite(suite);
    }
    Ok(junit.to_string()?)
}
