//! C text: statements that ranks can share, what they need defined, and the breaking of lines.

mod definitions;
mod merge;
mod statement;
mod sum;
pub mod wrap;

pub use self::definitions::{Definitions, NAME};
pub use self::merge::merge;
pub use self::statement::{Array, Code, Part, Statement};
pub use self::sum::Sum;
