//! Calls into MPI and BLACS by name.
//!
//! Scripts reach some 200 functions, of which each library has only a part. Every argument of
//! each is an integer or a pointer, and on 64-bit Linux those all travel as one word.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::board::{Board, EDGE_BYTES};
use crate::script::{HANDLES, Handle, Kind};
use mpi::ffi;

const _: () = assert!(size_of::<isize>() == 8 && cfg!(target_endian = "little"));

pub const MAX_ARGS: usize = 12;

#[rustfmt::skip]
pub type Function = unsafe extern "C" fn(
    isize, isize, isize, isize, isize, isize, isize, isize, isize, isize, isize, isize,
) -> c_int;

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
/// The arguments must be right for the function. It ignores those past its own.
pub unsafe fn call(function: Function, args: [isize; MAX_ARGS]) -> c_int {
    let [a, b, c, d, e, f, g, h, i, j, k, l] = args;
    // SAFETY: the caller's promise.
    unsafe { function(a, b, c, d, e, f, g, h, i, j, k, l) }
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

pub fn is_finalized() -> bool {
    let mut flag = 0;
    // SAFETY: this may be called at any time.
    unsafe { ffi::MPI_Finalized(&mut flag) };
    flag != 0
}

/// The class of an error code, and its message.
pub fn describe_error(code: c_int) -> (isize, String) {
    let (mut class, mut length, mut text) = (0, 0, [0_u8; 8192]);
    // SAFETY: `text` is longer than any library's MPI_MAX_ERROR_STRING.
    unsafe {
        ffi::MPI_Error_class(code, &mut class);
        ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length);
    }
    (class as isize, text_until_zero(&text))
}

pub fn text_until_zero(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

/// The bytes that a handle takes: 4 in some libraries, and 8 in others.
pub fn width(kind: Kind) -> usize {
    match kind {
        Kind::Comm => size_of::<ffi::MPI_Comm>(),
        Kind::Group => size_of::<ffi::MPI_Group>(),
        Kind::Datatype => size_of::<ffi::MPI_Datatype>(),
        Kind::Op => size_of::<ffi::MPI_Op>(),
        Kind::Request => size_of::<ffi::MPI_Request>(),
        Kind::Int => size_of::<c_int>(),
    }
}

/// # Safety
///
/// `place` must point to a handle of this kind.
pub unsafe fn read_handle(kind: Kind, place: *const u8) -> isize {
    // SAFETY: the caller's promise.
    unsafe {
        match width(kind) {
            4 => place.cast::<i32>().read() as isize,
            _ => place.cast::<isize>().read(),
        }
    }
}

/// An array of each kind of handle, which never moves, as the library may keep its address.
pub struct Handles(*mut u8);

impl Handles {
    pub fn new() -> Self {
        let words = (Kind::Int as usize + 1) * HANDLES;
        Self(Vec::leak(vec![0_u64; words]).as_mut_ptr().cast())
    }

    pub fn address(&self, Handle(kind, index): Handle) -> *mut u8 {
        assert!(usize::from(index) < HANDLES);
        self.0.wrapping_add(kind as usize * HANDLES * 8 + usize::from(index) * width(kind))
    }

    pub fn get(&self, handle: Handle) -> isize {
        // SAFETY: the address lies in the array of the handle's kind.
        unsafe { read_handle(handle.0, self.address(handle)) }
    }

    pub fn set_int(&self, handle: Handle, value: c_int) {
        // SAFETY: every handle is at least as wide and as aligned as an int.
        unsafe { self.address(handle).cast::<c_int>().write(value) };
    }
}
