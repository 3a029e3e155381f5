//! Rewrites one node of a program at a time.

use std::collections::VecDeque;

use crate::language::Semantics;
use crate::language::eval::{Interpreter, ObservedValues, StepLimit};
use crate::language::value::Value;
use crate::language::{Expr, Intrinsic, Item, Kind, Pattern, Program, Scalar, Type};

/// A program as one expression, with the values that its nodes have.
pub struct Tree {
    /// Observed values are looked up by address, so the expression must not move.
    root: Item,
    observed: ObservedValues,
}

impl Tree {
    pub fn new(program: &Program) -> Self {
        let root = Item::value(Pattern::Ignore, program.to_expr());
        let mut interpreter =
            Interpreter::new(Semantics::default(), StepLimit::STORED).observing(true);
        // If the run stops at a limit, the values up to there are still right.
        let _ = interpreter.define(&root);
        Self { root, observed: interpreter.observed }
    }

    /// The programs in which one node is one of its `alternatives`, with the outermost first.
    pub fn rewrites(
        self,
        alternatives: impl Fn(&Expr, &ObservedValues) -> Vec<Expr>,
    ) -> impl Iterator<Item = Program> {
        let mut waiting = VecDeque::from([Vec::new()]);
        let of_each_node = std::iter::from_fn(move || {
            let path: Vec<usize> = waiting.pop_front()?;
            let root = &self.root.children[0];
            let node = path.iter().fold(root, |expr, step| &expr.children[*step]);
            waiting.extend((0..node.children.len()).map(|step| [&path[..], &[step]].concat()));
            let replaced =
                alternatives(node, &self.observed).into_iter().map(|it| replace(root, &path, it));
            Some(Vec::from_iter(replaced.map(|whole| Program::from_expr(&whole))))
        });
        of_each_node.flatten()
    }
}

fn replace(expr: &Expr, path: &[usize], replacement: Expr) -> Expr {
    let Some((step, rest)) = path.split_first() else { return replacement };
    with_child(expr, *step, replace(&expr.children[*step], rest, replacement))
}

pub fn with_child(expr: &Expr, index: usize, child: Expr) -> Expr {
    let mut children = expr.children.to_vec();
    children[index] = child;
    expr.with_children(children)
}

/// The program with `new` for every constant that is `old`.
pub fn with_constant(program: &Program, old: Scalar, new: Scalar) -> Program {
    Program::from_expr(&program.to_expr().map(&|expr| match expr.kind {
        Kind::Literal(found) if found == old => Expr::literal(new),
        Kind::Input(found) if found == old => Expr::input(new),
        _ => expr,
    }))
}

/// An expression for a value that holds no function, array or buffer.
pub fn quote(value: &Value, ty: &Type, leaf: fn(Scalar) -> Expr) -> Option<Expr> {
    let (kind, types) = match (value, ty) {
        (Value::Scalar(scalar, _), _) => return Some(leaf(*scalar)),
        (Value::Compound(index, _), Type::Named(declared)) if !declared.is_record => {
            (Kind::Construct(*index), declared.members[*index].1.iter().collect())
        }
        (_, Type::Tuple(_) | Type::Named(_)) => (Kind::Compound, ty.parts()),
        (_, Type::Vector(lane, count)) => {
            (Kind::Intrinsic(Intrinsic::Vector), vec![&**lane; usize::from(*count)])
        }
        _ => return None,
    };
    let parts = value.parts().iter().zip(types).map(|(part, ty)| quote(part, ty, leaf));
    Some(Expr::new(kind, parts.collect::<Option<Vec<_>>>()?, ty.clone()))
}

/// The plainest expression of a type.
pub fn plainest(ty: &Type) -> Expr {
    let (kind, parts) = match ty {
        Type::Named(declared) if !declared.is_record => {
            let weight = |index: &usize| declared.members[*index].1.as_ref().map(Type::weight);
            let index = (0..declared.members.len()).min_by_key(weight).unwrap_or(0);
            (Kind::Construct(index), declared.members[index].1.iter().collect())
        }
        Type::Tuple(_) | Type::Named(_) => (Kind::Compound, ty.parts()),
        Type::Array(_, length) => (Kind::Array("i0".into(), *length), ty.parts()),
        Type::Vector(_, count) => (Kind::Intrinsic(Intrinsic::Splat(*count)), ty.parts()),
        Type::Function(pair) => (Kind::Lambda("x0".into(), pair.0.clone()), vec![&pair.1]),
        _ => return Expr::literal(Scalar::near(ty, 1.0)),
    };
    Expr::new(kind, Vec::from_iter(parts.into_iter().map(plainest)), ty.clone())
}
