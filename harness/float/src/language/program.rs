//! A program: definitions and printed values, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::expr::free_in;
use super::{Binder, Declaration, Expr, Header, Kind, Pattern, Scalar, Type};

#[derive(Clone, Default, PartialEq)]
pub struct Program {
    pub(crate) items: Vec<Item>,
}

/// One top-level definition.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub binder: Binder,
    /// The value, or the body of each function.
    pub children: Arc<[Expr]>,
}

/// Why a program is not valid.
#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    pub item: usize,
    pub reason: String,
}

impl Item {
    pub fn value(pattern: Pattern, value: Expr) -> Self {
        Self { binder: Binder::Let(pattern), children: [value].into() }
    }

    pub fn print(value: Expr) -> Self {
        Self::value(Pattern::Ignore, Expr::print(value))
    }

    /// The first function that the item defines.
    pub fn header(&self) -> Option<&Header> {
        if let Binder::Functions(group) = &self.binder { group.headers.first() } else { None }
    }

    /// What the item prints, if that is all that it does.
    pub fn printed(&self) -> Option<&Expr> {
        let value = &self.children[0];
        let only_prints = self.binder == Binder::Let(Pattern::Ignore) && value.kind == Kind::Print;
        only_prints.then(|| &value.children[0])
    }
}

impl Program {
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.items.iter().flat_map(|item| &*item.children).for_each(|expr| expr.walk(visit));
    }

    /// Every type in the program once, each after the types inside it.
    pub(crate) fn types(&self) -> Vec<Type> {
        let mut found = Vec::new();
        let mut add = |ty: &Type| {
            if !found.contains(ty) {
                ty.walk(&mut |ty| found.extend((!found.contains(ty)).then(|| ty.clone())));
            }
        };
        self.to_expr().walk(&mut |expr| {
            match &expr.kind {
                Kind::Name(_, arguments) => arguments.iter().for_each(&mut add),
                Kind::Bind(Binder::Functions(group)) => {
                    group.headers.iter().for_each(|header| add(&header.ty()));
                }
                _ => {}
            }
            add(&expr.ty);
        });
        found
    }

    pub(crate) fn declarations(&self) -> Vec<Arc<Declaration>> {
        self.types().iter().filter_map(Type::declaration).cloned().collect()
    }

    /// For each item, the earlier ones that it names. For a buffer that is the last item to use it,
    /// which may have stored to it.
    pub(crate) fn dependencies(&self) -> Vec<BTreeSet<usize>> {
        let mut defined = BTreeMap::new();
        let of_each = self.items.iter().enumerate().map(|(index, item)| {
            let free = free_in(&item.children, |child| item.binder.bound_in(child));
            let used = free.iter().filter_map(|name| defined.get(name).copied()).collect();
            for child in item.children.iter() {
                child.walk(&mut |expr| match &expr.kind {
                    Kind::Name(name, _) if expr.ty.is_pointer() && free.contains(name) => {
                        defined.insert(name, index);
                    }
                    _ => {}
                });
            }
            defined.extend(item.binder.names().into_iter().map(|name| (name, index)));
            used
        });
        of_each.collect()
    }

    /// The items that `keep` accepts by their index.
    pub(crate) fn retain(&self, keep: impl Fn(usize) -> bool) -> Self {
        let kept = self.items.iter().enumerate().filter(|(index, _)| keep(*index));
        Self { items: kept.map(|(_, item)| item.clone()).collect() }
    }

    /// The program as one expression of nested binders. A rewrite of expressions then also applies
    /// to top-level items.
    pub(crate) fn to_expr(&self) -> Expr {
        self.items.iter().rfold(Expr::literal(Scalar::F64(0.0)), |scope, item| {
            Expr::bind(item.binder.clone(), item.children.iter().cloned(), scope)
        })
    }

    pub(crate) fn from_expr(mut expr: &Expr) -> Self {
        let mut items = Vec::new();
        while let (Kind::Bind(binder), [values @ .., scope]) = (&expr.kind, &*expr.children) {
            items.push(Item { binder: binder.clone(), children: values.into() });
            expr = scope;
        }
        Self { items }
    }

    /// The size of the program: its expressions, and one more for each top-level function.
    pub(crate) fn nodes(&self) -> usize {
        let of_item = |item: &Item| {
            let is_function = matches!(item.binder, Binder::Functions(_));
            item.children.iter().map(|child| child.size() + usize::from(is_function)).sum::<usize>()
        };
        self.items.iter().map(of_item).sum()
    }
}

/// `roots` and all that they need, given [`Program::dependencies`].
pub fn slice(
    dependencies: &[BTreeSet<usize>],
    roots: impl IntoIterator<Item = usize>,
) -> BTreeSet<usize> {
    let mut needed = BTreeSet::new();
    let mut waiting = Vec::from_iter(roots);
    while let Some(index) = waiting.pop() {
        if needed.insert(index) {
            waiting.extend(&dependencies[index]);
        }
    }
    needed
}
