//! The interpreter's values, which know how much of themselves is left open.

use std::rc::Rc;
use std::sync::Arc;

use super::{Expr, Group, Name, Scalar};

/// What is not specified about a scalar. The sign and payload of a NaN never are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unspecified {
    Nothing,
    /// The sign, which came from a NaN or from a choice between the two zeros.
    Sign,
    /// All of it: the answer is an outside language's own, and only its backends must agree.
    Convention,
}

#[derive(Clone)]
pub enum Value {
    Scalar(Scalar, Unspecified),
    /// A tuple, record or array, or a variant's constructor and payload.
    Compound(usize, Rc<[Value]>),
    Closure(Rc<Closure>),
}

#[derive(Clone)]
pub struct Closure {
    pub code: Code,
    /// The bodies of the group, or the lambda's one.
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

impl Value {
    pub fn exact(scalar: Scalar) -> Self {
        Self::Scalar(scalar, Unspecified::Nothing)
    }

    /// The scalar, for a use that needs all of its bits.
    pub fn scalar(&self) -> Result<Scalar, Undefined> {
        match self {
            Self::Scalar(scalar, Unspecified::Nothing) => Ok(*scalar),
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
pub struct Scope(Option<Rc<(Name, Value, Scope)>>);

impl Scope {
    pub fn with(self, name: &Name, value: Value) -> Self {
        Self(Some(Rc::new((name.clone(), value, self))))
    }

    /// The value, after the number of names that are bound further in.
    pub fn find(&self, name: &Name) -> Option<(usize, &Value)> {
        let links = std::iter::successors(self.0.as_deref(), |link| link.2.0.as_deref());
        links.enumerate().find(|(_, link)| link.0 == *name).map(|(passed, link)| (passed, &link.1))
    }
}
