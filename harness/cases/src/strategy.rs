//! A `proptest` strategy that shrinks with the steps of layerfuzz's own minimizer.

use layerfuzz_core::{Case, Failure, Symptom};
use proptest::prelude::any;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// A pass over a large case can offer far more candidates than proptest will try.
const MOST_CANDIDATES: usize = 1000;

/// Holds the function that makes a case from a seed.
#[derive(Debug)]
pub struct Cases<C>(pub fn(u64) -> C);

impl<C: Case> Strategy for Cases<C> {
    type Tree = Shrinker<C>;
    type Value = C;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let failing = self.0(any::<u64>().new_tree(runner)?.current());
        Ok(Shrinker { failing, candidate: None, waiting: Vec::new(), pass: 0, fruitless_passes: 0 })
    }
}

pub struct Shrinker<C> {
    /// The simplest case that is known to fail.
    failing: C,
    /// The one that is being tested.
    candidate: Option<C>,
    /// The other candidates of this pass, the next one last.
    waiting: Vec<C>,
    /// The next to take candidates from.
    pass: usize,
    fruitless_passes: usize,
}

impl<C: Case> Shrinker<C> {
    /// Says whether there is another candidate.
    fn advance(&mut self) -> bool {
        // A test does not say where it failed, so no step of the case is preferred.
        let failure = Failure::new(Symptom::Crash, "", "");
        while self.waiting.is_empty() && self.fruitless_passes < C::SHRINK_PASSES {
            self.waiting =
                self.failing.shrinks(self.pass, &failure).take(MOST_CANDIDATES).collect();
            self.waiting.reverse();
            self.pass = (self.pass + 1) % C::SHRINK_PASSES;
            self.fruitless_passes += 1;
        }
        self.candidate = self.waiting.pop();
        self.candidate.is_some()
    }
}

impl<C: Case> ValueTree for Shrinker<C> {
    type Value = C;

    fn current(&self) -> C {
        self.candidate.as_ref().unwrap_or(&self.failing).clone()
    }

    /// The current case has failed. Its pass starts again from it.
    fn simplify(&mut self) -> bool {
        if let Some(simpler) = self.candidate.take() {
            (self.failing, self.waiting, self.fruitless_passes) = (simpler, Vec::new(), 0);
            self.pass = (self.pass + C::SHRINK_PASSES - 1) % C::SHRINK_PASSES;
        }
        self.advance()
    }

    /// The current case has passed. With no candidate left, the failing case is current again.
    fn complicate(&mut self) -> bool {
        let had_candidate = self.candidate.is_some();
        if had_candidate {
            self.advance();
        }
        had_candidate
    }
}
