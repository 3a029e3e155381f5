//! Ways to run a program under which damage to the heap makes it fail.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::Settings;
use crate::run::stack::{Environment, Family, Stack};

const MALLOC_DEBUG: &str = "libc_malloc_debug.so.0";
const VALGRIND: [&str; 4] = ["valgrind", "-q", "--error-exitcode=1", "--undef-value-errors=no"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeapCheck {
    None,
    /// glibc looks at the byte after a block when the block is freed.
    Glibc,
    Valgrind,
}

impl HeapCheck {
    /// A sanitizer checks the heap itself, and bears no other allocator.
    pub fn is_available(self, stack: &Stack) -> bool {
        match self {
            Self::None => true,
            Self::Glibc => stack.sanitizer.is_none(),
            Self::Valgrind => stack.sanitizer.is_none() && which::which(VALGRIND[0]).is_ok(),
        }
    }

    /// All that is set for the ranks.
    pub fn environment(self, stack: &Stack, settings: &Settings) -> Environment {
        let mut env = stack.rank_environment(settings, &[]);
        if self == Self::Glibc {
            let preloads = env.remove("LD_PRELOAD").into_iter().chain([MALLOC_DEBUG.to_owned()]);
            env.insert("LD_PRELOAD".to_owned(), preloads.collect_vec().join(":"));
            env.insert("MALLOC_CHECK_".to_owned(), "3".to_owned());
            // Open MPI's handler of SIGABRT allocates, and so waits for the lock that `free` holds.
            if stack.family == Family::OpenMpi
                || stack.api().description().is_some_and(|it| it.runs_on_ucx)
            {
                env.insert("OMPI_MCA_opal_signal".to_owned(), String::new());
            }
        }
        env
    }

    /// The words that start `program` on a rank.
    pub fn words(self, program: &str) -> Vec<String> {
        let tool = VALGRIND.iter().filter(|_| self == Self::Valgrind);
        tool.chain([&program]).map(ToString::to_string).collect()
    }
}

/// Whether Valgrind reported an invalid access by a rank that was through `MPI_Init`. The dynamic
/// loader reads past its strings whenever it opens a library, which does not count.
pub fn has_invalid_access(output: &str) -> bool {
    let lines = output.lines().filter_map(|line| line.strip_prefix("==")?.split_once("=="));
    let is_invalid_access = |report: &[&str]| {
        let mut frames = report.iter().take_while(|line| !line.starts_with("Address "));
        ["Invalid read", "Invalid write", "Invalid free"].iter().any(|it| report[0].starts_with(it))
            && !frames.any(|frame| frame.contains("_dl_") || frame.contains("ld-linux"))
    };
    let mut started = BTreeSet::new();
    let later = lines.map(|(pid, text)| (pid, text.trim())).filter(|(pid, text)| match *text {
        "started" => !started.insert(*pid),
        _ => started.contains(pid),
    });
    later.into_group_map().values().any(|lines| {
        lines.split(|line| line.is_empty()).filter(|it| !it.is_empty()).any(is_invalid_access)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_invalid_access_after_start_up_counts() {
        let write = "==7== Invalid write of size 4\n==7==    at 0x1: memmove\n==7== \n";
        let loader = "==7== Invalid read of size 8\n==7==    at 0x1: strncmp\n\
            ==7==    by 0x2: _dl_dst_count (dl-load.c:253)\n==7== \n";
        let system_call = "==7== Syscall param writev(vector) points to unaddressable byte(s)\n";
        let table = [
            (format!("==7== started\n{loader}{write}"), true),
            (format!("{write}==7== started\n"), false),
            (format!("==8== started\n{write}"), false),
            (format!("==7== started\n{loader}{system_call}"), false),
        ];
        for (output, expected) in table {
            assert_eq!(has_invalid_access(&output), expected, "{output}");
        }
    }
}
