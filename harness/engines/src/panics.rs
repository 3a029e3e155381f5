//! Catches a panic inside an engine, with its backtrace.

use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::Once;

thread_local! {
    /// `Some` while this thread is inside [`catch`]. A panic writes its report here.
    static REPORT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`. If it panics, gives the message and then the place and the backtrace.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    // The stack is gone by the time that a panic is caught, so only a hook can see it.
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !record(info) {
                previous(info);
            }
        }));
    });
    REPORT.set(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let report = REPORT.take().unwrap_or_default();
    result.map_err(|_| report)
}

/// Whether the panic is inside [`catch`].
fn record(info: &PanicHookInfo<'_>) -> bool {
    let write = |report: &mut String| {
        let message = info.payload_as_str().unwrap_or_default();
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let backtrace = Backtrace::force_capture();
        *report = format!("{message}\npanicked at {place}\nstack backtrace:\n{backtrace}");
    };
    REPORT.try_with(|report| report.borrow_mut().as_mut().map(write).is_some()).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn lower_instruction() {
        panic!("no rule for {}", "f64.nearest");
    }

    #[test]
    fn a_report_names_the_function_that_panicked() {
        let report = catch(lower_instruction).unwrap_err();
        assert!(report.starts_with("no rule for f64.nearest\npanicked at "), "{report}");
        assert!(report.contains("tests::lower_instruction"), "{report}");
        assert_eq!(catch(|| 1), Ok(1));
    }
}
