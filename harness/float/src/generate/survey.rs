//! The survey: a fixed number of programs that together use every operation and construct.
//!
//! A slow target runs only a hundred or so programs in a short run. Random ones would leave most
//! combinations of operation, type and constant operand untried.

use std::collections::BTreeSet;

use itertools::iproduct;
use layerfuzz_core::Entropy;
use strum::IntoEnumIterator;

use super::builder::{Config, Generated, ProgramBuilder};
use super::choices::Choices;
use super::{Generator, generate_from};
use crate::features::{self, Usage};
use crate::language::{Construct, Expr, Item, Op, Profile, Program, Type};

/// How many random programs are picked for their constructs, and from how many.
const CONSTRUCT_PROGRAMS: usize = 12;
const CANDIDATES: usize = 300;
/// The most rounds of ordinary operands for one operation, type and choice of constants.
const MAX_ROUNDS: u8 = 5;
/// Draws of operands, of which the first is used that is defined and matches no trigger.
const ATTEMPTS: usize = 8;
const BYTES_PER_OPERATION: usize = 32768;

pub fn survey_size(profile: Profile) -> u64 {
    (operations(profile).count() + CONSTRUCT_PROGRAMS) as u64
}

/// As many programs as [`survey_size`] says.
pub fn survey(entropy: &mut Entropy, config: Config<'_>) -> Vec<Generated> {
    let mut programs = with_every_construct(entropy, config);
    for op in operations(config.profile) {
        let mut bytes = entropy.draw(BYTES_PER_OPERATION);
        programs.push(Generator::new(Choices(&mut bytes), config).survey_of(op, config));
    }
    programs
}

fn operations(profile: Profile) -> impl Iterator<Item = Op> {
    Op::all().filter(move |op| operand_types(*op, profile).next().is_some())
}

fn operand_types(op: Op, profile: Profile) -> impl Iterator<Item = Type> {
    op.scalar_types().filter(move |ty| profile.includes(Profile::of_expr(&op.example(ty))))
}

/// Which operands are literals: none, each one alone, and all. A compiler takes another path for
/// each of these.
fn literal_patterns(arity: usize) -> BTreeSet<Vec<bool>> {
    let one_alone = (0..arity).map(|literal| (0..arity).map(|at| at == literal).collect());
    one_alone.chain([vec![false; arity], vec![true; arity]]).collect()
}

impl Generator<'_, '_> {
    /// Prints `op` on each type and with each pattern of literals.
    ///
    /// The first round has edge values. Floats then get rounds of values with full mantissas, on
    /// which a change in rounding is most likely to show.
    fn survey_of(&mut self, op: Op, config: Config<'_>) -> Generated {
        let mut builder = ProgramBuilder::new(config);
        let types = operand_types(op, config.profile);
        for (ty, literals) in iproduct!(types, Vec::from_iter(literal_patterns(op.arity()))) {
            // Sweeps try the other types well enough, except with all operands constant.
            let is_usual = Profile::format_1().includes(Profile::of_expr(&op.example(&ty)));
            let ordinary_rounds = match ty.is_float() {
                _ if !is_usual && literals.contains(&false) => continue,
                true if is_usual => op.class().weight().min(MAX_ROUNDS),
                is_float => u8::from(is_float),
            };
            for round in 0..=ordinary_rounds {
                for _ in 0..ATTEMPTS {
                    let operands = literals.iter().map(|is_literal| {
                        let value = if round == 0 {
                            self.scalar(&ty, 60)
                        } else {
                            self.choices.inexact(&ty)
                        };
                        if *is_literal { Expr::literal(value) } else { Expr::input(value) }
                    });
                    let print = Item::print(Expr::op(op, Vec::from_iter(operands)));
                    if builder.try_add(vec![print], |_| true) {
                        break;
                    }
                }
            }
        }
        builder.finish()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reached {
    Construct(Construct),
    Usage(Usage),
}

fn reached_by(program: &Program) -> BTreeSet<Reached> {
    let profile = Profile::of(program);
    let constructs = Construct::iter().filter(|it| profile.has(*it)).map(Reached::Construct);
    constructs.chain(features::usages(program).into_iter().map(Reached::Usage)).collect()
}

/// Picks from random programs, each time the one that adds the most constructs.
fn with_every_construct(entropy: &mut Entropy, config: Config<'_>) -> Vec<Generated> {
    let config = Config { groups: Config::DEFAULT.groups, ..config };
    let candidates = (0..CANDIDATES).map(|_| generate_from(entropy, config));
    let mut candidates = Vec::from_iter(candidates.map(|it| (reached_by(&it.program), it)));
    let mut covered = BTreeSet::new();
    let pick = || {
        let gain = |at: &usize| candidates[*at].0.difference(&covered).count();
        let (reached, program) = candidates.swap_remove((0..candidates.len()).max_by_key(gain)?);
        covered.extend(reached);
        Some(program)
    };
    std::iter::from_fn(pick).take(CONSTRUCT_PROGRAMS).collect()
}

#[cfg(test)]
mod tests {
    use layerfuzz_core::{Clause, Trigger};

    use super::*;
    use crate::features::Tag;
    use crate::language::Kind;
    use crate::language::eval::StepLimit;

    /// Random programs seldom have these.
    const LEFT_TO_SWEEPS: [Reached; 4] = [
        Reached::Construct(Construct::Reinterpret),
        Reached::Usage(Usage::Reinterpret),
        Reached::Usage(Usage::MaskTest),
        Reached::Usage(Usage::Shuffle),
    ];

    #[test]
    fn a_survey_is_valid_and_reaches_every_construct_and_every_use_of_every_operation() {
        for seed in 0..8 {
            let (mut reached, mut uses) = (BTreeSet::new(), BTreeSet::new());
            for Generated { program, trace, .. } in
                survey(&mut Entropy::new(seed), Config { profile: Profile::ALL, ..Config::DEFAULT })
            {
                assert_eq!(program.validate(StepLimit::STORED), Ok((program.clone(), trace)));
                reached.extend(reached_by(&program));
                program.walk(&mut |expr| {
                    if let Kind::Op(op, _) = expr.kind {
                        let literals =
                            expr.children.iter().map(|it| matches!(it.kind, Kind::Literal(_)));
                        uses.insert((op, expr.children[0].ty.sort(), Vec::from_iter(literals)));
                    }
                });
            }
            let constructs = Construct::iter().map(Reached::Construct);
            let wanted = BTreeSet::from_iter(constructs.chain(Usage::iter().map(Reached::Usage)));
            assert_eq!(
                &(&wanted - &reached) - &LEFT_TO_SWEEPS.into(),
                BTreeSet::new(),
                "seed {seed}"
            );
            for op in Op::all() {
                for (ty, literals) in iproduct!(op.scalar_types(), &literal_patterns(op.arity())) {
                    let wanted = (op, ty.sort(), literals.clone());
                    let is_owed = Profile::format_1().includes(Profile::of_expr(&op.example(&ty)))
                        || !literals.contains(&false);
                    assert!(uses.contains(&wanted) || !is_owed, "seed {seed}: {wanted:?}");
                }
            }
        }
    }

    #[test]
    fn a_survey_keeps_to_its_profile_and_avoids_known_triggers() {
        let profile = Profile::ALL.without_libm().keep(|it| it != Construct::F32);
        let avoid = &[Trigger(vec![Clause::tag(Tag::Op(Op::Div)), Clause::tag(Tag::Foldable)])];
        let programs = survey(&mut Entropy::new(1), Config { profile, avoid, ..Config::DEFAULT });
        assert_eq!(programs.len() as u64, survey_size(profile));
        assert!(programs.iter().any(|it| it.avoided > 0));
        for Generated { program, .. } in &programs {
            assert!(profile.allows(program), "{program}");
            assert!(!features::matches_from(program, 0, &features::observe(program), avoid));
        }
    }
}
