//! A library other than MPI as the worker's runtime. All that is particular to it is in one C file,
//! which defines the functions below and `layerfuzz_constant`.

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use super::{LibraryError, Runtime};
use crate::protocol::Variable;
use crate::script::{HandleKind, SYMMETRIC_BYTES, SYMMETRIC_SLOTS, StatusField};
use crate::worker::foreign::{self, Function};

unsafe extern "C" {
    safe fn layerfuzz_version() -> *const c_char;
    /// Gives this many bytes of symmetric memory, or null if the library has none.
    safe fn layerfuzz_start(rank: &mut c_int, size: &mut c_int, bytes: usize) -> *mut u8;
    safe fn layerfuzz_progress();
    /// The error's text, or null if the code means success.
    safe fn layerfuzz_error(code: c_int, is_refusal: &mut bool) -> *const c_char;
}

static SYMMETRIC: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

pub struct Sibling;

impl Runtime for Sibling {
    fn version() -> io::Result<String> {
        text(layerfuzz_version()).ok_or_else(|| io::Error::other("the library has no version"))
    }

    fn start() -> (usize, usize) {
        let (mut rank, mut size) = (0, 0);
        let bytes = usize::from(SYMMETRIC_SLOTS) * SYMMETRIC_BYTES as usize;
        SYMMETRIC.store(layerfuzz_start(&mut rank, &mut size, bytes), Ordering::Relaxed);
        (rank as usize, size as usize)
    }

    fn make_progress() {
        layerfuzz_progress();
    }

    fn copy_world() -> Option<(&'static str, isize)> {
        None
    }

    fn is_finalized() -> bool {
        IS_FINALIZED.load(Ordering::Relaxed)
    }

    fn note_finalized() {
        IS_FINALIZED.store(true, Ordering::Relaxed);
    }

    fn symmetric_memory() -> Option<*mut u8> {
        Some(SYMMETRIC.load(Ordering::Relaxed)).filter(|start| !start.is_null())
    }

    fn function(name: &str) -> Option<Function> {
        foreign::function(name)
    }

    fn has_datatype(_: &str) -> bool {
        false
    }

    fn allows_threads() -> bool {
        false
    }

    fn field_offset(_: StatusField) -> usize {
        unreachable!("only MPI has statuses")
    }

    fn error(code: c_int) -> Option<LibraryError> {
        let mut is_refusal = false;
        let message = text(layerfuzz_error(code, &mut is_refusal))?;
        Some(LibraryError { message, is_refusal })
    }

    fn handle_bytes(kind: HandleKind) -> usize {
        if kind == HandleKind::Int { size_of::<c_int>() } else { size_of::<isize>() }
    }

    fn variables() -> Vec<Variable> {
        Vec::new()
    }
}

fn text(start: *const c_char) -> Option<String> {
    // SAFETY: the C file's functions give null or a string that lasts until their next call.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned())
}
