//! The features of each place in a program, which triggers are held against.
//!
//! A place is one expression with one set of operand values. Its tags are `key=value`:
//!
//! | Key | Says |
//! |---|---|
//! | `op`, `spelling` | the operation, and whether it is called by name |
//! | `type`, `holds` | the type of its operands (or of any other expression), and what a compound one holds |
//! | `operand` | the class of each operand's value |
//! | `form` | that an operand is a constant, or the operation that gives it |
//! | `folding` | that every operand is a constant |
//! | `in` | the kind of function around it |
//! | `uses` | the constructs in its definition and in all that this needs |
//! | `name` | the awkward names anywhere in the program |

pub mod names;

use std::collections::{BTreeMap, BTreeSet};

use layerfuzz_core::Features;

use self::names::awkwardness;
use crate::language::Placement;
use crate::language::Semantics;
use crate::language::eval::{Interpreter, ObservedValues, StepLimit};
use crate::language::program::slice;
use crate::language::{Binder, Expr, Kind, Name, Pattern, Program, Spelling, Type};

/// Every operand is a constant, so a compiler can work the answer out itself.
pub const FOLDABLE: &str = "folding=possible";

pub type Tags = BTreeSet<String>;

/// The values that the expressions of `program` have when it runs.
pub fn observe(program: &Program) -> ObservedValues {
    let mut interpreter = Interpreter::new(Semantics::default(), StepLimit::STORED).observing(true);
    // Values from before a limit are still true ones.
    let _ = program.items.iter().try_for_each(|item| interpreter.define(item));
    interpreter.observed
}

/// Whether `test` accepts a place that the items from `start` on have added or changed.
pub fn any_new_place(
    program: &Program,
    start: usize,
    observed: &ObservedValues,
    test: impl Fn(&Features) -> bool,
) -> bool {
    let structure = Structure::of_each_item(program);
    let adds_names = structure[start..].iter().flatten().any(|tag| tag.starts_with("name="));
    let (roots, mut found) = (if adds_names { 0 } else { start }..program.items.len(), false);
    visit_places(program, roots, observed, &mut |_, _, place| found = found || test(place));
    found
}

pub fn visit_places<'a>(
    program: &'a Program,
    roots: impl IntoIterator<Item = usize>,
    observed: &ObservedValues,
    visit: &mut impl FnMut(&'a Expr, Placement, &Features),
) {
    let (dependencies, structure) = (program.dependencies(), Structure::of_each_item(program));
    // A name can clash with one in a definition that has nothing else to do with it.
    let names = Vec::from_iter(structure.iter().flatten().filter(|tag| tag.starts_with("name=")));
    for root in roots {
        let needed = slice(&dependencies, [root]);
        let own = needed.iter().flat_map(|index| &structure[*index]);
        let tags = own.chain(names.iter().copied()).cloned().collect();
        let mut place = Features { tags, amounts: BTreeMap::new() };
        for item in needed.iter().map(|index| &program.items[*index]) {
            for child in item.children.iter() {
                descend(child, Placement::of_item(item), observed, &mut place, visit);
            }
        }
    }
}

fn descend<'a>(
    expr: &'a Expr,
    placement: Placement,
    observed: &ObservedValues,
    place: &mut Features,
    visit: &mut impl FnMut(&'a Expr, Placement, &Features),
) {
    let own = own_tags(expr, placement);
    for operands in operand_classes(expr, observed) {
        place.tags.extend(own.iter().chain(&operands).cloned());
        visit(expr, placement, place);
        own.iter().chain(&operands).for_each(|tag| drop(place.tags.take(tag)));
    }
    for (index, child) in expr.children.iter().enumerate() {
        descend(child, placement.of_child(expr, index), observed, place, visit);
    }
}

fn own_tags(expr: &Expr, placement: Placement) -> Vec<String> {
    let mut tags = vec![format!("in={}", <&str>::from(placement))];
    let Kind::Op(op, spelling) = expr.kind else {
        tags.push(format!("type={}", expr.ty.sort()));
        tags.extend(
            matches!(expr.kind, Kind::Literal(_) | Kind::Input(_))
                .then(|| "op=constant".to_owned()),
        );
        return tags;
    };
    let operand = &expr.children[0].ty;
    tags.extend([format!("op={}", op.name()), format!("type={}", operand.sort())]);
    tags.extend((spelling == Spelling::Named).then(|| "spelling=named".to_owned()));
    for part in operand.parts() {
        part.walk(&mut |ty| tags.push(format!("holds={}", ty.sort())));
    }
    let formed = expr
        .children
        .iter()
        .filter(|it| matches!(it.kind, Kind::Literal(_) | Kind::Op(..) | Kind::Print));
    tags.extend(formed.map(|child| format!("form={}", child.kind.label())));
    let is_foldable = expr.children.iter().all(|it| matches!(it.kind, Kind::Literal(_)));
    tags.extend(is_foldable.then(|| FOLDABLE.to_owned()));
    tags
}

/// Each different set of classes that the operands had. A constant is its own operand.
fn operand_classes(expr: &Expr, observed: &ObservedValues) -> BTreeSet<Tags> {
    let operands = match expr.kind {
        Kind::Op(..) => &*expr.children,
        Kind::Literal(_) | Kind::Input(_) => std::slice::from_ref(expr),
        _ => &[],
    };
    let times = operands.first().map_or(0, |first| observed.values(first).len());
    let at = |time: usize| {
        let values = operands.iter().filter_map(|operand| observed.values(operand).get(time));
        values
            .flat_map(|value| value.scalars())
            .map(|it| format!("operand={}", it.class()))
            .collect()
    };
    (0..times.max(1)).map(at).collect()
}

/// What a name stands for.
#[derive(Clone, Copy)]
struct Role {
    /// `value`, `parameter` or `function`.
    sort: &'static str,
    /// How many functions are around its binder, or `None` at top level.
    depth: Option<usize>,
    /// The number of parameters of a named function.
    arity: usize,
}

/// Finds the `uses` and `name` tags of each item.
#[derive(Default)]
struct Structure<'a> {
    scope: Vec<(&'a Name, Role)>,
    ever_bound: BTreeSet<&'a Name>,
    instances: BTreeMap<&'a Name, &'a [Type]>,
    depth: usize,
    tags: Tags,
}

impl<'a> Structure<'a> {
    fn of_each_item(program: &'a Program) -> Vec<Tags> {
        let mut walk = Self::default();
        let of_each = program.items.iter().map(|item| {
            match item.printed() {
                Some(value) => walk.expr(value),
                None => walk.binder(&item.binder, &item.children, None),
            }
            std::mem::take(&mut walk.tags)
        });
        of_each.collect()
    }

    fn uses(&mut self, construct: &str) {
        self.tags.insert(format!("uses={construct}"));
    }

    fn bind(&mut self, name: &'a Name, role: Role) {
        let describe = |role: Role| {
            format!("{}{}", if role.depth.is_none() { "top-level-" } else { "" }, role.sort)
        };
        self.tags
            .extend(awkwardness(name).map(|sort| format!("name={}-is-{sort}", describe(role))));
        if let Some((_, shadowed)) = self.scope.iter().rfind(|(known, _)| *known == name) {
            self.tags.insert(format!("name={}-shadows-{}", describe(role), describe(*shadowed)));
        } else if self.ever_bound.contains(name) {
            self.tags.insert(format!("name={}-is-reused", describe(role)));
        }
        self.ever_bound.insert(name);
        self.scope.push((name, role));
    }

    fn pattern(&mut self, pattern: &'a Pattern, depth: Option<usize>) {
        if !pattern.parts().is_empty() {
            self.uses("pattern");
        }
        if pattern.is_nested() {
            self.uses("nested-pattern");
        }
        for name in pattern.names() {
            self.bind(name, Role { sort: "value", depth, arity: 0 });
        }
    }

    fn function(&mut self, parameters: impl IntoIterator<Item = &'a Name>, body: &'a Expr) {
        let outer = self.scope.len();
        self.depth += 1;
        for name in parameters {
            self.bind(name, Role { sort: "parameter", depth: Some(self.depth), arity: 0 });
        }
        self.expr(body);
        self.depth -= 1;
        self.scope.truncate(outer);
    }

    fn binder(&mut self, binder: &'a Binder, children: &'a [Expr], depth: Option<usize>) {
        let group = match binder {
            Binder::Let(pattern) => {
                self.expr(&children[0]);
                return self.pattern(pattern, depth);
            }
            Binder::Functions(group) => group,
        };
        let declare = |it: &mut Self| {
            for header in &group.headers {
                it.bind(
                    &header.name,
                    Role { sort: "function", depth, arity: header.parameters.len() },
                );
            }
        };
        if group.recursive {
            self.uses(if group.headers.len() > 1 { "mutual-recursion" } else { "recursion" });
            declare(self);
        }
        for (header, body) in group.headers.iter().zip(children) {
            self.uses(if depth.is_none() { "function" } else { "inner-function" });
            if !header.variables.is_empty() {
                self.uses("polymorphism");
            }
            header.parameters.iter().for_each(|(_, ty)| self.ty(ty));
            self.function(header.parameters.iter().map(|(name, _)| name), body);
        }
        if !group.recursive {
            declare(self);
        }
    }

    fn ty(&mut self, ty: &Type) {
        if !ty.is_scalar() && ty.signature().is_none() {
            self.uses(ty.sort());
        }
    }

    fn name(&mut self, name: &'a Name, types: &'a [Type], arguments: usize) {
        let Some((_, role)) = self.scope.iter().rfind(|(known, _)| *known == name).copied() else {
            return;
        };
        if role.depth.is_some_and(|depth| depth < self.depth) {
            self.uses(if role.arity > 0 { "captured-function" } else { "capture" });
        } else if role.depth.is_none() && self.depth > 0 && role.arity == 0 {
            self.uses("global-in-function");
        }
        if arguments < role.arity {
            self.uses(if arguments == 0 { "function-as-value" } else { "partial-application" });
        }
        if !types.is_empty() && *self.instances.entry(name).or_insert(types) != types {
            self.uses("several-instances");
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        let (outer, children) = (self.scope.len(), &*expr.children);
        self.ty(&expr.ty);
        match &expr.kind {
            Kind::Literal(_)
            | Kind::Input(_)
            | Kind::Name(..)
            | Kind::Compound
            | Kind::Construct(_) => {}
            Kind::Bind(_) => {}
            kind => self.uses(kind.label()),
        }
        if expr.kind == Kind::If && children[0].kind == Kind::If {
            self.uses("if-as-condition");
        }
        match (&expr.kind, children) {
            (Kind::Name(name, types), _) => self.name(name, types, 0),
            (Kind::Call, [Expr { kind: Kind::Name(name, types), .. }, arguments @ ..]) => {
                self.name(name, types, arguments.len());
                arguments.iter().for_each(|argument| self.expr(argument));
            }
            (Kind::Bind(binder), [.., scope]) => {
                self.binder(binder, children, Some(self.depth));
                self.expr(scope);
            }
            (Kind::Lambda(name, _), [body]) => self.function([name], body),
            (Kind::Match(patterns), [subject, arms @ ..]) => {
                self.expr(subject);
                for (pattern, arm) in patterns.iter().zip(arms) {
                    self.pattern(pattern, Some(self.depth));
                    self.expr(arm);
                    self.scope.truncate(outer);
                }
            }
            (kind, _) => {
                for (index, child) in children.iter().enumerate() {
                    let role = Role { sort: "value", depth: Some(self.depth), arity: 0 };
                    kind.bound_in(index).into_iter().for_each(|name| self.bind(name, role));
                    self.expr(child);
                }
            }
        }
        self.scope.truncate(outer);
    }
}
