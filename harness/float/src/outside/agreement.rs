//! Where a language has its own answer and does not say what it is, its backends must agree.

use anyhow::Result;
use layerfuzz_core::Verdict;

use super::Backend;
use crate::language::Scalar;
use crate::language::value::Open;
use crate::targets::judge::{self, Printed, Stop, Subject};
use crate::targets::{Bench, Route};

impl Backend {
    /// Fails the backend that is not in the largest class. In a tie, the class of the backend that
    /// is described first wins. `printed` is known to be right in all that is specified.
    pub fn against_siblings(
        &self,
        bench: &Bench,
        subject: &Subject,
        printed: &[Printed],
    ) -> Result<Verdict> {
        let outputs = &subject.trace.outputs;
        let open =
            Vec::from_iter((0..outputs.len()).filter(|at| outputs[*at].open == Open::Convention));
        let answers = |printed: &[Printed]| -> Option<Vec<Scalar>> {
            open.iter().map(|at| printed.get(*at)?.read_as(&outputs[*at].value.ty())).collect()
        };
        let Some(own) = answers(printed).filter(|own| !own.is_empty()) else {
            return Ok(Verdict::Pass);
        };
        let mut votes = vec![(self, own.clone())];
        for target in &bench.targets {
            let Route::Outside(sibling) = &target.route else { continue };
            if !sibling.is_sibling(self)
                || sibling.index == self.index
                || target.subject(&subject.program).is_err()
            {
                continue;
            }
            match sibling.run(bench, subject) {
                Ok(theirs) if theirs.len() == printed.len() => {
                    votes.extend(answers(&theirs).map(|it| (sibling, it)))
                }
                Err(Stop::Broken(error)) => return Err(error),
                _ => {}
            }
            // One that agrees is enough to go on with. A class that loses shows up in its other members.
            if votes.len() == 2 && votes[1].1 == own {
                return Ok(Verdict::Pass);
            }
        }
        votes.sort_by_key(|(backend, _)| std::cmp::Reverse(backend.index));
        for (position, step) in open.into_iter().enumerate() {
            let class =
                |answer: Scalar| votes.iter().rev().filter(move |(_, it)| it[position] == answer);
            let winner =
                votes.iter().map(|(_, it)| it[position]).max_by_key(|it| class(*it).count());
            if let Some(winner) = winner.filter(|winner| *winner != own[position]) {
                let names = Vec::from_iter(class(winner).map(|(it, _)| &*it.description().name))
                    .join(" and ");
                let mut failure = judge::wrong_value(step, winner, &printed[step]);
                failure.summary += &format!(" as on {names}");
                failure.mismatches[0].remark = format!(
                    "IEEE 754 does not settle this; the expected value is that of: {names}"
                );
                return Ok(failure.into());
            }
        }
        Ok(Verdict::Pass)
    }
}
