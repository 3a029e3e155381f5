//! Writes programs in another language, by filling in that language's templates.

mod binders;
mod expr;
mod names;
mod operations;
mod patterns;
mod types;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;

pub use self::names::{AwkwardNames, MEMBER_SUFFIX};
use super::templates::Templates;
use crate::backend::template;
use crate::features;
use crate::language::{Name, Op, Program, Scalar, Type};

pub struct Source {
    pub text: String,
    /// The templates that it was written with.
    pub keys: BTreeSet<TemplateKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TemplateKey {
    table: &'static str,
    key: String,
    /// The dialect does not have it, so nothing was written in its place.
    is_missing: bool,
}

impl TemplateKey {
    pub fn is_for(&self, op: Op) -> bool {
        self.table != "syntax" && self.key.split('.').next() == Some(op.name())
    }
}

impl fmt::Display for TemplateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = if self.is_missing { " (missing)" } else { "" };
        write!(f, "[{}] {}{note}", self.table, self.key)
    }
}

pub fn write_together(templates: &Templates, programs: &[&Program], names: AwkwardNames) -> Source {
    let renamed = programs.iter().filter(|_| templates.unique_names);
    let renamed = Vec::from_iter(renamed.map(|it| names::with_unique_names(it)));
    let programs =
        if templates.unique_names { renamed.iter().collect() } else { programs.to_vec() };
    let bound = programs.iter().flat_map(|it| features::bindings(it)).map(|(it, _)| it).collect();
    let (taken, used, temporaries, member, keepers) = Default::default();
    let mut writer =
        TemplateWriter { templates, bound, taken, used, temporaries, member, names, keepers };
    // The first pass finds which templates are used. A name is then changed only if it would
    // shadow a word in one of those.
    writer.programs(&programs);
    let words = writer.used.take().into_values().flat_map(names::words);
    let reserved = templates.reserved.iter().map(String::as_str);
    writer.taken = words.chain(reserved).chain([names::PRINTED]).collect();
    writer.temporaries.set(0);
    let text = writer.programs(&programs);
    Source { text, keys: writer.used.take().into_keys().collect() }
}

struct TemplateWriter<'a> {
    templates: &'a Templates,
    /// The names that the programs bind.
    bound: BTreeSet<Name>,
    /// The words that a name must not be.
    taken: BTreeSet<&'a str>,
    /// The templates that have been filled in.
    used: RefCell<BTreeMap<TemplateKey, &'a str>>,
    temporaries: Cell<usize>,
    /// Which of several programs is being written.
    member: Option<usize>,
    names: AwkwardNames,
    /// The first program to have each awkward name.
    keepers: RefCell<BTreeMap<String, usize>>,
}

/// Placeholders, each with its text.
type Values<'v> = &'v [(&'v str, &'v str)];
/// Placeholders, each with the type that it stands for.
type Types<'v> = &'v [(&'v str, &'v Type)];

impl<'a> TemplateWriter<'a> {
    /// A type is written only if the template asks for it, since many dialects have no types.
    fn fill_in(
        &self,
        table: &'static str,
        (key, template): (&str, Option<&'a String>),
        values: Values<'_>,
        types: Types<'_>,
    ) -> String {
        let key = TemplateKey { table, key: key.to_owned(), is_missing: template.is_none() };
        let template = template.map_or("", String::as_str);
        self.used.borrow_mut().insert(key, template);
        let asked = types.iter().filter(|(name, _)| template.contains(&format!("{{{name}}}")));
        let types = Vec::from_iter(asked.map(|(name, ty)| (*name, self.ty(ty))));
        let types = types.iter().map(|(name, text)| (*name, text.as_str()));
        template::fill(template, &Vec::from_iter(types.chain(values.iter().copied())))
    }

    fn fill_with_types(&self, key: &str, values: Values<'_>, types: Types<'_>) -> String {
        self.fill_in("syntax", (key, self.templates.syntax.get(key)), values, types)
    }

    fn fill(&self, key: &str, values: Values<'_>) -> String {
        self.fill_with_types(key, values, &[])
    }

    /// `ty` is what `{type}` stands for.
    fn fill_typed(&self, key: &str, ty: &Type, values: Values<'_>) -> String {
        self.fill_with_types(key, values, &[("type", ty)])
    }

    fn fill_optional(&self, key: &str, ty: &Type, values: Values<'_>) -> Option<String> {
        self.templates.has(key).then(|| self.fill_typed(key, ty, values))
    }

    fn join(&self, separator: &str, mut parts: impl Iterator<Item = String>) -> String {
        parts.join(&self.fill(separator, &[]))
    }

    fn programs(&mut self, programs: &[&Program]) -> String {
        let (mut blocks, mut declarations, mut binders) =
            (String::new(), String::new(), Vec::new());
        for (member, program) in programs.iter().enumerate() {
            self.member = (programs.len() > 1).then_some(member);
            declarations.extend(program.declarations().iter().map(|it| self.declaration(it)));
            binders.extend(program.items.iter().flat_map(|item| match item.printed() {
                Some(value) => vec![self.output(&value.ty, &self.expr(value, false))],
                None => self.binders(&item.binder, &item.children, false),
            }));
            if self.templates.has("block") {
                let definitions = std::mem::take(&mut declarations) + &self.top_level(&binders);
                blocks += &self.fill("block", &[("definitions", &definitions)]);
                binders.clear();
            }
        }
        let definitions = match self.templates.has("block") {
            true => blocks,
            false => declarations + &self.top_level(&binders),
        };
        self.fill("program", &[("definitions", &definitions)])
    }

    fn top_level(&self, binders: &[String]) -> String {
        if self.templates.has("top-level") {
            binders.iter().map(|binder| self.fill("top-level", &[("binder", binder)])).collect()
        } else {
            self.under(binders, self.literal(Scalar::Int(0)), &Type::Int)
        }
    }
}
