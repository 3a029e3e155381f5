//! Point-to-point messages between two ranks.

use layerfuzz_core::Layer;
use layerfuzz_rank::script::Arg;
use strum::IntoEnumIterator;

use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form};
use crate::calls::{Direction, Form, Parameter, SendMode};
use crate::model::features::{Features, Property, Tag, add_properties};
use crate::model::{Communicator, Options, Transfer, require};
use crate::script::{INDEX, READY_TAG, call, constant};

/// More than any library's `MPI_BSEND_OVERHEAD`.
const BUFFERED_OVERHEAD: u64 = 1024;

/// The parameters of the receive that matches a send. One with a request has no status.
const RECEIVE: [Parameter; 4] =
    [Parameter::Block(Direction::Recv), Parameter::Source, Parameter::Comm, Parameter::Status];

pub struct Messages;

impl TransferArea for Messages {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let transfer = proposal.call.is_message().then(|| draw_form(proposal))?;
        let to = proposal.random.pick(proposal.scope.comms[&transfer.comm].peers(transfer.root));
        let modes = SendMode::iter().filter(|mode| has_mode(&transfer, *mode));
        let mode = proposal.random.pick(modes);
        Some(Transfer { options: Options::Message { to, mode }, ..transfer })
    }

    fn check(&self, transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
        let (root, to) = (transfer.root, transfer.receiver());
        require!(comm.peers(root).contains(&to), "a message goes to the other group");
        require!(has_mode(transfer, transfer.mode()), "`{}` has no modes", transfer.call);
        let may_send_to_self = transfer.form.has_request() || also_receives(transfer);
        require!(root != to || may_send_to_self, "a rank cannot make a blocking send to itself");
        Ok(())
    }

    fn function_name(&self, transfer: &Transfer) -> String {
        match transfer.mode() {
            SendMode::Standard => transfer.call.function(transfer.form),
            mode => transfer.form.function(mode.verb()),
        }
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let mut calls = Calls::default();
        let Transfer { call, form, .. } = *participant.transfer;
        if participant.side(Direction::Recv).is_some() {
            if also_receives(participant.transfer) {
                let args = participant.arguments(call.parameters());
                participant.post(&mut calls, &call.to_string(), form, args);
                return calls;
            }
            receive(participant, &mut calls);
        }
        if participant.side(Direction::Send).is_some() {
            send(participant, &mut calls);
        }
        calls
    }

    fn add_features(&self, transfer: &Transfer, _: &Communicator, features: &mut Features) {
        let mode = transfer.mode();
        features.tags.extend((mode != SendMode::Standard).then_some(Tag::Mode(mode)));
        add_properties(features, [(Property::ToSelf, transfer.root == transfer.receiver())]);
    }

    fn own_layers(&self, _: &Transfer) -> &'static [Layer] {
        &[Layer::PointToPoint, Layer::Transport]
    }
}

/// Whether one call both sends and receives, so that both ranks make the same one.
fn also_receives(transfer: &Transfer) -> bool {
    transfer.call.takes(Parameter::Source)
}

fn has_mode(transfer: &Transfer, mode: SendMode) -> bool {
    mode == SendMode::Standard || !also_receives(transfer)
}

/// A ready send is legal only once its receive is posted, so the receiver says when that is.
fn needs_handshake(transfer: &Transfer) -> bool {
    transfer.mode() == SendMode::Ready && transfer.root != transfer.receiver()
}

fn receive(participant: &mut Participant<'_>, calls: &mut Calls) {
    let transfer = participant.transfer;
    let form = match transfer.form {
        Form::Blocking if needs_handshake(transfer) => Form::Nonblocking,
        form => form,
    };
    let args = participant.arguments(if form.has_request() { &RECEIVE[..3] } else { &RECEIVE });
    participant.post(calls, "recv", form, args);
    if needs_handshake(transfer) {
        calls
            .start
            .push(call("MPI_Send", participant.empty_message(participant.partner(), READY_TAG)));
    }
}

fn send(participant: &mut Participant<'_>, calls: &mut Calls) {
    let Participant { transfer, exchange, .. } = *participant;
    if needs_handshake(transfer) {
        let handshake = participant.empty_message(participant.partner(), READY_TAG);
        let args = handshake.into_iter().chain([constant("MPI_STATUS_IGNORE")]);
        calls.start.push(call("MPI_Recv", args));
    }
    if transfer.mode() == SendMode::Buffered {
        let bytes = exchange.largest_block() + BUFFERED_OVERHEAD;
        calls.start.push(call("MPI_Buffer_attach", [Arg::Scratch(bytes), Arg::Int(bytes as i64)]));
        calls.finish.push(call("MPI_Buffer_detach", [Arg::Scratch(8), Arg::Pointer(INDEX)]));
    }
    let args = participant.arguments(transfer.call.parameters());
    participant.post(calls, transfer.mode().verb(), transfer.form, args);
}
