//! Reads the place of a crash from what a tool printed: the backtraces of Rust, OCaml, LLVM and
//! gcc, and failed assertions.

use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_core::{Location, StackTrace, shell};
use regex::{Captures, Regex};

use crate::run::tool::regex;

const MAX_FRAMES: usize = 16;

/// One pattern for each way to print a frame.
const FRAME_PATTERNS: [&str; 4] = [
    // Rust
    concat!(
        r"(?m)^ +[0-9]+: +(?:0x\w+ - )?(?<name>\S.*?)(?:::h[0-9a-f]{16})?$",
        r"(?:\n +at (?<file>.+?):(?<line>[0-9]+))?"
    ),
    // OCaml
    concat!(
        r"(?m)^(?:Raised|Re-raised|Called)[a-z ]* (?:at|from) (?<name>\S+)",
        r#" in file "(?<file>[^"]+)".*?, lines? (?<line>[0-9]+)"#
    ),
    // LLVM
    concat!(
        r"(?m)^ *#[0-9]+ 0x\w+ (?<name>[^\s(][^(\n]*?)(?:\(.*?)?",
        r"(?: (?<file>\S+?):(?<line>[0-9]+):[0-9]+)?$"
    ),
    // gcc
    r"(?m)^0x\w+ (?<name>[^\s(][^(\n]*).*(?:\n\t(?<file>.+):(?<line>[0-9]+))?",
];

/// Messages that name a place themselves, each with what it says about that place.
const MESSAGE_PATTERNS: [(&str, &str); 4] = [
    (
        r"internal compiler error: in (?<name>\S+), at (?<file>\S+):(?<line>[0-9]+)",
        "the internal compiler error is raised here",
    ),
    (
        r"(?<file>\S+):(?<line>[0-9]+): (?:[^(\n]* )?[*&]?(?<name>[\w:~]+)(?:\(.*)?: Assertion",
        "an assertion fails here",
    ),
    (r"during \w+ pass: (?<name>\S+)", "the pass that was running at the crash"),
    (r"(?s).*Running pass '(?<name>[^']+)'", "the pass that was running at the crash"),
];

/// Frames that report a crash or call the crashing code, and so are never its place.
const MACHINERY: &str = r"(?x)^<?(
    (std|core|alloc|rust_begin_unwind|__rustc|layerfuzz_(engines|float))\b | Stdlib | llvm::sys::
    | (llvm::)?(report_fatal_error|llvm_unreachable|CrashRecoveryContext)
    | (abort|raise|gsignal|pthread_kill|fancy_abort|internal_error|crash_signal|SignalHandler)$
    | __(libc|GI|assert|restore|pthread|rust) | diagnostic_ | <?unknown>)";

fn location(found: &Captures<'_>, evidence: &str) -> Location {
    let group = |name| found.name(name).map(|it| it.as_str());
    // The folder that a crate was unpacked in means nothing on another machine.
    let in_crate = |path: &str| match path.split_once("/registry/src/") {
        Some((_, rest)) => rest.split_once('/').map_or(rest, |(_, path)| path).to_owned(),
        None => shell::hide_home(path),
    };
    Location {
        function: group("name").unwrap_or_default().trim().to_owned(),
        file: group("file").map(in_crate),
        line: group("line").and_then(|line| line.parse().ok()),
        evidence: evidence.to_owned(),
    }
}

/// The innermost comes first.
fn frames(output: &str) -> Vec<Location> {
    static FRAMES: LazyLock<[Regex; 4]> = LazyLock::new(|| FRAME_PATTERNS.map(regex));
    static SKIPPED: LazyLock<Regex> = LazyLock::new(|| regex(MACHINERY));
    static PANIC: LazyLock<Regex> =
        LazyLock::new(|| regex(r"panicked at (?<file>\S+?):(?<line>[0-9]+)"));
    let found = FRAMES.iter().flat_map(|pattern| pattern.captures_iter(output));
    let frames = found.map(|frame| location(&frame, "a caller in the backtrace"));
    let mut frames = Vec::from_iter(frames.filter(|frame| !SKIPPED.is_match(&frame.function)));
    if let Some(innermost) = frames.first_mut() {
        innermost.evidence = "the innermost function in the backtrace".to_owned();
        // A Rust program without debug information still knows the line of its panic.
        if let Some(panic) = PANIC.captures(output).filter(|_| innermost.file.is_none()) {
            Location { file: innermost.file, line: innermost.line, .. } = location(&panic, "");
        }
    }
    frames
}

/// The likeliest comes first.
pub fn locations(output: &str) -> Vec<Location> {
    let named = MESSAGE_PATTERNS.iter().filter_map(|(pattern, evidence)| {
        Some(location(&regex(pattern).captures(output)?, evidence))
    });
    let (with_line, passes): (Vec<_>, Vec<_>) = named.partition(|it| it.line.is_some());
    let mut frames = frames(output).into_iter();
    let all = with_line.into_iter().chain(frames.next()).chain(passes).chain(frames);
    all.unique_by(|it| it.function.clone()).collect()
}

pub fn stack_trace(output: &str) -> Option<StackTrace> {
    let text = |Location { function, file, line, .. }| match file.zip(line) {
        Some((file, line)) => format!("{function} at {file}:{line}"),
        None => function,
    };
    let frames = Vec::from_iter(frames(output).into_iter().take(MAX_FRAMES).map(text));
    (!frames.is_empty()).then(|| StackTrace { title: "at the crash".to_owned(), frames })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file in the folder starts with the places that are expected, and then an empty line.
    #[test]
    fn each_log_gives_the_places_at_its_head() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/crashes");
        let paths = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
        for path in &paths {
            let text = std::fs::read_to_string(path).unwrap();
            let (expected, log) = text.split_once("\n\n").unwrap();
            let mut found = locations(log).into_iter().take(3).map(|it| match it.file {
                Some(file) => format!("{} {file}:{}", it.function, it.line.unwrap()),
                None => it.function,
            });
            assert_eq!(found.join("\n"), expected, "{path:?}");
        }
        assert!(paths.len() >= 5);
    }

    #[test]
    fn an_ordinary_error_names_no_place() {
        let output = "program.c:3:5: error: redefinition of 'x'\n    3 | int x;\n";
        assert_eq!((locations(output), stack_trace(output)), (Vec::new(), None));
    }
}
