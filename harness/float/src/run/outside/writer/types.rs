//! Types and their declarations.

use super::TemplateWriter;
use crate::language::{Declaration, Type};

impl TemplateWriter<'_> {
    pub(super) fn declaration(&self, declared: &Declaration) -> String {
        let (sort, member, list, separator) = match declared.is_record {
            true if self.templates.has("field-separator") => {
                ("record-declaration", "field-declaration", "fields", "field-separator")
            }
            true => ("record-declaration", "field-declaration", "fields", "separator"),
            false => ("variant-declaration", "case-declaration", "cases", "case-separator"),
        };
        if !self.templates.has(sort) {
            return String::new();
        }
        let members = declared.members.iter().map(|(name, ty)| {
            let name = self.name(name);
            match ty {
                Some(ty) => self.fill_typed(member, ty, &[("name", &name)]),
                None if self.templates.has("bare-case-declaration") => {
                    self.fill("bare-case-declaration", &[("name", &name)])
                }
                None => name,
            }
        });
        let members = self.join(separator, members);
        self.fill(sort, &[("name", &self.name(&declared.name)), (list, &members)])
    }

    pub(super) fn ty(&self, ty: &Type) -> String {
        match ty {
            Type::Tuple(parts) => {
                let count = parts.len().to_string();
                let parts = parts.iter().enumerate().map(|(index, part)| {
                    self.fill_optional("type-part", part, &[("index", &index.to_string())])
                        .unwrap_or_else(|| self.ty(part))
                });
                let parts = self.join("type-separator", parts);
                self.fill("type-tuple", &[("parts", &parts), ("count", &count)])
            }
            Type::Named(declared) => self.name(&declared.name),
            Type::Function(pair) => {
                let types = [("parameter", &pair.0), ("result", &pair.1)];
                self.fill_with_types("type-function", &[], &types)
            }
            Type::Variable(name) => self.fill("type-variable", &[("name", name)]),
            _ => self.fill(&format!("type-{ty}"), &[]),
        }
    }

    /// The name of a field or a constructor of `ty`.
    pub(super) fn member_name(&self, ty: &Type, index: usize) -> String {
        ty.declaration().map(|it| self.name(&it.members[index].0)).unwrap_or_default()
    }
}
