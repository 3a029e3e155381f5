//! Expressions.

use super::TemplateWriter;
use super::names::PRINTED;
use crate::language::{Expr, Kind, Type};

impl TemplateWriter<'_> {
    pub(super) fn expr(&self, expr: &Expr, in_recursion: bool) -> String {
        let whole = match (&expr.kind, &*expr.children) {
            (Kind::Bind(binder), [.., scope]) => {
                let binders = self.binders(binder, &expr.children, in_recursion);
                Some(self.under(&binders, self.expr(scope, in_recursion), &expr.ty))
            }
            (Kind::Lambda(..), _) => self.built_in_value(expr),
            (Kind::Call, _) => self.integer_built_in(expr, in_recursion),
            _ => None,
        };
        whole.unwrap_or_else(|| {
            let children = expr.children.iter().map(|child| self.expr(child, in_recursion));
            self.node(expr, children.collect(), in_recursion)
        })
    }

    /// `parts` is the text of the children.
    fn node(&self, expr: &Expr, parts: Vec<String>, in_recursion: bool) -> String {
        let ty = &expr.ty;
        match &expr.kind {
            Kind::Literal(scalar) => self.literal(*scalar),
            Kind::Input(scalar) => self.input(*scalar),
            Kind::Name(name, _) => self.name(name),
            Kind::Op(op, spelling) => {
                self.operation((*op, *spelling), &expr.children[0].ty, &parts)
            }
            Kind::Print => {
                let is_numbered = self.templates.unique_names;
                let name = if is_numbered { self.temporary(PRINTED) } else { PRINTED.to_owned() };
                self.under(&[self.let_(&name, ty, &parts[0]), self.output(ty, &name)], name, ty)
            }
            Kind::If => self.if_(ty, [&parts[0], &parts[1], &parts[2]]),
            Kind::Compound if ty.declaration().is_some() => self.record(ty, &parts),
            Kind::Compound => self.tuple(ty, parts.into_iter()),
            Kind::Construct(index) => {
                self.construct(ty, &self.member_name(ty, *index), parts.into_iter().next())
            }
            Kind::Field(index) => self.field(&expr.children[0].ty, &parts[0], *index, ty),
            Kind::Update(index) => {
                let name = self.member_name(ty, *index);
                let values = [("record", &*parts[0]), ("name", &name), ("value", &parts[1])];
                self.fill_typed("update", ty, &values)
            }
            Kind::Match(patterns) => self.match_(expr, patterns, &parts),
            Kind::Lambda(name, parameter) => {
                self.function("lambda", (name, parameter), &expr.children[0].ty, &parts[0])
            }
            Kind::Call => {
                let call = parts.into_iter().reduce(|it, argument| self.apply(&it, &argument));
                let call = call.unwrap_or_default();
                // Type inference may not know yet what a function of the group gives.
                if !in_recursion || ty.contains(&|ty| matches!(ty, Type::Variable(_))) {
                    return call;
                }
                self.fill_optional("recursive-call", ty, &[("value", &call)]).unwrap_or(call)
            }
            // No dialect's profile has any other kind.
            _ => String::new(),
        }
    }

    pub(super) fn if_(&self, ty: &Type, [condition, then, otherwise]: [&str; 3]) -> String {
        self.fill_typed("if", ty, &[("condition", condition), ("then", then), ("else", otherwise)])
    }

    pub(super) fn apply(&self, function: &str, argument: &str) -> String {
        self.fill("apply", &[("function", function), ("argument", argument)])
    }

    pub(super) fn tuple(&self, ty: &Type, parts: impl Iterator<Item = String>) -> String {
        let (parts, count) = (self.join("separator", parts), ty.parts().len().to_string());
        self.fill_typed("tuple", ty, &[("parts", &parts), ("count", &count)])
    }

    pub(super) fn construct(&self, ty: &Type, name: &str, payload: Option<String>) -> String {
        match payload {
            Some(value) => self.fill_typed("construct", ty, &[("name", name), ("value", &value)]),
            None => self
                .fill_optional("bare-construct", ty, &[("name", name)])
                .unwrap_or_else(|| name.to_owned()),
        }
    }

    fn record(&self, ty: &Type, values: &[String]) -> String {
        let fields = values.iter().enumerate().map(|(index, value)| {
            self.fill("field-value", &[("name", &self.member_name(ty, index)), ("value", value)])
        });
        self.fill("record", &[("name", &self.ty(ty)), ("fields", &self.join("separator", fields))])
    }

    /// A field of a record, or a part of a pair. `ty` is its type.
    fn field(&self, whole: &Type, value: &str, index: usize, ty: &Type) -> String {
        if whole.declaration().is_some() {
            let name = self.member_name(whole, index);
            return self.fill_typed("field", ty, &[("value", value), ("name", &name)]);
        }
        self.fill_optional(["first", "second"][index], ty, &[("value", value)])
            .unwrap_or_else(|| self.part(value, index, ty))
    }
}
