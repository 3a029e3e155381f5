//! Faults in unpacking a message that arrives in pieces, which one `MPI_Unpack` never meets.
//!
//! Any call can send packed bytes to a rank that receives them as its datatype. A buffered send is
//! the plainest that does, so it stands in for all of them.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Clause, Evidence, Features, Inference, Investigation, Layer, Outcome, Trigger,
};

use super::{Lab, reopen, variants};
use crate::features::{self, BYTES, type_tag};
use crate::model::Shape;
use crate::plan::settings::{self, TRANSPORT, Transport};
use crate::plan::{Call, Datatype, Plan, Primitive, SendMode, Step, Transfer};
use crate::shrink::refit;
use crate::stack::DEVICE_COLLECTIVES;

const EXPERIMENT: &str = "the same data packed by the sender, through MPI_Bsend";
const MIXED_SIGNATURE: &str = "mixed-signature";
/// Data with none of these is received as plain bytes.
const SCATTERED: [&str; 3] = ["gaps", "unordered", "interleaved"];
/// Another transport cuts its pieces at another size.
const LONGER_OVER_TCP: [u64; 3] = [2, 4, 16];

impl Lab<'_> {
    /// If a buffered send of the plan's data fails in any way, nothing has cleared the datatype.
    pub(super) fn try_pieces(&mut self, found: &mut Investigation, plan: &Plan) -> Result<()> {
        let plans = buffered_sends(plan);
        if plans.is_empty() || !self.depends_on_size() {
            return Ok(());
        }
        let mut note = |experiment: &str, outcome, inference| {
            found.evidence.push(Evidence { experiment: experiment.to_owned(), outcome, inference });
        };
        let Some(failing) = self.first_failing(plans)? else {
            note(EXPERIMENT, Outcome::Passes, Inference::Nothing);
            return Ok(());
        };
        note(EXPERIMENT, Outcome::Fails, Inference::Suggests(Layer::Datatype));
        reopen(found, Layer::Datatype);
        if self.stack().can_swap_transport() && !plan.settings.contains_key(TRANSPORT) {
            let over_tcp = variants::setting(&failing, TRANSPORT, Some(Transport::Tcp.to_string()));
            let longer = LONGER_OVER_TCP
                .map(|times| over_tcp.with_transfers(|send| send.counts[0] *= times));
            let outcome = self.first_failing(longer)?.map_or(Outcome::Passes, |_| Outcome::Fails);
            let inference = match outcome {
                Outcome::Fails => Inference::Clears(vec![Layer::Transport]),
                _ => Inference::Nothing,
            };
            let experiment = "a longer such message over TCP".to_owned();
            found.evidence.push(Evidence { experiment, outcome, inference });
        }
        Ok(())
    }

    /// Such a fault is one, whichever call meets it. Gives `None` for any other.
    pub(super) fn trigger_of_pieces(
        &mut self,
        found: &Investigation,
        features: &Features,
    ) -> Result<Option<Trigger>> {
        let shows = |it: &Evidence| it.experiment == EXPERIMENT && it.outcome == Outcome::Fails;
        let Some(&bytes) = features.amounts.get(BYTES).filter(|_| found.evidence.iter().any(shows))
        else {
            return Ok(None);
        };
        let mut types = BTreeSet::new();
        if features.tags.contains(MIXED_SIGNATURE) {
            types.insert(MIXED_SIGNATURE.to_owned());
        } else {
            types.extend(features.tags.iter().filter(|tag| tag.starts_with("type=")).cloned());
        }
        for primitive in Primitive::all() {
            let datatype = Datatype::Primitive(primitive);
            let Ok(shape) = Shape::of(&datatype) else { continue };
            let count = (bytes * self.plan.ranks as u64).div_ceil(shape.size) + 1;
            if self.first_failing(buffered_send(self.plan, &datatype, count))?.is_some() {
                types.insert(type_tag(primitive));
                // A pair is a mix of types too.
                types.extend(primitive.is_pair().then(|| MIXED_SIGNATURE.to_owned()));
            }
        }
        let mut own = self.stack().own_settings(&self.plan.settings);
        own.retain(|name, _| !settings::is_algorithm(name) && name != DEVICE_COLLECTIVES);
        let mut clauses = Vec::from_iter(features::setting_tags(&own).map(Clause::tag));
        let is_scattered = SCATTERED.iter().any(|tag| features.tags.contains(*tag));
        // Dense data gets there only through a datatype that this call makes for itself.
        let calls = features.tags.iter().filter(|tag| tag.starts_with("call=")).cloned();
        let ways = SCATTERED.map(String::from).into_iter().chain(calls.filter(|_| !is_scattered));
        clauses.extend([Clause::AnyOf(types), Clause::AnyOf(ways.collect())]);
        clauses.push(Clause::AtLeast(BYTES.into(), bytes));
        Ok(Some(Trigger(clauses)))
    }

    fn first_failing(&mut self, plans: impl IntoIterator<Item = Plan>) -> Result<Option<Plan>> {
        for plan in plans {
            if self.verdict(self.target, &plan)?.failure().is_some() {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }
}

/// Each datatype but a plain int, in its largest block, and in all ranks' blocks joined.
fn buffered_sends(plan: &Plan) -> Vec<Plan> {
    let of_transfer = |transfer: &Transfer| {
        let largest = transfer.counts.iter().copied().max().unwrap_or(0);
        let datatypes = transfer.datatypes().filter(|it| **it != Datatype::INT).dedup();
        let sizes = datatypes.cartesian_product([largest, largest * plan.ranks as u64]);
        sizes.filter_map(|(datatype, count)| buffered_send(plan, datatype, count)).collect_vec()
    };
    plan.transfers().flat_map(of_transfer).dedup().collect()
}

/// The elements are set apart, since dense data is not unpacked.
fn buffered_send(plan: &Plan, datatype: &Datatype, count: u64) -> Option<Plan> {
    let shape = Shape::of(datatype).ok().filter(|shape| !shape.is_empty())?;
    let reach = shape.extent().max(shape.span[1] - shape.span[0]);
    let datatypes = vec![datatype.clone().resized(shape.lower, 2 * reach)];
    let send = Transfer {
        to: 1,
        mode: SendMode::Buffered,
        counts: vec![count],
        send: datatypes.clone(),
        recv: datatypes,
        ..Transfer::new(Call::Send)
    };
    Some(Plan { steps: vec![Step::Transfer(refit(send))], ..plan.clone() })
}
