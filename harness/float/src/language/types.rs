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
    F16,
    /// The `long double` of x86.
    F80,
    F128,
    /// 32 bits, signed.
    Int,
    I64,
    I8,
    I16,
    I128,
    Bool,
    /// The type of a lane, and how many there are.
    Vector(Arc<Type>, u8),
    /// Points to the first element of a buffer.
    Pointer(Arc<Type>),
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
    F16,
    F80,
    F128,
    I8,
    I16,
    I128,
    Vector,
    Pointer,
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
    pub const SCALARS: [Self; 11] = {
        use Type::*;
        [F64, F32, Int, I64, Bool, F16, F80, F128, I8, I16, I128]
    };

    /// The vector of `count` lanes of this type, if there is one. It has 64, 128 or 256 bits.
    pub fn times(&self, count: usize) -> Option<Self> {
        let is_lane = self.is_number() && (16..=64).contains(&self.bit_width());
        let fits = || count > 1 && [64, 128, 256].contains(&(count * self.bit_width() as usize));
        (is_lane && fits()).then(|| Self::Vector(Arc::new(self.clone()), count as u8))
    }

    pub fn vectors() -> impl Iterator<Item = Self> {
        Self::SCALARS.into_iter().flat_map(|lane| (2..=16).filter_map(move |it| lane.times(it)))
    }

    /// The type of a vector's lanes. Any other type is its own lane.
    pub fn lane(&self) -> &Self {
        if let Self::Vector(lane, _) = self { lane } else { self }
    }

    pub fn lane_count(&self) -> usize {
        if let Self::Vector(_, count) = self { usize::from(*count) } else { 1 }
    }

    /// What a pointer points to. Any other type gives itself.
    pub fn pointee(&self) -> &Self {
        if let Self::Pointer(element) = self { element } else { self }
    }

    /// The bits of a number or a vector, without any padding.
    pub fn bit_width(&self) -> u32 {
        match self {
            Self::I8 => 8,
            Self::F16 | Self::I16 => 16,
            Self::F64 | Self::I64 => 64,
            Self::F80 => 80,
            Self::F128 | Self::I128 => 128,
            Self::Vector(lane, count) => lane.bit_width() * u32::from(*count),
            _ => 32,
        }
    }

    /// The integer or the vector of integers that has lanes of the same width.
    pub fn mask(&self) -> Option<Self> {
        let fits = |it: &Self| it.is_integer() && it.bit_width() == self.lane().bit_width();
        let lane = Self::SCALARS.into_iter().find(fits)?;
        if self.is_vector() { lane.times(self.lane_count()) } else { Some(lane) }
    }

    /// The type of a function that takes `parameters` one at a time.
    pub fn curried(parameters: impl DoubleEndedIterator<Item = Self>, result: Self) -> Self {
        parameters.rfold(result, |result, parameter| Self::Function(Arc::new((parameter, result))))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::F80 | Self::F128)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int | Self::I64 | Self::I8 | Self::I16 | Self::I128)
    }

    pub fn is_number(&self) -> bool {
        self.is_float() || self.is_integer()
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(..))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    pub fn is_scalar(&self) -> bool {
        self.is_number() || *self == Self::Bool
    }

    pub fn is_comparable(&self) -> bool {
        !self.contains(&|ty| !ty.is_scalar() && !matches!(ty, Self::Tuple(_) | Self::Named(_)))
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
            Self::Array(element, _) | Self::Vector(element, _) | Self::Pointer(element) => {
                vec![element]
            }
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
            Self::Vector(lane, count) => Self::Vector(Arc::new(inner(lane)), *count),
            Self::Pointer(element) => Self::Pointer(Arc::new(inner(element))),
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

    /// The name of a vector type, or that of the sort of any other.
    pub fn short_name(&self) -> String {
        if self.is_vector() { self.to_string() } else { self.sort().name().to_owned() }
    }

    pub fn sort(&self) -> Sort {
        match self {
            Self::F64 => Sort::F64,
            Self::F32 => Sort::F32,
            Self::Int => Sort::Int,
            Self::I64 => Sort::I64,
            Self::Bool => Sort::Bool,
            Self::F16 => Sort::F16,
            Self::F80 => Sort::F80,
            Self::F128 => Sort::F128,
            Self::I8 => Sort::I8,
            Self::I16 => Sort::I16,
            Self::I128 => Sort::I128,
            Self::Vector(..) => Sort::Vector,
            Self::Pointer(_) => Sort::Pointer,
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
            Self::Vector(lane, count) if **lane == Self::Int => write!(f, "i32x{count}"),
            Self::Vector(lane, count) => write!(f, "{lane}x{count}"),
            Self::Pointer(element) => write!(f, "*{element}"),
            _ => f.write_str(self.sort().name()),
        }
    }
}
