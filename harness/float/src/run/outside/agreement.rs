//! Compares the backends of one outside compiler with each other.
//!
//! A language can have its own answer for min, max and structural comparison, and not say what it
//! is. The reference interpreter cannot check such a value, but the backends must still agree.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use itertools::{Itertools, izip};
use layerfuzz_core::{Failure, Verdict};

use super::backend::OutsideBackend;
use super::joint::Purpose;
use crate::language::Scalar;
use crate::language::program::slice;
use crate::language::value::Unspecified;
use crate::run::faults::Faults;
use crate::run::judge::{self, Printed, RunError, TestProgram};

const DISAGREEMENT: &str = "IEEE 754 does not settle this, but the backends disagree";
const MAX_REMEMBERED: usize = 500;

/// What each backend, by its index, has printed for a program that it was asked about. Triage runs
/// one case many times, and would otherwise run it on every sibling each time.
#[derive(Default)]
pub struct Answers(Mutex<HashMap<(usize, String), Vec<Printed>>>);

/// Whether `failure` is that a backend was outvoted.
pub fn is_disagreement(failure: &Failure) -> bool {
    failure.mismatches.iter().any(|it| it.remark == DISAGREEMENT)
}

/// What the backends printed for one program. The first vote is that of the backend under test.
struct Poll<'a> {
    /// The positions of the outputs that follow the language's own convention.
    steps: Vec<usize>,
    /// The part of the program that those need. The siblings run only this, since it is quicker,
    /// and less likely to have something that they refuse.
    question: TestProgram,
    votes: Vec<Vote<'a>>,
}

struct Vote<'a> {
    backend: &'a OutsideBackend,
    /// One for each of the poll's steps.
    answers: Vec<Scalar>,
}

fn convention_steps(test: &TestProgram) -> impl Iterator<Item = usize> {
    test.trace.outputs.iter().positions(|output| output.unspecified == Unspecified::Convention)
}

impl<'a> Vote<'a> {
    fn new(backend: &'a OutsideBackend, test: &TestProgram, printed: &[Printed]) -> Option<Self> {
        let outputs = &test.trace.outputs;
        let answer = |at: usize| printed.get(at)?.read_as(&outputs[at].value.ty());
        let answers = convention_steps(test).map(answer).collect::<Option<_>>()?;
        (printed.len() == outputs.len()).then_some(Self { backend, answers })
    }
}

impl<'a> Poll<'a> {
    /// There is nothing to poll for a program that has already failed.
    fn new(test: &TestProgram, verdict: &Verdict) -> Self {
        let outputs = &test.trace.outputs;
        let steps = convention_steps(test).filter(|_| *verdict == Verdict::Pass).collect_vec();
        let needed = slice(&test.program.dependencies(), steps.iter().map(|at| outputs[*at].item));
        let mut trace = test.trace.clone();
        trace.outputs.retain(|output| needed.contains(&output.item));
        let program = test.program.retain(|item| needed.contains(&item));
        Self { steps, question: TestProgram { program, trace }, votes: Vec::new() }
    }

    /// It is enough that the first sibling asked agrees. If both are in the minority, that shows
    /// when the sibling is the one under test.
    fn is_settled(&self) -> bool {
        let agrees = matches!(&self.votes[..], [own, other] if own.answers == other.answers);
        self.steps.is_empty() || agrees
    }

    /// The most common answer wins, and in a tie that of the backend which is described first.
    fn failure(mut self, siblings: &[&'a OutsideBackend], printed: &[Printed]) -> Option<Failure> {
        let own = self.votes.first()?.answers.clone();
        // A backend with no answer counts as agreeing, so that a refusal never causes a finding.
        for &backend in siblings {
            if self.votes.iter().all(|vote| vote.backend.index != backend.index) {
                self.votes.push(Vote { backend, answers: own.clone() });
            }
        }
        self.votes.sort_by_key(|vote| vote.backend.index);
        self.steps.iter().enumerate().find_map(|(at, step)| {
            let votes_for = |answer| self.votes.iter().filter(move |it| it.answers[at] == answer);
            // `max_by_key` gives the last of equals.
            let answers = self.votes.iter().rev().map(|vote| vote.answers[at]);
            let winner =
                answers.max_by_key(|it| votes_for(*it).count()).filter(|it| *it != own[at])?;
            let names = Vec::from_iter(votes_for(winner).map(|it| &*it.backend.description().name));
            let mut failure = judge::wrong_value(*step, winner, &printed[*step]);
            failure.summary += &format!(" as on {}", names.join(" and "));
            failure.mismatches[0].remark = DISAGREEMENT.to_owned();
            Some(failure)
        })
    }
}

impl OutsideBackend {
    /// Turns a pass into a failure where this backend is outvoted. `siblings` includes it.
    pub fn against_siblings(
        &self,
        siblings: &[&Self],
        faults: &Faults,
        tests: &[TestProgram],
        printed: &[Vec<Printed>],
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        let mut polls = Vec::new();
        for (test, printed, verdict) in izip!(tests, printed, &*verdicts) {
            let mut poll = Poll::new(test, verdict);
            poll.votes.extend(Vote::new(self, test, printed));
            polls.push(poll);
        }
        for sibling in siblings.iter().filter(|sibling| sibling.index != self.index) {
            let is_asked = |poll: &&mut Poll<'_>| {
                !poll.is_settled() && sibling.profile.allows(&poll.question.program)
            };
            let asked = Vec::from_iter(polls.iter_mut().filter(is_asked));
            let questions = Vec::from_iter(asked.iter().map(|poll| poll.question.clone()));
            for (poll, printed) in asked.into_iter().zip(sibling.answers(faults, &questions)?) {
                poll.votes.extend(Vote::new(sibling, &poll.question, &printed));
            }
        }
        for (poll, printed, verdict) in izip!(polls, printed, verdicts) {
            if let Some(failure) = poll.failure(siblings, printed) {
                *verdict = failure.into();
            }
        }
        Ok(())
    }

    /// What each program prints, which is nothing where it fails.
    fn answers(&self, faults: &Faults, questions: &[TestProgram]) -> Result<Vec<Vec<Printed>>> {
        let known = || self.compiler.answers.0.lock().unwrap_or_else(PoisonError::into_inner);
        let keys = questions.iter().map(|it| (self.index, it.program.to_string())).collect_vec();
        let mut answers = Vec::from_iter(keys.iter().map(|key| known().get(key).cloned()));
        let open = answers.iter().positions(Option::is_none).collect_vec();
        let tests = Vec::from_iter(open.iter().map(|at| questions[*at].clone()));
        let endings = self.run_joined(faults, &tests, Purpose::Search, &|_, _| false);
        if known().len() > MAX_REMEMBERED {
            known().clear();
        }
        for (at, ending) in open.into_iter().zip(endings) {
            match ending {
                Ok(Some(printed)) => {
                    known().insert(keys[at].clone(), printed.clone());
                    answers[at] = Some(printed);
                }
                Err(RunError::Broken(error)) => return Err(error),
                _ => {}
            }
        }
        Ok(answers.into_iter().map(Option::unwrap_or_default).collect())
    }
}
