//! The language of the float campaign: small, typed, ML-like and mostly float work.
//!
//! A program is valid if it has types, and if the reference interpreter runs it to its end within
//! the limits and meets nothing undefined. Programs take no input, so that one run decides.

pub mod arithmetic;
pub mod check;
pub mod eval;
mod expansion;
pub mod expr;
pub mod intrinsic;
pub mod op;
pub mod parse;
mod placement;
mod print;
pub mod profile;
pub mod program;
pub mod scalar;
pub mod software;
pub mod types;
mod validate;
pub mod value;

pub use arithmetic::Semantics;
pub use expr::{Binder, Expr, Group, Header, Kind, Pattern, Spelling};
pub use intrinsic::{BufferPlace, Intrinsic};
pub use op::{Class, Op};
pub use placement::Placement;
pub use profile::{Construct, Profile};
pub use program::{Item, Program};
pub use scalar::{Scalar, ValueClass};
pub use types::{Declaration, Name, Sort, Type};
