//! Types. A record or variant type carries its declaration, so none is ever looked up.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use strum::{EnumIter, IntoStaticStr};

pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    F64,
    F32,
    /// 32 bits, signed.
    Int,
    I64,
    Bool,
    Tuple(Arc<[Type]>),
    Named(Arc<Declaration>),
    Array(Arc<Type>, u32),
    Function(Arc<(Type, Type)>),
    /// A parameter of a polymorphic function.
    Variable(Name),
}

/// A record with its fields, or a variant with its constructors. It cannot refer to itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    pub name: Name,
    pub is_record: bool,
    /// Each with its type. A constructor without a payload has none.
    pub members: Vec<(Name, Option<Type>)>,
}

/// A type without its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    F64,
    F32,
    Int,
    I64,
    Bool,
    Tuple,
    Record,
    Variant,
    Array,
    Function,
    /// A type variable.
    Generic,
}

impl Sort {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Declaration {
    pub fn position(&self, member: &str) -> Option<usize> {
        self.members.iter().position(|(name, _)| **name == *member)
    }
}

impl Type {
    pub const SCALARS: [Self; 5] = [Self::F64, Self::F32, Self::Int, Self::I64, Self::Bool];

    /// The type of a function that takes `parameters` one at a time.
    pub fn curried(parameters: impl DoubleEndedIterator<Item = Self>, result: Self) -> Self {
        parameters.rfold(result, |result, parameter| Self::Function(Arc::new((parameter, result))))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::F64 | Self::F32)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int | Self::I64)
    }

    pub fn is_scalar(&self) -> bool {
        self.is_float() || self.is_integer() || *self == Self::Bool
    }

    pub fn is_comparable(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Self::Array(..) | Self::Function(_) | Self::Variable(_)))
    }

    pub fn declaration(&self) -> Option<&Arc<Declaration>> {
        if let Self::Named(declaration) = self { Some(declaration) } else { None }
    }

    pub fn signature(&self) -> Option<&(Self, Self)> {
        if let Self::Function(signature) = self { Some(signature) } else { None }
    }

    /// The types directly inside this one.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(parts) => parts.iter().collect(),
            Self::Named(declared) => declared.members.iter().flat_map(|(_, ty)| ty).collect(),
            Self::Array(element, _) => vec![element],
            Self::Function(signature) => vec![&signature.0, &signature.1],
            _ => Vec::new(),
        }
    }

    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.contains(test))
    }

    /// Visits the types inside this one, and then this one.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        self.parts().into_iter().for_each(|part| part.walk(visit));
        visit(self);
    }

    /// How many types this one is made of. An array counts its element type once for each element.
    pub fn weight(&self) -> usize {
        let copies = if let Self::Array(_, length) = self { *length as usize } else { 1 };
        1 + copies * self.parts().into_iter().map(Self::weight).sum::<usize>()
    }

    /// Replaces each outermost type for which `replacement` has an answer.
    pub fn replace(&self, replacement: &impl Fn(&Self) -> Option<Self>) -> Self {
        let inner = |ty: &Self| ty.replace(replacement);
        replacement(self).unwrap_or_else(|| match self {
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(inner).collect()),
            Self::Named(declared) => {
                let mut declared = Declaration::clone(declared);
                declared.members.iter_mut().flat_map(|(_, ty)| ty).for_each(|ty| *ty = inner(ty));
                Self::Named(Arc::new(declared))
            }
            Self::Array(element, length) => Self::Array(Arc::new(inner(element)), *length),
            Self::Function(pair) => Self::Function(Arc::new((inner(&pair.0), inner(&pair.1)))),
            _ => self.clone(),
        })
    }

    pub fn instantiate(&self, variables: &[Name], arguments: &[Self]) -> Self {
        if variables.is_empty() {
            return self.clone();
        }
        self.replace(&|ty| match ty {
            Self::Variable(name) => {
                variables.iter().position(|known| known == name).map(|at| arguments[at].clone())
            }
            _ => None,
        })
    }

    pub fn sort(&self) -> Sort {
        match self {
            Self::F64 => Sort::F64,
            Self::F32 => Sort::F32,
            Self::Int => Sort::Int,
            Self::I64 => Sort::I64,
            Self::Bool => Sort::Bool,
            Self::Tuple(_) => Sort::Tuple,
            Self::Named(declared) if declared.is_record => Sort::Record,
            Self::Named(_) => Sort::Variant,
            Self::Array(..) => Sort::Array,
            Self::Function(_) => Sort::Function,
            Self::Variable(_) => Sort::Generic,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tuple(parts) => write!(f, "({})", parts.iter().format(", ")),
            Self::Named(declared) => f.write_str(&declared.name),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Function(pair) if pair.0.signature().is_some() => {
                write!(f, "({}) -> {}", pair.0, pair.1)
            }
            Self::Function(pair) => write!(f, "{} -> {}", pair.0, pair.1),
            Self::Variable(name) => write!(f, "'{name}"),
            _ => f.write_str(self.sort().name()),
        }
    }
}
