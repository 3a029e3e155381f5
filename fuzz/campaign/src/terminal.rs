//! The terminal: results on stdout, and progress on stderr.
//!
//! Colour and the progress line are for terminals only. A log gets a plain line now and then.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use layerfuzz_core::environment::with_limits;
use layerfuzz_core::text::printable;
use layerfuzz_triage::{Cause, Observer, Progress, Report, Triaged};
use rustix::io::Errno;

const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// Prints a line on stdout. Errors are ignored, so that a closed pipe does not stop the run before
/// its report is written.
pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Like [`say`], on stderr.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Prints an error. A system error that a resource limit can cause is followed by the limits in
/// force.
pub fn error(error: &anyhow::Error) {
    let of_limits =
        [Errno::AGAIN, Errno::NOMEM, Errno::MFILE, Errno::FBIG].map(Errno::raw_os_error);
    let code = error.downcast_ref::<std::io::Error>().and_then(|it| it.raw_os_error());
    let mut text = printable(&format!("{error:#}"));
    if code.is_some_and(|code| of_limits.contains(&code)) {
        text =
            with_limits(&format!("{text}; the machine may be out of processes, files or memory"));
    }
    note(format_args!("{} {text}", style("error:").for_stderr().red().bold()));
}

/// A tool's output as one line, without control characters.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// A spinner with a message, which is cleared when it is dropped.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new(message: String) -> Self {
        let bar = ProgressBar::new_spinner().with_message(message);
        // indicatif's own ticker panics where no thread can be started.
        let weak = bar.downgrade();
        let _ = std::thread::Builder::new().spawn(move || {
            while weak.upgrade().map(|bar| bar.tick()).is_some() {
                std::thread::sleep(Duration::from_millis(250));
            }
        });
        Self(bar)
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Shows a session's progress, and announces each finding with its cause.
pub struct ProgressLine {
    line: Spinner,
    logged: Instant,
}

impl ProgressLine {
    pub fn new() -> Self {
        Self { line: Spinner::new(String::new()), logged: Instant::now() }
    }

    /// A function that prints above the progress line. It stays usable while a session borrows
    /// `self`.
    pub fn printer(&self) -> impl Fn(String) + use<> {
        let bar = self.line.0.clone();
        move |text| bar.suspend(|| say(text))
    }
}

impl Observer for ProgressLine {
    fn progress(&mut self, progress: &Progress) {
        let Progress { campaign, causes, waiting, deadline, .. } = *progress;
        let doing = if progress.triaging { "triaging" } else { "exploring" };
        let (cases, rate) =
            (HumanCount(progress.cases), HumanCount(progress.cases_a_second as u64));
        let line = format!(
            "{campaign}: {doing}, {cases} cases, {rate} cases/s, {}, {waiting} waiting",
            counted(causes, "cause")
        );
        let time_left = move || {
            let left = deadline.map(|end| end.saturating_duration_since(Instant::now()).as_secs());
            let left = left.map(|seconds| humantime::format_duration(Duration::from_secs(seconds)));
            left.map(|left| format!(", {left} left")).unwrap_or_default()
        };
        let bar = &self.line.0;
        if !bar.is_hidden() {
            // The time is worked out at each tick, so that it runs on during a long triage.
            let left = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
                let _ = out.write_str(&time_left());
            };
            if let Ok(template) = ProgressStyle::with_template("{spinner} {msg}{left}") {
                bar.set_style(template.with_key("left", left));
            }
            bar.set_message(line);
        } else if self.logged.elapsed() > LOG_INTERVAL {
            self.logged = Instant::now();
            note(line + &time_left());
        }
    }

    fn triaged(&mut self, triaged: &Triaged, report: &Report) {
        let Triaged::New(id) = triaged else { return };
        let Some(finding) = report.finding(id) else { return };
        let Some(cause) = report.cause(&finding.cause) else { return };
        let Cause { id: cause_id, priority, why, .. } = cause;
        let look = cause.locations.first().map(|first| format!("; look in {}", first.function));
        let (found, about) = match cause.findings.len() {
            _ if let Some((change, reason)) =
                finding.change.zip(finding.change_reason.as_ref()) =>
            {
                let found = if finding.is_open() {
                    style("found").red().bold()
                } else {
                    style("found").dim()
                };
                (found, format!("{change}: {reason}"))
            }
            1 => (
                style("found").red().bold(),
                format!("new cause {cause_id}, {priority}: {why}{}", look.unwrap_or_default()),
            ),
            count => (style("found").dim(), format!("finding {count} of cause {cause_id}")),
        };
        let what = format!("{} ({} in {})", finding.title, finding.layer, finding.implementation);
        self.printer()(format!("{found} {id}  {}\n      {}", one_line(&what), one_line(&about)));
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
