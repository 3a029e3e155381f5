//! What the worker needs of the library that it is linked against, besides the scripts' calls.

#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "mpi")]
mod mpi_variables;
#[cfg(not(feature = "mpi"))]
mod sibling;

use std::ffi::c_int;
use std::io;

use super::foreign::Function;
use crate::protocol::Variable;
use crate::script::{HandleKind, StatusField};

#[cfg(feature = "mpi")]
pub type Linked = self::mpi::Mpi;
#[cfg(not(feature = "mpi"))]
pub type Linked = self::sibling::Sibling;

pub trait Runtime {
    /// What the library calls itself. It need not have been started.
    fn version() -> io::Result<String>;

    /// Starts the library, so that it returns errors and does not abort. Gives the rank and the
    /// number of ranks. Only a script finalizes, so that a failure there is seen like any other.
    fn start() -> (usize, usize);

    /// Lets the library work on other ranks' transfers.
    fn make_progress();

    /// Makes a new communicator of all ranks. Gives the constant that it replaces, and its value.
    fn copy_world() -> Option<(&'static str, isize)>;

    fn is_finalized() -> bool;

    /// See [`crate::script::Instruction::Finalized`].
    fn note_finalized() {}

    /// The start of the slots in [`crate::script::Memory::Symmetric`], if the library has any.
    fn symmetric_memory() -> Option<*mut u8> {
        None
    }

    fn function(name: &str) -> Option<Function>;

    /// A library that was built without Fortran names its types, but cannot use them.
    fn has_datatype(name: &str) -> bool;

    fn allows_threads() -> bool;

    /// Where the field lies in a status.
    fn field_offset(field: StatusField) -> usize;

    /// `None` if the code means success.
    fn error(code: c_int) -> Option<LibraryError>;

    fn handle_bytes(kind: HandleKind) -> usize;

    /// The settings that can be tuned.
    fn variables() -> Vec<Variable>;
}

pub struct LibraryError {
    pub message: String,
    /// The library lacks the memory or the feature, which is no bug.
    pub is_refusal: bool,
}
