//! Where a language has its own answer and does not say what it is, its backends must agree.

use anyhow::Result;
use layerfuzz_core::{Failure, Verdict};

use super::OutsideBackend;
use crate::language::Scalar;
use crate::language::value::Unspecified;
use crate::run::judge::{self, Printed, RunError, TestProgram};
use crate::run::{Testbed, Toolchain};

/// What the backends say to one program, with the one under test first.
struct Poll<'a> {
    test: &'a TestProgram,
    /// The outputs that are the language's own.
    steps: Vec<usize>,
    votes: Vec<(&'a OutsideBackend, Vec<Scalar>)>,
}

impl<'a> Poll<'a> {
    fn add(&mut self, backend: &'a OutsideBackend, printed: &[Printed]) {
        let outputs = &self.test.trace.outputs;
        let answers =
            self.steps.iter().map(|at| printed.get(*at)?.read_as(&outputs[*at].value.ty()));
        let answers = answers.collect::<Option<_>>().filter(|_| printed.len() == outputs.len());
        self.votes.extend(answers.map(|it| (backend, it)));
    }

    /// One that agrees is enough. A class that loses still shows up in its other members.
    fn is_settled(&self) -> bool {
        self.steps.is_empty() || matches!(&self.votes[..], [own, other] if own.1 == other.1)
    }

    /// The largest class wins, and in a tie that of the backend which is described first.
    /// A backend with no answer counts for this one, so that a refusal never shifts the blame.
    fn failure(mut self, all: &[&'a OutsideBackend], printed: &[Printed]) -> Option<Failure> {
        let own = self.votes.first()?.1.clone();
        let is_silent =
            |it: &&&OutsideBackend| self.votes.iter().all(|vote| vote.0.index != it.index);
        let silent = Vec::from_iter(all.iter().filter(is_silent).map(|it| (*it, own.clone())));
        self.votes.extend(silent);
        self.votes.sort_by_key(|(backend, _)| backend.index);
        self.steps.iter().enumerate().find_map(|(at, step)| {
            let class = |answer: Scalar| self.votes.iter().filter(move |(_, it)| it[at] == answer);
            let answers = self.votes.iter().rev().map(|(_, it)| it[at]);
            let winner = answers.max_by_key(|it| class(*it).count()).filter(|it| *it != own[at])?;
            let names = Vec::from_iter(class(winner).map(|(it, _)| &*it.description().name));
            let mut failure = judge::wrong_value(*step, winner, &printed[*step]);
            failure.summary += &format!(" as on {}", names.join(" and "));
            failure.mismatches[0].remark =
                "IEEE 754 does not settle this, but the backends disagree".to_owned();
            Some(failure)
        })
    }
}

impl OutsideBackend {
    /// Turns a pass into a failure where this backend is outvoted.
    pub fn against_siblings(
        &self,
        testbed: &Testbed,
        tests: &[TestProgram],
        printed: &[Vec<Printed>],
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        let mut polls = Vec::from_iter(itertools::izip!(tests, printed, &*verdicts).map(
            |(test, printed, verdict)| {
                let outputs = &test.trace.outputs;
                let is_open = |at: &usize| {
                    outputs[*at].open == Unspecified::Convention && *verdict == Verdict::Pass
                };
                let mut poll = Poll {
                    test,
                    steps: (0..outputs.len()).filter(is_open).collect(),
                    votes: Vec::new(),
                };
                poll.add(self, printed);
                poll
            },
        ));
        let mut all = Vec::new();
        for target in &testbed.targets {
            let Toolchain::Outside(sibling) = &target.toolchain else { continue };
            all.extend(sibling.is_sibling(self).then_some(sibling));
            let is_asked = |poll: &&mut Poll<'_>| {
                let is_other = sibling.is_sibling(self) && sibling.index != self.index;
                is_other && !poll.is_settled() && target.prepare(&poll.test.program).is_ok()
            };
            let asked = Vec::from_iter(polls.iter_mut().filter(is_asked));
            let tests = Vec::from_iter(asked.iter().map(|poll| poll.test.clone()));
            for (poll, printed) in asked.into_iter().zip(sibling.answers(testbed, &tests)?) {
                poll.add(sibling, &printed);
            }
        }
        for (poll, printed, verdict) in itertools::izip!(polls, printed, verdicts) {
            if let Some(failure) = poll.failure(&all, printed) {
                *verdict = failure.into();
            }
        }
        Ok(())
    }

    /// What each program prints, which is nothing where it fails.
    fn answers(&self, testbed: &Testbed, tests: &[TestProgram]) -> Result<Vec<Vec<Printed>>> {
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        match (self.run_together(testbed, tests), tests.split_at(tests.len() / 2)) {
            (Some(Ok(printed)), _) => Ok(printed),
            (Some(Err(RunError::Broken(error))), _) => Err(error),
            (_, ([], _)) => Ok(vec![Vec::new()]),
            (_, (first, second)) => {
                Ok([self.answers(testbed, first)?, self.answers(testbed, second)?].concat())
            }
        }
    }
}
