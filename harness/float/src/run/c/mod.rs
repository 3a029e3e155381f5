//! C compilers: finding out what one is, and building and running programs with it.

mod compiler;
mod executable;
mod ieee;
mod probe;

pub use compiler::{Build, CCompiler, Family};
pub use executable::{Executable, SYNTAX_ONLY};
pub use probe::probe;
