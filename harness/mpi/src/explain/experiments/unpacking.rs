//! Tests the datatype engine on a message that arrives in fragments, which one `MPI_Unpack` never
//! meets.
//!
//! Any call can send packed bytes to a rank that receives them as its datatype. A buffered send is
//! the plainest that does, so it stands in for all of them.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Inference, Layer, Outcome};

use super::{Experiment, Investigator};
use crate::area::transfer::round_counts;
use crate::calls::SendMode;
use crate::case::Plan;
use crate::model::settings::{TRANSPORT, Transport};
use crate::model::{Datatype, Shape, Transfer};

/// TCP has larger fragments, so a message must be this many times longer to be split.
const LONGER_OVER_TCP: [u64; 3] = [2, 4, 16];

impl Investigator<'_> {
    /// Whether a buffered send fails only without single copy. A collective's own messages may
    /// take the path that others take then.
    pub(super) fn try_without_single_copy(&mut self, plan: &Plan) -> Result<bool> {
        let may_swap = self.info().can_swap_transport && !plan.settings.contains_key(TRANSPORT);
        if !may_swap || !self.unpacks_in_fragments() {
            return Ok(false);
        }
        let copying = plan.with_setting(TRANSPORT, Some(&Transport::NoSingleCopy.to_string()));
        Ok(self.first_failing(buffered_sends(&copying))?.is_some()
            && self.first_failing(buffered_sends(plan))?.is_none())
    }

    /// A sibling has no datatype engine.
    fn unpacks_in_fragments(&self) -> bool {
        self.has_large_message() && self.api().sibling().is_none()
    }

    /// If a buffered send of the plan's data fails in any way, nothing has cleared the datatype.
    pub(super) fn try_unpacking(&mut self, plan: &Plan) -> Result<()> {
        let plans = buffered_sends(plan);
        if plans.is_empty() || !self.unpacks_in_fragments() {
            return Ok(());
        }
        let Some(failing) = self.first_failing(plans)? else {
            self.log.add(Experiment::BufferedSend, Outcome::Passes, Inference::Nothing);
            return Ok(());
        };
        self.lowest_failure = self.latest_failure.take();
        self.log.add(
            Experiment::BufferedSend,
            Outcome::Fails,
            Inference::Suggests(Layer::Datatype),
        );
        self.log.withdraw_clearing(Layer::Datatype);
        if self.info().can_swap_transport && !plan.settings.contains_key(TRANSPORT) {
            let over_tcp = failing.with_setting(TRANSPORT, Some(&Transport::Tcp.to_string()));
            let longer =
                LONGER_OVER_TCP.map(|times| over_tcp.with_transfers(|it| it.counts[0] *= times));
            let (outcome, inference) = match self.first_failing(longer)? {
                Some(_) => (Outcome::Fails, Inference::Clears(vec![Layer::Transport])),
                None => (Outcome::Passes, Inference::Nothing),
            };
            self.log.add(Experiment::LongerBufferedSendOverTcp, outcome, inference);
        }
        Ok(())
    }
}

/// Each datatype but a plain int, in its largest block, and in all ranks' blocks joined.
fn buffered_sends(plan: &Plan) -> Vec<Plan> {
    let of_transfer = |transfer: &Transfer| {
        let largest = transfer.largest_count();
        let datatypes = transfer.datatypes().filter(|it| **it != Datatype::INT).dedup();
        let sizes = datatypes.cartesian_product([largest, largest * plan.ranks as u64]);
        sizes.filter_map(|(datatype, count)| buffered_send(plan, datatype, count)).collect_vec()
    };
    plan.transfers().flat_map(of_transfer).dedup().collect()
}

/// The elements get gaps between them, since contiguous data is not unpacked.
pub fn buffered_send(plan: &Plan, datatype: &Datatype, count: u64) -> Option<Plan> {
    let shape = Shape::of(datatype).ok().filter(|shape| !shape.is_empty())?;
    let width = shape.extent().max(shape.span[1] - shape.span[0]);
    let send = Transfer { counts: vec![count], ..Transfer::message(1, SendMode::Buffered) };
    Some(
        plan.with_only(round_counts(
            send.of_type(datatype.clone().resized(shape.lower, 2 * width)),
        )),
    )
}
