//! Point-to-point messages between two ranks, or from several to one.

mod receive;

use itertools::chain;
use layerfuzz_core::Layer;
use layerfuzz_rank::script::Arg;
use strum::IntoEnumIterator;

use super::Proposal;
use super::transfer::{Calls, Participant, TransferArea, draw_form, draw_numbers};
use crate::calls::{Capability, Direction, Parameter, SendMode};
use crate::model::features::{Features, Tag};
use crate::model::{Communicator, Flag, Options, Transfer, require};
use crate::random::Focus;
use crate::script::{INDEX, READY_TAG, call, constant};

/// More than any library's `MPI_BSEND_OVERHEAD`.
const BUFFERED_OVERHEAD: u64 = 1024;

pub struct Messages;

impl TransferArea for Messages {
    fn propose_call(&self, proposal: &mut Proposal<'_, '_, '_>) -> Option<Transfer> {
        let mut transfer = proposal.call.is_message().then(|| draw_form(proposal))?;
        let comm = &proposal.scope.comms[&transfer.comm];
        let to = proposal.random.pick(comm.peers(transfer.root));
        let modes = SendMode::iter().filter(|mode| has_mode(&transfer, *mode));
        transfer.options = Options::Message { to, mode: proposal.random.pick(modes) };
        if proposal.focus != Focus::Collectives && !also_receives(&transfer) {
            let is_one_sender =
                comm.is_inter() || transfer.root == to || needs_handshake(&transfer);
            draw_numbers(proposal, &mut transfer, if is_one_sender { 1 } else { comm.size() - 1 });
        }
        if transfer.peers > 1 {
            transfer.pieces = 1;
            transfer.flags.insert(Flag::AnySource);
        }
        Some(transfer)
    }

    fn check(&self, transfer: &Transfer, comm: &Communicator) -> Result<(), String> {
        let (root, to) = (transfer.root, transfer.receiver());
        require!(comm.peers(root).contains(&to), "a message goes to the other group");
        require!(has_mode(transfer, transfer.mode()), "`{}` has no modes", transfer.call);
        let may_send_to_self = transfer.form.has_request() || also_receives(transfer);
        require!(root != to || may_send_to_self, "a rank cannot make a blocking send to itself");
        let is_single = (transfer.peers, transfer.pieces) == (1, 1);
        require!(is_single || !also_receives(transfer), "`{}` makes one call", transfer.call);
        if transfer.peers > 1 {
            let has_senders = !comm.is_inter() && root != to && transfer.peers < comm.size();
            require!(has_senders, "the receiver has too few peers");
            // A quick sender's next message could match in place of a slow one's first.
            require!(
                comm.lineage.threads.is_none(),
                "threads run in rounds, so they take one sender"
            );
            let is_plain =
                (transfer.pieces, transfer.repeat) == (1, 1) && !needs_handshake(transfer);
            require!(
                is_plain && transfer.has(Flag::AnySource),
                "several ranks each send once to `any-source`"
            );
        }
        let is_buffered = transfer.mode() == SendMode::Buffered;
        require!(
            !is_buffered || comm.lineage.threads.is_none(),
            "threads share one attached buffer"
        );
        Ok(())
    }

    fn function_name(&self, transfer: &Transfer) -> String {
        match transfer.mode() {
            SendMode::Standard => transfer.call.function(transfer.form),
            mode => transfer.form.function(mode.verb()),
        }
    }

    fn capability(&self, transfer: &Transfer) -> Option<Capability> {
        (also_receives(transfer) && transfer.form.has_request())
            .then_some(Capability::NonblockingSendrecv)
    }

    fn calls(&self, participant: &mut Participant<'_>) -> Calls {
        let mut calls = Calls::default();
        if participant.side(Direction::Recv).is_some() {
            if also_receives(participant.transfer) {
                return send_and_receive(participant);
            }
            receive::receive(participant, &mut calls);
        }
        if participant.side(Direction::Send).is_some() {
            send(participant, &mut calls);
        }
        calls
    }

    fn add_features(&self, transfer: &Transfer, _: &Communicator, features: &mut Features) {
        let mode = transfer.mode();
        features.tags.extend((mode != SendMode::Standard).then_some(Tag::Mode(mode)));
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

/// A ready send is legal only once its receive is posted, and a receive is sure to be cancelled only
/// before its send starts. So the receiver says when the send may start.
fn needs_handshake(transfer: &Transfer) -> bool {
    (transfer.mode() == SendMode::Ready || transfer.has(Flag::Cancel))
        && transfer.root != transfer.receiver()
}

fn send_and_receive(participant: &mut Participant<'_>) -> Calls {
    let Transfer { call, form, .. } = *participant.transfer;
    let mut calls = Calls::default();
    let is_given = |it: &&Parameter| **it != Parameter::Status || !form.has_request();
    let args =
        participant.arguments(&Vec::from_iter(call.parameters().iter().filter(is_given).copied()));
    participant.post(&mut calls, &call.to_string(), form, args);
    let side = participant.side(Direction::Recv).expect("both ranks receive");
    let [.., datatype] = participant.message(side, &side.blocks[0]);
    calls.finish = receive::check_status(participant, 0, &side.blocks[0], datatype);
    calls
}

fn send(participant: &mut Participant<'_>, calls: &mut Calls) {
    let Participant { transfer, exchange, .. } = *participant;
    if needs_handshake(transfer) {
        let handshake = participant.empty_message(participant.partner(), READY_TAG);
        let args = handshake.into_iter().chain([constant("MPI_STATUS_IGNORE")]);
        calls.start.push(call("MPI_Recv", args));
    }
    if transfer.mode() == SendMode::Buffered {
        let bytes = (exchange.largest_block() + BUFFERED_OVERHEAD) * transfer.pieces as u64;
        calls.start.push(call("MPI_Buffer_attach", [Arg::Scratch(bytes), Arg::Int(bytes as i64)]));
        calls.finish.push(call("MPI_Buffer_detach", [Arg::Scratch(8), Arg::Pointer(INDEX)]));
    }
    let side = participant.side(Direction::Send).expect("the rank sends");
    for block in &side.blocks {
        let envelope = participant.arguments(&[Parameter::Destination, Parameter::Comm]);
        let args = chain!(participant.message(side, block), envelope).collect();
        let request = participant.post(calls, transfer.mode().verb(), transfer.form, args);
        // A rank that sends to itself has begun to complete its requests one by one.
        if let Some((waits, request)) = calls.waits.as_mut().zip(request) {
            waits.push(participant.wait(request, constant("MPI_STATUS_IGNORE")));
        }
    }
}
