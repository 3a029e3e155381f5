//! One formula as a function, called with several edge values.
//!
//! Most wrong rewrites change the result for one operand only, such as -0 or NaN. A random operand
//! would seldom be that one.

use super::Generator;
use super::builder::STEP_LIMIT;
use crate::language::{BufferPlace, Construct, Item, Kind, Program, Scalar, Semantics, Type};

impl Generator<'_, '_> {
    pub(super) fn formula_at_edges(&mut self) -> Option<Vec<Item>> {
        let (formula, name) = (self.formula(None)?, self.fresh("f"));
        let is_extern = self.profile.has(Construct::Externs) && self.choices.chance(50);
        let mut items = vec![formula.definition(&name, is_extern)];
        let mut numbers = vec![0.0, -0.0, f64::NAN, self.scalar(&Type::F64, 70).number()];
        formula.body.walk(&mut |part| {
            if let Kind::Literal(scalar) = part.kind
                && numbers.len() == 4
                && scalar.is_finite_nonzero()
            {
                numbers.push(scalar.number());
            }
        });
        // A vector has room for several of them at once.
        let step = formula.body.ty.lane_count().min(3);
        for number in numbers.into_iter().step_by(step) {
            let operands =
                self.operands_around(number, formula.parameters.iter().map(|(_, ty)| ty.pointee()));
            let operands = Vec::from_iter(operands.iter().map(Vec::as_slice));
            let names = [self.fresh("v"), self.fresh("v")];
            let call = formula.call(&name, &operands, BufferPlace::Unaligned, &names);
            // A conversion is undefined at some of these values. Only those calls are left out.
            let alone = Program { items: [&items[..1], &call].concat() };
            if alone.run(Semantics::of(self.profile, false), STEP_LIMIT).is_ok() {
                items.extend(call);
            }
        }
        Some(items)
    }

    /// One parameter is `number`. Each other is often that or its negation, since comparisons and
    /// subtractions tend to go wrong on equal operands.
    fn operands_around<'t>(
        &mut self,
        number: f64,
        types: impl ExactSizeIterator<Item = &'t Type>,
    ) -> Vec<Vec<Scalar>> {
        let chosen = self.choices.below(types.len());
        let lanes = |(index, ty): (usize, &Type)| {
            let lane = |at| match self.choices.below(5) {
                _ if (index, at) == (chosen, 0) => Scalar::near(ty.lane(), number),
                0 => Scalar::near(ty.lane(), number),
                1 => Scalar::near(ty.lane(), -number),
                _ => self.scalar(ty.lane(), 30),
            };
            (0..ty.lane_count()).map(lane).collect()
        };
        types.enumerate().map(lanes).collect()
    }
}
