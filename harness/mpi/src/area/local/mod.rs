//! Calls that involve no other rank. They test a datatype or an operator on its own.

use layerfuzz_core::Layer;
use layerfuzz_rank::script::Instruction;

use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form};
use crate::calls::{Call, Class, Direction, Parameter};
use crate::model::Transfer;
use crate::script::{ADDRESS, INDEX, call};

pub struct LocalCalls;

impl TransferArea for LocalCalls {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        (proposal.call.class() == Class::Local).then(|| draw_form(proposal))
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let transfer = participant.transfer;
        let own =
            call(&self.function_name(transfer), participant.arguments(transfer.call.parameters()));
        // Packed data is opaque, so only the round trip can be checked.
        let (packed, block) = (Parameter::Packed, Parameter::Block(Direction::Recv));
        let start = match transfer.call {
            Call::Pack => {
                let args = participant.arguments(&[packed, block, Parameter::Comm]);
                vec![
                    Instruction::Zero(INDEX),
                    own,
                    Instruction::Zero(INDEX),
                    call("MPI_Unpack", args),
                ]
            }
            Call::PackExternal => {
                let args = participant.arguments(&[Parameter::Representation, packed, block]);
                let unpack = call("MPI_Unpack_external", args);
                vec![Instruction::Zero(ADDRESS), own, Instruction::Zero(ADDRESS), unpack]
            }
            _ => vec![own],
        };
        Calls { start, ..Calls::default() }
    }

    fn own_layers(&self, transfer: &Transfer) -> &'static [Layer] {
        if transfer.call.takes(Parameter::Packed) { &[Layer::Datatype] } else { &[] }
    }
}
