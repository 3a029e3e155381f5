//! How much more memory a rank's limits let it map. A library seldom says that it has run out.

/// The limits on address space and on data, each with its column in `/proc/self/statm`.
pub struct MemoryLimits(Vec<(u64, usize)>);

impl MemoryLimits {
    pub fn of_this_process() -> Self {
        let in_force = |(resource, column)| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: `limit` can be written.
            unsafe { libc::getrlimit(resource, &mut limit) };
            (limit.rlim_cur != libc::RLIM_INFINITY).then_some((limit.rlim_cur, column))
        };
        Self(
            [(libc::RLIMIT_AS, 0), (libc::RLIMIT_DATA, 5)]
                .into_iter()
                .filter_map(in_force)
                .collect(),
        )
    }

    /// `None` if there is no limit.
    pub fn headroom(&self) -> Option<u64> {
        let left = |&(limit, column): &(u64, usize)| {
            let pages = std::fs::read_to_string("/proc/self/statm").ok()?;
            let pages: u64 = pages.split(' ').nth(column)?.parse().ok()?;
            // SAFETY: this only reads a constant.
            let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
            Some(limit.saturating_sub(pages * page_bytes))
        };
        self.0.iter().filter_map(left).min()
    }
}
