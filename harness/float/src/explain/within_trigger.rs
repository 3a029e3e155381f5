//! Variants of a minimal program that still match its trigger.

use itertools::Itertools;
use layerfuzz_core::{Failure, Symptom, Trigger};

use super::trigger::{main_expression, valid};
use crate::features::{self, FloatTrigger};
use crate::language::{Profile, Program};

/// They fit a few calls of a compiler.
const MOST_VARIANTS: usize = 120;

/// Those that differ in one feature come first, and then those that differ in two.
pub fn variants_within(program: &Program, trigger: &Trigger) -> Vec<Program> {
    let Some(trigger) = FloatTrigger::from_text(trigger) else { return Vec::new() };
    let (triggers, usual) = ([trigger], Profile::format_1().union(Profile::of(program)));
    let neighbours = |program: &Program| {
        let observed = features::observe(program);
        let main = main_expression(program, &Failure::new(Symptom::Crash, "", ""), &observed);
        let changed = main.iter().flat_map(|(main, _)| {
            let placed = main.placed().into_iter().map(|(_, it)| it);
            main.variants().into_iter().map(|(_, it)| it).chain(placed)
        });
        let matches =
            |it: &Program| features::matches_from(it, 0, &features::observe(it), &triggers);
        changed
            .filter_map(|it| valid(&it))
            .filter(|it| usual.allows(it) && matches(it))
            .collect_vec()
    };
    let first = neighbours(program);
    let second = first.iter().flat_map(neighbours);
    let all = first.iter().cloned().chain(second).filter(|it| it != program);
    all.unique_by(Program::to_string).take(MOST_VARIANTS).collect()
}
