//! Sweeps: one shape as a function, called with several edge values.
//!
//! Most wrong rewrites change the result for one operand only, such as -0 or NaN. A random operand
//! would seldom be that one.

use super::Generator;
use super::builder::STEP_LIMIT;
use crate::language::Semantics;
use crate::language::{Binder, Expr, Header, Item, Kind, Program, Scalar, Type};

impl Generator<'_, '_> {
    pub(super) fn sweep(&mut self) -> Option<Vec<Item>> {
        let result = match self.choices.below(12) {
            0..=3 => Type::Bool,
            4 => self.scalar_type(),
            _ => self.float_type(),
        };
        let (parameters, body) = self.shape_as_function(&result)?;
        let header = Header { name: self.fresh("f"), variables: Vec::new(), parameters, result };
        let leading = self.edge_values(&header.parameters.first()?.1, &body);
        let definition = Item { binder: Binder::function(header.clone()), children: [body].into() };
        let mut items = vec![definition.clone()];
        for first in leading {
            let arguments = self.arguments_around(first, &header);
            let call = Item::print(Expr::call(Expr::name(&header.name, header.ty()), arguments));
            // A conversion is undefined at some of these values. Only those calls are left out.
            let alone = Program { items: vec![definition.clone(), call.clone()] };
            items.extend(alone.run(Semantics::default(), STEP_LIMIT).is_ok().then_some(call));
        }
        Some(items)
    }

    /// Both zeros, NaN, the first constant in `body`, and one value that is probably special.
    fn edge_values(&mut self, ty: &Type, body: &Expr) -> Vec<Scalar> {
        let mut constant = None;
        body.walk(&mut |part| {
            if let Kind::Literal(scalar) = part.kind {
                constant = constant.or(Some(scalar.number()));
            }
        });
        let mut points = Vec::new();
        let numbers = [0.0, -0.0, f64::NAN].into_iter().chain(constant);
        for point in numbers.map(|it| Scalar::near(ty, it)).chain([self.scalar(ty, 70)]) {
            points.extend((!points.contains(&point)).then_some(point));
        }
        points
    }

    /// Passes `first` for one parameter of its type. Each other argument is often `first` or its
    /// negation, since comparisons and subtractions tend to go wrong on equal operands.
    fn arguments_around(&mut self, first: Scalar, header: &Header) -> Vec<Expr> {
        let chosen = self.choices.below(header.parameters.len());
        let chosen = if header.parameters[chosen].1 == first.ty() { chosen } else { 0 };
        let arguments = header.parameters.iter().enumerate().map(|(index, (_, ty))| {
            Expr::input(match self.choices.below(5) {
                _ if index == chosen => first,
                0 => Scalar::near(ty, first.number()),
                1 => Scalar::near(ty, -first.number()),
                _ => self.scalar(ty, 30),
            })
        });
        arguments.collect()
    }
}
