//! Outside compilers: those of other languages, driven through their command lines.
//!
//! A description gives the commands, and a dialect says how programs are written in the language.

mod abilities;
mod agreement;
mod backend;
pub mod description;
mod dialect;
mod joint;
pub mod mere_host;
mod native;
mod probe;
mod smoke;
mod smoke_programs;
mod templates;
mod writer;

pub use agreement::is_disagreement;
#[cfg(test)]
pub use backend::OutsideCompiler;
pub use backend::{Downstream, NativeCompilers, OutsideBackend};
pub use description::emit_source;
pub use joint::{Ending, Purpose, pack};
pub use native::NativeBuild;
pub use probe::load;
