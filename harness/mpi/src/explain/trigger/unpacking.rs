//! The trigger of a failure that a buffered send shows too. It is one fault, whichever call meets
//! it.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::calls::Primitive;
use crate::explain::experiments::{Experiment, Investigator, buffered_send};
use crate::model::features::{Amount, Clause, Features, Property, Tag, Trigger};
use crate::model::settings::{self, DEVICE_COLLECTIVES};
use crate::model::{Datatype, Shape};

/// Data with none of these is received as plain bytes.
const SCATTERED: [Property; 3] = [Property::Gaps, Property::Unordered, Property::Interleaved];
const MIXED_SIGNATURE: Tag = Tag::Property(Property::MixedSignature);

/// `None` if no buffered send has failed.
pub fn trigger(
    investigator: &mut Investigator<'_>,
    features: &Features,
) -> Result<Option<Trigger>> {
    let is_shown = investigator.log.has_failed(&Experiment::BufferedSend);
    let Some(&bytes) = features.amounts.get(&Amount::Bytes).filter(|_| is_shown) else {
        return Ok(None);
    };
    let own = |is_meant: fn(&&Tag) -> bool| features.tags.iter().filter(is_meant).cloned();
    let mut types = match features.tags.contains(&MIXED_SIGNATURE) {
        true => BTreeSet::from([MIXED_SIGNATURE]),
        false => own(|tag| matches!(tag, Tag::Type(_))).collect(),
    };
    let plan = investigator.plan;
    for primitive in Primitive::all() {
        let datatype = Datatype::Primitive(primitive);
        let Ok(shape) = Shape::of(&datatype) else { continue };
        let count = (bytes * plan.ranks as u64).div_ceil(shape.size) + 1;
        if investigator.first_failing(buffered_send(plan, &datatype, count))?.is_some() {
            types.insert(Tag::Type(primitive));
            // A pair is a mix of types too.
            types.extend(primitive.is_pair().then_some(MIXED_SIGNATURE));
        }
    }
    let mut settings = investigator.own_settings();
    settings.retain(|name, _| !settings::is_algorithm(name) && name != DEVICE_COLLECTIVES);
    let mut layouts = BTreeSet::from(SCATTERED.map(Tag::from));
    if layouts.is_disjoint(&features.tags) {
        // Contiguous data gets there only through a datatype that this call makes for itself.
        layouts.extend(own(|tag| matches!(tag, Tag::Call(_))));
    }
    let mut clauses = Vec::from_iter(Tag::settings(&settings).map(Clause::tag));
    clauses.extend([
        Clause::AnyOf(types),
        Clause::AnyOf(layouts),
        Clause::AtLeast(Amount::Bytes, bytes),
    ]);
    Ok(Some(layerfuzz_core::Trigger(clauses)))
}
