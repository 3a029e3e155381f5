//! C compilers: finding out what one is, and building and running programs with it.

mod compiler;
mod executable;
mod ieee;
mod machine;
mod probe;
mod types;

pub use compiler::{Build, CCompiler, Family};
pub use executable::{COMPILER, Executable, SYNTAX_ONLY};
pub use machine::{Emulator, MACHINES, Machine};
pub use probe::probe;
