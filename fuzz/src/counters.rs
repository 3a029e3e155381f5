//! Feedback for code that runs in other processes, which libFuzzer cannot see.
//!
//! Each coverage key sets one of libFuzzer's extra counters. A key stands for a combination of
//! features in the case, or for an edge that an instrumented MPI took in a rank.

use std::sync::atomic::{AtomicU8, Ordering};

use layerfuzz_core::CoverageKey;

/// libFuzzer reads and clears its counters a word at a time.
#[repr(align(8))]
struct Counters([AtomicU8; 1 << 18]);

#[used]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static COUNTERS: Counters = Counters([const { AtomicU8::new(0) }; _]);

pub(crate) fn record(coverage: impl IntoIterator<Item = CoverageKey>) {
    for key in coverage {
        COUNTERS.0[key as usize % COUNTERS.0.len()].store(1, Ordering::Relaxed);
    }
}
