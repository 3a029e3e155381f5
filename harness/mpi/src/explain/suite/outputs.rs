//! Compares what a program prints on different stacks.
//!
//! Ranks print in any order, times change from run to run, and the order of a float reduction is
//! free. None of these counts as a difference.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::{EitherOrBoth, Itertools};
use regex::Regex;

/// Floats agree if they differ by less than this share of the larger, or by less than [`NOISE`].
const TOLERANCE: f64 = 1e-4;
const NOISE: f64 = 1e-6;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"-?\b(0x[0-9a-f]+|\d+(\.\d*)?([eEdD][-+]?\d+)?)|-?\.\d+")
        .expect("the pattern is fixed")
});
/// Lines about the library or the clock, and not about the results.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)open ?mpi|mpich|version|\btimes?\b|elapsed|seconds|\bsecs?\b|flops|\d ?[mµun]?s\b|/s\b")
        .expect("the pattern is fixed")
});

/// A line without its numbers.
fn shape(line: &str) -> String {
    NUMBER.replace_all(line, "#").split_whitespace().join(" ")
}

fn lines(output: &str) -> Vec<&str> {
    let lines =
        output.lines().map(str::trim).filter(|it| !it.is_empty() && !INCIDENTAL.is_match(it));
    lines.sorted_by_cached_key(|line| (shape(line), *line)).collect()
}

fn agree(one: &str, other: &str) -> bool {
    let are_close = |(a, b): (regex::Match<'_>, regex::Match<'_>)| {
        let is_float = [a, b].iter().any(|it| it.as_str().contains(['.', 'e', 'E']));
        let [x, y] = [a, b]
            .map(|it| it.as_str().replace(['d', 'D'], "e").parse::<f64>().unwrap_or(f64::NAN));
        a.as_str() == b.as_str()
            || is_float && (x - y).abs() <= NOISE.max(TOLERANCE * x.abs().max(y.abs()))
    };
    shape(one) == shape(other) && NUMBER.find_iter(one).zip(NUMBER.find_iter(other)).all(are_close)
}

/// The pairs of lines that differ. A line that only one output has is paired with an empty one.
pub fn differences<'a>(one: &'a str, other: &'a str) -> Vec<[&'a str; 2]> {
    let paired = lines(one).into_iter().merge_join_by(lines(other), |a, b| shape(a).cmp(&shape(b)));
    let differing = paired.filter(|pair| !matches!(pair, EitherOrBoth::Both(a, b) if agree(a, b)));
    differing.map(|pair| pair.or_default().into()).collect()
}

/// The first difference between two stacks in lines that each prints the same way twice.
pub fn lasting_difference<'a>(
    [one, one_again]: [&'a str; 2],
    [other, other_again]: [&'a str; 2],
) -> Option<[&'a str; 2]> {
    // No tolerance here: two readings of a clock agree in their first digits.
    let changing = [(one, one_again), (other, other_again)].map(|(first, second)| {
        &BTreeSet::from_iter(lines(first)) ^ &BTreeSet::from_iter(lines(second))
    });
    let noisy = BTreeSet::from_iter(changing.into_iter().flatten().map(shape));
    differences(one, other)
        .into_iter()
        .find(|pair| pair.iter().all(|it| !noisy.contains(&shape(it))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_result_that_stays_different_counts() {
        let first = "rank 1: 4.0000001\nrank 0: 3\nMPICH 4\npid 17\nresidual 1.2E-16";
        let second = "rank 0: 3\r\nrank 1: 4.0\nOpen MPI 5\npid 99\nresidual 3.0E-15";
        let again = first.replace("pid 17", "pid 18");
        assert_eq!(lasting_difference([first, &again], [second, second]), None);
        let wrong = second.replace(": 3", ": 4");
        assert_eq!(
            lasting_difference([first, &again], [&wrong, &wrong]),
            Some(["rank 0: 3", "rank 0: 4"])
        );
        assert_eq!(lasting_difference(["at 0.0"; 2], ["at 1890.28", "at 1890.31"]), None);
        assert_eq!(differences("a\nb", "a"), [["b", ""]]);
    }
}
