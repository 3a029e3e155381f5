//! Runs many programs in one call to an outside compiler, by joining them into one source.
//!
//! Starting the compiler and building its runtime costs ten times as much as a program does. If a
//! joined source is refused or fails, the programs that the error points to are run alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use layerfuzz_core::{Failure, Symptom};
use regex::Regex;

use super::backend::OutsideBackend;
use super::writer::{AwkwardNames, MEMBER_SUFFIX};
use crate::features::names::awkwardness;
use crate::run::diagnose::{self, Position};
use crate::run::faults::Faults;
use crate::run::judge::{Printed, RunError, RunResult, TestProgram};
use crate::run::tool::regex;

/// Why programs are run, which decides how they are joined and how far each is taken.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To find any failure.
    Search,
    /// To learn whether they fail like this. They are variants of one program.
    Reproduce(&'a Failure),
}

/// How one program ended. `Ok(None)` if it got past the stage at which a failure was looked for.
pub type Ending = RunResult<Option<Vec<Printed>>>;

struct JointRun<'a> {
    backend: &'a OutsideBackend,
    faults: &'a Faults,
    tests: &'a [TestProgram],
    purpose: Purpose<'a>,
    is_enough: &'a dyn Fn(&TestProgram, &Ending) -> bool,
    endings: Vec<Option<Ending>>,
    /// The programs from this one on need not be run.
    needed: usize,
}

impl OutsideBackend {
    /// How each program ends. The list may stop after an ending that `is_enough`.
    pub fn run_joined(
        &self,
        faults: &Faults,
        tests: &[TestProgram],
        purpose: Purpose<'_>,
        is_enough: &dyn Fn(&TestProgram, &Ending) -> bool,
    ) -> Vec<Ending> {
        let (endings, needed) = (tests.iter().map(|_| None).collect(), tests.len());
        let mut run =
            JointRun { backend: self, faults, tests, purpose, is_enough, endings, needed };
        let most = self.compiler.dialect.max_nodes_together();
        // Two definitions of one global name would hide each other's failure, so those run alone.
        let size = |test: &TestProgram| {
            let mut globals = test.program.items.iter().flat_map(|item| item.binder.names());
            let clashes = globals.any(|name| awkwardness(name).is_some())
                || test.program.declarations().iter().any(|it| awkwardness(&it.name).is_some());
            if clashes && matches!(purpose, Purpose::Reproduce(_)) {
                most
            } else {
                test.program.nodes()
            }
        };
        for members in pack(tests.iter().map(size), most) {
            run.settle(members);
        }
        run.endings.into_iter().map_while(|ending| ending).collect()
    }
}

impl JointRun<'_> {
    fn settle(&mut self, mut members: Vec<usize>) {
        members.retain(|member| *member < self.needed);
        let tests = Vec::from_iter(members.iter().map(|member| self.tests[*member].clone()));
        let programs = Vec::from_iter(tests.iter().map(|test| &test.program));
        let names = match self.purpose {
            Purpose::Search => AwkwardNames::KeptOnce,
            Purpose::Reproduce(_) => AwkwardNames::KeptInAll,
        };
        if members.is_empty() {
            return;
        }
        let source = self.backend.dialect.write_together(&programs, names);
        let (ending, last_input) = self.run(source, &tests);
        let counts = tests.iter().map(|test| test.trace.outputs.len());
        let blamed = match ending {
            _ if members.len() == 1 => return self.record(members[0], ending),
            Err(RunError::Broken(_)) => {
                self.needed = members[0] + 1;
                return self.record(members[0], ending);
            }
            Ok(None) => return members.into_iter().for_each(|it| self.record(it, Ok(None))),
            // Nothing marks where one program's output ends, so it is split by the expected counts.
            Ok(Some(printed)) if printed.len() == counts.clone().sum::<usize>() => {
                let mut printed = printed.into_iter();
                for (member, count) in members.into_iter().zip(counts) {
                    self.record(member, Ok(Some(printed.by_ref().take(count).collect())));
                }
                return;
            }
            Err(RunError::Failed(failure)) => blamed_by(&failure.output, &last_input),
            Err(RunError::Refused { output, .. }) => blamed_by(&output, &last_input),
            Ok(Some(_)) | Err(RunError::Inconclusive(_)) => BTreeSet::new(),
        };
        for part in split(&members, &blamed) {
            self.settle(part);
        }
    }

    fn record(&mut self, member: usize, ending: Ending) {
        if (self.is_enough)(&self.tests[member], &ending) {
            self.needed = self.needed.min(member + 1);
        }
        self.endings[member] = Some(ending);
    }

    /// Also gives the text that the last tool read, which the positions in an error refer to.
    fn run(&self, source: String, tests: &[TestProgram]) -> (Ending, String) {
        let Self { backend, faults, .. } = self;
        let emitted = match backend.emit(faults, &source) {
            Ok(emitted) => emitted,
            Err(error) => return (Err(error), source),
        };
        let ending = match self.purpose {
            Purpose::Reproduce(failure) if is_rejection(failure) => {
                backend.check_emitted(faults, &emitted, tests).map(|()| None)
            }
            _ => backend.run_emitted(faults, &backend.downstream, &emitted, tests).map(Some),
        };
        (ending, String::from_utf8_lossy(&emitted).into_owned())
    }
}

/// Whether the emitted code was rejected before it was linked.
fn is_rejection(failure: &Failure) -> bool {
    failure.symptom == Symptom::InvalidOutput && !diagnose::is_from_linker(&failure.output)
}

/// Runs of consecutive indices whose sizes add up to `most` at most, or that hold only one.
pub fn pack(sizes: impl Iterator<Item = usize>, most: usize) -> Vec<Vec<usize>> {
    let (mut units, mut total) = (Vec::<Vec<usize>>::new(), 0);
    for (index, size) in sizes.enumerate() {
        total += size.max(1);
        match units.last_mut() {
            Some(unit) if total <= most => unit.push(index),
            _ => {
                units.push(vec![index]);
                total = size.max(1);
            }
        }
    }
    units
}

/// Each blamed member alone and then the rest together, or with no blame two halves.
fn split(members: &[usize], blamed: &BTreeSet<usize>) -> Vec<Vec<usize>> {
    let mut parts = Vec::from_iter(blamed.iter().filter_map(|at| Some(vec![*members.get(*at)?])));
    if parts.is_empty() {
        return members.chunks(members.len().div_ceil(2)).map(<[_]>::to_vec).collect();
    }
    let rest = members.iter().enumerate().filter(|(at, _)| !blamed.contains(at));
    parts.push(rest.map(|(_, member)| *member).collect());
    parts
}

/// The members that the errors in `output` are probably about, by their position in the source.
///
/// Every name has its member's suffix, and names mostly survive in generated code. So an error
/// belongs to the name that it quotes, or else to the name nearest to its position in `input`.
fn blamed_by(output: &str, input: &str) -> BTreeSet<usize> {
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| regex(&format!("{MEMBER_SUFFIX}([0-9]+)")));
    let members_in = |text| {
        let found = SUFFIX.captures_iter(text);
        found.filter_map(|it| Some((it.get(0)?.start(), it[1].parse::<usize>().ok()?)))
    };
    let names = members_in(input).collect_vec();
    let nearest = |line| {
        let offset = Position::first_in(line)?.offset_in(input);
        names.iter().min_by_key(|(at, _)| at.abs_diff(offset)).copied()
    };
    let errors = output.lines().filter(|line| line.contains("error") || line.contains("-->"));
    let blamed = errors.filter_map(|line| members_in(line).next().or_else(|| nearest(line)));
    blamed.map(|(_, member)| member).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_blamed_on_the_name_that_it_quotes_or_else_the_nearest() {
        let input = "int a_p0;\nint b_p1; pair_t c; int far_away_p2;\nint d_p3;\n";
        let output = "program.c:3:5: error: redefinition of 'mu_d_p3'\n\
                      program.c:1:5: note: see 'a_p0'\n\
                      program.c:2:11: error: unknown type name 'pair_t'\n";
        assert_eq!(blamed_by(output, input), [1, 3].into());
        assert_eq!(blamed_by("codegen error: no\n --> case.toy:1:2", input), [0].into());
        assert_eq!(blamed_by("error: out of registers", input), [].into());
    }

    #[test]
    fn every_member_is_in_one_smaller_part() {
        assert_eq!(split(&[4, 5, 7], &[1].into()), [vec![5], vec![4, 7]]);
        assert_eq!(split(&[4, 5, 7], &[9].into()), [vec![4, 5], vec![7]]);
    }

    #[test]
    fn units_keep_to_their_size_unless_one_program_is_larger() {
        assert_eq!(pack([3, 4, 9, 1, 1].into_iter(), 7), [vec![0, 1], vec![2], vec![3, 4]]);
        assert_eq!(pack([0, 0].into_iter(), 0), [vec![0], vec![1]]);
    }
}
