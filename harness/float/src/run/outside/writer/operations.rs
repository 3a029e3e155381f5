//! Constants, operations, and built-in functions as values.

use super::TemplateWriter;
use crate::backend::template;
use crate::features::BuiltIn;
use crate::language::{Expr, Op, Scalar, Spelling, Type};
use crate::run::outside::templates::entry_for;

impl TemplateWriter<'_> {
    /// Plain decimals, since not every language reads an exponent.
    pub(super) fn literal(&self, scalar: Scalar) -> String {
        let (ty, number) = (scalar.ty(), scalar.number().abs());
        let spelled = |digits: &str, bits: u128| {
            let values = [("value", digits), ("bits", &format!("{bits:x}"))];
            self.fill_optional(&format!("literal-{ty}"), &ty, &values)
        };
        let magnitude = match scalar {
            Scalar::Bool(value) => {
                let word = value.to_string();
                return self.fill_optional(&word, &ty, &[]).unwrap_or(word);
            }
            // The least integer has no positive counterpart, so the template gets the sign too.
            _ if ty.is_integer() => match spelled(&scalar.integer().to_string(), scalar.bits()) {
                Some(text) => return text,
                None => scalar.integer().unsigned_abs().to_string(),
            },
            _ if number.is_nan() => return self.fill_typed("nan", &ty, &[]),
            _ if number.is_infinite() => self.fill_typed("infinity", &ty, &[]),
            _ => {
                let digits = format!("{number}{}", if number.fract() == 0.0 { ".0" } else { "" });
                spelled(&digits, Scalar::near(&ty, number).bits()).unwrap_or(digits)
            }
        };
        if scalar.number().is_sign_negative() {
            self.fill_typed("negative", &ty, &[("value", &magnitude)])
        } else {
            magnitude
        }
    }

    pub(super) fn input(&self, scalar: Scalar) -> String {
        let literal = self.literal(scalar);
        self.fill_optional("input", &scalar.ty(), &[("value", &literal)]).unwrap_or(literal)
    }

    /// `ty` is the type of the operands.
    pub(super) fn operation(
        &self,
        (op, spelling): (Op, Spelling),
        ty: &Type,
        operands: &[String],
    ) -> String {
        let named = entry_for(&self.templates.named_operations, op, ty)
            .filter(|_| spelling == Spelling::Named && ty.is_float());
        let table = if named.is_some() { "named-operations" } else { "operations" };
        let entry = named.or_else(|| entry_for(&self.templates.operations, op, ty));
        let entry = entry.map_or((op.name(), None), |(key, it)| (key.as_str(), Some(it)));
        let result = op.result(ty).unwrap_or_else(|| ty.clone());
        let types = [("type", ty), ("result", &result)];
        self.fill_in(table, entry, &template::operands(operands), &types)
    }

    /// The dialect's own function for `closure`, if that only applies a built-in.
    pub(super) fn built_in_value(&self, closure: &Expr) -> Option<String> {
        let BuiltIn { op, operand, given } = BuiltIn::of(closure)?;
        let (key, template) = entry_for(&self.templates.built_ins, op, &operand)
            .filter(|(_, template)| !self.is_rebound(template))?;
        let function = self.fill_in("built-ins", (key, Some(template)), &[], &[("type", &operand)]);
        Some(given.iter().fold(function, |it, given| self.apply(&it, &self.expr(given, false))))
    }

    /// A call of a closure that stands for an integer built-in, as that built-in.
    pub(super) fn integer_built_in(&self, call: &Expr, in_recursion: bool) -> Option<String> {
        let (callee, arguments) = call.children.split_first()?;
        let BuiltIn { op, operand, given } = BuiltIn::of(callee)?;
        let (_, template) = entry_for(&self.templates.operations, op, &operand)?;
        let is_complete = given.len() + arguments.len() == op.arity();
        if op.result(&operand).is_some() || !is_complete || self.is_rebound(template) {
            return None;
        }
        let operands = given.iter().chain(arguments).map(|it| self.expr(it, in_recursion));
        Some(self.operation((op, Spelling::Usual), &operand, &Vec::from_iter(operands)))
    }
}
