//! `report.sarif`: SARIF 2.1.0, kept to what GitHub's code scanning reads.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::text::printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::common;
use crate::report::acceptance::Acceptance;
use crate::report::cause::Cause;
use crate::report::finding::Finding;
use crate::report::listing::Listed;
use crate::report::schema::Report;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

/// One rule for each layer, and one result for each open finding. GitHub would show a suppressed
/// result as an open alert, so accepted findings are only listed among the run's properties.
pub(super) fn render(folder: &Path, report: &Report) -> Result<String> {
    let folder = Path::new(".").join(folder).canonicalize()?;
    let root = source_root(&folder);
    let listing = report.listing();
    let open = listing.iter().flat_map(Listed::with_cause).filter(|(it, _)| it.is_open());
    let rules = open.clone().map(|(finding, _)| finding.layer).unique().map(|layer| {
        let text = format!("A fault in the {layer} layer");
        let help = "The finding's folder holds its minimal case, its reproducer and issue.md.";
        json!({
            "id": layer,
            "shortDescription": {"text": text},
            "fullDescription": {"text": text},
            "help": {"text": help},
        })
    });
    let within_root = folder.strip_prefix(&root)?;
    let accepted =
        report.findings.iter().filter(|finding| !finding.is_gone()).filter_map(|finding| {
            let acceptance = finding.accepted.as_ref()?;
            let (Finding { id, cause, .. }, Acceptance { note, ticket }) = (finding, acceptance);
            Some(json!({"id": id, "cause": cause, "note": note, "ticket": ticket}))
        });
    let sarif = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "layerfuzz",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules),
            }},
            "originalUriBaseIds": {"OUT": {"uri": format!("file://{}", uri(&root.join("")))}},
            "results": Vec::from_iter(open.map(|(it, cause)| result(it, cause, within_root))),
            "properties": {"accepted": Vec::from_iter(accepted)},
        }],
    });
    Ok(serde_json::to_string_pretty(&sarif)? + "\n")
}

/// GitHub resolves every path from the top of the checkout, whatever its `uriBaseId`. With no
/// `.git` folder, the working directory is taken to be the checkout.
fn source_root(folder: &Path) -> PathBuf {
    let checkout = folder.ancestors().find(|parent| parent.join(".git").exists());
    let working = std::env::current_dir().ok().filter(|working| folder.starts_with(working));
    checkout.map(Path::to_owned).or(working).unwrap_or_else(|| folder.to_owned())
}

fn result(finding: &Finding, cause: &Cause, folder: &Path) -> Value {
    let file = folder.join(finding.reproducer.as_ref().unwrap_or(&finding.case));
    json!({
        "ruleId": finding.layer,
        "level": if finding.default_settings { "error" } else { "warning" },
        "message": {"text": message(&common::describe(finding, cause))},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri(&file), "uriBaseId": "OUT"},
            "region": {"startLine": 1},
        }}],
        "partialFingerprints": {
            "layerfuzz/v1": finding.id,
            "primaryLocationLineHash": format!("{}:1", finding.id),
        },
        "properties": {
            "cause": cause.id,
            "priority": cause.priority,
            "why": cause.why,
            "locations": cause.locations,
        },
    })
}

fn uri(path: &Path) -> String {
    utf8_percent_encode(&path.to_string_lossy(), IN_PATH).to_string()
}

/// Square brackets would make a link, and braces a placeholder.
fn message(text: &str) -> String {
    let escapes = [("\\", r"\\"), ("[", r"\["), ("]", r"\]"), ("{", "{{"), ("}", "}}")];
    escapes.iter().fold(printable(text), |text, (special, escaped)| text.replace(special, escaped))
}

#[cfg(test)]
mod tests {
    #[test]
    fn braces_and_brackets_stay_text() {
        assert_eq!(super::message("P {x = [1]} {0}"), r"P {{x = \[1\]}} {{0}}");
    }
}
