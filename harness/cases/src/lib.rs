//! Random cases with their right answers, for your own tests.
//!
//! A [`Program`] is float-heavy code, as C or as Wasm. A [`Plan`] is a sequence of MPI calls, as C.
//! Both are always valid, and the code that they give checks its own results.
//!
//! | To get one from | Use |
//! |---|---|
//! | a number | [`Program::from_seed`] |
//! | `cargo fuzz` | its `arbitrary::Arbitrary` |
//! | `proptest`, which shrinks it | `any::<Program>()` |
//! | a file | `text.parse()`. `to_string` gives the text, which `layerfuzz triage` reads too. |
//!
//! ```
//! use layerfuzz_cases::Program;
//!
//! let program: Program = "layerfuzz program 1\nprint(@input(1.5) + 2.0)".parse()?;
//! assert_eq!(program.expected()[0].to_string(), "3.5");
//! assert!(program.expected()[0].accepts(3.5_f64.to_bits().into()));
//! assert!(program.to_wasm()?.starts_with(b"\0asm"));
//! # Ok::<(), layerfuzz_cases::Error>(())
//! ```
//!
//! This is the only crate of layerfuzz whose Rust API stays the same across releases. The case that
//! a seed or some bytes give may change with a release, so keep a case as its text.
//!
//! The cargo features `programs`, `plans` and `proptest` are all on by default.

#![warn(missing_docs)]

#[cfg(feature = "plans")]
mod plan;
#[cfg(feature = "programs")]
mod program;
#[cfg(feature = "proptest")]
mod strategy;

#[cfg(feature = "plans")]
pub use plan::{Block, Plan};
#[cfg(feature = "programs")]
pub use program::{Program, Value};

/// Why a text is no valid case, or why a case cannot be written in some form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Gives a case its traits. `$draw` makes the inner case from bytes, and needs `$bytes` of them.
macro_rules! case_traits {
    ($case:ident, $draw:path, $bytes:expr) => {
        impl $case {
            /// The same seed gives the same case, within one release.
            pub fn from_seed(seed: u64) -> Self {
                Self($draw(&mut layerfuzz_core::Entropy::new(seed).draw($bytes)))
            }
        }

        impl arbitrary::Arbitrary<'_> for $case {
            fn arbitrary(bytes: &mut arbitrary::Unstructured<'_>) -> arbitrary::Result<Self> {
                Ok(Self($draw(bytes)))
            }
        }

        #[cfg(feature = "proptest")]
        impl proptest::arbitrary::Arbitrary for $case {
            type Parameters = ();
            type Strategy = proptest::strategy::BoxedStrategy<Self>;

            fn arbitrary_with((): ()) -> Self::Strategy {
                use proptest::strategy::Strategy;
                $crate::strategy::Cases(|seed| Self::from_seed(seed).0).prop_map(Self).boxed()
            }
        }

        impl std::str::FromStr for $case {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self).map_err(|error| $crate::Error(format!("{error}")))
            }
        }

        /// The text that layerfuzz stores.
        impl std::fmt::Display for $case {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        /// The same text, so that a failing test prints a case that can be saved.
        impl std::fmt::Debug for $case {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }
    };
}
use case_traits;
