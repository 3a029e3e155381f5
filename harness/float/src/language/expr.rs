//! Expressions. Each has a kind, children and a type, so a walk over them need not know the kinds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Intrinsic, Name, Op, Scalar, Type};

/// Cheap to clone, since children are shared.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: Kind,
    pub children: Arc<[Expr]>,
    pub ty: Type,
}

/// The comment on each variant says which children it has.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Literal(Scalar),
    /// No children. It is a constant that our backends hide from the optimizer.
    Input(Scalar),
    /// No children. The types are the type arguments of a polymorphic function.
    Name(Name, Vec<Type>),
    /// The operands.
    Op(Op, Spelling),
    /// A scalar, which is also the result.
    Print,
    /// The condition and both branches.
    If,
    /// The binder's value or function bodies, and then the scope.
    Bind(Binder),
    /// The parts of a tuple, or the fields of a record.
    Compound,
    /// The payload, if this constructor has one.
    Construct(usize),
    /// A record or a pair.
    Field(usize),
    /// A record and a new value for this field.
    Update(usize),
    /// The subject, and an arm for each pattern.
    Match(Vec<Pattern>),
    /// The body.
    Lambda(Name, Type),
    /// A function, and arguments that it takes one at a time.
    Call,
    /// One expression, which gives the element at the named index. The number is the length.
    Array(Name, u32),
    /// An array or a pointer, and an index.
    Index,
    /// The operands.
    Intrinsic(Intrinsic),
    /// A loop as in C: the first state, the first index, the condition, the next index and the next
    /// state. Each turn sets the state, and then the index.
    For {
        state: Name,
        index: Name,
    },
    /// The first value of the state, and the next one.
    Loop {
        state: Name,
        index: Name,
        count: u32,
    },
}

/// `a + b` or `@add(a, b)`. They mean the same, but a compiler may have a path for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Usual,
    Named,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Binder {
    Let(Pattern),
    Functions(Arc<Group>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Whether the functions can call themselves and each other. A group that is not recursive has
    /// one function.
    pub recursive: bool,
    /// The function is compiled apart from its callers, and called by the machine's convention.
    pub is_extern: bool,
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub name: Name,
    /// Type variables, which only a top-level function can have.
    pub variables: Vec<Name>,
    pub parameters: Vec<(Name, Type)>,
    pub result: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Ignore,
    Name(Name),
    Tuple(Vec<Pattern>),
    /// A constructor, with a pattern for its payload if it has one.
    Case(Name, Vec<Pattern>),
}

impl Group {
    /// The names that are bound in the body of one of the functions.
    pub fn bound_in(&self, function: usize) -> Vec<&Name> {
        let siblings = self.headers.iter().filter(|_| self.recursive).map(|header| &header.name);
        siblings.chain(self.headers[function].parameters.iter().map(|(name, _)| name)).collect()
    }
}

impl Header {
    pub fn ty(&self) -> Type {
        Type::curried(self.parameters.iter().map(|(_, ty)| ty.clone()), self.result.clone())
    }
}

impl Pattern {
    pub fn parts(&self) -> &[Self] {
        if let Self::Tuple(parts) | Self::Case(_, parts) = self { parts } else { &[] }
    }

    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Name(name) => vec![name],
            _ => self.parts().iter().flat_map(Self::names).collect(),
        }
    }

    pub fn is_nested(&self) -> bool {
        self.parts().iter().any(|part| !part.parts().is_empty())
    }

    /// The type that each of [`Self::parts`] meets, if the pattern fits `ty`.
    pub fn part_types<'a>(&self, ty: &'a Type) -> Option<Vec<&'a Type>> {
        let types = match (self, ty) {
            (Self::Tuple(_), Type::Tuple(parts)) => parts.iter().collect(),
            (Self::Case(name, _), Type::Named(declared)) if !declared.is_record => {
                declared.members[declared.position(name)?].1.iter().collect()
            }
            (Self::Ignore | Self::Name(_), _) => Vec::new(),
            _ => return None,
        };
        (types.len() == self.parts().len()).then_some(types)
    }

    /// The names that the pattern binds with their types, if it fits `ty`.
    pub fn bindings(&self, ty: &Type) -> Option<Vec<(Name, Type)>> {
        if let Self::Name(name) = self {
            return Some(vec![(name.clone(), ty.clone())]);
        }
        let parts = self.parts().iter().zip(self.part_types(ty)?);
        Some(parts.map(|(part, ty)| part.bindings(ty)).collect::<Option<Vec<_>>>()?.concat())
    }
}

impl Binder {
    pub fn function(header: Header) -> Self {
        Self::Functions(Arc::new(Group {
            recursive: false,
            is_extern: false,
            headers: vec![header],
        }))
    }

    pub fn extern_function(header: Header) -> Self {
        Self::Functions(Arc::new(Group {
            recursive: false,
            is_extern: true,
            headers: vec![header],
        }))
    }

    /// The names that it defines for what follows.
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Let(pattern) => pattern.names(),
            Self::Functions(group) => group.headers.iter().map(|header| &header.name).collect(),
        }
    }

    /// The names that it binds in one of its own children, or in the scope after them.
    pub fn bound_in(&self, child: usize) -> Vec<&Name> {
        match self {
            Self::Let(_) if child == 0 => Vec::new(),
            Self::Functions(group) if child < group.headers.len() => group.bound_in(child),
            _ => self.names(),
        }
    }
}

impl Kind {
    pub fn bound_in(&self, child: usize) -> Vec<&Name> {
        match self {
            Self::Bind(binder) => binder.bound_in(child),
            Self::Match(patterns) if child > 0 => patterns[child - 1].names(),
            Self::Lambda(name, _) | Self::Array(name, _) => vec![name],
            Self::Loop { state, index, .. } if child == 1 => vec![state, index],
            Self::For { state, index } if child >= 2 => vec![state, index],
            _ => Vec::new(),
        }
    }
}

impl Expr {
    pub fn new(kind: Kind, children: impl Into<Arc<[Self]>>, ty: Type) -> Self {
        Self { kind, children: children.into(), ty }
    }

    pub fn literal(scalar: Scalar) -> Self {
        Self::new(Kind::Literal(scalar), [], scalar.ty())
    }

    pub fn input(scalar: Scalar) -> Self {
        Self::new(Kind::Input(scalar), [], scalar.ty())
    }

    pub fn name(name: &Name, ty: Type) -> Self {
        Self::new(Kind::Name(name.clone(), Vec::new()), [], ty)
    }

    /// If `op` does not apply to the operands, the result has a wrong type, which the checker
    /// refuses.
    pub fn op(op: Op, operands: impl Into<Arc<[Self]>>) -> Self {
        let operands = operands.into();
        let ty = op.result(&operands[0].ty).unwrap_or(Type::Bool);
        Self::new(Kind::Op(op, Spelling::Usual), operands, ty)
    }

    /// As [`Self::op`].
    pub fn intrinsic(intrinsic: Intrinsic, operands: impl Into<Arc<[Self]>>) -> Self {
        let operands = operands.into();
        let ty = intrinsic.result(&Vec::from_iter(operands.iter().map(|it| &it.ty)));
        Self::new(Kind::Intrinsic(intrinsic), operands, ty.unwrap_or(Type::Bool))
    }

    /// An element of an array or of a buffer.
    pub fn element(whole: Self, index: Self) -> Self {
        let ty = whole.ty.parts()[0].clone();
        Self::new(Kind::Index, [whole, index], ty)
    }

    /// A scalar, or a vector with these lanes.
    pub fn from_lanes(mut lanes: Vec<Self>) -> Self {
        if lanes.len() == 1 { lanes.remove(0) } else { Self::intrinsic(Intrinsic::Vector, lanes) }
    }

    /// An expression for each scalar in a vector, a record or an array. Any other gives itself.
    pub fn scalars(&self) -> Vec<Self> {
        let part = |at: usize| match &self.ty {
            Type::Vector(..) => Self::intrinsic(Intrinsic::Lane(at as u8), [self.clone()]),
            Type::Array(..) => Self::element(self.clone(), Self::literal(Scalar::Int(at as i32))),
            whole => Self::new(Kind::Field(at), [self.clone()], whole.parts()[at].clone()),
        };
        let count = match &self.ty {
            Type::Vector(_, count) => usize::from(*count),
            Type::Array(_, length) => *length as usize,
            Type::Named(declared) if declared.is_record => declared.members.len(),
            _ => return vec![self.clone()],
        };
        (0..count).flat_map(|at| part(at).scalars()).collect()
    }

    /// The intrinsic, unless it only makes a buffer or a vector of constants.
    pub fn computing_intrinsic(&self) -> Option<&Intrinsic> {
        let Kind::Intrinsic(intrinsic) = &self.kind else { return None };
        let is_constant =
            self.ty.is_vector() && self.children.iter().all(|it| it.constant().is_some());
        (!is_constant && !self.ty.is_pointer()).then_some(intrinsic)
    }

    /// Whether it is a literal, or a vector of literals.
    pub fn is_literal(&self) -> bool {
        match self.kind {
            Kind::Intrinsic(Intrinsic::Vector | Intrinsic::Splat(_)) => {
                self.children.iter().all(Self::is_literal)
            }
            _ => matches!(self.kind, Kind::Literal(_)),
        }
    }

    pub fn print(value: Self) -> Self {
        let ty = value.ty.clone();
        Self::new(Kind::Print, [value], ty)
    }

    pub fn branch(condition: Self, then: Self, otherwise: Self) -> Self {
        let ty = then.ty.clone();
        Self::new(Kind::If, [condition, then, otherwise], ty)
    }

    pub fn bind(binder: Binder, values: impl IntoIterator<Item = Self>, scope: Self) -> Self {
        let ty = scope.ty.clone();
        Self::new(Kind::Bind(binder), Vec::from_iter(values.into_iter().chain([scope])), ty)
    }

    pub fn lambda(name: Name, parameter: Type, body: Self) -> Self {
        let ty = Type::curried([parameter.clone()].into_iter(), body.ty.clone());
        Self::new(Kind::Lambda(name, parameter), [body], ty)
    }

    pub fn call(callee: Self, arguments: Vec<Self>) -> Self {
        let applied =
            arguments.iter().fold(&callee.ty, |ty, _| ty.signature().map_or(ty, |s| &s.1));
        let ty = applied.clone();
        Self::new(Kind::Call, Vec::from_iter([callee].into_iter().chain(arguments)), ty)
    }

    /// The value of a literal or an input.
    pub fn constant(&self) -> Option<Scalar> {
        if let Kind::Literal(scalar) | Kind::Input(scalar) = self.kind {
            Some(scalar)
        } else {
            None
        }
    }

    pub fn with_children(&self, children: impl IntoIterator<Item = Self>) -> Self {
        Self::new(self.kind.clone(), Arc::from_iter(children), self.ty.clone())
    }

    /// Visits this node and then those below it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.walk(visit));
    }

    /// Rebuilds the tree from the leaves up.
    pub fn map(&self, change: &impl Fn(Self) -> Self) -> Self {
        change(self.with_children(self.children.iter().map(|child| child.map(change))))
    }

    pub fn size(&self) -> usize {
        1 + self.children.iter().map(Self::size).sum::<usize>()
    }

    pub fn free_names(&self) -> BTreeSet<&Name> {
        match &self.kind {
            Kind::Name(name, _) => BTreeSet::from([name]),
            kind => free_in(&self.children, |child| kind.bound_in(child)),
        }
    }

    /// Replaces each free use of `name`. Names in the replacement may be captured.
    pub fn substitute(&self, name: &Name, replacement: &impl Fn(&Self) -> Self) -> Self {
        if matches!(&self.kind, Kind::Name(found, _) if found == name) {
            return replacement(self);
        }
        self.with_children(self.children.iter().enumerate().map(|(index, child)| {
            let shadowed = self.kind.bound_in(index).contains(&name);
            if shadowed { child.clone() } else { child.substitute(name, replacement) }
        }))
    }
}

/// The names that `children` use, less those that `bound_in` gives for each.
pub fn free_in<'a>(
    children: &'a [Expr],
    bound_in: impl Fn(usize) -> Vec<&'a Name>,
) -> BTreeSet<&'a Name> {
    let mut free = BTreeSet::new();
    for (index, child) in children.iter().enumerate() {
        let bound = bound_in(index);
        free.extend(child.free_names().into_iter().filter(|name| !bound.contains(name)));
    }
    free
}

impl Pattern {
    fn names_mut(&mut self) -> Vec<&mut Name> {
        match self {
            Self::Ignore => Vec::new(),
            Self::Name(name) => vec![name],
            Self::Tuple(parts) | Self::Case(_, parts) => {
                parts.iter_mut().flat_map(Self::names_mut).collect()
            }
        }
    }
}

impl Kind {
    /// Every name that this node binds, in any of its children.
    pub fn binders_mut(&mut self) -> Vec<&mut Name> {
        match self {
            Self::Bind(Binder::Let(pattern)) => pattern.names_mut(),
            Self::Bind(Binder::Functions(group)) => {
                let of_each = Arc::make_mut(group).headers.iter_mut().flat_map(|header| {
                    header.parameters.iter_mut().map(|(name, _)| name).chain([&mut header.name])
                });
                of_each.collect()
            }
            Self::Match(patterns) => patterns.iter_mut().flat_map(Pattern::names_mut).collect(),
            Self::Lambda(name, _) | Self::Array(name, _) => vec![name],
            Self::Loop { state, index, .. } | Self::For { state, index } => vec![state, index],
            _ => Vec::new(),
        }
    }
}
