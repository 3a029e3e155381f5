//! Names, which must clash neither with the dialect's words nor with those of another program.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::TemplateWriter;
use crate::backend::template;
use crate::features;
use crate::features::names::{MadeUpFor, MadeUpName, awkwardness};
use crate::language::{Name, Program};
use crate::run::tool::regex;
use crate::shrink::renamed;

/// In a joined source, each name ends with this and the number of its program.
pub const MEMBER_SUFFIX: &str = "_p";

/// The name of a value while it is printed inside an expression.
pub const PRINTED: &str = "shown";

/// Which programs of a joined source keep an awkward name, which a suffix would make harmless.
#[derive(Clone, Copy, PartialEq)]
pub enum AwkwardNames {
    /// The first that has it, so that no program can disturb another.
    KeptOnce,
    /// For variants of one program, whose failure may need the name.
    KeptInAll,
}

/// The words and the placeholders of a template.
pub fn words(template: &str) -> impl Iterator<Item = &str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\{[a-z]+\}|\w+"));
    WORD.find_iter(template).map(|it| it.as_str())
}

/// The same program, in which no name is bound twice.
pub fn with_unique_names(program: &Program) -> Program {
    let original = BTreeSet::from_iter(features::bindings(program).into_iter().map(|(it, _)| it));
    let seen = RefCell::new(BTreeSet::new());
    Program::from_expr(&program.to_expr().map(&|mut expr| {
        let names = Vec::from_iter(expr.kind.binders_mut().into_iter().map(|it| it.clone()));
        for (position, name) in names.into_iter().enumerate() {
            let mut seen = seen.borrow_mut();
            if !seen.insert(name.clone()) {
                let mut numbered = (1..).map(|number| Name::from(format!("{name}_{number}")));
                let new = numbered.find(|it| !original.contains(it) && seen.insert(it.clone()));
                expr = renamed(&expr, position, &new.unwrap_or(name));
            }
        }
        expr
    }))
}

impl TemplateWriter<'_> {
    pub(super) fn name(&self, name: &str) -> String {
        match self.member.filter(|member| !self.keeps(*member, name)) {
            None if self.taken.contains(name) => format!("{name}_"),
            None => self.as_made_up(name).unwrap_or_else(|| name.to_owned()),
            Some(member) => format!("{name}{MEMBER_SUFFIX}{member}"),
        }
    }

    fn keeps(&self, member: usize, name: &str) -> bool {
        let is_first = || *self.keepers.borrow_mut().entry(name.into()).or_insert(member) == member;
        awkwardness(name).is_some() && (self.names == AwkwardNames::KeptInAll || is_first())
    }

    /// The compiler's own spelling of a name that imitates one which it makes up.
    fn as_made_up(&self, name: &str) -> Option<String> {
        let MadeUpName { what, parts } = MadeUpName::parse(name)?;
        let schemes = &self.templates.made_up_names;
        let (scheme, function) = match what {
            MadeUpFor::Tuple => (schemes.tuple.as_ref()?, String::new()),
            MadeUpFor::Closure => (schemes.closure.as_ref()?, String::new()),
            MadeUpFor::Instance(function) => (schemes.instance.as_ref()?, self.name(function)),
        };
        let parts = Vec::from_iter(parts.iter().map(|it| self.ty(it))).join(&scheme.separator);
        Some(template::fill(&scheme.template, &[("name", &function), ("parts", &parts)]))
    }

    pub(super) fn temporary(&self, stem: &str) -> String {
        format!("{stem}_{}", self.temporaries.replace(self.temporaries.get() + 1))
    }

    /// Whether a program binds a word of `template`. Where the template can be done without, the
    /// program then keeps its name, which tests that it hides the built-in of that name.
    pub(super) fn is_rebound(&self, template: &str) -> bool {
        words(template).any(|word| awkwardness(word).is_some() && self.bound.contains(word))
    }
}
