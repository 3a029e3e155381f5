//! The worker's side of `red_zones.c`, which notices writes beside the library's heap blocks.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

use super::stacks;
use crate::protocol::{ProblemKind, StackEvent};

const MOST_FRAMES: usize = 12;

#[derive(Default)]
#[repr(C)]
struct Overrun {
    block_bytes: usize,
    offset: isize,
    frames: [usize; MOST_FRAMES],
}

struct Allocator {
    guard: extern "C" fn(frames: c_int),
    take_overrun: extern "C" fn(&mut Overrun, checks_live_blocks: bool) -> bool,
}

/// `None` in the worker's shared library, which leaves the allocator to the program.
static ALLOCATOR: LazyLock<Option<Allocator>> = LazyLock::new(|| {
    // SAFETY: the name ends in a zero.
    let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    let (guard, take_overrun) = (find(c"layerfuzz_guard"), find(c"layerfuzz_take_overrun"));
    // SAFETY: these are the functions' signatures, and a null pointer becomes `None`.
    unsafe {
        Some(Allocator {
            guard: std::mem::transmute::<*mut c_void, Option<_>>(guard)?,
            take_overrun: std::mem::transmute::<*mut c_void, Option<_>>(take_overrun)?,
        })
    }
});

/// From now on, this thread's new blocks get red zones and keep this many frames of their stack.
/// With 0 they get none.
pub fn guard(frames: u8) {
    ALLOCATOR.iter().for_each(|allocator| (allocator.guard)(frames.into()));
}

/// Prints the stack that allocated a damaged block, if there is one. A block is checked when it is
/// freed, or now with `checks_live_blocks`. It is safe in a signal handler.
pub fn take_overrun(rank: usize, checks_live_blocks: bool) -> Option<ProblemKind> {
    let mut overrun = Overrun::default();
    (ALLOCATOR.as_ref()?.take_overrun)(&mut overrun, checks_live_blocks).then(|| {
        stacks::print(rank, StackEvent::Allocation, &overrun.frames);
        let (block_bytes, offset) = (overrun.block_bytes as u64, overrun.offset as i64);
        ProblemKind::HeapOverrun { block_bytes, offset }
    })
}
