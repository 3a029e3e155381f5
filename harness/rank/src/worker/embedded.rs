//! A lone rank inside another program, which loads this crate as a shared library.

use std::cell::RefCell;
use std::ffi::c_void;

use super::link::Peers;
use super::machine::Machine;
use crate::board::Board;
use crate::protocol::{self, Reply, Request};

thread_local! {
    static MACHINE: RefCell<Machine> = RefCell::new(start());
}

fn start() -> Machine {
    std::mem::forget(mpi::initialize().expect("MPI starts only once"));
    Machine::new(Peers::new(Board::private().expect("a page can be mapped"), None, 0, 1))
}

/// See [`protocol::Embedded`].
///
/// # Safety
///
/// `request` must point to `length` bytes, and every call must come from one thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn layerfuzz_embedded(
    request: *const u8,
    length: usize,
    reply: Reply,
    context: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let mut request = unsafe { std::slice::from_raw_parts(request, length) };
    let mut bytes = Vec::new();
    let sent = MACHINE.with_borrow_mut(|machine| match protocol::receive(&mut request)? {
        Request::Run { case, script, keep_bytes } => {
            protocol::send(&mut bytes, &machine.run(case, &script, keep_bytes))
        }
        Request::Survey { functions } => protocol::send(&mut bytes, &super::survey(functions)),
        Request::Load(path) => protocol::send(&mut bytes, &super::foreign::load(&path)),
    });
    sent.expect("the driver and the worker come from one source");
    // SAFETY: the bytes outlive the call.
    unsafe { reply(context, bytes.as_ptr(), bytes.len()) };
}
