//! Bisection over versions: where a finding came in, and where it was fixed.
//!
//! Every version is run, since a fault can come and go, and lists of installed versions are short.

use layerfuzz_core::Outcome;

/// Positions in a list of versions, oldest first.
#[derive(Debug, PartialEq, Eq)]
pub struct Bisection {
    pub first_failing: Option<usize>,
    /// The first that passes after one that failed.
    pub first_fixed: Option<usize>,
    pub fails_again: Option<usize>,
}

impl Bisection {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let next =
            |from: Option<usize>, wanted| (from?..outcomes.len()).find(|&i| outcomes[i] == wanted);
        let first_failing = next(Some(0), Outcome::Fails);
        let first_fixed = next(first_failing, Outcome::Passes);
        Self { first_failing, first_fixed, fails_again: next(first_fixed, Outcome::Fails) }
    }
}

#[cfg(test)]
mod tests {
    use Outcome::{Fails, Inconclusive, Passes};

    use super::*;

    #[test]
    fn an_inconclusive_version_is_neither_failing_nor_fixed() {
        let found = Bisection::of(&[Passes, Inconclusive, Fails, Inconclusive, Passes, Fails]);
        let expected =
            Bisection { first_failing: Some(2), first_fixed: Some(4), fails_again: Some(5) };
        assert_eq!(found, expected);
        assert_eq!(Bisection::of(&[Passes, Passes]).first_fixed, None);
    }
}
