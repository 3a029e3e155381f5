//! What a step uses, in the terms that triggers are made of.
//!
//! Findings store these as text, so a spelling keeps its meaning from release to release.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use strum::{Display, EnumIter, EnumString};

use super::{Flag, Pending, Settings, TypeConstructor};
use crate::calls::{Call, Choice, Completion, Constructor, Form, Op, Primitive, SendMode};

pub type Features = layerfuzz_core::Features<Tag, Amount>;
pub type Clause = layerfuzz_core::Clause<Tag, Amount>;
pub type Trigger = layerfuzz_core::Trigger<Tag, Amount>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tag {
    Call(Call),
    Create(Constructor),
    Wait(Completion),
    Form(Form),
    Op(Op),
    Type(Primitive),
    TypeConstructor(TypeConstructor),
    Flag(Flag),
    Mode(SendMode),
    Choice(Choice),
    /// An upper library's letter for a tree.
    Topology(char),
    /// What is under way at a wait or a free.
    Outstanding {
        form: Form,
        is_message: bool,
    },
    Property(Property),
    Setting(Arc<Setting>),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Setting {
    pub name: String,
    pub value: String,
}

/// The tags that take no value.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Property {
    #[strum(serialize = "call=free")]
    Free,
    #[strum(serialize = "call=regroup")]
    Regroup,
    #[strum(serialize = "call=finalize")]
    Finalize,
    /// No algorithm is forced for the step's call.
    #[strum(serialize = "algorithm=default")]
    DefaultAlgorithm,

    #[strum(serialize = "comm=intra")]
    Intra,
    #[strum(serialize = "comm=inter")]
    Inter,
    Subset,
    Reordered,
    #[strum(serialize = "topology=cartesian")]
    Cartesian,
    #[strum(serialize = "topology=graph")]
    Graph,
    /// A rank has one process as its neighbour twice.
    #[strum(serialize = "twin-neighbors")]
    RepeatedNeighbor,

    UserOp,
    #[strum(serialize = "root=0")]
    RootZero,
    #[strum(serialize = "root=other")]
    RootOther,
    ToSelf,
    Permuted,
    Holes,
    Unaligned,
    Remapped,

    ZeroCount,
    NoData,
    /// One rank moves no data, and others do.
    IdleRank,
    UnevenCounts,
    Derived,
    MixedTypes,
    MixedSizes,
    EmptyType,
    /// The signature has several predefined types.
    MixedSignature,
    Gaps,
    /// The true lower bound is not zero.
    OffsetData,
    NegativeOffset,
    /// The lower bound is not the true lower bound.
    LooseBound,
    /// An element spans more than its extent.
    Interleaved,
    /// The type map is not in the order of addresses.
    Unordered,
    /// A matrix's leading dimension is more than its rows.
    Padded,
    Trapezoid,
    UnitDiagonal,
    /// Several threads run the step at once.
    Threads,
    /// The communicator comes from a session.
    Session,
    /// The library may choose the order of a topology's ranks.
    Reorder,
    /// Several copies of a communicator are under way at once.
    AtOnce,
    /// Several ranks send to one receiver, receive partitions, or make an access.
    Peers,
    /// Each rank makes several calls.
    Pieces,
    Partitions,
    UnequalPartitions,
    /// The access starts past the start of its window, or the view past that of its file.
    Displaced,
    /// The access starts past the start of its view.
    Skipping,
    PastEnd,
    /// The access ends or starts inside a filetype.
    PartialFiletype,
    AtomicMode,
    /// A displacement unit other than 1.
    Unit,
    UnalignedWindow,
    /// One rank's window has no bytes.
    EmptyWindow,
    /// These are about the datatype in a window, or about a filetype.
    DerivedTarget,
    TargetGaps,
    TargetOffset,
    MixedTargets,
    /// Ranks have left or joined the communicator.
    Regrouped,
    InstanceGaps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Amount {
    /// Of the largest message.
    Bytes,
    Count,
    Ranks,
    Repeat,
}

impl Tag {
    pub fn setting(name: &str, value: &str) -> Self {
        Self::Setting(Arc::new(Setting { name: name.to_owned(), value: value.to_owned() }))
    }

    pub fn settings(settings: &Settings) -> impl Iterator<Item = Self> {
        settings.iter().map(|(name, value)| Self::setting(name, value))
    }

    pub fn outstanding(pending: &[Pending]) -> impl Iterator<Item = Self> {
        pending.iter().map(|it| Self::Outstanding {
            form: it.form,
            is_message: it.call.is_message() || it.call == Call::Psend,
        })
    }

    pub fn as_setting(&self) -> Option<&Setting> {
        if let Self::Setting(setting) = self { Some(setting) } else { None }
    }

    /// Whether it says which function is called, and on which kind of communicator.
    pub fn names_the_call(&self) -> bool {
        use Property::{Finalize, Free, Inter, Intra, Regroup};
        matches!(
            self,
            Self::Call(_)
                | Self::Create(_)
                | Self::Form(_)
                | Self::Property(Free | Regroup | Finalize | Intra | Inter)
        )
    }
}

impl From<Flag> for Tag {
    fn from(flag: Flag) -> Self {
        Self::Flag(flag)
    }
}

impl From<Property> for Tag {
    fn from(property: Property) -> Self {
        Self::Property(property)
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(call) => write!(f, "call={call}"),
            Self::Create(constructor) => write!(f, "call={constructor}"),
            Self::Wait(completion) => write!(f, "wait={completion}"),
            Self::Form(form) => write!(f, "form={form}"),
            Self::Op(op) => write!(f, "op={op}"),
            Self::Type(primitive) => write!(f, "type={}", primitive.name()),
            Self::TypeConstructor(constructor) => write!(f, "constructor={constructor}"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Mode(mode) => write!(f, "mode={mode}"),
            Self::Choice(choice) => choice.fmt(f),
            Self::Topology(letter) => write!(f, "topology={letter}"),
            Self::Outstanding { form, is_message: true } => write!(f, "outstanding={form} message"),
            Self::Outstanding { form, .. } => write!(f, "outstanding={form} collective"),
            Self::Property(property) => property.fmt(f),
            Self::Setting(setting) => write!(f, "set {}={}", setting.name, setting.value),
        }
    }
}

impl FromStr for Tag {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        fn tag<T: FromStr>(text: &str, variant: fn(T) -> Tag) -> Option<Tag> {
            text.parse().ok().map(variant)
        }
        let with_value = || match text.split_once('=')? {
            ("call", name) => tag(name, Self::Call).or(tag(name, Self::Create)),
            ("wait", name) => tag(name, Self::Wait),
            ("form", name) => tag(name, Self::Form),
            ("op", name) => tag(name, Self::Op),
            ("type", name) => Primitive::named(name).map(Self::Type),
            ("constructor", name) => tag(name, Self::TypeConstructor),
            ("mode", name) => tag(name, Self::Mode),
            ("topology", letter) => tag(letter, Self::Topology),
            ("outstanding", what) => {
                let (form, kind) = what.split_once(' ')?;
                Some(Self::Outstanding { form: form.parse().ok()?, is_message: kind == "message" })
            }
            (name, value) => match name.strip_prefix("set ") {
                Some(name) => Some(Self::setting(name, value)),
                None => Choice::parse(name, value).map(Self::Choice),
            },
        };
        tag(text, Self::Property).or(tag(text, Self::Flag)).or_else(with_value).ok_or(())
    }
}

/// The tags of a clause. One that bounds an amount has none.
pub fn tags_of(clause: &Clause) -> impl Iterator<Item = &Tag> + Clone {
    let tags = if let Clause::AnyOf(tags) = clause { Some(tags) } else { None };
    tags.into_iter().flatten()
}

/// Adds those of the properties that hold.
pub fn add_properties<const N: usize>(features: &mut Features, properties: [(Property, bool); N]) {
    let holding = properties.into_iter().filter(|(_, holds)| *holds);
    features.tags.extend(holding.map(|(property, _)| Tag::Property(property)));
}
