//! The synchronization around an access.
//!
//! A target fills and checks its window only where the separate memory model allows it: outside
//! active epochs, or under a lock on itself.

use layerfuzz_rank::script::{Arg, Handle, HandleKind, Instruction, Script};

use crate::area::transfer::Calls;
use crate::calls::{Flush, Synchronization};
use crate::model::{Accesses, Flag};
use crate::script::{FLAG, barrier, call, constant, int, ints, polled, window};

/// One member's part in the epoch.
struct Part<'a> {
    accesses: &'a Accesses<'a>,
    member: usize,
    window: Arg,
    /// The member whose window it accesses, and those that access its own.
    target: Option<usize>,
    origins: Vec<usize>,
}

pub fn open(accesses: &Accesses<'_>, member: usize, calls: &mut Calls) {
    let part = Part::new(accesses, member);
    let sync = accesses.transfer.access().sync;
    if sync.is_passive() {
        calls.before_fill.extend(part.lock_own());
        calls.start.extend(part.unlock_own().into_iter().chain(part.barrier()));
    }
    let lock = |kind| {
        let with = |to| [constant(kind), int(to), part.assertion("MPI_MODE_NOCHECK")];
        part.target.map(|to| part.call("MPI_Win_lock", with(to)))
    };
    match sync {
        Synchronization::Fence => {
            calls.start.push(part.call("MPI_Win_fence", [part.assertion("MPI_MODE_NOPRECEDE")]));
        }
        Synchronization::Pscw => {
            calls.start.extend(part.open_with("MPI_Win_post", &part.origins));
            calls.start.extend(part.barrier().filter(|_| accesses.transfer.has(Flag::Asserts)));
            calls.start.extend(part.open_with("MPI_Win_start", part.target.as_slice()));
        }
        Synchronization::Lock => calls.start.extend(lock("MPI_LOCK_EXCLUSIVE")),
        Synchronization::LockShared => calls.start.extend(lock("MPI_LOCK_SHARED")),
        Synchronization::LockAll => {
            calls.start.push(part.call("MPI_Win_lock_all", [part.assertion("MPI_MODE_NOCHECK")]));
        }
    }
}

/// Each buffer is checked as early as the standard allows. `sharing` follows the epoch's end.
pub fn close(accesses: &Accesses<'_>, member: usize, sharing: Script, calls: &mut Calls) {
    let (part, transfer) = (Part::new(accesses, member), accesses.transfer);
    let (sync, flush) = (transfer.access().sync, transfer.access().flush);
    calls.finish.extend(part.flush());
    let is_done_locally =
        (flush != Flush::None || transfer.form.has_request()) && sharing.is_empty();
    let is_done_at_target = is_done_locally && matches!(flush, Flush::Target | Flush::All);
    if is_done_at_target && sync == Synchronization::LockAll {
        calls.between_checks.extend(part.barrier());
        calls.between_checks.extend(part.is_target().then(|| part.call("MPI_Win_sync", [])));
        calls.after_checks.extend(part.close().into_iter().chain(part.barrier()));
        return;
    }
    if is_done_locally {
        calls.between_checks.extend(part.close());
    } else {
        calls.finish.extend(part.close().into_iter().chain(sharing));
    }
    if sync.is_passive() {
        calls.between_checks.extend(part.barrier().into_iter().chain(part.lock_own()));
        calls.after_checks.extend(part.unlock_own());
    }
}

impl<'a> Part<'a> {
    fn new(accesses: &'a Accesses<'a>, member: usize) -> Self {
        Self {
            accesses,
            member,
            window: Arg::Value(window(accesses.transfer.comm)),
            target: accesses.origin(member).map(|origin| origin.target),
            origins: accesses.origins_of(member).map(|origin| origin.member).collect(),
        }
    }

    fn is_target(&self) -> bool {
        !self.origins.is_empty()
    }

    /// The window is the last argument.
    fn call<const N: usize>(&self, function: &str, args: [Arg; N]) -> Instruction {
        call(function, args.into_iter().chain([self.window.clone()]))
    }

    fn assertion(&self, name: &str) -> Arg {
        if self.accesses.transfer.has(Flag::Asserts) { constant(name) } else { int(0) }
    }

    fn barrier(&self) -> Option<Instruction> {
        barrier(self.accesses.comm)
    }

    fn lock_own(&self) -> Option<Instruction> {
        let args = [constant("MPI_LOCK_EXCLUSIVE"), int(self.member), int(0)];
        self.is_target().then(|| self.call("MPI_Win_lock", args))
    }

    fn unlock_own(&self) -> Option<Instruction> {
        self.is_target().then(|| self.call("MPI_Win_unlock", [int(self.member)]))
    }

    /// Posts or starts with a group of these members.
    fn open_with(&self, function: &str, members: &[usize]) -> Script {
        let open = |group| self.call(function, [group, self.assertion("MPI_MODE_NOCHECK")]);
        if members.is_empty() {
            let is_made = self.accesses.transfer.has(Flag::EmptyGroups);
            return Vec::from_iter(is_made.then(|| open(constant("MPI_GROUP_EMPTY"))));
        }
        let [whole, part] = [0, 1].map(|index| Handle(HandleKind::Group, index));
        let chosen = [int(members.len()), ints(members.iter().copied()), Arg::Pointer(part)];
        vec![
            call("MPI_Win_get_group", [self.window.clone(), Arg::Pointer(whole)]),
            call("MPI_Group_incl", [Arg::Value(whole)].into_iter().chain(chosen)),
            open(Arg::Value(part)),
            call("MPI_Group_free", [Arg::Pointer(whole)]),
            call("MPI_Group_free", [Arg::Pointer(part)]),
        ]
    }

    fn flush(&self) -> Option<Instruction> {
        let target = int(self.target?);
        Some(match self.accesses.transfer.access().flush {
            Flush::None => return None,
            Flush::Target => self.call("MPI_Win_flush", [target]),
            Flush::All => self.call("MPI_Win_flush_all", []),
            Flush::Local => self.call("MPI_Win_flush_local", [target]),
            Flush::LocalAll => self.call("MPI_Win_flush_local_all", []),
        })
    }

    fn close(&self) -> Script {
        let transfer = self.accesses.transfer;
        match transfer.access().sync {
            // Without this assertion, a later passive epoch could be read as lying in a fence epoch.
            Synchronization::Fence => {
                vec![self.call("MPI_Win_fence", [constant("MPI_MODE_NOSUCCEED")])]
            }
            Synchronization::Pscw => {
                let all = transfer.has(Flag::EmptyGroups);
                let complete =
                    (all || self.target.is_some()).then(|| self.call("MPI_Win_complete", []));
                let wait = (all || self.is_target()).then(|| match transfer.has(Flag::Poll) {
                    true => polled("MPI_Win_test", [self.window.clone(), Arg::Pointer(FLAG)]),
                    false => self.call("MPI_Win_wait", []),
                });
                complete.into_iter().chain(wait).collect()
            }
            Synchronization::Lock | Synchronization::LockShared => {
                Vec::from_iter(self.target.map(|to| self.call("MPI_Win_unlock", [int(to)])))
            }
            Synchronization::LockAll => vec![self.call("MPI_Win_unlock_all", [])],
        }
    }
}
