//! The tags that a place in a program can have, and their spelling in stored triggers.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use itertools::{chain, iproduct};
use layerfuzz_core::{Clause, Features, Trigger};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::names::Awkwardness;
use crate::language::{Intrinsic, Op, Placement, Sort, ValueClass};

pub type Tags = BTreeSet<Tag>;
/// The features of one expression, with one set of operand values.
pub type Place = Features<Tag, NoAmount>;
pub type FloatClause = Clause<Tag, NoAmount>;
pub type FloatTrigger = Trigger<Tag, NoAmount>;

/// One thing that is true of a place. It is stored as `key=value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tag {
    /// The expression is this operation.
    Op(Op),
    /// The expression is the intrinsic with this name.
    Intrinsic(&'static str),
    /// The expression is a literal or an `@input`.
    Constant,
    /// The expression is an operator that is called by name, as in `@add(a, b)`.
    NamedSpelling,
    /// The type of an operation's operands, or of any other expression.
    Type(Sort),
    /// A type inside a compound operand.
    Holds(Sort),
    /// The class of an operand's value.
    Operand(ValueClass),
    /// How an operand is written.
    Form(Form),
    /// Every operand is a literal, so a compiler can work out the answer.
    Foldable,
    In(Placement),
    /// An operation in the same top-level definition, or in one that it depends on.
    UsesOp(Op),
    /// The same for any other construct.
    Uses(Usage),
    /// A name, anywhere in the program, that a backend may mishandle.
    Name(NameRole, NameHazard),
}

/// The part of a tag before its `=`. Tags with one key are alternatives in a trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Key {
    Op,
    Spelling,
    Type,
    Holds,
    Operand,
    Form,
    Folding,
    In,
    Uses,
    Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Form {
    Literal,
    Print,
    Op(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Usage {
    Print,
    If,
    IfAsCondition,
    Tuple,
    Record,
    Variant,
    /// A record or a variant with a member that is not a scalar.
    NestedType,
    Field,
    Update,
    Match,
    Pattern,
    NestedPattern,
    Array,
    Index,
    Loop,
    Call,
    /// A top-level function.
    Function,
    InnerFunction,
    Closure,
    Recursion,
    MutualRecursion,
    /// A function reads a local value of a function around it.
    Capture,
    /// A function names a local function of a function around it.
    CapturedFunction,
    GlobalInFunction,
    FunctionAsValue,
    PartialApplication,
    Polymorphism,
    /// A value whose type is a type variable.
    Generic,
    /// One polymorphic function is used at different types.
    SeveralInstances,
    /// A closure that only applies a built-in, and is not called on the spot with all operands.
    BuiltInAsValue,
    /// Two tuple types that differ only in where an inner tuple ends.
    RegroupedTuple,
    /// A conditional gives one of the values that it compares, as a minimum or a clamp does.
    ChoiceOfOperand,
    F16,
    F80,
    F128,
    NarrowInteger,
    I128,
    Vector,
    /// A vector is made of, or given, a scalar that is computed.
    ScalarToLane,
    Shuffle,
    Reinterpret,
    /// `@any` or `@all`.
    MaskTest,
    Select,
    Buffer,
    UnalignedBuffer,
    LastBuffer,
    Store,
    ForLoop,
    Extern,
}

/// What a name is bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum NameRole {
    TopLevelValue,
    TopLevelFunction,
    Value,
    Function,
    Parameter,
    /// A record or a variant.
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NameHazard {
    Is(Awkwardness),
    Shadows(NameRole),
    /// The same name was bound earlier, in a scope that has ended.
    Reused,
}

/// Float triggers have no clauses about sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NoAmount {}

impl Usage {
    /// What an expression of this sort of type counts as. The usual scalars and functions count as nothing.
    pub fn of_value(sort: Sort) -> Option<Self> {
        match sort {
            Sort::Tuple => Some(Self::Tuple),
            Sort::Record => Some(Self::Record),
            Sort::Variant => Some(Self::Variant),
            Sort::Array => Some(Self::Array),
            Sort::Generic => Some(Self::Generic),
            Sort::F16 => Some(Self::F16),
            Sort::F80 => Some(Self::F80),
            Sort::F128 => Some(Self::F128),
            Sort::I8 | Sort::I16 => Some(Self::NarrowInteger),
            Sort::I128 => Some(Self::I128),
            Sort::Vector => Some(Self::Vector),
            Sort::Pointer => Some(Self::Buffer),
            Sort::F64 | Sort::F32 | Sort::Int | Sort::I64 | Sort::Bool | Sort::Function => None,
        }
    }
}

impl Tag {
    pub fn key(self) -> Key {
        match self {
            Self::Op(_) | Self::Intrinsic(_) | Self::Constant => Key::Op,
            Self::NamedSpelling => Key::Spelling,
            Self::Type(_) => Key::Type,
            Self::Holds(_) => Key::Holds,
            Self::Operand(_) => Key::Operand,
            Self::Form(_) => Key::Form,
            Self::Foldable => Key::Folding,
            Self::In(_) => Key::In,
            Self::UsesOp(_) | Self::Uses(_) => Key::Uses,
            Self::Name(..) => Key::Name,
        }
    }

    /// Whether the tag is about whole definitions and not about one expression.
    pub fn is_structural(self) -> bool {
        matches!(self.key(), Key::Uses | Key::Name)
    }

    /// The `uses` tag that would only repeat this one in a trigger.
    pub fn implied_use(self) -> Option<Self> {
        match self {
            Self::Op(op) | Self::Form(Form::Op(op)) => Some(Self::UsesOp(op)),
            Self::Form(Form::Print) => Some(Self::Uses(Usage::Print)),
            Self::Type(Sort::Function) => Some(Self::Uses(Usage::Function)),
            Self::Type(sort) => Usage::of_value(sort).map(Self::Uses),
            _ => None,
        }
    }

    fn all() -> impl Iterator<Item = Self> {
        let hazards = chain!(
            Awkwardness::iter().map(NameHazard::Is),
            NameRole::iter().map(NameHazard::Shadows),
            [NameHazard::Reused]
        );
        chain!(
            [Self::Constant, Self::NamedSpelling, Self::Foldable],
            [Form::Literal, Form::Print].map(Self::Form),
            Intrinsic::OPERATIONS.map(Self::Intrinsic),
            Op::all().flat_map(|op| [Self::Op(op), Self::Form(Form::Op(op)), Self::UsesOp(op)]),
            Sort::iter().flat_map(|sort| [Self::Type(sort), Self::Holds(sort)]),
            ValueClass::iter().map(Self::Operand),
            Placement::iter().map(Self::In),
            Usage::iter().map(Self::Uses),
            iproduct!(NameRole::iter(), hazards).map(|(role, hazard)| Self::Name(role, hazard)),
        )
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=", self.key())?;
        match *self {
            Self::Op(op) | Self::Form(Form::Op(op)) | Self::UsesOp(op) => f.write_str(op.name()),
            Self::Constant | Self::Form(Form::Literal) => f.write_str("constant"),
            Self::Form(Form::Print) => f.write_str("print"),
            Self::NamedSpelling => f.write_str("named"),
            Self::Intrinsic(name) => f.write_str(name),
            Self::Type(sort) | Self::Holds(sort) => f.write_str(sort.name()),
            Self::Operand(class) => f.write_str(class.name()),
            Self::Foldable => f.write_str("possible"),
            Self::In(placement) => f.write_str(placement.into()),
            Self::Uses(usage) => write!(f, "{usage}"),
            Self::Name(role, NameHazard::Is(awkward)) => write!(f, "{role}-is-{awkward}"),
            Self::Name(role, NameHazard::Shadows(other)) => write!(f, "{role}-shadows-{other}"),
            Self::Name(role, NameHazard::Reused) => write!(f, "{role}-is-reused"),
        }
    }
}

impl FromStr for Tag {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        static BY_TEXT: LazyLock<HashMap<String, Tag>> =
            LazyLock::new(|| Tag::all().map(|tag| (tag.to_string(), tag)).collect());
        BY_TEXT.get(text).copied().ok_or(())
    }
}

impl fmt::Display for NoAmount {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl FromStr for NoAmount {
    type Err = ();

    fn from_str(_: &str) -> Result<Self, ()> {
        Err(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tag_has_a_spelling_of_its_own() {
        for tag in Tag::all() {
            assert_eq!(tag.to_string().parse(), Ok(tag), "{tag}");
        }
        assert_eq!("op=cbrt".parse::<Tag>(), Err(()));
    }

    #[test]
    fn tags_are_spelled_as_in_stored_triggers() {
        let c_keyword = NameHazard::Is(Awkwardness::CKeyword);
        let shadows_parameter = NameHazard::Shadows(NameRole::Parameter);
        for (tag, text) in [
            (Tag::Op(Op::UnsignedToF32), "op=unsigned_to_f32"),
            (Tag::Constant, "op=constant"),
            (Tag::NamedSpelling, "spelling=named"),
            (Tag::Type(Sort::I64), "type=i64"),
            (Tag::Holds(Sort::Record), "holds=record"),
            (Tag::Operand(ValueClass::MinusZero), "operand=minus-zero"),
            (Tag::Form(Form::Literal), "form=constant"),
            (Tag::Foldable, "folding=possible"),
            (Tag::In(Placement::LiftedFunction), "in=lifted-function"),
            (Tag::UsesOp(Op::BitAnd), "uses=bit_and"),
            (Tag::Uses(Usage::IfAsCondition), "uses=if-as-condition"),
            (Tag::Name(NameRole::TopLevelValue, c_keyword), "name=top-level-value-is-c-keyword"),
            (Tag::Name(NameRole::Function, shadows_parameter), "name=function-shadows-parameter"),
        ] {
            assert_eq!(tag.to_string(), text);
        }
    }
}
