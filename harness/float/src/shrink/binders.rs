//! Shrink steps on lets, functions, calls and matches. They do not guard against capturing a
//! name, since the result only has to be valid and to fail.

use std::sync::Arc;

use itertools::Itertools;

use super::names::is_plain;
use super::rewrite::{Tree, plainest, with_child};
use super::types::retype;
use crate::features;
use crate::language::{
    Binder, Declaration, Expr, Group, Header, Kind, Name, Pattern, Program, Type,
};

pub fn simpler(expr: &Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    match (&expr.kind, &*expr.children) {
        (Kind::Bind(Binder::Let(pattern)), [value, scope]) => {
            found = simpler_let(pattern, value, scope)
        }
        (Kind::Bind(Binder::Functions(group)), [bodies @ .., scope]) => {
            found = simpler_functions(group, bodies, scope);
        }
        (Kind::Call, [callee, arguments @ ..]) => {
            found.extend(applied(callee, arguments));
            found
                .extend((arguments.len() > 1).then(|| {
                    Expr::call(callee.clone(), arguments[..arguments.len() - 1].to_vec())
                }));
            if callee.kind == Kind::Call {
                found.push(expr.with_children(callee.children.iter().chain(arguments).cloned()));
            }
        }
        (Kind::Match(patterns), [subject, arms @ ..]) => {
            for (pattern, arm) in patterns.iter().zip(arms) {
                if let ([inner], [payload]) = (pattern.parts(), &*subject.children) {
                    found.push(let_in(inner.clone(), payload.clone(), arm.clone()));
                }
                // A match stays exhaustive, or a compiler could rightly object to it.
                let others = [subject.clone(), arm.clone(), plainest(&expr.ty)];
                let kind = Kind::Match(vec![pattern.clone(), Pattern::Ignore]);
                found.push(Expr::new(kind, others, expr.ty.clone()));
            }
        }
        (Kind::Field(index), [whole]) => found.extend(whole.children.get(*index).cloned()),
        (Kind::Index, [Expr { kind: Kind::Array(name, _), children, .. }, index]) => {
            found.push(children[0].substitute(name, &|_| index.clone()));
        }
        _ => {}
    }
    // Moves a binder out of the value or function body that starts with it.
    if let (Kind::Bind(_), Some(first)) = (&expr.kind, expr.children.first())
        && let (Kind::Bind(inner), [values @ .., scope]) = (&first.kind, &*first.children)
    {
        found.push(Expr::bind(inner.clone(), values.to_vec(), with_child(expr, 0, scope.clone())));
    }
    found
}

fn let_in(pattern: Pattern, value: Expr, scope: Expr) -> Expr {
    Expr::bind(Binder::Let(pattern), [value], scope)
}

fn simpler_let(pattern: &Pattern, value: &Expr, scope: &Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    match pattern {
        Pattern::Name(name) => found.push(scope.substitute(name, &|_| value.clone())),
        Pattern::Tuple(parts) if value.kind == Kind::Compound => {
            let pairs = parts.iter().cloned().zip(value.children.iter().cloned());
            found.push(
                pairs.rfold(scope.clone(), |scope, (part, value)| let_in(part, value, scope)),
            );
        }
        _ => {}
    }
    found.push(let_in(Pattern::Ignore, value.clone(), scope.clone()));
    // Of a value that nothing uses, keep one subexpression, with constants for its free names.
    if *pattern == Pattern::Ignore {
        let pieces = value.children.iter().flat_map(|child| child.children.iter().chain([child]));
        let pieces = pieces.filter(|it| !it.children.is_empty()).map(closed);
        found.extend(pieces.map(|piece| let_in(Pattern::Ignore, piece, scope.clone())));
    }
    if let Kind::Lambda(parameter, ty) = &value.kind {
        let header = Header {
            name: pattern.names().first().map_or("f0".into(), |name| Name::clone(name)),
            variables: Vec::new(),
            parameters: vec![(parameter.clone(), ty.clone())],
            result: value.children[0].ty.clone(),
        };
        found.push(Expr::bind(Binder::function(header), value.children.to_vec(), scope.clone()));
    }
    found
}

/// With a plain value for each free name.
pub fn closed(expr: &Expr) -> Expr {
    let names = expr.free_names().into_iter();
    names.fold(expr.clone(), |expr, name| expr.substitute(name, &|used| plainest(&used.ty)))
}

/// The body of a lambda with its arguments put in, or under lets.
fn applied(callee: &Expr, arguments: &[Expr]) -> Vec<Expr> {
    let (Kind::Lambda(name, _), [argument, rest @ ..]) = (&callee.kind, arguments) else {
        return Vec::new();
    };
    let call_rest = |it: Expr| match rest {
        [] => it,
        _ => applied(&it, rest).into_iter().next().unwrap_or_else(|| Expr::call(it, rest.to_vec())),
    };
    let body = &callee.children[0];
    let under_let = let_in(Pattern::Name(name.clone()), argument.clone(), call_rest(body.clone()));
    vec![under_let, call_rest(body.substitute(name, &|_| argument.clone()))]
}

fn simpler_functions(group: &Group, bodies: &[Expr], scope: &Expr) -> Vec<Expr> {
    let rebuilt = |group: Group, children: Vec<Expr>| {
        Expr::new(Kind::Bind(Binder::Functions(Arc::new(group))), children, scope.ty.clone())
    };
    let children = [bodies, std::slice::from_ref(scope)].concat();
    let mut found = Vec::new();
    for (index, (header, body)) in group.headers.iter().zip(bodies).enumerate() {
        if bodies.len() > 1 {
            let (mut fewer, mut children) = (group.clone(), children.clone());
            fewer.headers.remove(index);
            children.remove(index);
            found.push(rebuilt(fewer, children));
        } else {
            found.push(inlined(header, body, scope));
            found.extend(monomorphic(header, body, scope));
            found.push(rebuilt(
                Group { recursive: false, is_extern: false, ..group.clone() },
                children.clone(),
            ));
        }
        for position in (0..header.parameters.len()).filter(|_| header.parameters.len() > 1) {
            let mut fewer = group.clone();
            fewer.headers[index].parameters.remove(position);
            let children =
                children.iter().map(|child| without_argument(child, &header.name, position));
            found.push(rebuilt(fewer, children.collect()));
        }
        for (position, (_, ty)) in
            header.parameters.iter().enumerate().filter(|(_, it)| it.1 != Type::F64)
        {
            let mut plainer = group.clone();
            plainer.headers[index].parameters[position].1 = Type::F64;
            let to_float = |mut arguments: Vec<Expr>| {
                arguments
                    .iter_mut()
                    .skip(position)
                    .take(1)
                    .filter(|it| it.ty == *ty)
                    .for_each(|it| *it = plainest(&Type::F64));
                arguments
            };
            found.push(rebuilt(
                plainer,
                children.iter().map(|it| with_arguments(it, &header.name, &to_float)).collect(),
            ));
        }
        if let Kind::Lambda(name, ty) = &body.kind {
            let (mut merged, mut children) = (group.clone(), children.clone());
            merged.headers[index].parameters.push((name.clone(), ty.clone()));
            merged.headers[index].result = body.children[0].ty.clone();
            children[index] = body.children[0].clone();
            found.push(rebuilt(merged, children));
        }
    }
    found
}

fn with_arguments(expr: &Expr, function: &Name, change: &impl Fn(Vec<Expr>) -> Vec<Expr>) -> Expr {
    expr.map(&|expr| match (&expr.kind, &*expr.children) {
        (Kind::Call, [callee @ Expr { kind: Kind::Name(name, _), .. }, arguments @ ..])
            if name == function =>
        {
            let arguments = change(arguments.to_vec());
            if arguments.is_empty() {
                callee.clone()
            } else {
                Expr::call(callee.clone(), arguments)
            }
        }
        _ => expr,
    })
}

fn without_argument(expr: &Expr, function: &Name, position: usize) -> Expr {
    with_arguments(expr, function, &|arguments| {
        arguments
            .into_iter()
            .enumerate()
            .filter(|(at, _)| *at != position)
            .map(|(_, it)| it)
            .collect()
    })
}

/// `scope` with the function's body in place of each call.
fn inlined(header: &Header, body: &Expr, scope: &Expr) -> Expr {
    let parameters = header.parameters.iter().cloned();
    let lambda = parameters.rfold(body.clone(), |body, (name, ty)| Expr::lambda(name, ty, body));
    let replaced = scope.substitute(&header.name, &|used| match &used.kind {
        Kind::Name(_, types) => retype(&lambda, &|ty| ty.instantiate(&header.variables, types)),
        _ => lambda.clone(),
    });
    replaced.map(&|expr| match (&expr.kind, &*expr.children) {
        (Kind::Call, [callee, arguments @ ..]) => applied(callee, arguments).pop().unwrap_or(expr),
        _ => expr,
    })
}

/// A polymorphic function at the types of its first use.
fn monomorphic(header: &Header, body: &Expr, scope: &Expr) -> Option<Expr> {
    let mut types = vec![Type::F64; header.variables.len()];
    scope.walk(&mut |expr| match &expr.kind {
        Kind::Name(name, given) if *name == header.name && given.len() == types.len() => {
            types.clone_from(given)
        }
        _ => {}
    });
    let plain = Header { variables: Vec::new(), ..header.clone() };
    let scope = scope.substitute(&header.name, &|used| Expr::name(&header.name, used.ty.clone()));
    let definition = Expr::bind(Binder::function(plain), [body.clone()], plainest(&Type::F64));
    let definition = retype(&definition, &|ty| ty.instantiate(&header.variables, &types));
    (!types.is_empty()).then(|| with_child(&definition, 1, scope))
}

/// The program with one awkward or repeated name replaced by a new, plain one.
pub fn plainer_names(program: &Program) -> impl Iterator<Item = Program> + use<> {
    let taken = bound_names(program);
    let fresh = unused_names(&taken).next();
    let everywhere = Vec::from_iter(
        awkward_names(&taken)
            .filter_map(|old| Some(renamed_everywhere(program, old, fresh.as_ref()?))),
    );
    everywhere.into_iter().chain(Tree::new(program).rewrites(move |expr, _| {
        let mut kind = expr.kind.clone();
        let names = kind.binders_mut().into_iter().enumerate();
        let awkward = names.filter(|(_, name)| {
            !is_plain(name) || taken.iter().filter(|it| *it == &**name).count() > 1
        });
        awkward.filter_map(|(position, _)| Some(renamed(expr, position, fresh.as_ref()?))).collect()
    }))
}

/// The program with a plain name for each awkward one.
pub fn with_plain_names(program: &Program) -> Program {
    let taken = bound_names(program);
    let pairs = awkward_names(&taken).zip(unused_names(&taken));
    pairs.fold(program.clone(), |program, (old, new)| renamed_everywhere(&program, old, &new))
}

fn bound_names(program: &Program) -> Vec<Name> {
    features::bindings(program).into_iter().map(|(name, _)| name).collect()
}

fn awkward_names(taken: &[Name]) -> impl Iterator<Item = &Name> {
    taken.iter().filter(|name| !is_plain(name)).unique()
}

fn unused_names(taken: &[Name]) -> impl Iterator<Item = Name> {
    (1..).map(|number| Name::from(format!("v{number}"))).filter(|name| !taken.contains(name))
}

/// Renaming everywhere at once keeps any shadowing that the failure needs.
fn renamed_everywhere(program: &Program, old: &Name, new: &Name) -> Program {
    if let Some(declared) = program.declarations().into_iter().find(|it| it.name == *old) {
        let name = new.to_uppercase().into();
        let plain = Type::Named(Arc::new(Declaration { name, ..Declaration::clone(&declared) }));
        let old = Type::Named(declared);
        let change = |ty: &Type| ty.replace(&|ty| (*ty == old).then(|| plain.clone()));
        return Program::from_expr(&retype(&program.to_expr(), &change));
    }
    Program::from_expr(&program.to_expr().map(&|mut expr| {
        let names = match &mut expr.kind {
            Kind::Name(name, _) => vec![name],
            kind => kind.binders_mut(),
        };
        names.into_iter().filter(|name| *name == old).for_each(|name| *name = new.clone());
        expr
    }))
}

/// Renames the binder at `position` among those of this node, with its uses.
pub fn renamed(expr: &Expr, position: usize, new: &Name) -> Expr {
    let mut kind = expr.kind.clone();
    let old = std::mem::replace(kind.binders_mut().swap_remove(position), new.clone());
    let children = expr.children.iter().enumerate().map(|(index, child)| {
        let innermost =
            kind.bound_in(index).into_iter().rfind(|name| **name == old || *name == new);
        let rename = |used: &Expr| match &used.kind {
            Kind::Name(_, types) => {
                Expr { kind: Kind::Name(new.clone(), types.clone()), ..used.clone() }
            }
            _ => used.clone(),
        };
        if innermost == Some(new) { child.substitute(&old, &rename) } else { child.clone() }
    });
    Expr::new(kind.clone(), Vec::from_iter(children), expr.ty.clone())
}
