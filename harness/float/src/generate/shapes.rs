//! Shapes: formulas from the grammar, as parts of random programs.

use super::Generator;
use super::grammar::{Formula, Grammar, HOMES};
use crate::language::{Binder, Expr, Kind, Pattern, Profile, Type};

/// A formula may use what the profile lacks, so several are drawn.
const ATTEMPTS: usize = 12;
/// Each cost with its weight. The dearer levels are mostly expressions that no rule matches.
const COSTS: [(u8, usize); 7] = [(1, 2), (2, 3), (4, 4), (5, 5), (4, 6), (2, 7), (1, 9)];

impl Generator<'_, '_> {
    /// A random formula that fits the profile. If it is given a type, it has only scalar parameters.
    pub(super) fn formula(&mut self, ty: Option<&Type>) -> Option<Formula> {
        let fits = |home: &Type| self.profile.has_type(home) && (ty.is_none() || home.is_scalar());
        let homes =
            Vec::from_iter(HOMES.iter().filter(|(_, it)| fits(it)).map(|(share, it)| (*share, it)));
        (0..ATTEMPTS).find_map(|_| {
            let grammar = Grammar::of(self.choices.weighted(&homes));
            let (cost, number) = (self.choices.weighted(&COSTS), self.choices.bits());
            let formula = match ty {
                Some(ty) => grammar.formula_of_type(ty, cost, number)?,
                None => grammar.formula(cost, number)?,
            };
            let is_plain = ty.is_none() || formula.parameters.iter().all(|(_, ty)| ty.is_scalar());
            (is_plain && self.profile.includes(Profile::of_expr(&formula.body))).then_some(formula)
        })
    }

    /// A formula with constants, run-time values and other expressions for its parameters.
    pub(super) fn shape(&mut self, ty: &Type, depth: usize) -> Option<Expr> {
        let formula = ty.is_scalar().then(|| self.formula(Some(ty)))??;
        let (mut lets, mut arguments) = (Vec::new(), Vec::new());
        for (_, ty) in &formula.parameters {
            let is_computed = self.choices.chance(if depth == 0 { 70 } else { 25 });
            let operand =
                if is_computed { self.expr(ty, depth.min(1))? } else { self.constant(ty, 60) };
            if matches!(operand.kind, Kind::Literal(_) | Kind::Name(..)) {
                arguments.push(operand);
            } else {
                // It is bound to a name, so that an optimizer can see that two uses are the same value.
                let name = self.fresh("v");
                arguments.push(Expr::name(&name, ty.clone()));
                lets.push((name, operand));
            }
        }
        let filled = self.spelled(formula.applied(&arguments));
        Some(lets.into_iter().rfold(filled, |scope, (name, value)| {
            Expr::bind(Binder::Let(Pattern::Name(name)), [value], scope)
        }))
    }
}
