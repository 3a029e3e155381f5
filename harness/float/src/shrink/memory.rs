//! Shrink steps on vectors, buffers and loops.

use super::types::retype;
use crate::language::eval::Trace;
use crate::language::{
    Binder, BufferPlace, Expr, Intrinsic, Item, Kind, Pattern, Program, Scalar, Type,
};

/// If the wrong value is printed by a loop that prints once in each turn, the program with only that
/// print in the place of the loop.
pub fn failing_turn(program: &Program, trace: &Trace, step: usize) -> Option<Program> {
    let item = trace.outputs.get(step)?.item;
    let turn = step - trace.outputs.iter().position(|it| it.item == item)?;
    let Expr { kind: Kind::Loop { index, .. }, children, .. } = &program.items[item].children[0]
    else {
        return None;
    };
    let print = children[1].substitute(index, &|_| Expr::literal(Scalar::Int(turn as i32)));
    let mut items = program.items.clone();
    items[item] = Item::value(Pattern::Ignore, print);
    Some(Program { items })
}

pub fn smaller(expr: &Expr) -> Vec<Expr> {
    let children = &*expr.children;
    match &expr.kind {
        Kind::Intrinsic(Intrinsic::Vector) => {
            let splat = |lane: &Expr| {
                Expr::intrinsic(Intrinsic::Splat(children.len() as u8), [lane.clone()])
            };
            children.iter().map(splat).collect()
        }
        &Kind::Intrinsic(Intrinsic::Buffer(place, length)) => {
            let buffer = |place, length: u32, values: &[Expr]| {
                Expr::intrinsic(
                    Intrinsic::Buffer(place, length),
                    &values[..values.len().min(length as usize)],
                )
            };
            let windows = [1, 2, children.len().div_ceil(2)]
                .into_iter()
                .flat_map(|size| children.chunks(size));
            let lengths = [1, length / 2, length.saturating_sub(4), length - 1]
                .into_iter()
                .filter(|it| *it > 0);
            let fewer_values = windows.map(|values| buffer(place, length, values));
            let shorter = lengths.map(|length| buffer(place, length, children));
            fewer_values
                .chain(shorter)
                .chain([buffer(BufferPlace::Aligned, length, children)])
                .collect()
        }
        // One turn, with no loop around it.
        Kind::For { state, index } => {
            let with = |name: &_, value: &Expr, scope| {
                Expr::bind(Binder::Let(Pattern::Name(Clone::clone(name))), [value.clone()], scope)
            };
            vec![with(state, &children[0], with(index, &children[1], children[4].clone()))]
        }
        _ => Vec::new(),
    }
}

/// The program with one lane in the place of every vector.
pub fn one_lane(program: &Program, lane: usize) -> Program {
    let whole = program.to_expr().map(&|expr| match expr.kind {
        Kind::Intrinsic(Intrinsic::Vector) => expr.children[lane % expr.children.len()].clone(),
        Kind::Intrinsic(Intrinsic::Splat(_) | Intrinsic::Lane(_)) => expr.children[0].clone(),
        _ => expr,
    });
    let scalar = |ty: &Type| ty.is_vector().then(|| ty.lane().clone());
    Program::from_expr(&retype(&whole, &|ty| ty.replace(&scalar)))
}
