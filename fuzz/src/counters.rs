//! Feedback for code that runs in other processes, which libFuzzer cannot see.
//!
//! Each pair of features that meet at one step of a case bumps one of libFuzzer's extra counters.
//! A case with a new pair, such as a call with a new algorithm or size class, joins the corpus.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU8, Ordering};

use itertools::Itertools;
use layerfuzz_core::{Case, Failure, Symptom};

/// libFuzzer reads and clears its counters a word at a time.
#[repr(align(8))]
struct Counters([AtomicU8; 1 << 16]);

#[used]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
static COUNTERS: Counters = Counters([const { AtomicU8::new(0) }; _]);

pub(crate) fn record(case: &impl Case) {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    // A failure at no step in particular makes every step a suspect.
    for place in case.suspect_features(&Failure::new(Symptom::WrongResult, "", "")) {
        let tags = place.tags.iter().map(|tag| hasher.hash_one(tag));
        let sizes =
            place.amounts.iter().map(|(name, n)| hasher.hash_one((name, n.checked_ilog2())));
        for pair in Vec::from_iter(tags.chain(sizes)).iter().tuple_combinations::<(_, _)>() {
            let index = hasher.hash_one(pair) as usize % COUNTERS.0.len();
            COUNTERS.0[index].store(1, Ordering::Relaxed);
        }
    }
}
