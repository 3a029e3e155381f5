//! Calls that involve no other rank. They test a datatype or an operator on its own.

use layerfuzz_core::Layer;
use layerfuzz_rank::script::Instruction;

use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form};
use crate::calls::{Class, Direction, Parameter};
use crate::model::Transfer;
use crate::script::{INDEX, call};

const UNPACK: [Parameter; 3] =
    [Parameter::Packed, Parameter::Block(Direction::Recv), Parameter::Comm];

pub struct LocalCalls;

impl TransferArea for LocalCalls {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        (proposal.call.class() == Class::Local).then(|| draw_form(proposal))
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let transfer = participant.transfer;
        let own =
            call(&self.function_name(transfer), participant.arguments(transfer.call.parameters()));
        let start = if transfer.call.takes(Parameter::Packed) {
            // Packed data is opaque, so only the round trip can be checked.
            let unpack = call("MPI_Unpack", participant.arguments(&UNPACK));
            vec![Instruction::Zero(INDEX), own, Instruction::Zero(INDEX), unpack]
        } else {
            vec![own]
        };
        Calls { start, ..Calls::default() }
    }

    fn own_layers(&self, transfer: &Transfer) -> &'static [Layer] {
        if transfer.call.takes(Parameter::Packed) { &[Layer::Datatype] } else { &[] }
    }
}
