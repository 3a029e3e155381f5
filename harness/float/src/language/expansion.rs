//! A limit on how large a program gets when it is compiled.
//!
//! A compiler copies a polymorphic function for each type that it is used at, and expands each
//! comparison of compounds into one for each part. It also makes a closure for each parameter of a
//! curried function. A few lines can then compile to gigabytes.

use std::collections::HashSet;

use super::program::Invalid;
use super::{Binder, Expr, Item, Kind, Name, Program, Type};

/// The most expressions and parts of types that compiling may add.
const MAX_EXPANSION: usize = 2_000_000;
/// The front end makes each copy by recursing at its first use, so a chain of polymorphic functions
/// must not overflow its stack.
const MAX_NESTING: usize = 3000;
/// About how many expressions the comparison of one part becomes.
const COMPARISON: usize = 8;

pub fn check(program: &Program) -> Result<(), Invalid> {
    let mut expansion = Expansion { items: &program.items, size: 0, copies: HashSet::new() };
    for (item, Item { binder, children }) in program.items.iter().enumerate() {
        if type_variables(binder).is_empty() {
            let instance = Instance { item, variables: &[], arguments: &[], depth: 0 };
            let measured = children.iter().try_for_each(|child| expansion.expr(child, instance));
            measured
                .and_then(|()| expansion.binder(binder))
                .map_err(|reason| Invalid { item, reason })?;
        }
    }
    Ok(())
}

fn type_variables(binder: &Binder) -> &[Name] {
    if let Binder::Functions(group) = binder { &group.headers[0].variables } else { &[] }
}

struct Expansion<'a> {
    items: &'a [Item],
    size: usize,
    /// The copies that have been counted, each as the index of its item and its type arguments.
    copies: HashSet<(usize, Vec<Type>)>,
}

/// The item that an expression is in, and which copy of it.
#[derive(Clone, Copy)]
struct Instance<'a> {
    item: usize,
    variables: &'a [Name],
    arguments: &'a [Type],
    depth: usize,
}

impl Expansion<'_> {
    fn grow(&mut self, by: usize) -> Result<(), String> {
        self.size += by;
        match self.size > MAX_EXPANSION {
            true => {
                Err(format!("compiled, the program grows past the limit of {MAX_EXPANSION} parts"))
            }
            false => Ok(()),
        }
    }

    /// Adds `each` for every part of `ty`. A type can be exponentially large, so this stops as soon
    /// as the limit is passed.
    fn grow_by_parts(&mut self, ty: &Type, each: usize) -> Result<(), String> {
        self.grow(each)?;
        ty.parts().into_iter().try_for_each(|part| self.grow_by_parts(part, each))
    }

    fn binder(&mut self, binder: &Binder) -> Result<(), String> {
        let Binder::Functions(group) = binder else { return Ok(()) };
        group.headers.iter().try_for_each(|header| self.grow(header.parameters.len().pow(2)))
    }

    fn expr(&mut self, expr: &Expr, instance: Instance<'_>) -> Result<(), String> {
        if instance.depth > MAX_NESTING {
            return Err(format!("polymorphic functions nest past the limit of {MAX_NESTING}"));
        }
        let instance = Instance { depth: instance.depth + 1, ..instance };
        if !instance.variables.is_empty() {
            self.grow_by_parts(&expr.ty.instantiate(instance.variables, instance.arguments), 1)?;
        }
        match &expr.kind {
            Kind::Op(..) if !expr.children[0].ty.lane().is_scalar() => {
                self.grow_by_parts(&expr.children[0].ty, COMPARISON)?;
            }
            Kind::Update(_) => self.grow(expr.ty.parts().len())?,
            Kind::Bind(binder) => self.binder(binder)?,
            Kind::Name(name, types) if !types.is_empty() => self.copy(name, types, instance)?,
            _ => {}
        }
        expr.children.iter().try_for_each(|child| self.expr(child, instance))
    }

    fn copy(&mut self, name: &Name, types: &[Type], user: Instance<'_>) -> Result<(), String> {
        let arguments = types.iter().map(|ty| ty.instantiate(user.variables, user.arguments));
        let arguments = Vec::from_iter(arguments);
        arguments.iter().try_for_each(|ty| self.grow_by_parts(ty, 1))?;
        let items = &self.items[..user.item];
        let item = items.iter().rposition(|item| item.binder.names().contains(&name));
        let Some(item) = item.filter(|&item| self.copies.insert((item, arguments.clone()))) else {
            return Ok(());
        };
        let Item { binder, children } = &items[item];
        let instance =
            Instance { item, variables: type_variables(binder), arguments: &arguments, ..user };
        self.binder(binder)?;
        children.iter().try_for_each(|child| self.expr(child, instance))
    }
}
