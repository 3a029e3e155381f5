//! Shrink steps that cut an expression down to a part of it, to its value, or to a plainer leaf.

use itertools::Itertools;

use super::rewrite::{plainest, quote, with_constant};
use crate::language::eval::ObservedValues;
use crate::language::{Class, Expr, Intrinsic, Kind, Op, Program, Scalar, Spelling, Type};

pub fn smaller_expressions(expr: &Expr, observed: &ObservedValues) -> Vec<Expr> {
    if matches!(expr.kind, Kind::Literal(_) | Kind::Input(_)) {
        return Vec::new();
    }
    let mut found = Vec::new();
    match observed.values(expr).first().and_then(|it| quote(it, &expr.ty, Expr::input)) {
        Some(value) => found.push(value),
        None => found.push(plainest(&expr.ty)),
    }
    found.extend(expr.children.iter().cloned());
    if let (Kind::If | Kind::Intrinsic(Intrinsic::Select), [test, then, otherwise]) =
        (&expr.kind, &*expr.children)
        && matches!(test.kind, Kind::Op(Op::Not, _))
    {
        found.push(expr.with_children([test.children[0].clone(), otherwise.clone(), then.clone()]));
    }
    // Skips a level whose type is in the way, as in `f(g(x))` with a `g` that changes the type.
    let below =
        expr.children.iter().filter(|it| it.ty != expr.ty).flat_map(|it| it.children.iter());
    found.extend(below.filter(|it| it.ty == expr.ty).cloned());
    found.extend(
        observed
            .values(expr)
            .first()
            .and_then(|it| quote(it, &expr.ty, Expr::literal))
            .filter(|_| expr.ty.is_scalar()),
    );
    found
}

pub fn plainer(expr: &Expr) -> Vec<Expr> {
    let with = |kind| Expr { kind, ..expr.clone() };
    match expr.kind.clone() {
        Kind::Literal(scalar) => [Scalar::F64(1.0)]
            .into_iter()
            .chain(plainer_scalars(scalar))
            .map(Expr::literal)
            .collect(),
        Kind::Input(scalar) => [Expr::literal(scalar)]
            .into_iter()
            .chain(plainer_scalars(scalar).map(Expr::input))
            .collect(),
        Kind::Op(op, spelling) => {
            let plainer: &[Op] = if op.class() == Class::Comparison {
                &[Op::Eq, Op::Lt]
            } else if op == Op::Max {
                &[Op::Add, Op::Min]
            } else {
                &[Op::Add, Op::Neg]
            };
            let others = plainer.iter().map(|op| Kind::Op(*op, Spelling::Usual));
            let usual = (spelling == Spelling::Named).then_some(Kind::Op(op, Spelling::Usual));
            usual.into_iter().chain(others).map(with).collect()
        }
        Kind::Loop { state, index, count } => {
            let counts = [1, count / 2, count - 1].into_iter().filter(|count| *count > 0);
            counts
                .map(|count| with(Kind::Loop { state: state.clone(), index: index.clone(), count }))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Changes a constant wherever it stands, since a failure may need two to be equal.
pub fn plainer_repeats(program: &Program) -> impl Iterator<Item = Program> + '_ {
    let mut constants = Vec::new();
    program.walk(&mut |expr| constants.extend(expr.constant()));
    let repeated = constants.into_iter().duplicates_by(Scalar::to_string);
    repeated
        .flat_map(move |old| plainer_scalars(old).map(move |new| with_constant(program, old, new)))
}

fn plainer_scalars(scalar: Scalar) -> impl Iterator<Item = Scalar> {
    let number = scalar.number();
    let to_digits = |digits: usize| format!("{number:.digits$e}").parse().unwrap_or(number);
    let numbers = [1.0, 2.0, 0.0, number.signum(), number.abs(), to_digits(0), to_digits(2)];
    let fewer = [number / 2.0, number - 1.0].into_iter().filter(move |_| scalar.ty() == Type::Int);
    numbers.into_iter().chain(fewer).map(move |number| Scalar::near(&scalar.ty(), number))
}
