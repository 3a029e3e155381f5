//! What the kernel says about a process, from `/proc`.

use std::fs;
use std::time::Duration;

/// The kernel's `PF_EXITING`, which is set before a killed process loses its memory and sockets.
const EXITING: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Alive,
    /// By a signal or by a debugger.
    Stopped,
    Dead,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub state: State,
    /// Includes the CPU time of the children that it has waited for.
    pub cpu_time: Duration,
    group: u64,
}

impl Status {
    /// `None` once the process is gone.
    pub fn of(pid: impl std::fmt::Display) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // The second field is the program's name, which may hold spaces.
        let fields = Vec::from_iter(text.rsplit_once(") ")?.1.split(' '));
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let state = match fields[0] {
            _ if field(9)? & EXITING != 0 => State::Dead,
            "T" | "t" => State::Stopped,
            _ => State::Alive,
        };
        let ticks = (14..=17).map(field).sum::<Option<u64>>()?;
        let cpu_time = Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32;
        Some(Self { state, cpu_time, group: field(5)? })
    }

    pub(super) fn of_group(leader: u32) -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        pids.filter_map(Self::of).filter(|status| status.group == u64::from(leader)).collect()
    }
}

/// Not running, and neither stopped nor waiting for a disk.
pub fn is_asleep(pid: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    status.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['S', 'Z']))
}

pub fn with_descendants(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let children = lists.collect::<Vec<_>>().join(" ");
    let children = children.split_whitespace().filter_map(|child| child.parse().ok());
    [pid].into_iter().chain(children.flat_map(with_descendants)).collect()
}
