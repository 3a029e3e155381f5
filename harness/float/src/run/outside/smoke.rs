//! Runs the smoke programs on a backend, and traces each failure to the dialect's templates.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::Verdict;

use super::backend::OutsideBackend;
use super::joint::Purpose;
use super::smoke_programs::{self, SmokeProgram};
use super::writer::TemplateKey;
use crate::language::{Kind, Scalar, Semantics};
use crate::run::faults::Faults;
use crate::run::judge::{self, Printed, RunError, RunResult, TestProgram};

const MAX_OUTPUT_LINES: usize = 12;

struct SmokeFailure {
    subject: String,
    test: TestProgram,
    /// One line on what went wrong.
    summary: String,
    /// What the program printed, or else the errors.
    output: Vec<String>,
}

impl OutsideBackend {
    /// A line that counts the smoke programs which pass, and then some lines for each failure.
    pub fn smoke_report(&self, faults: &Faults) -> Result<Vec<String>> {
        let (subjects, tests): (Vec<_>, Vec<_>) = smoke_programs::all()
            .into_iter()
            .filter(|it| self.profile.allows(&it.program))
            .unique_by(|it| self.dialect.write(&it.program))
            .map(|SmokeProgram { subject, program }| {
                let own_conventions = self.has_own_conventions();
                let trace = program.trace(Semantics { own_conventions, ..Semantics::default() });
                (subject, TestProgram { program, trace })
            })
            .unzip();
        let endings = self.run_joined(faults, &tests, Purpose::Search, &|_, _| false);
        let (mut cleared, mut failures) = (BTreeSet::new(), Vec::new());
        for ((subject, test), ending) in subjects.into_iter().zip(&tests).zip(endings) {
            match objection(test, ending.map(Option::unwrap_or_default))? {
                None => cleared.extend(self.dialect.source(&test.program).keys),
                Some((summary, output)) => {
                    failures.push(SmokeFailure { subject, test: test.clone(), summary, output });
                }
            }
        }
        let (name, count) = (self.name(), tests.len());
        let passed = count - failures.len();
        let mut lines = vec![format!("{name}: {passed} of {count} smoke programs pass")];
        let mut shown = BTreeSet::new();
        for failure in failures {
            lines.extend(self.describe(failure, &cleared, &mut shown));
        }
        Ok(lines)
    }

    /// `cleared` has the templates of the programs that pass. One wrong template can fail many
    /// programs, so the source is left out if the same suspects are among those `shown`.
    fn describe(
        &self,
        SmokeFailure { subject, test, summary, output }: SmokeFailure,
        cleared: &BTreeSet<TemplateKey>,
        shown: &mut BTreeSet<BTreeSet<TemplateKey>>,
    ) -> Vec<String> {
        let source = self.dialect.source(&test.program);
        // An operation's template can be right for the operands of another program only.
        let mut outermost = Vec::new();
        for printed in test.program.items.iter().filter_map(|item| item.printed()) {
            if let Kind::Op(op, _) = printed.kind {
                outermost.push(op);
            }
        }
        let is_cleared = |key: &TemplateKey| {
            cleared.contains(key) && !outermost.iter().any(|op| key.is_for(*op))
        };
        let (others, suspects): (BTreeSet<_>, BTreeSet<_>) =
            source.keys.into_iter().partition(is_cleared);
        let mut lines = vec![format!("  FAILED {subject}: {summary}")];
        for (label, keys) in
            [("suspect templates", &suspects), ("templates that pass elsewhere", &others)]
        {
            lines.extend(
                (!keys.is_empty()).then(|| format!("    {label}: {}", keys.iter().join(", "))),
            );
        }
        if !suspects.is_empty() && !shown.insert(suspects) {
            return lines;
        }
        let as_printed = |value: Scalar| match value.ty().is_float() {
            true => format!("{:?}", value.number()),
            false => value.integer().to_string(),
        };
        let expected = test.trace.outputs.iter().map(|it| as_printed(it.value)).join(", ");
        lines.push("    source:".to_owned());
        lines.extend(source.text.lines().map(|line| format!("      {line}")));
        lines.push(format!("    should print: {expected}"));
        lines.push(format!("    came out:{}", if output.is_empty() { " nothing" } else { "" }));
        lines.extend(output.iter().take(MAX_OUTPUT_LINES).map(|line| format!("      {line:.240}")));
        lines
    }
}

/// The summary and the output of a run that did not pass.
fn objection(
    test: &TestProgram,
    ending: RunResult<Vec<Printed>>,
) -> Result<Option<(String, Vec<String>)>> {
    let lines = |text: &str| Vec::from_iter(text.lines().map(str::to_owned));
    let (verdict, output) = match ending {
        Ok(printed) => {
            let text = |it: &Printed| match it {
                Printed::Bits(bits) => format!("{bits:#x}"),
                Printed::Text(text) => text.clone(),
            };
            (
                judge::against_model(&test.trace.outputs, &printed),
                printed.iter().map(text).collect(),
            )
        }
        Err(error) => {
            let output = match &error {
                RunError::Failed(failure) => lines(&failure.output),
                RunError::Refused { output, .. } => lines(output),
                RunError::Inconclusive(_) | RunError::Broken(_) => Vec::new(),
            };
            (error.verdict()?, output)
        }
    };
    let reason = || verdict.reason().unwrap_or_default().to_string();
    Ok((verdict != Verdict::Pass).then(|| (reason(), output)))
}
