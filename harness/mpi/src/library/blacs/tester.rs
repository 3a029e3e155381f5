//! The BLACS tester, `xCbtest`, as distributions install it.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use layerfuzz_core::Outcome;
use regex::Regex;

const INPUTS: [&str; 4] = ["bt.dat", "sdrv.dat", "bsbr.dat", "comb.dat"];

/// The tester's path, once its input is in `scratch`, where it must run. `library` is the
/// ScaLAPACK of an MPI such as `openmpi`.
pub fn prepare(library: Option<&Path>, product: &str, scratch: &Path) -> Result<Option<String>> {
    let libraries = library.and_then(Path::parent);
    let folder = libraries.map(|folder| folder.join(format!("scalapack/{product}-tests/BLACS")));
    let Some(folder) = folder.filter(|folder| folder.join("xCbtest").exists()) else {
        return Ok(None);
    };
    for input in INPUTS {
        std::fs::copy(folder.join(input), scratch.join(input))?;
    }
    Ok(Some(folder.join("xCbtest").display().to_string()))
}

/// The tester ends with a deliberate abort, so its exit status says nothing.
pub fn read_summary(output: &str) -> (Outcome, String) {
    static COUNTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"PASSED ALL\s*(\d+) TESTS|(\d+) PASSED,\s*\d+ SKIPPED,\s*(\d+) FAILED")
            .expect("the pattern is fixed")
    });
    let (mut passed, mut failed) = (0, 0);
    for found in COUNTS.captures_iter(output) {
        let number = |group| {
            found.get(group).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0_u64)
        };
        (passed, failed) = (passed + number(1) + number(2), failed + number(3));
    }
    let counts = format!("{passed} checks passed, {failed} failed");
    let is_finished = output.contains("The final auxiliary test is for BLACS_ABORT");
    if output.lines().any(|line| line.trim_start().starts_with("FAILED")) {
        return (Outcome::Fails, format!("{counts}, and an auxiliary test failed"));
    }
    match (is_finished, failed) {
        (false, _) => (Outcome::Fails, format!("it stopped early: {counts}")),
        (true, 0) => (Outcome::Passes, counts),
        (true, _) => (Outcome::Fails, counts),
    }
}
