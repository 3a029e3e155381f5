//! Names for bindings: fresh ones, and awkward ones that a backend may mishandle.

use std::sync::Arc;

use super::{Binding, Generator};
use crate::features::names::{
    BUILT_INS, C_KEYWORDS, C_LIBRARY, C_LIBRARY_TYPES, GENERATED, MadeUpFor, MadeUpName,
};
use crate::language::{
    Binder, Construct, Declaration, Expr, Header, Item, Kind, Name, Pattern, Type,
};

impl Generator<'_, '_> {
    pub(super) fn fresh(&mut self, stem: &str) -> Name {
        self.names_made += 1;
        format!("{stem}{}", self.names_made).into()
    }

    /// A name for a new binding, which may shadow one or be used again in another scope.
    pub(super) fn binder_name(&mut self, stem: &str) -> Name {
        if !self.choices.chance(self.swarm.awkward_names) {
            return self.fresh(stem);
        }
        match self.choices.below(8) {
            0..=2 => {
                let names = self.scope.iter().map(|binding| binding.name.clone()).collect();
                self.choices.recent(names).unwrap_or_else(|| stem.into())
            }
            3 | 4 => stem.into(),
            list => (*self.choices.pick([C_KEYWORDS, C_LIBRARY, GENERATED][list - 5])).into(),
        }
    }

    /// A name for a new function, which may be that of a built-in with as many parameters.
    pub(super) fn function_name(&mut self, parameters: usize) -> Name {
        match BUILT_INS.get(parameters - 1) {
            Some(names) if self.choices.chance(self.swarm.awkward_names / 3) => {
                (*self.choices.pick(names)).into()
            }
            _ => self.binder_name("f"),
        }
    }

    /// Two things that get one name in a compiler which builds its names by joining words.
    pub(super) fn clashing_names(&mut self) -> Option<Vec<Item>> {
        match self.choices.below(4) {
            0 => self.regrouped_tuples(),
            _ if !self.choices.chance(self.swarm.awkward_names * 2) => None,
            1 => self.function_named_like_instance(),
            _ => self.awkwardly_named_type(),
        }
    }

    /// Defines a global of this type, and prints something of it.
    fn global_of(&mut self, ty: &Type) -> Option<Vec<Item>> {
        let (name, value) = (self.fresh("v"), self.expr(ty, 1)?);
        let shown = self.printable(Expr::name(&name, ty.clone()))?;
        self.scope.push(Binding::value(name.clone(), ty.clone()));
        Some(vec![Item::value(Pattern::Name(name), value), Item::print(shown)])
    }

    /// Values of the types `((a, b), c, d)` and `((a, b, c), d)`, with or without a part in front.
    fn regrouped_tuples(&mut self) -> Option<Vec<Item>> {
        let start = Some(self.choices.below(2)).filter(|_| self.profile.has(Construct::Tuples))?;
        let parts = Vec::from_iter((0..start + 4).map(|_| self.scalar_type()));
        let grouped = |end: usize| {
            let inner = [Type::Tuple(parts[start..end].into())];
            Type::Tuple([&parts[..start], &inner, &parts[end..]].concat().into())
        };
        Some([self.global_of(&grouped(start + 2))?, self.global_of(&grouped(start + 3))?].concat())
    }

    /// A record or variant that is named like a type of C, or like a tuple or closure type that the
    /// program also has.
    fn awkwardly_named_type(&mut self) -> Option<Vec<Item>> {
        let parts = vec![self.scalar_type(), self.scalar_type()];
        let named = |what| MadeUpName { what, parts: parts.clone() }.to_string();
        let (name, imitated) = match self.choices.below(5) {
            0 | 1 if self.profile.has(Construct::Tuples) => {
                (named(MadeUpFor::Tuple), Some(Type::Tuple(parts.into())))
            }
            2 | 3 if self.profile.has(Construct::Closures) => {
                let ty = Type::curried(parts[..1].iter().cloned(), parts[1].clone());
                (named(MadeUpFor::Closure), Some(ty))
            }
            _ => ((*self.choices.pick(C_LIBRARY_TYPES)).to_owned(), None),
        };
        let is_record = self.choices.chance(50);
        let has_name = |it: &Binding| it.ty.declaration().is_some_and(|it| *it.name == name);
        if self.scope.iter().any(has_name)
            || !self.profile.has(if is_record { Construct::Records } else { Construct::Variants })
        {
            return None;
        }
        let member =
            (self.fresh(if is_record { "field" } else { "Case" }), Some(self.scalar_type()));
        let declared = Declaration { name: name.into(), is_record, members: vec![member] };
        let mut items = self.global_of(&Type::Named(Arc::new(declared)))?;
        if let Some(ty) = imitated {
            items.extend(self.global_of(&ty)?);
        }
        Some(items)
    }

    /// A polymorphic function at two types, and a function that is named like one of its copies.
    fn function_named_like_instance(&mut self) -> Option<Vec<Item>> {
        let ty = Some(self.scalar_type()).filter(|_| self.profile.has(Construct::Polymorphism))?;
        let other = if ty == Type::F64 { Type::Int } else { Type::F64 };
        let (name, parameter) = (self.fresh("f"), self.fresh("x"));
        let (variable, parts) = (Type::Variable("a".into()), vec![ty.clone(); 2]);
        let header = |name, variables, ty: &Type| Header {
            name,
            variables,
            parameters: vec![(parameter.clone(), ty.clone())],
            result: ty.clone(),
        };
        let imitation = MadeUpName { what: MadeUpFor::Instance(&name), parts }.to_string();
        let imitation = header(imitation.into(), Vec::new(), &ty);
        let general = header(name, vec!["a".into()], &variable);
        let define = |header: &Header, body| Item {
            binder: Binder::function(header.clone()),
            children: [body].into(),
        };
        let mut items = vec![
            define(&general, Expr::name(&parameter, variable.clone())),
            define(&imitation, self.constant(&ty, 0)),
        ];
        for (function, ty) in [(&general, &ty), (&general, &other), (&imitation, &ty)] {
            let types = vec![ty.clone(); function.variables.len()];
            let instance = function.ty().instantiate(&function.variables, &types);
            let callee = Expr::new(Kind::Name(function.name.clone(), types), [], instance);
            items.push(Item::print(Expr::call(callee, vec![self.constant(ty, 0)])));
        }
        Some(items)
    }
}
