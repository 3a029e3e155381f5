//! Detects that a case was ended by the machine and not by the target, through a signal from
//! outside or a resource limit.

use std::sync::LazyLock;

use regex::Regex;
use rustix::process::{Resource, Signal, getrlimit};

use super::process::Ending;

const MIB: u64 = 1 << 20;

/// Signals that no fault in a program's own code raises, with what each means.
const OUTSIDE_SIGNALS: [(Signal, &str); 10] = [
    (Signal::KILL, "killed from outside, as when memory runs out"),
    (Signal::TERM, "killed from outside by SIGTERM"),
    (Signal::INT, "killed from outside by SIGINT"),
    (Signal::HUP, "killed from outside by SIGHUP"),
    (Signal::QUIT, "killed from outside by SIGQUIT"),
    (Signal::USR1, "killed from outside by SIGUSR1"),
    (Signal::USR2, "killed from outside by SIGUSR2"),
    (Signal::STOP, "stopped from outside"),
    (Signal::XCPU, "ended by the limit on CPU time"),
    (Signal::XFSZ, "ended by the limit on file size"),
];

/// Each limit with its name, its flag in `ulimit`, and that flag's unit.
const LIMITS: [(Resource, &str, char, u64); 6] = [
    (Resource::As, "memory", 'v', 1024),
    (Resource::Data, "memory", 'd', 1024),
    (Resource::Cpu, "CPU time", 't', 1),
    (Resource::Fsize, "file size", 'f', 1024),
    (Resource::Nproc, "processes", 'u', 1),
    (Resource::Nofile, "open files", 'n', 1),
];

/// Every system limits processes and open files, and only a count below this is worth naming.
const USUAL_COUNT: u64 = 1024;

impl Ending {
    /// If something outside the child ended it, describes that in words that can follow "it was". A
    /// shell that wraps the child reports a signal as 128 plus its number.
    pub fn outside_cause(self) -> Option<String> {
        let signal = match self {
            Self::Exited(124) => return Some("ended by a wrapper's timeout".to_owned()),
            Self::Exited(126 | 127) => return Some("not started by its wrapper".to_owned()),
            Self::Exited(status) => status - 128,
            Self::Signalled(signal) => signal,
            Self::TimedOut | Self::Flooded => return None,
        };
        let (_, cause) = OUTSIDE_SIGNALS.iter().find(|(known, _)| known.as_raw() == signal)?;
        Some(with_limits(cause))
    }
}

/// Looks in a tool's output for an exhausted resource or a killed subprocess, and describes it.
pub fn shortage_in(output: &str) -> Option<String> {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            "no space left|quota exceeded|file too large|read-only file system|input/output error",
            "out of memory|memory exhausted|memory full|(cannot|unable to) allocate|bad_alloc",
            r"memory allocation of \d+ bytes failed|failed to map segment|process oom",
            "resource temporarily unavailable|too many open files|(cannot|can't) fork",
            "operation not permitted|permission denied|(time|size) limit exceeded",
            // As `strsignal` spells them. "compilation terminated" follows any fatal error.
            r"(?-i:\b(Killed|Terminated|Hangup)\b)",
        ];
        Regex::new(&format!("(?i){}", signs.join("|"))).expect("the pattern is fixed")
    });
    let sign = SIGNS.find(output)?.as_str();
    Some(with_limits(&format!("the machine got in the way: {sign}")))
}

/// `reason`, followed by the limits that this process and its children are under.
pub fn with_limits(reason: &str) -> String {
    let in_force = LIMITS.iter().filter_map(|&(resource, name, flag, unit)| {
        let is_count = matches!(resource, Resource::Nproc | Resource::Nofile);
        let limit = getrlimit(resource).current.filter(|&it| !is_count || it < USUAL_COUNT)?;
        Some(format!("{name}, ulimit -{flag} {}", limit / unit))
    });
    match Vec::from_iter(in_force).join("; ") {
        limits if limits.is_empty() => reason.to_owned(),
        limits => format!("{reason} (there is a limit on {limits})"),
    }
}

/// A warning if the stack limit is so low that correct programs overflow it.
pub fn small_stack() -> Option<String> {
    let limit = getrlimit(Resource::Stack).current.filter(|&limit| limit < 2 * MIB)?;
    Some(format!("the limit on the stack may be the cause (ulimit -s {})", limit / 1024))
}

/// A warning if the memory limit is so low that correct compilers and engines crash with no
/// message.
pub fn little_memory() -> Option<String> {
    let is_tight = |resource| getrlimit(resource).current.is_some_and(|limit| limit < 1024 * MIB);
    (is_tight(Resource::As) || is_tight(Resource::Data))
        .then(|| with_limits("memory may have run out"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kill_is_told_from_a_crash_also_behind_a_shell() {
        for ending in [Ending::Signalled(9), Ending::Exited(137), Ending::Exited(143)] {
            assert!(ending.outside_cause().unwrap().starts_with("killed from outside"));
        }
        for ending in [Ending::Signalled(11), Ending::Exited(139), Ending::Exited(1)] {
            assert_eq!(ending.outside_cause(), None);
        }
    }

    #[test]
    fn a_drivers_report_of_a_killed_helper_is_no_diagnostic() {
        for output in [
            "gcc: fatal error: Killed signal terminated program cc1",
            "gcc: internal compiler error: CPU time limit exceeded signal terminated program cc1",
            "collect2: fatal error: ld terminated with signal 15 [Terminated]",
            "clang: error: unable to execute command: Killed",
        ] {
            assert!(shortage_in(output).is_some(), "{output}");
        }
        assert_eq!(shortage_in("a.c:1: fatal error: x.h\ncompilation terminated."), None);
    }
}
