//! The interpreter's values. Each scalar records which of its bits are unspecified.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Expr, Group, Name, Scalar};

/// Which part of a scalar a correct target may compute differently. Whether the bits of a NaN
/// are specified is not recorded here, but in its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unspecified {
    Nothing,
    /// The sign, because it was copied from a NaN or came from a choice between the two zeros.
    Sign,
    /// The payload of a computed NaN, whose sign an operation such as `abs` has then set.
    Payload,
    /// The whole value, because an outside language has its own answer. Its backends must still
    /// agree with each other.
    Convention,
}

#[derive(Clone)]
pub enum Value {
    Scalar(Scalar, Unspecified),
    /// The index of a variant's constructor and its payload, or 0 and the parts of a tuple, record,
    /// array or vector.
    Compound(usize, Rc<[Value]>),
    Closure(Rc<Closure>),
    Buffer(Rc<RefCell<Vec<Value>>>),
}

#[derive(Clone)]
pub struct Closure {
    pub code: Code,
    /// The bodies of all functions in the group, or the one body of a lambda.
    pub bodies: Arc<[Expr]>,
    pub scope: Scope,
    /// The arguments that have been given so far.
    pub held: Vec<Value>,
}

#[derive(Clone)]
pub enum Code {
    Lambda(Name),
    Function(Arc<Group>, usize),
}

/// Why a program has no defined answer.
pub type Undefined = &'static str;

pub const OUT_OF_BOUNDS: Undefined = "an index is out of bounds";

impl Value {
    pub fn exact(scalar: Scalar) -> Self {
        Self::Scalar(scalar, Unspecified::Nothing)
    }

    /// A scalar, or a vector with these lanes.
    pub fn from_lanes(lanes: &[Scalar]) -> Self {
        match lanes {
            [scalar] => Self::exact(*scalar),
            _ => Self::Compound(0, lanes.iter().copied().map(Self::exact).collect()),
        }
    }

    /// The scalar, or an error if more of it is unspecified than of any NaN.
    pub fn scalar(&self) -> Result<Scalar, Undefined> {
        match self {
            Self::Scalar(scalar, Unspecified::Nothing | Unspecified::Payload) => Ok(*scalar),
            _ => Err("a result depends on bits that are left open"),
        }
    }

    pub fn parts(&self) -> &[Self] {
        if let Self::Compound(_, parts) = self { parts } else { &[] }
    }

    /// How many values are inside this one, at any depth.
    pub fn inner_parts(&self) -> u64 {
        self.parts().iter().map(|part| 1 + part.inner_parts()).sum()
    }

    pub fn scalars(&self) -> Vec<Scalar> {
        match self {
            Self::Scalar(scalar, _) => vec![*scalar],
            _ => self.parts().iter().flat_map(Self::scalars).collect(),
        }
    }
}

/// The names in scope, innermost first.
#[derive(Clone, Default)]
pub struct Scope(Option<Rc<ScopeEntry>>);

struct ScopeEntry {
    name: Name,
    value: Value,
    outer: Scope,
}

impl Scope {
    pub fn with(self, name: &Name, value: Value) -> Self {
        Self(Some(Rc::new(ScopeEntry { name: name.clone(), value, outer: self })))
    }

    /// How many names the look-up had to pass, and the value.
    pub fn find(&self, name: &Name) -> Option<(usize, &Value)> {
        let entries = std::iter::successors(self.0.as_deref(), |entry| entry.outer.0.as_deref());
        let (passed, entry) = entries.enumerate().find(|(_, entry)| entry.name == *name)?;
        Some((passed, &entry.value))
    }
}
