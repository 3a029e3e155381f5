//! What was fixed and what stayed between two versions. What got worse is shown in full elsewhere.

use std::cmp::Reverse;
use std::path::Path;

use console::style;
use itertools::Itertools;
use layerfuzz_triage::{Change, Comparison, Report, render};

use crate::terminal::{counted, one_line, say};

const MOST_KINDS: usize = 8;

pub fn show(folder: &Path, report: &Report, comparison: &Comparison) {
    let listing = report.listing();
    for (heading, change) in
        [("Fixed", Change::Fixed), ("The same", Change::Same), ("Not judged", Change::Unjudged)]
    {
        let mut causes = listing.iter().filter(|it| it.change() == Some(change)).peekable();
        causes.peek().inspect(|_| say(format_args!("\n{}", style(heading).bold())));
        for listed in causes {
            let cause = listed.cause;
            say(format_args!("{} {} ({})", cause.id, one_line(&cause.title), cause.priority));
            let finding = listed.findings.iter().find(|it| it.change == Some(change));
            if let Some(reason) =
                finding.and_then(|it| it.change_reason.as_ref()).filter(|_| change != Change::Fixed)
            {
                say(format_args!("  {}", one_line(reason)));
            }
            if let Some(workaround) = cause.workaround.as_ref().filter(|_| change != Change::Fixed)
            {
                say(format_args!("  workaround {}", one_line(&render::settings(workaround))));
            }
        }
    }
    if !comparison.on_both.is_empty() {
        let commonest = comparison.on_both.iter().sorted_by_key(|it| Reverse(it.failures));
        let kinds = commonest
            .take(MOST_KINDS)
            .map(|it| format!("{} ({})", it.place, it.symptom))
            .join(", ");
        say(format_args!(
            "\nBoth versions have {} of failure, which were not triaged. The commonest: {:.600}. See {}",
            counted(comparison.on_both.len(), "other kind"),
            one_line(&kinds),
            folder.join("on-both").display()
        ));
    }
}
