//! Runs a sweep on a target, and tells which of its functions are wrong on which rows.

use anyhow::Result;
use layerfuzz_core::Verdict;

use super::judge::{self, Printed, RunError};
use super::target::FloatTarget;
use super::testbed::{Batch, Testbed};
use crate::backend::sweep::{Answers, Sweep};

/// Finding a function that stops the whole unit takes about two more runs of all of it.
const MAX_STOPPERS: usize = 2;

/// What became of one function of a sweep.
#[derive(Clone, PartialEq)]
pub enum Swept {
    Right,
    WrongOn(Vec<usize>),
    /// It did not compile, or did not run to its end.
    Stops,
    NoVerdict(String),
}

impl Testbed {
    /// `batch` must have the harness `sweep`. Gives one outcome for each of its functions.
    pub fn run_sweep(
        &self,
        target: &FloatTarget,
        batch: &Batch<'_>,
        sweep: Sweep<'_>,
    ) -> Result<Vec<Swept>> {
        let mut outcomes = Vec::new();
        self.sweep_into(&mut outcomes, target, batch, sweep, &mut 0)?;
        Ok(outcomes)
    }

    fn sweep_into(
        &self,
        outcomes: &mut Vec<Swept>,
        target: &FloatTarget,
        batch: &Batch<'_>,
        sweep: Sweep<'_>,
        stoppers: &mut usize,
    ) -> Result<()> {
        let count = batch.tests.len();
        let error = match (*stoppers < MAX_STOPPERS).then(|| self.run_own_backend(target, batch)) {
            Some(Ok(printed)) if printed.len() == count => {
                outcomes.extend(
                    sweep.answers.iter().zip(&printed).map(|(answers, it)| outcome(answers, it)),
                );
                return Ok(());
            }
            Some(Ok(_)) => judge::cut_short(),
            Some(Err(error)) => error,
            None => {
                RunError::Inconclusive("other functions of its sweep stopped the run".to_owned())
            }
        };
        // A limit or a broken machine would stop the halves too.
        if count == 1 || matches!(error, RunError::Inconclusive(_) | RunError::Broken(_)) {
            *stoppers += 1;
            let outcome = match error.verdict()? {
                Verdict::Inconclusive(reason) => Swept::NoVerdict(reason),
                _ => Swept::Stops,
            };
            outcomes.extend(vec![outcome; count]);
            return Ok(());
        }
        for half in [0..count / 2, count / 2..count] {
            let sweep = Sweep { answers: &sweep.answers[half.clone()], ..sweep };
            self.sweep_into(
                outcomes,
                target,
                &Batch::of_sweep(&batch.tests[half], sweep),
                sweep,
                stoppers,
            )?;
        }
        Ok(())
    }
}

fn outcome(answers: &Answers, printed: &[Printed]) -> Swept {
    let wrong =
        answers.rows().zip(printed).filter(|((_, hash), it)| **it != Printed::Bits((*hash).into()));
    match Vec::from_iter(wrong.map(|((row, _), _)| row)) {
        _ if printed.is_empty() => Swept::Right,
        rows if rows.is_empty() => {
            Swept::NoVerdict("its results changed when it ran again".to_owned())
        }
        rows => Swept::WrongOn(rows),
    }
}
