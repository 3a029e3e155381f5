//! Collectives, on all kinds of communicator.

mod as_messages;

use layerfuzz_core::Layer;
use strum::IntoEnumIterator;

use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form};
use crate::calls::{Capability, Form, Pattern, Variety};
use crate::model::features::{Features, Property, add_properties};
use crate::model::{Communicator, Flag, Options, Order, Placement, Transfer, require};
use crate::random::{Breadth, Switch};
use crate::script::constant;

const HOLES: Switch = Switch::data("holes", 40, Breadth::Common);

pub struct Collectives;

impl TransferArea for Collectives {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let mut transfer = proposal.call.is_collective().then(|| draw_form(proposal))?;
        if transfer.call.has_displacements() && proposal.swarm.has(HOLES) {
            let order = proposal.random.pick(Order::iter());
            let hole = proposal.random.below(3) as u64;
            transfer.options = Options::Displacements(Placement { order, hole });
        }
        Some(transfer)
    }

    fn check(&self, transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
        let call = transfer.call;
        require!(comm.has_topology() || !call.is_neighborhood(), "`{call}` needs a topology");
        let is_scan = matches!(call.pattern(), Pattern::Scan | Pattern::Exscan);
        require!(!(is_scan && comm.is_inter()), "an inter-communicator has no `{call}`");
        let swaps_in_place = transfer.has(Flag::InPlace)
            && call.pattern() == Pattern::Alltoall
            && call.variety() != Variety::Types;
        let has_one_type = transfer.recv.len() == 1;
        require!(!swaps_in_place || has_one_type, "in place, ranks swap data of one type map");
        Ok(())
    }

    fn function_name(&self, transfer: &Transfer) -> String {
        match transfer.form {
            Form::Messages => "MPI_Isend".to_owned(),
            form => transfer.call.function(form),
        }
    }

    fn capability(&self, transfer: &Transfer) -> Option<Capability> {
        (transfer.form == Form::Persistent).then_some(Capability::PersistentCollectives)
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let Transfer { call, form, .. } = *participant.transfer;
        if form == Form::Messages {
            return as_messages::calls(participant);
        }
        let (mut calls, mut args) = (Calls::default(), participant.arguments(call.parameters()));
        args.extend((form == Form::Persistent).then(|| constant("MPI_INFO_NULL")));
        participant.post(&mut calls, &call.to_string(), form, args);
        calls
    }

    fn add_features(&self, transfer: &Transfer, comm: &Communicator, features: &mut Features) {
        let repeats_neighbor = transfer.call.is_neighborhood() && comm.has_repeated_neighbor();
        add_properties(
            features,
            [
                (Property::Permuted, transfer.placement().order != Order::Ascending),
                (Property::Holes, transfer.placement().hole != 0),
                (Property::RepeatedNeighbor, repeats_neighbor),
            ],
        );
    }

    fn own_layers(&self, transfer: &Transfer) -> &'static [Layer] {
        match transfer.form {
            Form::Messages => &[Layer::PointToPoint, Layer::Transport],
            _ => &[Layer::Collective, Layer::PointToPoint, Layer::Transport],
        }
    }
}
