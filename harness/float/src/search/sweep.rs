//! A sweep job: runs formulas over a table of operands, and makes a program of each wrong result.

use std::time::Instant;

use anyhow::Result;
use itertools::{Itertools, izip};
use layerfuzz_core::{Entropy, Tally, TargetId, Verdict};

use super::enumeration::Enumeration;
use super::groups::sweep_size;
use super::job::{Job, JobResult, Work, failing};
use crate::backend::sweep::{Answers, Sweep};
use crate::generate::OperandTable;
use crate::generate::grammar::Formula;
use crate::language::{BufferPlace, Name, Profile, Program};
use crate::run::judge::{Judgement, TestProgram};
use crate::run::{Batch, FloatTarget, Swept, Testbed};

/// The most wrong functions of one sweep that are run again as programs.
const MAX_FOLLOWED_UP: usize = 40;
/// Of a function's wrong rows, this many are tried for one that no known trigger explains.
const MAX_ROWS_TRIED: usize = 8;
/// It is not known on which row a function stopped, so its program has this many.
const ROWS_OF_A_STOPPER: usize = 24;

/// The program that calls `formula` on these rows.
fn calling(
    formula: &Formula,
    table: &OperandTable,
    rows: impl IntoIterator<Item = usize>,
) -> Program {
    let (mut program, name) = (formula.program(), Name::from("f"));
    // Only one buffer can end at the last byte of memory.
    let has_buffer = formula.parameters.iter().any(|(_, ty)| ty.is_pointer());
    for row in rows.into_iter().take(if has_buffer { 1 } else { usize::MAX }) {
        let indices = table.rows(formula.parameters.len())[row];
        let operands = formula
            .parameters
            .iter()
            .zip(indices)
            .map(|((_, ty), at)| table.lanes(ty.pointee(), at));
        let names = ["b".into(), format!("v{row}").into()];
        program.items.extend(formula.call(
            &name,
            &operands.collect_vec(),
            BufferPlace::Last,
            &names,
        ));
    }
    program
}

impl Job {
    pub(super) fn sweep(&self, testbed: &Testbed, formulas: &[Formula]) -> Result<JobResult> {
        let (start, mut result) = (Instant::now(), JobResult::default());
        let table =
            &OperandTable::new(&mut Entropy::new(self.seed_of(self.numbers.start)), self.profile);
        let semantics = testbed.targets[self.targets[0]].semantics();
        let (mut kept, mut functions, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        let mut generating = Tally { steps: formulas.len() as u64, ..Tally::default() };
        for formula in formulas {
            // A trigger that needs no special operand matches any row.
            if !self.avoid.is_empty()
                && self.is_known(&calling(
                    formula,
                    table,
                    [table.ordinary_row(formula.parameters.len())],
                ))
            {
                generating.steps_avoided += 1;
                continue;
            }
            let program = formula.program();
            let (answer, trace) = Answers::of(&program, table, semantics);
            if answer.rows().next().is_some() {
                kept.push(formula);
                answers.push(answer);
                functions.push(TestProgram { program, trace });
            }
        }
        if functions.is_empty() {
            return Ok(result);
        }
        functions.iter().for_each(|test| result.coverage.count_program(test));
        generating.seconds = start.elapsed().as_secs_f64() / self.targets.len() as f64;
        let sweep = Sweep { table, answers: &answers };
        let batch = Batch::of_sweep(&functions, sweep);
        for &id in &self.targets {
            let (start, target) = (Instant::now(), &testbed.targets[id]);
            let outcomes = testbed.run_sweep(target, &batch, sweep)?;
            let (mut verdicts, mut positions, mut tests) = (Vec::new(), Vec::new(), Vec::new());
            let mut tally = generating.clone();
            for (formula, answer, outcome) in izip!(&kept, &answers, outcomes) {
                let verdict = match outcome {
                    Swept::Right => Verdict::Pass,
                    Swept::NoVerdict(reason) => Verdict::Inconclusive(reason),
                    _ if tests.len() == MAX_FOLLOWED_UP => {
                        Verdict::Inconclusive("many others of its sweep failed".to_owned())
                    }
                    _ => match self.follow_up(target, formula, sweep.table, answer, outcome) {
                        Some(test) => {
                            positions.push(verdicts.len());
                            tests.push(test);
                            Verdict::Inconclusive("it fails only in a sweep".to_owned())
                        }
                        None => {
                            tally.steps_avoided += 1;
                            Verdict::Pass
                        }
                    },
                };
                verdicts.push(Judgement::from(verdict));
            }
            let judged = testbed.run_batch(target, &Batch::new(&tests), &|_| false)?;
            if result.suspects.is_empty() {
                result.suspects = failing(id, &tests, &judged).collect();
            }
            for (at, judgement) in
                positions.into_iter().zip(judged).filter(|(_, it)| it.verdict != Verdict::Pass)
            {
                verdicts[at] = judgement;
            }
            result.count(id, target, &functions, &verdicts, tally, start);
        }
        Ok(result)
    }

    /// A program that should fail as the function did. `None` if known triggers explain that.
    fn follow_up(
        &self,
        target: &FloatTarget,
        formula: &Formula,
        table: &OperandTable,
        answers: &Answers,
        outcome: Swept,
    ) -> Option<TestProgram> {
        let mut programs = match outcome {
            Swept::WrongOn(rows) => {
                let spread = rows.iter().step_by(rows.len().div_ceil(MAX_ROWS_TRIED));
                Vec::from_iter(spread.map(|row| calling(formula, table, [*row])))
            }
            _ => vec![calling(
                formula,
                table,
                answers.rows().map(|(row, _)| row).take(ROWS_OF_A_STOPPER),
            )],
        };
        programs.retain(|program| !self.is_known(program));
        programs.iter().find_map(|program| target.prepare(program).ok())
    }
}

/// For a benchmark: runs the first `sweeps` sweeps of a target, and gives their formulas.
pub fn sweep_formulas(testbed: &Testbed, target: TargetId, sweeps: usize) -> Result<Vec<Formula>> {
    let FloatTarget { name, profile, .. } = &testbed.targets[target];
    let (mut enumeration, mut all) = (Enumeration::new(name, 1), Vec::new());
    for number in 0..sweeps as u64 {
        let formulas = enumeration.next(
            sweep_size(&testbed.targets[target]) as usize,
            *profile,
            Profile::NONE,
        );
        all.extend(formulas.iter().cloned());
        let (work, numbers) = (Work::Sweep(formulas), number..number);
        let (only, avoid) = Default::default();
        Job {
            group: 0,
            targets: vec![target],
            seed: 1,
            numbers,
            new_programs: 0,
            work,
            profile: *profile,
            only,
            avoid,
        }
        .run(testbed)?;
    }
    Ok(all)
}
