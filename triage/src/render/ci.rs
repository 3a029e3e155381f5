//! Reports for CI systems: JUnit XML and SARIF 2.1.0.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use crate::{Finding, Report};

/// One suite for each target. An open finding fails, an accepted one is skipped, a fixed one passes.
pub(super) fn junit(report: &Report) -> Result<String> {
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

/// One rule for each layer, and one result for each finding that still reproduces.
pub(super) fn sarif(folder: &Path, report: &Report) -> Result<String> {
    let findings = report.findings.iter().filter(|finding| !finding.is_gone());
    let rules = findings.clone().map(|finding| finding.layer).unique().map(|layer| {
        json!({"id": layer, "shortDescription": {"text": format!("A fault in the {layer} layer")}})
    });
    let results = findings.map(|finding| {
        let suppressions = finding.accepted.iter().map(|it| {
            let justification = [&it.note, &it.ticket].into_iter().flatten().join(" ");
            json!({"kind": "external", "status": "accepted", "justification": justification})
        });
        // Square brackets in a SARIF message would make a link.
        let text = describe(finding).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
        let file = finding.reproducer.as_ref().unwrap_or(&finding.case);
        json!({
            "ruleId": finding.layer,
            "level": if finding.default_settings { "error" } else { "warning" },
            "message": {"text": text},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": file, "uriBaseId": "OUT"},
                "region": {"startLine": 1},
            }}],
            "partialFingerprints": {"layerfuzz/v1": finding.id},
            "suppressions": Vec::from_iter(suppressions),
        })
    });
    let base = std::path::absolute(folder)?.to_string_lossy().into_owned();
    let base = percent_encoding::utf8_percent_encode(base.trim_end_matches('/'), IN_PATH);
    let sarif = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "layerfuzz",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules),
            }},
            "originalUriBaseIds": {"OUT": {"uri": format!("file://{base}/")}},
            "results": Vec::from_iter(results),
        }],
    });
    Ok(serde_json::to_string_pretty(&sarif)? + "\n")
}

const IN_PATH: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

fn describe(finding: &Finding) -> String {
    let Finding { title, layer, confidence, fails_on, .. } = finding;
    format!("{title}. Layer: {layer} ({confidence}). Fails on {}.", super::by_tool(fails_on))
}
