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
use super::{red_zones, stacks, tracer};
use crate::board::Death;
use crate::protocol::StackEvent;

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
    stacks::prepare();
    // SAFETY: the structures are valid when zeroed, the stack is never freed, and nothing else
    // writes the hook.
    unsafe {
        let stack =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        libc::sigaltstack(&stack, std::ptr::null_mut());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_crash as extern "C" fn(_, _, _) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_SIGINFO | libc::SA_NODEFER;
        for signal in CRASH_SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        action.sa_sigaction = on_sample as extern "C" fn(_, _, _) as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGVTALRM, &action, std::ptr::null_mut());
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
        rank.print_last_stacks(None);
        rank.await_release();
    }
}

extern "C" fn on_crash(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let counter = program_counter(context);
    if let Some(start) = (signal == libc::SIGTRAP).then(|| tracer::hit(*counter)).flatten() {
        return *counter = start;
    }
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
        rank.print_last_stacks(Some(*counter));
    }
    rank.await_release();
}

extern "C" fn on_sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if let Some(rank) = serving_rank() {
        stacks::print_current(rank.peers.rank, StackEvent::Sample, Some(*program_counter(context)));
    }
}

/// Where the thread goes on once the handler that was given `context` returns.
fn program_counter<'a>(context: *mut c_void) -> &'a mut usize {
    // SAFETY: the kernel passes a valid structure, and a register is as wide as an address.
    unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext;
        #[cfg(target_arch = "x86_64")]
        let counter = &raw mut registers.gregs[libc::REG_RIP as usize];
        #[cfg(target_arch = "aarch64")]
        let counter = &raw mut registers.pc;
        #[cfg(target_arch = "riscv64")]
        let counter = &raw mut registers.__gregs[0];
        #[cfg(target_arch = "powerpc64")]
        let counter = &raw mut registers.gp_regs[32];
        &mut *counter.cast()
    }
}

impl Rank {
    fn print_last_stacks(&self, interrupted: Option<usize>) {
        red_zones::guard(0);
        stacks::print_current(self.peers.rank, StackEvent::Death, interrupted);
        red_zones::take_overrun(self.peers.rank, true);
    }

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
