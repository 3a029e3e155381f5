//! Outside compilers: those of other languages, driven through their command lines.
//!
//! A description gives the commands, and a dialect says how programs are written in the language.

mod agreement;
mod backend;
pub mod description;
mod dialect;
mod joint;
pub mod mere_host;
mod native;
mod probe;
mod templates;
mod writer;

pub use agreement::is_disagreement;
#[cfg(test)]
pub use backend::OutsideCompiler;
pub use backend::{Downstream, NativeCompilers, OutsideBackend};
pub use joint::{Ending, Purpose, pack};
pub use native::NativeBuild;
pub use probe::load;
