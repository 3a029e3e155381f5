//! The tags that are about whole definitions: the constructs that they use, and their names.

use std::collections::{BTreeMap, BTreeSet};

use super::names::awkwardness;
use super::tag::{NameHazard, NameRole, Tag, Tags, Usage};
use crate::language::{Binder, BufferPlace, Expr, Intrinsic, Kind, Name, Pattern, Program, Type};

/// The `uses` and `name` tags of each top-level item.
pub fn structural_tags(program: &Program) -> Vec<Tags> {
    let mut walk = StructureWalk::default();
    let of_each = program.items.iter().map(|item| {
        match item.printed() {
            Some(value) => walk.expr(value),
            None => walk.binder(&item.binder, &item.children, None),
        }
        std::mem::take(&mut walk.tags)
    });
    of_each.collect()
}

/// The constructs that occur anywhere in `program`.
pub fn usages(program: &Program) -> BTreeSet<Usage> {
    let tags = structural_tags(program).into_iter().flatten();
    tags.filter_map(|tag| if let Tag::Uses(usage) = tag { Some(usage) } else { None }).collect()
}

/// Each name that `program` binds, as often as it does.
pub fn bindings(program: &Program) -> Vec<(Name, NameRole)> {
    let mut walk = StructureWalk::default();
    program.items.iter().for_each(|item| walk.binder(&item.binder, &item.children, None));
    walk.ever_bound.into_iter().map(|(name, role)| (name.clone(), role)).collect()
}

/// What a name in scope stands for.
#[derive(Clone, Copy)]
struct Bound {
    role: NameRole,
    /// How many functions are around its binder, or `None` at top level.
    depth: Option<usize>,
    /// The number of parameters of a named function, and 0 for anything else.
    arity: usize,
}

impl Bound {
    fn value(depth: Option<usize>) -> Self {
        let role = if depth.is_none() { NameRole::TopLevelValue } else { NameRole::Value };
        Self { role, depth, arity: 0 }
    }

    fn function(depth: Option<usize>, arity: usize) -> Self {
        let role = if depth.is_none() { NameRole::TopLevelFunction } else { NameRole::Function };
        Self { role, depth, arity }
    }
}

#[derive(Default)]
struct StructureWalk<'a> {
    scope: Vec<(&'a Name, Bound)>,
    ever_bound: Vec<(&'a Name, NameRole)>,
    ever_named: BTreeSet<&'a Name>,
    /// The type arguments of the first use of each polymorphic function.
    instances: BTreeMap<&'a Name, &'a [Type]>,
    /// How many functions are around the current expression.
    depth: usize,
    tags: Tags,
}

impl<'a> StructureWalk<'a> {
    fn uses(&mut self, usage: Usage) {
        self.tags.insert(Tag::Uses(usage));
    }

    fn look_up(&self, name: &Name) -> Option<Bound> {
        self.scope.iter().rfind(|(known, _)| *known == name).map(|(_, bound)| *bound)
    }

    fn bind(&mut self, name: &'a Name, bound: Bound) {
        self.ever_bound.push((name, bound.role));
        let is_reused = !self.ever_named.insert(name);
        let clash = match self.look_up(name) {
            Some(shadowed) => Some(NameHazard::Shadows(shadowed.role)),
            None => is_reused.then_some(NameHazard::Reused),
        };
        let hazards = awkwardness(name).map(NameHazard::Is).into_iter().chain(clash);
        self.tags.extend(hazards.map(|hazard| Tag::Name(bound.role, hazard)));
        self.scope.push((name, bound));
    }

    fn pattern(&mut self, pattern: &'a Pattern, depth: Option<usize>) {
        if !pattern.parts().is_empty() {
            self.uses(Usage::Pattern);
        }
        if pattern.is_nested() {
            self.uses(Usage::NestedPattern);
        }
        for name in pattern.names() {
            self.bind(name, Bound::value(depth));
        }
    }

    fn function(&mut self, parameters: impl IntoIterator<Item = &'a Name>, body: &'a Expr) {
        let outer = self.scope.len();
        self.depth += 1;
        for name in parameters {
            self.bind(name, Bound { role: NameRole::Parameter, depth: Some(self.depth), arity: 0 });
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
                it.bind(&header.name, Bound::function(depth, header.parameters.len()));
            }
        };
        if group.is_extern {
            self.uses(Usage::Extern);
        }
        if group.recursive {
            self.uses(if group.headers.len() > 1 {
                Usage::MutualRecursion
            } else {
                Usage::Recursion
            });
            declare(self);
        }
        for (header, body) in group.headers.iter().zip(children) {
            self.uses(if depth.is_none() { Usage::Function } else { Usage::InnerFunction });
            if !header.variables.is_empty() {
                self.uses(Usage::Polymorphism);
            }
            header.parameters.iter().for_each(|(_, ty)| self.ty(ty));
            self.function(header.parameters.iter().map(|(name, _)| name), body);
        }
        if !group.recursive {
            declare(self);
        }
    }

    fn ty(&mut self, ty: &Type) {
        self.tags.extend(Usage::of_value(ty.sort()).map(Tag::Uses));
        if ty.declaration().is_some() && !ty.parts().iter().all(|part| part.is_scalar()) {
            self.uses(Usage::NestedType);
        }
    }

    /// A use of `name` that is called with this many arguments.
    fn name(&mut self, name: &'a Name, types: &'a [Type], arguments: usize) {
        let Some(bound) = self.look_up(name) else { return };
        if bound.depth.is_some_and(|depth| depth < self.depth) {
            self.uses(if bound.arity > 0 { Usage::CapturedFunction } else { Usage::Capture });
        } else if bound.depth.is_none() && self.depth > 0 && bound.arity == 0 {
            self.uses(Usage::GlobalInFunction);
        }
        if arguments < bound.arity {
            self.uses(if arguments == 0 {
                Usage::FunctionAsValue
            } else {
                Usage::PartialApplication
            });
        }
        if !types.is_empty() && *self.instances.entry(name).or_insert(types) != types {
            self.uses(Usage::SeveralInstances);
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        let (outer, children) = (self.scope.len(), &*expr.children);
        self.ty(&expr.ty);
        self.tags.extend(use_of(expr));
        if expr.kind == Kind::If && children[0].kind == Kind::If {
            self.uses(Usage::IfAsCondition);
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
                    let bound = Bound::value(Some(self.depth));
                    kind.bound_in(index).into_iter().for_each(|name| self.bind(name, bound));
                    self.expr(child);
                }
            }
        }
        self.scope.truncate(outer);
    }
}

fn use_of(expr: &Expr) -> Option<Tag> {
    Some(Tag::Uses(match &expr.kind {
        Kind::For { .. } => Usage::ForLoop,
        Kind::Intrinsic(intrinsic) => match intrinsic {
            // Any vector has to be built from constants, and printed by its lanes.
            _ if expr.ty.is_vector() && expr.computing_intrinsic().is_none() => return None,
            Intrinsic::Lane(_) | Intrinsic::Buffer(BufferPlace::Aligned, _) => return None,
            Intrinsic::Vector | Intrinsic::Splat(_) | Intrinsic::WithLane(_) => Usage::ScalarToLane,
            Intrinsic::Shuffle(_) => Usage::Shuffle,
            Intrinsic::Select => Usage::Select,
            Intrinsic::Any | Intrinsic::All => Usage::MaskTest,
            Intrinsic::Reinterpret(_) => Usage::Reinterpret,
            Intrinsic::Buffer(BufferPlace::Unaligned, _) => Usage::UnalignedBuffer,
            Intrinsic::Buffer(BufferPlace::Last, _) => Usage::LastBuffer,
            Intrinsic::Store => Usage::Store,
        },
        Kind::Op(op, _) => return Some(Tag::UsesOp(*op)),
        Kind::Print => Usage::Print,
        Kind::If => Usage::If,
        Kind::Field(_) => Usage::Field,
        Kind::Update(_) => Usage::Update,
        Kind::Match(_) => Usage::Match,
        Kind::Lambda(..) => Usage::Closure,
        Kind::Call => Usage::Call,
        Kind::Array(..) => Usage::Array,
        Kind::Index => Usage::Index,
        Kind::Loop { .. } => Usage::Loop,
        Kind::Literal(_) | Kind::Input(_) | Kind::Name(..) => return None,
        // These are tagged by their type or by their binder.
        Kind::Compound | Kind::Construct(_) | Kind::Bind(_) => return None,
    }))
}
