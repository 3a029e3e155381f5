//! Calls into the libraries by name.
//!
//! Scripts reach some 200 functions, of which each library has only a part. Every argument of
//! each is an integer or a pointer, and on 64-bit Linux those all travel as one word.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::board::{Board, EDGE_BYTES};
use crate::script::MAX_ARGUMENTS;

const _: () = assert!(size_of::<isize>() == 8 && cfg!(target_endian = "little"));

#[rustfmt::skip]
pub type Function = unsafe extern "C" fn(
    isize, isize, isize, isize, isize, isize, isize, isize,
    isize, isize, isize, isize, isize, isize, isize, isize,
) -> isize;

unsafe extern "C" {
    fn layerfuzz_constant(name: *const c_char, value: *mut isize) -> c_int;
    fn layerfuzz_take_edges(map: *mut u8, map_bytes: usize) -> usize;
}

/// Moves the edges that the library has taken to the board, or drops them. Says how many it has.
pub fn take_edges(board: Option<&Board>) -> usize {
    let map = board.map_or(std::ptr::null_mut(), |board| board.edges().as_ptr().cast_mut().cast());
    // SAFETY: the map is null or has this size, and is written through atomics only.
    unsafe { layerfuzz_take_edges(map, EDGE_BYTES) }
}

pub fn constant(name: &str) -> Option<isize> {
    let mut value = 0;
    // SAFETY: the name ends in a zero, and `value` can be written.
    let found = unsafe { layerfuzz_constant(CString::new(name).ok()?.as_ptr(), &mut value) };
    (found != 0).then_some(value)
}

pub fn function(name: &str) -> Option<Function> {
    let name = CString::new(name).ok()?;
    // SAFETY: a null pointer becomes `None`. See the module's header for the signature.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())) }
}

/// # Safety
///
/// The arguments must be right for the function. It ignores those past its own. If it returns
/// an int, only the low half of the result is set.
pub unsafe fn call(function: Function, args: [isize; MAX_ARGUMENTS]) -> isize {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = args;
    // SAFETY: the caller's promise.
    unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) }
}

pub fn load(library: &Path) -> Result<(), String> {
    let path = CString::new(library.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the path ends in a zero, and `dlerror` gives a string after a failed `dlopen`.
    unsafe {
        if libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
    }
    Ok(())
}

#[cfg(feature = "mpi")]
pub fn text_until_zero(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}
