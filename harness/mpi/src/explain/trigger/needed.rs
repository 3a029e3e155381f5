//! Which features of a minimal step its failure needs.

use layerfuzz_core::Layer;

use crate::calls::{Op, Primitive};
use crate::explain::experiments::{Experiment, Investigator};
use crate::model::features::{Features, Property, Tag};

/// What the experiments have reduced the failure to. The features of anything above are not needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Reduced {
    /// It was not seen without its call.
    Call,
    /// It shows in packing alone.
    Datatype,
    /// It shows in a local reduction.
    Operator,
    /// It shows in plain messages, on one transport only.
    Transport,
}

impl Reduced {
    pub fn of(investigator: &Investigator<'_>) -> Self {
        let others = [Layer::Transport, Layer::FileIo, Layer::OneSided];
        let is_local = !others.into_iter().any(|layer| investigator.has_layer(layer));
        // A sibling hands an atomic call to its transport as it is, and not as bytes.
        let is_atomic = investigator.api().sibling().is_some()
            && investigator.plan.transfers().any(|it| it.call.is_one_sided() && it.op.is_some());
        match &investigator.log {
            log if log.has_failed(&Experiment::DatatypeAlone) => Self::Datatype,
            log if log.has_failed(&Experiment::OperatorAlone) => Self::Operator,
            _ if is_local && investigator.has_layer(Layer::ReductionOp) => Self::Operator,
            _ if is_local => Self::Datatype,
            _ if investigator.needs_its_transport && !is_atomic => Self::Transport,
            _ => Self::Call,
        }
    }
}

/// What shrinking ends at when a feature does not matter.
pub fn is_ordinary(tag: &Tag) -> bool {
    use Property::{DefaultAlgorithm, RootZero};
    matches!(tag, Tag::Choice(choice) if choice.is_plain())
        || matches!(
            tag,
            Tag::Op(Op::Sum | Op::UserAdd)
                | Tag::Type(Primitive::INT)
                | Tag::Property(RootZero | DefaultAlgorithm)
        )
}

pub fn is_needed(tag: &Tag, features: &Features, reduced: Reduced) -> bool {
    let is_derived = features.tags.contains(&Property::Derived.into());
    match tag {
        _ if is_ordinary(tag) => false,
        _ if tag.names_the_call() => reduced == Reduced::Call,
        Tag::Op(_) | Tag::Property(Property::UserOp) => reduced != Reduced::Datatype,
        Tag::Choice(_) => reduced == Reduced::Call,
        Tag::Property(Property::ToSelf) => matches!(reduced, Reduced::Call | Reduced::Transport),
        Tag::TypeConstructor(_) => reduced == Reduced::Datatype,
        // The gaps of a predefined type follow from the type, which the trigger names.
        Tag::Property(Property::Gaps) => reduced != Reduced::Operator || is_derived,
        Tag::Type(primitive) => match reduced {
            Reduced::Operator => true,
            // A transport sees only bytes.
            Reduced::Transport => false,
            // Shrinking ends at these two for any wider type, and for any with padding.
            Reduced::Call | Reduced::Datatype => {
                !is_derived && ![Primitive::DOUBLE, Primitive::DOUBLE_INT].contains(primitive)
            }
        },
        _ => true,
    }
}
