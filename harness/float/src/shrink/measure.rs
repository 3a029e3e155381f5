//! The order in which programs get simpler: by nodes, and then by how plain they are.

use std::collections::BTreeSet;

use super::names::{is_plain, tidied};
use crate::features::names::awkwardness;
use crate::language::{
    Binder, BufferPlace, Expr, Intrinsic, Kind, Op, Pattern, Program, Scalar, Spelling, Type,
};

/// Compared by `nodes` first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Complexity {
    nodes: usize,
    /// Grows with unusual types, constants, operations and names.
    weight: usize,
    has_untidy_names: bool,
}

pub fn complexity(program: &Program) -> Complexity {
    let (mut weight, mut names) = (0, BTreeSet::new());
    let whole = program.to_expr();
    whole.walk(&mut |expr| {
        weight += type_weight(&expr.ty) + kind_weight(expr);
        for name in expr.kind.clone().binders_mut() {
            weight += usize::from(!is_plain(name)) + usize::from(!names.insert(name.clone()));
        }
    });
    // An inner binder weighs more than one at top level.
    program.walk(&mut |expr| weight += usize::from(matches!(expr.kind, Kind::Bind(_))));
    Complexity { nodes: program.nodes(), weight, has_untidy_names: tidied(program) != *program }
}

fn type_weight(ty: &Type) -> usize {
    let mut weight = 0;
    ty.walk(&mut |ty| {
        weight += match ty {
            Type::F64 => 1,
            Type::Int | Type::Bool => 2,
            Type::Named(it) => 4 + it.members.len() + usize::from(awkwardness(&it.name).is_some()),
            Type::Array(_, length) => 4 + *length as usize,
            Type::F16 | Type::F80 | Type::F128 | Type::I8 | Type::I16 | Type::I128 => 20,
            _ => 3,
        }
    });
    100 * weight
}

fn scalar_weight(scalar: Scalar) -> usize {
    let plain = [1.0, 2.0, 0.0].map(|number| Scalar::near(&scalar.ty(), number));
    plain.iter().position(|it| *it == scalar).unwrap_or_else(|| {
        // An int is often the length of a loop.
        let turns = if let Scalar::Int(turns @ ..64) = scalar { turns.max(0) as usize } else { 0 };
        3 + scalar.to_string().len() + turns
    })
}

fn op_weight(op: Op) -> usize {
    const PLAINEST_FIRST: [Op; 6] = [Op::Add, Op::Neg, Op::Min, Op::Eq, Op::Ne, Op::Lt];
    PLAINEST_FIRST.iter().position(|plain| *plain == op).unwrap_or(PLAINEST_FIRST.len())
}

fn pattern_weight(pattern: &Pattern) -> usize {
    usize::from(*pattern != Pattern::Ignore)
        + pattern.parts().iter().map(pattern_weight).sum::<usize>()
}

fn kind_weight(expr: &Expr) -> usize {
    match &expr.kind {
        Kind::Literal(scalar) => scalar_weight(*scalar),
        Kind::Input(scalar) => 1 + scalar_weight(*scalar),
        Kind::Name(..) => 40,
        Kind::Op(op, spelling) => op_weight(*op) + usize::from(*spelling == Spelling::Named),
        Kind::Bind(Binder::Let(pattern)) => pattern_weight(pattern),
        Kind::Bind(Binder::Functions(group)) => {
            let types = group.headers.iter().map(|it| type_weight(&it.ty()) + it.variables.len());
            types.sum::<usize>() + usize::from(group.recursive || group.is_extern)
        }
        Kind::Match(patterns) => 5 + patterns.iter().map(pattern_weight).sum::<usize>(),
        Kind::Lambda(..) => 5,
        Kind::Loop { count, .. } => *count as usize,
        Kind::Intrinsic(Intrinsic::Buffer(place, length)) => {
            *length as usize + usize::from(*place != BufferPlace::Aligned)
        }
        _ => 0,
    }
}
