//! Writes programs in another language, by filling in that language's templates.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::templates::Templates;
use crate::backend::template;
use crate::features::names::awkwardness;
use crate::language::{
    Binder, Declaration, Expr, Kind, Name, Op, Pattern, Program, Scalar, Spelling, Type,
};
use crate::run::tool::regex;

static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\{[a-z]+\}|\w+"));

/// In a joined source, each name ends with this and the number of its program.
pub const MEMBER_SUFFIX: &str = "_p";

/// Which programs of a joined source keep an awkward name, which a suffix would make harmless.
#[derive(Clone, Copy, PartialEq)]
pub enum AwkwardNames {
    /// The first that has it, so that no program can disturb another.
    KeptOnce,
    /// For variants of one program, whose failure may need the name.
    KeptInAll,
}

pub fn write_together(templates: &Templates, programs: &[&Program], names: AwkwardNames) -> String {
    let (taken, used, temporaries, member, keepers) = Default::default();
    let mut writer = TemplateWriter { templates, taken, used, temporaries, member, names, keepers };
    // The first pass finds which templates are used. A name is then changed only if it would
    // shadow a word in one of those.
    writer.programs(programs);
    let words =
        writer.used.take().into_iter().flat_map(|it| WORD.find_iter(it)).map(|it| it.as_str());
    writer.taken =
        words.chain(templates.reserved.iter().map(String::as_str)).chain([PRINTED]).collect();
    writer.temporaries.set(0);
    writer.programs(programs)
}

/// The name of a value while it is printed inside an expression.
const PRINTED: &str = "shown";

struct TemplateWriter<'a> {
    templates: &'a Templates,
    /// The words that a name must not be.
    taken: BTreeSet<&'a str>,
    /// The templates that have been filled in.
    used: RefCell<BTreeSet<&'a str>>,
    temporaries: Cell<usize>,
    /// Which of several programs is being written.
    member: Option<usize>,
    names: AwkwardNames,
    /// The first program to have each awkward name.
    keepers: RefCell<BTreeMap<String, usize>>,
}

impl<'a> TemplateWriter<'a> {
    fn fill_in(&self, template: &'a str, values: &[(&str, &str)]) -> String {
        self.used.borrow_mut().insert(template);
        template::fill(template, values)
    }

    fn fill(&self, key: &str, values: &[(&str, &str)]) -> String {
        self.fill_in(self.templates.syntax.get(key).map_or("", String::as_str), values)
    }

    fn join(&self, separator: &str, mut parts: impl Iterator<Item = String>) -> String {
        parts.join(&self.fill(separator, &[]))
    }

    fn name(&self, name: &str) -> String {
        match self.member.filter(|member| !self.keeps(*member, name)) {
            None if self.taken.contains(name) => format!("{name}_"),
            None => name.to_owned(),
            Some(member) => format!("{name}{MEMBER_SUFFIX}{member}"),
        }
    }

    fn keeps(&self, member: usize, name: &str) -> bool {
        let is_first = || *self.keepers.borrow_mut().entry(name.into()).or_insert(member) == member;
        awkwardness(name).is_some() && (self.names == AwkwardNames::KeptInAll || is_first())
    }

    fn programs(&mut self, programs: &[&Program]) -> String {
        let (mut definitions, mut binders) = (String::new(), Vec::new());
        for (member, program) in programs.iter().enumerate() {
            self.member = (programs.len() > 1).then_some(member);
            definitions.extend(program.declarations().iter().map(|it| self.declaration(it)));
            binders.extend(program.items.iter().flat_map(|item| match item.printed() {
                Some(value) => {
                    vec![self.let_("_", &self.output(&value.ty, &self.expr(value, false)))]
                }
                None => self.binders(&item.binder, &item.children, false),
            }));
        }
        if self.templates.syntax.contains_key("top-level") {
            definitions
                .extend(binders.iter().map(|binder| self.fill("top-level", &[("binder", binder)])));
        } else {
            definitions += &self.under(&binders, "0".to_owned());
        }
        self.fill("program", &[("definitions", &definitions)])
    }

    fn declaration(&self, declared: &Declaration) -> String {
        let (sort, member, list, separator) = match declared.is_record {
            true => ("record-declaration", "field-declaration", "fields", "separator"),
            false => ("variant-declaration", "case-declaration", "cases", "case-separator"),
        };
        let members = declared.members.iter().map(|(name, ty)| match ty {
            Some(ty) => self.fill(member, &[("name", &self.name(name)), ("type", &self.ty(ty))]),
            None => self.name(name),
        });
        self.fill(
            sort,
            &[("name", &self.name(&declared.name)), (list, &self.join(separator, members))],
        )
    }

    fn ty(&self, ty: &Type) -> String {
        match ty {
            Type::Tuple(parts) => self.fill(
                "type-tuple",
                &[("parts", &self.join("type-separator", parts.iter().map(|it| self.ty(it))))],
            ),
            Type::Named(declared) => self.name(&declared.name),
            Type::Function(pair) => self.fill(
                "type-function",
                &[("parameter", &self.ty(&pair.0)), ("result", &self.ty(&pair.1))],
            ),
            Type::Variable(name) => self.fill("type-variable", &[("name", name)]),
            _ => self.fill(&format!("type-{ty}"), &[]),
        }
    }

    fn output(&self, ty: &Type, value: &str) -> String {
        self.fill(&format!("output-{ty}"), &[("value", value)])
    }

    fn let_(&self, pattern: &str, value: &str) -> String {
        self.fill("let", &[("pattern", pattern), ("value", value)])
    }

    fn tuple(&self, parts: impl Iterator<Item = String>) -> String {
        self.fill("tuple", &[("parts", &self.join("separator", parts))])
    }

    fn construct(&self, name: &str, payload: Option<String>) -> String {
        payload.map_or(name.to_owned(), |value| {
            self.fill("construct", &[("name", name), ("value", &value)])
        })
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Ignore => "_".to_owned(),
            Pattern::Name(name) => self.name(name),
            Pattern::Tuple(parts) => self.tuple(parts.iter().map(|part| self.pattern(part))),
            Pattern::Case(name, parts) => {
                self.construct(&self.name(name), parts.first().map(|it| self.pattern(it)))
            }
        }
    }

    /// Takes a tuple apart one level at a time, which is all that some languages allow in a `let`.
    fn flat_lets(&self, pattern: &Pattern, value: &str) -> Vec<String> {
        let Pattern::Tuple(parts) = pattern else {
            return vec![self.let_(&self.pattern(pattern), value)];
        };
        let mut inner = Vec::new();
        let flat = self.tuple(parts.iter().map(|part| {
            // A language may take `_` for a name, which one pattern cannot repeat.
            if matches!(part, Pattern::Name(_)) {
                return self.pattern(part);
            }
            let name = format!("part_{}", self.temporaries.replace(self.temporaries.get() + 1));
            if *part != Pattern::Ignore {
                inner.extend(self.flat_lets(part, &name));
            }
            name
        }));
        [vec![self.let_(&flat, value)], inner].concat()
    }

    fn function(&self, key: &str, (name, ty): (&Name, &Type), body: &str) -> String {
        self.fill(key, &[("name", &self.name(name)), ("type", &self.ty(ty)), ("body", body)])
    }

    fn binders(&self, binder: &Binder, children: &[Expr], in_recursion: bool) -> Vec<String> {
        let group = match binder {
            Binder::Let(pattern) => {
                return self.flat_lets(pattern, &self.expr(&children[0], in_recursion));
            }
            Binder::Functions(group) => group,
        };
        let definitions =
            group.headers.iter().zip(children).enumerate().map(|(index, (header, body))| {
                let body = self.expr(body, in_recursion || group.recursive);
                let value = header
                    .parameters
                    .iter()
                    .rfold(body, |body, (name, ty)| self.function("function", (name, ty), &body));
                let name = self.name(&header.name);
                match (group.recursive, index) {
                    (false, _) => self.let_(&name, &value),
                    (true, _) => self.fill(
                        if index == 0 { "recursive" } else { "and" },
                        &[("name", &name), ("value", &value)],
                    ),
                }
            });
        vec![definitions.collect()]
    }

    fn under(&self, binders: &[String], scope: String) -> String {
        binders.iter().rfold(scope, |scope, binder| {
            self.fill("scope", &[("binder", binder), ("scope", &scope)])
        })
    }

    /// Plain decimals, since not every language reads an exponent.
    fn literal(&self, scalar: Scalar) -> String {
        let number = scalar.number().abs();
        let magnitude = match scalar {
            Scalar::Bool(_) => return scalar.to_string(),
            _ if number.is_nan() => return self.fill("nan", &[]),
            _ if number.is_infinite() => self.fill("infinity", &[]),
            Scalar::F64(_) if number.fract() == 0.0 => format!("{number}.0"),
            _ => number.to_string(),
        };
        if scalar.number().is_sign_negative() {
            self.fill("negative", &[("value", &magnitude)])
        } else {
            magnitude
        }
    }

    fn operation(&self, op: Op, spelling: Spelling, ty: &Type, operands: &[String]) -> String {
        let Templates { operations, named_operations, .. } = self.templates;
        let named = named_operations
            .get(op.name())
            .filter(|_| spelling == Spelling::Named && ty.is_float());
        let template = named
            .or(operations.get(&format!("{}.{}", op.name(), ty.sort().name())))
            .or(operations.get(op.name()));
        self.fill_in(template.map_or("", String::as_str), &template::operands(operands))
    }

    fn expr(&self, expr: &Expr, in_recursion: bool) -> String {
        if let (Kind::Bind(binder), [.., scope]) = (&expr.kind, &*expr.children) {
            return self.under(
                &self.binders(binder, &expr.children, in_recursion),
                self.expr(scope, in_recursion),
            );
        }
        let parts =
            Vec::from_iter(expr.children.iter().map(|child| self.expr(child, in_recursion)));
        let member = |of: &Expr, index: usize| {
            of.ty.declaration().map(|it| self.name(&it.members[index].0)).unwrap_or_default()
        };
        match &expr.kind {
            Kind::Literal(scalar) | Kind::Input(scalar) => self.literal(*scalar),
            Kind::Name(name, _) => self.name(name),
            Kind::Op(op, spelling) => self.operation(*op, *spelling, &expr.children[0].ty, &parts),
            Kind::Print => {
                let binders = [
                    self.let_(PRINTED, &parts[0]),
                    self.let_("_", &self.output(&expr.ty, PRINTED)),
                ];
                self.under(&binders, PRINTED.to_owned())
            }
            Kind::If => self
                .fill("if", &[("condition", &parts[0]), ("then", &parts[1]), ("else", &parts[2])]),
            Kind::Compound if expr.ty.declaration().is_some() => {
                let fields = parts.iter().enumerate();
                let fields = fields.map(|(at, value)| {
                    self.fill("field-value", &[("name", &member(expr, at)), ("value", value)])
                });
                self.fill(
                    "record",
                    &[("name", &self.ty(&expr.ty)), ("fields", &self.join("separator", fields))],
                )
            }
            Kind::Compound => self.tuple(parts.into_iter()),
            Kind::Construct(index) => {
                self.construct(&member(expr, *index), parts.into_iter().next())
            }
            Kind::Field(index) => {
                let key = if expr.children[0].ty.declaration().is_some() {
                    "field"
                } else {
                    ["first", "second"][*index]
                };
                self.fill(
                    key,
                    &[("value", &parts[0]), ("name", &member(&expr.children[0], *index))],
                )
            }
            Kind::Update(index) => self.fill(
                "update",
                &[("record", &parts[0]), ("name", &member(expr, *index)), ("value", &parts[1])],
            ),
            Kind::Match(patterns) => {
                let arms = patterns.iter().zip(&parts[1..]);
                let arms = arms.map(|(pattern, value)| {
                    self.fill("arm", &[("pattern", &self.pattern(pattern)), ("value", value)])
                });
                self.fill("match", &[("value", &parts[0]), ("arms", &String::from_iter(arms))])
            }
            Kind::Lambda(name, ty) => self.function("lambda", (name, ty), &parts[0]),
            Kind::Call => {
                let apply = |function: String, argument: String| {
                    self.fill("apply", &[("function", &function), ("argument", &argument)])
                };
                let call = parts.into_iter().reduce(apply).unwrap_or_default();
                // Type inference may not know yet what a function of the group gives.
                let needs_type =
                    in_recursion && !expr.ty.contains(&|ty| matches!(ty, Type::Variable(_)));
                if needs_type {
                    self.fill("recursive-call", &[("value", &call), ("type", &self.ty(&expr.ty))])
                } else {
                    call
                }
            }
            // No dialect's profile has these.
            Kind::Intrinsic(_) | Kind::For { .. } => String::new(),
            Kind::Bind(_) | Kind::Array(..) | Kind::Index | Kind::Loop { .. } => String::new(),
        }
    }
}
