//! Shrink steps for programs.
//!
//! A step may propose any program. A proposal is offered only if it is valid and less complex than
//! the program that it came from, so every chain of steps ends.

mod binders;
mod items;
mod leaves;
mod measure;
mod memory;
mod names;
pub mod rewrite;
pub mod types;

use std::collections::HashSet;

use layerfuzz_core::Failure;

pub use self::binders::renamed;
use self::measure::complexity;
use self::rewrite::Tree;
use crate::language::Program;
use crate::language::Semantics;
use crate::language::eval::StepLimit;

pub const PASSES: usize = 6;

type Proposals<'a> = Box<dyn Iterator<Item = Program> + 'a>;

pub fn shrinks<'a>(program: &'a Program, pass: usize, failure: &Failure) -> Proposals<'a> {
    let trace = program.trace(Semantics::default());
    let failing = failure.step.and_then(|step| trace.outputs.get(step)).map(|output| output.item);
    let proposals: Proposals<'a> = match pass {
        0 => {
            // Awkward names go early, since candidates that have them can disturb each other.
            let mut fewer = items::fewer(program, failing);
            let mut guesses = items::named_in_error(program, &failure.output);
            guesses.extend(failing.and_then(|_| fewer.next()));
            guesses
                .extend(failure.step.and_then(|step| memory::failing_turn(program, &trace, step)));
            guesses.push(program.clone());
            let guesses = guesses.into_iter().flat_map(|it| [binders::with_plain_names(&it), it]);
            Box::new(guesses.chain(fewer))
        }
        1 => Box::new(items::single_operations(program, failing).into_iter()),
        2 => Box::new(Tree::new(program).rewrites(leaves::smaller_expressions)),
        3 => Box::new(
            Tree::new(program)
                .rewrites(|expr, _| [binders::simpler(expr), memory::smaller(expr)].concat()),
        ),
        4 => Box::new(types::simpler(program)),
        _ => {
            let names = binders::plainer_names(program).chain(leaves::plainer_repeats(program));
            let leaves = Tree::new(program).rewrites(|expr, _| leaves::plainer(expr));
            Box::new(names.chain(leaves).chain([names::tidied(program)]))
        }
    };
    let limit = StepLimit { steps: (2 * trace.steps + 1000).min(StepLimit::STORED.steps) };
    let (bound, mut offered) = (complexity(program), HashSet::new());
    let valid = proposals.filter_map(move |proposal| Some(proposal.validate(limit).ok()?.0));
    Box::new(valid.filter(move |it| {
        complexity(it) < bound && offered.insert(layerfuzz_core::digest(it.to_string()))
    }))
}
