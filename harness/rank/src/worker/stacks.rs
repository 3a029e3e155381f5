//! Prints call stacks for the driver, which adds the symbols.
//!
//! All of this is safe in a signal handler. Each stack is one write, so ranks do not interleave.

use std::ffi::{CStr, c_int, c_void};
use std::io::{Cursor, Write};

use crate::protocol::{STACK_LINE, StackEvent};

const MOST_FRAMES: usize = 32;

/// The first backtrace loads a library, which must not happen in a handler.
pub fn prepare() {
    // SAFETY: the array has the length given.
    unsafe { libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1) };
}

/// Prints this thread's stack. `interrupted` is the instruction at which a signal stopped it.
pub fn print_current(rank: usize, event: StackEvent, interrupted: Option<usize>) {
    let mut frames = [0; MOST_FRAMES];
    // SAFETY: the array has the length given, and a pointer is as wide as its elements.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), MOST_FRAMES as c_int) };
    let frames = &mut frames[..depth as usize];
    let first = frames.iter().position(|frame| Some(*frame) == interrupted);
    // Unlike the others, that address is no return address.
    first.into_iter().for_each(|first| frames[first] += 1);
    print(rank, event, &frames[first.unwrap_or(0)..]);
}

/// `frames` are return addresses, the innermost first.
pub fn print(rank: usize, event: StackEvent, frames: &[usize]) {
    let mut line = Cursor::new([0; 8192]);
    // A line that does not fit loses its outer frames.
    let _ = write!(line, "\n{STACK_LINE}\t{rank}\t{}", event as u8);
    for (library, offset) in frames.iter().filter_map(|frame| place(frame.checked_sub(1)?)) {
        let _ = write!(line, "\t{offset:x} ").and_then(|()| line.write_all(library.to_bytes()));
    }
    let length = (line.position() as usize).min(line.get_ref().len() - 1);
    line.get_mut()[length] = b'\n';
    // SAFETY: the buffer holds this many bytes.
    unsafe { libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), length + 1) };
}

/// The file that holds an address, and the offset in it.
fn place(address: usize) -> Option<(&'static CStr, usize)> {
    // SAFETY: the structure is valid when zeroed, and on success it names a loaded file.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address as *const c_void, &mut info) != 0;
        is_known.then(|| (CStr::from_ptr(info.dli_fname), address - info.dli_fbase as usize))
    }
}
