//! What the cargo-fuzz targets share: cases as inputs, mutation that keeps them valid, and the
//! decision to report a failure.
//!
//! An input is the text of a case. So a corpus keeps its meaning when a generator changes, and an
//! artifact is a file that `layerfuzz triage` reads.

mod counters;
mod executor;
mod harness;
mod input;
mod mutate;
pub mod setup;

pub use executor::Executor;
pub use harness::Harness;
pub use input::Text;
pub use mutate::{cross_over, mutate};

/// Defines a fuzz target that runs cases on the [`Executor`] which `$setup` gives.
#[macro_export]
macro_rules! fuzz_executor {
    ($executor:ty, $setup:expr) => {
        thread_local! {
            static HARNESS: std::cell::RefCell<$crate::Harness<$executor>> =
                $crate::Harness::new($setup).into();
        }

        libfuzzer_sys::fuzz_target!(|input: $crate::Text<'_>| -> libfuzzer_sys::Corpus {
            HARNESS.with_borrow_mut(|harness| harness.run(&input))
        });

        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            HARNESS
                .with_borrow(|harness| $crate::mutate(harness.executor(), data, size, most, seed))
        });

        libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            $crate::cross_over::<<$executor as $crate::Executor>::Case>(one, other, out, seed)
        });
    };
}
