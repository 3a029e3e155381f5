//! Whether this machine has room for a message past 2 GiB.

use std::fs;

use rustix::process::{Resource, getrlimit};

/// The largest message of a plan that tests such sizes, and what its buffers may add up to.
pub const HUGE_MESSAGE: u64 = (2 << 30) + (1 << 20);
pub const HUGE_BUDGET: u64 = 2 * HUGE_MESSAGE + (16 << 20);
/// For two ranks, the library's own copies, and a reproducer on two stacks at once.
const NEEDED: u64 = 20 << 30;

pub fn allows_huge_messages() -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let available = read("/proc/meminfo").lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    });
    let of_containers =
        ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let of_containers = of_containers.map(|path| read(path).trim().parse().ok());
    let of_process = [Resource::As, Resource::Data].map(|it| getrlimit(it).current);
    let mut limits = of_containers.into_iter().chain(of_process).flatten();
    available.is_some_and(|kib| kib << 10 >= NEEDED) && limits.all(|limit| limit >= NEEDED)
}
