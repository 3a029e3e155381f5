//! How a rank ends: with a record of the signal that killed it, and never after its driver.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::OnceLock;

use super::link::Peers;

static PEERS: OnceLock<&'static Peers> = OnceLock::new();

/// Last words would otherwise be lost in the launcher, which is killed with the ranks.
pub fn redirect_output(path: &Path) -> io::Result<()> {
    let file = File::options().append(true).create(true).open(path)?;
    for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(file.as_raw_fd(), stream) };
    }
    Ok(())
}

pub fn record_crashes(peers: &'static Peers) {
    PEERS.get_or_init(|| peers);
    let signals = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
    let stack = Vec::leak(vec![0_u8; 1 << 17]);
    // SAFETY: the structures are valid when zeroed, and the stack is never freed. The first
    // backtrace loads a library, which must not happen in a handler.
    unsafe {
        libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1);
        let stack =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        libc::sigaltstack(&stack, std::ptr::null_mut());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_crash as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in signals {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_crash(signal: c_int) {
    let mut frames = [std::ptr::null_mut(); 24];
    // SAFETY: `frames` has the length given, and none of these calls allocates.
    unsafe {
        let depth = libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int);
        libc::backtrace_symbols_fd(frames[1..].as_ptr(), depth - 1, libc::STDERR_FILENO);
    }
    if let Some(peers) = PEERS.get() {
        peers.own().signal.set(signal as u64);
        peers.linger();
    }
    exit_now(128 + signal);
}

pub fn exit_now(status: c_int) -> ! {
    // SAFETY: this runs no code that could block.
    unsafe { libc::_exit(status) }
}

/// A rank stuck inside MPI would not notice that the driver has gone, so a thread watches.
pub fn exit_when_closed(socket: File) {
    std::thread::spawn(move || {
        let mut watch =
            libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: `watch` is one valid entry.
        while unsafe { libc::poll(&mut watch, 1, -1) } <= 0 {}
        exit_now(1);
    });
}
