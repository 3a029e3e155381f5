//! What Ctrl-C and SIGTERM do: a run finishes its report, and other commands clean up and stop.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use layerfuzz_core::process;
use layerfuzz_triage::Budget;
use signal_hook::consts::{SIGCHLD, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::terminal::note;

/// `timeout` and batch systems signal both the process and its group. Signals this close together
/// count as one.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_secs(1);

/// The budget of the run under way, which the first signal ends.
static RUN: Mutex<Option<Budget>> = Mutex::new(None);
/// The signal that has cancelled the command, or 0.
static CANCELLED_BY: AtomicUsize = AtomicUsize::new(0);

/// Installs the handlers, for a command that starts processes. A second signal ends the program at
/// once.
pub fn watch() -> Result<()> {
    // With SIGXFSZ handled, a write past the size limit gives an error that names the file.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    // A parent may have left this one ignored, and then no child's exit status can be read.
    signal_hook::flag::register(SIGCHLD, Arc::new(AtomicBool::new(false)))?;
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let watcher = std::thread::Builder::new().spawn(move || {
        let mut signals = signals.forever();
        let Some(signal) = signals.next() else { return };
        if let Some(budget) = &*RUN.lock().expect("no holder panics") {
            budget.interrupt();
            note("\nfinishing the report; a second signal stops at once");
        } else {
            CANCELLED_BY.store(signal as usize, Ordering::Relaxed);
            process::cancel();
        }
        let first = Instant::now();
        if let Some(signal) = signals.find(|_| first.elapsed() > DUPLICATE_SIGNAL_WINDOW) {
            let _ = emulate_default_handler(signal);
        }
    });
    watcher.map(drop).context("cannot start a thread")
}

/// Returns a budget that the first signal interrupts. The signal then no longer cancels the
/// command.
pub fn interruptible() -> Budget {
    RUN.lock().expect("no holder panics").insert(Budget::default()).clone()
}

/// Ends the program with the signal that cancelled the command, if any. Call it after the command
/// has dropped its processes and files.
pub fn die_if_cancelled() {
    if let signal @ 1.. = CANCELLED_BY.load(Ordering::Relaxed) {
        let _ = emulate_default_handler(signal as i32);
    }
}
