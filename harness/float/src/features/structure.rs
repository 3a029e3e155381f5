//! The tags that are about whole definitions: the constructs that they use, and their names.

use std::collections::{BTreeMap, BTreeSet};

use super::names::awkwardness;
use super::tag::{NameHazard, NameRole, Tag, Tags, Usage};
use crate::language::{
    Binder, BufferPlace, Class, Expr, Intrinsic, Kind, Name, Op, Pattern, Program, Scalar, Sort,
    Type,
};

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

/// Each name that `program` binds, as often as it does, and each awkward name of a type.
pub fn bindings(program: &Program) -> Vec<(Name, NameRole)> {
    let mut walk = StructureWalk::default();
    program.items.iter().for_each(|item| walk.binder(&item.binder, &item.children, None));
    let values = walk.ever_bound.into_iter().map(|(name, role)| (name.clone(), role));
    values.chain(walk.awkward_types.into_iter().map(|name| (name, NameRole::Type))).collect()
}

/// A closure that only applies one operation, such as `fn (y: f64) -> @min(1.5, y)`. Our language
/// has no other way to use a built-in as a value, but a dialect may write it as `min 1.5`.
pub struct BuiltIn {
    pub op: Op,
    pub operand: Type,
    /// The first operands, which are names or constants. The closure takes the others.
    pub given: Vec<Expr>,
}

impl BuiltIn {
    /// Names that are enough for the parameters of any closure.
    pub const PARAMETERS: [&str; 3] = ["x", "y", "z"];

    pub fn of(closure: &Expr) -> Option<Self> {
        let (mut parameters, mut body) = (Vec::new(), closure);
        while let Kind::Lambda(name, _) = &body.kind {
            parameters.push(name.clone());
            body = &body.children[0];
        }
        let (op, operands) = match (&body.kind, &*body.children) {
            _ if parameters.is_empty() => return None,
            (Kind::Op(op, _), operands) => (*op, operands),
            (Kind::If, [test, first, _]) => match (&test.kind, &first.kind) {
                (_, Kind::Op(Op::Neg, _)) => (Op::Abs, &*first.children),
                (Kind::Op(Op::Lt, _), _) => (Op::Min, &*test.children),
                (Kind::Op(Op::Gt, _), _) => (Op::Max, &*test.children),
                _ => return None,
            },
            _ => return None,
        };
        let (given, taken) = operands.split_at(operands.len().checked_sub(parameters.len())?);
        let is_fixed = |it: &Expr| match &it.kind {
            Kind::Name(name, _) => !parameters.contains(name),
            _ => it.constant().is_some(),
        };
        let is_parameter = |(index, it): (usize, &Expr)| {
            matches!(&it.kind, Kind::Name(name, _)
                if parameters.iter().rposition(|it| it == name) == Some(index))
        };
        let operand = operands[0].ty.clone();
        let is_built_in = given.iter().all(is_fixed)
            && taken.iter().enumerate().all(is_parameter)
            && Self::body(op, operands)?.children == body.children;
        is_built_in.then(|| Self { op, operand, given: given.to_vec() })
    }

    /// The closure for `op` on `operand`, with as many of `parameters` as `given` leaves to take.
    pub fn closure(op: Op, operand: &Type, given: &[Expr], parameters: &[Name]) -> Option<Expr> {
        let parameters = parameters.get(..op.arity().checked_sub(given.len())?)?;
        let taken = parameters.iter().map(|name| Expr::name(name, operand.clone()));
        let body = Self::body(op, &Vec::from_iter(given.iter().cloned().chain(taken)))?;
        Some(
            parameters
                .iter()
                .rfold(body, |it, name| Expr::lambda(name.clone(), operand.clone(), it)),
        )
    }

    /// `min`, `max` and `abs` on integers are conditionals in our language.
    fn body(op: Op, operands: &[Expr]) -> Option<Expr> {
        let ty = &operands.first()?.ty;
        match (op, operands) {
            // A function would evaluate both operands.
            (Op::And | Op::Or, _) => None,
            _ if ty.is_scalar() && op.result(ty).is_some() => Some(Expr::op(op, operands)),
            _ if !matches!(ty, Type::Int | Type::I64) => None,
            (Op::Min | Op::Max, [a, b]) => {
                let test = Expr::op(if op == Op::Min { Op::Lt } else { Op::Gt }, operands);
                Some(Expr::branch(test, a.clone(), b.clone()))
            }
            (Op::Abs, [a]) => {
                let test = Expr::op(Op::Lt, [a.clone(), Expr::literal(Scalar::near(ty, 0.0))]);
                Some(Expr::branch(test, Expr::op(Op::Neg, operands), a.clone()))
            }
            _ => None,
        }
    }
}

/// The sorts in a tuple type as they are written, without the ends of the tuples.
fn flattened(ty: &Type) -> Vec<Sort> {
    let parts = ty.parts().into_iter().filter(|_| ty.sort() == Sort::Tuple);
    [ty.sort()].into_iter().chain(parts.flat_map(flattened)).collect()
}

/// The lengths of the tuples in a tuple type, as they are written.
fn lengths(ty: &Type) -> Vec<usize> {
    let Type::Tuple(parts) = ty else { return Vec::new() };
    [parts.len()].into_iter().chain(parts.iter().flat_map(lengths)).collect()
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
    awkward_types: BTreeSet<Name>,
    /// The [`lengths`] of the first nested tuple type that was [`flattened`] to each list.
    groupings: BTreeMap<Vec<Sort>, Vec<usize>>,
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

    /// `arguments` is how many are left over for `body`.
    fn function(
        &mut self,
        parameters: impl IntoIterator<Item = &'a Name>,
        body: &'a Expr,
        arguments: usize,
    ) {
        let outer = self.scope.len();
        self.depth += 1;
        for name in parameters {
            self.bind(name, Bound { role: NameRole::Parameter, depth: Some(self.depth), arity: 0 });
        }
        self.applied(body, arguments);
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
            self.function(header.parameters.iter().map(|(name, _)| name), body, 0);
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
        ty.walk(&mut |ty| {
            if let Some(declared) = ty.declaration()
                && let Some(why) = awkwardness(&declared.name)
            {
                self.awkward_types.insert(declared.name.clone());
                self.tags.insert(Tag::Name(NameRole::Type, NameHazard::Is(why)));
            }
        });
        if matches!(ty, Type::Tuple(parts) if parts.iter().any(|it| it.sort() == Sort::Tuple))
            && *self.groupings.entry(flattened(ty)).or_insert_with(|| lengths(ty)) != lengths(ty)
        {
            self.uses(Usage::RegroupedTuple);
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
        self.applied(expr, 0);
    }

    /// An expression that is called on the spot with this many arguments.
    fn applied(&mut self, expr: &'a Expr, arguments: usize) {
        if BuiltIn::of(expr).is_some_and(|it| it.given.len() + arguments < it.op.arity()) {
            self.uses(Usage::BuiltInAsValue);
        }
        let (outer, children) = (self.scope.len(), &*expr.children);
        self.ty(&expr.ty);
        self.tags.extend(use_of(expr));
        if let (Kind::If | Kind::Intrinsic(Intrinsic::Select), [test, arms @ ..]) =
            (&expr.kind, children)
            && matches!(test.kind, Kind::Op(op, _) if op.class() == Class::Comparison)
            && arms
                .iter()
                .any(|arm| matches!(arm.kind, Kind::Name(..)) && test.children.contains(arm))
        {
            self.uses(Usage::ChoiceOfOperand);
        }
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
            (Kind::Call, [callee, arguments @ ..]) => {
                self.applied(callee, arguments.len());
                arguments.iter().for_each(|argument| self.expr(argument));
            }
            (Kind::Lambda(name, _), [body]) => {
                self.function([name], body, arguments.saturating_sub(1));
            }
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
                    // A loop binds the same names in several children.
                    let is_new =
                        |name: &&Name| index == 0 || !kind.bound_in(index - 1).contains(name);
                    kind.bound_in(index)
                        .into_iter()
                        .filter(is_new)
                        .for_each(|name| self.bind(name, bound));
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
