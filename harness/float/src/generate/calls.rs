//! Calls that try a calling convention: many arguments, several results, and records by value.
//!
//! The function only moves values, so a wrong one was passed or returned in the wrong place.

use std::sync::Arc;

use super::Generator;
use crate::language::{
    Binder, Construct, Declaration, Expr, Header, Item, Kind, Op, Pattern, Scalar, Type,
};

/// How many floats or integers come first. The registers for arguments end at 6, 8 or 13.
const LEADING: [usize; 12] = [0, 0, 0, 0, 0, 0, 1, 5, 6, 7, 8, 13];
const MAX_RESULTS: usize = 12;

impl Generator<'_, '_> {
    pub(super) fn call_across(&mut self) -> Option<Vec<Item>> {
        (self.profile.has(Construct::Externs) && self.profile.has(Construct::Records))
            .then_some(())?;
        let mut types = Vec::new();
        for ty in [self.float_type(), Type::Int] {
            types.extend(vec![ty; *self.choices.pick(&LEADING)]);
        }
        // Of the leading parameters, only the last can be out of place.
        let first_of_interest = types.len().saturating_sub(1);
        types.extend(Vec::from_iter((0..1 + self.choices.below(3)).map(|_| self.passed_type(2))));
        let parameters = Vec::from_iter(types.iter().map(|ty| (self.fresh("x"), ty.clone())));
        let wholes =
            parameters[first_of_interest..].iter().map(|(name, ty)| Expr::name(name, ty.clone()));
        let body = self.returned(wholes.collect());
        let header = Header {
            name: self.fresh("f"),
            variables: Vec::new(),
            parameters,
            result: body.ty.clone(),
        };
        let arguments = types.iter().map(|ty| self.passed_value(ty)).collect();
        let call = Expr::call(Expr::name(&header.name, header.ty()), arguments);
        let (name, definition) = (self.fresh("v"), Binder::extern_function(header));
        let prints = Expr::name(&name, call.ty.clone()).scalars().into_iter().map(Item::print);
        let mut items = vec![Item { binder: definition, children: [body].into() }];
        items.push(Item::value(Pattern::Name(name), call));
        items.extend(prints);
        Some(items)
    }

    fn passed_type(&mut self, depth: usize) -> Type {
        if depth == 0 || self.choices.chance(if depth == 2 { 35 } else { 85 }) {
            return self.passed_leaf();
        }
        let count = self.choices.weighted(&[(6, 1), (8, 2), (4, 3), (3, 4), (1, 5)]);
        // Some conventions have a rule of their own for a record whose floats are all of one type.
        let only = self.choices.chance(30).then(|| self.passed_leaf());
        let fields = Vec::from_iter((0..count).map(|_| {
            let ty = only.clone().unwrap_or_else(|| self.passed_type(depth - 1));
            let is_array =
                ty.is_scalar() && self.profile.has(Construct::Arrays) && self.choices.chance(8);
            if is_array { Type::Array(Arc::new(ty), 1 + self.choices.below(4) as u32) } else { ty }
        }));
        self.record_of(fields)
    }

    fn passed_leaf(&mut self) -> Type {
        let vectors = [Type::F32.times(4), Type::F64.times(2)].into_iter().flatten();
        let types = Vec::from_iter(
            Type::SCALARS.into_iter().chain(vectors).filter(|it| self.profile.has_type(it)),
        );
        let weight = |ty: &Type| match ty {
            Type::F32 | Type::F64 => 6,
            _ => 1 + u8::from(ty.is_float()),
        };
        self.choices.weighted(&Vec::from_iter(types.iter().map(|it| (weight(it), it)))).clone()
    }

    fn record_of(&mut self, fields: impl IntoIterator<Item = Type>) -> Type {
        let members = fields.into_iter().map(|ty| (self.fresh("field"), Some(ty))).collect();
        Type::Named(Arc::new(Declaration { name: self.fresh("Record"), is_record: true, members }))
    }

    fn passed_value(&mut self, ty: &Type) -> Expr {
        match ty {
            Type::Vector(lane, count) => {
                Expr::from_lanes((0..*count).map(|_| self.passed_value(lane)).collect())
            }
            Type::Named(_) => {
                let fields = Vec::from_iter(ty.parts().into_iter().map(|it| self.passed_value(it)));
                Expr::new(Kind::Compound, fields, ty.clone())
            }
            Type::Array(element, length) => {
                let index = self.fresh("i");
                let is_first = Expr::op(
                    Op::Eq,
                    [Expr::name(&index, Type::Int), Expr::literal(Scalar::Int(0))],
                );
                let value =
                    Expr::branch(is_first, self.passed_value(element), self.passed_value(element));
                Expr::new(Kind::Array(index, *length), [value], ty.clone())
            }
            _ => self.constant(ty, 10),
        }
    }

    /// One parameter as it came, one of their scalars, or a record of several.
    fn returned(&mut self, mut wholes: Vec<Expr>) -> Expr {
        let mut scalars = Vec::from_iter(wholes.iter().flat_map(Expr::scalars));
        let count = match self.choices.below(4) {
            0 => return wholes.swap_remove(self.choices.below(wholes.len())),
            1 => return scalars.swap_remove(self.choices.below(scalars.len())),
            2 => 1 + self.choices.below(4),
            _ => MAX_RESULTS,
        };
        let count = count.min(scalars.len());
        let chosen = Vec::from_iter(
            (0..count).map(|_| scalars.swap_remove(self.choices.below(scalars.len()))),
        );
        let ty = self.record_of(chosen.iter().map(|it| it.ty.clone()));
        Expr::new(Kind::Compound, chosen, ty)
    }
}
