//! The kinds of input that code for windows, files and partitions handles each in its own way.

use std::collections::BTreeSet;

use crate::calls::{Choice, Class, Op, Pattern, Synchronization, Views, Whence};
use crate::model::features::Property::*;
use crate::model::features::Tag::{self, Choice as C, Flag as F, Property as P};
use crate::model::{Flag, Transfer};

/// Where a library handles a kind of input.
#[derive(Clone, Copy, PartialEq)]
pub enum Handled {
    /// In the calls around the access, whichever that is.
    Around,
    /// Once for all calls that read, and once for all that write.
    ByDirection,
    ByCall,
}

pub type Kind = (&'static str, Handled, &'static [Tag]);

/// An input has the kind of the first row that it fits.
#[rustfmt::skip]
const KINDS: &[Kind] = &[
    ("seek from the end", Handled::Around, &[C(Choice::Whence(Whence::End))]),
    ("null peer", Handled::Around, &[F(Flag::ProcNull)]),
    ("empty window", Handled::Around, &[P(EmptyWindow)]),
    ("unaligned window", Handled::Around, &[P(UnalignedWindow)]),
    ("assertions", Handled::Around, &[F(Flag::Asserts)]),
    ("post and start", Handled::Around,
        &[F(Flag::EmptyGroups), C(Choice::Synchronization(Synchronization::Pscw))]),
    ("early free", Handled::Around, &[F(Flag::FreeEarly)]),
    ("arrival", Handled::Around, &[F(Flag::Arrived)]),
    ("empty datatype", Handled::ByDirection, &[P(EmptyType)]),
    ("zero count", Handled::ByCall, &[P(ZeroCount), F(Flag::NullBuffers)]),
    ("past the end", Handled::ByCall, &[P(PastEnd)]),
    ("external32", Handled::ByCall, &[F(Flag::External32)]),
    ("absolute addresses", Handled::ByDirection, &[F(Flag::Bottom)]),
    ("data below the buffer", Handled::ByDirection, &[P(NegativeOffset)]),
    ("bounds", Handled::ByDirection, &[P(OffsetData), P(LooseBound), P(Interleaved)]),
    ("repeated data", Handled::ByDirection, &[F(Flag::Twice)]),
    ("target's bounds", Handled::ByDirection, &[P(TargetOffset)]),
    ("overlapping views", Handled::ByCall, &[C(Choice::Views(Views::Overlapping))]),
    ("unequal partitions", Handled::ByCall, &[P(UnequalPartitions)]),
    ("layout", Handled::ByCall, &[P(Gaps), P(Unordered), P(TargetGaps), P(DerivedTarget), P(Derived),
        C(Choice::Views(Views::Interleaved))]),
    ("logical operator", Handled::Around, &[Tag::Op(Op::Land), Tag::Op(Op::Lor), Tag::Op(Op::Lxor)]),
    ("bitwise operator", Handled::Around, &[Tag::Op(Op::Band), Tag::Op(Op::Bor), Tag::Op(Op::Bxor)]),
    ("order of values", Handled::Around, &[Tag::Op(Op::Min), Tag::Op(Op::Max)]),
    ("to itself", Handled::ByCall, &[P(ToSelf)]),
];

pub fn of(tags: &BTreeSet<Tag>) -> Option<&'static Kind> {
    KINDS.iter().find(|row| row.2.iter().any(|tag| tags.contains(tag)))
}

/// Names the code that handles this kind of input for this transfer.
pub fn handler(kind: &Kind, transfer: &Transfer) -> String {
    handler_parts(kind, transfer).join(" | ")
}

pub fn handler_parts((name, handled, _): &Kind, transfer: &Transfer) -> Vec<String> {
    let calls = match handled {
        Handled::Around => None,
        Handled::ByDirection => Some(direction(transfer).to_owned()),
        Handled::ByCall => Some(call(transfer)),
    };
    calls.into_iter().chain([(*name).to_owned()]).collect()
}

pub fn direction(transfer: &Transfer) -> &'static str {
    match transfer.call.pattern() {
        Pattern::Read | Pattern::Get => "in",
        Pattern::Accumulate | Pattern::Fetch => "atomic",
        _ => "out",
    }
}

/// Calls with different file pointers share their code.
pub fn call(transfer: &Transfer) -> String {
    let collective =
        if transfer.call.class() == Class::CollectiveFile { " collective" } else { "" };
    let request = if transfer.form.has_request() { " request" } else { "" };
    format!("{}{collective}{request}", direction(transfer))
}
