//! How a rank ends: with a record of what ended it, and never after its driver.
//!
//! A dying rank waits for the driver to let it go, since the launcher would otherwise kill the
//! others. So a rank that vanishes without a record was killed from outside.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::connection::{Peers, exit_now};
use crate::board::Death;

const CRASH_SIGNALS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP];

struct Rank {
    peers: &'static Peers,
    socket: RawFd,
    /// A child that the library forks has another.
    pid: u32,
}

static RANK: OnceLock<Rank> = OnceLock::new();
static HAS_FINISHED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// In `exits.c`.
    static mut layerfuzz_before_exit: Option<extern "C" fn()>;
}

/// `socket` is the one to the driver, and must stay open.
pub fn record_deaths(peers: &'static Peers, socket: RawFd) {
    RANK.get_or_init(|| Rank { peers, socket, pid: std::process::id() });
    let stack = Vec::leak(vec![0_u8; 1 << 17]);
    // SAFETY: the structures are valid when zeroed, the stack is never freed, and nothing else
    // writes the hook. The first backtrace loads a library, which must not happen in a handler.
    unsafe {
        libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1);
        let stack =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        libc::sigaltstack(&stack, std::ptr::null_mut());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_crash as extern "C" fn(_, _, _) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_SIGINFO | libc::SA_NODEFER;
        for signal in CRASH_SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        libc::atexit(on_exit);
        layerfuzz_before_exit = Some(on_exit);
    }
}

/// From now on, an exit is the worker's own.
pub fn finish() {
    HAS_FINISHED.store(true, Ordering::Relaxed);
}

fn serving_rank() -> Option<&'static Rank> {
    RANK.get()
        .filter(|rank| rank.pid == std::process::id() && !HAS_FINISHED.load(Ordering::Relaxed))
}

extern "C" fn on_exit() {
    if let Some(rank) = serving_rank() {
        rank.peers.own().set_death(Death::Exit);
        rank.await_release();
    }
}

extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(rank) = serving_rank() else { exit_now(128 + signal) };
    let status = rank.peers.own();
    // Unwinding a damaged stack can crash again, and comes back here.
    if status.death().is_none() {
        // SAFETY: the kernel passes a valid structure.
        let (code, sender) = unsafe { ((*info).si_code, (*info).si_pid()) };
        status.signal.set(signal as u64);
        status.set_death(match code {
            libc::SI_USER | libc::SI_QUEUE if sender as u32 != rank.pid => Death::SignalFromOutside,
            libc::BUS_ADRERR if signal == libc::SIGBUS => Death::UnbackedPage,
            _ => Death::Crash,
        });
        let mut frames = [std::ptr::null_mut(); 24];
        // SAFETY: `frames` has the length given, and none of these calls allocates.
        unsafe {
            let depth = libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int);
            libc::backtrace_symbols_fd(frames[1..].as_ptr(), depth - 1, libc::STDERR_FILENO);
        }
    }
    rank.await_release();
}

impl Rank {
    /// Tells the driver that no answer will come. It is safe in a signal handler.
    fn await_release(&self) -> ! {
        self.peers.await_heartbeat();
        // SAFETY: the socket is open.
        unsafe { libc::shutdown(self.socket, libc::SHUT_WR) };
        exit_on_hangup(self.socket)
    }
}

/// A rank stuck inside MPI would not notice that the driver has gone, so a thread watches.
pub fn exit_when_closed(socket: File) -> io::Result<()> {
    let watcher = std::thread::Builder::new().spawn(move || exit_on_hangup(socket.as_raw_fd()));
    watcher.map(drop).map_err(|error| io::Error::other(format!("cannot start a thread: {error}")))
}

fn exit_on_hangup(socket: RawFd) -> ! {
    let mut watch = libc::pollfd { fd: socket, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: `watch` is one valid entry.
    while unsafe { libc::poll(&mut watch, 1, -1) } <= 0 {}
    exit_now(1)
}
