//! Shrink steps that change one type wherever it occurs.

use std::sync::Arc;

use super::memory::one_lane;
use super::rewrite::plainest;
use crate::language::{Binder, Class, Declaration, Expr, Kind, Op, Pattern, Program, Scalar, Type};

/// What a conversion is replaced by when the type of its result changes.
const SIGNED_CONVERSIONS: [Op; 3] = [Op::ToF64, Op::ToF32, Op::ToInt];
const UNSIGNED_CONVERSIONS: [Op; 3] = [Op::UnsignedToF64, Op::UnsignedToF32, Op::ToUnsignedInt];

pub fn simpler(program: &Program) -> impl Iterator<Item = Program> + '_ {
    program.types().into_iter().rev().flat_map(|ty| {
        let mut found = Vec::new();
        match &ty {
            Type::F64 | Type::Variable(_) => return found,
            Type::I64 | Type::I8 | Type::I16 | Type::I128 => {
                found.push(replaced(program, &ty, &Type::Int))
            }
            // A failure may need one float to be wider than another, whichever two they are.
            Type::F16 => {
                found.push(replaced(program, &ty, &Type::F32));
                found.push(replaced(&replaced(program, &Type::F32, &Type::F64), &ty, &Type::F32));
            }
            Type::F80 | Type::F128 => {
                found.push(replaced(&replaced(program, &Type::F64, &Type::F32), &ty, &Type::F64))
            }
            Type::Pointer(_) => return found,
            Type::Vector(_, count) => {
                return (0..*count).map(|at| one_lane(program, at.into())).collect();
            }
            Type::Array(element, length) => {
                let lengths = [1, length / 2, length - 1].into_iter().filter(|it| *it > 0);
                found.extend(
                    lengths.map(|it| replaced(program, &ty, &Type::Array(element.clone(), it))),
                );
            }
            Type::Tuple(parts) => {
                found.extend((0..parts.len()).map(|at| reshaped(program, &ty, Some(at))))
            }
            Type::Named(declared) => {
                let members = (0..declared.members.len()).filter(|_| declared.members.len() > 1);
                found.extend(members.map(Some).chain([None]).map(|at| reshaped(program, &ty, at)));
            }
            _ => {}
        }
        found.insert(0, replaced(program, &ty, &Type::F64));
        found
    })
}

/// Changes every type that is written in `expr`.
pub fn retype(expr: &Expr, change: &impl Fn(&Type) -> Type) -> Expr {
    expr.map(&|mut expr| {
        let mut written = vec![&mut expr.ty];
        match &mut expr.kind {
            Kind::Name(_, types) => written.extend(types),
            Kind::Lambda(_, ty) => written.push(ty),
            Kind::Bind(Binder::Functions(group)) => {
                for header in &mut Arc::make_mut(group).headers {
                    written.extend(header.parameters.iter_mut().map(|(_, ty)| ty));
                    written.push(&mut header.result);
                }
            }
            _ => {}
        }
        written.into_iter().for_each(|ty| *ty = change(ty));
        expr
    })
}

fn swap(whole: &Expr, old: &Type, new: &Type) -> Program {
    Program::from_expr(&retype(whole, &|ty| ty.replace(&|ty| (ty == old).then(|| new.clone()))))
}

/// The program with `new` for `old`, and with values of the new type where the old were built.
pub fn replaced(program: &Program, old: &Type, new: &Type) -> Program {
    let convert = |scalar: Scalar| Scalar::near(new, scalar.number());
    let whole = program.to_expr().map(&|expr| match (&expr.kind, new) {
        _ if expr.ty != *old => expr,
        (Kind::Literal(scalar), _) => Expr::literal(convert(*scalar)),
        (Kind::Input(scalar), _) => Expr::input(convert(*scalar)),
        (Kind::Op(op, _), _) if op.class() == Class::Conversion && expr.children[0].ty == *new => {
            expr.children[0].clone()
        }
        (Kind::Op(op, _), _) if op.class() == Class::Conversion => {
            let is_unsigned = UNSIGNED_CONVERSIONS.contains(op) || *op == Op::ToUnsignedI64;
            let ops = if is_unsigned { UNSIGNED_CONVERSIONS } else { SIGNED_CONVERSIONS };
            let op =
                ops.into_iter().find(|it| it.result(&expr.children[0].ty).as_ref() == Some(new));
            op.map_or(expr.clone(), |op| Expr::op(op, expr.children.clone()))
        }
        (Kind::Array(index, _), Type::Array(_, length)) => {
            Expr { kind: Kind::Array(index.clone(), *length), ..expr }
        }
        (Kind::Compound | Kind::Construct(_) | Kind::Lambda(..) | Kind::Array(..), _) => {
            plainest(new)
        }
        _ => expr,
    });
    swap(&whole, old, new)
}

/// Drops one member of a compound type. With `None`, it turns a record or variant into the tuple of
/// its parts.
fn reshaped(program: &Program, old: &Type, dropped: Option<usize>) -> Program {
    let is_kept = |index: usize| Some(index) != dropped;
    let new = match old {
        Type::Named(declared) if dropped.is_some() => {
            let members = declared.members.iter().enumerate().filter(|(at, _)| is_kept(*at));
            let members = members.map(|(_, member)| member.clone()).collect();
            Type::Named(Arc::new(Declaration { members, ..Declaration::clone(declared) }))
        }
        _ => match &keep(&old.parts(), dropped)[..] {
            [] => Type::F64,
            [only] => Type::clone(only),
            parts => Type::Tuple(parts.iter().copied().cloned().collect()),
        },
    };
    let collapses = old.parts().contains(&&new);
    let shift = |index: usize| index - usize::from(dropped.is_some_and(|dropped| dropped < index));
    let whole = program.to_expr().map(&|mut expr| {
        let first = expr.children.first().cloned();
        let (builds, takes) = (expr.ty == *old, first.as_ref().is_some_and(|it| it.ty == *old));
        match &mut expr.kind {
            Kind::Compound | Kind::Construct(_) if builds && collapses => {
                let only = keep(&expr.children, dropped).pop().unwrap_or_else(|| plainest(&new));
                // Its parent must still see the old type, which becomes the new one below.
                return Expr { ty: old.clone(), ..only };
            }
            Kind::Compound if builds => expr.children = keep(&expr.children, dropped).into(),
            Kind::Construct(index) if builds => *index = shift(*index),
            Kind::Field(_) if takes && collapses => {
                return Expr { ty: expr.ty, ..first.unwrap_or_else(|| plainest(old)) };
            }
            Kind::Field(index) | Kind::Update(index) if takes => *index = shift(*index),
            Kind::Bind(Binder::Let(pattern)) => {
                reshape_pattern(pattern, &expr.children[0].ty, old, dropped)
            }
            Kind::Match(patterns) => {
                let case = old.declaration().zip(dropped).map(|(it, at)| &it.members[at].0);
                let arm = patterns
                    .iter()
                    .position(|it| matches!(it, Pattern::Case(name, _) if Some(name) == case));
                if let Some(arm) = arm.filter(|_| patterns.len() > 1) {
                    patterns.remove(arm);
                    expr.children = keep(&expr.children, Some(arm + 1)).into();
                }
                patterns
                    .iter_mut()
                    .for_each(|it| reshape_pattern(it, &expr.children[0].ty, old, dropped));
            }
            _ => {}
        }
        expr
    });
    swap(&whole, old, &new)
}

fn keep<T: Clone>(parts: &[T], dropped: Option<usize>) -> Vec<T> {
    parts
        .iter()
        .enumerate()
        .filter(|(at, _)| Some(*at) != dropped)
        .map(|(_, it)| it.clone())
        .collect()
}

fn reshape_pattern(pattern: &mut Pattern, ty: &Type, old: &Type, dropped: Option<usize>) {
    let types = pattern.part_types(ty).unwrap_or_default();
    match pattern {
        Pattern::Tuple(parts) if ty == old => {
            let mut parts = keep(parts, dropped);
            *pattern = if parts.len() == 1 { parts.remove(0) } else { Pattern::Tuple(parts) };
        }
        Pattern::Case(_, parts) if ty == old && dropped.is_none() => {
            *pattern = parts.pop().unwrap_or(Pattern::Ignore)
        }
        Pattern::Tuple(parts) | Pattern::Case(_, parts) => {
            parts
                .iter_mut()
                .zip(types)
                .for_each(|(part, ty)| reshape_pattern(part, ty, old, dropped));
        }
        _ => {}
    }
}
