//! A pool: ranks that were launched with some settings, and stay alive from case to case.

mod batch;
mod hang;
mod interference;
mod listener;
mod outcome;
mod stacks;
mod start;
mod timeouts;
mod tracing;

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use layerfuzz_core::process::{self, Supervised};
use layerfuzz_core::scratch::TempDir;
use layerfuzz_rank::board::Board;
use layerfuzz_rank::protocol::{self, Request, STACK_LINE};
use layerfuzz_rank::shared_memory;
use rustix::event::{PollFd, Timespec, poll};
use rustix::process::{Pid, Signal};

pub use self::batch::BatchResult;
use self::listener::{Connection, Listener};
pub use self::outcome::{Ending, Outcome};
pub use self::stacks::CallStack;
pub use self::timeouts::Purpose;
pub use self::tracing::Trace;
use self::tracing::Tracing;
use super::Cores;
use crate::model::Settings;

/// The site of a failure in which the library wrote beside a heap block of its own.
pub const HEAP_SITE: &str = "heap";

/// How often a waiting driver looks at the board.
const TICK: Duration = Duration::from_millis(10);

pub struct Pool {
    // Dropped in this order: the ranks exit when their sockets close.
    ranks: Vec<Connection>,
    launcher: Supervised,
    size: usize,
    /// Closed once all ranks are in.
    listener: Option<Listener>,
    board: Arc<Board>,
    /// What the ranks and the launcher print.
    output: File,
    folder: TempDir,
    /// For MPI's files, where the user has named a folder.
    _files: Option<TempDir>,
    /// What must be removed by hand, where no namespace does it.
    leftovers: Option<Vec<PathBuf>>,
    /// How long the launcher gets to clean up, once it is asked to end.
    exit_timeout: Duration,
    pub settings: Settings,
    /// How many edges the library counts.
    pub edges: usize,
    cases: u32,
    /// How many of the interned names the ranks have.
    names_sent: usize,
    /// The upper libraries that the ranks have loaded.
    loaded: Vec<PathBuf>,
    tracing: Option<Tracing>,
    /// Whether the next batch gets a new copy of the world, and how many have had one.
    renews_world: bool,
    renewals: u32,
}

impl Pool {
    pub fn is_unused(&self) -> bool {
        self.cases == 0
    }

    /// It has been launched, and [`Self::ready`] has yet to wait for its ranks.
    pub fn is_starting(&self) -> bool {
        self.listener.is_some()
    }

    pub fn confine_to(&self, cores: &Cores) {
        let pids = self.ranks.iter().filter_map(|rank| Pid::from_raw(rank.pid?));
        pids.for_each(|pid| cores.confine(Some(pid)));
    }

    /// Lets later plans run on a new copy of the world, where they meet no left-over message. That
    /// is far cheaper than a launch. Says whether it may be done once more.
    pub fn renew_world(&mut self) -> bool {
        // The old copies are not freed, since their contexts would be used again.
        const MOST_RENEWALS: u32 = 40;
        (self.renews_world, self.renewals) = (true, self.renewals + 1);
        self.renewals <= MOST_RENEWALS
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Puts one question to every rank.
    pub fn ask<T: protocol::Message>(&mut self, request: &Request) -> Result<Vec<T>> {
        self.ranks
            .iter_mut()
            .try_for_each(|rank| protocol::send(rank.stream.get_mut(), request))?;
        let answers = self.ranks.iter_mut().map(|rank| protocol::receive(&mut rank.stream));
        answers
            .collect::<Result<_, _>>()
            .map_err(|_| anyhow!("a rank gave no answer\n{}", self.last_output()))
    }

    /// Lets finalized ranks exit by themselves, which is when profiling builds write their counts.
    pub fn await_exit(&self, timeout: Duration) {
        let deadline = Instant::now() + timeout;
        while self.launcher.ending().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(
            &fs::read(self.folder.path().join(protocol::OUTPUT)).unwrap_or_default(),
        )
        .into_owned()
    }

    /// The output without the stacks that the worker writes for the driver.
    pub fn printed(&self) -> String {
        self.output().split_inclusive('\n').filter(|line| !line.starts_with(STACK_LINE)).collect()
    }

    fn last_output(&self) -> String {
        const MOST_LINES: usize = 60;
        let output = self.output();
        let is_noise = |line: &&str| {
            line.is_empty()
                || line.ends_with("cannot be applied.")
                || ["User set collective", STACK_LINE].iter().any(|it| line.starts_with(it))
        };
        let lines = Vec::from_iter(output.lines().filter(|line| !is_noise(line)));
        // A sanitizer's report starts with what matters most.
        let report = lines.iter().position(|line| line.contains("ERROR: AddressSanitizer"));
        let first = report.unwrap_or(lines.len().saturating_sub(MOST_LINES));
        lines[first..lines.len().min(first + MOST_LINES)].join("\n")
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let Some(mut leftovers) = self.leftovers.take() else {
            // That is the first process in the namespaces, and all others go with it.
            self.launcher.kill_children();
            return self.await_exit(self.exit_timeout);
        };
        leftovers
            .extend(self.ranks.iter().flat_map(|rank| rank.pid).flat_map(shared_memory::files_of));
        self.ranks.clear();
        // A launcher that is asked can take its daemons and files with it.
        self.launcher.signal(Signal::TERM);
        self.await_exit(self.exit_timeout);
        for file in leftovers {
            let _ = fs::remove_file(file);
        }
    }
}

/// The entries that can be read, after at most one tick.
fn ready(entries: &mut [PollFd<'_>]) -> Result<Vec<usize>> {
    process::ensure_not_cancelled()?;
    match poll(entries, Some(&Timespec::try_from(TICK)?)) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok((0..entries.len()).filter(|index| !entries[*index].revents().is_empty()).collect())
}
