//! Patterns. For a language that has none, they become tests and accesses to parts.

use itertools::izip;

use super::TemplateWriter;
use crate::language::{Expr, Pattern, Scalar, Type};

impl TemplateWriter<'_> {
    pub(super) fn wildcard(&self, ty: &Type) -> String {
        self.fill_optional("wildcard", ty, &[]).unwrap_or_else(|| "_".to_owned())
    }

    fn pattern(&self, pattern: &Pattern, ty: &Type) -> String {
        let types = pattern.part_types(ty).unwrap_or_default();
        let mut parts = pattern.parts().iter().zip(types).map(|(it, ty)| self.pattern(it, ty));
        match pattern {
            Pattern::Ignore => self.wildcard(ty),
            Pattern::Name(name) => self.name(name),
            Pattern::Tuple(_) => self.tuple(ty, parts),
            Pattern::Case(name, _) => self.construct(ty, &self.name(name), parts.next()),
        }
    }

    /// The binders that give the names of `pattern` their parts of `value`.
    pub(super) fn lets(&self, pattern: &Pattern, ty: &Type, value: &str) -> Vec<String> {
        let is_written_as_accesses = match pattern {
            Pattern::Ignore => return vec![self.discard(ty, value)],
            Pattern::Name(_) => false,
            Pattern::Tuple(_) => self.templates.has("part"),
            Pattern::Case(..) => !self.templates.has("match"),
        };
        if is_written_as_accesses {
            let whole = self.temporary("whole");
            return [vec![self.let_(&whole, ty, value)], self.accesses(pattern, ty, &whole)]
                .concat();
        }
        let Pattern::Tuple(parts) = pattern else {
            return vec![self.let_(&self.pattern(pattern, ty), ty, value)];
        };
        // A tuple is taken apart one level at a time, which is all that some languages allow.
        let mut inner = Vec::new();
        let names = parts.iter().zip(ty.parts()).map(|(part, ty)| {
            // A language may take `_` for a name, which one pattern cannot repeat.
            if matches!(part, Pattern::Name(_)) {
                return self.pattern(part, ty);
            }
            let name = self.temporary("part");
            if *part != Pattern::Ignore {
                inner.extend(self.lets(part, ty, &name));
            }
            name
        });
        let flat = self.tuple(ty, names);
        [vec![self.let_(&flat, ty, value)], inner].concat()
    }

    pub(super) fn part(&self, tuple: &str, index: usize, ty: &Type) -> String {
        let (position, index) = ((index + 1).to_string(), index.to_string());
        self.fill_typed("part", ty, &[("value", tuple), ("index", &index), ("position", &position)])
    }

    /// Each pattern directly inside `pattern`, with the type and the text of the value it meets.
    fn inside<'p>(
        &self,
        pattern: &'p Pattern,
        ty: &'p Type,
        value: &str,
    ) -> Vec<(&'p Pattern, &'p Type, String)> {
        let parts = izip!(0.., pattern.parts(), pattern.part_types(ty).unwrap_or_default());
        let access = |index, ty| match pattern {
            Pattern::Case(name, _) => {
                self.fill_typed("payload", ty, &[("value", value), ("name", &self.name(name))])
            }
            _ => self.part(value, index, ty),
        };
        parts.map(|(index, part, ty)| (part, ty, access(index, ty))).collect()
    }

    /// `value` must have no effect, since it is repeated.
    fn accesses(&self, pattern: &Pattern, ty: &Type, value: &str) -> Vec<String> {
        if let Pattern::Name(name) = pattern {
            return vec![self.let_(&self.name(name), ty, value)];
        }
        let parts = self.inside(pattern, ty, value).into_iter();
        parts.flat_map(|(part, ty, value)| self.accesses(part, ty, &value)).collect()
    }

    /// The conditions under which `value` fits `pattern`, the outermost first.
    fn tests(&self, pattern: &Pattern, ty: &Type, value: &str) -> Vec<String> {
        let mut tests = Vec::new();
        if let Pattern::Case(name, _) = pattern {
            let values = [("value", value), ("name", &self.name(name))];
            tests.push(self.fill_typed("is-case", ty, &values));
        }
        let parts = self.inside(pattern, ty, value).into_iter();
        tests.extend(parts.flat_map(|(part, ty, value)| self.tests(part, ty, &value)));
        tests
    }

    /// `children` is the text of the subject and of each arm of `expr`.
    pub(super) fn match_(&self, expr: &Expr, patterns: &[Pattern], children: &[String]) -> String {
        let (subject, arms) = (&expr.children[0].ty, patterns.iter().zip(&children[1..]));
        if self.templates.has("match") {
            let arms = String::from_iter(arms.map(|(pattern, value)| {
                self.fill("arm", &[("pattern", &self.pattern(pattern, subject)), ("value", value)])
            }));
            return self.fill_typed("match", &expr.ty, &[("value", &children[0]), ("arms", &arms)]);
        }
        // The last arm needs no test, since some arm applies in a valid program.
        let whole = self.temporary("whole");
        let chain = arms.rfold(None, |otherwise: Option<String>, (pattern, value)| {
            let arm = self.under(&self.accesses(pattern, subject, &whole), value.clone(), &expr.ty);
            let Some(otherwise) = otherwise else { return Some(arm) };
            let fits = self.tests(pattern, subject, &whole).into_iter().reduce(|first, second| {
                self.if_(&Type::Bool, [&first, &second, &self.literal(Scalar::Bool(false))])
            });
            let fits = fits.unwrap_or_else(|| self.literal(Scalar::Bool(true)));
            Some(self.if_(&expr.ty, [&fits, &arm, &otherwise]))
        });
        self.under(&[self.let_(&whole, subject, &children[0])], chain.unwrap_or_default(), &expr.ty)
    }
}
