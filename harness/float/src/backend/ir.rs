//! What the front end gives the backends: first-order code with no type variables, patterns or
//! structural comparisons, in which every name is unique.

use itertools::Itertools;

use crate::language::{Intrinsic, Name, Op, Scalar, Sort, Type};

#[derive(Default)]
pub struct Unit {
    pub functions: Vec<Function>,
    /// The top-level values of each program in order, each with the global that it is stored in, if
    /// any.
    pub programs: Vec<Vec<(Option<Variable>, Node)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: Name,
    pub ty: Type,
    pub is_global: bool,
}

pub struct Function {
    pub name: Name,
    /// The code of a closure takes its environment before its one parameter.
    pub is_closure_code: bool,
    pub is_extern: bool,
    pub parameters: Vec<Variable>,
    pub body: Node,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub children: Vec<Node>,
    pub ty: Type,
}

/// The comment on each variant says which children it has.
#[derive(Clone, Debug)]
pub enum NodeKind {
    Literal(Scalar),
    Input(Scalar),
    Get(Variable),
    /// Scalars or vectors.
    Op(Op),
    Print,
    If,
    /// The value and the scope.
    Let(Variable),
    /// A store whose value is not used, and what follows it.
    AfterStore,
    /// The operands.
    Intrinsic(Intrinsic),
    /// The same as in the language.
    For {
        state: Variable,
        index: Variable,
    },
    /// A value for each of these [`fields`]. The others are never read.
    Struct(Vec<usize>),
    Field(usize),
    /// The arguments.
    Call(Name),
    /// The environment, unless it is empty.
    Closure(Name),
    /// No children. It gives the environment of the running closure.
    Environment,
    /// A closure and its argument.
    Apply,
    Array(Variable, u32),
    Index,
    Loop {
        state: Variable,
        index: Variable,
        count: u32,
    },
}

impl Unit {
    /// The scalar types that the parameters of the functions are made of, each once.
    pub fn operand_types(&self) -> impl Iterator<Item = &Type> {
        let parameters = self.functions.iter().flat_map(|it| &it.parameters);
        parameters.map(|it| it.ty.pointee().lane()).unique()
    }
}

impl Node {
    /// The value of a literal, or the lanes of a vector of literals.
    pub fn literal_lanes(&self) -> Option<Vec<Scalar>> {
        let lanes = || self.children.iter().map(Self::literal_lanes).collect::<Option<Vec<_>>>();
        match self.kind {
            NodeKind::Literal(scalar) => Some(vec![scalar]),
            NodeKind::Intrinsic(Intrinsic::Vector) => Some(lanes()?.concat()),
            NodeKind::Intrinsic(Intrinsic::Splat(count)) => Some(lanes()?[0].repeat(count.into())),
            _ => None,
        }
    }

    /// Whether it reads an element of a buffer.
    pub fn is_load(&self) -> bool {
        matches!(self.kind, NodeKind::Index) && self.children[0].ty.is_pointer()
    }

    pub fn new(kind: NodeKind, children: impl Into<Vec<Self>>, ty: &Type) -> Self {
        Self { kind, children: children.into(), ty: ty.clone() }
    }

    pub fn literal(scalar: Scalar) -> Self {
        Self::new(NodeKind::Literal(scalar), [], &scalar.ty())
    }

    pub fn field(&self, index: usize) -> Self {
        Self::new(NodeKind::Field(index), [self.clone()], fields(&self.ty)[index])
    }

    pub fn structure(fields: Vec<Self>, ty: &Type) -> Self {
        Self::new(NodeKind::Struct((0..fields.len()).collect()), fields, ty)
    }

    pub fn test(op: Op, left: Self, right: Self) -> Self {
        Self::new(NodeKind::Op(op), [left, right], &Type::Bool)
    }

    pub fn branch(condition: Self, then: Self, otherwise: Self) -> Self {
        let ty = then.ty.clone();
        Self::new(NodeKind::If, [condition, then, otherwise], &ty)
    }

    /// `self`, with `lets` around it.
    pub fn under(self, lets: Vec<(Variable, Self)>) -> Self {
        let ty = self.ty.clone();
        lets.into_iter()
            .rfold(self, |scope, (it, value)| Self::new(NodeKind::Let(it), [value, scope], &ty))
    }
}

impl Variable {
    pub fn get(&self) -> Node {
        Node::new(NodeKind::Get(self.clone()), [], &self.ty)
    }
}

/// The layout of a tuple, record or variant. A variant is its tag, and then every payload.
pub fn fields(ty: &Type) -> Vec<&Type> {
    let tag = (ty.sort() == Sort::Variant).then_some(&Type::Int);
    tag.into_iter().chain(ty.parts()).collect()
}

/// Where a constructor's payload is among the [`fields`].
pub fn payload_field(ty: &Type, constructor: usize) -> usize {
    let earlier = ty.declaration().map_or(&[][..], |declared| &declared.members[..constructor]);
    1 + earlier.iter().filter(|(_, payload)| payload.is_some()).count()
}
