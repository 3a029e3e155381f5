//! The float campaign, which a build without the cargo feature `float` leaves out.
//!
//! Its crate links the Wasm engines, and they take most of the build time. The two modules below
//! have the same items, so the commands need no `cfg`.

#[cfg(feature = "float")]
mod built_in;
#[cfg(not(feature = "float"))]
mod left_out;

#[cfg(feature = "float")]
pub use built_in::*;
#[cfg(not(feature = "float"))]
pub use left_out::*;
