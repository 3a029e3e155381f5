//! Binders: the pieces of source that define names or print, and the scopes that hold them.

use super::TemplateWriter;
use crate::language::{Binder, Expr, Group, Header, Name, Type};

impl TemplateWriter<'_> {
    pub(super) fn let_(&self, pattern: &str, ty: &Type, value: &str) -> String {
        self.fill_typed("let", ty, &[("pattern", pattern), ("value", value)])
    }

    pub(super) fn discard(&self, ty: &Type, value: &str) -> String {
        self.fill_optional("discard", ty, &[("value", value)])
            .unwrap_or_else(|| self.let_(&self.wildcard(ty), ty, value))
    }

    pub(super) fn output(&self, ty: &Type, value: &str) -> String {
        let output = self.fill(&format!("output-{ty}"), &[("value", value)]);
        self.fill_optional("statement", ty, &[("value", &output)])
            .unwrap_or_else(|| self.discard(ty, &output))
    }

    /// `ty` is the type of `scope`.
    pub(super) fn under(&self, binders: &[String], scope: String, ty: &Type) -> String {
        binders.iter().rfold(scope, |scope, binder| {
            self.fill_typed("scope", ty, &[("binder", binder), ("scope", &scope)])
        })
    }

    pub(super) fn binders(
        &self,
        binder: &Binder,
        children: &[Expr],
        in_recursion: bool,
    ) -> Vec<String> {
        match binder {
            Binder::Let(pattern) => {
                self.lets(pattern, &children[0].ty, &self.expr(&children[0], in_recursion))
            }
            Binder::Functions(group) => vec![self.group(group, children, in_recursion)],
        }
    }

    fn group(&self, group: &Group, bodies: &[Expr], in_recursion: bool) -> String {
        let forward = |header: &Header| {
            self.fill_optional("forward", &header.ty(), &[("name", &self.name(&header.name))])
        };
        let recursive = group.headers.iter().filter(|_| group.recursive);
        let mut text = String::from_iter(recursive.filter_map(forward));
        for (index, (header, body)) in group.headers.iter().zip(bodies).enumerate() {
            let mut value = self.expr(body, in_recursion || group.recursive);
            let mut ty = header.result.clone();
            for (name, parameter) in header.parameters.iter().rev() {
                value = self.function("function", (name, parameter), &ty, &value);
                ty = Type::curried([parameter.clone()].into_iter(), ty);
            }
            let name = self.name(&header.name);
            let key = if index > 0 && self.templates.has("and") { "and" } else { "recursive" };
            text += &match group.recursive {
                true => self.fill_typed(key, &ty, &[("name", &name), ("value", &value)]),
                false => self.let_(&name, &ty, &value),
            };
        }
        text
    }

    pub(super) fn function(
        &self,
        key: &str,
        (name, ty): (&Name, &Type),
        result: &Type,
        body: &str,
    ) -> String {
        let values = [("name", &*self.name(name)), ("body", body)];
        self.fill_with_types(key, &values, &[("type", ty), ("result", result)])
    }
}
