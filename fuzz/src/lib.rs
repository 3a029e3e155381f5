//! What the cargo-fuzz targets share: cases as inputs, mutation that keeps them valid, and the
//! judging of a verdict.
//!
//! An input is the text of a case. So a corpus keeps its meaning when a generator changes, and an
//! artifact is a file that `layerfuzz triage` reads.

mod counters;
mod input;
mod judge;
mod mutate;
pub mod setup;
mod subject;

pub use input::Text;
pub use judge::Judge;
pub use mutate::{cross_over, mutate};
pub use subject::Subject;

/// Defines a fuzz target that runs cases on the [`Subject`] which `$setup` gives.
#[macro_export]
macro_rules! fuzz_subject {
    ($subject:ty, $setup:expr) => {
        thread_local! {
            static JUDGE: std::cell::RefCell<$crate::Judge<$subject>> = $crate::Judge::new($setup).into();
        }

        libfuzzer_sys::fuzz_target!(|input: $crate::Text<'_>| -> libfuzzer_sys::Corpus {
            JUDGE.with_borrow_mut(|judge| judge.run(&input))
        });

        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            JUDGE.with_borrow(|judge| $crate::mutate(judge.subject(), data, size, most, seed))
        });

        libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            $crate::cross_over::<<$subject as $crate::Subject>::Case>(one, other, out, seed)
        });
    };
}
