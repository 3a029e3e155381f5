//! A lone rank inside another program, which loads this crate as a shared library.

use std::cell::RefCell;
use std::ffi::c_void;

use super::connection::Peers;
use super::runtime::{Linked, Runtime};
use super::serve::Server;
use crate::board::Board;
use crate::protocol::{self, Reply};

thread_local! {
    static SERVER: RefCell<Server> = RefCell::new(start());
}

fn start() -> Server {
    Linked::start();
    Server::new(Peers::new(Board::private().expect("a page can be mapped"), None, 0, 1))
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
    let sent = protocol::receive(&mut request)
        .and_then(|request| SERVER.with_borrow_mut(|server| server.answer(request, &mut bytes)));
    sent.expect("the driver and the worker come from one source");
    // SAFETY: the bytes outlive the call.
    unsafe { reply(context, bytes.as_ptr(), bytes.len()) };
}
